"""Slow, obvious twins of the fast paths, which tests and benchmarks compare them with."""

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from humor_core.base import hub
from humor_core.features.lexical.words import content_words
from humor_core.methods.bert.loop import epoch_batches
from humor_core.methods.bert.network import collate


def nltk_similarities(reader, first, second):
    """lch, wup and path of two words, by calling NLTK for each pair of senses."""
    values = [
        (a.lch_similarity(b), a.wup_similarity(b), a.path_similarity(b))
        for pos in "nv"
        for a in reader.synsets(first, pos)
        for b in reader.synsets(second, pos)
    ]
    return np.max(values, axis=0).tolist() if values else [0.0] * 3


def nltk_between(reader, pair):
    parts = [[w for w in content_words(part) if reader.synsets(w, "n") + reader.synsets(w, "v")] for part in pair]
    if not all(parts):
        return np.zeros(3)
    directions = [
        np.array([[nltk_similarities(reader, a, b) for b in theirs] for a in ours]).max(axis=1).mean(axis=0)
        for ours, theirs in (parts, parts[::-1])
    ]
    return np.mean(directions, axis=0)


def stock(name):
    """transformers' own classifier, with the weights that `with_heads` draws from the same seed."""
    torch.manual_seed(0)
    return AutoModelForSequenceClassification.from_pretrained(hub.fetch(name), num_labels=2, use_kernels=False)


def plain_losses(model, examples, labels, schedule, seed=0, rate_of=lambda name: 1):
    """The usual loop, with transformers' own loss and schedule, on the trainer's batches."""

    def batch_of(rows, step):
        gold = torch.tensor(labels[rows], device=model.device).long()
        return collate(model, [examples[row] for row in rows]) | {"labels": gold}

    return _plain_loop(model, examples, batch_of, schedule, seed, rate_of)


def plain_masked_losses(model, trainer):
    """The same loop with transformers' own loss on masked words, under the trainer's masks."""

    def batch_of(rows, step):
        masked = [trainer.masked(row, step) for row in rows]
        batch = collate(model, [example.shown for example in masked])
        labels = torch.full_like(batch["input_ids"], -100)
        for row, example in zip(labels, masked, strict=True):
            row[example.positions] = torch.from_numpy(example.answers)
        return batch | {"labels": labels}

    return _plain_loop(model, trainer.examples, batch_of, trainer.schedule, 0, lambda name: 1)


def _plain_loop(model, examples, batch_of, schedule, seed, rate_of):
    lengths = np.array([len(example.ids) for example in examples])
    batches = [b for epoch in range(schedule.epochs) for b in epoch_batches(lengths, schedule.batch_size, seed, epoch)]
    groups = [
        {
            "params": [weight],
            "weight_decay": schedule.weight_decay if weight.ndim > 1 else 0.0,
            "lr": schedule.learning_rate * rate_of(name),
        }
        for name, weight in model.named_parameters()
    ]
    optimizer = torch.optim.AdamW(groups, lr=schedule.learning_rate)
    # One step ahead, since transformers would waste the first step at a rate of 0.
    rates = get_linear_schedule_with_warmup(optimizer, int(schedule.warmup * len(batches)) + 1, len(batches) + 1)
    optimizer.step()
    rates.step()
    losses = []
    for step, rows in enumerate(batches):
        loss = model.train()(**batch_of(rows, step)).loss
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        rates.step()
        losses.append(loss.item())
    return losses


def without_dropout(model):
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return model

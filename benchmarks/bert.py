"""Training multilingual BERT on real tweets at batch 16, against the transformers Trainer with dynamic padding."""

import tempfile
import time
from dataclasses import replace

import numpy as np
import torch
import transformers

from benchmarks.gpt2 import DEVICE, matrix_rate
from benchmarks.measuring import read_csv
from humor_core import hub
from humor_core.methods.bert.network import Head, Tokens, with_heads
from humor_core.methods.bert.training import Schedule, Trainer
from tests.twins import plain_losses, without_dropout

MODEL, HEADS, SCHEDULE = "google-bert/bert-base-multilingual-cased", [Head("label", True)], Schedule(epochs=1)
ON_GPU = DEVICE.type == "cuda"
SIZE, WARM_UP = (18_000, 100) if ON_GPU else (512, 2)


def fresh():
    torch.manual_seed(0)
    return with_heads(hub.fetch(MODEL), HEADS).to(DEVICE)


def pace(clock):
    return SCHEDULE.batch_size * (len(clock) - WARM_UP) / (clock[-1] - clock[WARM_UP - 1])


def ours(examples, labels, **changes):
    trainer = Trainer(fresh(), HEADS, examples, labels[:, None], replace(SCHEDULE, **changes))
    return pace([time.perf_counter() for _ in trainer.steps()])


def peer(examples, labels, tokenizer):
    clock = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *arguments, **options):
            clock.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=SCHEDULE.batch_size,
            num_train_epochs=1,
            learning_rate=SCHEDULE.learning_rate,
            weight_decay=SCHEDULE.weight_decay,
            bf16=ON_GPU,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
            dataloader_pin_memory=ON_GPU,
        )
        rows = [{"input_ids": own.ids, "label": int(label)} for own, label in zip(examples, labels, strict=True)]
        collator = transformers.DataCollatorWithPadding(tokenizer)
        trainer = transformers.Trainer(fresh(), arguments, collator, rows, callbacks=[Clock()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return pace(clock)


def main():
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tweets = read_csv("haha2019/haha_2019_train.csv")
    tweets = [tweets[at] for at in np.random.default_rng(0).permutation(len(tweets))[:SIZE]]
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.fetch(MODEL))
    examples = [Tokens(tokenizer(row["text"], truncation=True, max_length=256)["input_ids"]) for row in tweets]
    labels = np.array([row["is_humor"] for row in tweets], dtype=float)

    exact = replace(SCHEDULE, precision="float32")
    losses = list(Trainer(without_dropout(fresh()), HEADS, examples[:64], labels[:64, None], exact).steps())
    gap = np.abs(np.subtract(losses, plain_losses(without_dropout(fresh()), examples[:64], labels[:64], exact))).max()
    assert gap < 1e-3, gap
    print(f"over {len(losses)} steps without dropout, the loss is within {gap:.1e} of the plain loop's")

    theirs = peer(examples, labels, tokenizer)
    tokens = np.mean([len(own.ids) for own in examples])
    limit = matrix_rate(torch.bfloat16 if ON_GPU else torch.float32) / (6 * 12 * 12 * 768**2 * tokens)
    print(f"Trainer: {theirs:.1f} examples/s; limit at {tokens:.1f} tokens an example: {limit:.1f}")
    for changes in ({}, {"cuda_graphs": True} if ON_GPU else {"freeze_embeddings": True}):
        rate = ours(examples, labels, **changes)
        print(f"ours {changes or ''}: {rate:.1f} examples/s, {rate / theirs:.2f}×, {rate / limit:.0%} of the limit")


if __name__ == "__main__":
    main()

"""Training multilingual BERT on real tweets at batch 16, against the transformers Trainer with dynamic padding."""

import tempfile
import time
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
import transformers

from benchmarks.gpt2 import profile
from benchmarks.limits import DEVICE, TRAINING_OPERATIONS, matrix_rate
from benchmarks.measuring import read_csv, timed
from humor_core.base import hub
from humor_core.methods.bert.loop import Schedule, epoch_batches
from humor_core.methods.bert.network import Head, Tokens, has_bfloat16, with_heads
from humor_core.methods.bert.training import Trainer
from tests.twins import plain_losses, stock, without_dropout

MODEL, HEADS, SCHEDULE = "google-bert/bert-base-multilingual-cased", [Head("label", ("0", "1"))], Schedule(epochs=1)
ON_GPU = DEVICE.type == "cuda"
SIZE, WARM_UP = (18_000, 100) if ON_GPU else (256, 2)
FOLLOWED, LOSS_GAPS = 160, {"float32": 1e-3, "bfloat16": 0.02}


def fresh():
    """A new model with its heads, from the same seed each time."""
    torch.manual_seed(0)
    return with_heads(hub.fetch(MODEL), HEADS).to(DEVICE)


def trainer(model, examples, labels, **changes):
    """Our trainer, with these changes to the schedule."""
    return Trainer(model, HEADS, examples, labels[:, None], replace(SCHEDULE, **changes))


def peer(examples, labels, tokenizer, precision):
    """The examples a second that transformers' Trainer reaches after its warm-up."""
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
            bf16=precision == "bfloat16",
            use_cpu=not ON_GPU,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
            dataloader_pin_memory=ON_GPU,
        )
        rows = [
            {"input_ids": example.ids, "label": int(label)} for example, label in zip(examples, labels, strict=True)
        ]
        collator = transformers.DataCollatorWithPadding(tokenizer)
        theirs = transformers.Trainer(stock(MODEL), arguments, collator, rows, callbacks=[Clock()])
        theirs.remove_callback(transformers.PrinterCallback)
        theirs.train()
    return SCHEDULE.batch_size * (len(clock) - WARM_UP) / (clock[-1] - clock[WARM_UP - 1])


def beside_the_limit(training, precision):
    """Our examples a second, and the matrix rate at each quarter of the run, since a shared machine's pace drifts.

    Our batches differ in length, so the steps after the warm-up count by their tokens.
    """
    lengths = np.array([len(example.ids) for example in training.examples])
    steps, seconds, rates = training.steps(), [], []
    for step in range(training.total_steps):
        seconds.append(timed(next, steps)[0])
        if step % -(-training.total_steps // 4) == 1:
            rates.append(matrix_rate(getattr(torch, precision)))
    counted = np.concatenate(epoch_batches(lengths, SCHEDULE.batch_size, training.seed, 0)[WARM_UP:])
    return lengths[counted].sum() / lengths.mean() / sum(seconds[WARM_UP:]), np.median(rates)


def main():
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tweets = read_csv("haha2019/haha_2019_train.csv")
    tweets = [tweets[at] for at in np.random.default_rng(0).permutation(len(tweets))[:SIZE]]
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.fetch(MODEL))
    examples = [Tokens(tokenizer(row["text"], truncation=True, max_length=256)["input_ids"]) for row in tweets]
    labels = np.array([row["is_humor"] for row in tweets], dtype=float)

    tokens = np.mean([len(example.ids) for example in examples])
    print(f"{len(examples):,} tweets of {tokens:.1f} tokens")
    first = examples[:FOLLOWED], labels[:FOLLOWED]
    plain = plain_losses(without_dropout(stock(MODEL)).to(DEVICE), *first, SCHEDULE)

    for precision in ("float32", "bfloat16")[: 1 + has_bfloat16(DEVICE)]:
        losses = list(trainer(without_dropout(fresh()), *first, precision=precision).steps())
        gap = np.abs(np.subtract(losses, plain)).max()
        assert gap < LOSS_GAPS[precision], gap
        print(
            f"{precision}: over {len(losses)} steps without dropout, the loss is within {gap:.1e} of the plain loop's"
        )
        theirs = peer(examples, labels, tokenizer, precision)
        print(f"  Trainer: {theirs:.1f} examples/s")
        for graphs in (False, True)[: 1 + ON_GPU]:
            training = trainer(fresh(), examples, labels, precision=precision, cuda_graphs=graphs)
            rate, operations = beside_the_limit(training, precision)
            limit = operations / (TRAINING_OPERATIONS * tokens)
            name = "ours with CUDA graphs" if graphs else "ours"
            print(f"  {name}: {rate:.1f} examples/s, {rate / theirs:.2f}×, {rate / limit:.0%} of the limit")
            print(f"  limit: {limit:.1f} examples/s at {operations / 1e9:.0f} GFLOP/s")
        if not ON_GPU:
            training.step = 0  # its moments are in place, as in all steps but the first
            profile(list, islice(training.steps(), 2))


if __name__ == "__main__":
    main()

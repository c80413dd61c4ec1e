"""Uncertainty and surprisal against minicons, and against the device's rate of multiplying matrices."""

from collections import Counter
from copy import copy

import numpy as np
import torch
from minicons.scorer import IncrementalLMScorer
from transformers import AutoModelForCausalLM

from benchmarks.measuring import median_seconds, mixed_pairs, read_csv, real_pairs, timed
from humor_core import Scorer
from humor_core.base import hub
from humor_core.base.devices import choose_device
from humor_core.base.progress import no_progress
from humor_core.features.causal import score_ids
from humor_core.features.gpt2 import GPU_BATCH_TOKENS, Linear, PackedGpt2, layout
from humor_core.features.scorer import score_pairs
from humor_core.specs.options import GPT2

DEVICE = choose_device()


def matrix_rate(dtype):
    """Operations a second: the best of torch's own product and ours, over a few large shapes."""

    def finish(product, x):
        return product(x)[0, 0].item()

    rates = []
    for rows, inner, outer in [(2048, 768, 3072), (2048, 2048, 2048), *[(8192,) * 3] * (DEVICE.type == "cuda")]:
        x, weight = (torch.randn(size, inner, device=DEVICE, dtype=dtype) for size in (rows, outer))
        for product in (Linear(weight, None, dtype, DEVICE), lambda x, weight=weight: x @ weight.T):
            rates.append(2 * rows * inner * outer / median_seconds(finish, product, x))
    return max(rates)


def operations(prefixes, punchlines):
    """Of the weights' products, with no padding: every block at each input, and the output layer at each target."""
    inputs = sum(len(prefix) + len(punchline) - 1 for prefix, punchline in zip(prefixes, punchlines, strict=True))
    return 2 * 768 * (12 * 12 * 768 * inputs + 50257 * sum(map(len, punchlines)))


def minicons(peer, pairs, batch):
    scores = []
    for start in range(0, len(pairs), batch):
        setups, punchlines = zip(*pairs[start : start + batch], strict=True)
        scores += peer.conditional_score(list(setups), list(punchlines))
    return -np.array(scores)


def means(scorer, pairs, progress=no_progress):
    return np.array([(score.uncertainty, score.surprisal) for score in score_pairs(scorer, pairs, progress)])


def beside_the_limit(scorer, pairs):
    """Our seconds and scores, and the matrix rate at each tenth of the run, since a shared machine's pace drifts."""
    samples = []

    def sample(done, _):
        if done >= len(samples) / 10:
            samples.append(timed(matrix_rate, torch.float32))

    seconds, values = timed(means, scorer, pairs, sample)
    pauses, rates = np.transpose(samples)
    return seconds - pauses.sum(), values, rates


def against_minicons(scorer):
    pairs, peer = real_pairs(), IncrementalLMScorer(str(hub.fetch(GPT2)), str(DEVICE))
    reference = np.array(
        [(row["uncertainty"], row["surprisal"]) for row in read_csv("pairs/gpt2_reference.csv")], float
    )
    scorer.score(pairs[:64])
    minicons(peer, pairs[:32], 32)
    prefixes, punchlines, _ = scorer._encoder.encode(pairs)
    seconds, ours, rates = beside_the_limit(scorer, pairs)
    rate = np.median(rates)
    # The reference keeps the leading space of one set-up, which the method strips.
    comparable = [not row["set-up"].startswith(" ") for row in read_csv("pairs/pairs_3052.csv")]
    limit, error = operations(prefixes, punchlines) / rate, np.abs(ours - reference)[comparable].max()
    assert error < 2e-4, error
    print(f"ours: {len(pairs) / seconds:.1f} pairs/s, within {error:.1e} of the reference")
    print(f"matrix rate: {rate / 1e9:.0f} GFLOP/s at the median, {rates.min() / 1e9:.0f} to {rates.max() / 1e9:.0f}")
    print(f"limit: {len(pairs) / limit:.1f} pairs/s; we reach {limit / seconds:.0%}")

    order = np.argsort([len(a) + len(b) for a, b in zip(prefixes, punchlines, strict=True)])
    by_length = [pairs[at] for at in order]
    best = min((8, 16, 32, 64, 128), key=lambda batch: timed(minicons, peer, by_length[1400:1528], batch)[0])
    every_third_batch = order[np.arange(len(order)) // best % 3 == 1]
    for name, rows, batch in (("file order", np.arange(len(pairs)), 32), ("sorted", every_third_batch, best)):
        its_seconds, theirs = timed(minicons, peer, [pairs[at] for at in rows], batch)
        np.testing.assert_allclose(theirs, ours[rows, 1], atol=1e-3)
        pace = len(rows) / its_seconds
        print(f"minicons, {name}, batch {batch}: {pace:.1f} pairs/s; we are {len(pairs) / seconds / pace:.2f}×")


def profile(scorer):
    with torch.profiler.profile() as profiler:
        scorer.score(real_pairs()[::10])
    times = Counter({event.key: event.self_cpu_time_total for event in profiler.key_averages()})
    print("profile:", ", ".join(f"{name} {spent / times.total():.0%}" for name, spent in times.most_common(5)))


class NoDevice:
    """Prepares a GPU's batches, and computes nothing."""

    packs, batch_tokens = True, GPU_BATCH_TOKENS

    def values(self, ids, scored, targets):
        layout(ids, scored)
        return torch.zeros(2, len(targets))


def host_alone(scorer):
    pairs, idle = mixed_pairs(100_000), copy(scorer)
    idle._network = NoDevice()
    from_ids, _ = timed(score_ids, idle._network, *idle._encoder.encode(pairs)[:2])
    from_strings, _ = timed(means, idle, pairs)
    print(
        f"the host alone: {len(pairs) / from_ids:,.0f} pairs/s from ids, {len(pairs) / from_strings:,.0f} from strings"
    )


def on_gpu(scorer):
    pairs = mixed_pairs(100_000)
    prefixes, punchlines, _ = scorer._encoder.encode(pairs)
    model = AutoModelForCausalLM.from_pretrained(hub.fetch(GPT2)).to(DEVICE).eval()
    for dtype, triton in ((torch.float32, False), (torch.float16, False), (torch.float16, True)):
        network = PackedGpt2(model, dtype, triton=triton)
        score_ids(network, prefixes[:5000], punchlines[:5000])
        seconds, _ = timed(score_ids, network, prefixes, punchlines)
        share = operations(prefixes, punchlines) / matrix_rate(dtype) / seconds
        print(f"{dtype}, triton={triton}: {len(pairs) / seconds:,.0f} pairs/s from ids, {share:.0%} of the limit")
    half = Scorer(precision="float16")
    seconds, values = timed(means, half, pairs)
    error = np.abs(values - means(scorer, pairs)).max()
    assert error < 0.02, error
    print(f"float16: {len(pairs) / seconds:,.0f} pairs/s from strings, within {error:.4f} of float32")


if __name__ == "__main__":
    full = Scorer()
    against_minicons(full)
    host_alone(full)
    if DEVICE.type == "cuda":
        on_gpu(full)
    else:
        profile(full)

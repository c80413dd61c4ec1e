"""Uncertainty and surprisal against minicons, and against the device's rate of multiplying matrices."""

from collections import Counter
from copy import copy

import numpy as np
import torch
from minicons.scorer import IncrementalLMScorer

from benchmarks.limits import DEVICE, matrix_rate, operations
from benchmarks.measuring import mixed_pairs, read_csv, real_pairs, timed
from humor_core import Scorer
from humor_core.base import hub
from humor_core.base.progress import no_progress
from humor_core.features.lm.causal import score_ids
from humor_core.features.lm.packing import GPU_BATCH_TOKENS, layout
from humor_core.features.lm.scorer import score_pairs
from humor_core.methods.bert.network import has_bfloat16
from humor_core.specs.options import GPT2

SAMPLED = 8
"""minicons is timed on one batch in this many, from all over the data."""


def minicons(peer, pairs, batch):
    """Each punchline's mean surprisal under the peer."""
    scores = []
    for start in range(0, len(pairs), batch):
        setups, punchlines = zip(*pairs[start : start + batch], strict=True)
        scores += peer.conditional_score(list(setups), list(punchlines))
    return -np.array(scores)


def means(scorer, pairs, progress=no_progress):
    """Our uncertainty and surprisal: (pairs, 2)."""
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


def sampled(rows, batch, step):
    """Whole batches of the rows, evenly spread."""
    return rows[np.arange(len(rows)) // batch % step == step // 2]


def against_minicons(model, pairs, surprisals, pace, step):
    """Check our `surprisals` against minicons in float32, and compare its pace with ours, on one batch in `step`."""
    peer = IncrementalLMScorer(str(hub.fetch(model)), str(DEVICE), dtype=torch.float32, use_kernels=False)
    minicons(peer, pairs[:8], 8)
    order = np.argsort([len(peer.tokenizer(" ".join(pair))["input_ids"]) for pair in pairs], kind="stable")
    middling = [pairs[at] for at in order[len(order) // 2 :][:64]]
    best = min((16, 32, 64), key=lambda batch: timed(minicons, peer, middling, batch)[0])
    for name, ordered, batch in (("file order", np.arange(len(pairs)), 32), ("sorted", order, best)):
        rows = sampled(ordered, batch, step)
        seconds, theirs = timed(minicons, peer, [pairs[at] for at in rows], batch)
        np.testing.assert_allclose(theirs, surprisals[rows], atol=1e-3)
        its_pace = len(rows) / seconds
        print(f"minicons, {name}, batch {batch}: {its_pace:.1f} pairs/s; we are {pace / its_pace:.2f}×")


def reference_values():
    """The reference's values: (pairs, 2). NaN for the one set-up whose leading space it keeps, and we strip."""
    values = np.array([(row["uncertainty"], row["surprisal"]) for row in read_csv("pairs/gpt2_reference.csv")], float)
    values[[row["set-up"].startswith(" ") for row in read_csv("pairs/pairs_3052.csv")]] = np.nan
    return values


def in_float32(scorer, pairs, reference, step=SAMPLED):
    """Check our scores against the reference, and print our pace beside the device's limit and the peer's."""
    scorer.score(pairs[:64])
    seconds, ours, rates = beside_the_limit(scorer, pairs)
    rate = np.median(rates)
    limit, error = (
        operations(*scorer._encoder.encode(pairs)[:2]) / rate,
        np.abs(ours - reference)[~np.isnan(reference)].max(),
    )
    assert error < 2e-4, error
    print(f"ours: {len(pairs) / seconds:.1f} pairs/s, within {error:.1e} of the reference")
    print(f"matrix rate: {rate / 1e9:.0f} GFLOP/s at the median, {rates.min() / 1e9:.0f} to {rates.max() / 1e9:.0f}")
    print(f"limit: {len(pairs) / limit:.1f} pairs/s; we reach {limit / seconds:.0%}")
    against_minicons(GPT2, pairs, ours[:, 1], len(pairs) / seconds, step)


def in_bfloat16(scorer, pairs, reference):
    """Print bfloat16's error on the shortest punchlines, whose means have the fewest tokens to even it out."""
    rows = np.argsort(list(map(len, scorer._encoder.encode(pairs)[1])), kind="stable")[:300]
    errors = np.abs(means(Scorer(precision="bfloat16"), [pairs[at] for at in rows]) - reference[rows]).max(axis=1)
    missed, worst = (errors > 0.05).sum(), np.nanmax(errors)
    print(f"bfloat16: {missed} of {len(rows)} pairs are off by over 0.05, and the worst by {worst:.3f}")


def profile(work, *arguments):
    """Print the six operations of torch in which a call spends most time."""
    with torch.profiler.profile() as profiler:
        work(*arguments)
    times = Counter({event.key: event.self_cpu_time_total for event in profiler.key_averages()})
    print("profile:", ", ".join(f"{name} {spent / times.total():.0%}" for name, spent in times.most_common(6)))


class NoDevice:
    """A network that prepares a GPU's batches, and computes nothing."""

    packs, batch_tokens = True, GPU_BATCH_TOKENS

    def values(self, ids, scored, targets):
        layout(ids, scored)
        return torch.zeros(2, len(targets))


def host_alone(scorer):
    """Print how fast the host can prepare batches, which bounds what any GPU can reach."""
    pairs, idle = mixed_pairs(100_000), copy(scorer)
    idle._network = NoDevice()
    from_ids, _ = timed(score_ids, idle._network, *idle._encoder.encode(pairs)[:2])
    from_strings, _ = timed(means, idle, pairs)
    print(
        f"the host alone: {len(pairs) / from_ids:,.0f} pairs/s from ids, {len(pairs) / from_strings:,.0f} from strings"
    )


def on_gpu(scorer):
    """Print float16's pace from strings, and its error with GPT-2's real weights."""
    pairs = mixed_pairs(100_000)
    half = Scorer(precision="float16")
    seconds, values = timed(means, half, pairs)
    error = np.abs(values - means(scorer, pairs)).max()
    assert error < 0.02, error
    print(f"float16: {len(pairs) / seconds:,.0f} pairs/s from strings, within {error:.4f} of float32")


def main():
    scorer, pairs, reference = Scorer(), real_pairs(), reference_values()
    in_float32(scorer, pairs, reference)
    host_alone(scorer)
    if DEVICE.type == "cuda":
        on_gpu(scorer)
        return
    profile(scorer.score, pairs[::12])
    if has_bfloat16(DEVICE):
        in_bfloat16(scorer, pairs, reference)


if __name__ == "__main__":
    main()

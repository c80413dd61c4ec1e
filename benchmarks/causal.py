"""SmolLM2-135M, which has Llama's layers, against minicons and the device's rate of multiplying matrices."""

import numpy as np

from benchmarks.gpt2 import against_minicons, beside_the_limit, profile, sampled
from benchmarks.limits import operations
from benchmarks.measuring import real_pairs
from humor_core import Scorer

MODEL = "HuggingFaceTB/SmolLM2-135M"
BLOCK_WEIGHTS, OUTPUT_WEIGHTS = 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536), 576 * 49152


def main(step=5):
    """Time both scorers on the same pairs, which are one batch of 32 in `step`."""
    everything, scorer = real_pairs(), Scorer(MODEL)
    pairs = [everything[at] for at in sampled(np.arange(len(everything)), 32, step)]
    scorer.score(pairs[:8])
    seconds, ours, rates = beside_the_limit(scorer, pairs)
    share = operations(*scorer._encoder.encode(pairs)[:2], BLOCK_WEIGHTS, OUTPUT_WEIGHTS) / np.median(rates) / seconds
    print(f"ours: {len(pairs) / seconds:.1f} pairs/s on {len(pairs)} pairs, {share:.0%} of the limit")
    against_minicons(MODEL, pairs, ours[:, 1], len(pairs) / seconds, step=1)
    profile(scorer.score, pairs[::4])


if __name__ == "__main__":
    main()

"""The general path, which every causal model but GPT-2 takes, against minicons on SmolLM2-135M."""

import numpy as np

from benchmarks.gpt2 import against_minicons, means, profile, sampled
from benchmarks.measuring import real_pairs, timed
from humor_core import Scorer

MODEL = "HuggingFaceTB/SmolLM2-135M"


def main(step=5):
    """Time both scorers on the same pairs, which are one batch of 32 in `step`."""
    everything, scorer = real_pairs(), Scorer(MODEL)
    pairs = [everything[at] for at in sampled(np.arange(len(everything)), 32, step)]
    scorer.score(pairs[:8])
    seconds, ours = timed(means, scorer, pairs)
    print(f"ours: {len(pairs) / seconds:.1f} pairs/s, on {len(pairs)} pairs")
    against_minicons(MODEL, pairs, ours[:, 1], len(pairs) / seconds, step=1)
    profile(scorer.score, pairs[::4])


if __name__ == "__main__":
    main()

"""Near-duplicates among real texts with planted reposts: time, memory, and the share that is found."""

import random
import sys

import psutil

from benchmarks.measuring import peak_memory, read_csv, real_data, timed
from humor_core.corpus.duplicates import near_duplicates
from tests.corpus.test_similar import repost

chance = random.Random(0)
real = (real_data() / "imports/Jokes16000.txt").read_text(encoding="utf-8").splitlines()
for name in ("imports/colbert_dev.csv", "semeval2021/train.csv", "haha2019/haha_2019_train.csv"):
    real += [row["text"] for row in read_csv(name)]
chance.shuffle(real)


def spliced():
    """A text made of the start of one real text and the end of another, since the real ones do not suffice."""
    first, second = (chance.choice(real).split() for _ in range(2))
    return " ".join(first[: len(first) // 2] + second[len(second) // 2 :])


for size in map(int, sys.argv[1:] or (20_000, 200_000)):
    planted = size // 20
    texts = real[: size - planted] + [spliced() for _ in range(size - planted - len(real))]
    texts += [repost(text, chance) for text in texts[:planted]]
    with peak_memory([psutil.Process()]) as peak:
        seconds, firsts = timed(near_duplicates.clusters, texts)
    found = (firsts[:planted] == firsts[-planted:]).mean()
    print(f"{size:,} texts: {seconds:.1f} s and {peak[0]:,} MB of memory; {found:.1%} of {planted:,} reposts found")

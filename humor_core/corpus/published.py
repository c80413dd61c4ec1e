"""The two public benchmarks: where their files are, and their checksums."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Benchmark:
    credit: str
    url: str
    files: dict[str, tuple[str, str]]
    """Each split's file name and SHA-256."""


BENCHMARKS = {
    "semeval2021": Benchmark(
        "SemEval-2021 Task 7, labelled for Meaney et al. 2021",
        "https://raw.githubusercontent.com/Atharva-Phatak/NLP-Project-LU/"
        "3d84647f5e89b421f05dbd2f2366295f46f5c344/Kshitija/data/",
        {
            "train": ("train.csv", "e6da12a5d14f0bebfa336ab8014067c3a3d435eae5f45ea8004d862cb5065937"),
            "dev": ("dev.csv", "7c9eb3881ca77a576cd52545b8e26c0d2f28aa1b89d59f57b7420703a0016056"),
            "test": ("gold-test-27446.csv", "753b068c82fb1783695467b88b63522c569d8ce01ca837f6407ed838d02fb1ab"),
        },
    ),
    "haha2019": Benchmark(
        "HAHA at IberLEF 2019, labelled for Chiruzzo et al. 2019",
        "https://raw.githubusercontent.com/pln-fing-udelar/pln-inco-resources/"
        "6c12eb8505212730df7214e5e8e68dd1708a55e2/humor/haha2019/",
        {
            "train": ("haha_2019_train.csv", "249586f8d997cd19146e28d6cfc4fbb16531216b6275828b1cd7478e2d948243"),
            "test": ("haha_2019_test_gold.csv", "8bfb598f6fa5213db9f94315b5c3d87acb68f54132af5924ad744630e9e99af7"),
        },
    ),
}

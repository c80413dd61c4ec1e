"""How the readers and the pairing rules scale on awkward input, from one size to ten times that."""

import tempfile
import time
import timeit
from contextlib import suppress
from pathlib import Path
from statistics import median

from humor_core.base.errors import HumorError
from humor_core.corpus import pairing
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.reading import Reader
from humor_core.corpus.rows import Source

SIZES = (4000, 40_000)
FILES = {
    "columns.csv": lambda size: "text" + ",x" * size + "\na" + ",1" * size + "\n",
    "distinct-keys.jsonl": lambda size: "".join(f'{{"text": "a", "key{at}": 1}}\n' for at in range(size)),
    "unclosed-quotes.csv": lambda size: "id,text,label\n" + '5","6 tall,1\n' * size,
    "digits.csv": lambda size: f'text,label,rating\na,1,"{"1" * size},x"\n',
}
TEXTS = {
    "blanks": lambda size: "So" + " " * size + "it goes",
    "trailing emoji": lambda size: "It goes, on" + " 😀," * size,
    "emoji sentences": lambda size: "It goes. On." + " 😀!" * size,
    "one long word": lambda size: "So " + "a" * size + " it goes",
    "dots": lambda size: "So" + "." * size + "it goes",
}


def read(path):
    with suppress(HumorError):
        list(Reader([Source(path, path.name)], ReadOptions()))


def show(name, work, small, large):
    """Print how the time grows. The two sizes take turns and run about equally long, as a machine's pace drifts."""
    turns = [(seconds(work, small, times=10), seconds(work, large, times=1)) for _ in range(5)]
    once, ratio = median(base for base, _ in turns), median(tenfold / base for base, tenfold in turns)
    print(f"{name}: {once * 1000:.1f} ms, and {ratio:.1f} times that for ten times the input")


def seconds(work, argument, times):
    """The processor time of one call."""
    return timeit.timeit(lambda: work(argument), timer=time.process_time, number=times) / times


with tempfile.TemporaryDirectory() as folder:
    for name, make in FILES.items():
        paths = {size: Path(folder, f"{size}-{name}") for size in SIZES}
        for size, path in paths.items():
            path.write_text(make(size))
        show(name, read, *paths.values())
for name, make in TEXTS.items():
    for rule in ("last-sentence", "last-clause"):
        show(f"{rule}, {name}", lambda text, rule=rule: pairing.cut(text, rule), *map(make, SIZES))

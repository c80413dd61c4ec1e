"""Plain text, with one example on each line or in each paragraph."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice

from humor_core.corpus.formats.table import Row, Table

Lines = Callable[[], Iterable[str]]

FORMAT = "text, one example"
SAMPLE_LINES = 2000
LONGEST_USUAL_JOKE = 20
"""The most lines that a joke usually has. Longer groups are more likely sections of one-liners."""
_RULE = re.compile(r"%%?|-{3,}|={3,}|\*{3,}|_{3,}")
"""A line between jokes, as in the files of `fortune`."""


def by_line(lines: Lines) -> Table:
    """A table with one text for each line. It warns if the lines seem to come in groups."""
    table = Table(
        f"{FORMAT} a line",
        ["text"],
        lambda: ((number, [line.removesuffix("\n")]) for number, line in enumerate(lines(), 1)),
    )
    first = list(islice(lines(), SAMPLE_LINES))
    ruled = _has_rules(first)
    sizes = [len(group) for _, group in _groups(first, ruled)]
    if 1 < len(sizes) < sum(sizes) <= LONGEST_USUAL_JOKE * len(sizes):
        table.notes.append(
            f"Warning: {'lines of signs' if ruled else 'blank lines'} separate groups of lines, but each line was "
            "read as an example of its own. If each group is one example, give ‹paragraphs›."
        )
    return table


def by_paragraph(lines: Lines) -> Table:
    """A table with one text for each group of lines, between blank lines or between rules such as `---`."""
    ruled = _has_rules(islice(lines(), SAMPLE_LINES))

    def rows() -> Iterator[Row]:
        for number, group in _groups(lines(), ruled):
            yield number, ["".join(group).strip("\n")]

    between = "between lines of signs" if ruled else "a paragraph"
    return Table(f"{FORMAT} {between}", ["text"], rows)


def _has_rules(lines: Iterable[str]) -> bool:
    """Whether lines of signs part the examples, which may then hold blank lines. A stray one does not count."""
    stripped = [line.strip() for line in lines]
    rules = sum(bool(_RULE.fullmatch(line)) for line in stripped)
    return rules > 0 and 4 * rules >= stripped.count("") and 2 * LONGEST_USUAL_JOKE * rules >= len(stripped)


def _groups(lines: Iterable[str], ruled: bool) -> Iterator[tuple[int, list[str]]]:
    """Each group's first line number, and its lines."""

    def is_between(numbered: tuple[int, str]) -> bool:
        line = numbered[1].strip()
        return bool(_RULE.fullmatch(line)) if ruled else not line

    for between, group in groupby(enumerate(lines, 1), is_between):
        if not between:
            numbers, texts = zip(*group, strict=True)
            yield numbers[0], list(texts)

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
_SEPARATOR = re.compile(r"%%?|-{3,}|={3,}|\*{3,}|_{3,}")
"""A line between jokes, as in the files of `fortune`."""


def by_line(lines: Lines) -> Table:
    """A table with one text for each line. It warns if the lines seem to come in groups."""
    table = Table(
        f"{FORMAT} a line",
        ["text"],
        lambda: ((number, [line.removesuffix("\n")]) for number, line in enumerate(lines(), 1)),
    )
    first = list(islice(lines(), SAMPLE_LINES))
    separated = _has_separators(first)
    sizes = [len(group) for _, group in _groups(first, separated)]
    if len(sizes) > 1 and max(sizes) > 1 and sum(sizes) / len(sizes) <= LONGEST_USUAL_JOKE:
        table.notes.append(
            f"Warning: {'lines of signs' if separated else 'blank lines'} separate groups of lines, but each line was "
            "read as an example of its own. If each group is one example, give ‹paragraphs›."
        )
    return table


def by_paragraph(lines: Lines) -> Table:
    """A table with one text for each group of lines, between blank lines or between separators such as `---`."""
    separated = _has_separators(islice(lines(), SAMPLE_LINES))

    def rows() -> Iterator[Row]:
        for number, group in _groups(lines(), separated):
            yield number, ["".join(group).strip("\n")]

    between = "between lines of signs" if separated else "a paragraph"
    return Table(f"{FORMAT} {between}", ["text"], rows)


def _has_separators(lines: Iterable[str]) -> bool:
    """Whether lines such as `---` separate the examples, which may then hold blank lines.

    Stray ones do not count: there must be one for every four blank lines, and for every two of the longest jokes.
    """
    stripped = [line.strip() for line in lines]
    count = sum(bool(_SEPARATOR.fullmatch(line)) for line in stripped)
    return count > 0 and 4 * count >= stripped.count("") and 2 * LONGEST_USUAL_JOKE * count >= len(stripped)


def _groups(lines: Iterable[str], separated: bool) -> Iterator[tuple[int, list[str]]]:
    """Each group's first line number, and its lines."""

    def is_between(numbered: tuple[int, str]) -> bool:
        line = numbered[1].strip()
        return bool(_SEPARATOR.fullmatch(line)) if separated else not line

    for between, group in groupby(enumerate(lines, 1), is_between):
        if not between:
            numbers, texts = zip(*group, strict=True)
            yield numbers[0], list(texts)

"""What a system is shown beside the text: whether the examples have it, and whether it is the answer."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from humor_core.base.errors import listed
from humor_core.corpus.cells import as_shown
from humor_core.evaluation.targets import Target
from humor_core.lab.features.frames import Frame
from humor_core.specs.systems import Problem, System

FEWEST_EXAMPLES_OF_A_VALUE = 5
"""On average. A column with more values than that allows, such as an id, can fit the gold by chance."""
MOST_VALUES = 50


def problems(system: System, targets: Sequence[Target], frame: Frame) -> Iterator[Problem]:
    """Yield a problem for each column that no example has, or that gives a target away."""
    for name in system.used_columns:
        cells = np.array([as_shown(cell).strip() for cell in frame.cells(name)], dtype=object)
        if not any(cells):
            columns = sorted({f"extra.{column}" for row in frame.rows for column in row.extra})
            yield "template", f"no example has a value in {name}. The columns are: {listed(columns, 30)}"
        for target in (target for target in targets if _gives_away(cells, target, frame)):
            yield "template", f"{name} tells the {target.name} of every example, so the model would see its target"


def span_problem(targets: Sequence[Target], frame: Frame) -> str | None:
    """Say why a system may not be shown these examples' marked words and their alternatives, if it may not."""
    if any(target.scores_words for target in targets):
        return "would give the answer away, since the marked words are the target. Turn it off"
    if unmarked := sum(text.span is None for text in frame.texts):
        return (
            f"needs marked words in every example, since a mark could tell the answer, and {unmarked:,} of "
            f"{len(frame.texts):,} have none. Derive a dataset of the marked examples, or turn it off"
        )
    has_alternative = np.array(["yes" if text.alternative else "no" for text in frame.texts], dtype=object)
    if told := [target.name for target in targets if _gives_away(has_alternative, target, frame)]:
        return f"would tell {listed(told)} by whether an example has an alternative. Derive a dataset without those"
    return None


def _gives_away(cells: np.ndarray, target: Target, frame: Frame) -> bool:
    """Whether a column is the target under another name, or has a few values of which each goes with one gold."""
    gold = frame.gold(target)
    known = target.known(gold) & (cells != "")
    shown, answers = cells[known].tolist(), [repr(value) for value in gold[known].tolist()]
    if len(set(answers)) < 2:
        return False
    is_copy = shown == [as_shown(cell).strip() for cell in compress(frame.cells(target.name), known)]
    has_few_values = len(set(shown)) <= min(MOST_VALUES, len(shown) / FEWEST_EXAMPLES_OF_A_VALUE)
    return is_copy or (has_few_values and len(set(zip(shown, answers, strict=True))) == len(set(shown)))

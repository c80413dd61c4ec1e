"""How well the raters agree, and the score that their disagreement leaves within reach.

The raters' answers are found among a dataset's other columns. A column, or a family of them, counts only if the
gold follows from it, so no option needs to name it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from humor_core.corpus.cells import NO, BadRow, as_text
from humor_core.evaluation.metrics import Metric
from humor_core.evaluation.result import Agreement
from humor_core.evaluation.targets import Named, Target
from humor_core.evaluation.targets.cells import as_list, is_annotated

MAX_EXAMPLES = 10_000
MAX_ANSWERS = 300_000
MAX_RATERS = 3000
"""A column with a larger count holds something else than raters, such as views."""
MAX_GRADES = 200
"""A column with more distinct answers than this holds no grades."""
TRIAL_EXAMPLES = 200
MATCHING = 0.97
"""The share of examples whose gold must follow from the answers."""
ROUNDING = 0.051
PANELS = 20
CEILING_METRICS = ("accuracy", "f1", "f1_macro")
_FAMILY = re.compile(r"(.*[_.])([^_.]+)|(\D+)(\d{1,3})")

Extra = Mapping[str, Any]
"""An example's other columns, raw as they were imported."""
Answers = Counter[str]
"""How many raters of one example gave each answer."""


class AnswerColumns(NamedTuple):
    """One way in which columns could hold the answers."""

    form: Literal["list", "counts", "each rater"]
    columns: Mapping[str, str]
    """Each column's name, with its suffix. The suffix of a column of counts is the answer, as in `votes_no`."""

    def answers(self, row: Extra) -> Answers:
        cells = {end: row[name] for name, end in self.columns.items() if is_annotated(row.get(name))}
        if self.form == "counts":
            counts = {end: as_text(cell).strip().removesuffix(".0") for end, cell in cells.items()}
            return Counter({end: int(count) for end, count in counts.items()})
        if self.form == "each rater":
            return Counter(as_text(cell).strip() for cell in cells.values())
        return Counter(answer for cell in cells.values() for answer in _listed(cell))


class Votes(NamedTuple):
    """How many raters gave each example each value."""

    values: np.ndarray
    """(values,), coded as the gold is."""
    counts: np.ndarray
    """(examples, values), for the examples with two or more answers."""
    gold: np.ndarray


def agreement(
    target: Target, gold: np.ndarray, extras: Sequence[Extra], targets: Sequence[str] = ()
) -> Agreement | None:
    """The raters' agreement on a target, if the examples' other columns hold their answers.

    `targets` names all the experiment's targets, which the keys of the ceiling's metrics depend on.
    """
    if gold.ndim > 1:
        return None
    known = np.random.default_rng(0).permutation(np.flatnonzero(target.known(gold)))[:MAX_EXAMPLES]
    gold, extras = gold[known], [extras[at] for at in known]
    for candidate in _candidate_columns(extras[:TRIAL_EXAMPLES], target.name.removeprefix("extra.")):
        tried = _votes(target, candidate, gold[:TRIAL_EXAMPLES], extras[:TRIAL_EXAMPLES])
        if tried and (votes := _votes(target, candidate, gold, extras)):
            ceiling = _ceiling_of_classes(target, votes) if target.classes else _ceiling_of_number(votes)
            return Agreement(
                target=target.name,
                columns=list(candidate.columns),
                examples=len(votes.gold),
                answers=float(np.median(votes.counts.sum(axis=1))),
                level="nominal" if target.classes else "interval",
                alpha=alpha(votes.values, votes.counts, nominal=bool(target.classes)),
                ceiling={Metric.of(target.name, name).key(targets): value for name, value in ceiling.items()},
            )
    return None


def alpha(values: np.ndarray, counts: np.ndarray, *, nominal: bool) -> float:
    """Krippendorff's alpha, from how many raters gave each example each value: (examples, values)."""
    from nltk.metrics import AnnotationTask, binary_distance, interval_distance  # NLTK is slow to import

    answers = [
        (rater, example, value)
        for example, row in enumerate(counts)
        for rater, value in enumerate(np.repeat(values, row).tolist())
    ]
    return float(AnnotationTask(answers, binary_distance if nominal else interval_distance).alpha())


def _ceiling_of_number(votes: Votes) -> dict[str, float]:
    """The scores of a system that knew each text's mean over all possible raters, against the mean of these few."""
    sizes = votes.counts.sum(axis=1)
    means = votes.counts @ votes.values / sizes
    variances = (votes.counts * (votes.values - means[:, None]) ** 2).sum(axis=1) / (sizes - 1)
    noise = min(float(np.mean(variances / sizes)), float(means.var()))
    return {"rmse": noise**0.5, "pearson": (1 - noise / float(means.var())) ** 0.5}


def _ceiling_of_classes(target: Target, votes: Votes) -> dict[str, float]:
    """What a system that predicts the gold would score if new panels of raters, drawn from the answers, voted."""
    random, sizes = np.random.default_rng(0), votes.counts.sum(axis=1)
    panels = random.multinomial(sizes, votes.counts / sizes[:, None], size=(PANELS, len(sizes)))
    majorities = votes.values[(panels + random.random(panels.shape)).argmax(axis=2)]  # a tie falls either way
    scores = target.measure(majorities.ravel(), np.tile(votes.gold, PANELS))
    return {metric: value for metric, value in scores.items() if value is not None and metric in CEILING_METRICS}


def _candidate_columns(extras: Sequence[Extra], target_column: str) -> Iterator[AnswerColumns]:
    names = sorted({name for row in extras for name in row} - {target_column})
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        yield AnswerColumns("list", {name: name})
        if parts := _FAMILY.fullmatch(name):
            families[parts[1] or parts[3]][name] = parts[2] or parts[4]
    for columns in families.values():
        if len(columns) > 1:
            yield from (AnswerColumns("counts", columns), AnswerColumns("each rater", columns))


def _listed(cell: Any) -> list[str]:
    """The answers in one cell: a list, grades between separators, or one digit for each rater, as in 31100."""
    if (items := as_list(cell)) is None:
        text = as_text(cell).strip()[:2000]
        items = list(text) if text.isdecimal() else re.split(r"[;,|]" if re.search(r"[;,|]", text) else r"\s", text)
    return [as_text(item).strip() for item in items if is_annotated(item)]


def _value(target: Target, answer: str) -> float | None:
    """An answer coded as the gold is. None if it is no class or number. For a 0/1 target any grade means 1."""
    if isinstance(target, Named):
        return target.classes.index(answer) if answer in target.classes else None
    if target.classes:
        return float(answer.casefold().removesuffix(".0") not in NO)
    return float(answer) if re.fullmatch(r"-?\d{1,9}(\.\d+)?", answer) else None


def _votes(target: Target, candidate: AnswerColumns, gold: np.ndarray, extras: Sequence[Extra]) -> Votes | None:
    """The votes in these columns, if most examples have several answers and their gold follows from those."""
    try:
        answers = [candidate.answers(row) for row in extras]
    except (BadRow, ValueError):
        return None
    meaning = {answer: _value(target, answer) for answer in set().union(*answers)}
    values = sorted({value for value in meaning.values() if value is not None})
    if not 1 < len(values) <= MAX_GRADES or any(
        not 0 <= count <= MAX_RATERS for of_example in answers for count in of_example.values()
    ):
        return None
    counts = np.zeros((len(gold), len(values)), dtype=int)
    for row, of_example in zip(counts, answers, strict=True):
        for answer, count in of_example.items():
            if (value := meaning[answer]) is not None:
                row[values.index(value)] += count
    sizes = counts.sum(axis=1)
    if np.mean(sizes > 1) < 0.5:
        return None
    kept = (sizes > 1) & (sizes.cumsum() <= MAX_ANSWERS)
    votes = Votes(np.array(values, dtype=float), counts[kept], gold[kept])
    return votes if np.ptp(votes.gold) and _explains_gold(target, votes) else None


def _explains_gold(target: Target, votes: Votes) -> bool:
    """Whether the gold is nearly always the answers' mean, or for a target with classes a commonest answer."""
    if not target.classes:
        means = votes.counts @ votes.values / votes.counts.sum(axis=1)
        # On a narrow scale, the tolerance for rounding would let any answers pass.
        close = np.abs(means - votes.gold) <= min(ROUNDING, np.ptp(votes.gold) / 20)
        return bool(np.ptp(means) and close.mean() >= MATCHING)
    for_gold = (votes.counts * (votes.values == votes.gold[:, None])).sum(axis=1)
    follows = for_gold == votes.counts.max(axis=1)
    return bool(np.mean([follows[votes.gold == value].mean() for value in np.unique(votes.gold)]) >= MATCHING)

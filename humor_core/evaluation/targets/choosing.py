"""Which kind of target a column is."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from humor_core.base.errors import HumorError, listed
from humor_core.corpus.cells import BadRow
from humor_core.evaluation.targets.base import Columns
from humor_core.evaluation.targets.binary import Binary
from humor_core.evaluation.targets.cells import as_list, is_annotated, names_in
from humor_core.evaluation.targets.classes import Classes
from humor_core.evaluation.targets.number import Number
from humor_core.evaluation.targets.sets import Sets
from humor_core.specs.spec import Kind

AnyTarget = Annotated[Binary | Number | Classes | Sets, Field(discriminator="kind")]

MAX_CLASSES = 100
MAX_NAME = 200
_NUMERAL = re.compile(r"[\s+\-−]*[.,]?\d[\d.,eE+\-\s]*")


def infer(
    name: str, columns: Columns, kind: Kind | None = None, within: str | None = None, tested: Columns | None = None
) -> AnyTarget:
    """The target of the given kind, or else of the kind that the column's values suggest.

    `tested` has all examples that will be scored, if they are more, since other datasets may bring other classes.
    """
    kind = kind or kind_of(name, columns)
    if kind == "number":
        return Number(name=name, within=within)
    if kind == "binary":
        values = np.nan_to_num((tested or columns).numbers(name))
        if len(others := np.setdiff1d(values, (0, 1))):
            raise HumorError(f"{name} cannot be binary, since it holds {listed((f'{own:g}' for own in others), 5)}.")
        return Binary(name=name)
    names = _class_names(name, (tested or columns).cells(name), several=kind == "sets")
    return Sets(name=name, names=names) if kind == "sets" else Classes(name=name, names=names)


def kind_of(name: str, columns: Columns) -> Kind:
    """0 and 1 are binary, other numbers and the rating a number, texts classes, and lists sets."""
    try:
        values = columns.numbers(name)
    except HumorError as error:
        if not name.startswith("extra."):
            raise
        cells = list(filter(is_annotated, columns.cells(name)))
        if any(as_list(cell) is not None for cell in cells):
            return "sets"
        # A slip in a column of numbers must not turn each of them into a class.
        if sum(bool(_NUMERAL.fullmatch(str(cell))) for cell in cells) > len(cells) / 2:
            advice = f'If they are classes, give evaluation.kinds = {{ "{name}" = "classes" }}.'
            raise HumorError(f"{error} {advice}") from error
        return "classes"
    return "binary" if name != "rating" and np.isin(np.nan_to_num(values), (0, 1)).all() else "number"


def _class_names(name: str, cells: Sequence[Any], *, several: bool) -> list[str]:
    found: set[str] = set()
    for cell in cells:
        try:
            names = names_in(cell, split=several) or []
        except BadRow as fault:
            raise HumorError(f"{name} must hold the names of classes, but {fault}.") from fault
        if len(names) > 1 and not several:
            raise HumorError(f"{name} gives one example the classes {listed(names, 3)}. Make its kind sets.")
        found.update(names)
        if len(found) > MAX_CLASSES or any(len(own) > MAX_NAME for own in names):
            raise HumorError(
                f"{name} may have up to {MAX_CLASSES} classes, with names of up to {MAX_NAME} characters. It has "
                f"{listed(sorted(found)[:3])} and others. Merge the rare ones, or choose another column."
            )
    if not found:
        raise HumorError(f"{name} names no class in any example. Choose another column.")
    return sorted(found, key=lambda own: (not own.isdecimal(), own.zfill(MAX_NAME) if own.isdecimal() else own))

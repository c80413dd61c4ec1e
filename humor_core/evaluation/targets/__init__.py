"""The kinds of target. A new kind is a subclass of `Target`, and an entry in `AnyTarget`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from humor_core.evaluation.targets.base import Columns, Learner, Target
from humor_core.evaluation.targets.binary import Binary
from humor_core.evaluation.targets.number import Number

__all__ = ["AnyTarget", "Binary", "Columns", "Learner", "Number", "Target", "infer"]

AnyTarget = Annotated[Binary | Number, Field(discriminator="kind")]


def infer(name: str, columns: Columns) -> AnyTarget:
    """A column of only 0 and 1 is binary. The rating, and any other column, is a number."""
    if name != "rating" and np.isin(np.nan_to_num(columns.numbers(name)), (0, 1)).all():
        return Binary(name=name)
    return Number(name=name)

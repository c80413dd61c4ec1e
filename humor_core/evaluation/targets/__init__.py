"""The kinds of target. Each is a subclass of `Target` in a module here, and an entry in `specs/targets.py`."""

from humor_core.evaluation.targets.base import Columns, Learner, Target
from humor_core.evaluation.targets.binary import Binary
from humor_core.evaluation.targets.choosing import AnyTarget, infer
from humor_core.evaluation.targets.classes import Classes
from humor_core.evaluation.targets.named import Named
from humor_core.evaluation.targets.number import Number
from humor_core.evaluation.targets.sets import Sets

__all__ = ["AnyTarget", "Binary", "Classes", "Columns", "Learner", "Named", "Number", "Sets", "Target", "infer"]

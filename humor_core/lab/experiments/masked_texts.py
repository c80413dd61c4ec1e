"""The texts on which a system's encoder is trained with masked words, and what they share with the test rows."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.errors import NotFound, SpecError, counted
from humor_core.base.texts import Text
from humor_core.evaluation import folds
from humor_core.evaluation.plan import MaskedTraining, Plan
from humor_core.lab import datasets
from humor_core.lab.features.frames import Frame
from humor_core.specs.systems import System


class MaskedTexts(NamedTuple):
    texts: list[Text]
    tested: int
    """How many of them are test examples."""
    copies: int
    """How many others were left out, for having a test example's text."""


def choose(session: Session, plan: Plan, split_ids: Sequence[int], frame: Frame, parts: np.ndarray) -> MaskedTexts:
    """The texts of the named splits, or with none those of the training split that are not tested.

    `frame` and `parts` are the experiment's examples under any seed, since all seeds test the same ones.
    """
    is_tested = parts >= 0
    if split_ids:
        source = Frame.of_splits(session, split_ids)
    else:
        # Development rows that are drawn from the training split differ by seed, and all seeds share this training.
        source = frame.take((parts == folds.TRAIN) | ((parts == folds.DEV) & (plan.evaluation.dev is None)))
    test_texts = set(compress(frame.identities, is_tested))
    named_for_test = np.isin(source.ids, frame.ids[is_tested])
    is_copy = np.array([identity in test_texts for identity in source.identities], dtype=bool) & ~named_for_test
    return MaskedTexts(list(compress(source.texts, ~is_copy)), int(named_for_test.sum()), int(is_copy.sum()))


def settle(session: Session, plan: Plan, frame: Frame, parts: np.ndarray) -> None:
    """Record each system's masked-word training in the plan. Systems whose settings for it are equal share one."""
    shared: dict[object, MaskedTraining] = {}
    for system in plan.systems:
        options = system.options()
        if (settings := options.masked_settings) is None:
            continue
        split_ids = _split_ids(session, options)
        if (key := (settings, *split_ids)) not in shared:
            texts, tested, copies = choose(session, plan, split_ids, frame, parts)
            if not texts:
                problem = "has no text that is not a copy of a test text. Name other data"
                raise SpecError({f"systems.{system.name}.masked_on": problem})
            shared[key] = MaskedTraining(
                system=system.name, split_ids=split_ids, texts=len(texts), test_texts=tested, copies=copies
            )
        system.masked_training = shared[key]


def _split_ids(session: Session, system: System) -> list[int]:
    ids: set[int] = set()
    try:
        for entry in system.masked_datasets:
            name, _, split = entry.partition(":")
            ids |= {
                found.id for found in datasets.splits(session, datasets.get(session, name), [split] if split else None)
            }
    except NotFound as error:
        raise SpecError({f"systems.{system.name}.masked_on": str(error)}) from error
    return sorted(ids)


def notices(name: str, training: MaskedTraining) -> Iterator[str]:
    """Yield what a result must say about a system's masked-word training."""
    copies = f" It leaves out {counted(training.copies, 'text')} that the test examples have too."
    trained = f"{name!r} is first trained on masked words in {counted(training.texts, 'text')}."
    yield trained + copies if training.copies else trained
    if training.test_texts:
        yield (
            f"{name!r} reads {counted(training.test_texts, 'test text')}, without labels, in its masked-word training. "
            "Its scores, and those of any ensemble that has it, may not hold for texts that it has never seen."
        )

"""How much of the test data a system has in effect seen."""

import numpy as np

from humor_core.evaluation.folds import training_rows
from humor_core.specs import Evaluation


def overlap(parts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Whether each example is tested by a model whose training rows include its key: (examples,)."""
    codes = np.unique(keys, return_inverse=True)[1]
    seen = np.zeros(len(parts), dtype=bool)
    for fold in np.unique(parts[parts >= 0]):
        seen[parts == fold] = np.isin(codes[parts == fold], codes[training_rows(parts, fold)])
    return seen


def describe(
    evaluation: Evaluation, parts: np.ndarray, groups: np.ndarray, texts: np.ndarray, datasets: np.ndarray, own: str
) -> list[str]:
    same_text, same_group = overlap(parts, texts.astype(str)), overlap(parts, groups)
    notes = []
    for dataset in dict.fromkeys([own, *datasets]):
        tested = (parts >= 0) & (datasets == dataset)
        rows = f"{tested.sum():,} test rows" + ("" if dataset == own else f" of {dataset}")
        if (same_group & tested).any():
            cause = " The folds are not grouped." if evaluation.folds else ""
            notes.append(
                f"Leak: of {rows}, {(same_text & tested).sum():,} have their text in the training data, and "
                f"{(same_group & tested).sum():,} share a text or a group with it.{cause}"
            )
        else:
            notes.append(f"None of the {rows} shares a text or a group with the training data.")
    return notes

"""Quantum entropies of word vectors (Liu and Hou 2023), in nats."""

from collections.abc import Sequence

import numpy as np

from humor_core.base.texts import Text
from humor_core.features.context import Context, Values
from humor_core.features.lexical import vectors


def compute(texts: Sequence[Text], context: Context) -> Values:
    """H(rho), and H(rho) - H(sigma ∘ rho), for the set-up's density rho and the punchline's sigma."""
    table = vectors.of_context(context)
    uncertainty, incongruity = [], []
    for text in texts:
        rho, sigma = (density(table.of(part)) for part in text.pair)
        uncertainty.append(entropy(rho))
        incongruity.append(uncertainty[-1] - entropy(sigma * rho))
    return {"qe_uncertainty": uncertainty, "qe_incongruity": incongruity}


def density(words: np.ndarray) -> np.ndarray:
    """The density matrix of word vectors, which is the mean of v vᵀ at unit length: (words, d) to (d, d)."""
    lengths = np.linalg.norm(words, axis=1, keepdims=True)
    units = words / np.where(lengths > 0, lengths, 1)
    return units.T @ units / max(len(words), 1)


def entropy(matrix: np.ndarray) -> float:
    """The von Neumann entropy of a symmetric matrix, −Σ λ log λ over its positive eigenvalues, in nats."""
    values = np.linalg.eigvalsh(matrix)
    values = values[values > 0]
    return float(-(values * np.log(values)).sum())

"""Humor Lab's Python API. What this module exports is public; all else is internal."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Feature": "humor_core.specs.catalog",
    "HumorError": "humor_core.base.errors",
    "IncongruityTransformer": "humor_core.features.transformer",
    "PairScore": "humor_core.features.scorer",
    "Scorer": "humor_core.features.scorer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'humor_core' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

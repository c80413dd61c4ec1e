"""Humor Lab's Python API. What this module exports is public; all else is internal."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Ensemble": "humor_core.specs.systems",
    "Feature": "humor_core.specs.catalog",
    "FeatureSystem": "humor_core.specs.systems",
    "HumorError": "humor_core.base.errors",
    "IncongruityTransformer": "humor_core.features.sklearn_transformer",
    "Lab": "humor_core.client.lab",
    "Method": "humor_core.specs.catalog",
    "Model": "humor_core.methods.base",
    "PairScore": "humor_core.features.lm.scorer",
    "Prediction": "humor_core.evaluation.predictions",
    "Rows": "humor_core.methods.base",
    "Scorer": "humor_core.features.lm.scorer",
    "System": "humor_core.specs.systems",
}
_MODULES = {"hub": "humor_core.base.hub"}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(_MODULES[name])
    if name not in _HOMES:
        raise AttributeError(f"module 'humor_core' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

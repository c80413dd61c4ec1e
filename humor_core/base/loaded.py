"""Keeping a model in memory between jobs, and letting go of it when the worker is idle."""

import ctypes
import gc
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

Loader = TypeVar("Loader", bound=Callable[..., Any])
_caches: list[Any] = []


def keep_last(load: Loader) -> Loader:
    """Remember the result of the latest call, until `release`."""
    _caches.append(lru_cache(maxsize=1)(load))
    return cast(Loader, _caches[-1])


def release() -> None:
    for cache in _caches:
        cache.cache_clear()
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # the gpu worker tells glibc to keep freed memory
        trim(0)

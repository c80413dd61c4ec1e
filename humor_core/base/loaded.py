"""Keeping models and examples in memory between jobs, and letting go of them when the worker is idle."""

import ctypes
import gc
import sys
import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """A cache of a few large values. The oldest is dropped before a new one loads, so that both need not fit."""

    def __init__(self, size: int = 1) -> None:
        self.size = size
        self.kept: dict[Hashable, T] = {}
        self.lock = threading.Lock()
        _all.append(self)

    def get(self, key: Hashable, load: Callable[[], T]) -> T:
        """The cached value for `key`, or else what `load` returns, which is then cached."""
        with self.lock:
            if key in self.kept:
                self.kept[key] = self.kept.pop(key)
                return self.kept[key]
            while len(self.kept) >= self.size:
                del self.kept[next(iter(self.kept))]
        value = load()
        with self.lock:
            self.kept[key] = value
        return value


_all: list[Recent[Any]] = []


def release() -> None:
    """Empty every `Recent` cache, and hand the freed memory back to the GPU and the operating system."""
    for recent in _all:
        with recent.lock:
            recent.kept.clear()
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # the gpu worker tells glibc to keep freed memory
        trim(0)

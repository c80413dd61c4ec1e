"""Whether today's answer still holds all that a release's answer held."""

import math


def differences(old, new, *, tolerance, shape_only, path=""):
    """Says what `new` has lost or changed. Objects may gain keys, and under those in `shape_only` values may change."""
    if kind(old) != kind(new):
        yield f"{path} was {old!r}, and is {new!r}"
    elif isinstance(old, dict):
        for key in old:
            if key not in new:
                yield f"{path}.{key} is gone"
            elif key in shape_only:
                if not has_shape(old[key], new[key]):
                    yield f"{path}.{key} had the shape of {old[key]!r}, and is {new[key]!r}"
            else:
                yield from differences(
                    old[key], new[key], tolerance=tolerance, shape_only=shape_only, path=f"{path}.{key}"
                )
    elif isinstance(old, list):
        if len(old) != len(new):
            yield f"{path} had {len(old)} items, and has {len(new)}"
            return
        for at, items in enumerate(zip(old, new, strict=True)):
            yield from differences(*items, tolerance=tolerance, shape_only=shape_only, path=f"{path}[{at}]")
    elif not (math.isclose(old, new, abs_tol=tolerance) if kind(old) is float else old == new):
        yield f"{path} was {old!r}, and is {new!r}"


def has_shape(old, new):
    """The same keys and types. A list may change its length, if each kind of item that it had is still there."""
    if kind(old) != kind(new):
        return False
    if isinstance(old, dict):
        return all(key in new and has_shape(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return all(any(has_shape(item, other) for other in new) for item in old)
    return True


def kind(value):
    """JSON has one type of number."""
    return float if type(value) is int else type(value)

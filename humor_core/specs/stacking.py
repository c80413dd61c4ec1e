"""Whether a stack can be fit on its members' out-of-fold predictions, and which further fits that takes."""

from collections.abc import Sequence

from humor_core.specs import messages
from humor_core.specs.methods import Stack
from humor_core.specs.systems import System
from humor_core.specs.toml import Unvalidated


def settle(systems: Sequence[System]) -> None:
    """Give `fit_on` to each stack that lacks it."""
    for system in systems:
        if isinstance(system, Stack) and system.fit_on is None:
            system.fit_on = "dev" if _obstacle(system, systems) else "folds"


def state_earlier_fit(pinned: Unvalidated) -> None:
    """Add to a stack's pinned entry how release b985c8b fit it, which had no keys for that. Other entries stay."""
    if pinned["method"] == "stack" and "fit_on" not in pinned:
        pinned |= {"fit_on": "dev", "shrink": False}


def problem(system: System, systems: Sequence[System], *, has_dev: bool) -> str | None:
    """Say why a stack cannot be fit, if a member is the cause."""
    if not isinstance(system, Stack) or not (obstacle := _obstacle(system, systems)):
        return None
    if any(member.experiment for member in system.members) and not has_dev:
        fix = "List it as a system here, to train it again, or use an evaluation whose development examples it held out"
    else:
        fix = "Leave out ‹spec.fit_on›" if system.member_folds else messages.USE_DEV_ROWS
    if system.member_folds:
        return f"cannot be fit on folds, since {obstacle}. {fix}"
    return None if has_dev else f"is fit on development data, since {obstacle}. {fix}"


def folded_members(systems: Sequence[System]) -> list[tuple[str, int]]:
    """The name of each member that is trained again for a stack, with the number of folds. Stacks share those fits."""
    wanted = ((member.system, system.member_folds) for system in systems for member in system.used_members)
    return [(name, folds) for name, folds in dict.fromkeys(wanted) if folds]


def _obstacle(stack: Stack, systems: Sequence[System]) -> str | None:
    """Say which member cannot be trained on folds of the training rows, if there is one."""
    by_name = {system.name: system for system in systems}
    for member in stack.members:
        if member.experiment:
            return f"{member.system!r} is from an earlier experiment"
        if (system := by_name.get(member.system)) is None:
            continue
        if system.used_members:
            return f"{member.system!r} is itself an ensemble"
        if system.calls_server:
            return f"{member.system!r} would call the server for every training example"
        if not system.trains:
            return f"{member.system!r} learns nothing from the training examples"
    return None

"""Choosing where torch runs."""

import torch

from humor_core.base.errors import HumorError


def choose_device(name: str | None = None) -> torch.device:
    """The named device; by default CUDA where there is one, else the CPU."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name == "cpu" or (kind == "cuda" and (index or "0") in map(str, range(torch.cuda.device_count()))):
        return torch.device(name)
    choices = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    raise HumorError(f"This host has no device {name!r}. Choose from: {', '.join(choices)}.")


def describe_devices(name: str | None = None) -> dict[str, str]:
    """The named device, or else every GPU, or else the CPU, each with its make."""
    names = [name] if name else [f"cuda:{number}" for number in range(torch.cuda.device_count())] or ["cpu"]
    return {name: torch.cuda.get_device_name(name) if choose_device(name).type == "cuda" else "CPU" for name in names}

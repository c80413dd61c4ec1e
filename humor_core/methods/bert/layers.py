"""Quicker or more exact stand-ins for torch's layers, which keep the weights' names."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class _Product(torch.autograd.Function):
    """x Wᵀ + b and its gradients, through oneDNN."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = context.saved_tensors
        rows = gradient.flatten(0, -2)
        of_bias = rows.sum(dim=0) if context.needs_input_grad[2] else None
        return _product(gradient, weight.T), _product(rows.T, x.flatten(0, -2).T), of_bias


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class CpuLinear(nn.Linear):
    """torch multiplies float32 with MKL, which on AMD reaches as little as half of oneDNN's rate."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        return _Product.apply(x, self.weight, self.bias)


class Float32Linear(nn.Linear):
    """Stays out of mixed precision. Between 2 and 4, bfloat16 has only 128 values for a rating to take."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


class CpuDropout(nn.Dropout):
    """The CPU's generator is serial, so each of its 64-bit draws decides four values."""

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and self.training and 0 < self.p < 1):
            return super().forward(x)
        draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = draws[: x.numel()].view(x.shape) >= round(self.p * 2**16) - 2**15
        return x * kept.view(torch.uint8).to(x.dtype) / (1 - self.p)


def use_cpu_layers(model: nn.Module) -> None:
    stand_ins: dict[type, type] = {nn.Dropout: CpuDropout}
    # On Intel's processors, MKL is the quicker one.
    if torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities()["cpu_name"]:
        stand_ins[nn.Linear] = CpuLinear
    for module in model.modules():
        module.__class__ = stand_ins.get(type(module), type(module))


class SeenWords(nn.Module):
    """Word embeddings of which only the training data's rows are weights.

    The other rows would get no gradient, yet they are half of a multilingual model for the optimizer to update.
    They skip weight decay too.
    """

    slots: Tensor

    def __init__(self, table: nn.Embedding, seen: Iterable[int]) -> None:
        super().__init__()
        ids = torch.tensor(sorted(set(seen)), device=table.weight.device)
        self.table = table.requires_grad_(False)
        self.rows = nn.Parameter(table.weight[ids])
        self.register_buffer("slots", torch.full((len(table.weight),), -1, device=ids.device), persistent=False)
        self.slots[ids] = torch.arange(len(ids), device=ids.device)

    def forward(self, ids: Tensor) -> Tensor:
        slots = self.slots[ids]
        return torch.where(slots[..., None] >= 0, functional.embedding(slots.clamp(min=0), self.rows), self.table(ids))

    def merged(self) -> nn.Embedding:
        """The whole table, with the rows as they were trained."""
        self.table.weight[self.slots >= 0] = self.rows.detach()
        return self.table

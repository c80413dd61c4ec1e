"""Quicker or more exact stand-ins for torch's layers, which keep the weights' names."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from humor_core.features.lm.matmul import use_quickest_products


class Float32Linear(nn.Linear):
    """A linear layer outside mixed precision. Between 2 and 4, bfloat16 has only 128 values for a rating."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


class CpuDropout(nn.Dropout):
    """Dropout that is quick on a CPU.

    torch's generator is slow there. So it only seeds a quicker one, each of whose draws decides four values.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and self.training and 0 < self.p < 1):
            return super().forward(x)
        draws = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-x.numel() // 4)).view(np.uint16)
        kept = torch.from_numpy((draws[: x.numel()] >= round(self.p * 2**16)).view(np.uint8))
        return x * kept.view(x.shape).to(x.dtype) / (1 - self.p)


def use_cpu_layers(model: nn.Module) -> None:
    """Swap the model's linear and dropout layers for those that are quicker on a CPU."""
    use_quickest_products(model)
    for module in model.modules():
        if type(module) is nn.Dropout:
            module.__class__ = CpuDropout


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

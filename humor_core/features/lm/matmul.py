"""The quickest way to multiply matrices on the processor at hand."""

from typing import Any

import torch
from torch import Tensor, nn


class _Product(torch.autograd.Function):
    """x Wᵀ + b through oneDNN, and its gradients.

    Those multiply transposed matrices, which costs oneDNN a copy. Only its use of AVX-512 makes up for that.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = context.saved_tensors
        rows = gradient.flatten(0, -2)
        of_bias = rows.sum(dim=0) if context.needs_input_grad[2] else None
        if torch.backends.cpu.get_cpu_capability() != "AVX512":
            return gradient @ weight, rows.T @ x.flatten(0, -2), of_bias
        return _product(gradient, weight.T), _product(rows.T, x.flatten(0, -2).T), of_bias


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class CpuLinear(nn.Linear):
    """A linear layer on oneDNN. torch multiplies float32 with MKL, which on AMD may reach only half the rate."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        return _Product.apply(x, self.weight, self.bias)


def use_quickest_products(model: nn.Module) -> None:
    """On AMD's processors, make a model's linear layers use oneDNN. On Intel's MKL is quicker, so nothing changes."""
    if torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities()["cpu_name"]:
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = CpuLinear

"""The quickest way to multiply matrices on the processor at hand."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

ATTENTION_LENGTH_STEP = 16
"""A CPU's attention is up to three times as fast on lengths that fill its vector registers."""


class _Product(torch.autograd.Function):
    """x Wᵀ + b through oneDNN, and its gradients."""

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
    """A linear layer on oneDNN. torch multiplies float32 with MKL, which leaves AMD's AVX-512 unused."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        return _Product.apply(x, self.weight, self.bias)


class FrozenLinear(nn.Module):
    """x Wᵀ + b for weights that never change. In float32 with AVX-512 it calls oneDNN, on weights packed once."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__()
        self.weight = weight.detach().to(dtype).contiguous().to(device)
        self.bias = None if bias is None else bias.detach().to(dtype).to(device)
        self.packed = device.type == "cpu" and dtype == torch.float32 and _has_onednn_with_avx512()
        if self.packed:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, 1024)
        self.dtype = dtype

    def forward(self, x: Tensor, gelu: bool = False) -> Tensor:
        if self.packed:
            fused: tuple[Any, ...] = ("gelu", [], "tanh") if gelu else ("none", [], "")
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, *fused)
        y = functional.linear(x.to(self.dtype), self.weight, self.bias)
        return functional.gelu(y, approximate="tanh") if gelu else y


def use_quickest_products(model: nn.Module) -> None:
    """Make a model's linear layers use oneDNN, where that is quicker."""
    for module in model.modules() if _prefers_onednn() else ():
        if type(module) is nn.Linear:
            module.__class__ = CpuLinear


def freeze_products(model: nn.Module) -> None:
    """Swap a model's linear layers for `FrozenLinear`, where that is quicker. The model may only call those layers."""
    for parent in list(model.modules()) if _prefers_onednn() else ():
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear and layer.weight.is_cpu:
                setattr(parent, name, FrozenLinear(layer.weight, layer.bias, layer.weight.dtype, layer.weight.device))
                del layer.weight  # so that both forms of all the weights need not fit in memory


def _has_onednn_with_avx512() -> bool:
    """Whether oneDNN can use AVX-512 here. With AVX2 alone it is no quicker than MKL."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _prefers_onednn() -> bool:
    """Whether a model's linear layers are quicker on oneDNN. On Intel's processors they are quicker on MKL."""
    return _has_onednn_with_avx512() and "AMD" in torch.cpu.get_capabilities()["cpu_name"]

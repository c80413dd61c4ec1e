"""Products give torch's values on every processor, whichever one runs the tests."""

from copy import deepcopy

import pytest
import torch
from torch import nn

from humor_core.features.lm import matmul

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch was built without oneDNN")


@pytest.fixture(autouse=True, params=["AMD AVX2", "AMD AVX512", "Intel AVX512"])
def processor(request, monkeypatch):
    maker, capability = request.param.split()
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": maker})
    return request.param


@pytest.fixture
def plain():
    return nn.Sequential(nn.Linear(6, 4), nn.GELU(approximate="tanh"))


def test_a_trained_layer_has_torchs_gradients(processor, plain):
    matmul.use_quickest_products(ours := deepcopy(plain))
    assert isinstance(ours[0], matmul.CpuLinear) == (processor == "AMD AVX512")
    x = torch.randn(3, 5, 6, requires_grad=True)
    torch.testing.assert_close(
        *(torch.autograd.grad(model(x).square().sum(), [x, *model.parameters()]) for model in (ours, plain))
    )


def test_a_frozen_model_has_torchs_values(processor, plain):
    matmul.freeze_products(ours := deepcopy(plain))
    assert isinstance(ours[0], matmul.FrozenLinear) == (processor == "AMD AVX512")
    x = torch.randn(5, 6)
    torch.testing.assert_close(ours(x), plain(x))


def test_a_frozen_layer_applies_gpt2s_activation(processor, plain):
    ours = matmul.FrozenLinear(plain[0].weight, plain[0].bias, torch.float32, torch.device("cpu"))
    assert ours.packed == processor.endswith("AVX512")
    x = torch.randn(5, 6)
    torch.testing.assert_close(ours(x, gelu=True), plain(x))

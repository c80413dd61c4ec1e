"""The device's rate of multiplying matrices, and how many operations GPT-2 and BERT need."""

import torch

from benchmarks.measuring import median_seconds
from humor_core.base.devices import choose_device
from humor_core.features.lm.matmul import FrozenLinear

DEVICE = choose_device()
TRAINING_OPERATIONS = 6 * 12 * 12 * 768**2
"""Those of the blocks' products for one token, forward and backward, in a BERT of base size."""


def matrix_rate(dtype):
    """The device's operations a second: the best of torch's product and ours, over a few large shapes."""

    def finish(product, x):
        return product(x)[0, 0].item()

    rates = []
    for rows, inner, outer in [(2048, 768, 3072), (2048, 2048, 2048), *[(8192,) * 3] * (DEVICE.type == "cuda")]:
        x, weight = (torch.randn(size, inner, device=DEVICE, dtype=dtype) for size in (rows, outer))
        for product in (FrozenLinear(weight, None, dtype, DEVICE), lambda x, weight=weight: x @ weight.T):
            rates.append(2 * rows * inner * outer / median_seconds(finish, product, x, repeats=5))
    return max(rates)


def operations(prefixes, punchlines):
    """Count the operations in the weights' products: each block at each input, the output layer at each target."""
    inputs = sum(len(prefix) + len(punchline) - 1 for prefix, punchline in zip(prefixes, punchlines, strict=True))
    return 2 * 768 * (12 * 12 * 768 * inputs + 50257 * sum(map(len, punchlines)))

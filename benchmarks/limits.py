"""The device's rate of multiplying matrices, and how many operations GPT-2 and BERT need."""

import torch

from benchmarks.measuring import median_seconds
from humor_core.base.devices import choose_device
from humor_core.features.lm.matmul import FrozenLinear

DEVICE = choose_device()
BLOCK_WEIGHTS = 12 * 12 * 768**2
"""Those in the blocks' matrices of GPT-2, and of a BERT of base size."""
FORWARD_OPERATIONS, TRAINING_OPERATIONS = 2 * BLOCK_WEIGHTS, 6 * BLOCK_WEIGHTS
"""For one token."""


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


def operations(prefixes, punchlines, in_blocks=BLOCK_WEIGHTS, in_output=768 * 50257):
    """Count the operations in the weights' products: each block at each input, the output layer at each target."""
    inputs = sum(len(prefix) + len(punchline) - 1 for prefix, punchline in zip(prefixes, punchlines, strict=True))
    return 2 * (in_blocks * inputs + in_output * sum(map(len, punchlines)))

"""What the networks share that spend no work on padding or on repeated prefixes."""

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from humor_core.features.lm import kernel_check
from humor_core.features.lm.causal import PAD, chunk_sums, entropy_and_normaliser
from humor_core.features.lm.matmul import FrozenLinear

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 4096, 65536


class Tree(NamedTuple):
    """A batch of (texts, length) slots as a tree of prefixes, whose nodes the network computes."""

    tokens: Tensor
    """Each node's token."""
    columns: Tensor
    """Each node's position in its texts."""
    nodes: Tensor
    """Each slot's node."""
    slots: Tensor
    """Each node's first slot."""
    scored_nodes: Tensor
    rows: Tensor
    """Each scored position's row among the scored nodes."""


def prefix_tree(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which slots of (batch, length) start a new node, and every slot's node.

    A slot shares the node above it when the two rows agree up to there. Padding points at any node.
    """
    new = ids != PAD
    new[1:] &= ~np.logical_and.accumulate(ids[1:] == ids[:-1], axis=1)
    numbers = np.cumsum(new).reshape(ids.shape) - 1
    return new, np.maximum.accumulate(np.where(new, numbers, 0), axis=0)


def layout(ids: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, ...]:
    """Compute on the host the arrays of a `Tree`."""
    new, node_of = prefix_tree(ids)
    slots = np.flatnonzero(new)
    return ids[new], slots % ids.shape[1], node_of.ravel(), slots, *np.unique(node_of[scored], return_inverse=True)


class PackedNetwork(ABC):
    """A `Network` that computes each node of a `Tree` once, and applies its output layer in chunks of the vocabulary.

    `triton` fuses the reduction of logits on a GPU. By default it does so where the worker has checked that kernel.
    """

    packs = True

    def __init__(self, output: Tensor, dtype: torch.dtype, device: torch.device, triton: bool | None) -> None:
        """`output` is the output layer's weight, (vocabulary, width), which is applied in `dtype`."""
        self.device, on_gpu = device, device.type == "cuda"
        self.batch_tokens = GPU_BATCH_TOKENS if on_gpu else CPU_BATCH_TOKENS
        if triton is None:
            triton = kernel_check.has_passed(str(device))
        self.reduce = resolve_name("humor_core.features.lm.kernels:chunk_sums") if triton else chunk_sums
        # GPT-2's logits average about -117, where floats are coarse. Centring leaves the softmax as it is.
        self.output = output.detach().to(device)
        self.centre = self.output.mean(dim=0, dtype=torch.float32)
        # A chunk of logits should stay in the CPU's cache. On a GPU it only bounds the memory.
        chunks = self.output.split(16384 if on_gpu else 1024)
        self.vocabulary = [FrozenLinear(chunk - self.centre, None, dtype, device) for chunk in chunks]

    @abstractmethod
    def _states(self, tree: Tree, shape: tuple[int, ...]) -> Tensor:
        """The final state of each scored node, in float32. `shape` is that of the batch's slots."""

    @torch.inference_mode()
    def logits(self, ids: np.ndarray, scored: np.ndarray) -> Tensor:
        tree = self._tree(ids, scored)
        states = self._states(tree, ids.shape)
        return torch.cat([chunk(states).float() for chunk in self.vocabulary], dim=1)[tree.rows]

    @torch.inference_mode()
    def values(self, ids: np.ndarray, scored: np.ndarray, targets: np.ndarray) -> Tensor:
        target_ids, tree = self._on_device(targets), self._tree(ids, scored)
        states = self._states(tree, ids.shape)
        entropy, normaliser = entropy_and_normaliser(self.reduce(chunk(states)) for chunk in self.vocabulary)
        chosen = (states[tree.rows] * (self.output[target_ids] - self.centre)).sum(dim=1)
        return torch.stack([entropy[tree.rows], normaliser[tree.rows] - chosen])

    def _tree(self, ids: np.ndarray, scored: np.ndarray) -> Tree:
        return Tree(*map(self._on_device, layout(ids, scored)))

    def _on_device(self, array: np.ndarray) -> Tensor:
        # Only CUDA copies the array before it returns. MPS could read it after it was freed.
        return torch.from_numpy(array).to(self.device, non_blocking=self.device.type == "cuda")

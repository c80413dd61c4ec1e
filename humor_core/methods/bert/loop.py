"""The training loop that fine-tuning and masked-word training share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from humor_core.base.errors import HumorError
from humor_core.base.loaded import batch_size_after
from humor_core.methods.bert.graphs import GraphedBackward
from humor_core.methods.bert.network import Batch, Tokens

POOL_BATCHES = 32
"""Examples are sorted by length within random pools of this many batches, so batches still vary."""
MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Schedule:
    """The options of a `bert` system that training reads."""

    epochs: int = 3
    learning_rate: float = 2e-5
    layer_decay: float = 1.0
    batch_size: int = 16
    weight_decay: float = 0.01
    warmup: float = 0.1
    regression_weight: float = 0.5
    freeze_embeddings: bool = False
    precision: str = "auto"
    cuda_graphs: bool = False


def epoch_batches(lengths: np.ndarray, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Deal every row once into batches of similar length. The same arguments give the same batches."""
    random = np.random.default_rng([seed, epoch])
    order = random.permutation(len(lengths))
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // (batch_size * POOL_BATCHES)))]
    batches = np.split(order, range(batch_size, len(order), batch_size))
    return [batches[index] for index in random.permutation(len(batches))]


def steps_below_head(model: Any) -> dict[Tensor, int]:
    """How far each weight lies below the head: 1 in the last block, and one more than the first in the embeddings."""
    depth = model.config.num_hidden_layers
    stacks = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList) and len(module) == depth]
    if not stacks:
        raise HumorError(f"A {model.config.model_type} model has no separate layers. Leave out layer_decay.")
    steps = {weight: depth + 1 if "embed" in name else 0 for name, weight in model.named_parameters()}
    steps |= dict.fromkeys(model.get_input_embeddings().parameters(), depth + 1)
    return steps | {weight: depth - at for at, block in enumerate(stacks[0]) for weight in block.parameters()}


class TrainingLoop(ABC):
    """AdamW with linear warm-up and decay. A subclass makes the batches and computes their loss.

    The batches and the learning rate follow from the seed and `step`, so a checkpoint needs no more of
    the schedule or the data position than that number.
    """

    rate_key = "learning_rate"
    """The spec's key for the schedule's rate."""

    def __init__(self, model: Any, examples: Sequence[Tokens], schedule: Schedule, seed: int) -> None:
        self.model, self.examples, self.schedule, self.seed = model.train(), examples, schedule, seed
        self.step = 0
        self.epoch_steps = -(-len(examples) // schedule.batch_size)
        self.total_steps = self.epoch_steps * schedule.epochs
        self.micro_batch = schedule.batch_size
        self.on_gpu = model.device.type == "cuda"
        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        steps, alike = steps_below_head(model) if schedule.layer_decay < 1 else {}, defaultdict(list)
        for weight in self.weights.values():
            alike[steps.get(weight, 0), weight.ndim > 1].append(weight)
        groups = [
            {
                "params": weights,
                "weight_decay": schedule.weight_decay if are_matrices else 0.0,
                "peak_rate": schedule.learning_rate * schedule.layer_decay**below_head,
            }
            for (below_head, are_matrices), weights in alike.items()
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=schedule.learning_rate, fused=True)
        graphed = schedule.cuda_graphs and self.on_gpu
        self.graphs = GraphedBackward(self._backward, list(self.weights.values())) if graphed else None

    @abstractmethod
    def _batch(self, rows: np.ndarray, part: slice) -> Batch:
        """A part of the batch of these rows. The losses of all its parts must add up to that of the whole."""

    @abstractmethod
    def _loss(self, batch: Batch) -> Tensor: ...

    def steps(self) -> Iterator[float]:
        """Train from `step` to the end, and yield each batch's loss after its update."""
        lengths = np.array([len(example.ids) for example in self.examples])
        while self.step < self.total_steps:
            epoch, position = divmod(self.step, self.epoch_steps)
            for rows in epoch_batches(lengths, self.schedule.batch_size, self.seed, epoch)[position:]:
                yield self._update(rows)

    def _update(self, rows: np.ndarray) -> float:
        loss = self._gradients(rows)
        warmup_steps = int(self.schedule.warmup * self.total_steps)
        rising = (self.step + 1) / (warmup_steps + 1)
        falling = (self.total_steps - self.step) / (self.total_steps - warmup_steps)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_rate"] * min(rising, falling)
        self._clip()
        self.optimizer.step()
        self.step += 1
        if not np.isfinite(value := loss.item()):
            raise HumorError(
                f"The loss became {value} at step {self.step}. Lower {self.rate_key} "
                f"(it is {self.schedule.learning_rate:g}), or set precision to float32."
            )
        return value

    def _clip(self) -> None:
        if self.model.device.type != "cpu":
            torch.nn.utils.clip_grad_norm_(self.weights.values(), MAX_GRADIENT_NORM)
            return
        norm = torch.nn.utils.get_total_norm([w.grad for w in self.weights.values() if w.grad is not None])
        # The fused step divides each gradient by this as it reads it, which spares a pass through memory.
        self.optimizer.grad_scale = (norm / MAX_GRADIENT_NORM).clamp(min=1)  # type: ignore[attr-defined]

    def _gradients(self, rows: np.ndarray) -> Tensor:
        """Compute a batch's gradients and return its loss, in smaller parts if memory runs out."""
        while True:
            # A graph writes to the gradients' addresses, so those must not be freed.
            self.optimizer.zero_grad(set_to_none=self.graphs is None)
            try:
                parts = (slice(start, start + self.micro_batch) for start in range(0, len(rows), self.micro_batch))
                return torch.stack([(self.graphs or self._backward)(self._batch(rows, part)) for part in parts]).sum()
            except Exception as error:
                advice = (
                    "The device runs out of memory on a single example. Lower max_length, set "
                    "freeze_embeddings, or choose a smaller model."
                )
                self.micro_batch = batch_size_after(
                    error, self.micro_batch, can_shrink=self.micro_batch > 1, otherwise=advice
                )

    def _backward(self, batch: Batch) -> Tensor:
        loss = self._loss(batch)
        loss.backward()
        return loss.detach()

    def save(self, path: Path) -> None:
        """Write all that `restore` needs to carry on as if nothing had happened."""
        tensors = {"position": torch.tensor([self.step, self.micro_batch]), "random.cpu": torch.get_rng_state()}
        if (device := self.model.device).type != "cpu":
            tensors[f"random.{device.type}"] = torch.get_device_module(device).get_rng_state(device)
        for name, weight in self.weights.items():
            tensors[f"weight.{name}"] = weight.detach()
            tensors |= {f"{key}.{name}": value for key, value in self.optimizer.state[weight].items()}
        save_file(tensors, path)

    def restore(self, path: Path) -> None:
        """Carry on from a checkpoint that `save` wrote."""
        tensors = load_file(path)
        self.step, self.micro_batch = tensors["position"].tolist()
        for name, weight in self.weights.items():
            weight.data.copy_(tensors[f"weight.{name}"])
            if f"step.{name}" in tensors:
                self.optimizer.state[weight] = {
                    key: tensors[f"{key}.{name}"].to(weight.device, copy=True)
                    for key in ("step", "exp_avg", "exp_avg_sq")
                }
        torch.set_rng_state(tensors["random.cpu"].clone())
        if (device := self.model.device).type != "cpu" and f"random.{device.type}" in tensors:
            torch.get_device_module(device).set_rng_state(tensors[f"random.{device.type}"].clone(), device)

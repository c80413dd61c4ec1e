"""Replaying the forward and backward pass as CUDA graphs, because small batches are bound by kernel launches."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from humor_core.methods.bert.network import Batch

WARM_UP_PASSES = 2


class GraphedBackward:
    """Stands in for `backward`, with one graph for each shape of batch. The graphs share their memory."""

    def __init__(self, backward: Callable[[Batch], Tensor], weights: Sequence[Tensor]) -> None:
        self.backward, self.weights = backward, weights
        self.pool = torch.cuda.graph_pool_handle()
        # torch lets graphs share a pool only if one stream captures them all.
        self.stream = torch.cuda.Stream(weights[0].device)
        self.captured: dict[torch.Size, tuple[Any, Batch, Tensor]] = {}
        for weight in weights:
            weight.grad = torch.zeros_like(weight)

    def __call__(self, batch: Batch) -> Tensor:
        shape = batch["input_ids"].shape
        with torch.cuda.device(self.weights[0].device):
            if shape not in self.captured:
                self.captured[shape] = self._capture(batch)
            graph, inputs, loss = self.captured[shape]
            for name, value in batch.items():
                inputs[name].copy_(value)
            graph.replay()
        return loss.clone()

    def _capture(self, batch: Batch) -> tuple[Any, Batch, Tensor]:
        inputs = {name: value.clone() for name, value in batch.items()}
        # With no weight on the loss, warming up adds nothing to the gradients gathered so far.
        inputs["weights"].zero_()
        # transformers drops a mask that hides nothing, and the graph would then never apply one.
        inputs["attention_mask"][0, -1] = 0
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            for _ in range(WARM_UP_PASSES):
                self.backward(inputs)
        torch.cuda.current_stream().wait_stream(self.stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
            loss = self.backward(inputs)
        return graph, inputs, loss

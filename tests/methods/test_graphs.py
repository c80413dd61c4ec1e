from unittest.mock import MagicMock

import torch

from humor_core.methods.bert.graphs import GraphedBackward


def test_every_shape_is_captured_on_one_stream_into_one_pool(monkeypatch):
    cuda = MagicMock()
    cuda.Stream.side_effect = lambda *_: MagicMock()
    monkeypatch.setattr(torch, "cuda", cuda)
    graphed = GraphedBackward(lambda batch: batch["weights"].sum(), [torch.zeros(2)])
    for length in (8, 16, 8, 24):
        graphed({name: torch.ones(2, length) for name in ("input_ids", "attention_mask", "weights")})
    captures = [(call.kwargs["stream"], call.kwargs["pool"]) for call in cuda.graph.call_args_list]
    assert (len(captures), len(set(captures))) == (3, 1)

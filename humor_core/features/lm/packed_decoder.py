"""transformers' own forward pass of Llama and its like, over the nodes of a tree of prefixes."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from humor_core.features.lm.matmul import freeze_products
from humor_core.features.lm.packing import PackedNetwork, Tree

FAMILIES = ("gemma3_text", "gpt_neox", "llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3")
"""Those in which only attention passes anything between tokens, and the logits are a plain product."""
ATTENTION = "prefix_tree"
GPU_BATCH_TOKENS = 16384


class PackedDecoder(PackedNetwork):
    def __init__(self, model: Any, dtype: torch.dtype = torch.float32, *, device: torch.device | None = None) -> None:
        # Logits can be large, where half precision is coarse, so the output layer runs in float32.
        super().__init__(model.get_output_embeddings().weight, torch.float32, device or model.device, triton=None)
        self.batch_tokens = min(self.batch_tokens, GPU_BATCH_TOKENS)
        self.body = model.base_model
        for weight in self.body.parameters():  # and not its buffers, since the rotations' angles need float32
            weight.data = weight.data.to(dtype)
        AttentionInterface.register(ATTENTION, _attend)
        self.body.to(self.device).set_attn_implementation(ATTENTION)
        freeze_products(self.body)

    @staticmethod
    def supports(config: Any) -> bool:
        """Whether this class can run the model that has this config."""
        caps = (getattr(config, f"{place}_logit_softcapping", None) for place in ("attn", "final"))
        return config.model_type in FAMILIES and not any(caps)

    def _states(self, tree: Tree, shape: tuple[int, ...]) -> Tensor:
        output = self.body(tree.tokens[None], position_ids=tree.columns[None], use_cache=False, tree=tree, shape=shape)
        return output.last_hidden_state[0, tree.scored_nodes].float()


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    tree: Tree,
    shape: tuple[int, int],
    scaling: float,
    sliding_window: int | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    """Attention from (1, heads, nodes, head width) to (1, nodes, heads, head width), by laying out each text."""
    query, key, value = (
        part[0].transpose(0, 1).index_select(0, tree.nodes).unflatten(0, shape).transpose(1, 2)
        for part in (query, key, value)
    )
    window, length = None, shape[1]
    if sliding_window is not None and sliding_window < length:
        window = torch.ones(1, 1, length, length, dtype=torch.bool, device=query.device).tril().triu(1 - sliding_window)
    attended, _ = sdpa_attention_forward(module, query, key, value, window, scaling=scaling, is_causal=True)
    return attended.flatten(0, 1).index_select(0, tree.slots)[None], None

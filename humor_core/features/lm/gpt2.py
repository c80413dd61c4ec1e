"""GPT-2's forward pass, with no work spent on padding, repeated prefixes or unscored positions."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from humor_core.features.lm.matmul import FrozenLinear
from humor_core.features.lm.packing import PackedNetwork, Tree


class PackedGpt2(PackedNetwork):
    def __init__(
        self,
        model: Any,
        dtype: torch.dtype = torch.float32,
        *,
        device: torch.device | None = None,
        triton: bool | None = None,
    ) -> None:
        super().__init__(model.lm_head.weight, dtype, device or model.device, triton)
        body, self.heads = model.transformer, model.config.n_head
        self.words, self.positions, self.final_norm = (part.to(self.device) for part in (body.wte, body.wpe, body.ln_f))
        self.blocks = [
            (
                block.ln_1.to(self.device),
                block.ln_2.to(self.device),
                [
                    FrozenLinear(layer.weight.T, layer.bias, dtype, self.device)
                    for layer in (block.attn.c_attn, block.attn.c_proj, block.mlp.c_fc, block.mlp.c_proj)
                ],
            )
            for block in body.h
        ]

    @staticmethod
    def supports(config: Any) -> bool:
        """Whether a model's config is that of a standard GPT-2, which this class can run."""
        return (
            config.model_type == "gpt2"
            and config.activation_function == "gelu_new"
            and config.scale_attn_weights
            and not config.scale_attn_by_inverse_layer_idx
        )

    def _states(self, tree: Tree, shape: tuple[int, ...]) -> Tensor:
        x, slots = self.words(tree.tokens) + self.positions(tree.columns), tree.slots  # float32 at any precision
        for depth, (norm_1, norm_2, (project, merge, widen, narrow)) in enumerate(self.blocks, 1):
            # Only attention needs the rows laid out: 3 × (batch, heads, length, head width).
            laid_out = project(norm_1(x)).index_select(0, tree.nodes).view(*shape, 3, self.heads, -1)
            query, key, value = laid_out.permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
            if depth == len(self.blocks):
                x, slots = x[tree.scored_nodes], slots[tree.scored_nodes]
            x += merge(attended.transpose(1, 2).reshape(len(tree.nodes), -1).index_select(0, slots))
            x += narrow(widen(norm_2(x), gelu=True))
        return self.final_norm(x)

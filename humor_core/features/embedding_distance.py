"""One less the cosine of the two parts' mean-pooled sentence embeddings: from 0 to 2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from humor_core.base import hub
from humor_core.base.devices import choose_device
from humor_core.base.loaded import Recent
from humor_core.base.pretrained import load_encoder, load_tokenizer, token_limit
from humor_core.base.texts import Pair
from humor_core.features.context import Context, Values

BATCH = 64
MAX_TOKENS = 256


_encoders: Recent[tuple[Any, Any]] = Recent()


def _load(folder: Path, name: str, device: str | None) -> tuple[Any, Any]:
    model = load_encoder(folder, name)
    return load_tokenizer(folder, name), model.to(choose_device(device)).eval()


@torch.inference_mode()
def compute(pairs: Sequence[Pair], context: Context) -> Values:
    options = context.options
    folder = hub.fetch(options.model, options.revision, context.progress)
    tokenizer, model = _encoders.get((folder, context.device), lambda: _load(folder, options.model, context.device))
    limit = token_limit(model, tokenizer, MAX_TOKENS)
    texts = sorted({part.strip() for pair in pairs for part in pair}, key=len)
    units: dict[str, np.ndarray] = {}
    for start in range(0, len(texts), BATCH):
        context.progress(start / len(texts), "embedding sentences")
        chunk = texts[start : start + BATCH]
        batch = tokenizer(
            chunk, padding=True, truncation=True, max_length=limit, split_special_tokens=True, return_tensors="pt"
        ).to(model.device)
        pooled = (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(dim=1)
        units.update(zip(chunk, torch.nn.functional.normalize(pooled).cpu().numpy(), strict=True))
    return {"embedding_distance": [1 - float(units[a.strip()] @ units[b.strip()]) for a, b in pairs]}

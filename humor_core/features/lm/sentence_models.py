"""What a sentence-transformers model adds to its encoder: a prompt, a length limit, pooling, and further layers."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from humor_core.base.errors import Unavailable


def _weighted_mean(states: Tensor, skipped: int) -> Tensor:
    weights = torch.arange(skipped + 1, len(states) + 1, dtype=states.dtype, device=states.device)
    return weights @ states[skipped:] / weights.sum()


POOLINGS: dict[str, Callable[[Tensor, int], Tensor]] = {
    "cls": lambda states, skipped: states[skipped],
    "max": lambda states, skipped: states[skipped:].amax(dim=0),
    "mean": lambda states, skipped: states[skipped:].mean(dim=0),
    "mean_sqrt_len_tokens": lambda states, skipped: states[skipped:].sum(dim=0) / (len(states) - skipped) ** 0.5,
    "weightedmean": _weighted_mean,
    "lasttoken": lambda states, skipped: states[-1],
}
"""Each pooling takes a text's states (tokens, width) and how many opening tokens to skip, and gives (width,)."""

_OLDER_KEYS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ACTIVATIONS = {kind.__name__: kind for kind in (torch.nn.Identity, torch.nn.Tanh, torch.nn.ReLU, torch.nn.GELU)}


class _Normalize(torch.nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return torch.nn.functional.normalize(vectors, dim=-1)


@dataclass
class Recipe:
    """How a model makes one vector of a text. The defaults are those of a plain encoder."""

    poolings: list[str] = field(default_factory=lambda: ["mean"])
    prompt: str = ""
    pools_prompt: bool = True
    max_tokens: int | None = None
    lower_case: bool = False
    head: torch.nn.Sequential = field(default_factory=torch.nn.Sequential)


def read(folder: Path, name: str) -> Recipe:
    """Read a model's recipe from its sentence-transformers files. No class that they name is imported."""
    recipe = Recipe()
    if not (folder / "modules.json").exists():
        return recipe
    try:
        for module in _json(folder / "modules.json"):
            _add(recipe, module["type"].rpartition(".")[2], folder, module["path"])
        limits = _settings(folder / "sentence_bert_config.json")
        prompts = _settings(folder / "config_sentence_transformers.json")
        recipe.max_tokens, recipe.lower_case = limits.get("max_seq_length"), limits.get("do_lower_case", False)
        recipe.prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name")) or ""
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise Unavailable(
            f"The sentence-transformers model {name!r} cannot be used: {error}. The lab reads an encoder followed by "
            "Pooling, Dense and Normalize modules, with safetensors weights. Choose such a model."
        ) from error
    return recipe


def _add(recipe: Recipe, kind: str, folder: Path, path: str) -> None:
    """Add one entry of modules.json to the recipe."""
    if Path(path).name != path or path == "..":
        raise ValueError(f"its module {path!r} is outside its folder")
    if kind == "Pooling":
        config = _json(folder / path / "config.json")
        modes = config.get("pooling_mode") or [mode for key, mode in _OLDER_KEYS.items() if config.get(key)] or "mean"
        recipe.poolings = [modes] if isinstance(modes, str) else modes
        recipe.pools_prompt = config.get("include_prompt", True)
        if not POOLINGS.keys() >= set(recipe.poolings):
            raise ValueError(f"it pools by {modes}")
    elif kind == "Dense":
        config, weights = _json(folder / path / "config.json"), load_file(folder / path / "model.safetensors")
        if config.get("use_residual"):
            raise ValueError("its Dense module has a residual connection")
        layer = torch.nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
        layer.load_state_dict({key.removeprefix("linear."): value for key, value in weights.items()})
        recipe.head.extend([layer, _ACTIVATIONS[config["activation_function"].rpartition(".")[2]]()])
    elif kind == "Normalize":
        recipe.head.append(_Normalize())
    elif kind != "Transformer" or path:
        raise ValueError(f"it has a module {kind} in {path!r}")


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _settings(path: Path) -> Any:
    """A file of settings that a model may lack."""
    return _json(path) if path.exists() else {}

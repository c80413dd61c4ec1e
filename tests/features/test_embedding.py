import json

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoModel, AutoTokenizer

from humor_core import HumorError
from humor_core.base.texts import Text
from humor_core.features import embedding
from humor_core.features.context import Context
from humor_core.specs.baselines import Embedding
from tests import samples

TEXTS = ["Our goldfish got a job in security. He does the rounds.", "Ñandú 🦆 naïve", "No.", "so very long " * 300]


def embed(pairs, model=samples.SMALL_BERT, **options):
    pairs = [Text(pair) if isinstance(pair, str) else Text.of_pair(*pair) for pair in pairs]
    context = Context(Embedding(model=str(model), **options), None, "cpu")
    return np.array(embedding.compute(pairs, context)["embedding"])


def states_of(text):
    """The slow twin: (layers, tokens, width)."""
    tokens = AutoTokenizer.from_pretrained(samples.SMALL_BERT)(text, return_tensors="pt")
    with torch.no_grad():
        output = AutoModel.from_pretrained(samples.SMALL_BERT)(**tokens, output_hidden_states=True)
    return torch.cat(output.hidden_states).numpy()


def test_a_mean_pooled_model_from_the_hub_gives_the_librarys_vectors():
    name = Embedding().model
    np.testing.assert_allclose(embed(TEXTS, name), SentenceTransformer(name, device="cpu").encode(TEXTS), atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "further", "prompt"),
    [
        ({"pooling_mode": "cls"}, [modules.Normalize()], None),
        ({"pooling_mode": "cls"}, [modules.Dense(128, 16), modules.Normalize()], None),
        ({"pooling_mode": ("max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")}, [], "query: "),
        ({"pooling_mode": "mean", "include_prompt": False}, [], "Represent the joke: "),
    ],
)
def test_a_models_own_pooling_prompt_and_layers_are_followed(pooling, further, prompt, tmp_path):
    parts = [modules.Transformer(samples.SMALL_BERT, max_seq_length=40), modules.Pooling(128, **pooling), *further]
    prompts = {"prompts": {"own": prompt}, "default_prompt_name": "own"} if prompt else {}
    library = SentenceTransformer(modules=parts, device="cpu", **prompts)
    library.save(str(tmp_path), create_model_card=False)
    np.testing.assert_allclose(embed(TEXTS, tmp_path), library.encode(TEXTS), atol=1e-5)


def test_chosen_layers_of_chosen_parts_stand_side_by_side():
    setup, punchline = "Why did the duck resign?", "Too many bills."
    expected = [states_of(text)[[0, 2]].mean(axis=1).ravel() for text in (f"{setup} {punchline}", punchline)]
    found = embed([(setup, punchline), ("Longer " * 20, "Yes.")], of=["text", "punchline"], layers=[0, -1])
    np.testing.assert_allclose(found[0], np.concatenate(expected), atol=1e-5)
    np.testing.assert_allclose(embed([(setup, "")], of="setup", pooling="cls")[0], states_of(setup)[-1, 0], atol=1e-5)


def test_a_special_tokens_spelling_is_plain_text():
    np.testing.assert_allclose(*embed(["a [SEP] b", "a [ sep ] b"]), atol=1e-5)


def test_a_layer_that_the_model_lacks_is_refused():
    with pytest.raises(HumorError, match=r"no layer 6\. Choose layers from 0 to 2"):
        embed(["Any text"], layers=[6])


@pytest.mark.parametrize("module", [{"type": "mine.Magic", "path": "1_Magic"}, {"type": "Pooling", "path": "../1"}])
def test_a_module_that_the_lab_cannot_follow_is_refused_and_not_skipped(module, tmp_path):
    AutoModel.from_pretrained(samples.SMALL_BERT).save_pretrained(tmp_path)
    (tmp_path / "modules.json").write_text(json.dumps([module]))
    with pytest.raises(HumorError, match="Pooling, Dense and Normalize"):
        embed(["Any text"], tmp_path)

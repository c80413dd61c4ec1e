"""Each place that loads a model must refuse one that transformers would fill in with noise."""

import json

import pytest
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from humor_core import Scorer
from humor_core.base import hub
from humor_core.base.errors import HumorError
from humor_core.base.pretrained import load_tokenizer
from humor_core.features import embedding_distance
from humor_core.methods.bert.network import Head, with_heads, with_saved_heads
from tests import samples

SIZES = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
HEADS = [Head("rating")]
LOADERS = {
    "scorer": lambda folder: Scorer(str(folder), device="cpu"),
    "fine-tuning": lambda folder: with_heads(folder, HEADS),
    "embedding": lambda folder: embedding_distance._load(folder, "mine", "cpu"),
}


def save(folder, family):
    """As pretraining leaves it: an encoder has no pooler and no classifier. There are no tokenizer files."""
    kind = AutoModelForCausalLM if family == "gpt2" else AutoModelForMaskedLM
    kind.from_config(AutoConfig.for_model(family, **SIZES)).save_pretrained(folder)
    return folder


def save_for(loader, folder):
    return save(folder, "gpt2" if loader == "scorer" else "bert")


def change_weights(folder, change):
    weights = change(load_file(folder / "model.safetensors"))
    save_file({name: weight.clone() for name, weight in weights.items()}, folder / "new", {"format": "pt"})
    (folder / "new").replace(folder / "model.safetensors")


@pytest.mark.parametrize("family", ["bert", "distilbert", "gpt2", "roberta", "xlm-roberta"])
def test_a_tokenizer_without_its_files_is_refused(tmp_path, family):
    AutoConfig.for_model(family).save_pretrained(tmp_path)
    with pytest.raises(HumorError, match="Save its tokenizer into the same folder"):
        load_tokenizer(tmp_path, "mine")


@pytest.mark.parametrize("loader", ["scorer", "embedding"])
def test_a_feature_refuses_a_folder_with_no_tokenizer(tmp_path, loader):
    with pytest.raises(HumorError, match="no tokenizer files"):
        LOADERS[loader](save_for(loader, tmp_path))


@pytest.mark.parametrize("loader", LOADERS)
def test_weights_under_other_names_are_refused(tmp_path, loader):
    change_weights(save_for(loader, tmp_path), lambda weights: {f"module.{name}": weights[name] for name in weights})
    with pytest.raises(HumorError, match=r"would be random.*nothing reads: 'module\."):
        LOADERS[loader](tmp_path)


def test_an_encoder_of_another_shape_than_its_config_is_refused(tmp_path):
    config = save(tmp_path, "bert") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"intermediate_size": 32}))
    with pytest.raises(HumorError, match=r"would be random: 'bert\.encoder\.layer\.0\.intermediate"):
        with_heads(tmp_path, HEADS)


def test_an_encoder_needs_no_pooler_or_head_until_it_is_trained(tmp_path):
    words = load_file(save(tmp_path, "bert") / "model.safetensors")["bert.embeddings.word_embeddings.weight"]
    AutoTokenizer.from_pretrained(hub.fetch(samples.SMALL_BERT)).save_pretrained(tmp_path)
    for model in (with_heads(tmp_path, HEADS), LOADERS["embedding"](tmp_path)[1]):
        assert model.get_input_embeddings().weight.equal(words)
    with pytest.raises(HumorError, match="would be random"):
        with_saved_heads(tmp_path, "mine")

"""Each place that loads a model must refuse one that transformers would fill in with noise."""

import json

import pytest
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer, PreTrainedModel

from humor_core import Scorer
from humor_core.base import hub
from humor_core.base.errors import HumorError
from humor_core.base.pretrained import load_tokenizer, token_limit
from humor_core.features.lm.encoder import Encoder
from humor_core.methods.bert.network import Head, Tokens, infer, with_heads, with_saved_heads
from tests import samples
from tests.methods.test_contract import make, rows

SIZES = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
HEADS = [Head("rating")]
LOADERS = {
    "scorer": lambda folder: Scorer(str(folder), device="cpu"),
    "fine-tuning": lambda folder: with_heads(folder, HEADS),
    "embedding": lambda folder: Encoder(folder, "mine", "cpu"),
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


@pytest.mark.parametrize("loader", LOADERS)
def test_no_model_may_take_kernels_from_the_hub(loader, tmp_path, monkeypatch):
    allowed = []
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda model, wanted, *_, **__: allowed.append(wanted))
    AutoTokenizer.from_pretrained(hub.fetch(samples.SMALL_BERT)).save_pretrained(tmp_path)
    LOADERS[loader](save_for(loader, tmp_path))
    assert set(allowed) == {False}


@pytest.mark.parametrize("family", ["bert", "distilbert", "gpt2", "roberta", "xlm-roberta"])
def test_a_tokenizer_without_its_files_is_refused(tmp_path, family):
    AutoConfig.for_model(family).save_pretrained(tmp_path)
    with pytest.raises(HumorError, match="Save its tokenizer into the same folder"):
        load_tokenizer(tmp_path, "mine")


@pytest.mark.parametrize("loader", ["scorer", "embedding"])
def test_a_feature_refuses_a_folder_with_no_tokenizer(tmp_path, loader):
    with pytest.raises(HumorError, match="no tokenizer files"):
        LOADERS[loader](save_for(loader, tmp_path))


def test_bert_does_not_train_on_a_folder_with_no_tokenizer(tmp_path):
    with pytest.raises(HumorError, match="no tokenizer files"):
        make("bert", model=str(save(tmp_path, "bert"))).fit(rows(20, 0), None)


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
    for model in (with_heads(tmp_path, HEADS), LOADERS["embedding"](tmp_path).model):
        assert model.get_input_embeddings().weight.equal(words)
    with pytest.raises(HumorError, match="would be random"):
        with_saved_heads(tmp_path, "mine")


def change_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.mark.parametrize("loader", LOADERS)
def test_an_unknown_architecture_is_named(tmp_path, loader):
    change_config(save_for(loader, tmp_path), model_type="jester")
    with pytest.raises(HumorError, match=r"architecture 'jester'.*Upgrade transformers"):
        LOADERS[loader](tmp_path)


@pytest.mark.parametrize("loader", LOADERS)
def test_a_models_own_code_is_neither_run_nor_offered(tmp_path, monkeypatch, loader):
    asked = []
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or "no")
    change_config(save_for(loader, tmp_path), model_type="jester", auto_map={"AutoConfig": "jester.Config"})
    with pytest.raises(HumorError, match="needs code of its own"):
        LOADERS[loader](tmp_path)
    assert asked == []


@pytest.mark.parametrize("loader", LOADERS)
def test_weights_that_were_cut_short_are_named(tmp_path, loader):
    weights = save_for(loader, tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(HumorError, match="incomplete or damaged"):
        LOADERS[loader](tmp_path)


def test_a_tokenizer_of_sentencepiece_alone_reads_words(tmp_path):
    import sentencepiece

    AutoConfig.for_model("xlm-roberta").save_pretrained(tmp_path)
    texts = [row["text"] for row in samples.rows(100)]
    with (tmp_path / "sentencepiece.bpe.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=file, vocab_size=60, minloglevel=2
        )
    tokenizer = load_tokenizer(tmp_path, "mine")
    assert tokenizer.decode(tokenizer(texts[0])["input_ids"], skip_special_tokens=True) == texts[0]


XLNET = {"d_model": 8, "d_inner": 16, "n_layer": 1, "n_head": 2, "d_head": 4, "initializer_range": 0.5}


def save_xlnet(folder):
    AutoModelForCausalLM.from_config(AutoConfig.for_model("xlnet", **XLNET)).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("family", "limit"), [("bert", 512), ("roberta", 510), ("mpnet", 510), ("xlnet", 600)])
def test_the_longest_text_fits_the_models_positions(tmp_path, family, limit):
    model = with_heads(save_xlnet(tmp_path) if family == "xlnet" else save(tmp_path, family), HEADS)
    tokenizer = AutoTokenizer.from_pretrained(hub.fetch(samples.SMALL_BERT), model_max_length=int(1e30))
    assert token_limit(model, tokenizer, 600) == limit
    assert infer(model, HEADS, [Tokens([5] * limit)]).shape == (1, 1)


def test_xlnet_answers_the_same_in_any_batch_and_scores_no_punchline(tmp_path):
    model, short, long = with_heads(save_xlnet(tmp_path), HEADS), Tokens([11, 12, 3]), Tokens([20] * 9)
    assert infer(model, HEADS, [short, long])[0] == pytest.approx(infer(model, HEADS, [short])[0], abs=1e-5)
    with pytest.raises(HumorError, match="not a causal"):
        Scorer(str(tmp_path))

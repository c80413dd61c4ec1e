"""Each path that runs a model gives on a real GPU what it gives on the CPU, in every family."""

import numpy as np
import pytest

from humor_core import Scorer
from humor_core.features.lm.encoder import Encoder, Passage, Reading
from humor_core.methods.bert import network, word_layer
from humor_core.methods.bert.loop import Schedule
from humor_core.methods.bert.training import Trainer
from humor_core.methods.prompt.generation import Writer
from humor_core.methods.prompt.local import LanguageModel
from humor_core.methods.prompt.stored import Call
from humor_core.specs.new_texts import WriteOptions
from tests import tiny_models
from tests.tiny_models import CAUSAL, ENCODER_DECODERS, ENCODERS, FAMILIES

PAIRS = [("Why did the duck quit?", "Too many bills."), ("Why did the cat stay?", "Naps."), ("Hi.", "No, the end")]
TEXTS = [" ".join(pair) for pair in PAIRS]


@pytest.fixture
def folder(cuda, family, tmp_path):
    tiny_models.save(tmp_path / "model", family)
    return tmp_path / "model"


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("float16", 0.02), ("bfloat16", 0.2)])
@pytest.mark.parametrize("family", CAUSAL)
def test_scoring(cuda, folder, precision, tolerance):
    def values(**options):
        return [(score.uncertainty, score.surprisal) for score in Scorer(str(folder), **options).score(PAIRS)]

    np.testing.assert_allclose(values(device=cuda, precision=precision), values(device="cpu"), atol=tolerance)


@pytest.mark.parametrize("family", FAMILIES)
def test_embedding(cuda, folder):
    passages = [*map(Passage, TEXTS), Passage(TEXTS[0], (4, 7))]
    found, expected = (Encoder(folder, "m", device).embed(passages, Reading([1, -1])) for device in (cuda, "cpu"))
    np.testing.assert_allclose(
        *([vectors[passage] for passage in passages] for vectors in (found, expected)), atol=1e-3
    )


@pytest.mark.parametrize("family", CAUSAL | ENCODER_DECODERS)
def test_prompts_and_writing(cuda, folder):
    models, prompts = [LanguageModel(folder, "m", device) for device in (cuda, "cpu")], [f"Joke? {t}" for t in TEXTS]
    np.testing.assert_allclose(*(model.log_probabilities(prompts, ["Yes", "No"], False) for model in models), atol=1e-3)
    options = WriteOptions(model="m", template="{text}", chat=False, max_tokens=8, temperature=1)

    def written(model, calls):
        return {call: reply for batch in Writer(model, options).write(calls) for call, reply in batch.items()}

    assert written(models[0], [*map(Call, prompts)]) == written(models[1], [*map(Call, prompts)])
    sampled = [Call(prompt, seed=1) for prompt in prompts]
    assert written(models[0], sampled[:1]).items() <= written(models[0], sampled).items()


@pytest.mark.parametrize("cuda_graphs", [False, True])
@pytest.mark.parametrize("family", ENCODERS)
def test_a_model_that_is_trained_and_saved_there_predicts_alike_on_the_cpu(cuda, folder, cuda_graphs, tmp_path):
    heads, labels = [network.Head("label", ("0", "1"))], np.array([[1.0], [0], [1]] * 8)
    examples = [*map(network.Tokens, tiny_models.tokenizer("<s> $A </s>")(TEXTS)["input_ids"])]
    model = network.with_heads(folder, heads).to(cuda)
    schedule = Schedule(epochs=15, learning_rate=5e-3, batch_size=8, cuda_graphs=cuda_graphs)
    list(Trainer(model, heads, examples * 8, labels, schedule).steps())
    word_layer.save_apart(model, tmp_path / "saved")
    found = network.infer(model, heads, examples)
    assert (found > 0).tolist() == [[True], [False], [True]]
    np.testing.assert_allclose(
        network.infer(network.with_saved_heads(tmp_path / "saved", "m"), heads, examples), found, atol=1e-3
    )

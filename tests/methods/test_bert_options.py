"""Masked-word training, marked spans and a rate that falls by layer, each against a plain transformers loop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

from humor_core import specs
from humor_core.base import hub
from humor_core.base.errors import HumorError
from humor_core.base.texts import Text
from humor_core.evaluation.targets import Binary
from humor_core.methods.base import Rows, Run
from humor_core.methods.bert import masked_words
from humor_core.methods.bert.loop import Schedule, steps_below_head
from humor_core.methods.bert.method import Bert
from humor_core.methods.bert.network import Head, Tokens, with_heads
from tests import samples, tiny_models, twins

ROWS = samples.rows(48, noise=0)
LABELS = np.array([row["label"] for row in ROWS], dtype=float)
TEXTS = [
    Text(text, span=(text.rindex(" ") + 1, len(text) - 1), alternative="door" if at % 3 else None)
    for at, text in enumerate(row["text"] for row in ROWS)
]
SCHEDULE = Schedule(epochs=2, learning_rate=1e-3, precision="float32")
MASKING = {"masked_epochs": 2, "masked_learning_rate": 1e-3}


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def undropped(tmp_path_factory):
    """The folder of the small BERT, with no dropout."""
    folder, source = tmp_path_factory.mktemp("bert"), hub.fetch(samples.SMALL_BERT)
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    AutoModelForMaskedLM.from_pretrained(source, **no_dropout).save_pretrained(folder)
    AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    return folder


def options(model=samples.SMALL_BERT, **changes):
    entry = samples.bert(model=str(model), epochs=2, precision="float32", freeze_embeddings=False)
    return specs.parse_system(entry | changes, "")


def run(**changes):
    return Run([Binary(name="label")], **{"device": "cpu"} | changes)


def fine_tuned(system, context):
    model = Bert(system, context)
    model.fit(Rows(TEXTS, targets={"label": LABELS}), None)
    return model


def assert_same_weights(ours, plain, differing_share=0.0):
    """But for the keys' biases, whose gradient is only rounding, since they cannot change an attention."""
    found, expected = (
        {name: weight for name, weight in model.cpu().state_dict().items() if not name.endswith("key.bias")}
        for model in (ours, plain)
    )
    assert found.keys() == expected.keys()
    for name, weight in found.items():
        assert (~weight.isclose(expected[name], atol=2e-4, rtol=0)).sum() <= differing_share * weight.numel(), name


def plainly_fine_tuned(folder, inputs, rate_of=lambda name: 1):
    encoded = map(AutoTokenizer.from_pretrained(folder), *zip(*inputs, strict=True))
    examples = [Tokens(tokens["input_ids"], tokens["token_type_ids"]) for tokens in encoded]
    torch.manual_seed(0)
    plain = AutoModelForSequenceClassification.from_pretrained(folder, num_labels=2)
    twins.plain_losses(plain, examples, LABELS, SCHEDULE, rate_of=rate_of)
    return plain


def test_a_rate_that_falls_by_layer_equals_the_plain_loop(undropped):
    shares = {"bert.embeddings.": 1 / 8, "bert.encoder.layer.0.": 1 / 4, "bert.encoder.layer.1.": 1 / 2, "": 1}
    plain = plainly_fine_tuned(
        undropped,
        [(text.text, None) for text in TEXTS],
        lambda name: next(share for prefix, share in shares.items() if name.startswith(prefix)),
    )
    assert_same_weights(fine_tuned(options(undropped, layer_decay=0.5), run()).model, plain)
    with pytest.raises(AssertionError):
        assert_same_weights(fine_tuned(options(undropped), run()).model, plain)


@pytest.mark.parametrize("family", tiny_models.ENCODERS)
def test_each_family_has_its_embeddings_lowest_and_its_head_highest(family, tmp_path):
    tiny_models.save(tmp_path, family)
    model = with_heads(tmp_path, [Head("rating")])
    steps, weights = steps_below_head(model), list(model.parameters())
    assert (steps[model.get_input_embeddings().weight], steps[weights[-1]]) == (3, 0)
    for name, weight in model.named_parameters():
        assert (steps[weight] == 2, steps[weight] == 1) == (".0." in name, ".1." in name)


def test_marks_around_the_span_equal_the_plain_loop(undropped):
    marked = [("{} {{ {} }}.".format(*text.text[:-1].rsplit(" ", 1)), text.alternative) for text in TEXTS]
    model = fine_tuned(options(undropped, mark_span=True), run())
    assert_same_weights(model.model, plainly_fine_tuned(undropped, marked))
    assert model.predict(Rows([TEXTS[0], Text("No mark.")]))["label"].given.tolist() == [True, False]
    assert model.unanswered_reasons() == {1: "it has no marked words"}


def assert_masked_training_is_plain(folder, device="cpu", micro_batch=16):
    trainer = masked_words.trainer_for(options(folder, **MASKING), folder, TEXTS, run(device=device))
    trainer.micro_batch, plain = micro_batch, twins.without_dropout(AutoModelForMaskedLM.from_pretrained(folder))
    twins.without_dropout(trainer.model)
    assert list(trainer.steps()) == pytest.approx(twins.plain_masked_losses(plain, trainer), abs=2e-3)
    return trainer.model, plain


@pytest.mark.parametrize(("micro_batch", "differing_share"), [(16, 0), (5, 1e-4)])
def test_masked_word_training_equals_the_plain_loop(undropped, micro_batch, differing_share):
    """Smaller batches add up a gradient in another order. Where it is near 0, Adam scales that rounding up."""
    assert_same_weights(*assert_masked_training_is_plain(undropped, micro_batch=micro_batch), differing_share)


def test_masked_word_training_on_a_gpu_equals_the_plain_loop(cuda, undropped):
    assert_same_weights(*assert_masked_training_is_plain(undropped, cuda))


def test_the_options_of_fine_tuning_on_a_gpu_follow_the_cpu(cuda, undropped):
    system = options(undropped, layer_decay=0.5, mark_span=True)
    assert_same_weights(*(fine_tuned(system, run(device=device)).model for device in (cuda, "cpu")))


@pytest.mark.parametrize("family", ["roberta", "modernbert", "deberta-v2"])
def test_other_families_are_trained_on_masked_words_alike(family, tmp_path):
    tiny_models.save(tmp_path, family)
    tiny_models.tokenizer("<s> $A </s>", mask_token="<turn>").save_pretrained(tmp_path)
    assert_masked_training_is_plain(tmp_path)


def test_the_masks_are_berts(undropped):
    text = Text(" ".join(samples.SOBER * 5))
    trainer = masked_words.trainer_for(options(undropped, **MASKING), undropped, [text], run())
    ids, shown, chosen = np.array(trainer.examples[0].ids), [], np.zeros(42)
    for example in (trainer.masked(0, step) for step in range(1000)):
        assert np.delete(example.shown.ids, example.positions).tolist() == np.delete(ids, example.positions).tolist()
        assert example.answers.tolist() == ids[example.positions].tolist()
        shown += zip(np.array(example.shown.ids)[example.positions], example.answers, strict=True)
        chosen[example.positions] += 1 / 1000
    assert chosen == pytest.approx([0, *[0.15] * 40, 0], abs=0.04)
    assert chosen[0] == chosen[-1] == 0
    shares = np.mean([(token == trainer.mask_id, token == answer) for token, answer in shown], axis=0)
    assert shares == pytest.approx([0.8, 0.1], abs=0.02)


def test_a_model_without_its_masked_word_layer_is_refused(tmp_path):
    with_heads(source := hub.fetch(samples.SMALL_BERT), [Head("rating")]).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(source).save_pretrained(tmp_path)
    with pytest.raises(HumorError, match=r"saved without its layer .* Leave out masked_epochs"):
        masked_words.trainer_for(options(tmp_path, **MASKING), tmp_path, TEXTS, run())


@pytest.mark.parametrize("changes", [{"layer_decay": 0.5}, {"mark_span": True}, MASKING], ids=" ".join)
def test_each_option_resumes_to_the_same_weights(changes, tmp_path):
    system, checkpoint = options(**changes), tmp_path / "checkpoint"

    def weights(context, name):
        if not system.masked_epochs:
            return fine_tuned(system, context).model.state_dict()
        masked_words.train(system, TEXTS, context, tmp_path / name)
        return load_file(tmp_path / name / "model.safetensors")

    def die_at_step_4(step, write):
        if step == 4:
            write(checkpoint)
            raise Killed

    with pytest.raises(Killed):
        weights(run(checkpoint=die_at_step_4), "killed")
    steps = []
    resumed = weights(replace(run(checkpoint=lambda step, _: steps.append(step)), resume_from=checkpoint), "resumed")
    assert steps == [5, 6]
    torch.testing.assert_close(resumed, weights(run(), "whole"), atol=0, rtol=0)

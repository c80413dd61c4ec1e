from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from humor_core.base import hub
from humor_core.base.errors import HumorError
from humor_core.methods.bert.layers import CpuDropout
from humor_core.methods.bert.loop import Schedule, epoch_batches
from humor_core.methods.bert.network import (
    Head,
    Tokens,
    collate,
    infer,
    mixed_precision,
    rescale,
    with_heads,
    with_saved_heads,
)
from humor_core.methods.bert.training import Trainer
from tests import samples
from tests.twins import plain_losses, stock, without_dropout

HEADS = [Head("label", ("0", "1"))]
ROWS = samples.rows(160, noise=0)
LABELS = np.array([row["label"] for row in ROWS], dtype=float)
QUICK = Schedule(epochs=2, learning_rate=1e-3, precision="float32")


@pytest.fixture(scope="module")
def examples():
    tokenizer = AutoTokenizer.from_pretrained(hub.fetch(samples.SMALL_BERT))
    return [Tokens(tokenizer(row["text"])["input_ids"]) for row in ROWS]


def fresh(heads=HEADS):
    torch.manual_seed(0)
    return with_heads(hub.fetch(samples.SMALL_BERT), heads)


def tiny(family, folder):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    AutoModelForSequenceClassification.from_config(AutoConfig.for_model(family, **sizes)).save_pretrained(folder)
    return folder


def trainer(examples, model=None, **changes):
    return Trainer(model or fresh(), HEADS, examples, LABELS[: len(examples), None], replace(QUICK, **changes))


def accuracy(examples, device, **changes):
    training = trainer(examples[:120], fresh().to(device), epochs=6, **changes)
    list(training.steps())
    return np.mean((infer(training.model, HEADS, examples[120:])[:, 0] > 0) == LABELS[120:])


@pytest.mark.parametrize("changes", [{"freeze_embeddings": True}, {"precision": "bfloat16"}])
def test_training_learns_the_task(examples, changes):
    assert accuracy(examples, "cpu", **changes) > 0.9


@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_a_gpu_learns_it_as_well(cuda, examples, cuda_graphs):
    assert accuracy(examples, cuda, precision="auto", cuda_graphs=cuda_graphs) > 0.9


def test_the_loss_and_the_weights_follow_the_plain_loop(examples):
    ours, plain = without_dropout(fresh()), without_dropout(stock(samples.SMALL_BERT))
    losses = list(trainer(examples, ours).steps())
    assert losses == pytest.approx(plain_losses(plain, examples, LABELS, QUICK), abs=2e-3)
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", ["distilbert", "xlm-roberta"])
def test_an_encoder_of_another_family_follows_the_plain_loop_too(examples, tmp_path, family):
    ours, plain = without_dropout(with_heads(tiny(family, tmp_path), HEADS)), without_dropout(stock(str(tmp_path)))
    plain.load_state_dict(ours.state_dict())
    assert list(trainer(examples, ours).steps()) == pytest.approx(
        plain_losses(plain, examples, LABELS, QUICK), abs=2e-3
    )


@pytest.mark.parametrize("family", ["bert", "distilbert", "electra", "roberta", "xlm-roberta"])
def test_a_rescaled_model_answers_in_the_targets_units(examples, tmp_path, family):
    heads, mean, spread = [*HEADS, Head("rating")], np.array([0.0, 50.0]), np.array([1.0, 20.0])
    model = with_heads(tiny(family, tmp_path), heads)
    standardised = infer(model, heads, examples[:8])
    rescale(model, heads, mean, spread)
    assert infer(model, heads, examples[:8]) == pytest.approx(standardised * spread + mean, abs=1e-4)


@pytest.mark.parametrize(("family", "heads"), [("bert", HEADS), ("roberta", HEADS), ("distilbert", [Head("rating")])])
def test_a_fine_tuned_classifier_keeps_its_encoder_and_gets_a_new_head(tmp_path, family, heads):
    old = AutoModelForSequenceClassification.from_pretrained(tiny(family, tmp_path)).state_dict()
    new = with_heads(tmp_path, heads).state_dict()
    redrawn = {name for name in old if old[name].ndim == 2 and not torch.equal(old[name], new[name])}
    assert redrawn == {name for name in old if old[name].ndim == 2 and "classifier" in name}


def test_bfloat16_does_not_round_the_ratings(examples, tmp_path):
    heads = [Head("rating")]
    rescale(model := fresh(heads), heads, np.array([50.0]), np.array([1.0]))
    model.save_pretrained(tmp_path)
    exact = infer(model, heads, examples[:40])
    for encoder in (model, with_saved_heads(tmp_path, "saved")):
        with mixed_precision(encoder, "bfloat16"):
            mixed = infer(encoder, heads, examples[:40])
        assert len(np.unique(mixed)) == 40
        assert mixed == pytest.approx(exact, abs=0.02)


def test_a_decoder_is_refused_before_training(tmp_path):
    with pytest.raises(ValueError, match="no bias"):
        with_heads(tiny("gpt2", tmp_path), HEADS)


def test_unseen_words_keep_their_embeddings_during_training(examples):
    unseen, model = torch.tensor([20_000, 20_001]), fresh()
    before = model.get_input_embeddings()(unseen)
    next(trainer(examples, model).steps())
    assert torch.equal(model.get_input_embeddings()(unseen), before)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = CpuDropout(0.1)(torch.ones(100_001, 5))
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert (dropped == 0).float().mean(dim=0).tolist() == pytest.approx([0.1] * 5, abs=4e-3)


def test_dropout_is_drawn_anew_each_time_and_follows_torchs_seed():
    torch.manual_seed(0)
    first, second = (CpuDropout(0.5)(torch.ones(1000)) for _ in range(2))
    torch.manual_seed(0)
    assert torch.equal(CpuDropout(0.5)(torch.ones(1000)), first)
    assert 0.4 < (first == second).float().mean() < 0.6


@pytest.mark.parametrize("emphasis", [1e-3, 1e3])
def test_only_a_gradient_above_the_limit_is_clipped(examples, emphasis):
    training = Trainer(fresh(), HEADS, examples[:16], LABELS[:16, None], QUICK, emphasis=np.full((16, 1), emphasis))
    next(training.steps())
    # After one step, AdamW's mean is a tenth of the gradient that it took.
    norm = 10 * torch.nn.utils.get_total_norm([state["exp_avg"] for state in training.optimizer.state.values()]).item()
    assert norm == pytest.approx(1, abs=1e-3) if emphasis > 1 else 0 < norm < 0.1


def test_the_model_with_fast_layers_answers_as_the_stock_one(examples, tmp_path):
    (model := fresh()).save_pretrained(tmp_path)
    whole = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    expected = whole(**collate(whole, examples)).logits.diff().detach().numpy()
    assert infer(model, HEADS, examples) == pytest.approx(expected, abs=1e-6)
    assert infer(with_saved_heads(tmp_path, "saved"), HEADS, examples) == pytest.approx(expected, abs=1e-6)


def test_cuda_graphs_follow_the_plain_steps(cuda, examples):
    plain, graphed = (
        list(trainer(examples, without_dropout(fresh()).to(cuda), cuda_graphs=on).steps()) for on in (False, True)
    )
    assert graphed == pytest.approx(plain, abs=5e-3)


def test_a_resumed_training_ends_with_the_same_weights(examples, tmp_path):
    whole = trainer(examples)
    list(whole.steps())
    first = trainer(examples)
    list(islice(first.steps(), 13))
    first.save(tmp_path / "checkpoint")
    second = trainer(examples)
    second.restore(tmp_path / "checkpoint")
    assert len(list(second.steps())) == whole.total_steps - 13
    assert all(torch.equal(weight, second.weights[name]) for name, weight in whole.weights.items())


def test_running_out_of_memory_keeps_the_effective_batch(examples):
    def cramp(module, arguments, keywords):
        if len(keywords["input_ids"]) > 5:
            raise torch.OutOfMemoryError

    roomy, cramped = (trainer(examples, without_dropout(fresh()), epochs=1) for _ in range(2))
    cramped.model.base_model.embeddings.register_forward_pre_hook(cramp, with_kwargs=True)
    assert list(cramped.steps()) == pytest.approx(list(roomy.steps()), abs=1e-3)
    assert cramped.micro_batch == 4


def test_a_missing_target_adds_nothing_to_the_loss(examples):
    heads = [*HEADS, Head("rating")]
    model = without_dropout(fresh(heads))
    log_odds = infer(model, heads, examples[:16])[:, 0]
    targets = np.column_stack([LABELS[:16], np.full(16, np.nan)])
    expected = np.mean(np.logaddexp(0, log_odds) - LABELS[:16] * log_odds)
    assert next(Trainer(model, heads, examples[:16], targets, QUICK).steps()) == pytest.approx(expected, abs=1e-5)


def test_a_loss_that_is_no_number_says_what_to_change(examples):
    with pytest.raises(HumorError, match="Lower learning_rate"):
        list(trainer(examples, learning_rate=1e30).steps())


def test_an_epoch_has_every_row_once_and_little_padding():
    lengths = np.random.default_rng(0).integers(5, 60, 2001)
    batches = epoch_batches(lengths, 16, 0, 0)
    assert sorted(np.concatenate(batches)) == list(range(2001))
    assert sum(lengths[rows].max() * len(rows) for rows in batches) < 1.05 * lengths.sum()

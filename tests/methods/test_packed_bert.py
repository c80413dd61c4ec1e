"""The forward pass without padding, against transformers' own."""

from copy import deepcopy

import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

from humor_core.features.lm import packed_bert
from humor_core.methods.bert.network import Tokens, collate, logits, with_fast_layers
from tests.twins import without_dropout

SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
EXAMPLES = [Tokens(range(5, 5 + length), [at // 3 % 2 for at in range(length)]) for length in (4, 9, 1, 9, 2)]


def twins(family, **options):
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, vocab_size=20, initializer_range=0.3, **SIZES, **options)
    plain = AutoModelForSequenceClassification.from_config(config)
    return with_fast_layers(deepcopy(plain)), plain, collate(plain, EXAMPLES)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("family", packed_bert.BERT_FAMILY)
def test_the_logits_and_every_gradient_are_transformers_own(family, training):
    ours, plain, batch = twins(family)
    for model in (ours, plain):
        without_dropout(model).train(training)
    assert packed_bert.supports(ours)
    found, expected = logits(ours, batch), plain(**batch).logits
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        torch.autograd.grad(found.square().sum(), [*ours.parameters()]),
        torch.autograd.grad(expected.square().sum(), [*plain.parameters()]),
        atol=1e-3,
        rtol=1e-3,
    )


@pytest.mark.parametrize("family", packed_bert.BERT_FAMILY)
def test_each_layers_states_are_transformers_own(family):
    _, plain, batch = twins(family)
    expected = plain.eval()(**batch, output_hidden_states=True).hidden_states
    real = batch["attention_mask"].bool()
    found = list(packed_bert.states(plain.base_model, batch))
    torch.testing.assert_close(found, [states[real] for states in expected], atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", packed_bert.BERT_FAMILY)
def test_training_passes_through_every_dropout(family):
    ours, _, batch = twins(family)
    dropouts, passed = [module for module in ours.modules() if isinstance(module, torch.nn.Dropout)], []
    for dropout in dropouts:
        dropout.register_forward_hook(lambda module, *_: passed.append(module))
    logits(ours.train(), batch)
    assert set(passed) == set(dropouts)


def test_the_padded_pass_that_a_gpu_takes_drops_the_unread_tokens_too():
    ours, plain, batch = twins("bert")
    assert ours.base_model.eval()(**batch).last_hidden_state.shape[1] == 1
    torch.testing.assert_close(ours.eval()(**batch).logits, plain.eval()(**batch).logits, atol=1e-4, rtol=0)


def test_a_bert_that_was_made_causal_keeps_its_own_attention():
    ours, plain, batch = twins("bert", is_decoder=True)
    torch.testing.assert_close(logits(ours.eval(), batch), plain.eval()(**batch).logits, atol=1e-4, rtol=0)

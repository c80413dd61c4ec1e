import csv
import math
from copy import deepcopy

import numpy as np
import pytest
import torch
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoConfig, AutoModelForCausalLM, GPT2Config, LlamaConfig

from humor_core import HumorError, IncongruityTransformer, PairScore, Scorer
from humor_core.features.incongruity import last_word_surprisal
from humor_core.features.lm.causal import AnyCausalModel, score_ids
from humor_core.features.lm.gpt2 import PackedGpt2
from humor_core.features.lm.packed_decoder import FAMILIES, PackedDecoder
from tests.samples import SMALL_BERT

LIBRARIAN = ("I asked the librarian for a book about deadlines.", "She said it was due yesterday.")
CALENDAR = ("", "Nobody tells the calendar its days are numbered.")
SMALL = {"vocab_size": 2500, "initializer_range": 0.2, "bos_token_id": 0, "eos_token_id": 0}
GPT2 = GPT2Config(n_embd=32, n_layer=2, n_head=2, **SMALL)
LLAMA = LlamaConfig(hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2, **SMALL)


def small(config):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(deepcopy(config)).eval()


def random_ids(count=60):
    """From few tokens, so that many prefixes, and some whole pairs, are shared."""
    random = np.random.default_rng(0)
    return [
        [random.choice([5, 1500, 2400], random.integers(1, most)).tolist() for _ in range(count)] for most in (40, 6)
    ]


@torch.no_grad()
def one_by_one(model, prefixes, punchlines):
    values = []
    for prefix, punchline in zip(prefixes, punchlines, strict=True):
        logs = model(torch.tensor([prefix + punchline])).logits[0].double().log_softmax(dim=1)
        for at, token in enumerate(punchline, len(prefix) - 1):
            values.append([-(logs[at].exp() * logs[at]).sum(), -logs[at, token]])
    return np.array(values).T


@pytest.mark.parametrize(("config", "kind"), [(GPT2, PackedGpt2), (GPT2, AnyCausalModel), (LLAMA, AnyCausalModel)])
@pytest.mark.parametrize("batch_tokens", [50, 3000])
def test_fast_paths_equal_the_plain_loop_in_any_batch(config, kind, batch_tokens):
    model, ids = small(config), random_ids()
    network = kind(model)
    network.batch_tokens = batch_tokens
    np.testing.assert_allclose(score_ids(network, *ids), one_by_one(model, *ids), atol=1e-4)


def decoder(family):
    """Its heads share keys where it can, and some layers see only a window that is shorter than the texts."""
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    keys = {"num_key_value_heads": 2, "head_dim": 8} if family != "gpt_neox" else {}
    windowed = {"use_sliding_window": True, "sliding_window": 7, "layer_types": ["sliding_attention", "full_attention"]}
    window = {"mistral": {"sliding_window": 7}, "llama": {}, "gpt_neox": {}, "olmo2": {}}.get(family, windowed)
    return small(AutoConfig.for_model(family, pad_token_id=0, **sizes, **keys, **window, **SMALL))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_decoder_that_shares_prefixes_equals_the_plain_loop(family):
    model, ids, nodes = decoder(family), random_ids(), []
    assert PackedDecoder.supports(model.config)
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: nodes.append(inputs[0].numel()))
    np.testing.assert_allclose(score_ids(PackedDecoder(model), *ids), one_by_one(decoder(family), *ids), atol=1e-4)
    assert sum(nodes) < sum(len(prefix + punchline) - 1 for prefix, punchline in zip(*ids, strict=True))


def test_a_decoder_that_caps_its_logits_keeps_its_own_pass():
    assert not PackedDecoder.supports(AutoConfig.for_model("gemma3_text", final_logit_softcapping=30.0))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_decoder_on_the_gpu_equals_the_plain_loop(cuda, family):
    found = score_ids(PackedDecoder(decoder(family), device=torch.device(cuda)), *random_ids())
    np.testing.assert_allclose(found, one_by_one(decoder(family), *random_ids()), atol=1e-3)


@pytest.mark.parametrize(
    ("dtype", "triton", "tolerance"),
    [(torch.float32, False, 1e-3), (torch.float16, False, 0.05), (torch.float16, True, 0.05)],
)
def test_the_gpu_equals_the_plain_loop(cuda, dtype, triton, tolerance):
    expected = one_by_one(small(GPT2), *random_ids())
    found = score_ids(PackedGpt2(small(GPT2).to(cuda), dtype, triton=triton), *random_ids())
    np.testing.assert_allclose(found, expected, atol=tolerance)


def test_batches_shrink_when_memory_runs_out():
    class Cramped(PackedGpt2):
        def values(self, ids, *rest):
            if ids.size > 200:
                raise torch.OutOfMemoryError
            return super().values(ids, *rest)

    model, ids = small(GPT2), random_ids()
    np.testing.assert_allclose(score_ids(Cramped(model), *ids), one_by_one(model, *ids), atol=1e-4)


def test_gpt2_gives_the_reference_values(scorer):
    pair, whole, padded = scorer.score([LIBRARIAN, CALENDAR, (f" {LIBRARIAN[0]}\n", f"  {LIBRARIAN[1]} ")])
    assert (pair.uncertainty, pair.surprisal) == pytest.approx((3.36481, 3.21682), abs=2e-4)
    assert (whole.uncertainty, whole.surprisal) == pytest.approx((4.34287, 4.85079), abs=2e-4)
    assert padded.surprisals == pytest.approx(pair.surprisals, abs=1e-4)
    assert "".join(pair.tokens) == " " + LIBRARIAN[1]


@pytest.mark.parametrize("step", [30, pytest.param(1, marks=pytest.mark.slow)])
def test_gpt2_agrees_with_the_reference_on_the_real_pairs(scorer, real_data, step):
    pairs, expected = (
        list(csv.DictReader((real_data / "pairs" / name).open(encoding="utf-8", newline="")))[::step]
        for name in ("pairs_3052.csv", "gpt2_reference.csv")
    )
    # The reference keeps the leading space of one set-up, which the method strips.
    kept = [at for at, row in enumerate(pairs) if not row["set-up"].startswith(" ")]
    assert len(kept) >= len(pairs) - 1
    pairs, expected = ([rows[at] for at in kept] for rows in (pairs, expected))
    scores = scorer.score((row["set-up"], row["punchline"]) for row in pairs)
    for name in ("uncertainty", "surprisal"):
        assert [getattr(s, name) for s in scores] == pytest.approx([float(row[name]) for row in expected], abs=2e-4)


def test_float16_stays_close_with_the_real_weights(scorer):
    pairs = [LIBRARIAN, CALENDAR]
    for half, full in zip(Scorer(precision="float16").score(pairs), scorer.score(pairs), strict=True):
        assert (half.uncertainty, half.surprisal) == pytest.approx((full.uncertainty, full.surprisal), abs=0.02)


def test_special_tokens_and_emoji_are_plain_text(scorer):
    (score,) = scorer.score([("Hi.", "<|endoftext|> 😂")])
    assert len(score.tokens) > 4
    assert "".join(score.tokens) == " <|endoftext|> 😂"


def test_a_long_setup_is_cut_and_a_long_punchline_gets_no_value(scorer):
    cut, too_long = scorer.score([("word " * 1100, "The end."), ("Hi.", "word " * 1100)])
    assert cut.setup_cut
    assert math.isfinite(cut.surprisal)
    assert math.isnan(too_long.surprisal)


@pytest.mark.parametrize(
    ("tokens", "of_last_word"),
    [
        ([" a", " cat", "fish", "!"], [1, 2]),
        ([" my", " mother", "-", "in", "-", "law", "."], [1, 2, 3, 4, 5]),
        ([" cost", " 3", ".", "50"], [1, 2, 3]),
        ([" I", " don", "", "’", "t", "", " 😀"], [1, 2, 3, 4]),
        ([" वह", "", " क", "", "े", "", "ल", "ा"], [1, 2, 3, 4, 5, 6, 7]),
        (["", "鱼", "", "", "缸", "。"], [2, 3, 4]),
        ([" wait", "...", "what", "?"], [2]),
        ([" ?", "!"], [1]),
    ],
)
def test_last_word_surprisal_sums_the_words_tokens(tokens, of_last_word):
    score = PairScore(tokens, [0] * len(tokens), [2**at for at in range(len(tokens))])
    assert last_word_surprisal(score) == sum(2**at for at in of_last_word)


@pytest.mark.parametrize(("model", "message"), [(SMALL_BERT, "not a causal"), ("no such/model", "not found")])
def test_an_unfit_model_is_named(model, message):
    with pytest.raises(HumorError, match=message):
        Scorer(model)


def test_the_transformer_works_in_a_pipeline():
    pipeline = make_pipeline(IncongruityTransformer(device="cpu"), SVC()).fit([LIBRARIAN, CALENDAR], [0, 1])
    assert pipeline.predict([CALENDAR, LIBRARIAN]).tolist() == [1, 0]
    assert pipeline[0].transform([CALENDAR[1]])[0] == pytest.approx([4.34287, 4.85079], abs=2e-4)


@pytest.mark.parametrize(("config", "kind"), [(GPT2, PackedGpt2), (LLAMA, PackedDecoder), (LLAMA, AnyCausalModel)])
def test_bfloat16_stays_close_and_survives_what_overflows_float16(config, kind):
    def loud():
        model = small(config)
        layer = model.transformer.h[0].mlp.c_proj if kind is PackedGpt2 else model.model.layers[0].mlp.down_proj
        layer.weight.data *= 1e5
        return model

    ids = random_ids(8)
    with pytest.raises(HumorError, match=r"not finite.*bfloat16"):
        score_ids(kind(loud(), torch.float16), *ids)
    np.testing.assert_allclose(score_ids(kind(loud(), torch.bfloat16), *ids), one_by_one(loud(), *ids), atol=0.3)


@pytest.mark.parametrize(("config", "kind"), [(GPT2, PackedGpt2), (LLAMA, AnyCausalModel)])
def test_the_layers_reach_the_device_already_in_half_precision(config, kind):
    class Arrivals(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            result = operation(*arguments, **options or {})
            if operation is torch.ops.aten._to_copy.default and arguments[0].is_cpu and result.is_meta:
                arrived.append(result)
            return result

    model, arrived = small(config), []
    with Arrivals():
        kind(model, torch.float16, device=torch.device("meta"))
    in_layers = [weight for weight in arrived if weight.ndim == 2 and len(weight) < 1024]  # not words or positions
    assert {weight.dtype for weight in in_layers} == {torch.float16}

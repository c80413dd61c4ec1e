import re

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from transformers import AutoModelForCausalLM, AutoTokenizer

from humor_core.base import hub
from humor_core.base.texts import Text
from humor_core.features import span_contrast, span_surprisal
from humor_core.features.context import Context
from humor_core.specs.options import GPT2


def marked(text, word, alternative=None):
    *_, place = re.finditer(rf"(?<!\w){re.escape(word)}(?!\w)", text)
    return Text(text, span=place.span(), alternative=alternative)


@pytest.fixture
def values(scorer, monkeypatch, tmp_path):
    def values(*texts):
        found = {}
        for module in (span_surprisal, span_contrast):
            monkeypatch.setattr(module, "scorer_for", lambda _: scorer)
            found |= module.compute(texts, Context(None, tmp_path))
        return found

    return values


def test_the_three_features_equal_a_plain_loop(values):
    model, tokenizer = (kind.from_pretrained(hub.fetch(GPT2)) for kind in (AutoModelForCausalLM, AutoTokenizer))

    @torch.no_grad()
    def surprisal(text):
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(text)["input_ids"]]])
        return model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)

    opening, ending = "The baker quit because he no longer", ", as he told his wife."
    pun = f"{opening} kneaded money{ending}"
    whole = surprisal(f" {pun}") - surprisal(f" {opening} needed money{ending}")
    local = surprisal(" no longer kneaded money, as") - surprisal(" no longer needed money, as")
    found = values(marked(pun, "kneaded", "needed"), marked(pun.replace("kneaded", "needed"), "needed", "kneaded"))
    assert found["span_surprisal"][0] == pytest.approx(surprisal(f"{opening} kneaded") - surprisal(opening), abs=1e-3)
    assert found["span_contrast"] == pytest.approx([whole, -whole], abs=1e-3)
    assert found["local_global_ratio"] == pytest.approx([local / whole, -1], abs=1e-3)


def test_a_text_with_no_span_or_no_alternative_gets_no_value(values):
    found = values(Text("Time flies."), marked("Time flies.", "Time"))
    assert np.isnan(list(found.values())).tolist() == [[True, False], [True, True], [True, True]]


def test_the_ratio_follows_funniness_as_in_the_paper(values, real_data):
    rows = [line.split("\t") for line in (real_data / "puns/he2019_ratings.tsv").read_text().splitlines()]
    rows = [row for row in rows if row[2] in ("pun", "depun")]
    found = values(*(marked(text, *words.split("-")) for text, words, _, _ in rows))
    assert len(rows) == 66
    correlation = spearmanr(found["local_global_ratio"], [float(row[3]) for row in rows]).statistic
    assert correlation == pytest.approx(0.50, abs=0.05)

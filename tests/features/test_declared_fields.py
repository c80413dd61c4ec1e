"""A feature declares the fields that it reads, and is given only what the key of its stored values covers."""

import pytest

from humor_core import Feature, HumorError
from humor_core.base.texts import Text
from humor_core.specs import catalog

MARKED = Text("Why? | Because.", "Why?", "Because.", span=(7, 14), alternative="Since")
UNMARKED = MARKED._replace(span=None)


def inputs(*texts, **declared):
    feature = Feature("probe", "A probe", "probes:letters", **declared)
    return feature.inputs(texts, feature.options())


def test_a_feature_that_declares_nothing_gets_plain_pairs():
    assert inputs(MARKED, Text("No pair.")) == [("Why?", "Because."), ("", "No pair.")]


@pytest.mark.parametrize("reads", [["pair"], ["text"], lambda options: ["text", "pair"]])
def test_examples_that_share_a_pair_look_alike_to_a_feature_that_reads_no_span(reads):
    assert inputs(MARKED, UNMARKED, reads=reads) == [Text("Why? Because.", "Why?", "Because.")] * 2


@pytest.mark.parametrize("reads", [["span"], ["alternative"]])
def test_a_feature_that_reads_spans_gets_the_exact_text_of_marked_examples_only(reads):
    assert inputs(MARKED, UNMARKED, reads=reads) == [MARKED, Text("Why? Because.", "Why?", "Because.")]


@pytest.mark.parametrize("reads", [["label"], "span"])
def test_an_unknown_field_is_refused_with_the_choices(reads):
    with pytest.raises(HumorError, match="'text', 'pair', 'span', 'alternative'"):
        inputs(MARKED, reads=reads)


def test_the_built_in_features_keep_the_keys_of_their_stored_values():
    by_span = {feature.name for feature in catalog.BUILT_IN_FEATURES if feature.reads_span(feature.options())}
    assert by_span == {"span_surprisal", "span_contrast", "local_global_ratio"}
    embedding = catalog.features()["embedding"]
    assert embedding.reads_span(embedding.options(of=["text", "span"]))

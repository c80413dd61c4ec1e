import gzip
import io
import zipfile

import pytest

from humor_core import specs
from humor_core.base.errors import HumorError, SpecError
from humor_core.features.lexical import vectors
from tests.samples import SPLITS, TFIDF, bert, spec, svm


def problems(raw):
    with pytest.raises(SpecError) as error:
        specs.parse(raw)
    return error.value.problems


def test_all_faults_come_at_once_in_plain_words():
    systems = [svm(gamma=-1), bert(epochs="many"), svm({"name": "surprisal", "precision": "half"}, name="s", C=0)]
    raw = spec("data", *systems, seeds=[1, 1], folds=1, reference="nobody") | {"name": ""}
    raw["claims"] = [{"text": "", "feature": "surprisal"}, {"text": "Better", "system": "svm", "beats": ["gone"]}]
    found = problems(raw)
    assert found.pop("evaluation.reference").startswith("must be one of the systems")
    assert found == {
        "systems.svm.features": "needs at least one",
        "systems.svm.gamma": "must be 'auto' or 'scale' or above 0, not -1",
        "systems.bert.epochs": "must be a whole number, not 'many'",
        "systems.s.C": "must be above 0, not 0",
        "systems.s.features.surprisal.precision": "must be 'float32', 'float16' or 'bfloat16', not 'half'",
        "evaluation.folds": "must be at least 2, not 1",
        "claims.1.text": "is required",
        "claims.2": "'gone' is not a system. Choose another, or remove the claim",
        "name": "is required",
        "seeds": "a seed is listed twice",
    }


def test_what_only_follows_from_a_fault_is_not_reported():
    stack = {"name": "stack", "method": "stack", "members": ["svm", "tfidf"]}
    raw = spec("data", svm(), TFIDF, stack, **SPLITS, dev_fraction=2)
    assert list(problems(raw)) == ["systems.svm.features", "evaluation.dev_fraction"]
    assert list(problems(spec("data", TFIDF, train="train", test_fraction=0))) == ["evaluation.test_fraction"]


@pytest.mark.parametrize("key", ["name", "dataset", "systems"])
def test_a_missing_section_is_named(key):
    assert list(problems({name: value for name, value in spec("data", TFIDF).items() if name != key})) == [key]


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("vectors.txt", content)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
def test_a_file_that_holds_no_word_vectors_is_told_from_one_that_does(pack):
    vectors.check(io.BytesIO(pack(b"duck 0.1 0.2\ntax 1 -2\n")))
    for content, line in [(b"", 1), (b"text,label\nA joke,1\n", 1), (b"duck 1 2\nA plain sentence\n", 2), (b"\xff", 1)]:
        with pytest.raises(HumorError, match=f"cannot be read at line {line}. Supply"):
            vectors.check(io.BytesIO(pack(content)))

import pytest

from humor_core import specs
from humor_core.base.errors import SpecError
from humor_core.lab.experiments.submit import recipes
from tests.samples import SPLITS, TFIDF, bert, spec, svm


@pytest.mark.parametrize("name", recipes.RECIPES)
def test_a_shipped_recipe_is_valid_and_survives_toml(name):
    parsed = specs.parse(specs.read_toml(recipes.toml_of(name)))
    assert specs.parse(specs.read_toml(parsed.as_toml())) == parsed


def test_set_reaches_sections_systems_and_features():
    settings = ["evaluation.folds=5", "systems.*.epochs=1", "systems.svm.model=distilbert/distilgpt2"]
    parsed = specs.parse(specs.override(spec("data", bert(), svm("surprisal", "ambiguity")), settings))
    assert (parsed.evaluation.folds, parsed.systems[0].epochs) == (5, 1)
    assert [use.options.get("model") for use in parsed.systems[1].features] == ["distilbert/distilgpt2", None]


def test_a_sweep_expands_to_systems():
    parsed = specs.parse(spec("data", svm("surprisal", sweep={"C": [1, 10], "model": ["a", "b"]})))
    assert [(s.C, s.features[0].options["model"]) for s in parsed.systems] == [(1, "a"), (1, "b"), (10, "a"), (10, "b")]
    assert parsed.systems[3].name == "svm (C=10, model=b)"


@pytest.mark.parametrize(
    ("raw", "key"),
    [
        (spec("data", bert(epoch=1)), "systems.bert.epoch"),
        (spec("data", bert(epochs=0)), "systems.bert.epochs"),
        (spec("data", TFIDF, TFIDF), "systems.tfidf"),
        (spec("data", TFIDF | {"method": "magic"}), "systems.tfidf.method"),
        (spec("data", TFIDF, **SPLITS, folds=3), "evaluation"),
        (spec("data", TFIDF, train="train", test="train"), "evaluation"),
        (spec("data", svm("extra.votes", targets=["extra.votes"])), "systems.svm.features"),
        (
            spec("data", TFIDF, {"name": "s", "method": "stack", "members": ["tfidf"], "fit_on": "dev"}, **SPLITS),
            "systems.s",
        ),
    ],
)
def test_a_mistake_is_named_by_its_key(raw, key):
    with pytest.raises(SpecError) as error:
        specs.parse(raw)
    assert list(error.value.problems) == [key]


@pytest.mark.parametrize("setting", ["folds", "systems.nobody.C=1", "systems.*.epochs=1"])
def test_a_setting_that_changes_nothing_is_an_error(setting):
    with pytest.raises(SpecError):
        specs.override(spec("data", TFIDF), [setting])


def test_a_setting_can_put_another_method_in_a_systems_place():
    raw = spec("jokes", svm("surprisal", targets=["rating"], C=3))
    (system,) = specs.parse(specs.override(raw, ['systems.svm={ method = "tfidf", alpha = 2 }'])).systems
    assert (system.name, system.method, system.targets, system.C, system.alpha) == ("svm", "tfidf", ["rating"], 10, 2)

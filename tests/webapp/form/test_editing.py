"""Editing a spec in the experiment form, which needs no server."""

import pytest

from humor_core.lab.experiments.submit import recipes
from humor_core.specs import catalog
from tests import samples
from tests.forms import FEW, JARGON, TEXTS, Form, Serverless
from tests.samples import TFIDF, spec, svm


@pytest.fixture(scope="module")
def site():
    return Serverless()


@pytest.fixture
def form(site):
    return Form.open(site, dataset=TEXTS.name)


def test_a_change_in_the_fields_keeps_the_comments_of_the_toml(form):
    typed = (
        "# For the paper\n" + form["toml"].replace("[[systems]]", "# The baseline\n[[systems]]") + "C = 3  # tuned\n"
    )
    form = form.change({"toml": typed}).change({"systems.0.C": 5, "name": "mine"})
    changed = typed.replace("C = 3", "C = 5").replace("untitled", "mine")
    assert form["toml"] == changed
    form = form.add("svm").press("claim:system")
    assert form["toml"].startswith(changed)
    assert form.post("download").text.splitlines() == form["toml"].splitlines()
    assert "# The baseline" not in form.press("remove:0")["toml"]


def test_comments_are_kept_when_the_toml_and_a_field_change_at_once(form):
    typed = form["toml"] + "C = 3  # tuned\n"
    assert form.change({"toml": typed, "name": "mine"})["toml"] == typed.replace("untitled", "mine")


def test_each_method_is_added_with_valid_defaults_or_says_what_it_needs(form):
    needs = {}
    for method in form.choices("new_method"):
        added = form.add(method)
        assert not JARGON.search(added.text)
        needs |= {(method, key.rpartition(".")[2]): error for key, error in added.errors.items()}
    assert needs == {("prompt", "model"): "Is required.", ("given", "column"): "Is required."}
    assert set(catalog.methods()) - set(form.choices("new_method")) == {
        "mean",
        "length",
        *(f"{word}_word" for word in ("random", "last", "rarest")),
    }


def test_a_method_that_is_fit_on_development_rows_gets_some(site):
    form = Form.open(site, dataset=FEW.name).add("best_member")
    assert "in place of folds" in form.text
    assert form.spec["evaluation"] == {"train": "train", "test_fraction": 0.2, "dev_fraction": 0.2}


def test_a_stack_gets_its_members_and_keeps_the_folds(site):
    form = Form.open(site, dataset=FEW.name).add("stack")
    assert (form.errors, "train" in form.spec.get("evaluation", {})) == ({}, False)
    form = form.add("svm")
    assert form.choices("systems.2.members") == ["TF-IDF", "svm"]
    assert form.change({"systems.2.members": ["svm", "TF-IDF"]}).spec["systems"][2]["members"] == ["svm", "TF-IDF"]


def test_a_plugins_options_and_the_shared_ones_have_fields(form):
    form = form.add("best_member").add("svm").change({"systems.1.features": ["letters", ""]})
    changes = {"systems.2.margin": ".5", "systems.1.features.0.tag": "1", "systems.1.train_fraction": 0.5}
    form = form.change(changes | {"systems.1.search": ["C", "0.1, 1"]})
    assert form.errors == {}
    _, mine, best = form.spec["systems"]
    assert (mine["features"], best["margin"]) == ([{"name": "letters", "tag": "1"}], 0.5)
    assert (mine["train_fraction"], mine["search"]) == (0.5, {"C": [0.1, 1]})


def test_given_picks_a_column_and_prompt_takes_paragraphs(form):
    form = form.add("given").add("prompt")
    prompt = {"systems.2.model": "a/b", "systems.2.template": "Funny?\n{text}", "systems.2.answers": ["Ha", "1"]}
    form = form.change({"systems.1.column": "extra.votes"} | prompt).change({"systems.2.answers": ["Ha", 1, "No", 0]})
    _, given, prompted = form.spec["systems"]
    assert (form.errors, given["column"]) == ({}, ["extra.votes"])
    assert (prompted["template"], prompted["answers"]) == ("Funny?\n{text}", {"Ha": 1, "No": 0})


def test_ticked_targets_go_to_the_systems_that_can_predict_them(form):
    form = form.add("majority").change({"targets": ["label", "rating", "extra.votes"]})
    assert [system.get("targets") for system in form.spec["systems"]] == [["label", "rating", "extra.votes"], None]
    form = form.change({"kinds.extra.votes": "classes"})
    assert form.spec["evaluation"]["kinds"] == {"extra.votes": "classes"}
    assert "kinds" not in form.change({"targets": ["label"]}).spec["evaluation"]


def test_claims_are_added_edited_and_removed(form):
    form = form.add("svm").press("claim:system").press("claim:feature")
    form = form.change(
        {"claims.0.beats": ["TF-IDF", "Random"], "claims.1.feature": "surprisal", "claims.1.text": "Odd"}
    )
    assert form.spec["claims"] == [
        {"text": "svm beats TF-IDF and Random", "system": "svm", "beats": ["TF-IDF", "Random"]},
        {"text": "Odd", "feature": "surprisal"},
    ]
    assert [claim["text"] for claim in form.press("unclaim:0").spec["claims"]] == ["Odd"]


def test_a_removed_systems_claim_stays_until_it_is_put_right(form):
    form = form.add("svm").press("claim:system").press("remove:0")
    assert form.errors == {"claims.0": "'TF-IDF' is not a system. Choose another, or remove the claim."}
    assert form.change({"claims.0.beats": ["Majority"]}).errors == {}


def test_claims_members_and_the_reference_follow_a_renamed_system(site):
    swept, both = svm("letters", sweep={"C": [1, 2]}), ["svm (C=2)", "tfidf"]
    raw = spec(TEXTS.name, swept, TFIDF, {"name": "mean", "method": "average", "members": both}, reference="tfidf")
    form = Form.of_spec(site, raw | {"claims": [{"text": "Mine", "system": "tfidf", "beats": ["svm (C=1)"]}]})
    form = form.change({"systems.0.name": "letters", "systems.1.name": "svm"})
    assert form.errors == {}
    assert form.spec["claims"] == [{"text": "Mine", "system": "svm", "beats": ["letters (C=1)"]}]
    assert (form.spec["systems"][2]["members"], form["evaluation.reference"]) == (["letters (C=2)", "svm"], "svm")


@pytest.mark.parametrize("name", recipes.RECIPES)
def test_a_preset_opens_with_no_error_and_names_no_flag(site, name):
    form = Form.open(site, preset=name)
    assert form.errors == {}
    assert not JARGON.search(form.text)
    assert "--" not in form["toml"]


def test_a_preset_can_be_undone(form):
    form = form.fill({"name": "half done", "systems.0.C": "oops"}).press("preset:demo").press("preset:mao2019")
    assert form["name"] == "mao2019"
    form = form.press("undo").press("undo")
    assert (form["name"], form["systems.0.C"]) == ("half done", "oops")


def test_a_change_of_protocol_keeps_the_others_settings(form):
    form = form.change({"evaluation.test": ":share", "evaluation.dev": "test"})
    fixed = form.change({"evaluation.test_fraction": 0.4})
    folds = fixed.change({"protocol": "folds"}).change({"evaluation.folds": 7, "evaluation.splits": ["train"]})
    assert "300 of the 400 examples" in folds.text
    back = folds.change({"protocol": "splits"})
    assert back.spec["evaluation"] == {"train": "train", "dev": "test", "test_fraction": 0.4}
    assert back.change({"protocol": "folds"}).spec["evaluation"] == {"folds": 7, "splits": ["train"]}


def test_a_changed_model_drops_its_revision(site):
    feature = {"name": "surprisal", "revision": "abc"}
    form = Form.of_spec(site, spec(TEXTS.name, samples.bert(revision="abc"), svm(feature)))
    bert, other = form.change({"systems.0.model": "a/b", "systems.1.features.0.model": "c/d"}).spec["systems"]
    assert ("revision" in bert, other["features"]) == (False, [{"name": "surprisal", "model": "c/d"}])

"""The experiment form on a running lab, without scripts. `test_form_editing` has what needs no server."""

import re
from dataclasses import replace

import pytest

from humor_core import specs
from humor_core.lab.experiments.submit import form_choices, recipes, spec_text, validation
from humor_core.lab.jobs import repeats
from humor_core.lab.store import db
from humor_core.lab.store.tables import Job
from humor_core.specs import catalog
from tests import samples
from tests.forms import FEW, JARGON, TEXTS, Form
from tests.samples import SMALL_BERT, TFIDF, spec, svm


@pytest.fixture
def form(lab, texts):
    return Form.open(lab, dataset=texts)


@pytest.fixture(scope="module")
def few(lab):
    """A dataset with one split, called train, and four examples of each class."""
    return lab.upload([{"text": row["text"], "label": row["label"]} for row in samples.rows(8, seed=8)])


def queued(form):
    """The pinned spec of the experiment that it queues, which is then given up."""
    experiment = form.press("queue").experiment
    form.lab.request("POST", f"/experiments/{experiment}/cancel", allow_redirects=False)
    return experiment, form.lab.sql("select spec from lab.experiments where experiment = %s", experiment)[0].spec


def test_a_large_dataset_is_divided_by_a_job(lab):
    rows = [{"text": f"Line {at}", "label": at % 2} for at in range(validation.LARGE + 1)]
    raw = spec(lab.upload(rows, "large-enough"), {"name": "guess", "method": "majority"}, folds=2, controls=False)
    answer = Form.of_spec(lab, raw).post("queue", allow_redirects=False)
    job = lab.finish_job({"job": int(re.fullmatch(r".*/jobs/(\d+)", answer.headers["Location"])[1])})
    assert lab.api("GET", f"/experiments/{job['result']['experiment']}")["dataset"] == "large-enough"
    lab.api("DELETE", "/datasets/large-enough", params={"cascade": True})


def test_the_offers_that_other_tests_use_without_a_server_are_those_of_real_datasets(lab, texts, few):
    with db.transaction() as session:
        for name, expected in ((texts, TEXTS), (few, FEW)):
            offer = replace(form_choices.of(session, name), name=expected.name, imported=[], earlier=[])
            assert offer == expected


def test_it_offers_what_the_dataset_has(form):
    assert form.choices("targets") == ["label", "rating", "extra.source", "extra.votes"]
    assert form.choices("evaluation.train") == ["train", "test"]
    assert form.choices("evaluation.reference") == ["TF-IDF", "Random", "Majority", "Best cue", "All cues"]
    assert form.choices("evaluation.metric") == ["accuracy", "f1", "f1_macro", "roc_auc", "mcc"]
    assert [name for name in ("evaluation.folds", "evaluation.zero_fill", "systems.0.alpha") if form.named(name)] == []
    features = form.add("svm").choices("systems.1.features")
    assert {"surprisal", "letters", "extra.votes"} <= set(features)
    assert not {"span_surprisal", "sim_wup", "extra.source"} & set(features)


@pytest.mark.parametrize(
    ("columns", "targets"),
    [(["label"], ["label"]), (["rating"], ["rating"]), (["source"], ["extra.source"]), (["votes"], ["extra.votes"])],
)
def test_the_defaults_suit_a_tiny_dataset_of_any_kind(lab, columns, targets):
    rows = [{key: row[key] for key in ("text", *columns)} for row in samples.rows(14, seed=914)]
    _, pinned = queued(Form.open(lab, dataset=lab.upload(rows)))
    assert pinned["systems"][0]["targets"] == targets
    assert pinned["evaluation"]["folds"] <= 10


def test_an_earlier_experiments_system_can_be_picked_as_a_member(form, lab, texts):
    earlier = lab.run(spec(texts, TFIDF, **samples.SPLITS, controls=False))["experiment"]
    form = form.add("average")
    (choice,) = [member for member in form.choices("systems.1.members") if member.endswith(f"= {earlier} }}")]
    _, pinned = queued(form.change({"systems.1.members": ["TF-IDF", choice]}))
    assert pinned["systems"][1]["members"][1] == {"system": "tfidf", "experiment": earlier}


def test_it_says_how_many_jobs_and_how_long_before_it_queues(form, lab):
    form = form.change({"protocol": "folds"}).add("svm").change({"systems.1.features": ["letters", ""]})
    form = form.change({"evaluation.folds": 2, "systems.1.features.0.tag": "counted", "systems.1.sweep": ["C", "1, 2"]})
    said = int(re.search(r"(\d+) jobs", form.text)[1])
    experiment = form.press("queue").experiment
    assert lab.wait(experiment) == "done"
    assert said == len(lab.jobs(experiment)) == (3 + 4) * 2 + 2 + 2
    again = form.press()
    assert f"{said - 2} jobs" in again.text, "the features are stored now"
    assert "At the pace of earlier work here" in again.text
    slow = again.add("bert").change({"systems.2.model": "not/timed", "systems.2.epochs": 1000}).text
    assert re.search(r"About [\d.]+ (h|min) A rough guess, since this lab has yet to time bert\.", slow)


def test_queue_runs_the_typed_toml_together_with_the_changed_fields(form):
    typed = (
        form["toml"].replace('method = "tfidf"', 'method = "tfidf"\nC = 7')
        + '[[systems]]\nname = "b"\nmethod = "tfidf"'
    )
    _, pinned = queued(form.fill({"toml": typed, "name": "both", "systems.0.naive_bayes": True}))
    first, second = pinned["systems"][:2]
    assert (pinned["name"], first["C"], first["naive_bayes"], second["name"]) == ("both", 7, True, "b")


def test_toml_and_fields_that_disagree_are_both_kept_until_one_is_chosen(form):
    typed = "# mine\n" + form["toml"].replace("untitled", "typed")
    form = form.fill({"toml": typed, "name": "field"}).press("queue")
    assert "Nothing was queued" in form.text
    assert (form["toml"].replace("\r", ""), form["name"]) == (typed, "field")
    assert form.press("discard").spec["name"] == "field"
    taken = form.press("paste")
    assert (taken["name"], taken["toml"].replace("\r", "")) == ("typed", typed)


@pytest.mark.parametrize(
    "broken", ["name = ", "systems = 3", "systems = []\nevaluation = 1", "systems = []\nclaims = [1]"]
)
def test_broken_toml_is_kept_and_stops_the_queue(form, broken):
    mended = form["toml"] + "C = 3\n"
    form = form.fill({"toml": broken}).press("queue").change({"name": "meanwhile"})
    assert (form["toml"].replace("\r", ""), list(form.errors)) == (broken, ["toml"])
    form = form.change({"toml": mended})
    assert (form["name"], form["systems.0.C"], form.errors) == ("meanwhile", "3", {})


@pytest.mark.parametrize("value", ["3", '"x"', "[]", "[[1], { a = 1 }]", "{ a = [] }", "2020-01-01", "true", "nan"])
def test_a_value_of_the_wrong_type_under_any_key_gets_an_error(lab, texts, value):
    def table(model, **kept):
        return "\n".join(
            f"{key} = {kept.get(key, value)}" for key in [*model.model_fields, *kept.keys() - model.model_fields]
        )

    systems = [
        table(catalog.methods()[method].options, method=f'"{method}"', sweep=value)
        for method in ("svm", "stack", "given")
    ]
    text = f'name = {value}\ndataset = "{texts}"\nseeds = {value}\n[evaluation]\n{table(specs.Evaluation)}\n'
    text += "".join(f"[[systems]]\n{system}\n" for system in [*systems, f"method = {value}"])
    form = Form.of_toml(lab, f"{text}[[claims]]\n{table(specs.Claim)}").press("queue")
    assert "Nothing was queued" in form.text
    assert form.change({"targets": ["rating"], "protocol": "folds", "systems.0.name": "new"}).add("stack").errors


@pytest.fixture(scope="module")
def original(lab, few):
    systems = samples.bert(), svm("letters", sweep={"C": [0.1, 1]})
    experiment = lab.submit(spec(few, *systems, folds=2))
    lab.request("POST", f"/experiments/{experiment}/cancel", allow_redirects=False)
    return experiment


def test_a_clone_starts_from_what_was_written(lab, texts, few, original):
    form = Form.open(lab, clone=original)
    assert form.spec["systems"] == [samples.bert(), svm("letters", sweep={"C": [0.1, 1]})]
    other = "sentence-transformers/all-MiniLM-L6-v2"
    changes = {"systems.0.model": other, "evaluation.controls": False, "systems.1.sweep": ["C", "100, 1"]}
    _, pinned = queued(form.change(changes | {"dataset": texts}))
    assert [system["name"] for system in pinned["systems"]] == ["bert", "svm (C=100)", "svm (C=1)"]
    assert (pinned["systems"][0]["model"], pinned["evaluation"]["splits"]) == (other, ["train", "test"])


def test_an_experiment_that_kept_only_its_pinned_spec_is_cloned_without_pins_and_defaults(lab, original):
    pinned = lab.sql("select spec from lab.experiments where experiment = %s", original)[0].spec
    raw = spec_text.unpinned(pinned, ["train"])
    assert raw["systems"] == [
        {key: value for key, value in samples.bert().items() if key != "epochs"},
        svm("letters", name="svm (C=0.1)", C=0.1),
        svm("letters", name="svm (C=1)"),
    ]
    assert raw["evaluation"] == {"folds": 2}


def test_an_experiment_with_no_written_spec_is_cloned_and_run_again_from_its_expanded_systems(lab, few):
    old = lab.submit(spec(few, svm("letters", sweep={"C": [0.1, 2]}), folds=2, controls=False))
    lab.request("POST", f"/experiments/{old}/cancel", allow_redirects=False)
    lab.private("update experiments set written_spec = null where id = %s", old)
    rows = [svm("letters", name="svm (C=0.1)", C=0.1), svm("letters", name="svm (C=2)", C=2)]
    form = Form.open(lab, clone=old)
    assert form.spec["systems"] == rows
    assert [system["C"] for system in queued(form)[1]["systems"]] == [0.1, 2]
    again = Form(lab, lab.request("POST", f"/experiments/{old}/rerun")).experiment
    lab.request("POST", f"/experiments/{again}/cancel", allow_redirects=False)
    assert Form.open(lab, clone=again).spec["systems"] == rows


def test_another_dataset_replaces_the_splits_and_targets_that_it_lacks(lab, texts, few):
    form = Form.of_spec(lab, spec(texts, TFIDF | {"targets": ["rating"]}, **samples.SPLITS)).change({"dataset": few})
    assert form.spec["evaluation"] == {"train": "train", "test_fraction": 0.2}
    assert "has no 'Rating' to predict" in form.text
    assert "has no split 'test'" in form.text
    assert "Nothing is wrong" in form.press("check").text
    assert "All 400 examples" in Form.of_spec(lab, spec(few, TFIDF, splits=["train"])).change({"dataset": texts}).text


def test_an_experiment_is_run_again_exactly(lab, original):
    assert f'href="/experiments/{original}/rerun"' in lab.request("GET", f"/experiments/{original}").text
    page = Form(lab, lab.request("GET", f"/experiments/{original}/rerun"))
    again = Form(lab, lab.request("POST", page.url.removeprefix(lab.url), data=page.data())).experiment
    lab.request("POST", f"/experiments/{again}/cancel", allow_redirects=False)
    first, second = lab.sql("select spec from lab.experiments where experiment in (%s, %s)", original, again)
    assert first == second
    assert Form.open(lab, clone=again).spec == Form.open(lab, clone=original).spec


def test_all_errors_come_at_once_at_their_fields_and_nothing_typed_is_lost(form):
    form = form.add("svm").add("bert").add("svm").change({"protocol": "folds"})
    typed = {"name": "", "seeds": "1, x", "evaluation.folds": "90", "systems.1.gamma": "-1", "systems.2.epochs": "2.5"}
    typed |= {"systems.2.model": "google-bert/bert-base-uncasde", "targets": ["label"]}
    form = form.fill(typed | {"systems.3.features": ["", ""], "systems.0.sweep": ["C", "1, -1"]}).press("queue")
    assert "was not found on the hub" in form.errors.pop("systems.2.model")
    assert form.errors == {
        "name": "Is required.",
        "seeds": "Must be a whole number, not 'x'.",
        "systems.0.sweep": "Must be above 0, not -1.",
        "systems.1.gamma": "Must be 'auto' or 'scale' or above 0, not -1.",
        "systems.2.epochs": "Must be a whole number, not 2.5.",
        "systems.3.features": "Needs at least one.",
    }
    assert {name: form[name] for name in typed if name != "targets"} == {
        key: typed[key] for key in typed if key != "targets"
    }
    assert not JARGON.search(form.text)
    form = form.change({"systems.2.model": SMALL_BERT, "evaluation.splits": ["test"]})
    assert "systems.2.model" not in form.errors
    assert "90 folds need as many groups" in form.errors["evaluation.folds"]
    assert not JARGON.search(form.text)


def test_a_mistyped_model_stops_the_queue_unless_the_rest_is_to_run(lab, texts):
    form = Form.of_spec(
        lab, spec(texts, TFIDF, svm({"name": "surprisal", "model": "humor-lab/no-such-model"}), controls=False)
    )
    form = form.press("queue")
    assert list(form.errors) == ["systems.1.features.0.model"]
    assert lab.wait(form.press("queue:anyway").experiment) == "failed"


def test_a_file_that_holds_no_vectors_is_refused_and_one_that_does_is_used(form):
    form = form.add("svm").change({"systems.1.features": ["glove", "surprisal"]})
    refused = form.press("queue", files={"vector_file": ("notes.txt", "Not vectors at all\n")})
    assert "cannot be read at line 1" in refused.errors["vector_file"]
    form = form.press(files={"vector_file": ("form.txt", "duck 1 0 3\ntax 0 1 2\n")})
    glove, other = form.spec["systems"][1]["features"]
    assert (glove["vectors"][:7], other) == ("sha256:", "surprisal")
    assert form["systems.1.features.0.vectors"] == glove["vectors"]


def test_back_and_queue_makes_a_new_run_only_after_a_cancel(lab, texts, tmp_path):
    raw = spec(texts, svm({"name": "letters", "gate": str(tmp_path / "log")}), controls=False)
    form = Form.of_spec(lab, raw)
    first = form.press("queue").experiment
    assert queued(form)[0] == first
    assert queued(form)[0] > first


def test_back_and_run_makes_a_new_run_of_a_recipe_that_was_given_up(lab, few, tmp_path):
    raw = spec(few, svm({"name": "letters", "gate": str(tmp_path / "log")}), controls=False)

    def run():
        with db.transaction() as session:
            pressed = repeats.Request("recipe pressed again", renewable=True)
            job = repeats.once(session, pressed, Job, lambda: recipes.request(session, "demo", raw))
        return lab.finish_job({"job": job})["result"]["experiment"]

    first = run()
    assert run() == first
    lab.api("POST", f"/experiments/{first}/cancel")
    second = run()
    assert second > first
    lab.api("POST", f"/experiments/{second}/cancel")


def test_check_finds_given_predictions_that_do_not_suit_their_target(form):
    form = form.add("given").change({"systems.1.column": "extra.source"})
    assert form.errors == {}
    assert "extra.source" in form.press("check").errors["systems.1"]

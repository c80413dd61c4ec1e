"""Given predictions, searches, prompts and the analyses, through a running lab."""

import io
import json
import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from humor_core import HumorError, Lab
from humor_core.lab.experiments.run import prompt_answers
from humor_core.lab.studies.importing import NOTE
from tests import samples, stand_in

ODD = "a_b 50% & <b>$x$</b>"
WORDS = ["pun", "irony", "absurd"]


@pytest.fixture(scope="module")
def found():
    random, rows = np.random.default_rng(0), samples.with_splits(samples.rows(400, seed=7))
    for at, row in enumerate(rows):
        label, tested, right = row["label"], row["split"] == "test", at % 10 < 3
        row["useful"], row["noise"], row["kind"] = label + random.normal(0, 0.6), random.normal(), WORDS[at % 3]
        row["mine"] = (label if right else 1 - label) if tested else ""
        row["chance"] = "" if at == 399 else round(1 / (1 + np.exp(2 - 4 * row["useful"])), 2)
        row["guess"] = row["kind"] if right else "slapstick" if at % 10 == 3 else WORDS[(at + 1) % 3]
    return rows


@pytest.fixture(scope="module")
def client(lab):
    with Lab(lab.url, lab.token) as connected:
        yield connected


@pytest.fixture(scope="module")
def dataset(lab, client, found):
    """With an imported feature for the test split alone: the probabilities of absurd, irony and pun."""
    name, tested = lab.upload(found), found[300:]
    odds = [[0.6 if kind == row["kind"] else 0.2 for kind in sorted(WORDS)] for row in tested]
    client.import_features(name, pd.DataFrame({"id": [row["id"] for row in tested], "odds": odds}))
    return name


def given(name, column, **options):
    return {"name": name, "method": "given", "column": column, **options}


def linear(name, **options):
    return {"name": name, "method": "linear", "features": ["extra.noise", "extra.useful"], **options}


@pytest.fixture(scope="module")
def on_split(lab, dataset):
    systems = [
        given("mine", "extra.mine"),
        given("chance", "extra.chance"),
        given("guess", "extra.guess", targets=["extra.kind"]),
        given("odds", "odds", targets=["extra.kind"]),
        linear(ODD, search={"C": [0.001, 1]}),
        {"name": "mean", "method": "average", "members": ["chance", ODD]},
    ]
    return lab.run(samples.spec(dataset, *systems, **samples.SPLITS, dev_fraction=0.2, reference="mine"))


@pytest.fixture(scope="module")
def on_folds(lab, dataset):
    systems = [linear(ODD, search={"C": [0.001, 1]}), samples.TFIDF | {"sweep": {"train_fraction": [0.1, 1]}}]
    return lab.run(samples.spec(dataset, *systems, controls=False, reference="tfidf (train_fraction=0.1)"))


def test_predictions_that_are_30_percent_right_score_030_and_cost_the_others_no_row(lab, on_split):
    mine, guess = on_split["by_name"]["mine"], on_split["by_name"]["guess"]
    assert (mine["metrics"]["accuracy"], guess["metrics"]["accuracy_kind"]) == (0.3, 0.3)
    assert on_split["by_name"]["odds"]["metrics"]["accuracy_kind"] == 1
    assert mine["intervals"]["accuracy"] == pytest.approx([0.21, 0.39], abs=0.01)
    assert [test["verdict"] for test in on_split["comparisons"] if test["system"] == ODD] == ["better"]
    assert any("'mine'" in note and "cannot know what it was trained on" in note for note in on_split["notes"])
    assert not lab.sql("select from lab.folds where experiment = %s and excluded", on_split["experiment"])
    page = lab.request("GET", f"/experiments/{on_split['experiment']}/errors", params={"system": "mine"})
    assert page.ok


def test_a_missing_prediction_is_counted_shown_and_wrong_also_for_an_ensemble(lab, on_split, found):
    right = sum(row["chance"] != "" and (row["chance"] > 0.5) == row["label"] for row in found[300:])
    assert on_split["by_name"]["chance"]["metrics"]["accuracy"] == right / 100
    counts = {name: system["unanswered"] for name, system in on_split["by_name"].items() if system["unanswered"]}
    assert counts == {"chance": 1, "guess": 10, "mean": 1}
    assert any(note.startswith("'guess' has no answer for 10 test examples") for note in on_split["notes"])
    assert (
        len(lab.sql("select 1 from lab.unanswered where experiment = %s and split = 'test'", on_split["experiment"]))
        == 12
    )


@pytest.mark.parametrize(
    ("column", "problem"),
    [
        ("extra.mine", "only 100 of the 400 test examples"),
        ("extra.absent", "holds no value"),
        ("absent", "no feature"),
        ("odds", "has 3 numbers for each example"),
    ],
)
def test_predictions_that_do_not_cover_the_test_rows_are_refused(lab, dataset, column, problem):
    refusal = lab.request("POST", "/api/v1/experiments", json=samples.spec(dataset, given("mine", column)))
    assert problem in refusal.json()["problems"]["systems.mine"]


def test_a_given_system_reads_its_column_from_a_new_file(client, on_split):
    frame = pd.DataFrame({"text": ["One.", "Two.", "Three."], "chance": [0.9, None, 0.2]})
    with pytest.warns(UserWarning, match="no prediction: '2'"):
        said = client.predict(on_split["experiment"], frame, system="chance")
    np.testing.assert_array_equal(said["probability"].to_numpy(float, na_value=np.nan), [0.9, np.nan, 0.2])
    with pytest.raises(HumorError, match="needs the column 'chance'"):
        client.predict(on_split["experiment"], frame[["text"]], system="chance")


def test_an_ensemble_of_an_earlier_experiments_given_predictions_says_so(lab, dataset, on_split):
    members = [{"system": "mine", "experiment": on_split["experiment"]}]
    system = {"name": "again", "method": "average", "members": members}
    result = lab.run(samples.spec(dataset, system, **samples.SPLITS, controls=False))
    assert result["systems"][0]["metrics"]["accuracy"] == 0.3
    assert any("cannot know what it was trained on" in note for note in result["notes"])


def test_imported_predictions_are_not_deleted_under_their_experiment(lab, dataset, on_split):
    refusal = lab.request("DELETE", f"/api/v1/datasets/{dataset}", params={"feature": "odds"})
    assert refusal.status_code == 409


def test_a_real_submission_gets_its_official_scores(lab, humor, real_data):
    humor("datasets", "fetch", "semeval2021", "--data", real_data / "semeval2021")
    humor("features", "import", "semeval2021", real_data / "submissions" / "semeval2021_submission.csv")
    targets = ["label", "rating", "extra.humor_controversy", "extra.offense_rating"]
    system = given("entry", ["is_humor", "humor_rating", "humor_controversy", "offense_rating"], targets=targets)
    scores = lab.run(samples.spec("semeval2021", system, **samples.SPLITS, controls=False))["systems"][0]["metrics"]
    humor("datasets", "delete", "semeval2021", "--cascade")
    official = {"f1": 0.932134096484, "rmse": 0.56526220444, "f1_humor_controversy": 0.542222222222}
    official["rmse_offense_rating"] = 0.527775518407
    assert {name: scores[name] for name in official} == pytest.approx(official, abs=1e-9)


def test_the_result_shows_what_each_fold_chose(lab, on_folds, on_split):
    choices = on_folds["by_name"][ODD]["choices"]
    assert [(choice["fold"], choice["compared_on"]) for choice in choices] == [(0, "folds"), (1, "folds"), (2, "folds")]
    tried = lab.sql("select * from lab.searches where experiment = %s order by fold", on_folds["experiment"])
    assert [trial.settings for trial in tried if trial.chosen] == [choice["settings"] for choice in choices]
    assert len(tried) == 6
    assert on_split["by_name"][ODD]["choices"][0]["compared_on"] == "dev"


def test_a_stack_on_the_development_rows_cannot_reuse_those_on_which_its_member_was_searched(lab, dataset):
    systems = [
        linear("a", search={"C": [1, 2]}),
        {"name": "stack", "method": "stack", "members": ["a"], "fit_on": "dev"},
    ]
    spec = samples.spec(dataset, *systems, **samples.SPLITS, dev_fraction=0.2)
    assert "fit on the development examples" in lab.request("POST", "/api/v1/experiments", json=spec).text


@pytest.mark.parametrize("protocol", ["on_split", "on_folds"])
def test_a_planted_feature_ranks_first_and_the_noises_interval_holds_0(lab, protocol, request):
    experiment = request.getfixturevalue(protocol)["experiment"]
    useful, noise = lab.sql("select * from lab.importances where experiment = %s order by importance desc", experiment)
    assert (useful.feature, noise.feature) == ("extra.useful", "extra.noise")
    assert useful.low > 0
    assert noise.low < 0 < noise.high


def test_the_strongest_terms_are_mostly_the_planted_words(lab, on_folds):
    query = """select term from lab.terms where (experiment, system, of_class, unit) = (%s, %s, %s, 'words')
        group by 1 order by sum(weight) desc limit 8"""
    for name, words in {"joke": samples.SILLY, "non-joke": samples.SOBER}.items():
        terms = lab.sql(query, on_folds["experiment"], "tfidf (train_fraction=1)", name)
        assert sum(not set(term.split()).isdisjoint(words) for (term,) in terms) > 4, terms


def test_a_sweep_of_train_fraction_is_a_learning_curve(lab, on_folds):
    query = "select * from lab.learning_curves where experiment = %s and metric = 'accuracy' order by train_fraction"
    small, whole = lab.sql(query, on_folds["experiment"])
    assert (small.curve, whole.curve, whole.runs) == ("tfidf", "tfidf", 3)
    assert (small.training_rows, whole.training_rows) == pytest.approx((26.7, 266.7), abs=1)
    assert small.value < whole.value == pytest.approx(on_folds["by_name"][whole.system]["metrics"]["accuracy"])


def test_the_curves_are_scikit_learns(lab, on_split):
    where = f"where (experiment, system, split) = ({on_split['experiment']}, 'chance', 'test')"
    gold, chance = np.array(lab.sql(f"select gold, probability from lab.predictions {where}")).T
    curve = lab.sql(
        f"select false_positive_rate, recall, precision from lab.roc_curves {where} order by threshold desc"
    )
    rates, recalls, _ = metrics.roc_curve(gold, chance, drop_intermediate=False)
    precisions = metrics.precision_recall_curve(gold, chance)[0][-2::-1]
    np.testing.assert_allclose(curve, np.column_stack([rates[1:], recalls[1:], precisions]))
    bins = np.array(lab.sql(f"select examples, probability, share_positive from lab.calibration {where}"))
    assert bins[:, 0] @ bins[:, 1:] == pytest.approx([chance.sum(), gold.sum()])
    page = lab.request("GET", f"/experiments/{on_split['experiment']}/analyses").text
    assert f"chance, AUC {metrics.roc_auc_score(gold, chance):.3f}" in page
    assert f"chance, AP {metrics.average_precision_score(gold, chance):.3f}" in page
    assert "<b>$x$" not in page


def test_figures_are_files_in_which_names_stay_text(lab, humor, on_folds, tmp_path):
    humor("experiments", "figures", on_folds["experiment"], tmp_path, "--format", "svg")
    kinds = {path.name.partition("-")[0] for path in tmp_path.iterdir()}
    assert kinds == {"scores", "importance", "learning", "roc", "precision", "calibration", "terms"}
    assert ODD in ElementTree.parse(tmp_path / "scores-accuracy.svg").getroot().itertext()
    pdf = lab.request("GET", f"/experiments/{on_folds['experiment']}/figures/roc-label.pdf").content
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf


ROUTES = ("searches", "unanswered", "importances", "terms", "learning-curves", "roc-curves", "calibration")


def test_a_study_carries_all_that_the_api_lists_and_a_deletion_takes_it(lab, client, on_split, on_folds, tmp_path):
    def listed(experiment):
        found = {route: lab.api("GET", f"/experiments/{experiment}/{route}")["items"] for route in ROUTES}
        ids = {"experiment": 0, "example_id": 0, "test_dataset": ""}
        # A mean's last digit depends on the order of its rows.
        rounded = json.loads(json.dumps(found), parse_float=lambda text: round(float(text), 9))
        return {route: [row | ids for row in rows] for route, rows in rounded.items()}

    filled = set()
    for result in (on_split, on_folds):
        file = client.experiment(result["experiment"]).export(tmp_path / "study.zip", with_data=True)
        copy, ours = client.import_study(file, name=f"copy-of-{result['dataset']}"), listed(result["experiment"])
        assert listed(copy.id) == ours
        assert [note for note in copy.notes if note != NOTE] == result["notes"]
        filled |= {route for route, rows in ours.items() if rows}
        copy.delete()
        for table in ("trials", "gaps", "terms", "feature_losses", "importances"):
            assert not lab.private(f"select 1 from {table} where experiment_id = %s", copy.id)
    assert filled == set(ROUTES)


def test_the_client_saves_figures_and_returns_a_table(client, on_split, tmp_path):
    paths = client.experiment(on_split["experiment"]).save_figures(tmp_path, ["mine"], format="svg")
    assert [path.name.partition("-")[0] for path in paths] == ["scores", "scores"]
    text = client.paper_table([on_split["experiment"]], ["accuracy"], ["chance", "mine"], digits=2, spread="interval")
    assert text.index("chance &") < text.index(r"mine & $0.30 {\scriptstyle\;[0.21, 0.39]}$")
    assert "System & Accuracy & Accuracy, kind " in client.paper_table([on_split["experiment"]])
    with pytest.raises(HumorError, match="no system 'nobody'"):
        client.paper_table([on_split["experiment"]], systems=["nobody"])


@pytest.fixture(scope="module")
def table(lab, on_split, on_folds):
    chosen = {"id": [on_split["experiment"], on_folds["experiment"]], "metric": ["accuracy", "f1"]}
    assert "A table for a paper" in lab.request("GET", "/table", params=chosen).text
    return lab.request("GET", "/table", params=chosen | {"download": "tex"}).content.decode()


def test_a_table_has_the_best_in_bold_marks_and_its_protocols(table, on_split):
    rows = {row.split(" & ")[0]: row.split(" & ")[1:] for row in table.splitlines() if row.endswith(r"\\")}
    best = max(system["metrics"].get("accuracy", 0) for system in on_split["systems"])
    bold = {re.search(r"mathbf\{(.*?)\}", cells[0])[1] for cells in rows.values() if "mathbf" in cells[0]}
    assert bold == {f"{best:.3f}"}
    assert rows["mine"][0] == "$0.300$"
    assert rows["mine"][2] == "--"
    assert "guess" not in rows
    assert r"\dagger" in rows["chance"][0]
    for words in ("tested on the split test (100 examples)", "3-fold cross-validation", "than mine", "made elsewhere"):
        assert words in table


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the path")
def test_the_table_compiles(table, tmp_path):
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\setlength{\textwidth}{455pt}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{table}\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout.decode()
    assert b"Overfull" not in done.stdout
    assert r"a\_b 50\% \&" in table


def test_a_stored_answer_is_replaced_only_if_it_is_an_earlier_releases_empty_text(lab):
    store = prompt_answers.StoredAnswers()
    store.put({"was empty": "", "was given": "Yes"})
    store.put({"was empty": {"text": "No"}, "was given": {"text": "No"}, "too long": None})
    expected = {"was empty": {"text": "No"}, "was given": "Yes", "too long": None}
    assert store.get(list(expected)) == expected


def test_a_servers_answers_are_paid_for_once_and_its_key_is_kept_nowhere(lab, dataset, found, prompt_server):
    prompt_server.requests.clear()
    prompt_server.reply = lambda prompt: "Hmm" if found[5]["text"] in prompt else stand_in.by_last_word(prompt)
    system = {"name": "asked", "method": "prompt", "server": True, "model": "any:8b"}
    spec = samples.spec(dataset, system, seeds=(0, 1), folds=2, controls=False)
    submitted = lab.api("POST", "/experiments", json=spec)
    assert any("up to 400 calls" in note for note in submitted["notes"])
    assert lab.wait(submitted["experiment"]) == "done"
    (row,) = (result := lab.api("GET", f"/experiments/{submitted['experiment']}"))["systems"]
    assert (len(prompt_server.requests), row["unanswered"]) == (400, 1)
    queues = "select distinct queue from store.jobs where kind = 'fit' and experiment_id = %s"
    assert lab.private(queues, submitted["experiment"]) == [("cpu",)]
    assert row["metrics"]["accuracy"] > 0.85
    assert any("the reply was 'Hmm'" in note for note in result["notes"])
    archive = zipfile.ZipFile(io.BytesIO(lab.request("GET", f"/experiments/{submitted['experiment']}/export").content))
    assert not any(b"Hmm" in archive.read(name) for name in archive.namelist())
    assert {request["bearer"] for request in prompt_server.requests} == {f"Bearer {stand_in.KEY}"}
    tables = lab.private("select tablename from pg_tables where schemaname = 'store'")
    query = "select 1 from store.{} t where strpos(t::text, %s) > 0"
    assert [name for (name,) in tables if lab.private(query.format(name), stand_in.KEY)] == []
    kept = [path for name in ("logs", "run", "storage") for path in (lab.home / name).rglob("*") if path.is_file()]
    assert not [path for path in kept if path.stat().st_size < 10**7 and stand_in.KEY.encode() in path.read_bytes()]

"""Freeze a release: fill a small lab with its `humor` command, and record what the lab answers.

    python -m tests.releases.freeze PATH/TO/humor tests/releases/NAME

The folder gets the lab's backup as `lab.tar.xz`, one of its studies as `study.zip`, and `record.json.xz` with:

    uploads      The files of queued jobs. The backups of the first two releases leave them out.
    stored       The answer to each question before any worker starts.
    predictions  What each system predicts for the file `new_rows`, by "EXPERIMENT SYSTEM".
    retried      The failed and the cancelled experiment.
    finished     The answer to each question once those are retried and all queued work is done.
    study        The result, scores and predictions of the study's experiment. The first release had no studies.

A question is a command or a route, as `ask` reads it. The tests ask today's code the same questions.
"""

import json
import lzma
import shlex
import sys
import tempfile
from pathlib import Path

import tomlkit

from tests import samples
from tests.labs import Lab, until
from tests.samples import SPLITS, TFIDF, spec, svm

BACKUP, RECORD, STUDY = "lab.tar.xz", "record.json.xz", "study.zip"
FOLDS, TRAINED, BORROWING, CLASSES, IMPORTED, FAILED, CANCELLED, QUEUED = EXPERIMENTS = range(1, 9)
SAVED_MODELS = [
    (FOLDS, "svm"),
    *((TRAINED, system) for system in ("svm", "bert", "tfidf", "corrected", "average", "stack", "Best cue")),
    (BORROWING, "stack"),
    (CLASSES, "tfidf"),
]
NOT_YET_REFIT = [(FOLDS, "tfidf")]
VIEWS = """datasets examples features example_features token_scores experiments scores predictions folds slices curves
    near_duplicates searches unanswered importances terms learning_curves roc_curves calibration"""
DERIVED = """select *, case when label = 1 then '["silly", "short"]' else '["short"]' end::jsonb as tags
    from lab.examples where dataset = 'texts' order by example_id"""


def ask(lab, run, question):
    """The answer to "GET /route" or "humor command". `run` runs a command, and returns its JSON."""
    kind, *words = shlex.split(question)
    return lab.api("GET", *words) if kind == "GET" else run(*words)


def predict(run, name, file):
    experiment, _, system = name.partition(" ")
    return run("predict", experiment, file, "--system", system)


def finish(lab, run, retried):
    for experiment in retried:
        run("experiments", "retry", experiment, "--no-wait")
    until(lambda: not lab.sql("select 1 from lab.jobs where state in ('queued', 'running')"))


def rows(count, seed=0):
    """Most jokes end with an exclamation mark, so that Best cue has a real cue. `hint` is a feature to import."""
    found = samples.rows(count, seed)
    for at, row in enumerate(found):
        if row["label"] and at % 7:
            row["text"] = row["text"].removesuffix(".") + "!"
        row["hint"] = row["label"] + at % 5 / 3
    return found


def write(path, content):
    path.write_bytes(samples.as_csv(content) if isinstance(content, list) else tomlkit.dumps(content).encode())
    return path


def save_tiny_bert(folder):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "!", *samples.SILLY, *samples.SOBER, *samples.FILLER]
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=32, **sizes)).save_pretrained(folder)
    BertTokenizer(vocab={token: at for at, token in enumerate(tokens)}).save_pretrained(folder)


def add_datasets(lab, scratch):
    texts = samples.with_splits(rows(120))
    hints = [{"id": row["id"], "hint": row.pop("hint")} for row in texts]
    lab.humor("datasets", "import", write(scratch / "texts.csv", texts), "--name", "texts")
    lab.humor("features", "import", "texts", write(scratch / "hints.csv", hints))
    lab.humor("datasets", "pair", "texts", "--name", "pairs", "--rule", "last-sentence", "--split", "test")
    lab.humor("features", "compute", "pairs", "--only", "surprisal,alliteration,letters")
    lab.humor("datasets", "derive", "derived", "--sql", DERIVED, "--deduplicate")
    reposts = [row | {"text": row["text"].upper(), "split": "reposts"} for row in texts[:4]]
    lab.humor("datasets", "import", write(scratch / "reposts.csv", reposts), "--name", "derived")


def add_finished_experiments(lab, scratch):
    claims = [
        {"text": "Words beat a guess", "system": "tfidf", "beats": ["Majority"]},
        {"text": "Jokes have higher hints", "feature": "hint"},
    ]
    folds = spec("texts", svm("letters", "hint", standardize=True), TFIDF, folds=4, splits=["train"])
    lab.humor("run", write(scratch / "spec.toml", folds | {"name": "folds", "claims": claims}))

    both, members = {"targets": ["label", "rating"]}, {"members": ["bert", "tfidf"]}
    systems = [
        svm("letters", "alliteration", "extra.votes"),
        TFIDF | both,
        samples.bert(model="", epochs=12, learning_rate=1e-2, freeze_embeddings=False, precision="float32", **both),
        {"name": "corrected", "method": "corrected", "members": ["bert"], "tune": True},
        {"name": "average", "method": "average", **members, **both},
        {"name": "stack", "method": "stack", "tune_threshold": True, "cues": True, **members, **both},
    ]
    trained = spec("texts", *systems, **SPLITS, dev_fraction=0.3, zero_fill=True, test_on=["pairs"])
    # The folder is gone before anything is recorded, so no answer can depend on it.
    with tempfile.TemporaryDirectory(prefix="tiny-bert-") as folder:
        save_tiny_bert(folder)
        systems[2]["model"] = folder
        lab.humor("run", write(scratch / "spec.toml", trained | {"name": "trained", "claims": claims[:1]}))

    earlier = [{"system": system, "experiment": TRAINED} for system in ("svm", "tfidf")]
    stack = {"name": "stack", "method": "stack", "members": earlier}
    borrowing = spec("texts", stack, **SPLITS, dev_fraction=0.3, controls=False)
    lab.humor("run", write(scratch / "spec.toml", borrowing | {"name": "borrowing"}))


def add_study(lab, scratch):
    """An experiment on classes and sets, with a search and a learning curve. It is exported, and imported again."""
    systems = [
        svm("hint", "letters", name="searched", search={"C": [0.1, 1]}),
        TFIDF | {"name": "curve", "sweep": {"train_fraction": [0.5, 1]}},
        TFIDF | {"targets": ["extra.source", "extra.tags"]},
    ]
    classes = spec("derived", *systems, **SPLITS, controls=False)
    lab.humor("run", write(scratch / "spec.toml", classes | {"name": "classes"}))
    lab.humor("experiments", "export", BORROWING, "--with-data", "-o", scratch / STUDY)
    lab.humor("experiments", "export", CLASSES, "--with-data", "-o", scratch / "classes.zip")
    lab.humor("experiments", "import", scratch / "classes.zip", "--name", "theirs")


def study_answers(run, experiment):
    """What an experiment says in any lab, which is all but its ids."""
    result = run("experiments", "show", experiment)
    predictions = f"""select system, seed, target, e.dataset, e.split, row_number, gold, predicted
        from lab.predictions join lab.examples e using (example_id) where experiment = {experiment}"""
    scores = f"select to_jsonb(s) - 'experiment' as score from lab.scores s where experiment = {experiment}"
    return {
        "result": {key: result[key] for key in ("name", "dataset", "state", "systems", "summary", "leaks_by_dataset")},
        "scores": run("sql", f"{scores} order by s"),
        "predictions": run("sql", f"{predictions} order by 1, 2, 3, 4, 5, 6"),
    }


def add_failed_experiment(lab, scratch):
    """It fails because these workers' plugin is out of order, so a retry on others succeeds."""
    raw = spec("texts", svm({"name": "letters", "tag": "failed"}), TFIDF, **SPLITS, controls=False)
    lab.humor("run", write(scratch / "spec.toml", raw | {"name": "failed"}), "--no-wait")
    lab.environment["PROBES_OUT_OF_ORDER"] = "yes"
    lab.up()
    del lab.environment["PROBES_OUT_OF_ORDER"]
    assert lab.wait(FAILED) == "failed"
    lab.humor("down")


def add_waiting_work(lab):
    """Returns the ids of the queued jobs that are no part of an experiment."""
    cancelled = spec("pairs", svm({"name": "letters", "tag": "cancelled"}), seeds=(0, 1), folds=2, controls=False)
    lab.api("POST", f"/experiments/{lab.submit(cancelled | {'name': 'cancelled'})}/cancel")
    stack = {"name": "stack", "method": "stack", "members": ["svm", "tfidf"]}
    queued = spec("texts", svm({"name": "letters", "tag": "queued"}, "hint"), TFIDF, stack, **SPLITS, dev_fraction=0.3)
    assert lab.submit(queued | {"name": "queued"}) == QUEUED
    file = {"file": ("late.csv", samples.as_csv(rows(12, seed=2)))}
    importing = lab.api("POST", "/datasets", data={"name": "late", "split": "extra", "group": "source"}, files=file)
    pairing = lab.api("POST", "/datasets/texts/pairs", json={"name": "clauses", "rule": "last-clause"})
    query = "select source_id, text, label from lab.examples where dataset = 'texts' order by example_id limit 10"
    deriving = lab.api("POST", "/derivations", json={"name": "few", "sql": query})
    searching = lab.api("POST", "/datasets/derived/near-duplicates")
    file = {"file": ("more.csv", samples.as_csv([{"id": row["id"], "more": row["votes"]} for row in rows(120)]))}
    features = lab.api("POST", "/datasets/texts/feature-files", files=file)
    return [job["job"] for job in (importing, pairing, deriving, searching, features)]


def select(query):
    return f"humor sql {shlex.quote(query)}"


def stored_questions(lab):
    yield from ("humor datasets list", "humor experiments list", "GET /datasets", "GET /experiments")
    yield from ("GET /jobs?limit=1000", f"humor experiments compare {FOLDS} {TRAINED}")
    yield from (f"humor experiments slices {experiment}" for experiment in (FOLDS, TRAINED))
    yield from (f"humor experiments show {TRAINED} --reference tfidf", f"GET /experiments/{TRAINED}?reference=tfidf")
    for name in ("texts", "pairs", "derived", "theirs"):
        yield from (f"humor datasets show {name}", f"GET /datasets/{name}", f"GET /datasets/{name}/examples?limit=20")
    for experiment in EXPERIMENTS:
        yield f"humor experiments show {experiment}"
        yield from (
            f"GET /experiments/{experiment}{part}" for part in ("", "/scores?limit=50", "/predictions?limit=50")
        )
    yield from (f"GET /jobs/{row.job}" for row in lab.sql("select job from lab.jobs order by job"))
    yield from (select(f"select * from lab.{view} v order by v") for view in [*VIEWS.split(), "jobs"])


def finished_questions(jobs):
    yield from (f"GET /jobs/{job}" for job in jobs)
    for experiment in (FAILED, CANCELLED, QUEUED):
        yield f"GET /experiments/{experiment}"
        for view in ("scores", "predictions", "slices"):
            yield select(f"select * from lab.{view} v where experiment = {experiment} order by v")
    # The jobs run side by side, so their examples' ids are left out.
    columns = "dataset, split, row_number, source_id, group_id, text, setup, punchline, label, rating, extra"
    yield select(f"select {columns} from lab.examples where dataset in ('late', 'clauses', 'few') order by 1, 2, 3")
    yield "humor features compute pairs --only alliteration,letters"


def freeze(lab, scratch, target):
    new_rows = write(scratch / "new.csv", rows(8, seed=1))
    lab.up()
    add_datasets(lab, scratch)
    add_finished_experiments(lab, scratch)
    predict(lab.json, f"{FOLDS} svm", new_rows)  # a cross-validated system has a model once it has predicted
    add_study(lab, scratch)
    lab.humor("down")
    add_failed_experiment(lab, scratch)

    with lab.without_workers():
        lab.connect_reader()
        jobs = add_waiting_work(lab)
        lab.humor("db", "backup", scratch / "lab.tar")
        storage = lab.home / "storage"
        uploads = [path for path in (storage / "uploads").rglob("*") if path.is_file()]
        record = {
            "uploads": {str(path.relative_to(storage)): path.read_bytes().decode() for path in uploads},
            "stored": {question: ask(lab, lab.json, question) for question in stored_questions(lab)},
            "new_rows": new_rows.read_text(),
            "retried": [FAILED, CANCELLED],
        }
    lab.up()
    finish(lab, lab.json, record["retried"])
    assert {lab.state(experiment) for experiment in EXPERIMENTS} == {"done"}
    record["finished"] = {question: ask(lab, lab.json, question) for question in finished_questions(jobs)}
    names = [f"{experiment} {system}" for experiment, system in SAVED_MODELS + NOT_YET_REFIT]
    record["predictions"] = {name: predict(lab.json, name, new_rows) for name in names}
    record["study"] = study_answers(lab.json, BORROWING)

    target.mkdir(parents=True, exist_ok=True)
    (target / STUDY).write_bytes((scratch / STUDY).read_bytes())
    (target / BACKUP).write_bytes(lzma.compress((scratch / "lab.tar").read_bytes()))
    (target / RECORD).write_bytes(lzma.compress(json.dumps(record).encode()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with Lab(executable=sys.argv[1]) as released, tempfile.TemporaryDirectory() as folder:
        freeze(released, Path(folder), Path(sys.argv[2]))

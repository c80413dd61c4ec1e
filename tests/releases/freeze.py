"""Freeze a release: fill a small lab with its `humor` command, and record what the lab answers.

    python -m tests.releases.freeze PATH/TO/humor tests/releases/NAME

The folder gets `lab.tar.xz`, which is the lab's backup, and `record.json.xz`, whose keys are:

    uploads      The files of queued imports, which a backup leaves out and a lab that is upgraded in place keeps.
    stored       The answer to each question before any worker starts.
    predictions  What each system predicts for the file `new_rows`, by "EXPERIMENT SYSTEM".
    retried      The failed and the cancelled experiment.
    finished     The answer to each question once those are retried and all queued work is done.

A question is a command or a route, as `ask` reads it. The tests ask today's code the same questions.
"""

import json
import lzma
import shlex
import sys
import tempfile
from pathlib import Path

import tomli_w

from tests import samples
from tests.labs import Lab, until
from tests.samples import SPLITS, TFIDF, spec, svm

BACKUP, RECORD = "lab.tar.xz", "record.json.xz"
FOLDS, TRAINED, BORROWING, FAILED, CANCELLED, QUEUED = EXPERIMENTS = range(1, 7)
SAVED_MODELS = [
    (FOLDS, "svm"),
    *((TRAINED, system) for system in ("svm", "bert", "tfidf", "corrected", "average", "stack", "Best cue")),
    (BORROWING, "stack"),
]
NOT_YET_REFIT = [(FOLDS, "tfidf")]
VIEWS = "datasets examples features example_features token_scores experiments scores predictions folds slices curves"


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
    path.write_bytes(samples.as_csv(content) if isinstance(content, list) else tomli_w.dumps(content).encode())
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


def add_failed_experiment(lab, scratch):
    """It fails because the workers lack the plugin, so a retry on workers that have it succeeds."""
    raw = spec("texts", svm({"name": "letters", "tag": "failed"}), TFIDF, **SPLITS, controls=False)
    lab.humor("run", write(scratch / "spec.toml", raw | {"name": "failed"}), "--no-wait")
    plugins = lab.environment.pop("PYTHONPATH")
    lab.up()
    lab.environment["PYTHONPATH"] = plugins
    assert lab.wait(FAILED) == "failed"
    lab.humor("down")


def add_waiting_work(lab):
    """Returns the ids of the queued import and pairing."""
    cancelled = spec("pairs", svm({"name": "letters", "tag": "cancelled"}), seeds=(0, 1), folds=2, controls=False)
    lab.api("POST", f"/experiments/{lab.submit(cancelled | {'name': 'cancelled'})}/cancel")
    stack = {"name": "stack", "method": "stack", "members": ["svm", "tfidf"]}
    queued = spec("texts", svm({"name": "letters", "tag": "queued"}, "hint"), TFIDF, stack, **SPLITS, dev_fraction=0.3)
    assert lab.submit(queued | {"name": "queued"}) == QUEUED
    file = {"file": ("late.csv", samples.as_csv(rows(12, seed=2)))}
    importing = lab.api("POST", "/datasets", data={"name": "late", "split": "extra", "group": "source"}, files=file)
    pairing = lab.api("POST", "/datasets/texts/pairs", json={"name": "clauses", "rule": "last-clause"})
    return importing["job"], pairing["job"]


def select(query):
    return f"humor sql {shlex.quote(query)}"


def stored_questions(lab):
    yield from ("humor datasets list", "humor experiments list", "GET /datasets", "GET /experiments")
    yield from ("GET /jobs?limit=1000", f"humor experiments compare {FOLDS} {TRAINED}")
    yield from (f"humor experiments slices {experiment}" for experiment in (FOLDS, TRAINED))
    yield from (f"humor experiments show {TRAINED} --reference tfidf", f"GET /experiments/{TRAINED}?reference=tfidf")
    for name in ("texts", "pairs"):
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
    # The two jobs run side by side, so their examples' ids are left out.
    columns = "dataset, split, row_number, source_id, group_id, text, setup, punchline, label, rating, extra"
    yield select(f"select {columns} from lab.examples where dataset in ('late', 'clauses') order by 1, 2, 3")
    yield "humor features compute pairs --only alliteration,letters"


def freeze(lab, scratch, target):
    new_rows = write(scratch / "new.csv", rows(8, seed=1))
    lab.up()
    add_datasets(lab, scratch)
    add_finished_experiments(lab, scratch)
    predict(lab.json, f"{FOLDS} svm", new_rows)  # a cross-validated system has a model once it has predicted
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

    target.mkdir(parents=True, exist_ok=True)
    (target / BACKUP).write_bytes(lzma.compress((scratch / "lab.tar").read_bytes()))
    (target / RECORD).write_bytes(lzma.compress(json.dumps(record).encode()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with Lab(executable=sys.argv[1]) as own, tempfile.TemporaryDirectory() as folder:
        freeze(own, Path(folder), Path(sys.argv[2]))

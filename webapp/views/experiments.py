"""Queueing and managing experiments."""

import uuid
from typing import Any

import tomli_w
from flask import Blueprint, flash, redirect, render_template, request, url_for
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import HumorError, NotFound, SpecError
from humor_core.base.records import Raw, digest
from humor_core.lab import datasets, experiments
from humor_core.lab.experiments import deleting, recipes, renaming, submission, targeting
from humor_core.lab.features import pins
from humor_core.lab.jobs import workers
from humor_core.lab.store import db
from humor_core.specs import catalog
from webapp import pages, spec_form

views = Blueprint("experiments", __name__)

PAGE_ROWS = 50
ACTS_ON = {"cancel": ("queued", "running"), "retry": ("failed", "cancelled")}


@views.get("/experiments")
def index() -> Any:
    with db.transaction() as session:
        found = experiments.listing(session, PAGE_ROWS + 1, (pages.page_number() - 1) * PAGE_ROWS)
    return render_template("experiments.html", experiments=found[:PAGE_ROWS], more=len(found) > PAGE_ROWS)


@views.get("/experiments/new")
def new() -> Any:
    with db.transaction() as session:
        if clone := request.args.get("clone", type=int):
            raw = experiments.get(session, clone).spec
        elif preset := request.args.get("preset"):
            raw = specs.read_toml(recipes.spec_text(preset))
        else:
            raw = _first_spec(session, request.args.get("dataset"))
    return _form(raw)


def _first_spec(session: Session, name: str | None) -> Raw:
    """A starting point that suits the dataset."""
    described = datasets.describe_all(session)
    dataset = next((own for own in described if own.name == name), described[0] if described else None)
    system: Raw = {"name": "U+S", "method": "svm", "features": ["uncertainty", "surprisal"]}
    if dataset and not dataset.with_setup:
        system = {"name": "TF-IDF", "method": "tfidf"}
    if dataset and dataset.rated and not 0 < dataset.humorous < dataset.labelled:
        system["targets"] = ["rating"]
    elif dataset and not dataset.labelled and (classes := targeting.column_of_classes(session, dataset.name)):
        system["targets"] = [classes]
    has_test = dataset and {"train", "test"} <= {split.split for split in dataset.splits}
    evaluation = {"train": "train", "test": "test"} if has_test else {}
    return {
        "name": "untitled",
        "dataset": dataset.name if dataset else "",
        "evaluation": evaluation,
        "systems": [system],
    }


@views.post("/experiments/new")
def edit() -> Any:
    """Every button of the form comes here."""
    raw, (action, _, argument) = spec_form.read(request.form), request.form.get("action", "queue").partition(":")
    try:
        if (vectors := request.files.get("vector_file")) and vectors.filename:
            with db.transaction() as session:
                pinned = pins.add_vectors(session, vectors.stream, vectors.filename)
            for system in raw["systems"]:
                specs.set_option(system, "vectors", pinned)
        if action == "add":
            spec_form.add_system(raw, request.form.get("new_method", "svm"))
            return _form(raw, opened=len(raw["systems"]) - 1)
        if action == "remove" and argument in map(str, range(len(raw["systems"]))):
            spec_form.remove_system(raw, int(argument))
        elif action == "paste":
            pasted = specs.read_toml(request.form.get("toml", ""))
            specs.parse(pasted)
            raw = pasted
        elif action == "download":
            return pages.download("spec.toml", iter([tomli_w.dumps(raw).encode()]))
        elif action == "queue":
            return _queue(raw, request.form.get("key", "")[:32] or None)
    except SpecError as error:
        return _form(raw, error.problems, pasted=action == "paste")
    except HumorError as error:
        return _form(raw, {"": str(error)})
    return _form(raw)


def _queue(raw: Raw, key: str | None) -> Any:
    # The key covers the spec too, so that going back, changing it and submitting again is no double click.
    key = key and f"{key}:{digest(tomli_w.dumps(raw))}"
    with db.transaction() as session:
        if datasets.find(session, raw["dataset"]) is None and (recipe := recipes.by_dataset().get(raw["dataset"])):
            return pages.to_job(recipes.request(session, recipe, raw, key=key))
        experiment = submission.submit(session, raw, request_key=key)
    return redirect(url_for("results.show", experiment_id=experiment.id))


def _form(raw: Raw, problems: dict[str, str] | None = None, *, opened: int | None = None, pasted: bool = False) -> Any:
    with db.transaction() as session:
        return render_template(
            "experiment_form.html",
            raw=raw,
            problems=problems or {},
            opened=opened,
            pasted=request.form.get("toml") if pasted else None,
            toml=tomli_w.dumps(raw),
            datasets=datasets.describe_all(session),
            fetchable=recipes.by_dataset(),
            recipes=recipes.RECIPES,
            methods=catalog.methods(),
            spec_form=spec_form,
            evaluation=spec_form.inputs(specs.Evaluation),
            vector_files=pins.vector_files(session),
            has_gpu=workers.has_gpu(session),
            key=uuid.uuid4().hex,
        )


@views.post("/experiments/<int:experiment_id>/<any(cancel, retry):action>")
def act(experiment_id: int, action: str) -> Any:
    try:
        with db.transaction() as session:
            (experiments.cancel if action == "cancel" else submission.retry)(session, experiment_id)
    except HumorError:
        # After a second click there is nothing left to do, and the experiment's page shows its state.
        with db.transaction() as session:
            if experiments.state(session, experiment_id) in ACTS_ON[action]:
                raise
    return redirect(url_for("results.show", experiment_id=experiment_id))


@views.route("/experiments/<int:experiment_id>/rename", methods=["GET", "POST"])
def rename(experiment_id: int) -> Any:
    back = url_for("results.show", experiment_id=experiment_id)
    with db.transaction() as session:
        if request.method == "GET":
            name = experiments.plan_of(experiments.get(session, experiment_id)).name
            return render_template("rename.html", what=f"experiment {experiment_id}", name=name, back=back)
        renaming.rename_experiment(session, experiment_id, request.form.get("name", ""))
    return redirect(back)


@views.route("/experiments/<int:experiment_id>/delete", methods=["GET", "POST"])
def delete(experiment_id: int) -> Any:
    with db.transaction() as session:
        if request.method == "GET":
            users = deleting.with_users(session, [experiments.get(session, experiment_id).id])[1:]
            back = url_for("results.show", experiment_id=experiment_id)
            return render_template("delete.html", what=f"experiment {experiment_id}", users=users, back=back)
        try:
            deleting.delete_experiment(session, experiment_id, cascade="cascade" in request.form)
            message = f"Deleted experiment {experiment_id}."
        except NotFound:  # as after a second click
            message = f"Experiment {experiment_id} is gone."
    flash(message)
    return redirect(url_for(".index"))

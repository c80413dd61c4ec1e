"""Queueing and managing experiments."""

import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

from flask import Blueprint, flash, redirect, render_template, request, url_for
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import HumorError, NotFound, SpecError
from humor_core.lab import datasets, experiments
from humor_core.lab.experiments.submit import estimating, form_choices, recipes, spec_text, submission, validation
from humor_core.lab.features import pins
from humor_core.lab.jobs import repeats
from humor_core.lab.manage import deleting, renaming
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, Job
from humor_core.specs import parsing
from humor_core.specs.spec import MAX_CLAIMS
from webapp import confirmation, pages, queueing
from webapp.spec_form import editing, layout, reading, systems
from webapp.spec_form.available import Available
from webapp.spec_form.draft import Draft

views = Blueprint("experiments", __name__)

PAGE_ROWS = 50
ACTS_ON = {"cancel": ("queued", "running"), "retry": ("failed", "cancelled")}


@views.get("/experiments")
def index() -> Any:
    with db.transaction() as session:
        listed = experiments.listing(session, PAGE_ROWS + 1, (pages.page_number() - 1) * PAGE_ROWS)
    return render_template("experiments.html", experiments=listed[:PAGE_ROWS], more=len(listed) > PAGE_ROWS)


@views.get("/experiments/new")
def new() -> Any:
    """Show the experiment form, starting from an earlier experiment, a recipe, or the defaults for a dataset."""
    with db.transaction() as session:
        if clone := request.args.get("clone", type=int):
            draft = Draft(spec_text.of(session, experiments.get(session, clone)))
        elif preset := request.args.get("preset"):
            draft = Draft(specs.read_toml(recipes.toml_of(preset)))
        else:
            dataset = request.args.get("dataset") or _default_dataset(session)
            draft = editing.default_draft(form_choices.of(session, dataset))
    return _form(draft)


def _default_dataset(session: Session) -> str:
    return [*(dataset.name for dataset in datasets.describe_all(session)), *recipes.by_dataset()][0]


@views.post("/experiments/new")
def edit() -> Any:
    """Apply a posted form, and redraw it or queue its spec. Every button posts here, and with scripts every change."""
    action, _, argument = request.form.get("action", "queue").partition(":")
    with db.transaction() as session:
        draft = reading.read(request.form, partial(Available.load, session))
        _press(draft, action, argument, Available.load(session, draft.dataset))
    upload_problem = _take_vectors(draft)
    if action == "download" and not draft.rejected:
        return pages.download("spec.toml", iter([draft.toml.encode()]))
    problems: dict[str, str] = {}
    if action == "queue" and not draft.rejected and not upload_problem:
        try:
            return _queue(draft, anyway=argument == "anyway")
        except SpecError as error:
            problems = error.problems
        except HumorError as error:
            problems = {"": str(error)}
    return _form(
        draft,
        problems,
        thorough=action in ("queue", "check") or "thorough" in request.form,
        pressed=action,
        upload_problem=upload_problem,
    )


def _press(draft: Draft, action: str, argument: str, available: Available) -> None:
    """Apply a button that changes the draft. `argument` is a position, a kind of claim or a recipe's name."""
    listed = draft.claims if action == "unclaim" else draft.systems
    position = int(argument) if argument in map(str, range(len(listed))) else None
    if action == "add" and len(draft.systems) < parsing.MAX_SYSTEMS:
        editing.add_system(draft, request.form.get("new_method", ""), available.offer)
    elif action == "copy" and position is not None:
        editing.copy_system(draft, position)
    elif action == "remove" and position is not None:
        del draft.systems[position]
    elif action == "claim" and len(draft.claims) < MAX_CLAIMS:
        editing.add_claim(draft, argument, available)
    elif action == "unclaim" and position is not None:
        editing.remove_claim(draft, position)
    elif action == "preset":
        editing.replace(draft, specs.read_toml(recipes.toml_of(argument)))
    elif action == "undo":
        reading.undo(draft)


def _take_vectors(draft: Draft) -> str | None:
    """Give an uploaded file to each feature that reads word vectors. Returns what is wrong with it."""
    if (file := request.files.get("vector_file")) and file.filename:
        try:
            with db.transaction() as session:
                db.allow_slow_work(session)
                stored = pins.add_vectors(session, file.stream, file.filename)
        except HumorError as error:
            return f"“{file.filename}” was not taken. {error}"
        editing.use_vectors(draft, stored)
    return None


def _queue(draft: Draft, *, anyway: bool) -> Any:
    """Submit the draft. With `anyway`, a system whose model or resource cannot be had fails, and the others run."""
    raw, this_request = draft.raw, queueing.form_request(draft.spec_text)
    with db.transaction() as session:
        checked = validation.check(session, raw, against_data=False)
        if checked.problems and not (anyway and checked.only_unavailable):
            raise SpecError(checked.problems)
        if datasets.find(session, draft.dataset) is None and (recipe := recipes.by_dataset().get(draft.dataset)):
            return queueing.to_job(
                repeats.once(session, this_request, Job, lambda: recipes.request(session, recipe, raw))
            )
        if validation.is_large(session, raw):
            return queueing.to_job(
                repeats.once(session, this_request, Job, lambda: recipes.request_submission(session, raw))
            )
        submitted = repeats.once(session, this_request, Experiment, lambda: submission.submit(session, raw).id)
    return redirect(url_for("results.show", experiment_id=submitted))


def _form(
    draft: Draft,
    refused: Mapping[str, str] = {},
    *,
    thorough: bool = False,
    pressed: str | None = None,
    upload_problem: str | None = None,
) -> Any:
    """Draw the form, with the spec's problems or else those for which it was `refused`.

    A `thorough` check also asks the hub, and divides any data that is not large. It is repeated with each change
    until all is well.
    """
    with db.transaction() as session:
        available = Available.load(session, draft.dataset)
        if thorough:
            checked = validation.check(session, draft.raw, against_data=not validation.is_large(session, draft.raw))
        else:
            checked = validation.check_syntax(draft.raw)
        form, controls = layout.build(draft, available), list(draft.controls(available.offer).values())
        problems = checked.problems or refused
        return render_template(
            "experiment_form.html",
            draft=draft,
            form=form,
            faults=form.show(problems),
            thorough=thorough and bool(problems),
            may_go_on=checked.only_unavailable,
            pressed=pressed,
            spec=checked.spec,
            estimate=checked.spec and estimating.estimate(session, checked.spec, available.offer, controls),
            available=available,
            methods=systems.method_choices(draft, available),
            takes_vectors=systems.uses_vectors(draft),
            upload_problem=upload_problem,
            can_claim_feature="label" in available.offer.targets,
            recipes=recipes.RECIPES,
            aside=specs.write_toml(draft.aside),
            key=request.form.get("key") or uuid.uuid4().hex,
            clone=request.values.get("clone", type=int),
        )


@views.route("/experiments/<int:experiment_id>/rerun", methods=["GET", "POST"])
def rerun(experiment_id: int) -> Any:
    with db.transaction() as session:
        if request.method != "POST":
            experiment = experiments.get(session, experiment_id)
            shown = {"experiment_id": experiment_id, "name": experiment.name, "plan": experiments.plan_of(experiment)}
            return render_template("rerun.html", **shown)
        this_request = queueing.form_request()
        again = repeats.once(session, this_request, Experiment, lambda: submission.rerun(session, experiment_id).id)
    return redirect(url_for("results.show", experiment_id=again))


@views.post("/experiments/<int:experiment_id>/<any(cancel, retry):action>")
def act(experiment_id: int, action: str) -> Any:
    """Cancel or retry an experiment."""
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
        if request.method != "POST":
            name = experiments.get(session, experiment_id).name
            return render_template("rename.html", what=f"experiment {experiment_id}", name=name, back=back)
        renaming.rename_experiment(session, experiment_id, request.form.get("name", ""))
    return redirect(back)


@views.route("/experiments/<int:experiment_id>/delete", methods=["GET", "POST"])
def delete(experiment_id: int) -> Any:
    back = url_for("results.show", experiment_id=experiment_id)
    with db.transaction() as session:
        if request.method != "POST":
            return confirmation.page(deleting.scope_of_experiment(session, experiment_id), back)
        try:
            deleting.delete_experiment(session, experiment_id, **confirmation.given())
            flash(f"Deleted experiment {experiment_id}.")
        except deleting.ScopeChanged as change:
            return confirmation.page(deleting.scope_of_experiment(session, experiment_id), back, change=change)
        except NotFound:  # as after a second click
            flash(f"Experiment {experiment_id} is gone.")
    return redirect(url_for(".index"))

"""Datasets, their features and their examples."""

from typing import Any

from flask import Blueprint, flash, redirect, render_template, request, url_for

from humor_core.base.errors import HumorError
from humor_core.corpus.pairing import RULES
from humor_core.lab import datasets
from humor_core.lab.browsing import examples, overview
from humor_core.lab.datasets import pairing
from humor_core.lab.experiments import deleting
from humor_core.lab.features import computing, imported, pins
from humor_core.lab.jobs import progress, workers
from humor_core.lab.store import db
from humor_core.specs import catalog, validated
from webapp import charts, pages

views = Blueprint("datasets", __name__)


@views.get("/datasets")
def index() -> Any:
    with db.transaction() as session:
        return render_template("datasets.html", datasets=datasets.describe_all(session))


@views.get("/datasets/<name>")
def show(name: str) -> Any:
    arguments = request.args
    wanted = examples.Browse(
        search=arguments.get("q", "").strip()[:200],
        split=arguments.get("split", ""),
        label={"0": 0, "1": 1}.get(arguments.get("label", "")),
        sort=arguments.get("sort", ""),
        descending=arguments.get("order") == "desc",
        least=arguments.get("least", type=float),
        most=arguments.get("most", type=float),
        page=pages.page_number(),
    )
    with db.transaction() as session:
        dataset = datasets.get(session, name)
        sample, variants = overview.sample(session, dataset), overview.scalar_variants(session, dataset)
        page = examples.browse(session, dataset, variants, wanted)
        described = datasets.describe(session, dataset)
    return render_template(
        "dataset.html",
        dataset=described,
        sample=sample,
        feature_names=list(variants),
        page=page,
        wanted=wanted,
        rules=RULES,
    )


@views.get("/datasets/<name>/features")
def show_features(name: str) -> Any:
    with db.transaction() as session:
        dataset = datasets.get(session, name)
        sample, variants = overview.sample(session, dataset), overview.scalar_variants(session, dataset)
        outlook = progress.of_jobs(session, overview.feature_jobs(session, dataset, request.args.get("job", type=int)))
        described = overview.describe_features(session, dataset) if outlook.over else []
        scatter = None
        if outlook.over and {"uncertainty", "surprisal"} <= variants.keys():
            x, y = (sample.frame.feature(session, variants[own].id)[:, 0] for own in ("uncertainty", "surprisal"))
            scatter = charts.scatter(x, y, sample.frame.numbers("label"), ("uncertainty", "surprisal"))
        return render_template(
            "features.html",
            dataset=datasets.describe(session, dataset),
            sample=sample,
            outlook=outlook,
            features=described,
            scatter=scatter,
            catalog=catalog.features(),
            vector_files=pins.vector_files(session),
            has_gpu=workers.has_gpu(session),
        )


@views.post("/datasets/<name>/features")
def compute(name: str) -> Any:
    wanted = request.form.getlist("feature")
    if not wanted:
        raise HumorError("Tick at least one feature to compute.")
    with db.transaction() as session:
        options = {
            key: value for key in ("model", "precision", "vectors") if (value := request.form.get(key, "").strip())
        }
        if (vectors := request.files.get("vector_file")) and vectors.filename:
            options["vectors"] = pins.add_vectors(session, vectors.stream, vectors.filename)
        queued = computing.request(session, name, wanted, options)
    if not queued:
        flash("Every value was there already, so nothing was computed.")
    return redirect(url_for(".show_features", name=name, job=min(queued, default=None)))


@views.post("/datasets/<name>/feature-files")
def import_features(name: str) -> Any:
    with db.transaction() as session:
        return pages.to_job(imported.request(session, imported.FeatureFile(dataset=name, upload=pages.one_upload())))


@views.post("/datasets/<name>/pairs")
def pair(name: str) -> Any:
    form = request.form
    given = {"name": form.get("name", "").strip(), "rule": form.get("rule"), "seed": form.get("seed") or 0}
    with db.transaction() as session:
        wanted = validated(pairing.Pair, given | {"source": name, "balance": "balance" in form}, "")
        return pages.to_job(pairing.request(session, wanted))


@views.get("/datasets/<name>/export")
def export(name: str) -> Any:
    kind = pages.row_format()
    with db.transaction() as session:
        chunks = datasets.export(session, datasets.get(session, name), kind)
    return pages.download(f"{name}.{kind}", chunks)


@views.route("/datasets/<name>/delete", methods=["GET", "POST"])
def delete(name: str) -> Any:
    with db.transaction() as session:
        if request.method == "GET":
            users = deleting.users_of_dataset(session, datasets.get(session, name))
            return render_template(
                "delete.html", what=f"the dataset {name}", users=users, back=url_for(".show", name=name)
            )
        deleting.delete_dataset(session, name, cascade="cascade" in request.form)
    flash(f"Deleted {name}.")
    return redirect(url_for(".index"))


@views.get("/examples/<int:example_id>")
def example(example_id: int) -> Any:
    with db.transaction() as session:
        return render_template("example.html", details=examples.details(session, example_id))

"""Uploading files, and settling how to read them before they are imported."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import PurePath
from typing import Any

from flask import Blueprint, abort, current_app, redirect, render_template, request, url_for
from itsdangerous import BadSignature, URLSafeSerializer

from humor_core.base.errors import HumorError, NotFound
from humor_core.corpus import confined
from humor_core.corpus.columns import ROLES, ReadOptions
from humor_core.lab.datasets import importing
from humor_core.lab.store import db
from humor_core.lab.store.uploads import Upload, sources
from humor_core.specs import validated
from webapp import access, pages

views = Blueprint("uploads", __name__)

NO_COLUMN = "\t"
"""Stands for "" in a form, where an empty value asks for a guess."""


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], "uploads")


def preview_url(dataset: str, uploads: Sequence[Upload], options: ReadOptions) -> str:
    fields: dict[str, Any] = {f"label_{at}": upload.label for at, upload in enumerate(uploads)}
    for key, value in options.model_dump(exclude_defaults=True).items():
        fields[key] = str(value).lower() if isinstance(value, bool) else NO_COLUMN if value == "" else value
    files = _signer().dumps([upload.as_json() for upload in uploads])
    return url_for("uploads.preview", files=files, name=dataset, **fields)


@views.route("/upload", methods=["GET", "POST"])
def upload() -> Any:
    name = request.values.get("name") or None
    if request.method == "GET":
        return render_template("upload.html", name=name)
    uploads = pages.receive(request.files.getlist("file")) or abort(400, "Choose a file first.")
    address = preview_url(
        name or PurePath(uploads[0].name).name.partition(".")[0], uploads, ReadOptions.model_validate({})
    )
    return {"next": address} if access.wants_json() else redirect(address)


@views.route("/upload/preview", methods=["GET", "POST"])
def preview() -> Any:
    form = {key: values[-1] for key, values in request.values.lists()}
    try:
        uploads = [Upload.model_validate(own) for own in _signer().loads(form.get("files", ""))]
    except BadSignature:
        abort(400, "This link to an upload is damaged. Upload the files again.")
    for at, own in enumerate(uploads):
        own.label = {"0": 0, "1": 1}.get(form.get(f"label_{at}", ""))
    if form.get("action") == "classes":
        form |= {"label": NO_COLUMN, "positive": ""}
    given = {key: "" if form[key] == NO_COLUMN else form[key] for key in ReadOptions.model_fields if form.get(key)}
    clicked_import = form.get("action") == "import" and request.method == "POST"
    error, previews = None, []
    try:
        options = validated(ReadOptions, given, "")
        wanted = importing.Import(dataset=form.get("name", "").strip(), uploads=uploads, options=options)
        with suppress(NotFound), ExitStack() as stack:
            previews = confined.previews(sources(uploads, stack), options)
        if not previews or any(own.error for own in previews):
            # An import removes its uploads, so this may be a second click.
            with db.transaction() as session:
                if clicked_import and (job_id := importing.job_for(session, wanted)):
                    return pages.to_job(job_id)
        if not previews:
            raise NotFound("These files have been imported already, or are over a day old. Upload them again.")
        if clicked_import and not any(own.error for own in previews):
            with db.transaction() as session:
                return pages.to_job(importing.request(session, wanted))
    except HumorError as problem:
        error = str(problem)
    return render_template(
        "preview.html", form=form, uploads=uploads, previews=previews, error=error, roles=ROLES, no_column=NO_COLUMN
    )

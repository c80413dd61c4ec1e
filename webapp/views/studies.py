"""Downloading a study, and uploading one from another lab."""

import re
import tempfile
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, abort, render_template, request

from humor_core.corpus.formats import writing
from humor_core.lab.studies import exporting, importing
from webapp import pages, queueing

views = Blueprint("studies", __name__)


@views.get("/experiments/<int:experiment_id>/study")
def export(experiment_id: int) -> Any:
    def pieces() -> Iterator[bytes]:
        with tempfile.TemporaryFile() as file:
            exporting.write(experiment_id, file)
            yield from writing.contents(file)

    return pages.download(f"study-{experiment_id}-with-texts.zip", pieces())


@views.route("/studies", methods=["GET", "POST"])
def upload() -> Any:
    if request.method != "POST":
        return render_template("study.html")
    wanted = received(request.form.get("name", "").strip())
    return queueing.job_page(lambda session: importing.request(session, wanted))


def received(name: str | None) -> importing.StudyFile:
    file = request.files.get("file") or abort(400, "Choose a file first.")
    stored = importing.receive(file.stream, re.split(r"[/\\]", file.filename or "")[-1])
    return importing.StudyFile(upload=stored, name=name or None)

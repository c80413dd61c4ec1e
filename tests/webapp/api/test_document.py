"""Generated requests, right and wrong, to every route of the OpenAPI document."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def fuzz(lab, folder, *options, dataset=None, experiment=None):
    """With `dataset` and `experiment`, addresses name those, so that there are rows to check."""
    fixed = f'[parameters]\n"path.name" = "{dataset}"\n"path.id" = {experiment}\n' if dataset else ""
    (folder / "schemathesis.toml").write_text(fixed)
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{lab.url}/api/v1/openapi.json"),
        *("--header", f"Authorization: Bearer {lab.token}", "--checks", CHECKS, "--seed", "0"),
        *("--generation-database", "none", "--suppress-health-check", "all", "--request-timeout", "120", *options),
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_answers_fit_their_schemas(lab, trained, tmp_path):
    options = "--include-method", "GET", "--phases", "fuzzing", "--max-examples", "3", "--mode", "positive"
    fuzz(lab, tmp_path, *options, dataset=trained["dataset"], experiment=trained["experiment"])


@pytest.mark.parametrize("examples", [4, pytest.param(50, marks=pytest.mark.slow)])
def test_no_request_gets_a_server_error(new_lab, tmp_path, examples):
    """The lab has no workers, so nothing that is queued under a generated name is ever fetched or run."""
    with new_lab() as lab:
        lab.environment["HF_HUB_OFFLINE"] = "1"
        with lab.without_workers():
            phases = "examples,coverage,fuzzing" if examples > 4 else "examples,fuzzing"
            fuzz(lab, tmp_path, "--phases", phases, "--max-examples", str(examples))

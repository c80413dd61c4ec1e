import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

import click
import numpy as np
import pandas
import pytest

import humor_core
from humor_core import Prediction, Rows, specs
from humor_core.base.texts import Text
from humor_core.cli import humor
from humor_core.evaluation.targets import Binary
from humor_core.lab.jobs import kinds, queue
from humor_core.lab.store import db
from humor_core.lab.store.settings import Settings
from humor_core.methods.base import Run
from humor_core.specs import catalog
from tests import samples
from tests.labs import ROOT, run_next_job

PAGES = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "docs").rglob("*.md")}


def blocks(name, language, heading=None):
    text = PAGES[name].split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else PAGES[name]
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def anchors(path):
    headings = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def commands(group, prefix="humor"):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        elif not command.hidden:
            yield f"`{prefix} {name}"
            yield from (flag for option in command.params for flag in option.opts if flag.startswith("--"))


def keys(*models):
    return [f"`{key}" for model in models for key in model.model_fields]


SURFACE = {
    "commands": list(commands(humor)),
    "settings": [f"`HUMOR_{name.upper()}`" for name in Settings.model_fields],
    "keys": keys(specs.Evaluation, *(method.options for method in catalog.BUILT_IN_METHODS)),
    "methods": [f"`{method.name}`" for method in catalog.BUILT_IN_METHODS],
    "features": [
        name for feature in catalog.BUILT_IN_FEATURES for name in (f"`{feature.name}`", *keys(feature.options))
    ],
}


@pytest.fixture
def example(monkeypatch):
    """Runs the code under a heading of extending.md as an importable module."""

    def define(heading, name, block=0):
        module = ModuleType(name)
        monkeypatch.setitem(sys.modules, name, module)
        exec(blocks("extending", "python", heading)[block], vars(module))
        return module

    return define


def entry_point(heading, group):
    ((name, value),) = tomllib.loads(blocks("extending", "toml", heading)[0])["project"]["entry-points"][group].items()
    return EntryPoint(name, value, group).load()


@pytest.mark.parametrize("part", SURFACE)
def test_the_public_surface_is_documented(part):
    assert [name for name in SURFACE[part] if not any(name in text for text in PAGES.values())] == []


def test_the_api_page_lists_every_export():
    assert [name for name in humor_core.__all__ if not re.search(rf"`{name}\b", PAGES["api"])] == []


def test_links_lead_to_files_and_headings():
    for path in (*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")):
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text(encoding="utf-8")):
            target = path.parent / file if file else path
            assert target.exists(), (path, file)
            assert not anchor or anchor in anchors(target), (path, file, anchor)


def test_the_index_links_every_page_and_no_two_share_a_name():
    pages = [path.relative_to(ROOT / "docs") for path in (ROOT / "docs").rglob("*.md")]
    assert [page.name for page in pages if f"]({page})" not in PAGES["README"]] == ["README.md"]
    assert len(pages) == len(PAGES)


def test_the_architecture_names_modules_that_exist():
    named = re.findall(r"`([\w/]+\.py)`", PAGES["architecture"])
    assert named
    assert [name for name in named if not (ROOT / name).exists() and not (ROOT / "humor_core" / name).exists()] == []


def test_the_example_spec_is_valid():
    assert len(specs.parse(specs.read_toml(blocks("experiments", "toml")[0])).systems) == 3


def test_the_example_feature_computes(example):
    example("A feature", "my_features")
    feature = entry_point("A feature", "humor_lab.features")
    assert resolve_name(feature.compute)([("Why?", "Because.")], None) == {feature.name: [8]}


def test_the_example_feature_of_marked_words_computes(example):
    module = example("A feature", "my_features", block=1)
    marked, plain = Text("She kneaded buns", span=(4, 11)), Text("He baked")
    assert module.POSITION.reads_span(module.POSITION.options())
    values = resolve_name(module.POSITION.compute)([marked, plain], None)
    np.testing.assert_array_equal(values[module.POSITION.name], [0.25, np.nan])


def test_the_example_method_fits_its_spec_and_predicts_after_storage(example, monkeypatch, tmp_path):
    example("A method", "my_methods")
    method = entry_point("A method", "humor_lab.methods")
    installed = catalog.methods() | {method.name: method}
    monkeypatch.setattr(catalog, "methods", lambda: installed)
    system = specs.parse(specs.read_toml(blocks("extending", "toml", "A method")[1])).systems[-1]
    assert system.fits_on_dev
    assert system.members_problem([["label"], ["label", "rating"]]) is None
    assert system.members_problem([["label"], ["rating"]])

    right = np.array([1.0, 0, 1, 0])
    texts, members = [Text("Any text")] * 4, [{"label": Prediction(1 - right)}, {"label": Prediction(right)}]
    dev = Rows(texts, targets={"label": np.array([1, 0, 1, np.nan])}, members=members)
    fitted, loaded = (method.load()(system, Run([Binary(name="label")])) for _ in range(2))
    fitted.fit(Rows([]), dev)
    fitted.save(tmp_path)
    loaded.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict(Rows(texts, members=members))["label"].predicted, right)


def run_example_job(code, dataset):
    """In the process of a stepped lab's worker."""
    sys.modules["counting"] = module = ModuleType("counting")
    exec(code, vars(module))
    kinds.KINDS["count"] = "counting:COUNT"
    job_id = db.patiently(lambda session: module.request(session, dataset))
    assert run_next_job() == job_id
    return db.patiently(lambda session: kinds.outcome_of(queue.get(session, job_id))).summary().paragraphs


def test_the_example_job_kind_runs(stepped):
    dataset = stepped.upload([{"text": "Why a duck?"}, {"text": "It quacks."}])
    (code,) = blocks("extending", "python", "A job kind")
    assert stepped.worker.submit(run_example_job, code, dataset).result() == [["The dataset has 5 words"]]


def test_help_and_the_package_root_load_nothing_heavy():
    code = "import sys, humor_core.cli; print(*{'torch', 'numpy', 'sqlalchemy', 'pydantic'} & {*sys.modules}, end='')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b""


def test_the_how_to_goes_from_a_spreadsheet_to_an_answer(lab, tmp_path):
    rows = [{"Joke": row["text"], "Rating": 4 - row["rating"]} for row in samples.rows(300, seed=4) if row["label"]]
    pandas.DataFrame(rows).to_excel(tmp_path / "one-liners.xlsx", index=False)
    (tmp_path / "brevity.py").write_text(blocks("your-feature", "python")[0])
    (tmp_path / "brevity.toml").write_text(blocks("your-feature", "toml")[0])
    environment = lab.environment | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    script = "".join(blocks("your-feature", "sh"))
    answer = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=environment, text=True)
    assert "- Supported: Brevity predicts the rating" in answer
    assert "- Supported: It tells more" not in answer
    assert "The rating rises with brevity" in answer

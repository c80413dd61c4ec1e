import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pandas
import pytest

import humor_core
from humor_core import specs
from humor_core.cli import humor
from humor_core.lab.store.settings import Settings
from humor_core.specs import catalog
from tests import samples
from tests.labs import ROOT


def page(*names):
    return "\n".join((ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8") for name in names)


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def commands(group, prefix="humor"):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        elif not command.hidden:
            yield f"`{prefix} {name}"
            yield from (option for own in command.params for option in own.opts if option.startswith("--"))


def keys(*models):
    return [f"`{key}" for model in models for key in model.model_fields]


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        (["commands", "datasets"], list(commands(humor))),
        (["commands"], [f"`HUMOR_{name.upper()}`" for name in Settings.model_fields]),
        (["experiments"], keys(specs.Evaluation, *(method.options for method in catalog.BUILT_IN_METHODS))),
        (["experiments"], [f"`{method.name}`" for method in catalog.BUILT_IN_METHODS]),
        (["features"], [name for own in catalog.BUILT_IN_FEATURES for name in (f"`{own.name}`", *keys(own.options))]),
        (["api"], [f"`{name}" for name in humor_core.__all__]),
    ],
)
def test_the_public_surface_is_documented(pages, names):
    assert [name for name in names if name not in page(*pages)] == []


def test_links_lead_to_files():
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\(([^)#]+)", path.read_text(encoding="utf-8")):
            assert (path.parent / target).exists(), (path, target)


def test_the_example_spec_is_valid():
    assert len(specs.parse(specs.read_toml(blocks("experiments", "toml")[0])).systems) == 3


def test_help_and_the_package_root_load_nothing_heavy():
    code = "import sys, humor_core.cli; print(*{'torch', 'numpy', 'sqlalchemy', 'pydantic'} & {*sys.modules}, end='')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b""


def test_the_how_to_goes_from_a_spreadsheet_to_an_answer(lab, tmp_path):
    rows = [{"Joke": row["text"], "Rating": 4 - row["rating"]} for row in samples.rows(300, seed=4) if row["label"]]
    pandas.DataFrame(rows).to_excel(tmp_path / "one-liners.xlsx", index=False)
    (tmp_path / "brevity.py").write_text(blocks("how-to", "python")[0])
    (tmp_path / "brevity.toml").write_text(blocks("how-to", "toml")[0])
    environment = lab.environment | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    script = "".join(blocks("how-to", "sh"))
    answer = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=environment, text=True)
    assert "- Supported: Brevity predicts the rating" in answer
    assert "- Supported: It tells more" not in answer
    assert "The rating rises with brevity" in answer

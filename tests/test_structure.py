"""The rules of the layout that import-linter cannot hold."""

import ast
import re

import pytest

from humor_core.lab.jobs import kinds
from humor_core.specs import catalog
from tests.labs import ROOT


def sources(*folders):
    return {path: path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.py")}


def test_no_signature_has_a_bare_dictionary_or_a_binary_flag():
    loose = re.compile(r"(dict|Mapping)\[str, Any\]|\bbinary: bool")
    found = [
        f"{path.name}: {node.name}"
        for path, text in sources("humor_core", "workers", "webapp").items()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef)
        and loose.search(f"{ast.unparse(node.args)} {node.returns and ast.unparse(node.returns)}")
    ]
    assert found == []


def test_the_lab_and_the_evaluation_name_no_method():
    names = {method.name for method in catalog.BUILT_IN_METHODS} - {"majority", "mean"}  # also plain words
    found = [
        (path.name, node.value)
        for path, text in sources("humor_core/lab", "humor_core/evaluation", "humor_core/render").items()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert found == []


def test_views_and_commands_have_no_sql():
    assert [
        path.name for path, text in sources("webapp", "humor_core/cli", "workers").items() if "db.sql(" in text
    ] == []


@pytest.mark.parametrize("name", kinds.KINDS)
def test_each_job_kind_is_found_under_its_own_name(name):
    assert kinds.named(name).name == name

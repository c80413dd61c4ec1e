"""The rules of the layout that import-linter cannot hold."""

import ast
import re

import pytest

from humor_core.lab.jobs import kinds
from humor_core.specs import catalog
from tests.labs import ROOT


def sources(*folders):
    return {path: path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.py")}


UNTYPED_DICTIONARY = r"(?:dict|Mapping)\[str, (?:Any|object)\]"
FREE_FORM = {
    "Unvalidated": ("humor_core/specs", "humor_core/lab", "humor_core/cli", "webapp/spec_form"),
    "UserSpec": ("humor_core/client",),
    "RequestOptions": ("humor_core/client",),
    "UserObject": ("humor_core/corpus",),
    "Extra": ("humor_core/evaluation/stats",),
    "TableRow": ("humor_core/lab/studies",),
}
"""The aliases for data whose keys the lab cannot know, each with the folders in whose signatures it may stand."""
QUERY_METHODS = {"sql", "raw", "copy", "stream", "execute", "scalar", "scalars", "get", "get_one", "add", "delete"}


def loose_signatures(files):
    """The functions that take or give an untyped dictionary, also through an alias, or that have a flag `binary`."""
    aliases = set(re.findall(rf"^(\w+)(?:: \w+)? = {UNTYPED_DICTIONARY}$", "\n".join(files.values()), re.MULTILINE))
    for path, text in files.items():
        banned = [
            name
            for name in aliases
            if not any(map(path.is_relative_to, (ROOT / folder for folder in FREE_FORM.get(name, ()))))
        ]
        loose = re.compile("|".join([UNTYPED_DICTIONARY, r"\bbinary: bool", *(rf"\b{name}\b" for name in banned)]))
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef) and loose.search(
                f"{ast.unparse(node.args)} {node.returns and ast.unparse(node.returns)}"
            ):
                yield f"{path.name}: {node.name}"


def queries(text):
    """The lines that query the database, or import what builds a query."""
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Attribute(ast.Name("db" | "session"), method) if method in QUERY_METHODS:
                yield ast.unparse(node)
            case ast.ImportFrom(module) if re.match(r"psycopg|sqlalchemy(?!\.orm$|\.exc$)", module):
                yield ast.unparse(node)


def test_no_signature_has_an_untyped_dictionary_or_a_binary_flag():
    assert list(loose_signatures(sources("humor_core", "workers", "webapp"))) == []


def test_the_checks_find_what_they_look_for():
    code = "Loose = dict[str, Any]\nTableRow = dict[str, Any]\n"
    code += "def a(x: Loose): ...\ndef b() -> TableRow: ...\ndef c(x: int): ..."
    assert list(loose_signatures({ROOT / "webapp" / "new.py": code})) == ["new.py: a", "new.py: b"]
    code = "from sqlalchemy import select\nfrom sqlalchemy.orm import Session\nsession.scalars(query)\ndb.transaction()"
    assert list(queries(code)) == ["from sqlalchemy import select", "session.scalars"]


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
    front_ends = sources("webapp", "humor_core/cli", "workers")
    del front_ends[ROOT / "webapp" / "access.py"]  # its `session` is Flask's
    assert [(path.name, query) for path, text in front_ends.items() for query in queries(text)] == []


@pytest.mark.parametrize("name", kinds.KINDS)
def test_each_job_kind_is_found_under_its_own_name(name):
    assert kinds.named(name).name == name

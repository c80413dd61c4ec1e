import os

import nbformat
import pytest
from nbclient import NotebookClient

from tests.labs import ROOT

GENERATED = """
from tests import samples
everything = pd.DataFrame(samples.with_splits(samples.rows(200, seed=9)))
"""


@pytest.mark.parametrize("where", ["local", "by URL"])
def test_the_example_notebook_runs(lab, where, tmp_path):
    """On the real benchmark where there is one, but only once, since that takes longer."""
    notebook = nbformat.read(ROOT / "examples" / "study.ipynb", as_version=4)
    environment = lab.environment | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path / "ipython")}
    if where == "by URL":
        environment |= {"LAB_URL": lab.url, "LAB_TOKEN": lab.token, "HUMOR_HOME": str(tmp_path / "no-lab")}
    if where == "by URL" or not os.environ.get("HUMOR_TEST_DATA"):
        (data,) = (cell for cell in notebook.cells if "data" in cell.metadata.get("tags", ()))
        data.source = GENERATED
    (folder := tmp_path / "work").mkdir()
    try:
        NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute(env=environment)
    finally:
        lab.request("DELETE", "/api/v1/datasets/pronouns?cascade=true")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    (shown,) = (html for output in outputs if "Experiment" in (html := output.get("data", {}).get("text/html", "")))
    assert f'href="{lab.url}/experiments/' in shown
    assert "Supported: Words tell more than pronouns" in shown
    assert not any("Warning" in output.get("text", "") for output in outputs)
    assert not list(folder.iterdir())
    assert not (tmp_path / "no-lab").exists()

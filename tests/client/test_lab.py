import _thread
import io
import subprocess
import sys
import time

import httpx2
import numpy as np
import pandas as pd
import pytest
import tomlkit

from humor_core import HumorError, Lab
from humor_core.client import bars
from humor_core.lab.stack.processes import free_port
from tests import samples
from tests.labs import until
from tests.samples import SPLITS, TFIDF, spec


@pytest.fixture
def answers(client, monkeypatch):
    """Calls a function after the lab has answered each request, before the client has the answer."""

    def install(after):
        send = client._connection.http.send

        def sending(request, **options):
            response = send(request, **options)
            after(request)
            return response

        monkeypatch.setattr(client._connection.http, "send", sending)

    return install


def test_a_result_has_its_table_summary_and_predictions(client, lab, trained):
    result = client.experiment(trained["experiment"])
    assert result.summary == trained["summary"]
    assert result.table.loc["tfidf"].dropna().to_dict() == trained["by_name"]["tfidf"]["metrics"]
    rows = result.predictions.query("system == 'tfidf' and split == 'test' and target == 'label'")
    assert (rows["gold"] == rows["predicted"]).mean() == pytest.approx(result.table.loc["tfidf", "accuracy"])
    assert rows["id"].iloc[0] == "00300"
    assert f'href="{lab.url}/experiments/{result.id}"' in result._repr_html_()
    assert result.summary[0] in repr(result)
    assert client.compare([result]).loc[(result.id, "tfidf", "texts"), "texts"] == result.table.loc["tfidf", "f1"]


def test_a_spec_is_a_dict_or_toml_or_a_path(client, texts, write):
    raw = spec(texts, TFIDF | {"name": "<b>$x$"}, controls=False, **SPLITS)
    forms = [raw | {"seeds": np.arange(1)}, tomlkit.dumps(raw), write(tomlkit.dumps(raw), "spec.toml")]
    first, *others = (client.run(form) for form in forms)
    assert all(first.table.equals(other.table) for other in others)
    assert "&lt;b&gt;$x$" in first._repr_html_()
    first.delete()
    assert first.id not in client.experiments().index


def test_predictions_keep_the_frames_index_and_ids(client, trained):
    frame = pd.DataFrame({"id": [1234567890123456789, 5], "text": ["The town duck.", "The town audit."]}, index=[9, 3])
    found = client.predict(trained["experiment"], frame, system="tfidf")
    assert found[["id", "text"]].equals(frame)
    assert found["label"].to_dict() == {9: 1, 3: 0}


def test_word_vectors_are_uploaded(client, write):
    client.import_dataset(pd.DataFrame({"setup": ["a duck"], "punchline": ["a tax"]}), "glove")
    client.compute_features("glove", "glove", vectors=write("duck 1 0\ntax 0 1\n", "vectors.txt"))
    (vector,) = client.sql("select vector from lab.features where dataset = 'glove' and feature = 'glove'")["vector"]
    assert any(vector)


def test_errors_have_the_labs_message(client, lab, texts):
    with pytest.raises(HumorError, match=r"systems\.tfidf\.colour: unknown key"):
        client.run(spec(texts, TFIDF | {"colour": 1}))
    with pytest.raises(HumorError, match="There is no dataset 'nowhere'"):
        client.dataset("nowhere")
    with pytest.raises(HumorError, match="line 1, column 8"):
        client.sql("select nothing")
    with pytest.raises(HumorError, match="refuses this token"):
        Lab(lab.url, "wrong")
    with pytest.raises(HumorError, match="does not answer"):
        Lab(f"http://127.0.0.1:{free_port()}", "any")


def test_a_lost_answer_submits_nothing_twice(client, lab, answers):
    seen = set()

    def lose_the_first(request):
        if (key := (request.method, request.url.path)) not in seen:
            seen.add(key)
            raise httpx2.ReadError("the connection was dropped")

    answers(lose_the_first)
    client.import_dataset(pd.DataFrame(samples.rows(40))[["text", "label"]], "dropped")
    result = client.run(spec("dropped", TFIDF, folds=2, controls=False))
    assert lab.sql("select experiment, state from lab.experiments where dataset = 'dropped'") == [(result.id, "done")]
    assert len(lab.sql("select from lab.jobs where title = 'Import dropped'")) == 1
    client.delete_dataset("dropped", cascade=True)
    assert "dropped" not in set(client.datasets()["dataset"])


@pytest.mark.parametrize("during", ["/experiments", "/progress"])
def test_an_interrupt_cancels_the_work(client, lab, texts, answers, during, capsys):
    waiting = [during]

    def interrupt(request):
        if waiting and request.url.path.endswith(waiting[0]):
            waiting.clear()
            _thread.interrupt_main()

    answers(interrupt)
    with pytest.raises(KeyboardInterrupt):
        client.run(spec(texts, TFIDF, folds=50) | {"name": f"interrupted {during}"})
    (found,) = lab.sql("select experiment, state from lab.experiments where name = %s", f"interrupted {during}")
    assert found.state == "cancelled"
    assert f"lab.experiment({found.experiment}).retry()" in capsys.readouterr().err


def test_a_bar_shows_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(bars, "DELAY_SECONDS", 0)
    with bars.Bar() as bar:
        bar(0.5, "1 of 2 jobs\x1b[2J")
    assert " 50%|" in terminal.getvalue()
    assert "1 of 2 jobs [2J" in terminal.getvalue()


def test_the_client_loads_neither_torch_nor_the_servers_code():
    heavy = "{'torch', 'transformers', 'sklearn', 'sqlalchemy', 'celery', 'flask'}"
    code = f"import sys; from humor_core import Lab; print(*{heavy} & {{*sys.modules}}, end='')"
    assert subprocess.check_output([sys.executable, "-c", code]) == b""


SCRIPT = """
import pandas as pd
from humor_core import Lab
from tests import samples

with Lab() as lab:
    lab.import_dataset(pd.DataFrame(samples.rows(100))[["text", "label"]], "texts")
    result = lab.run(samples.spec("texts", samples.TFIDF, folds=50), wait=False)
    print("queued", flush=True)
    print(result.wait().state, len(lab.experiments()))
"""


@pytest.mark.slow
def test_the_client_starts_a_lab_and_outlasts_its_restart(new_lab):
    with new_lab() as lab:
        options = {"env": lab.environment, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", SCRIPT], **options) as script:
            assert script.stdout.readline() == "queued\n"
            lab.humor("down")
            time.sleep(2)
            assert (script.poll(), lab.json("status")["processes"]) == (None, [])
            lab.up()
            assert script.stdout.read() == "done 1\n"
        lab.humor("down")
        subprocess.run([sys.executable, "-c", "from humor_core import Lab; Lab().close()"], env=lab.environment)
        assert until(lambda: lab.json("status")["processes"] == [])

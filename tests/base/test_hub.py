"""Downloads from a small local hub, which fails in the ways that the real one does."""

import errno
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, file_download

from humor_core.base import hub
from humor_core.base.errors import Unavailable
from humor_core.lab.features.pins import LocalFiles
from humor_core.specs import parse_feature

COMMIT = "a" * 40
REFUSALS = {"gated": (401, "GatedRepo"), "absent": (404, "RepoNotFound"), "moved": (404, "RevisionNotFound")}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        status, code = REFUSALS.get(self.path.split("/")[2], (200, ""))
        self.send_response(status)
        for name, value in {"X-Error-Code": code, "X-Repo-Commit": COMMIT, "ETag": "b", "Content-Length": 100}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b" " * (0 if "/cut/" in self.path else 100))

    def log_message(self, *_):
        pass


@pytest.fixture
def local_hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(file_download.time, "sleep", lambda seconds: None)
        yield
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("gated", "is gated. Accept its terms"),
        ("absent", "was not found on the hub"),
        ("moved", "The revision 'v2' of the model"),
        ("cut", "was cut short"),
    ],
)
def test_a_failed_download_gives_its_real_cause(local_hub, model, cause):
    with pytest.raises(Unavailable, match=cause):
        hub.fetch(f"someone/{model}", "v2")


def test_a_full_disk_is_not_blamed_on_the_hub(local_hub, monkeypatch):
    def write(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(file_download, "http_get", write)
    with pytest.raises(Unavailable, match="The disk is full"):
        hub.fetch("someone/sound")


def test_a_short_name_and_the_full_one_are_one_feature():
    short, full = (
        LocalFiles(None).feature(parse_feature({"name": "surprisal", "model": model}))
        for model in ("gpt2", "openai-community/gpt2")
    )
    assert short == full == parse_feature("surprisal")
    assert hub.full_name("someone/gpt2") == "someone/gpt2"


def test_a_folder_is_pinned_with_its_pooling_and_the_first_releases_pin_still_opens(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    first_release = hashlib.sha256(hashlib.sha256(b"weights").digest()).hexdigest()[:40]
    assert hub.resolve(str(tmp_path)) == first_release
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode": "cls"}))
    pinned = hub.resolve(str(tmp_path))
    assert hub.fetch(str(tmp_path), first_release) == hub.fetch(str(tmp_path), pinned) == tmp_path
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode": "max"}))
    with pytest.raises(Unavailable, match="have changed"):
        hub.fetch(str(tmp_path), pinned)

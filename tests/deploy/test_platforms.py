import os
import subprocess
import sys

import pytest

from tests.labs import invoke


@pytest.mark.parametrize("command", [["up"], ["doctor"], ["db", "backup", "lab.tar"]])
def test_windows_is_sent_to_wsl(monkeypatch, command):
    monkeypatch.delattr(os, "geteuid")
    assert "use WSL" in invoke(*command, status=1)


def test_on_macos_the_web_server_forks_before_it_loads_the_app():
    script = (
        "import sys; from webapp.server import Server; sys.platform = 'darwin';"
        "print(Server('127.0.0.1:0').cfg.preload_app, {'webapp.app', 'numpy', 'psycopg'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False set()\n"

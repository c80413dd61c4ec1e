"""Fuzzes one target with atheris: python -m tests.fuzz TARGET [libFuzzer's options]."""

import sys
import time
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["humor_core"]):
    from tests.fuzz.targets import TARGETS

name, *options = sys.argv[1:]
target, folder = TARGETS[name], Path(".fuzz", name)
folder.mkdir(parents=True, exist_ok=True)
for at, seed in enumerate(target.seeds):
    (folder / f"seed-{at}").write_bytes(seed)
    target(seed)  # and so all that is loaded on first use is loaded


def run(data):
    started = time.process_time()
    target(data)
    assert time.process_time() - started < 1, "it took over a second"


atheris.Setup([sys.argv[0], str(folder), f"-artifact_prefix={folder}-", "-max_len=20000", *options], run)
atheris.Fuzz()

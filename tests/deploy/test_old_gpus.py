import json
import os

import pytest

from tests.labs import ROOT

# Each of the lab's processes meets the stand-in as it imports the module that chooses devices.
HOOK = """
import runpy, sys

class Hook:
    def find_spec(self, name, *_):
        if name == "humor_core.base.devices":
            runpy.run_path({path!r})[{kind!r}]()

sys.meta_path.insert(0, Hook())
"""


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "cause"), [("old_driver", "driver 580"), ("old_card", "sm_75")])
def test_the_demo_finishes_on_the_cpu_and_the_lab_names_the_fix(new_lab, tmp_path, kind, cause):
    (tmp_path / "sitecustomize.py").write_text(HOOK.format(path=str(ROOT / "tests" / "old_gpus.py"), kind=kind))
    with new_lab() as lab:
        lab.environment["PYTHONPATH"] += f"{os.pathsep}{tmp_path}"
        start = lab.humor("up", "--demo", "--detach")
        lab.connect()
        assert lab.state(1) == "done"
        checks = {check["check"]: check for check in json.loads(lab.humor("doctor", "--json", status=1).stdout)}
        assert [name for name, check in checks.items() if check["status"] == "problem"] == ["device"]
        for said in (start.stderr, str(checks["device"]), lab.request("GET", "/").text):
            assert cause in said
            assert "+cu126" in said

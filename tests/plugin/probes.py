"""Features that a package adds through the entry point. The tests' labs have this folder on their path."""

import os
import signal
import time
from pathlib import Path

from pydantic import BaseModel

from humor_core import Feature


class Pace(BaseModel):
    tag: str = ""
    seconds: float = 0
    gate: str = ""
    """A file. Each computation adds a line to it, and waits until a file beside it, named `open`, exists."""


def letters(pairs, context):
    if os.environ.get("PROBES_OUT_OF_ORDER"):
        raise RuntimeError("The probe is out of order")
    time.sleep(context.options.seconds)
    if context.options.gate:
        with Path(context.options.gate).open("a") as log:
            log.write(f"{os.getpid()}\n")
        while not Path(context.options.gate).with_name("open").exists():
            context.progress(None, "waiting at the gate")
            time.sleep(0.05)
    return {"letters": [len(setup + punchline) for setup, punchline in pairs]}


def fatal(pairs, context):
    os.kill(os.getpid(), signal.SIGKILL)


LETTERS = Feature("letters", "Number of characters", "probes:letters", options=Pace)
FATAL = Feature("fatal", "Kills its worker", "probes:fatal")

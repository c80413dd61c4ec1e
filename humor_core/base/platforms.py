"""Which operating systems the lab runs on."""

import os
import sys

from humor_core.base.errors import HumorError


def require_unix() -> None:
    if sys.platform.startswith("win") or not hasattr(os, "geteuid"):
        raise HumorError("Humor Lab does not run on Windows itself, so use WSL, and install the lab inside it.")

"""Runs the named benchmarks, or all of them, each in a process of its own."""

import os
import subprocess
import sys

from workers.app import KEEP_MEMORY

OF_MODELS = ["gpt2", "causal", "bert", "encoding", "writing", "gpu"]
"""These run with the allocator's settings that the gpu worker has, and so do their peers."""
NAMES = [
    *OF_MODELS,
    "wordnet",
    "importing",
    "ratings",
    "frames",
    "vectors",
    "duplicates",
    "shapes",
    "pages",
    "overhead",
    "submitting",
    "reporting",
    "verdicts",
    "groups",
    "scale",
]

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    print(f"\n{name}", flush=True)
    environment = {**(KEEP_MEMORY if name in OF_MODELS else {}), **os.environ}
    if subprocess.run([sys.executable, "-u", "-m", f"benchmarks.{name}"], env=environment, check=False).returncode:
        sys.exit(f"The benchmark {name} failed.")

"""Runs the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys

NAMES = [
    "gpt2",
    "bert",
    "wordnet",
    "importing",
    "frames",
    "duplicates",
    "shapes",
    "pages",
    "overhead",
    "submitting",
    "scale",
]

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(NAMES)}.")
for name in sys.argv[1:] or NAMES:
    print(f"\n{name}", flush=True)
    if subprocess.run([sys.executable, "-u", "-m", f"benchmarks.{name}"], check=False).returncode:
        sys.exit(f"The benchmark {name} failed.")

"""A progress bar for a terminal, a log or a notebook."""

import html
import sys
import time
from typing import Any, Self

from tqdm import tqdm

DELAY_SECONDS = 1
"""Work that ends sooner shows no bar."""
LOG_SECONDS = 30


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Bar:
    """A `Progress` that draws a bar, which is gone again when its `with` block ends. It needs no widgets."""

    def __init__(self) -> None:
        self.due = time.monotonic() + DELAY_SECONDS
        self.share = 0.0
        self.line: Any = None
        self.cell: Any = None

    def __enter__(self) -> Self:
        return self

    def __call__(self, share: float | None, message: str) -> None:
        self.share = self.share if share is None else share
        if time.monotonic() < self.due:
            return
        message = "".join(letter if letter.isprintable() else " " for letter in message)
        if _in_notebook():
            self._display(f'<progress value="{self.share:.3f}"></progress> {self.share:.0%} {html.escape(message)}')
        elif sys.stderr.isatty():
            if self.line is None:
                self.line = tqdm(total=1, bar_format="{percentage:3.0f}%|{bar:20}| {desc}", leave=False)
            self.line.n = self.share
            self.line.set_description_str(message)
        else:
            print(f"{self.share:4.0%} {message}", file=sys.stderr)
            self.due = time.monotonic() + LOG_SECONDS

    def _display(self, markup: str) -> None:
        from IPython.display import display

        if self.cell is None:
            self.cell = display({"text/html": markup}, raw=True, display_id=True)
        else:
            self.cell.update({"text/html": markup}, raw=True)

    def __exit__(self, *error: object) -> None:
        if self.line is not None:
            self.line.close()
        if self.cell is not None:
            self._display("")

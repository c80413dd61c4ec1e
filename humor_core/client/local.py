"""Starting or joining the lab on this host."""

from humor_core.base.progress import Progress
from humor_core.lab.stack import holds, processes
from humor_core.lab.store import settings

NEEDS = ("cpu", "gpu", "live", "web")
USUAL_PORT = 8470


class Local:
    """A hold on the local lab, which keeps it running until `close` or the end of this process."""

    def __init__(self) -> None:
        self.hold: holds.Hold | None = None
        self.token = settings.token()

    def url(self, progress: Progress, *, may_start: bool) -> str | None:
        """The web app's address, once it runs. None if the lab was stopped with `humor down` and may not be started."""
        if self.hold is not None:
            self.hold.progress = progress
            try:
                self.hold.keep()
                return holds.state().get("url")
            except holds.Stopped:
                self.hold = None
        address = holds.web_address(holds.live_holds())
        if address is None and not may_start:
            return None
        if address is None:
            holds.stop_leftovers()
            address = holds.Address(host="127.0.0.1", port=processes.free_port(USUAL_PORT))
        self.hold = holds.Hold(NEEDS, progress, address).__enter__()
        return holds.state().get("url")

    def close(self) -> None:
        if self.hold is not None:
            self.hold.__exit__()
            self.hold = None

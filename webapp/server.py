"""Serving the app with gunicorn."""

import gc
import sys
from typing import Any

from gunicorn.app.base import BaseApplication


class Server(BaseApplication):
    def __init__(self, address: str) -> None:
        self.address = address
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self.address,
            "worker_class": "gthread",
            "threads": 12,
            # On macOS a process crashes if it was forked after the system's libraries had started, as the app's do.
            "preload_app": sys.platform != "darwin",
            "timeout": 120,
            "graceful_timeout": 1,
            "control_socket_disable": True,
            "limit_request_line": 0,  # a link to a SQL query holds the whole query
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from webapp.app import create_app

        app = create_app()
        gc.freeze()  # or each request that reads many rows would have the collector walk all imported modules
        return app


def serve(host: str, port: int) -> None:
    Server(f"[{host}]:{port}" if ":" in host else f"{host}:{port}").run()

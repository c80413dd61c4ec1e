"""Serving the app with gunicorn."""

from typing import Any

from gunicorn.app.base import BaseApplication

from webapp.app import create_app


class Server(BaseApplication):
    def __init__(self, address: str) -> None:
        self.address = address
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self.address,
            "worker_class": "gthread",
            "threads": 12,
            "preload_app": True,
            "timeout": 120,
            "graceful_timeout": 1,
            "control_socket_disable": True,
            "limit_request_line": 0,  # a link to a SQL query holds the whole query
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return create_app()


def serve(host: str, port: int) -> None:
    Server(f"[{host}]:{port}" if ":" in host else f"{host}:{port}").run()

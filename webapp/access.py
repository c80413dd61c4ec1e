"""The token: a sign-in form for people, and a bearer header for scripts."""

import hmac
import re
from typing import Any

from flask import Flask, abort, redirect, render_template, request, session, url_for
from flask_wtf import CSRFProtect

from humor_core.lab.store import settings

OPEN = ("home.health", "login", "static", "bootstrap.static", "plotly.static")


def install(app: Flask) -> None:
    def derived(purpose: bytes) -> str:
        return hmac.new(settings.token().encode(), purpose, "sha256").hexdigest()

    # A new token ends all sessions. Cookies ignore ports, so two labs on one host need two names.
    app.config.update(
        SECRET_KEY=derived(b"session"),
        SESSION_COOKIE_NAME=f"humor-{derived(b'cookie')[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_CHECK_DEFAULT=False,
        WTF_CSRF_TIME_LIMIT=None,
    )
    csrf = CSRFProtect(app)
    app.add_url_rule("/login", view_func=login, methods=["GET", "POST"])
    app.add_url_rule("/logout", view_func=logout, methods=["POST"])

    @app.before_request
    def guard() -> Any:
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        by_header = scheme.lower() == "bearer" and _is_token(bearer)
        if not (by_header or session.get("signed_in") or request.endpoint in OPEN):
            if wants_json():
                problem = {"error": "Send the lab's token as `Authorization: Bearer TOKEN`. `humor status` prints it."}
                return problem, 401, {"WWW-Authenticate": "Bearer"}
            return render_template("login.html", next=request.full_path if request.method == "GET" else ""), 401
        if not by_header:
            csrf.protect()
        if any("\0" in value for values in request.values.listvalues() for value in values):
            abort(400, "Text cannot hold a NUL character.")
        return None


def wants_json() -> bool:
    return request.path.startswith("/api/") or request.headers.get("Accept") == "application/json"


def _is_token(given: str) -> bool:
    return hmac.compare_digest(given.strip().encode(), settings.token().encode())


def login() -> Any:
    given, wanted = request.values.get("token"), request.values.get("next", "")
    if given is None or not _is_token(given):
        return render_template("login.html", next=wanted, wrong=given is not None), 200 if given is None else 401
    session["signed_in"] = True
    return redirect(wanted if re.fullmatch(r"/(?![/\\])[^\x00-\x20]*", wanted) else url_for("home.index"))


def logout() -> Any:
    session.clear()
    return redirect(url_for("login"))

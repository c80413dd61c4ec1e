"""The token: a sign-in form for people, and a bearer header for scripts."""

import hmac
import re
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, abort, redirect, render_template, request, session, url_for
from flask_wtf.csrf import CSRFError, CSRFProtect

from humor_core.lab.store import db, settings, sign_ins

OPEN = ("home.health", "login", "static", "bootstrap.static", "plotly.static")
MAX_BODY_BYTES = 2_000_000
"""For a request that is no upload."""


def install(app: Flask) -> None:
    """Add the sign-in routes, and ask for the token on all others but the `OPEN` ones."""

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
        # The sign-in form needs no CSRF token: whoever can fill it in has the lab's token.
        if request.endpoint not in OPEN and not (scheme.lower() == "bearer" and _is_token(bearer)):
            if not _signed_in():
                return _ask_to_sign_in()
            try:
                csrf.protect()
            except CSRFError:  # the page was opened under an earlier sign-in
                return _ask_to_sign_in()
        if any("\0" in value for values in request.values.listvalues() for value in values):
            abort(400, "Text cannot hold a NUL character.")
        return None


def wants_json() -> bool:
    return request.path.startswith("/api/") or request.headers.get("Accept") == "application/json"


def _is_token(given: str) -> bool:
    return hmac.compare_digest(given.strip().encode(), settings.token().encode())


def _signed_in() -> bool:
    if "sign_in" not in session:
        return False
    with db.transaction() as store:
        return sign_ins.holds(store, session["sign_in"])


def _ask_to_sign_in() -> Any:
    """The sign-in form. It carries a form that a stale tab has sent, and sends it on afterwards."""
    if request.path.startswith("/api/") and "text/html" not in request.headers.get("Accept", ""):
        problem = {"error": "Send the lab's token as `Authorization: Bearer TOKEN`. `humor status` prints it."}
        return problem, 401, {"WWW-Authenticate": "Bearer"}
    came_from = urlsplit(request.referrer or "")._replace(scheme="", netloc="").geturl()
    if request.headers.get("Accept") == "application/json":
        return {"error": "You are signed out. Sign in again.", "next": url_for("login", next=came_from)}, 401
    here = urlsplit(request.url)._replace(scheme="", netloc="").geturl()
    if request.method != "POST":
        return _sign_in_form(here), 401
    if _can_be_sent_again():
        return _sign_in_form(here, resend=True, stale=True), 401
    return _sign_in_form(came_from, stale=True), 401


def _can_be_sent_again() -> bool:
    """Whether the sign-in page may carry this form. It must come from the lab's pages, and hold no file."""
    return (
        request.endpoint != "logout"
        and urlsplit(request.origin or "").netloc == request.host
        and 0 < (request.content_length or 0) <= MAX_BODY_BYTES
        and not any(file.filename for _, file in request.files.items(multi=True))
    )


def _sign_in_form(then: str, *, resend: bool = False, stale: bool = False, wrong: bool = False) -> str:
    sent = request.form.items(multi=True) if resend else ()
    carried = [(name, value) for name, value in sent if name not in ("token", "csrf_token")]
    return render_template("login.html", next=then, resend=resend, carried=carried, stale=stale, wrong=wrong)


def login() -> Any:
    given, then = request.values.get("token"), request.values.get("next", "")
    resend = "resend" in request.args and request.method == "POST" and _can_be_sent_again()
    if given is None or not _is_token(given):
        return _sign_in_form(then, resend=resend, wrong=given is not None), 200 if given is None else 401
    if not _signed_in():
        with db.transaction() as store:
            session["sign_in"] = sign_ins.begin(store)
    if not re.fullmatch(r"/(?![/\\])[^\x00-\x20]*", then):
        return redirect(url_for("home.index"))
    return redirect(then, 307 if resend else 302)  # 307 makes the browser post the same fields there


def logout() -> Any:
    with db.transaction() as store:
        sign_ins.end(store, session.get("sign_in", ""))
    session.clear()
    return redirect(url_for("login"))

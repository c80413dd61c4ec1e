"""Who is signed in to the pages. A cookie counts only while its row is here, so signing out ends its copies too."""

import secrets
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from humor_core.lab.store.tables import SignIn

LIFETIME = timedelta(days=30)


def begin(session: Session) -> str:
    """Record a new sign-in, and return the key for its cookie. That is signed, so the key alone opens nothing."""
    session.execute(delete(SignIn).where(SignIn.created_at <= func.now() - LIFETIME))
    session.add(new := SignIn(key=secrets.token_hex(16)))
    return new.key


def holds(session: Session, key: str) -> bool:
    """Whether the sign-in with this key has neither ended nor expired."""
    recent = SignIn.created_at > func.now() - LIFETIME
    return session.scalar(select(SignIn.key).where(SignIn.key == key, recent)) is not None


def end(session: Session, key: str) -> None:
    """Sign out."""
    session.execute(delete(SignIn).filter_by(key=key))

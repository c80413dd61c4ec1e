"""Language models' answers, stored once for all experiments, and the server that the operator names."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue
from sqlalchemy.dialects.postgresql import insert

from humor_core.lab.store import db
from humor_core.lab.store.settings import settings
from humor_core.lab.store.tables import Answer
from humor_core.methods.prompt.services import Answers, Server


class StoredAnswers(Answers):
    """Each is committed as it arrives, whatever becomes of the job, because it is true to its key."""

    def get(self, keys: Sequence[str]) -> dict[str, JsonValue]:
        query = "select key, answer from answers where key = any(:keys)"
        return db.patiently(lambda session: dict(db.sql(session, query, keys=list(keys)).all()))

    def put(self, answers: Mapping[str, JsonValue]) -> None:
        # In key order, so that two jobs with the same prompts cannot deadlock.
        rows = [{"key": key, "answer": answers[key]} for key in sorted(answers)]
        db.patiently(lambda session: session.execute(insert(Answer).on_conflict_do_nothing(), rows))


def server() -> Server | None:
    own = settings()
    if own.prompt_url is None:
        return None
    key = own.prompt_key.get_secret_value() if own.prompt_key else None
    return Server(own.prompt_url.rstrip("/"), key, own.prompt_seconds, own.prompt_retries, own.prompt_concurrency)

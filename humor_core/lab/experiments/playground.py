"""One typed-in pair, on the `live` queue."""

from pkgutil import resolve_name

from sqlalchemy.orm import Session

from humor_core.base import hub
from humor_core.base.errors import HumorError
from humor_core.base.texts import Text
from humor_core.corpus.writing import plain
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.experiments import predicting
from humor_core.lab.features import variants as features
from humor_core.lab.features.pins import check_hub_name
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import db
from humor_core.specs import catalog

MAX_CHARACTERS = 2000


def request(session: Session, setup: str, punchline: str, model: str, judge: tuple[int, str] | None = None) -> int:
    """`judge` is an experiment's id and a system's name."""
    if not punchline.strip() or len(setup + punchline) > MAX_CHARACTERS:
        raise HumorError(f"Type a punchline, of up to {MAX_CHARACTERS:,} characters with its set-up.")
    check_hub_name(model)
    needs = predicting.ensure_models(session, predicting.find(session, *judge)) if judge else ()
    payload = {"setup": setup, "punchline": punchline, "model": model, "judge": judge}
    return jobs.ensure(session, "playground", "live", "Score a pair", payload, needs=needs, tolerant=True)


_revisions: dict[str, str] = {}


def run(attempt: Attempt) -> None:
    payload = attempt.payload
    model, text = payload["model"], Text.of_pair(payload["setup"], payload["punchline"])
    _revisions[model] = _revisions.get(model) or hub.resolve(model)
    options = {"model": model, "revision": _revisions[model], "precision": "float32"}
    # By name, because the web app imports this module and must not import torch.
    result = resolve_name("humor_core.features.incongruity:explain")(
        text.pair, features.context_for(catalog.features()["surprisal"], options, attempt)
    )
    if payload["judge"]:
        try:
            with db.transaction() as session:
                trained = predicting.find(session, *payload["judge"])
                pairs = datasets.describe(session, datasets.get(session, trained.spec.dataset))["with_setup"]
            predictions = predicting.predict(trained, [text if pairs else Text(text.text)], attempt)
            result["verdict"] = {
                target: {name: None if values is None else float(values[0]) for name, values in own._asdict().items()}
                for target, own in predictions.items()
            }
        except HumorError as error:
            result["verdict_error"] = str(error)
    attempt.result = plain(result)
    with attempt.finish():
        pass

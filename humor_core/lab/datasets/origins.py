"""What a dataset inherits from those that it is made from."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from humor_core.corpus.reports import FileHash, Origin, Step
from humor_core.lab import datasets
from humor_core.lab.store.tables import Dataset


def inherited(session: Session, sources: Sequence[Dataset]) -> Origin:
    """Their credits and notes, and every step that led to them."""
    described = [datasets.describe(session, source) for source in sources]
    steps: list[Step] = []
    for source in described:
        origin = source.origin
        hashes = dict.fromkeys((file.file, file.sha256) for split in source.splits for file in split.files)
        files = [FileHash(*file) for file in hashes]
        own = Step(dataset=source.name, files=files, pairing=origin.pairing, derivation=origin.derivation)
        steps += [step for step in (*(origin.earlier or ()), own) if step not in steps]
    credits = dict.fromkeys(source.origin.credit for source in described)
    notes = dict.fromkeys(source.origin.note for source in described)
    return Origin(
        credit="; ".join(filter(None, credits)) or None,
        note=" ".join(filter(None, notes)) or None,
        earlier=steps or None,
    )

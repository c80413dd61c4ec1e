"""Making a dataset of pairs from a dataset of texts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy.orm import Session
from tokenizers import Tokenizer

from humor_core.base import hub
from humor_core.base.errors import HumorError
from humor_core.base.progress import Progress
from humor_core.base.texts import Text
from humor_core.corpus import pairing
from humor_core.corpus.lineage import FileHash, Pairing
from humor_core.corpus.reports import PairingReport
from humor_core.corpus.rows import Example
from humor_core.lab import datasets
from humor_core.lab.datasets import origins, storing
from humor_core.lab.datasets.importing import Stored
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Payload
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Split
from humor_core.specs.options import GPT2


class Pair(Pairing, Payload):
    split_ids: list[int] = []
    """The source's splits that were meant when the pairing was asked for."""


class Paired(NamedTuple):
    pairs: list[Example]
    reports: dict[str, PairingReport]
    """By split."""
    files: dict[str, list[FileHash]]
    """Those of each split of the source."""


def pinned(session: Session, wanted: Pairing) -> Pair:
    """With the id of its source, so that a rename changes nothing."""
    return Pair(**dict(wanted) | {"source_id": datasets.get(session, wanted.source).id})


def request(session: Session, wanted: Pairing) -> int:
    payload = pinned(session, wanted)
    split_ids = [split.id for split in _source_splits(session, payload)]
    return queue.ensure(session, PAIR, f"Pair {wanted.source}", payload.model_copy(update={"split_ids": split_ids}))


def run(attempt: Attempt, wanted: Pair) -> None:
    paired = make(wanted, attempt.progress, wanted.split_ids)
    with attempt.finishing() as session:
        attempt.outcome = store(session, wanted, paired, attempt.progress)


def make(wanted: Pairing, progress: Progress, split_ids: Sequence[int] = ()) -> Paired:
    """Cut the texts of a `pinned` pairing's source, or only those in the splits of `split_ids`."""
    splits = db.patiently(lambda session: _source_splits(session, wanted))
    splits = [split for split in splits if split.id in split_ids or not split_ids]
    if len(splits) < len(split_ids):
        raise HumorError("A split has been deleted since the pairing was asked for. Nothing was stored. Ask again.")
    count_tokens = _gpt2_counter(progress) if wanted.rule == "xie2021" else None
    pairs: list[Example] = []
    reports = {}
    for split in splits:
        dropped: Counter[str] = Counter()
        found = list(_pairs(split, wanted.rule, count_tokens, dropped, progress))
        labels = [pair.label for pair in found]
        if count_tokens and wanted.balance:
            found = [found[at] for at in pairing.balance(labels, wanted.seed)]
            dropped[pairing.Step.BALANCE] = len(labels) - len(found)
        reports[split.name] = PairingReport(
            texts=split.examples,
            jokes=labels.count(1),
            non_jokes=labels.count(0),
            dropped=[(step, dropped[step]) for step in pairing.Step if dropped[step]],
        )
        pairs += [pair._replace(row_number=number) for number, pair in enumerate(found, 1)]
    if not pairs:
        raise HumorError(
            f"The rule {wanted.rule} leaves no pairs of {wanted.source!r}. It needs labelled texts of two or more "
            "sentences, and both classes to balance. Keep all of the larger class (‹balance›), "
            "or set ‹rule› to last-clause."
        )
    return Paired(pairs, reports, {split.name: datasets.summary(split).hashes for split in splits})


def store(session: Session, wanted: Pairing, paired: Paired, progress: Progress) -> Stored:
    origin = origins.inherited(session, [_source(session, wanted)]).model_copy(update={"pairing": wanted})
    dataset = storing.create(session, wanted.name, origin)
    splits = storing.add_splits(session, dataset, paired.pairs, progress)
    for split in splits:
        storing.add_to_report(split, paired.files[split.name], paired.reports[split.name])
    return Stored.of(session, dataset, splits)


def _source(session: Session, wanted: Pairing) -> Dataset:
    return datasets.by_id(session, wanted.source_id or 0)


def _source_splits(session: Session, wanted: Pairing) -> list[Split]:
    if wanted.rule not in pairing.RULES or not 0 <= wanted.seed < 2**32:
        raise HumorError(f"The rule must be one of {', '.join(pairing.RULES)}, and the seed 0 or more.")
    datasets.check_new_name(session, wanted.name)
    return datasets.splits(session, _source(session, wanted), wanted.splits)


def _gpt2_counter(progress: Progress) -> Callable[[str], int]:
    tokenizer = Tokenizer.from_file(str(hub.fetch_file(GPT2, "tokenizer.json", progress=progress)))
    tokenizer.encode_special_tokens = True
    return lambda text: len(tokenizer.encode(text))


def _pairs(
    split: Split, rule: str, count_tokens: Callable[[str], int] | None, dropped: Counter[str], progress: Progress
) -> Iterator[Example]:
    rows = db.stream(
        "select *, extra::text as packed from examples where split_id = :id order by row_number", id=split.id
    )
    for done, row in enumerate(rows):
        progress(done / split.examples, f"pairing {split.name}")
        if count_tokens:
            texts = [Text.of_pair(*pair) for pair in pairing.xie2021(row.text, row.label, count_tokens, dropped)]
        else:
            texts = [Text(row.text, *pairing.cut(row.text, rule))]
        # Pairs from one text share a sentence, so they must share a fold.
        group = row.group_id or f"{split.name}:{row.row_number}"
        for text in texts:
            words = text.text, text.setup, text.punchline
            yield Example(split.name, 0, row.source_id, group, *words, row.label, row.rating, row.packed)


PAIR = Kind("pair", Pair, Stored, run)

"""What reading a file, and storing it as a dataset, has found."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from humor_core.base.records import Message, Record, omitted
from humor_core.corpus.layouts import Layout
from humor_core.specs.options import Name, Options

LINES_KEPT = 20


@dataclass
class Skipped:
    count: int = 0
    lines: list[int] = field(default_factory=list)
    """The first of them."""


@dataclass
class FileHash:
    file: str
    sha256: str


@dataclass
class FileReport(FileHash):
    format: str
    encoding: str | None
    unit: str
    columns: list[str]
    roles: dict[str, str]
    notes: list[Message]
    read: int = 0
    stored: int = 0
    skipped: dict[Message, Skipped] = field(default_factory=dict)
    """By reason."""
    labels: dict[str, int | None] = field(default_factory=dict)
    options: dict[str, JsonValue] = field(default_factory=dict)
    """How it was read, where that is not the default."""

    def skip(self, line: int, reason: str) -> None:
        if reason not in self.skipped and len(self.skipped) >= LINES_KEPT:
            reason = "other faults"
        entry = self.skipped.setdefault(reason, Skipped())
        entry.count += 1
        if len(entry.lines) < LINES_KEPT:
            entry.lines.append(line)


class Pairing(Options):
    """How to make a dataset of pairs from a dataset of texts."""

    source: str
    name: str
    rule: str = "xie2021"
    balance: bool = True
    seed: int = 0
    splits: list[Name] | None = None


class PairingReport(Record):
    texts: int
    jokes: int
    non_jokes: int
    dropped: list[tuple[str, int]]
    """What each step dropped, and how many."""


class Derivation(Record):
    """How a dataset was made by a query."""

    query: str
    options: dict[str, JsonValue] = {}
    """How its columns were read, where that is not the default."""
    sources: list[str] = []
    near_duplicates_dropped: int | None = None
    """None unless they were to be dropped."""
    features: list[str] = []
    """The imported features that it took over from its sources."""


class Step(Record):
    """A dataset that another was made from, as it was at that time."""

    dataset: str
    files: list[FileHash]
    pairing: Pairing | None = omitted()
    derivation: Derivation | None = omitted()


class Origin(Record):
    """Where a dataset came from."""

    credit: str | None = None
    note: Message | None = omitted()
    """What every result on it must say."""
    pairing: Pairing | None = omitted()
    derivation: Derivation | None = omitted()
    earlier: list[Step] | None = omitted()
    """Its sources and theirs, each after those that it was made from."""

    @property
    def pairing_rule(self) -> str | None:
        """The rule that last cut its texts."""
        pairings = [step.pairing for step in self.earlier or ()] + [self.pairing]
        return next((pairing.rule for pairing in reversed(pairings) if pairing), None)


class NearDuplicates(Record):
    """How many clusters of near-duplicates a dataset has, exact copies included."""

    clusters: int
    examples: int
    conflicting: int
    """Clusters that have both labels."""
    crossing: int
    """Clusters that are in several splits."""


class Counts(Record):
    examples: int
    labelled: int
    humorous: int
    rated: int
    with_setup: int


class SplitReport(Record):
    duplicates: int = 0
    conflicting_labels: int = 0
    conflicting_rows: list[int] = []
    shared_with: dict[str, int] = {}
    """For each other split, how many of this one's examples have a text that is in it."""
    pairing: PairingReport | None = omitted()
    files: list[FileReport | FileHash] = []
    """For pairs, those of their source."""
    layout: Layout | None = omitted()
    """Of the data frame that it was imported from."""


class SplitSummary(SplitReport, Counts):
    split: str


class DatasetSummary(Counts):
    name: str
    origin: Origin
    splits: list[SplitSummary]
    near_duplicates: NearDuplicates | None = None
    """None until they have been looked for."""

"""What reading a file, and storing it as a dataset, has found."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from humor_core.base.records import Message, Record, omitted
from humor_core.corpus.frame_layouts import Layout
from humor_core.corpus.lineage import FileHash, Origin

LINES_KEPT = 20
QUERY_FORMAT = "SQL"
"""The format in the report on a query's answer."""


@dataclass
class Skipped:
    count: int = 0
    lines: list[int] = field(default_factory=list)
    """The first of them."""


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


class PairingReport(Record):
    texts: int
    jokes: int
    non_jokes: int
    dropped: list[tuple[str, int]]
    """What each step dropped, and how many."""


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

    @property
    def is_imported(self) -> bool:
        """Whether it was read from files, and not made by a pairing or a query."""
        return any(isinstance(file, FileReport) and file.format != QUERY_FORMAT for file in self.files)

    @property
    def hashes(self) -> list[FileHash]:
        return [FileHash(file.file, file.sha256) for file in self.files]


class DatasetSummary(Counts):
    dataset_id: int
    name: str
    origin: Origin
    splits: list[SplitSummary]
    near_duplicates: NearDuplicates | None = None
    """None until they have been looked for."""

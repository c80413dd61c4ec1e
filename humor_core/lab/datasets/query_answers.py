"""A query's answer as a table to import: running the query, and keeping each of its rows to one wording."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, listed
from humor_core.base.progress import Progress
from humor_core.corpus import rewording
from humor_core.corpus.cells import BadRow
from humor_core.corpus.columns import ReadOptions, find_roles
from humor_core.corpus.formats import nesting, writing
from humor_core.corpus.formats.table import Fields, Row, Table, check_rows
from humor_core.corpus.reading import Reader, about
from humor_core.corpus.reports import QUERY_FORMAT
from humor_core.corpus.rewording import Wording
from humor_core.corpus.rows import Source
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import console, db
from humor_core.lab.store.settings import settings

MAX_ANSWER_BYTES = 1_000_000_000
BATCH_ROWS = 20_000
MAX_CONNECTIONS_LOST = 10
"""A query may itself bring its server process down, and would then be run for ever."""
UNTRACED_MARK = (
    "its text was changed, and the lab cannot tell where its marked words have gone. "
    "Select example_id too, or leave out span_start and span_end"
)
THE_QUERY = "The query's answer"
"""Stands where a file's name would."""


@dataclass
class Answer:
    """A query's rows in a scratch file. Each line is a JSON array, or a JSON string that says why the row is bad."""

    path: Path
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    example_ids: list[int] = field(default_factory=list)
    """The values of its column `example_id`."""
    dataset_names: set[str] = field(default_factory=set)
    """The values of its column `dataset`, in the rows that have no `example_id`."""

    def lines(self) -> Iterator[Any]:
        with self.path.open(encoding="utf-8") as file:
            yield from map(json.loads, file)

    def table(self, options: ReadOptions) -> Table:
        """The rows as a table, with a column for each nested field that the options name."""

        def rows() -> Iterator[Row]:
            for number, cells in enumerate(self.lines(), 1):
                yield number, cells if isinstance(cells, str) else Fields(enumerate(cells))

        table = Table(QUERY_FORMAT, list(self.columns), rows, unit="row", typed=True, notes=list(self.notes))
        return nesting.with_paths(table, options)

    def reader(self, options: ReadOptions) -> Reader:
        """A reader that imports the rows as it would a file's."""
        return Reader([Source(self.path, THE_QUERY, answer=self.table(options))], options)


class Original(NamedTuple):
    """The stored example that a row of an answer was made from."""

    wording: Wording
    span: tuple[int, int]


def ask(query: str, path: Path, attempt: Attempt, dataset_names: Mapping[int, str]) -> Answer:
    """Run the query under the console's login, until it ends or the job is cancelled."""
    attempt.progress(None, "running the query")
    try:
        with console.run(
            query,
            "console",
            settings().export_seconds,
            abandoned=lambda: attempt.superseded,
            dataset_names=dataset_names,
        ) as result:
            return _saved(result, path, attempt.progress)
    except console.QueryError as error:
        attempt.progress(None, "the query has stopped")  # which raises if that was because of a cancel
        if error.__cause__ and db.is_transient(error.__cause__) and attempt.job.attempt < MAX_CONNECTIONS_LOST:
            raise error.__cause__ from None
        raise


def _saved(result: console.Answer, path: Path, progress: Progress) -> Answer:
    """Write a query's rows to `path`, and note which examples and datasets they say that they are from."""
    places = {name: at for at, name in enumerate(result.columns)}
    if "id" not in places:
        places = {"id" if name == "source_id" else name: at for name, at in places.items()}
    answer = Answer(path, list(places))
    if repeated := [name for at, name in enumerate(result.columns) if places.get(name, at) != at]:
        answer.notes.append(f"Of columns with one name, the last was taken: {listed(dict.fromkeys(repeated))}.")
    size = 0
    with path.open("wb") as file:
        for count, row in enumerate(result.rows, 1):
            size += file.write(_line([writing.plain(row[at]) for at in places.values()]))
            if count % 10_000 == 1:
                progress(None, f"running the query: row {count:,}")
                with about(THE_QUERY):
                    check_rows(count)
            if size > MAX_ANSWER_BYTES:
                raise HumorError(
                    f"{THE_QUERY} holds over {MAX_ANSWER_BYTES // 10**6:,} MB, which is the limit. Select less."
                )
            if "example_id" in places and _is_id(example_id := row[places["example_id"]]):
                answer.example_ids.append(example_id)
            elif "dataset" in places and isinstance(name := row[places["dataset"]], str):
                answer.dataset_names.add(name[:200])
    if not size:
        raise HumorError("The query gives no rows. Try it with `humor sql` or in the console.")
    return answer


def follow_changes(answer: Answer, options: ReadOptions, source_ids: Collection[int], progress: Progress) -> None:
    """Where the query has changed an example's text or its parts, change the other and the marked words to match.

    A row with no `example_id` is recognised by the wording that it has kept, among the datasets of `source_ids`.
    """
    with about(THE_QUERY):
        roles = find_roles(answer.table(options).columns, options).roles
    places = {role: roles.get(role) for role in (*Wording._fields, "span_start", "span_end")}
    has_two_wordings = {"text", "setup", "punchline"} <= roles.keys()
    is_nested = any(at is not None and at >= len(answer.columns) for at in places.values())
    if is_nested or options.separator or not (has_two_wordings or {"span_start", "span_end"} <= roles.keys()):
        return
    columns = _Columns(places, answer.columns.index("example_id") if "example_id" in answer.columns else None)
    lines, draft = answer.lines(), answer.path.with_suffix(".draft")
    with draft.open("wb") as file:
        while rows := list(islice(lines, BATCH_ROWS)):
            progress(None, "comparing the rows with their sources")
            with db.transaction() as session:
                originals = _originals(session, rows, columns, source_ids)
                unknown = [row for row, original in zip(rows, originals, strict=True) if original is None]
                untraced = _untraced_marks(session, unknown, columns, source_ids)
            for row, original in zip(rows, originals, strict=True):
                is_lost = original is None and columns.marked_wording(row) in untraced
                file.write(_line(UNTRACED_MARK if is_lost else columns.follow(row, original)))
    draft.replace(answer.path)
    if columns.reworded:
        answer.notes.append(f"Pairs whose text, set-up and punchline were made to agree again: {columns.reworded:,}")
    if columns.unmarked:
        answer.notes.append(f"Examples that lost their mark, because the query changed its words: {columns.unmarked:,}")


@dataclass
class _Columns:
    """Where an answer's rows have their wording and marks, and how many of the rows were changed to match."""

    places: dict[str, int | None]
    example_id_at: int | None
    reworded: int = 0
    unmarked: int = 0

    def cells(self, row: list[Any], *roles: str) -> list[Any]:
        return [None if (at := self.places[role]) is None else row[at] for role in roles]

    def put(self, row: list[Any], roles: Sequence[str], cells: Sequence[Any]) -> None:
        for role, cell in zip(roles, cells, strict=True):
            if (at := self.places[role]) is not None:
                row[at] = cell

    def wording(self, row: list[Any]) -> Wording:
        return Wording(*(cell if cell is None else str(cell) for cell in self.cells(row, *Wording._fields)))

    def marked_wording(self, row: list[Any]) -> Original | None:
        """A row's wording with its span, or None if it has no marked words."""
        start, end = self.cells(row, "span_start", "span_end")
        return Original(self.wording(row), (start, end)) if type(start) is type(end) is int else None

    def example_id(self, row: list[Any]) -> int | None:
        return row[self.example_id_at] if self.example_id_at is not None and _is_id(row[self.example_id_at]) else None

    def follow(self, row: list[Any], original: Original | None) -> list[Any] | str:
        """The row with its wording and its span made to agree again, or the reason why it is a bad row."""
        if original is None:
            return row
        given, offsets = self.wording(row), ("span_start", "span_end")
        try:
            wording = rewording.follow_change(given, original.wording)
        except BadRow as fault:
            return str(fault)
        if wording != given:
            self.reworded += 1
            self.put(row, Wording._fields, wording)
        old_text, new_text = original.wording.text or "", wording.text or wording.joined()
        if None not in original.span and tuple(self.cells(row, *offsets)) == original.span and new_text != old_text:
            span = rewording.moved_span(original.span, old_text, new_text)
            self.unmarked += span is None
            self.put(row, offsets, span or (None, None))
        return row


def _originals(
    session: Session, rows: Sequence[list[Any]], columns: _Columns, source_ids: Collection[int]
) -> list[Original | None]:
    """For each row the example that it names, or else the one whose text or parts it has, if that is unambiguous."""
    ids, wordings = [columns.example_id(row) for row in rows], [columns.wording(row) for row in rows]
    unnamed = [
        wording
        for example_id, wording in zip(ids, wordings, strict=True)
        if example_id is None and wording.is_pair and wording.text not in (None, wording.joined())
    ]
    select = "select e.id, text, setup, punchline, span_start, span_end from examples e"
    named = db.sql(session, f"{select} where e.id = any(cast(:ids as bigint[]))", ids=ids).all()
    alike = unnamed and db.sql(
        session,
        f"{select} join splits s on s.id = e.split_id where (s.dataset_id = any(cast(:sources as int[])) or :anywhere)"
        " and punchline is not null and (text = any(:texts) or punchline = any(:punchlines))",
        sources=list(source_ids),
        anywhere=not source_ids,
        texts=[wording.text for wording in unnamed],
        punchlines=[wording.parts[1] for wording in unnamed],
    )
    by_id = {example.id: _original(example) for example in named}
    pairs = [_original(example) for example in alike]
    by_text, by_parts = {pair.wording.text: pair for pair in pairs}, {pair.wording.parts: pair for pair in pairs}

    def recognised(wording: Wording) -> Original | None:
        same_text, same_parts = by_text.get(wording.text), by_parts.get(wording.parts)
        return None if same_text and same_parts else same_text or same_parts

    return [by_id.get(key) if key else recognised(wording) for key, wording in zip(ids, wordings, strict=True)]


def _untraced_marks(
    session: Session, rows: Sequence[list[Any]], columns: _Columns, source_ids: Collection[int]
) -> set[Original]:
    """The rows whose offsets are those of a source's example, though no example has their wording with that mark."""
    if not (marked := {wording for row in rows if (wording := columns.marked_wording(row))}):
        return set()
    examples = (
        "from examples e join splits s on s.id = e.split_id"
        " where span_start is not null and (s.dataset_id = any(cast(:sources as int[])) or :anywhere)"
    )
    sources = {"sources": list(source_ids), "anywhere": not source_ids}
    spans = set(map(tuple, db.sql(session, f"select distinct span_start, span_end {examples}", **sources)))
    texts = {row: row.wording.text or row.wording.joined() for row in marked if row.span in spans}
    same_text = f"select text, span_start, span_end {examples} and text = any(cast(:texts as text[]))"
    unchanged = set(map(tuple, db.sql(session, same_text, texts=list(texts.values()), **sources)))
    return {row for row, text in texts.items() if (text, *row.span) not in unchanged}


def _original(example: Any) -> Original:
    return Original(Wording(example.text, example.setup, example.punchline), (example.span_start, example.span_end))


def _is_id(cell: object) -> bool:
    return type(cell) is int and 0 < cell < 2**63


def _line(cells: list[Any] | str) -> bytes:
    return json.dumps(cells, ensure_ascii=False).encode() + b"\n"

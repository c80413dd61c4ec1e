"""Fields inside fields, named by a path such as `data.text` or `annotations.0.label`."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from humor_core.corpus.columns import ROLES, ReadOptions
from humor_core.corpus.formats.table import SAMPLE_ROWS, Fields, Row, Table

MAX_DEPTH = 8
PATHS_OFFERED = 100


def with_paths(table: Table, options: ReadOptions) -> Table:
    """List the paths in its first rows, and make a column of each path that the options name."""
    inner = table.rows
    seen = (
        path
        for _, cells in islice(inner(), SAMPLE_ROWS)
        if isinstance(cells, Fields)
        for at, cell in cells.items()
        if _has_fields(cell)
        for path in islice(_paths(table.columns[at], cell, MAX_DEPTH), PATHS_OFFERED)
    )
    paths = dict.fromkeys(seen)
    named_paths: dict[int, tuple[int, list[str]]] = {}
    for role in ROLES:
        name = getattr(options, role) or ""
        outer, *keys = name.split(".")
        if keys and name not in table.columns and outer in table.columns:
            at = table.columns.index(outer)
            if name in paths or any(_has(cells, at, keys) for _, cells in inner()):
                named_paths[len(table.columns)] = at, keys
                table.columns.append(name)
                paths.pop(name, None)
    table.paths = list(islice(paths, PATHS_OFFERED))

    def rows() -> Iterator[Row]:
        for number, cells in inner():
            if isinstance(cells, Fields):
                for place, (at, keys) in named_paths.items():
                    cells[place], cells[at] = _take(cells[at], keys)
            yield number, cells

    if named_paths:
        table.rows = rows
    return table


def cell_at(table: Table, cells: Fields, path: str) -> Any:
    """One row's value at one of the table's `paths`."""
    outer, *keys = path.split(".")
    return _take(cells[table.columns.index(outer)], keys)[0] if outer in table.columns else None


def _has_fields(cell: Any) -> bool:
    return isinstance(cell, dict) or (isinstance(cell, list) and bool(cell) and isinstance(cell[0], dict))


def _paths(path: str, cell: Any, depth: int) -> Iterator[str]:
    if not _has_fields(cell):
        yield path
    elif depth:
        for key, value in cell.items() if isinstance(cell, dict) else [(0, cell[0])]:
            yield from _paths(f"{path}.{key}", value, depth - 1)


def _has(cells: Any, at: int, keys: list[str]) -> bool:
    return isinstance(cells, Fields) and _take(cells[at], keys)[0] is not None


def _take(cell: Any, keys: list[str]) -> tuple[Any, Any]:
    """The value at a path, and what is left of the cell. Lists stay whole, so that their places keep their meaning."""
    if not keys:
        return cell, None
    key = keys[0]
    if isinstance(cell, list) and key.isdecimal() and len(key) < 10 and int(key) < len(cell):
        return _take(cell[int(key)], keys[1:])[0], cell
    if not isinstance(cell, dict) or key not in cell:
        return None, cell
    value, rest = _take(cell[key], keys[1:])
    left = {name: rest if name == key else field for name, field in cell.items() if name != key or rest is not None}
    return value, left or None

"""What a data frame knows about its columns, and a dataset does not. It is kept so that the frame can come back."""

from pydantic import Field

from humor_core.base.records import Record


class ColumnType(Record):
    """A frame's column with its pandas type."""

    name: str
    dtype: str = Field(description="As pandas names it. For categories, that of their values")
    categories: list[str | bool | int | float] | None = None
    ordered: bool = False


class Layout(Record):
    """A frame's columns in order, and its index."""

    columns: list[ColumnType]
    index: list[str] = Field([], description="The columns that were the frame's index")

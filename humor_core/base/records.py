"""The typed records that are stored as JSON, and that commands and the API print."""

import hashlib
import json
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field, PlainSerializer, SerializationInfo

from humor_core.base.wording import Wording


def _worded(message: str, info: SerializationInfo) -> str:
    return info.context(message) if info.context else message


Message = Annotated[str, PlainSerializer(_worded, return_type=str)]
"""A text that may name options by key."""


Timestamp = Annotated[datetime, PlainSerializer(datetime.isoformat, return_type=str)]
"""A time whose JSON has its offset in digits, where pydantic would write Z."""


def omitted() -> Any:
    """The default of a field that is left out of the JSON while it is None."""
    return Field(None, exclude_if=lambda value: value is None)


class Record(BaseModel):
    """The base of all records that are stored or printed as JSON."""

    def as_json(self, wording: Wording | None = None) -> Any:
        """The record as plain JSON values, with NaN as null.

        Without `wording`, messages keep their options' keys, as they must when they are stored.
        """
        return json.loads(self.model_dump_json(context=wording))


def digest(*parts: Any) -> str:
    """A short key for JSON values. Stored keys were made by it, so it must not change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

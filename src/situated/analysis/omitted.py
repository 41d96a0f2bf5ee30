"""Fields of a record whose key may be missing from the JSON, and may also be there with a null."""

from enum import Enum
from typing import Final, Literal

from situated.core.records import Json, Record


class Omitted(Enum):
    """The type of `OMITTED`, which is false as None is."""

    KEY = "omitted"

    def __bool__(self) -> Literal[False]:
        return False


OMITTED: Final = Omitted.KEY
"""The value of a field that does not apply, where None would mean that it applies and has no value."""


class SparseRecord(Record):
    """A record whose JSON leaves out each field that is `OMITTED`."""

    def to_json(self) -> Json:
        return {key: value for key, value in super().to_json().items() if value is not OMITTED}

"""Typed records to JSON and back. An answer is built as dataclasses, and this module alone knows how they are keyed."""

from collections.abc import Callable, Mapping
from dataclasses import field, fields
from enum import Enum
from functools import cache
from typing import Any, Final, Literal, NamedTuple, TypeVar

from pydantic import TypeAdapter, model_validator

R = TypeVar("R")

Json = dict[str, Any]
"""A record as users get it, and as evidence stores it."""

_SCALARS = frozenset({str, int, float, bool, type(None)})


class Omitted(Enum):
    """The type of `OMITTED`, which is false as None is."""

    KEY = "omitted"

    def __bool__(self) -> Literal[False]:
        return False


OMITTED: Final = Omitted.KEY
"""The value of a field that does not apply, where None would mean that it applies and has no value."""


def optional(*, key: str | None = None) -> Any:
    """Declare a field that defaults to None, and whose key is left out of the JSON while it is None."""
    return field(default=None, metadata={"is_optional": True, "key": key})


def keyed(key: str) -> Any:
    """Declare a field whose key cannot be its name, such as "return" or "from"."""
    return field(metadata={"key": key})


def inline() -> Any:
    """Declare a field that holds a record, whose keys stand among those of its owner in the JSON."""
    return field(metadata={"is_inline": True})


class _Layout(NamedTuple):
    """Where one field of a record stands in the JSON."""

    name: str
    key: str
    is_optional: bool
    is_inline: bool


def _layouts_of(kind: Any) -> list[_Layout]:
    return [
        _Layout(
            name=declared.name,
            key=declared.metadata.get("key") or declared.name,
            is_optional=declared.metadata.get("is_optional", False),
            is_inline=declared.metadata.get("is_inline", False),
        )
        for declared in fields(kind)
    ]


_layouts: Callable[[type], list[_Layout]] = cache(_layouts_of)
_reader: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Record:
    """The base of each dataclass that becomes JSON. Its keys come in the order of its fields."""

    def to_json(self) -> Json:
        """Give the keys and values, with records as dicts and tuples as lists. An `OMITTED` field has no key."""
        keys: Json = {}
        for layout in _layouts(type(self)):
            value = getattr(self, layout.name)
            if value is OMITTED or (layout.is_optional and value is None):
                continue
            if layout.is_inline:
                keys.update(as_json(value))
            else:
                keys[layout.key] = as_json(value)
        return keys

    @model_validator(mode="before")
    @classmethod
    def _by_field_name(cls, keys: Any) -> Any:
        """Turn the keys of stored JSON into the names of fields, before Pydantic validates them."""
        if not isinstance(keys, Mapping):
            return keys
        values = {}
        for layout in _layouts(cls):
            if layout.is_inline:
                values[layout.name] = keys
            elif layout.key in keys:
                values[layout.name] = keys[layout.key]
        return values


def as_json(value: Any) -> Any:
    """Turn the records within a value into dicts, and its tuples into lists."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Record):
        return value.to_json()
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return value


def from_json(kind: type[R], keys: Mapping[str, Any]) -> R:
    """Read a record back from its JSON.

    Keys that the record lacks are ignored, and fields that the JSON lacks take their defaults. So a field that a
    release adds to a stored record needs a default.

    Raises:
        ValueError: If the keys do not describe such a record.
    """
    record: R = _reader(kind).validate_python(dict(keys))
    return record

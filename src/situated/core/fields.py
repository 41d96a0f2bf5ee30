"""The types of components' fields. Each checks a study's value, and words its own refusal."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic_core import CoreSchema, core_schema

from situated.core.limits import MOST_STEPS

JsonSchema = dict[str, Any]

_LARGEST_INTEGER = 1e300
"""Python's integers have no limit, and one that is much larger than this does not fit in a float."""


def is_number(value: object) -> bool:
    """Whether a value is an int or a float. A boolean is neither here."""
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True, eq=False)
class FieldCheck:
    """A field's check, with a description of what it admits. In `Annotated`, it takes the place of Pydantic's own."""

    check: Callable[[Any], Any]
    """Turns the study's value into the field's, or raises `ValueError` with the remedy."""
    description: str
    """What the field admits, for the study reference."""
    schema: Mapping[str, Any]
    """What the field admits, as JSON Schema for editors."""
    counts_steps: bool = False
    """Whether the field counts steps. A `Clock` turns a time into steps before the check sees it."""

    def __get_pydantic_core_schema__(self, *_: Any, **__: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.check)

    def __get_pydantic_json_schema__(self, *_: Any, **__: Any) -> JsonSchema:
        return {"description": self.description, **self.schema}


def schema_of_one_or_more(*types: str) -> JsonSchema:
    """Give the JSON Schema of a value of one of the JSON `types`, or a list of such values."""
    return {"type": [*types, "array"], "items": {"type": list(types)}}


def numeric(
    *,
    whole: bool = False,
    least: float | None = None,
    most: float | None = None,
    infinite: bool = False,
    many: bool = False,
    words: bool = False,
    timed: bool = False,
) -> FieldCheck:
    """Make the check of a field that holds a number. NaN is never admitted.

    Args:
        whole: Admit only whole numbers, and give an int. Otherwise the field is a float.
        least: The smallest value that is admitted.
        most: The largest value that is admitted. The refusal states it only together with `least`.
        infinite: Admit infinities.
        many: Also admit a list with one value per channel, and give it as a tuple.
        words: Also admit a symbol's name.
        timed: The field counts steps, so a study may give it a time instead.
    """
    numbers = _Numbers(whole=whole, least=least, most=most, infinite=infinite, many=many, words=words, timed=timed)
    return FieldCheck(numbers.check, numbers.describe(), numbers.schema(), timed)


@dataclass(frozen=True, kw_only=True)
class _Numbers:
    """The values that a numeric field admits. `numeric` explains the fields."""

    whole: bool
    least: float | None
    most: float | None
    infinite: bool
    many: bool
    words: bool
    timed: bool

    def check(self, value: Any) -> Any:
        if self.many and isinstance(value, list) and value:
            return tuple(map(self._check_one, value))
        return self._check_one(value)

    def _check_one(self, value: Any) -> Any:
        if self.words and isinstance(value, str):
            return value
        if not self._admits(value):
            raise ValueError(f"must be {self.describe()}")
        return int(value) if self.whole else float(value)

    def _admits(self, value: Any) -> bool:
        if not is_number(value) or (isinstance(value, int) and abs(value) > _LARGEST_INTEGER):
            return False
        if math.isnan(value) or (math.isinf(value) and not self.infinite):
            return False
        if self.least is not None and value < self.least:
            return False
        if self.most is not None and value > self.most:
            return False
        return not self.whole or bool(value == int(value))

    def describe(self) -> str:
        if self.whole:
            description = "a whole number"
        elif self.infinite:
            description = "a number"
        else:
            description = "a finite number"
        if self.least is not None and self.most is not None:
            description += f" from {self.least:,} to {self.most:,}"
        elif self.least is not None:
            description += f", {self.least:,} or more"
        if self.timed:
            description += ', or a time such as "2 s"'
        if self.words:
            description += " or a name"
        if self.many:
            description += " (or a list, one per channel)"
        return description

    def schema(self) -> JsonSchema:
        types = ["integer"] if self.whole else ["number"]
        if self.words or self.timed:
            types.append("string")
        schema: JsonSchema = {"type": types}
        if self.many:
            schema = schema_of_one_or_more(*types)
        if self.least is not None:
            schema["minimum"] = self.least
        if self.most is not None:
            schema["maximum"] = self.most
        return schema


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _check_channels(value: Any) -> tuple[int | str, ...]:
    items = _as_list(value)
    if not items or any(isinstance(item, bool) or not isinstance(item, int | str) for item in items):
        raise ValueError("must be a list of channel indices or names, such as [0, 2]")
    return tuple(items)


def _check_channels_or_none(value: Any) -> tuple[int | str, ...]:
    if value == []:
        return ()
    return _check_channels(value)


def _check_symbol_map(value: Any) -> dict[str, str | float]:
    if not isinstance(value, Mapping) or not all(isinstance(to, str) or is_number(to) for to in value.values()):
        raise ValueError('must be a table from symbol to symbol, such as { left = "right" }')
    return {str(symbol): to for symbol, to in value.items()}


def _check_matrix(value: Any) -> list[list[float]]:
    """Check a list of rows. One row, or one number, may stand alone."""
    rows = _as_list(value)
    if not rows or not all(isinstance(row, list) for row in rows):
        rows = [rows]
    refusal = "must be rows of finite numbers, all of one length, such as [[1, 0], [0, 1]]"
    check_row = numeric(many=True).check
    try:
        matrix = [list(check_row(row)) for row in rows]
    except ValueError:
        raise ValueError(refusal) from None
    if len({len(row) for row in matrix}) != 1:
        raise ValueError(refusal)
    return matrix


def _check_file_names(value: Any) -> tuple[str, ...]:
    names = _as_list(value)
    if not all(isinstance(name, str) for name in names):
        raise ValueError('must be a list of file names, such as ["weights.npy"]')
    return tuple(names)


def _check_entry(value: Any) -> Any:
    if isinstance(value, str) and not all(value.rpartition(":")):
        raise ValueError('must look like "file.py:name" or "package.module:name"')
    if not (isinstance(value, str) or callable(value) or hasattr(value, "step")):
        raise ValueError('must be "file.py:name", "package.module:name" or, from Python, the object itself')
    return value


def _check_names(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list) and value and all(isinstance(name, str) for name in value)):
        raise ValueError('must be a list of names, such as ["hip", "knee"]')
    if len(set(value)) < len(value):
        raise ValueError("names one joint twice. Name each once")
    return tuple(value)


Number = Annotated[float, numeric()]
NonNegative = Annotated[float, numeric(least=0)]
Count = Annotated[int, numeric(whole=True, least=1, most=MOST_STEPS)]
StepNumber = Annotated[int, numeric(whole=True, least=0, most=MOST_STEPS, timed=True)]
"""A step or a number of steps, from 0. A study may give a time instead."""
StepCount = Annotated[int, numeric(whole=True, least=1, most=MOST_STEPS, timed=True)]
"""A number of steps, from 1. A study may give a time instead."""
Period = Annotated[float, numeric(least=1e-12)]
"""A time in seconds, above zero."""

PerChannel = Annotated[float | tuple[float, ...], numeric(many=True)]
"""One number for all channels, or one for each. `broadcast_to_channels` makes an array of it."""
Sizes = Annotated[float | tuple[float, ...], numeric(least=0, many=True)]
"""A `PerChannel` that is not negative."""
Shares = Annotated[float | tuple[float, ...], numeric(least=0, most=1, many=True)]
"""A `PerChannel` from 0 to 1."""
SignalValue = Annotated[float | str | tuple[float | str, ...], numeric(many=True, words=True)]
"""A value of a signal, in numbers or symbols' names. `Signal.parse_values` makes an array of it."""
Matrix = Annotated[list[list[float]], FieldCheck(_check_matrix, "rows of numbers", {"type": ["array", "number"]})]

CHANNELS = FieldCheck(_check_channels, "channel indices or names", schema_of_one_or_more("integer", "string"))
Channels = Annotated[tuple[int | str, ...], CHANNELS]
"""Some channels of a signal. `Signal.select_channels` gives their indices."""
ChannelsOrNone = Annotated[
    tuple[int | str, ...],
    FieldCheck(_check_channels_or_none, "channel indices or names", schema_of_one_or_more("integer", "string")),
]
"""`Channels`, where an empty list states that there are none."""
SymbolMap = Annotated[
    dict[str, str | float], FieldCheck(_check_symbol_map, "a table from symbol to symbol", {"type": "object"})
]
Names = Annotated[tuple[str, ...], FieldCheck(_check_names, "names", {"type": "array", "items": {"type": "string"}})]
"""The names of joints, each given once."""
FileNames = Annotated[tuple[str, ...], FieldCheck(_check_file_names, "file names", schema_of_one_or_more("string"))]
Entry = Annotated[
    Any, FieldCheck(_check_entry, "file.py:name or package.module:name", {"type": "string", "pattern": ".:."})
]
"""Where a user's code is to be found or, from Python, the object itself."""

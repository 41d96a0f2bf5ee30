"""Components: frozen, validated models whose fields are their configuration and their identity.

A world, a stage or a rule is a `Component`, and `parse` makes one from its table in a study. The types at the end of
this module are for its fields. Each words its own refusal.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from situated.core.errors import InputError, format_list, prefix_errors, unknown_name_error
from situated.core.limits import MOST_STEPS
from situated.core.text import format_value, truncate

Table = dict[str, Any]
"""A table of a study: its keys and values as TOML gives them."""

JsonSchema = dict[str, Any]

_LARGEST_INTEGER = 1e300
"""Python's integers have no limit, and one that is much larger than this does not fit in a float."""

_REMEDIES = {
    "bool_type": "must be true or false",
    "string_type": "must be text, in quotes",
    "dict_type": "must be a table",
    "list_type": "must be a list",
}
"""Our words for Pydantic's types of error."""


class Component(BaseModel):
    """The validated form of one table of a study. Its fields are the table's keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    ALTERNATIVES: ClassVar[tuple[set[str], ...]] = ()
    """Groups of keys that say one thing in different ways. A change that gives one group drops the others."""

    @classmethod
    def alternatives(cls) -> list[tuple[set[str], ...]]:
        """List each choice between groups of keys. A component with more than `ALTERNATIVES` overrides this."""
        return [cls.ALTERNATIVES]

    @classmethod
    def study_keys(cls) -> list[str]:
        """List the keys that a study may give it, in the order of its fields."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def inherited_keys(cls) -> list[str]:
        """List the keys that survive when a change turns a table of another kind into one of this kind."""
        return cls.study_keys()

    @classmethod
    def gather_keys(cls, table: Table, path: str) -> Table:
        """Rearrange the table at `path` to fit the fields, for a component whose keys are not all known in advance."""
        return table

    def to_table(self) -> Table:
        """Give its table as a study would, with the defaults filled in and without the keys that are None."""
        table = {}
        for key, name in zip(self.study_keys(), type(self).model_fields, strict=True):
            value = getattr(self, name)
            if isinstance(value, tuple):
                table[key] = list(value)
            elif value is not None:
                table[key] = value
        return table


C = TypeVar("C", bound=Component)


def parse(model: type[C], data: object, path: str) -> C:
    """Validate a table as a component.

    Args:
        model: The component's class.
        data: What the study gives for it.
        path: Where that stands in the study, such as "sensor.delay". It is empty for the top level.

    Raises:
        InputError: For the first key that is unknown, missing or wrong.
    """
    table = model.gather_keys(as_table(data, path), path)
    keys = model.study_keys()
    for key in table:
        if key not in keys:
            with prefix_errors(path):
                raise unknown_name_error("key", key, keys)
    try:
        return model.model_validate(table)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
    raise InputError(_describe_problem(problem, table, path))


def _describe_problem(problem: ErrorDetails, table: Table, path: str) -> str:
    """Word one of Pydantic's errors in the study's own terms."""
    remedy = _describe_remedy(problem)
    is_of_whole_table = not problem["loc"]
    if is_of_whole_table:
        return f"{path}: {remedy.rstrip('.')}.".removeprefix(": ")
    key = str(problem["loc"][0])
    key_path = f"{path}.{key}" if path else key
    if problem["type"] == "missing":
        return f"{key_path} is missing. Add it: it has no default."
    return f"{key_path} = {truncate(format_value(table[key]))}: {remedy}."


def _describe_remedy(problem: ErrorDetails) -> str:
    if problem["type"] == "literal_error":
        return f"must be {problem['ctx']['expected']}".replace("'", '"')
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    return _REMEDIES.get(problem["type"], problem["msg"])


def parse_kind(kinds: Mapping[str, type[C]], data: object, path: str, default: str | None = None) -> C:
    """Validate a table whose `kind` picks its class among the `kinds`. One with no `kind` is of the `default`."""
    table = as_table(data, path)
    kind = table.get("kind", default)
    if kind is None:
        raise InputError(f"{path}.kind is missing. Add one of: {format_list(kinds)}.")
    if not isinstance(kind, str) or kind not in kinds:
        with prefix_errors(f"{path}.kind"):
            raise unknown_name_error("kind", kind, kinds)
    return parse(kinds[kind], {**table, "kind": kind}, path)


def index_by_kind(*models: type[C]) -> dict[str, type[C]]:
    """Index classes by the default of their `kind` field, in the order given."""
    return {model.model_fields["kind"].default: model for model in models}


def as_table(data: object, path: str) -> Table:
    """Copy the table at `path` into a dict, and refuse any other kind of value."""
    if not isinstance(data, Mapping):
        raise InputError(f"{path} = {truncate(format_value(data))}: must be a table of keys and values.")
    return dict(data)


def is_number(value: object) -> bool:
    """Whether it is an int or a float. A boolean is neither here."""
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True, eq=False)
class FieldCheck:
    """A field's check, with a description of what it admits. In `Annotated`, it takes the place of Pydantic's own."""

    check: Callable[[Any], Any]
    """Turns the study's value into the field's, or raises `ValueError` with the remedy."""
    description: str
    """What it admits, for the study reference."""
    schema: Mapping[str, Any]
    """What it admits, as JSON Schema for editors."""
    counts_steps: bool = False
    """Whether the field counts steps. A `Clock` turns a time into those before the check sees it."""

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
"""One number for all channels, or one for each. `arrays.spread` makes an array of it."""
Sizes = Annotated[float | tuple[float, ...], numeric(least=0, many=True)]
"""A `PerChannel` that is not negative."""
Shares = Annotated[float | tuple[float, ...], numeric(least=0, most=1, many=True)]
"""A `PerChannel` from 0 to 1."""
SignalValue = Annotated[float | str | tuple[float | str, ...], numeric(many=True, words=True)]
"""A value of a signal, in numbers or symbols' names. `Signal.values` makes an array of it."""
Matrix = Annotated[list[list[float]], FieldCheck(_check_matrix, "rows of numbers", {"type": ["array", "number"]})]

Channels = Annotated[
    tuple[int | str, ...],
    FieldCheck(_check_channels, "channel indices or names", schema_of_one_or_more("integer", "string")),
]
"""Some channels of a signal. `Signal.select` gives their indices."""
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

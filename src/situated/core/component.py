"""Components: frozen, validated models whose fields are their configuration and their identity."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import CoreSchema, core_schema

from situated.core.errors import InputError, listing, located, unknown
from situated.core.limits import MOST_STEPS
from situated.core.text import brief, spell


class Component(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    ALTERNATIVES: ClassVar[tuple[set[str], ...]] = ()
    """Groups of keys that say one thing in different ways. A change that gives one group drops the others."""

    @classmethod
    def alternatives(cls) -> list[tuple[set[str], ...]]:
        return [cls.ALTERNATIVES]

    @classmethod
    def study_keys(cls) -> list[str]:
        """The keys that a study may give it."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def inherited_keys(cls) -> list[str]:
        """Those that it keeps when a change makes a table of another kind one of this."""
        return cls.study_keys()

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """The table as its fields see it, for a component whose keys are not all known in advance."""
        return table

    def declared(self) -> dict[str, Any]:
        """Its keys with their defaults filled in, as a study would give them."""
        values = zip(self.study_keys(), (getattr(self, name) for name in type(self).model_fields), strict=True)
        return {key: list(value) if isinstance(value, tuple) else value for key, value in values if value is not None}


C = TypeVar("C", bound=Component)

_EXPECTED = {
    "bool_type": "must be true or false",
    "string_type": "must be text, in quotes",
    "dict_type": "must be a table",
    "list_type": "must be a list",
}


def parse(model: type[C], data: object, path: str) -> C:
    """Validate `data`, which stands at the dotted `path` of a study."""
    table = model.gathered(as_table(data, path), path)
    keys = model.study_keys()
    for key in table:
        if key not in keys:
            with located(path):
                raise unknown("key", key, keys)
    try:
        return model.model_validate(table)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
    if problem["type"] == "literal_error":
        remedy = f"must be {problem['ctx']['expected']}".replace("'", '"')
    else:
        remedy = _EXPECTED.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    if not problem["loc"]:
        raise InputError(f"{path}: {remedy.rstrip('.')}.".removeprefix(": "))
    key = str(problem["loc"][0])
    full = f"{path}.{key}" if path else key
    if problem["type"] == "missing":
        raise InputError(f"{full} is missing. Add it: it has no default.")
    raise InputError(f"{full} = {brief(spell(table[key]))}: {remedy}.")


def parse_kind(kinds: Mapping[str, type[C]], data: object, path: str, default: str | None = None) -> C:
    """Validate a table whose `kind` picks the model."""
    table = as_table(data, path)
    kind = table.get("kind", default)
    if kind is None:
        raise InputError(f"{path}.kind is missing. Add one of: {listing(kinds)}.")
    if not isinstance(kind, str) or kind not in kinds:
        with located(f"{path}.kind"):
            raise unknown("kind", kind, kinds)
    return parse(kinds[kind], {**table, "kind": kind}, path)


def by_kind(*models: type[C]) -> dict[str, type[C]]:
    return {model.model_fields["kind"].default: model for model in models}


def as_table(data: object, path: str) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise InputError(f"{path} = {brief(spell(data))}: must be a table of keys and values.")
    return dict(data)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True, eq=False)
class FieldCheck:
    """A field's check, and what it admits: in words for the study reference, and as JSON Schema for editors."""

    check: Callable[[Any], Any]
    words: str
    shape: Mapping[str, Any]
    timed: bool = False
    """Whether the field counts steps. A `Clock` turns a time into those before the check sees it."""

    def __get_pydantic_core_schema__(self, *_: Any, **__: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.check)

    def __get_pydantic_json_schema__(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {"description": self.words, **self.shape}


def one_or_more(*types: str) -> dict[str, Any]:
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
    """A check that words its own refusal. `many` admits one value per channel, and `words` admits symbols."""
    wanted = "a whole number" if whole else "a number" if infinite else "a finite number"
    if least is not None:
        wanted += f", {least:,} or more" if most is None else f" from {least:,} to {most:,}"
    wanted += ', or a time such as "2 s"' if timed else ""
    wanted += f"{' or a name' if words else ''}{' (or a list, one per channel)' if many else ''}"
    refusal = f"must be {wanted}"

    def one(value: Any) -> Any:
        if words and isinstance(value, str):
            return value
        if not is_number(value) or (isinstance(value, int) and abs(value) > 1e300) or math.isnan(value):
            raise ValueError(refusal)
        outside = (least is not None and value < least) or (most is not None and value > most)
        if outside or (math.isinf(value) and not infinite) or (whole and value != int(value)):
            raise ValueError(refusal)
        return int(value) if whole else float(value)

    def check(value: Any) -> Any:
        return tuple(map(one, value)) if many and isinstance(value, list) and value else one(value)

    types = ["integer" if whole else "number", *(["string"] if words or timed else [])]
    ends = {key: end for key, end in (("minimum", least), ("maximum", most)) if end is not None}
    return FieldCheck(check, wanted, (one_or_more(*types) if many else {"type": types}) | ends, timed)


def _channels(value: Any) -> tuple[int | str, ...]:
    items = value if isinstance(value, list) else [value]
    if not items or any(isinstance(item, bool) or not isinstance(item, int | str) for item in items):
        raise ValueError("must be a list of channel indices or names, such as [0, 2]")
    return tuple(items)


def _channels_or_none(value: Any) -> tuple[int | str, ...]:
    return () if value == [] else _channels(value)


def _symbol_map(value: Any) -> dict[str, str | float]:
    if not isinstance(value, Mapping) or not all(isinstance(to, str) or is_number(to) for to in value.values()):
        raise ValueError('must be a table from symbol to symbol, such as { left = "right" }')
    return {str(symbol): to for symbol, to in value.items()}


def _matrix(value: Any) -> list[list[float]]:
    """A list of rows. One row, or one number, may stand alone."""
    rows = value if isinstance(value, list) else [value]
    rows = rows if rows and all(isinstance(row, list) for row in rows) else [rows]
    try:
        numbers = [list(numeric(many=True).check(row)) for row in rows]
    except ValueError:
        numbers = []
    if len({len(row) for row in numbers}) != 1:
        raise ValueError("must be rows of finite numbers, all of one length, such as [[1, 0], [0, 1]]")
    return numbers


def _file_names(value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ValueError('must be a list of file names, such as ["weights.npy"]')
    return tuple(names)


def _entry(value: Any) -> Any:
    if isinstance(value, str) and not all(value.rpartition(":")):
        raise ValueError('must look like "file.py:name" or "package.module:name"')
    if not (isinstance(value, str) or callable(value) or hasattr(value, "step")):
        raise ValueError('must be "file.py:name", "package.module:name" or, from Python, the object itself')
    return value


Number = Annotated[float, numeric()]
NonNegative = Annotated[float, numeric(least=0)]
StepNumber = Annotated[int, numeric(whole=True, least=0, most=MOST_STEPS, timed=True)]
StepCount = Annotated[int, numeric(whole=True, least=1, most=MOST_STEPS, timed=True)]
Count = Annotated[int, numeric(whole=True, least=1, most=MOST_STEPS)]
Period = Annotated[float, numeric(least=1e-12)]
PerChannel = Annotated[float | tuple[float, ...], numeric(many=True)]
Sizes = Annotated[float | tuple[float, ...], numeric(least=0, many=True)]
Shares = Annotated[float | tuple[float, ...], numeric(least=0, most=1, many=True)]
Matrix = Annotated[list[list[float]], FieldCheck(_matrix, "rows of numbers", {"type": ["array", "number"]})]
SignalValue = Annotated[float | str | tuple[float | str, ...], numeric(many=True, words=True)]
Channels = Annotated[
    tuple[int | str, ...], FieldCheck(_channels, "channel indices or names", one_or_more("integer", "string"))
]
ChannelsOrNone = Annotated[
    tuple[int | str, ...], FieldCheck(_channels_or_none, "channel indices or names", one_or_more("integer", "string"))
]
"""An empty list states that there are none."""
SymbolMap = Annotated[
    dict[str, str | float], FieldCheck(_symbol_map, "a table from symbol to symbol", {"type": "object"})
]
FileNames = Annotated[tuple[str, ...], FieldCheck(_file_names, "file names", one_or_more("string"))]
Entry = Annotated[Any, FieldCheck(_entry, "file.py:name or package.module:name", {"type": "string", "pattern": ".:."})]


def _names(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list) and value and all(isinstance(name, str) for name in value)):
        raise ValueError('must be a list of names, such as ["hip", "knee"]')
    if len(set(value)) < len(value):
        raise ValueError("names one joint twice. Name each once")
    return tuple(value)


Names = Annotated[tuple[str, ...], FieldCheck(_names, "names", {"type": "array", "items": {"type": "string"}})]

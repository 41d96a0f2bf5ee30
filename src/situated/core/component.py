"""Components: frozen, validated models whose fields are their configuration and their identity.

A world, a stage or a rule is a `Component`, and `parse` makes one from its table in a study. The types of
its fields are in `fields.py`.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from situated.core.errors import InputError, format_list, prefix_errors, unknown_name_error
from situated.core.text import format_value, truncate

Table = dict[str, Any]
"""A table of a study: its keys and values as TOML gives them."""
StackChanges = dict[str, Any]
"""Values by their dotted paths in the stack."""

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
        """List the keys that a study may give this component, in the order of its fields."""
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
        """Give the component's table as a study would, with defaults filled in and without the keys that are None."""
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

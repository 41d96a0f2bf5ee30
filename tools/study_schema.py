"""The JSON Schema of a study file, from the models that validate it."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

from situated.analysis.requirements import Requirement
from situated.controllers import CONTROLLERS
from situated.core.component import Component
from situated.core.distributions import Distribution
from situated.core.draws import CodeTables
from situated.evidence.older import UNRESERVED_NAMES
from situated.logs.layout import Layout
from situated.monitors import MONITORS, OPERATORS
from situated.scoring.metrics.kinds import METRICS
from situated.scoring.rules import RULES
from situated.stages import SLOTS
from situated.study.declaration import StudyKeys
from situated.study.faults import Fault
from situated.study.sample import SampleSize
from situated.study.seeds import SeedRange
from situated.study.transfer import Shift
from situated.study.transfer import TransferKeys as TransferKeys
from situated.usercode.part import OwnCode
from situated.worlds import WORLDS

Schema = dict[str, Any]
Kinds = Mapping[str, type[Component]]

STAGES = {kind: model for kinds in SLOTS.values() for kind, model in kinds.items()}
TASKS = {kind: model.TASK for kind, model in WORLDS.items() if model.TASK}
_UNSAID = (None, math.inf, -math.inf)
"""TOML has no null, and JSON no infinity."""
_QUOTED_PATHS = {"patternProperties": {r"\.": {}}}


def summary(model: type[Component]) -> str:
    return " ".join(inspect.cleandoc(model.__doc__ or "").split("\n\n")[0].split())


def has_own_keys(model: type[Component]) -> bool:
    """Whether it also takes keys that the user names."""
    return issubclass(model, OwnCode) or "named" in model.model_fields


def fields(model: type[Component]) -> dict[str, Schema]:
    found = {}
    for key, field in model.model_json_schema()["properties"].items():
        options = [each for each in field.pop("anyOf", []) if each.get("type") != "null"]
        whole = field | (options[0] if len(options) == 1 else {"anyOf": options} if options else {})
        found[key] = {name: value for name, value in whole.items() if name != "title" and value not in _UNSAID}
    return {key: field for key, field in found.items() if key not in ("kind", "named")}


def required(model: type[Component]) -> list[str]:
    return [key for key in model.model_json_schema().get("required", []) if key != "named"]


def _table(model: type[Component], **replaced: Schema) -> Schema:
    shape = {"type": "object", "properties": fields(model) | replaced, "additionalProperties": has_own_keys(model)}
    return shape | ({"description": summary(model)} if model.__doc__ else {})


def _whole(model: type[Component], **replaced: Schema) -> Schema:
    return _table(model, **replaced) | {"required": required(model)}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _drawable(model: type[Component]) -> dict[str, Schema]:
    """The keys of a part of a stack that take numbers, each of which may be a distribution, in a list too."""
    drawable = {}
    for key, field in fields(model).items():
        if key != "channels" and not {"number", "integer", "array"}.isdisjoint(_types(field)):
            drawable[key] = {"if": _ref("drawn"), "else": field, "description": field.get("description", "")}
    return drawable


def _types(field: Schema) -> list[str]:
    types = field.get("type", [])
    return [types] if isinstance(types, str) else types


def _each(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _by_kind(kinds: Kinds, shape: Callable[[str], Schema]) -> Schema:
    cases = [
        {"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": shape(kind)} for kind in kinds
    ]
    return {"type": "object", "properties": {"kind": {"enum": list(kinds)}}, "allOf": cases}


def _one_of(kinds: Kinds) -> Schema:
    return _by_kind(kinds, lambda kind: _whole(kinds[kind], kind={})) | {"required": ["kind"]}


def _any_of(kinds: Kinds, **more: Schema) -> Schema:
    """An arm may change a monitor or an operator without saying again which kind it is."""
    keys = {key: {} for model in kinds.values() for key in fields(model)}
    shape = _by_kind(kinds, lambda kind: _table(kinds[kind], kind={}, **_drawable(kinds[kind]), **more))
    return shape | {"properties": keys | more | shape["properties"]}


def _or_false(shape: Schema) -> Schema:
    return {"if": {"const": False}, "else": shape}


def _stack(stage: Callable[[str], Schema], other: Callable[[Kinds], Schema], **parts: Schema) -> Schema:
    slots = {
        slot: {"properties": {kind: stage(kind) for kind in kinds}, **_each(other(kinds)), **_QUOTED_PATHS}
        for slot, kinds in SLOTS.items()
    }
    keys = slots | {"monitor": {}, "operator": {}, "world": {"type": "object"}} | parts
    return {"type": "object", "properties": keys, "additionalProperties": False, **_QUOTED_PATHS}


def _varied(kind: str, value: Schema, keys_of_a_value: list[str]) -> Schema:
    """A stage whose parameters, or which as a whole, a sweep or a sample varies."""
    keys = dict.fromkeys(keys_of_a_value, True) | dict.fromkeys(["kind", *fields(STAGES[kind])], value)
    is_open = has_own_keys(STAGES[kind]) or kind in UNRESERVED_NAMES
    return {"type": ["object", "array"], "properties": keys, "additionalProperties": is_open}


def _named(kind: str) -> Schema:
    return {"if": {"required": ["kind"]}, "else": _ref(kind)} if kind in UNRESERVED_NAMES else _ref(kind)


def schema() -> Schema:
    definitions = {
        "controller": _one_of(CONTROLLERS),
        "requirement": _whole(Requirement),
        "distribution": _table(Distribution, **fields(CodeTables)),
        "drawn": {
            "anyOf": [_ref("distribution"), {"type": "array", "contains": _ref("drawn")}],
        },
        "stack": _stack(
            lambda kind: _or_false(_named(kind)),
            lambda kinds: _or_false(_by_kind(kinds, _ref)),
            monitor=_or_false(_any_of(MONITORS, file={"type": "string"})),
            operator=_any_of(OPERATORS),
        ),
        "sweep": _stack(lambda kind: _ref(f"swept-{kind}"), lambda _: {}),
        "sample": _stack(lambda kind: _ref(f"sampled-{kind}"), lambda _: {}, **fields(SampleSize)),
    }
    for kind, model in STAGES.items():
        definitions[kind] = _table(model, kind={"const": kind}, **_drawable(model))
        definitions[f"swept-{kind}"] = _varied(kind, {"type": "array"}, [])
        definitions[f"sampled-{kind}"] = _varied(
            kind, _ref("distribution"), [*fields(Distribution), *fields(CodeTables)]
        )
    stack_or_file = {"anyOf": [_ref("stack"), {"type": "string", "pattern": r"\.toml$"}]}
    keys = {
        "seeds": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "array"}, _whole(SeedRange)]},
        "world": _one_of(WORLDS),
        "controller": _ref("controller"),
        "controllers": _each(_ref("controller")),
        "success": _one_of(RULES),
        "metrics": _each(_one_of(METRICS)),
        "tasks": _each({"anyOf": [_table(model) for model in TASKS.values()]}),
        "stack": stack_or_file,
        "arms": _each(stack_or_file),
        "scan": _each({"anyOf": [_table(Fault), {"const": False}]}),
        "sweep": _ref("sweep"),
        "grid": _ref("sweep"),
        "sample": _ref("sample"),
        "require": {"anyOf": [{"type": "array", "items": _ref("requirement")}, _ref("requirement")]},
        "transfer": _table(TransferKeys, shifts=_each(_whole(Shift))),
        "log": _table(Layout),
    }
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A situated study"}
    return head | _table(StudyKeys, **keys) | {"required": ["success"], "definitions": definitions}

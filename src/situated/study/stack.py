"""A validated stack: its stages in running order, its monitor and its operator. It has no controller."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from situated.core.component import parse_kind
from situated.core.errors import InputError, unknown
from situated.core.times import Clock
from situated.monitors.base import Monitor
from situated.monitors.operators import Neutral, Operator
from situated.stages import FREE_NAMES, SLOTS
from situated.stages.base import Stage
from situated.study.changes import Parts, kinds_of
from situated.study.values import key_of

_RANK = {pair: rank for rank, pair in enumerate((slot, kind) for slot, kinds in SLOTS.items() for kind in kinds)}


class NamedStage(NamedTuple):
    slot: str
    name: str
    stage: Stage


def running_order(slot: str, name: str, stage: Stage) -> tuple[int, str]:
    return _RANK[slot, stage.kind], name


@dataclass(frozen=True)
class Stack:
    stages: tuple[NamedStage, ...]
    monitor: Monitor | None
    operator: Operator
    world_kwargs: dict[str, Any]
    parts: Parts
    """As declared, with times as steps."""


class StackParser:
    """Validates each distinct part once, however many arms share it."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._seen: dict[tuple[str, Hashable], tuple[dict[str, Any] | None, Any]] = {}
        self._same: dict[int, tuple[str, object, tuple[dict[str, Any] | None, Any]]] = {}
        """The same by a table's identity, which is far quicker. Each keeps its table alive."""
        self._neutral = Neutral()

    def parse(self, parts: Parts) -> Stack:
        parsed = {part: self._part(part, table) for part, table in parts.items() if part != "world.kwargs"}
        built = {part: component for part, (_, component) in parsed.items()}
        monitor, operator = built.pop("monitor", None), built.pop("operator", self._neutral)
        stages = sorted(built.values(), key=lambda named: running_order(*named))
        in_steps = parts | {part: table for part, (table, _) in parsed.items() if table is not None}
        return Stack(tuple(stages), monitor, operator, parts.get("world.kwargs", {}), in_steps)

    def _part(self, part: str, table: dict[str, Any]) -> tuple[dict[str, Any] | None, Any]:
        """Its table in steps, if it holds a time, and its component."""
        if (found := self._same.get(id(table))) and found[0] == part:
            return found[2]
        key = part, key_of(table)
        if key not in self._seen:
            kinds, default = kinds_of(part), {"monitor": "residual", "operator": "neutral"}.get(part)
            kind = table.get("kind", default or part.partition(".")[2])
            counts = self._clock.in_steps(kinds.get(str(kind)), table, part)
            component = parse_kind(kinds, counts, part, default) if default else _stage(part, counts)
            self._seen[key] = None if key_of(counts) == key[1] else counts, component
        self._same[id(table)] = part, table, self._seen[key]
        return self._seen[key]


def _stage(part: str, table: dict[str, Any]) -> NamedStage:
    slot, name = part.split(".")
    kinds = SLOTS[slot]
    if name in kinds and name not in FREE_NAMES and table.get("kind", name) != name:
        raise InputError(f'{part}.kind: a stage named "{name}" must be of that kind. Give it another name.')
    if name not in kinds and "kind" not in table:
        raise unknown_stage(part)
    return NamedStage(slot, name, parse_kind(kinds, table, part, name))


def unknown_stage(part: str) -> InputError:
    slot, name = part.split(".")
    homes = [other for other, kinds in SLOTS.items() if name in kinds]
    if homes:
        return InputError(f"{part}: the stage {name} does not go in {slot}. Put it in {' or '.join(homes)}.")
    return InputError(f"{part}: {unknown('stage', name, SLOTS[slot])} A stage with a name of its own needs a kind.")

"""A validated stack: its stages in running order, its monitor and its operator. It has no controller."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from situated.core.component import Table, parse_kind
from situated.core.errors import InputError, unknown_name_error
from situated.core.times import Clock, ProvisionalClock, step_keys
from situated.evidence.older import UNRESERVED_NAMES
from situated.monitors.base import Monitor
from situated.monitors.operators import Neutral, Operator
from situated.stages import SLOTS
from situated.stages.base import Stage
from situated.study.changes import Parts, default_kind, kinds_of
from situated.study.drawn import DrawnPart, find_drawn_part, refuse_drawn_keywords, try_draws, without_drawn_times
from situated.study.values import make_hashable_key

_SLOTS_AND_KINDS = [(slot, kind) for slot, kinds in SLOTS.items() for kind in kinds]
_RANKS = {pair: rank for rank, pair in enumerate(_SLOTS_AND_KINDS)}


class NamedStage(NamedTuple):
    """A validated stage with its place in the stack. Its path is "slot.name"."""

    slot: str
    name: str
    stage: Stage


def running_order(slot: str, name: str, stage: Stage) -> tuple[int, str]:
    """Give the key that sorts stages as they run: by slot, by kind, and then by name."""
    return _RANKS[slot, stage.kind], name


@dataclass(frozen=True)
class Stack:
    """All that stands around the controller on one arm, validated."""

    stages: tuple[NamedStage, ...]
    """The stages in running order."""
    monitor: Monitor | None
    operator: Operator
    world_kwargs: dict[str, Any]
    parts: Parts
    """The stack as declared, with its times as steps."""
    drawn: dict[str, DrawnPart]
    """The parts that hold distributions, by path. The fields above have one ordinary draw of each."""


class _ParsedPart(NamedTuple):
    component: Any
    """A `NamedStage`, a `Monitor` or an `Operator`."""
    table_in_steps: Table | None
    """Its table with steps in place of times, or None if it has no times."""
    drawn: DrawnPart | None


class _RememberedPart(NamedTuple):
    part: str
    table: Table
    """Holding it keeps its id from being reused."""
    parsed: _ParsedPart


class StackParser:
    """A validator of stacks by one clock. It validates each distinct part once, however many arms share it."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._by_contents: dict[tuple[str, Hashable], _ParsedPart] = {}
        self._by_identity: dict[int, _RememberedPart] = {}
        """The parsed parts by their tables' ids, which is far quicker than by their contents."""
        self._default_operator = Neutral()

    def parse(self, parts: Parts) -> Stack:
        """Validate one arm's stack. The first wrong part raises `InputError`."""
        components = {}
        drawn_parts = {}
        parts_in_steps = dict(parts)
        for part, table in parts.items():
            if part == "world.kwargs":
                refuse_drawn_keywords(table)
                continue
            components[part], table_in_steps, drawn = self._parse_once(part, table)
            if drawn:
                drawn_parts[part] = drawn
            if table_in_steps is not None:
                parts_in_steps[part] = table_in_steps
        monitor = components.pop("monitor", None)
        operator = components.pop("operator", self._default_operator)
        stages = sorted(components.values(), key=lambda named: running_order(*named))
        return Stack(tuple(stages), monitor, operator, parts.get("world.kwargs", {}), parts_in_steps, drawn_parts)

    def _parse_once(self, part: str, table: Table) -> _ParsedPart:
        remembered = self._by_identity.get(id(table))
        if remembered and remembered.part == part:
            return remembered.parsed
        contents = make_hashable_key(table)
        if (part, contents) not in self._by_contents:
            self._by_contents[part, contents] = self._parse_part(part, table, contents)
        parsed = self._by_contents[part, contents]
        self._by_identity[id(table)] = _RememberedPart(part, table, parsed)
        return parsed

    def _parse_part(self, part: str, table: Table, contents: Hashable) -> _ParsedPart:
        """Validate one part. `contents` is what `make_hashable_key` gives for its table."""
        kind = table.get("kind", default_kind(part))
        model = kinds_of(part).get(str(kind))
        if model and isinstance(self._clock, ProvisionalClock):
            table = without_drawn_times(table, step_keys(model))
        table_in_steps = self._clock.convert_to_steps(model, table, part)
        drawn = find_drawn_part(part, table_in_steps, partial(_parse_component, part))
        if drawn:
            component = try_draws(list(drawn.draws.values()), drawn.component)[0].result
        else:
            component = _parse_component(part, table_in_steps)
        if make_hashable_key(table_in_steps) == contents:
            return _ParsedPart(component, None, drawn)
        return _ParsedPart(component, table_in_steps, drawn)


def _parse_component(part: str, table: Table) -> Any:
    """Validate a stage, a monitor or an operator whose table has neither times nor distributions."""
    if part in ("monitor", "operator"):
        return parse_kind(kinds_of(part), table, part, default_kind(part))
    return _parse_stage(part, table)


def _parse_stage(part: str, table: Table) -> NamedStage:
    """Validate a stage. Its name is its kind, unless it has a `kind` and a name of its own."""
    slot, name = part.split(".")
    kinds = SLOTS[slot]
    is_reserved = name in kinds and name not in UNRESERVED_NAMES
    if is_reserved and table.get("kind", name) != name:
        raise InputError(f'{part}.kind: a stage named "{name}" must be of that kind. Give it another name.')
    if name not in kinds and "kind" not in table:
        raise unknown_stage(part)
    return NamedStage(slot, name, parse_kind(kinds, table, part, name))


def unknown_stage(part: str) -> InputError:
    """Make the error for a stage whose name is no kind of its slot."""
    slot, name = part.split(".")
    other_slots = [other for other, kinds in SLOTS.items() if name in kinds]
    if other_slots:
        return InputError(f"{part}: the stage {name} does not go in {slot}. Put it in {' or '.join(other_slots)}.")
    return InputError(
        f"{part}: {unknown_name_error('stage', name, SLOTS[slot])} A stage with a name of its own needs a kind."
    )

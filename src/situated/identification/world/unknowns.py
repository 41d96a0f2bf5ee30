"""The parameters of a stack that a fit is to find: where each starts, and which values are worth a first look."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.core.errors import InputError
from situated.core.fields import is_number
from situated.core.rounding import round_to_digits
from situated.core.times import round_time
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import find_value_spacing
from situated.study.changes import check_path, is_part
from situated.worlds.abilities import Tunable

_DEFAULT_SCALE = 0.1
"""The scale of a parameter that is no time and starts at 0."""
_SHORT_STEPS = 8
"""Up to this many of the world's steps, a time is tried at each half step, or each whole one if it must be."""
_LONG_TIMES = 16
"""Beyond `_SHORT_STEPS`, this many values of a time are tried, evenly on a logarithmic scale."""
_FACTORS = np.geomspace(1 / 4, 4, 15)
"""The multiples of its value that are tried for a parameter that is no time, and does not start at 0."""
_SIZES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
"""The values that are tried, with either sign, for a parameter that is no time, and starts at 0."""


@dataclass(frozen=True)
class Unknown:
    """One parameter of a stack that is to be fitted. Its values are in the unit of its own key."""

    path: str
    start: float
    step: float | None
    """The spacing of its values if it is discrete, and None if it is continuous."""
    world_step: float | None
    """One step of the world in the parameter's unit, or None if the parameter is no time."""
    is_delay: bool
    """Whether it belongs to a delay stage."""

    @property
    def is_in_sensor(self) -> bool:
        return self.path.startswith("sensor.")

    def scale_at(self, value: float) -> float:
        """Give the size beside which a change from that value is small or large."""
        if self.world_step:
            return max(abs(value), self.world_step)
        if self.start:
            return max(abs(value), abs(self.start))
        return max(abs(value), _DEFAULT_SCALE)

    def round_value(self, value: float) -> float:
        """Round a value for a study: to a whole number of its steps, or else to ten digits. No time is below 0."""
        if self.world_step:
            value = max(value, 0.0)
        if not self.step:
            return round_to_digits(value, 10)
        whole = self.step * round(value / self.step)
        if isinstance(whole, int):
            return whole
        return round_time(whole)

    def list_scan_values(self, value: float, most_steps: int) -> list[float]:
        """List the distinct values of a coarse search, with the present `value` first.

        A time is tried up to `most_steps` of the world's steps.
        """
        if self.world_step:
            spacing = 1 if self.step else 0.5
            short_counts = np.arange(0, _SHORT_STEPS, spacing)
            long_counts = np.geomspace(_SHORT_STEPS, max(_SHORT_STEPS, most_steps), _LONG_TIMES)
            candidates = [self.world_step * count for count in (*short_counts, *long_counts) if count <= most_steps]
        elif self.start:
            candidates = (value * _FACTORS).tolist()
        else:
            candidates = [sign * size for size in _SIZES for sign in (1, -1)]
        return list(dict.fromkeys(map(self.round_value, [value, *candidates])))


def _neutral_value(plan: Plan, kind: str, key: str) -> float:
    """Give the value at which a key of that kind of stage changes nothing."""
    if kind == "set":
        world = plan.worlds[0]
        if isinstance(world, Tunable):
            return world.physics.get(key, 0.0)
        return 0.0
    if kind == "scale" or key == "factor":
        return 1.0
    return 0.0


def _world_step_in_unit(plan: Plan, key: str) -> float | None:
    """Express one step of the world in the unit of a key. None if the key is no time."""
    if key == "steps":
        return 1
    if key == "ms" and plan.spec.dt:
        return 1000 * plan.spec.dt
    return None


def describe_unknown(path: str, plan: Plan) -> Unknown:
    """Describe the parameter at a path. It starts at the reference arm's value, or else where it changes nothing.

    Raises:
        InputError: If the path names no single number of a stack.
    """
    check_path(path)
    if is_part(path) or "." not in path:
        raise InputError("name one number of the stack, such as actuator.delay.ms or body.set.mass.")
    part, _, key = path.rpartition(".")
    declared = plan.study.arms[0].parts.get(part, {})
    kind = declared.get("kind", part.rpartition(".")[2])
    start: Any = declared.get(key)
    if not is_number(start):
        start = _neutral_value(plan, kind, key)
    return Unknown(
        path=path,
        start=start,
        step=find_value_spacing(plan, path, lambda value: {path: value}),
        world_step=_world_step_in_unit(plan, key),
        is_delay=kind == "delay",
    )

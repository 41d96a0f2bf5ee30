"""The numbers of a stack that a fit is to find: where each starts, and which values are worth a first look."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.core.component import is_number
from situated.core.errors import InputError
from situated.core.times import tidied
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import smallest_step
from situated.study.changes import check_path, is_part
from situated.worlds.abilities import Tunable

_SHARES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10)


@dataclass(frozen=True)
class Unknown:
    path: str
    start: float
    step: float | None
    """What its values must be a whole number of, if anything."""
    period: float | None
    """One step of the world in its unit, if it is a time."""
    is_delay: bool

    def size(self, value: float) -> float:
        """What a small change is small beside."""
        return max(abs(value), self.period or abs(self.start) or 0.1)

    def given(self, value: float) -> float:
        value = max(value, 0.0) if self.period else value
        if not self.step:
            return float(f"{value:.10g}")
        whole = self.step * round(value / self.step)
        return whole if isinstance(whole, int) else tidied(whole)

    def looks(self, value: float, most_steps: int) -> list[float]:
        if self.period:
            counts = [*np.arange(0, 8, 1 if self.step else 0.5), *np.geomspace(8, max(8, most_steps), 16)]
            values = [self.period * count for count in counts if count <= most_steps]
        elif self.start:
            values = (value * np.geomspace(1 / 4, 4, 15)).tolist()
        else:
            values = [sign * share for share in _SHARES for sign in (1, -1)]
        return list(dict.fromkeys(map(self.given, [value, *values])))


def unknown_at(path: str, plan: Plan) -> Unknown:
    check_path(path)
    if is_part(path) or "." not in path:
        raise InputError("name one number of the stack, such as actuator.delay.ms or body.set.mass.")
    (part, _, key), world = path.rpartition("."), plan.worlds[0]
    keys = plan.study.arms[0].parts.get(part, {})
    kind = keys.get("kind", part.rpartition(".")[2])
    start: Any = keys.get(key)
    if not is_number(start):
        physics = world.physics if isinstance(world, Tunable) else {}
        start = physics.get(key, 0.0) if kind == "set" else float(kind == "scale" or key == "factor")
    period = {"ms": 1000 * (plan.spec.dt or 0), "steps": 1}.get(key)
    return Unknown(path, start, smallest_step(plan, path, lambda value: {path: value}), period, kind == "delay")

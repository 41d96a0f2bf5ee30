import math
from collections.abc import Hashable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.component import FieldCheck, PerChannel, StepCount, is_number, one_or_more
from situated.core.errors import InputError
from situated.core.keyed import uniforms
from situated.core.lanes import Lanes
from situated.stages.base import NEVER, Site, WorldStage
from situated.worlds.abilities import Forceable, Pushable


def _in_space(value: Any) -> tuple[float, ...]:
    if not (isinstance(value, list) and len(value) == 3 and all(is_number(x) and abs(x) < 1e300 for x in value)):
        raise ValueError("must be three finite numbers, along the world's x, y and z, such as [10, 0, 0]")
    return tuple(map(float, value))


def _force(value: Any) -> float | tuple[float, ...]:
    if is_number(value) and abs(value) < 1e300:
        return float(value)
    try:
        return _in_space(value)
    except ValueError as error:
        raise ValueError(f"{error}, or one with a direction") from None


def _direction(value: Any) -> str | tuple[float, ...]:
    if value == "random":
        return "random"
    if isinstance(value, str) or not any(_in_space(value)):
        raise ValueError('must be three numbers that are not all zero, such as [0, 1, 0], or "random"')
    return _in_space(value)


_InSpace = Annotated[tuple[float, ...], FieldCheck(_in_space, "three numbers", {"type": "array"})]


class Push(WorldStage):
    """Adds `size` to the true state once, before the reading of step `start`. Or, in MuJoCo, acts as a force."""

    ALTERNATIVES: ClassVar = ({"size", "channels"}, {"force", "direction", "torque", "body"})

    kind: Literal["push"] = "push"
    size: PerChannel | None = None
    force: Annotated[Any, FieldCheck(_force, "a number, or three", one_or_more("number"))] | None = None
    """In newtons, at the body's centre of mass, from step `start` until `stop`. Default: for one step."""
    direction: (
        Annotated[Any, FieldCheck(_direction, 'three numbers, or "random"', {"type": ["array", "string"]})] | None
    ) = None
    """That of a `force` that is one number. A random one is horizontal, and is drawn for each push."""
    every: StepCount | None = None
    """It comes again after this many steps, until `stop`. Each push then lasts for `duration`."""
    torque: _InSpace | None = None
    body: str | None = None
    """Default: the first that can move."""

    def parameters(self, site: Site) -> State:
        is_force = self.force is not None or self.torque is not None
        if is_force == (self.size is not None) or (self.channels if is_force else self.body):
            raise InputError("give either size (with any channels), or force or torque (with any body).")
        if isinstance(self.force, float) != (self.direction is not None):
            raise InputError(
                'a force that is one number goes with direction, such as [0, 1, 0] or "random". Three take none.'
            )
        if self.every and self._lasts() > self.every:
            raise InputError(
                f"each push lasts {self._lasts()} steps, and the next comes after {self.every}. Shorten duration."
            )
        if self.size is not None and not self.every and self._is_prolonged():
            raise InputError(
                "size is added to the state once, so stop and duration cannot prolong it. Leave them out, or add it "
                "on each of those steps with every = 1 and stop."
            )
        timing = {"every": np.array(self.every or NEVER), "lasts": np.array(self._lasts() if self.every else NEVER)}
        if self.size is None:
            if not isinstance(site.world, Forceable):
                raise InputError(
                    "only a MuJoCo world takes a force or a torque. Give size, which is added to the state."
                )
            wrench = [*self._force_in_space(), *(self.torque or (0.0,) * 3)]
            return timing | {"change": np.array(wrench), "body": np.array(site.world.body(self.body))}
        if not isinstance(site.world, Pushable):
            raise InputError("this world's state cannot be pushed. Disturb it with actuator.bias, start and stop.")
        change = np.zeros(site.signal.width)
        change[site.channels] = site.spread("size", self.size)
        site.world.check_push(change)
        return timing | {"change": change}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["change"].any()

    def structure(self, parameters: State) -> Hashable:
        return self.size is None, self.direction == "random"

    def is_random(self, parameters: State) -> bool:
        return self.direction == "random"

    def length(self) -> int | None:
        return None if self.every or (self.stop and self.size is None) else self._lasts()

    def repeats(self) -> bool:
        return self.every is not None

    def _is_prolonged(self) -> bool:
        return self.stop not in (None, self.window()[1]) or self.duration not in (None, 1)

    def _lasts(self) -> int:
        return 1 if self.size is not None else self.duration or 1

    def _force_in_space(self) -> Floats:
        """A random one lies along x until it is turned."""
        if not isinstance(self.force, float):
            return np.array(self.force or (0.0,) * 3)
        along = np.array((1.0, 0.0, 0.0) if self.direction == "random" else self.direction)
        return np.asarray(self.force * along / math.hypot(*along))

    def is_disturbance(self) -> bool:
        return True

    def before_reading(self, state: State, world: State, acting: Mask, site: Site, lanes: Lanes) -> None:
        number, since = np.divmod(lanes.step - state["window"][0], state["every"])
        pushed, change = acting & state["change"].any(axis=0) & (since < state["lasts"]), state["change"]
        if not pushed.any():
            return
        if self.direction == "random":
            (keys, key_of_lane), change = lanes.keys(f"{site.path} direction"), change.copy()
            for push in np.unique(number[pushed]).tolist():
                shares = uniforms(keys, push, 0)[key_of_lane]
                for lane in np.flatnonzero(pushed & (number == push)).tolist():
                    angle = math.tau * shares[lane]
                    change[:2, lane] = change[0, lane] * np.array([math.cos(angle), math.sin(angle)])
        if self.size is None and isinstance(site.world, Forceable):
            site.world.exert(state["body"], change, pushed, lanes)
        elif isinstance(site.world, Pushable):
            site.world.push(world, state["change"], pushed, lanes)

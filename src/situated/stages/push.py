"""The `push` stage: a jump in the world's true state, or a force on one of its bodies."""

import math
from collections.abc import Hashable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.fields import FieldCheck, PerChannel, StepCount, is_number, schema_of_one_or_more
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes
from situated.stages.base import NEVER, WorldStage
from situated.stages.site import Site
from situated.worlds.abilities import Forceable, Pushable

_LARGEST = 1e300
"""The bound on a component's magnitude. A much larger integer would not fit in a float."""
_ZERO = (0.0, 0.0, 0.0)
_ALONG_X = (1.0, 0.0, 0.0)


def _is_finite_number(value: Any) -> bool:
    return is_number(value) and abs(value) < _LARGEST


def _parse_vector(value: Any) -> tuple[float, ...]:
    if not (isinstance(value, list) and len(value) == 3 and all(map(_is_finite_number, value))):
        raise ValueError("must be three finite numbers, along the world's x, y and z, such as [10, 0, 0]")
    return tuple(map(float, value))


def _parse_force(value: Any) -> float | tuple[float, ...]:
    if _is_finite_number(value):
        return float(value)
    try:
        return _parse_vector(value)
    except ValueError as error:
        raise ValueError(f"{error}, or one with a direction") from None


def _parse_direction(value: Any) -> str | tuple[float, ...]:
    if value == "random":
        return "random"
    if isinstance(value, str) or not any(_parse_vector(value)):
        raise ValueError('must be three numbers that are not all zero, such as [0, 1, 0], or "random"')
    return _parse_vector(value)


_Vector = Annotated[tuple[float, ...], FieldCheck(_parse_vector, "three numbers", {"type": "array"})]
_Force = Annotated[Any, FieldCheck(_parse_force, "a number, or three", schema_of_one_or_more("number"))]
_Direction = Annotated[Any, FieldCheck(_parse_direction, 'three numbers, or "random"', {"type": ["array", "string"]})]


class Push(WorldStage):
    """Adds `size` to the true state once, before the reading of step `start`. Or, in MuJoCo, acts as a force."""

    ALTERNATIVES: ClassVar = ({"size", "channels"}, {"force", "direction", "torque", "body"})

    kind: Literal["push"] = "push"
    size: PerChannel | None = None
    """What is added to the state, in the state's own units."""
    force: _Force | None = None
    """In newtons, at the body's centre of mass, from step `start` until `stop`. Default: for one step."""
    direction: _Direction | None = None
    """The direction of a `force` that is one number. A random one is horizontal, and is drawn for each push."""
    every: StepCount | None = None
    """It comes again after this many steps, until `stop`. Each push then lasts for `duration`."""
    torque: _Vector | None = None
    """In newton metres, about the world's x, y and z."""
    body: str | None = None
    """The body that a force or a torque acts on. Default: the first that can move."""

    def parameters(self, site: Site) -> State:
        self._check_kind_of_push()
        self._check_timing()
        if self.every:
            timing = {"every": np.array(self.every), "lasts": np.array(self._steps_per_push())}
        else:  # There is one push, which lasts as long as the stage's window.
            timing = {"every": np.array(NEVER), "lasts": np.array(NEVER)}
        if self.size is None:
            return timing | self._wrench_parameters(site)
        return timing | {"change": _state_change(self.size, site)}

    def _check_kind_of_push(self) -> None:
        """Refuse keys that describe neither a jump nor a force, or that mix the two."""
        is_jump = self.size is not None
        is_force = self.force is not None or self.torque is not None
        if is_jump == is_force or (is_force and self.channels) or (is_jump and self.body):
            raise InputError("give either size (with any channels), or force or torque (with any body).")
        if isinstance(self.force, float) != (self.direction is not None):
            raise InputError(
                'a force that is one number goes with direction, such as [0, 1, 0] or "random". Three take none.'
            )

    def _check_timing(self) -> None:
        """Refuse pushes that overlap, and a jump that is asked to last."""
        steps = self._steps_per_push()
        if self.every and steps > self.every:
            raise InputError(f"each push lasts {steps} steps, and the next comes after {self.every}. Shorten duration.")
        if self.size is None or self.every:
            return
        _, window_stop = self.window()
        if self.stop not in (None, window_stop) or self.duration not in (None, 1):
            raise InputError(
                "size is added to the state once, so stop and duration cannot prolong it. Leave them out, or add it "
                "on each of those steps with every = 1 and stop."
            )

    def _wrench_parameters(self, site: Site) -> State:
        """Give the body's number, and as `change` the force and then the torque."""
        if not isinstance(site.world, Forceable):
            raise InputError("only a MuJoCo world takes a force or a torque. Give size, which is added to the state.")
        torque = _ZERO if self.torque is None else self.torque
        wrench = [*self._force_vector(), *torque]
        return {"change": np.array(wrench), "body": np.array(site.world.body(self.body))}

    def _force_vector(self) -> Floats:
        """Give the force along the world's axes. One with a random direction lies along x until it is turned."""
        if self.force is None:
            return np.array(_ZERO)
        if not isinstance(self.force, float):
            return np.array(self.force)
        direction = _ALONG_X if self.direction == "random" else self.direction
        along = np.array(direction)
        return np.asarray(self.force * along / math.hypot(*along))

    def _steps_per_push(self) -> int:
        if self.size is not None or self.duration is None:
            return 1
        return self.duration

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["change"].any()

    def structure(self, parameters: State) -> Hashable:
        return self.size is None, self.direction == "random"

    def is_random(self, parameters: State) -> bool:
        return self.direction == "random"

    def length(self) -> int | None:
        is_force_until_stop = self.size is None and self.stop is not None
        if self.every or is_force_until_stop:
            return None
        return self._steps_per_push()

    def repeats(self) -> bool:
        return self.every is not None

    def is_disturbance(self) -> bool:
        return True

    def before_reading(self, state: State, world: State, acting: Mask, site: Site, lanes: Lanes) -> None:
        push_numbers, steps_into_push = np.divmod(lanes.step - state["window"][0], state["every"])
        change = state["change"]
        pushed = acting & change.any(axis=0) & (steps_into_push < state["lasts"])
        if not pushed.any():
            return
        if self.direction == "random":
            change = _turn_at_random(change, push_numbers, pushed, f"{site.path} direction", lanes)
        if self.size is None and isinstance(site.world, Forceable):
            site.world.exert(state["body"], change, pushed, lanes)
        elif isinstance(site.world, Pushable):
            site.world.push(world, change, pushed, lanes)


def _state_change(size: PerChannel, site: Site) -> Floats:
    """Give what a jump adds to each channel of the state. Raises `InputError` if the world cannot take it."""
    if not isinstance(site.world, Pushable):
        raise InputError("this world's state cannot be pushed. Disturb it with actuator.bias, start and stop.")
    change = np.zeros(site.signal.width)
    change[site.channels] = site.spread("size", size)
    site.world.check_push(change)
    return change


def _turn_at_random(wrenches: Floats, push_numbers: Ints, pushed: Mask, stream: str, lanes: Lanes) -> Floats:
    """Turn each pushed lane's force from the x axis to a horizontal direction, which is drawn once for each push."""
    keys, key_of_lane = lanes.random_keys(stream)
    turned = wrenches.copy()
    for number in np.unique(push_numbers[pushed]).tolist():
        turns = draw_uniforms(keys, number, 0)[key_of_lane]
        for lane in np.flatnonzero(pushed & (push_numbers == number)).tolist():
            angle = math.tau * turns[lane]
            turned[:2, lane] = wrenches[0, lane] * np.array([math.cos(angle), math.sin(angle)])
    return turned

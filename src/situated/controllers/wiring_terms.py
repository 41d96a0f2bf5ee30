"""The kinds of term in a network's input, and the offset, clip and scale that every term goes through.

To add a kind, write a `Source` and put it in `SOURCES`. Any keys of its own go on `InputTerm`.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from situated.controllers.bounds import Bounds, fit_bounds
from situated.controllers.wiring import InputTerm, Wiring, locate_joints
from situated.core.arrays import Floats, Ints, broadcast_to_channels, make_index, repeat_for_lanes
from situated.core.errors import InputError, unknown_name_error
from situated.core.robot import BASE_ANGULAR_VELOCITY, JOINT_POSITIONS, JOINT_SPEEDS
from situated.core.rotations import velocity_at
from situated.core.signals import Signal, vector_signal
from situated.core.spec import WorldSpec


class TermContext(NamedTuple):
    """What a term is fitted to."""

    wiring: Wiring
    world: WorldSpec
    action_width: int
    """How many numbers the network gives for one step."""
    dt: float | None
    """Seconds between the network's answers."""


class Moment(NamedTuple):
    """What a term can read on one step."""

    observed: Floats
    """The reading after the sensor, as (channels, lanes)."""
    last_action: Floats
    """The network's raw output for the step before, as (outputs, lanes). It starts as zeros."""
    periods: float
    """The time since the episode began, in periods between answers."""


class Source(ABC):
    """One kind of term: where its values come from. Making one checks the term against the world."""

    NAME: ClassVar[str | None] = None
    """The `of` that asks for it. None for a kind whose `of` is a key of the reading."""

    width: int
    """How many channels the source gives."""
    default_offset: Floats | None = None
    """What is subtracted from each channel if the term has no `offset`."""

    @classmethod
    def accepts(cls, term: InputTerm, context: TermContext) -> bool:
        """Whether a term is of this kind."""
        return term.of == cls.NAME

    @abstractmethod
    def __init__(self, term: InputTerm, context: TermContext) -> None: ...

    @abstractmethod
    def read(self, moment: Moment) -> Floats:
        """Give its values, as (width, lanes)."""


class ReadingKey(Source):
    """One key of the reading."""

    @classmethod
    def accepts(cls, term: InputTerm, context: TermContext) -> bool:
        return True

    def __init__(self, term: InputTerm, context: TermContext) -> None:
        rows = _rows_of_key(term.of, context.world.reading)
        chosen_rows = rows[_choose_channels(term, len(rows))]
        self._rows = make_index(chosen_rows)
        self.width = len(chosen_rows)

    def read(self, moment: Moment) -> Floats:
        return moment.observed[self._rows]


class WholeReading(Source):
    """The reading as one vector."""

    NAME = "reading"

    def __init__(self, term: InputTerm, context: TermContext) -> None:
        reading = context.world.reading
        rows = _choose_channels(term, reading.width, reading.names)
        self._rows = make_index(rows)
        self.width = len(rows)

    def read(self, moment: Moment) -> Floats:
        return moment.observed[self._rows]


class LastAction(Source):
    """The network's own output for the step before, without the action's scale, offset or clip."""

    NAME = "last_action"

    def __init__(self, term: InputTerm, context: TermContext) -> None:
        rows = _choose_channels(term, context.action_width)
        self._rows = make_index(rows)
        self.width = len(rows)

    def read(self, moment: Moment) -> Floats:
        return moment.last_action[self._rows]


class Clock(Source):
    """The sine and then the cosine of a phase that goes round once in the term's `period`."""

    NAME = "clock"

    def __init__(self, term: InputTerm, context: TermContext) -> None:
        if context.dt is None:
            raise InputError(f"a clock needs the world's step period, which is not known: {context.world.why_no_dt}.")
        assert term.period is not None
        self._dt = context.dt
        self._period = term.period
        self._phase = term.phase
        self._rows = _choose_channels(term, 2)
        self.width = len(self._rows)

    def read(self, moment: Moment) -> Floats:
        turns = moment.periods * self._dt / self._period + self._phase
        angle = math.tau * (turns % 1)
        values = np.array([math.sin(angle), math.cos(angle)])
        return repeat_for_lanes(values[self._rows], moment.observed.shape[1])


class RobotJoints(Source):
    """A robot's joint positions or velocities, in the policy's order. Positions are measured from the pose."""

    @classmethod
    def accepts(cls, term: InputTerm, context: TermContext) -> bool:
        return term.of in (JOINT_POSITIONS, JOINT_SPEEDS) and bool(context.world.joints)

    def __init__(self, term: InputTerm, context: TermContext) -> None:
        wiring = context.wiring
        rows = _rows_of_key(term.of, context.world.reading)
        names = tuple(context.world.joints)
        policy_order = locate_joints(wiring.joints or names, names)
        pose = np.array(list(context.world.joints.values()))
        if wiring.pose is not None:
            pose[policy_order] = broadcast_to_channels("pose", wiring.pose, len(policy_order))
        joints: Ints = np.array(policy_order)
        if term.channels is not None:
            joints = _choose_channels(term, len(names), names)
        self._rows = make_index(rows[joints])
        self.width = len(joints)
        if term.of == JOINT_POSITIONS:
            self.default_offset = pose[joints]

    def read(self, moment: Moment) -> Floats:
        return moment.observed[self._rows]


class UnnamedJointPositions(ReadingKey):
    """The key `joint_pos` of a world that names no joints, measured from a pose that is in the key's own order."""

    @classmethod
    def accepts(cls, term: InputTerm, context: TermContext) -> bool:
        return term.of == JOINT_POSITIONS and context.wiring.pose is not None

    def __init__(self, term: InputTerm, context: TermContext) -> None:
        super().__init__(term, context)
        assert context.wiring.pose is not None
        joint_count = len(_rows_of_key(term.of, context.world.reading))
        pose = broadcast_to_channels("pose", context.wiring.pose, joint_count)
        self.default_offset = pose[_choose_channels(term, joint_count)]


class PointVelocity(Source):
    """The linear velocity of the point `at` of a robot's base, in the base's axes."""

    @classmethod
    def accepts(cls, term: InputTerm, context: TermContext) -> bool:
        return term.at is not None

    def __init__(self, term: InputTerm, context: TermContext) -> None:
        assert term.at is not None
        reading = context.world.reading
        self._linear_rows = _rows_of_key(term.of, reading)
        self._axes = _choose_channels(term, len(self._linear_rows))
        self._point = broadcast_to_channels("at", term.at, 3)[:, None]
        self._angular_rows = np.array(reading.select_channels([BASE_ANGULAR_VELOCITY]))
        self.width = len(self._axes)

    def read(self, moment: Moment) -> Floats:
        linear = moment.observed[self._linear_rows]
        angular = moment.observed[self._angular_rows]
        return velocity_at(self._point, linear, angular)[self._axes]


SOURCES: list[type[Source]] = [
    WholeReading,
    LastAction,
    Clock,
    RobotJoints,
    UnnamedJointPositions,
    PointVelocity,
    ReadingKey,
]
"""A term is of the first kind that accepts it. `ReadingKey` accepts any, so it stays last."""


def _rows_of_key(key: str, reading: Signal) -> Ints:
    """Give the channels that a key, which may be dotted, has in the reading."""
    top_keys = dict.fromkeys(str(path[0]) for path, _, _ in reading.parts if path)
    if key.partition(".")[0] not in top_keys:
        named_kinds = [kind.NAME for kind in SOURCES if kind.NAME]
        raise unknown_name_error("term", key, [*named_kinds, *top_keys], most=24)
    return np.array(reading.select_channels([key]))


def _choose_channels(term: InputTerm, width: int, names: tuple[str, ...] = ()) -> Ints:
    """Give the indices that a term's `channels` pick among `width` channels, which may have names."""
    return np.array(vector_signal(width, names).select_channels(term.channels), np.int64)


class FittedTerm:
    """An `InputTerm` that has been fitted to a world, and gives one frame at a time."""

    def __init__(self, term: InputTerm, context: TermContext) -> None:
        kind = next(kind for kind in SOURCES if kind.accepts(term, context))
        self._source = kind(term, context)
        self.declaration = term
        self.width = self._source.width
        """How many numbers one frame has."""
        self.frames = max(1, term.history)
        self.size = self.frames * self.width
        """How many numbers it adds to the network's input."""

        offset = self._source.default_offset
        if term.offset is not None:
            offset = broadcast_to_channels("offset", term.offset, self.width)
        self._clip: Bounds | None = None
        if term.clip:
            self._clip = fit_bounds("clip", term.clip, self.width)
        scale = broadcast_to_channels("scale", term.scale, self.width)
        # An offset or a scale that changes nothing is None, which spares its arithmetic on every step.
        self._offset: Floats | None = None
        if offset is not None and offset.any():
            self._offset = offset[:, None]
        self._scale: Floats | None = None
        if (scale != 1).any():
            self._scale = scale[:, None]

    def frame(self, moment: Moment) -> Floats:
        """Give its present frame, as (width, lanes)."""
        values = self._source.read(moment)
        if self._offset is not None:
            values = values - self._offset
        if self._clip is not None:
            values = np.clip(values, self._clip.low, self._clip.high)
        if self._scale is not None:
            values = values * self._scale
        return values

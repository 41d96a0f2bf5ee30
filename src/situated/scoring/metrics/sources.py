"""The signals that a metric can look at, fitted to a world."""

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats, make_index
from situated.core.errors import InputError, unknown_name_error
from situated.core.jit import kernel
from situated.core.signals import vector_signal
from situated.core.spec import WorldSpec
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.steps import Reader, Steps
from situated.scoring.metrics.timing import EvenTiming, Timing

SIGNALS = ("error", "output", "goal", "state", "command", "applied", "reward")
"""The signals that a metric's `of` can name, beside `info.KEY` and the world's own."""

_INFO_PREFIX = "info."

ChosenChannels = tuple[int | str, ...] | None
"""A metric's `channels`, or None for the default."""


class Tracking(NamedTuple):
    """Readers of some outputs and their targets. An angle is taken at the turn that is nearest to its target."""

    output: Reader
    """The outputs after each step."""
    output_before: Reader
    """The outputs before each step."""
    target: Reader
    offset: Reader
    """The outputs after each step, minus their targets."""
    target_rows: list[int]
    """Which channels of the world's target those are."""


class Sources:
    """Makes the readers through which metrics get their signals. Metrics that ask for the same get the same reader."""

    def __init__(
        self,
        world: WorldSpec,
        measure: ErrorMeasure | None,
        *,
        is_log: bool = False,
        settles_by_time: bool = False,
        averages_by_time: bool = True,
    ) -> None:
        """Say what the steps are of.

        Args:
            world: The world that takes them, or the one that a log describes.
            measure: How errors are worked out. Without one, the only errors are those that the steps bring.
            is_log: Whether they are a robot's log.
            settles_by_time: Whether the rule `settle` goes by a log's times, and not by its count of rows.
            averages_by_time: Whether a log's longer steps count for more in an average.
        """
        self.world = world
        self.measure = measure
        self.settles_by_time = settles_by_time
        self.averages_by_time = averages_by_time
        self.timing: Timing = EvenTiming(world, is_log)
        self._is_log = is_log
        self.sample = cache(self._make_sample_reader)
        self.tracking = cache(self._make_tracking)

    def with_timing(self, timing: Timing) -> "Sources":
        """Give the same signals, for steps that are timed in another way."""
        sources = Sources(
            self.world,
            self.measure,
            is_log=self._is_log,
            settles_by_time=self.settles_by_time,
            averages_by_time=self.averages_by_time,
        )
        sources.timing = timing
        return sources

    def _read_outputs(self, steps: Steps) -> Floats:
        """Give all the outputs after each step, which the world may have worked out already."""
        if "output" in steps.signals:
            return steps.unflatten(steps.signals["output"])
        return steps.unflatten(self.world.output(steps.signals["next_state"]))

    def _make_tracking(self, channels: ChosenChannels) -> Tracking:
        """Make the readers of these outputs and their targets. By default they are those that the rule judges."""
        if self.measure is None or not self.measure.has_target:
            raise InputError(
                "it needs the output and its target, and the log is read for its errors alone. Under [log], name the "
                "output's columns as state and the target's as target, and leave error out."
            )
        measure = self.measure.for_channels(channels)
        output_index = make_index(measure.channels)
        target_index = make_index(measure.target_rows)

        def read_target(steps: Steps) -> Floats:
            return steps.unflatten(steps.signals["target"][target_index])

        def turn_towards_target(outputs: Floats, steps: Steps) -> Floats:
            if not measure.angles:
                return outputs
            target = read_target(steps)
            return target + measure.wrap_angles(outputs - target)

        def read_output(steps: Steps) -> Floats:
            return turn_towards_target(steps.read(self._read_outputs)[output_index], steps)

        def read_output_before(steps: Steps) -> Floats:
            outputs = steps.unflatten(self.world.output(steps.signals["state"]))
            return turn_towards_target(outputs[output_index], steps)

        def read_offset(steps: Steps) -> Floats:
            return measure.wrap_angles(steps.read(self._read_outputs)[output_index] - read_target(steps))

        return Tracking(
            output=read_output,
            output_before=read_output_before,
            target=read_target,
            offset=read_offset,
            target_rows=measure.target_rows,
        )

    def _make_sample_reader(self, name: str, channels: ChosenChannels) -> Reader:
        """Make a reader of one number for each step, from the signal that a metric's `of` names.

        One channel keeps its sign, unless it is the error. Several give their largest absolute value.
        """
        if name in self.world.own_signals:
            return _reduce_channels(self._make_world_signal_reader(name, channels), signed=True)
        is_info = name.startswith(_INFO_PREFIX) and name != _INFO_PREFIX
        if not is_info and name not in SIGNALS:
            raise InputError(
                f"of: {unknown_name_error('signal', name, (*SIGNALS, *self.world.own_signals, 'info.KEY'))}"
            )
        if (is_info or name == "reward") and channels is not None:
            raise InputError(f"{name} is one number. Leave channels out.")

        if is_info:
            return partial(_read_info, name)
        if name == "reward":
            return self._make_reward_reader()
        if name == "error":
            return self._make_error_reader(channels)
        if name == "goal":
            return _reduce_channels(self.tracking(channels).target, signed=True)
        return _reduce_channels(self._make_channels_reader(name, channels), signed=True)

    def _make_error_reader(self, channels: ChosenChannels) -> Reader:
        if channels is None and self.measure is None:
            return lambda steps: steps.unflatten(steps.signals["error"])
        tracking = self.tracking(channels)
        if len(tracking.target_rows) == 1 and self.measure is not None and not self.measure.angles:
            # The commonest case is done in one pass.
            return lambda steps: _compute_distances(steps.read(tracking.output), tracking.target(steps))
        return _reduce_channels(tracking.offset, signed=False)

    def _make_channels_reader(self, name: str, channels: ChosenChannels) -> Reader:
        """Make a reader of some channels of the output, the state, the command or the applied command."""
        if name == "output":
            signal = self.world.outputs
            remedy = "Name log.state"
        elif name == "state":
            signal = self.world.state
            remedy = "Name log.state"
        elif name == "command":
            signal = self.world.command
            remedy = "Name log.command"
        else:
            signal = self.world.command
            remedy = 'Use "command"'
        if not signal.width or (self._is_log and name == "applied"):
            raise InputError(f"the records do not have the {name}. {remedy}.")

        if channels is None and name == "output" and self.measure is not None:
            channels = self.measure.needs.channels
        if channels is None and name == "state":
            channels = tuple(range(signal.width - self.world.carried_outputs))
        index = make_index(signal.select_channels(channels))
        if name == "output":
            return lambda steps: steps.read(self._read_outputs)[index]
        column = "next_state" if name == "state" else name
        return lambda steps: steps.unflatten(steps.signals[column][index])

    def _make_world_signal_reader(self, name: str, channels: ChosenChannels) -> Reader:
        """Make a reader of a world's own signal. A robot's torque has a channel for each joint, and the others one."""
        signal = vector_signal(1)
        if name == "torque":
            joints = tuple(self.world.joints)
            signal = vector_signal(len(joints), joints)
        index = make_index(signal.select_channels(channels))

        def read_samples(steps: Steps) -> Floats:
            samples = steps.signals[name]
            is_sampled_within_a_step = samples.ndim == 3
            if is_sampled_within_a_step:
                return samples[index]
            return steps.unflatten(samples)[index]

        return read_samples

    def _make_reward_reader(self) -> Reader:
        if self.world.has_rewards:
            return lambda steps: steps.unflatten(steps.signals["reward"])
        if self._is_log:
            raise InputError("there are no rewards. Choose another signal, or name log.reward.")
        raise InputError("there are no rewards. Choose another signal.")


def _reduce_channels(reader: Reader, *, signed: bool) -> Reader:
    """Make a reader of the largest absolute value over a signal's channels. If `signed`, a lone one keeps its sign."""

    def read_largest(steps: Steps) -> Floats:
        values = steps.read(reader)
        if len(values) == 1:
            return values if signed else np.abs(values)
        return np.asarray(np.abs(values).max(axis=0, keepdims=True))

    return read_largest


@kernel
def _compute_distances(outputs: Floats, targets: Floats) -> Floats:
    return np.abs(outputs - targets)


def _read_info(name: str, steps: Steps) -> Floats:
    """Read the signal `info.KEY`, from a column of that name or else from the world's info."""
    if name in steps.signals:
        return steps.unflatten(steps.signals[name])
    key = name.removeprefix(_INFO_PREFIX)
    values = np.full((1, steps.count, len(steps.live)), np.nan)
    for step, infos in enumerate(steps.infos):
        for lane, info in infos.items():
            values[0, step, lane] = _as_number(info.get(key))
    return values


def _as_number(value: Any) -> float:
    """Give a value of the world's info as a float, or NaN if it is not one number."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return float(value) if isinstance(value, int | float) else math.nan

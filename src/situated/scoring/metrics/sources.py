"""The signals that a metric can look at, fitted to a world."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.errors import InputError, unknown
from situated.core.jit import kernel
from situated.core.signals import vector
from situated.core.spec import WorldSpec
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.steps import Reader, Steps

SIGNALS = ("error", "output", "goal", "state", "command", "applied", "reward")
Chosen = tuple[int | str, ...] | None


def _rows(channels: Sequence[int]) -> slice | list[int]:
    """A slice where one will do, since that makes no copy."""
    run = range(channels[0], channels[0] + len(channels)) if channels else range(0)
    return slice(run.start, run.stop) if list(run) == list(channels) else list(channels)


def _largest(reader: Reader, *, signed: bool) -> Reader:
    def largest(steps: Steps) -> Floats:
        values = steps.read(reader)
        if len(values) == 1:
            return values if signed else np.abs(values)
        return np.asarray(np.abs(values).max(axis=0, keepdims=True))

    return largest


@kernel
def _distances(outputs: Floats, targets: Floats) -> Floats:
    return np.abs(outputs - targets)


def _as_number(value: Any) -> float:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return float(value) if isinstance(value, int | float) else math.nan


class Tracking(NamedTuple):
    """Readers of some outputs and their targets."""

    output: Reader
    before: Reader
    """The outputs before each step."""
    target: Reader
    offset: Reader
    rows: list[int]
    """Which of the world's targets those are."""


class Sources:
    def __init__(
        self, world: WorldSpec, measure: ErrorMeasure | None, *, is_log: bool = False, settles_by_time: bool = False
    ) -> None:
        """Without a `measure`, the only errors are those that the steps bring."""
        self.world, self.measure, self._is_log = world, measure, is_log
        self.settles_by_time = settles_by_time
        self.averages_by_time = True
        self._clock: tuple[Floats, Floats, Ints] | None = None
        self.sample, self.tracking = cache(self._sample), cache(self._tracking)

    def on_clock(self, begins: Floats, ends: Floats, firsts: Ints) -> "Sources":
        """For steps with times of their own, which lie episode after episode. Each episode's begin at its `firsts`."""
        timed = Sources(self.world, self.measure, is_log=self._is_log)
        timed._clock = begins, ends, firsts
        timed.averages_by_time = self.averages_by_time
        return timed

    def origins(self, lanes: int) -> Ints:
        """What `seconds` needs to know of each lane."""
        return np.zeros(lanes, np.int64) if self._clock is None else self._clock[2]

    def seconds(self, origins: Ints, counts: Floats) -> Floats:
        """The time once each lane has taken so many steps. What is not finite stays."""
        if self._clock is None:
            return counts * self.period()
        (begins, ends, _), is_finite = self._clock, np.isfinite(counts)
        last = origins + np.where(is_finite, counts, 0).astype(np.int64) - 1
        return np.where(is_finite, np.where(counts > 0, ends[last.clip(0, len(ends) - 1)], begins[origins]), counts)

    def between(self, origins: Ints, first: Floats, last: Floats) -> Floats:
        if self._clock is None:
            return (last - first) * self.period()
        return np.round(self.seconds(origins, last) - self.seconds(origins, first), 9)

    def weighed(self, sample: Reader) -> tuple[Reader, float]:
        """Samples whose sum, times the number beside them, is their integral."""
        if self._clock is None:
            return sample, self.period()
        return lambda steps: steps.read(sample) * steps.shaped(steps.signals["duration"]), 1.0

    def durations(self) -> Reader | None:
        """How much each step counts in an average, or None where all count alike."""
        if self._clock is None or not self.averages_by_time:
            return None
        return lambda steps: steps.shaped(steps.signals["duration"])

    def period(self) -> float:
        """A built-in world without a period counts time in steps."""
        if self.world.dt is None and (self._is_log or self.world.seeded):
            key = "log.dt" if self._is_log else "world.dt"
            raise InputError(f"it needs the step period, which is not known. Set {key} to the seconds that one lasts.")
        return self.world.dt or 1.0

    def _outputs(self, steps: Steps) -> Floats:
        signals = steps.signals
        return steps.shaped(signals["output"] if "output" in signals else self.world.output(signals["next_state"]))

    def _tracking(self, channels: Chosen) -> Tracking:
        if not (self.measure and self.measure.has_target):
            raise InputError(
                "it needs the output and its target, and the log is read for its errors alone. Under [log], name the "
                "output's columns as state and the target's as target, and leave error out."
            )
        measure = self.measure.narrowed(channels)
        outputs, targets = _rows(measure.channels), _rows(measure.target_rows)

        def target(steps: Steps) -> Floats:
            return steps.shaped(steps.signals["target"][targets])

        def offset(steps: Steps) -> Floats:
            return measure.wrapped(steps.read(self._outputs)[outputs] - target(steps))

        def near_target(values: Floats, steps: Steps) -> Floats:
            return target(steps) + measure.wrapped(values - target(steps)) if measure.angles else values

        return Tracking(
            lambda steps: near_target(steps.read(self._outputs)[outputs], steps),
            lambda steps: near_target(steps.shaped(self.world.output(steps.signals["state"]))[outputs], steps),
            target,
            offset,
            measure.target_rows,
        )

    def _sample(self, of: str, channels: Chosen) -> Reader:
        """One number for each step. One channel keeps its sign, and several give their largest absolute value."""
        if of in self.world.own_signals:
            return self._own(of, channels)
        if of not in SIGNALS and not (of.startswith("info.") and of != "info."):
            raise InputError(f"of: {unknown('signal', of, (*SIGNALS, *self.world.own_signals, 'info.KEY'))}")
        if of.startswith("info.") or of == "reward":
            if channels is not None:
                raise InputError(f"{of} is one number. Leave channels out.")
            return self._reward() if of == "reward" else partial(self._info, of)
        if of == "error" and channels is None and self.measure is None:
            return lambda steps: steps.shaped(steps.signals["error"])
        if of in ("error", "goal"):
            tracking = self.tracking(channels)
            if of == "error" and len(tracking.rows) == 1 and self.measure and not self.measure.angles:
                return lambda steps: _distances(steps.read(tracking.output), tracking.target(steps))
            return _largest(tracking.offset if of == "error" else tracking.target, signed=of == "goal")
        return _largest(self._channels(of, channels), signed=True)

    def _channels(self, of: str, channels: Chosen) -> Reader:
        world = self.world
        signal = {"output": world.outputs, "state": world.state}.get(of, world.command)
        if not signal.width or (self._is_log and of == "applied"):
            remedy = f"Name log.{'command' if of == 'command' else 'state'}" if of != "applied" else 'Use "command"'
            raise InputError(f"the records do not have the {of}. {remedy}.")
        if channels is None and of == "output" and self.measure:
            channels = self.measure.needs.channels
        if channels is None and of == "state":
            channels = tuple(range(signal.width - world.carried_outputs))
        rows, name = _rows(signal.select(channels)), "next_state" if of == "state" else of
        if of == "output":
            return lambda steps: steps.read(self._outputs)[rows]
        return lambda steps: steps.shaped(steps.signals[name][rows])

    def _own(self, of: str, channels: Chosen) -> Reader:
        """A robot's torque has a channel for each joint, and its other signals are one number."""
        joints = tuple(self.world.joints)
        rows = _rows((vector(len(joints), joints) if of == "torque" else vector(1)).select(channels))

        def samples(steps: Steps) -> Floats:
            signal = steps.signals[of]
            is_sampled_within_a_step = signal.ndim == 3
            return (signal if is_sampled_within_a_step else steps.shaped(signal))[rows]

        return _largest(samples, signed=True)

    def _reward(self) -> Reader:
        if not self.world.has_rewards:
            raise InputError(
                "there are no rewards. Choose another signal" + (", or name log.reward." if self._is_log else ".")
            )
        return lambda steps: steps.shaped(steps.signals["reward"])

    def _info(self, of: str, steps: Steps) -> Floats:
        if of in steps.signals:
            return steps.shaped(steps.signals[of])
        values, key = np.full((1, steps.count, len(steps.live)), np.nan), of.removeprefix("info.")
        for step, infos in enumerate(steps.infos):
            for lane, info in infos.items():
                values[0, step, lane] = _as_number(info.get(key))
        return values

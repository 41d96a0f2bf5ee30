"""The metric `tracking`, which judges each hold of the target apart, so that the errors of two cannot cancel.

A hold is a stretch of the metric's window over which the target stands still. Step t's sample is taken at its end, so
the first sample of a new target is that of the instant at which the target came. Times here are in steps of the
world's period, which a log's steps may not all last.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.fields import NonNegative, StepNumber, numeric
from situated.core.jit import interpretable_kernel, kernel_helper
from situated.core.spec import WorldSpec
from situated.core.text import format_count
from situated.scoring.metrics.base import NO_VALUE, Foresight
from situated.scoring.metrics.named import ChannelMetric, Reduction
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps import Steps

# Published walking policies meet these with no fault. A floor of 0.1 fails a third of a G1's episodes.
SETTLE_SECONDS = 1.5
FLOOR = 0.25
SHARE = 0.3

_HALF_A_STEP = 0.5
"""Times are compared to the nearest step, since a log's do not fall on whole ones."""


class Hold(NamedTuple):
    """One judged hold of an episode."""

    target: Floats
    output: Floats
    """The mean output, once the hold had settled."""
    miss: float
    """The largest size of a channel's mean error, as a multiple of what is allowed."""
    miss_at_zero: float
    """What that would be for an output that stayed at zero."""


class TrackingMetric(ChannelMetric):
    """The largest size of a channel's mean error in any hold of the target, as a multiple of what is allowed."""

    LOOKS_PAST_ARRIVAL = True

    kind: Literal["tracking"] = "tracking"
    settle: StepNumber | None = None
    """How much of the start of each hold does not count. Default: 1.5 s."""
    floor: Annotated[float, numeric(least=1e-12)] = FLOOR
    """The error that is allowed at any target, in the output's own unit."""
    share: NonNegative = SHARE
    """The error that is allowed as a share of the channel's target, where that is more."""

    def words(self) -> str:
        return (
            f"the largest size of {self._describe_on_channels('mean error')} in any hold of the target, as a multiple "
            f"of {self.floor:g} or {100 * self.share:.10g}% of the target, whichever is more"
        )

    def sentence(self, dt: float | None) -> str:
        settle = self.settle_steps(dt)
        length = format_count(settle, "step")
        if dt:
            length = f"{settle * dt:.10g} s"
        return f"{super().sentence(dt)}, without the first {length} of each hold"

    def settle_steps(self, dt: float | None) -> int:
        """Give `settle` in steps of `dt` seconds.

        Raises:
            InputError: If it has its default, which is a time, and there is no `dt`.
        """
        if self.settle is not None:
            return self.settle
        if dt is None:
            raise InputError(
                f"settle defaults to {SETTLE_SECONDS:g} s, and the step period is not known. Give settle in steps."
            )
        return round(SETTLE_SECONDS / dt)

    def check_world(self, world: WorldSpec) -> None:
        super().check_world(world)
        settle = self.settle_steps(world.dt)
        window = self.window_end(world.horizon) - self.start
        if not outlasts(window, settle):
            raise InputError(
                f"it covers {window} steps, and settle is {settle}, so no hold could be judged. Shorten settle, or "
                "let it cover more, as with a longer horizon."
            )

    def reduction(self, sources: Sources) -> Reduction:
        tracking = sources.tracking(self.channels)
        width = len(tracking.target_rows)
        dt = sources.world.dt
        settle = self.settle_steps(dt)
        durations = sources.timing.average_weights()

        def start(lane_count: int, target_after: Foresight) -> State:
            return {
                "target": np.zeros((width, lane_count)),
                "error": np.zeros((width, lane_count)),
                "counted": np.zeros(lane_count),
                "age": np.zeros(lane_count),
                "worst": np.full(lane_count, NO_VALUE),
            }

        def update(state: State, steps: Steps) -> None:
            targets = np.ascontiguousarray(tracking.target(steps))
            offsets = np.ascontiguousarray(steps.read(tracking.offset))
            if steps.first == self.start:
                state["target"][:] = targets[:, 0]
            lengths = np.ones(targets.shape[1:])
            if durations and dt:
                lengths = steps.read(durations)[0] / dt
            _follow_holds(*_unpack(state), targets, offsets, lengths, settle, self.floor, self.share)

        def finish(state: State, step_count: int) -> Floats:
            _close_last_holds(*_unpack(state), settle, self.floor, self.share)
            return state["worst"]

        return Reduction(start, update, finish)

    def list_holds(self, targets: Floats, outputs: Floats, channels: list[int], dt: float | None) -> Iterator[Hold]:
        """Yield the judged holds of one episode. The metric's value is their largest `miss`.

        Args:
            targets: The target at the end of each of its steps, as (steps, outputs).
            outputs: The outputs then, of which none is an angle.
            channels: The outputs that are judged.
            dt: The seconds that every step lasts.
        """
        settle = self.settle_steps(dt)
        targets = targets[self.start : self.stop]
        outputs = outputs[self.start : self.stop]
        if not len(targets):
            return
        times = np.arange(1, len(targets) + 1)
        change_times = times[1:][(targets[1:] != targets[:-1])[:, channels].any(axis=1)]
        for began, next_began in pairwise([0, *change_times.tolist(), len(targets) + 1]):
            counts = _has_settled(times - began, settle) & (times < next_began)
            length = min(next_began, len(targets)) - began
            if not outlasts(length, settle):
                continue
            target = targets[counts][0]
            output = outputs[counts].mean(axis=0)
            judged_target = target[channels]
            yield Hold(
                target=target,
                output=output,
                miss=_measure_miss(output[channels] - judged_target, judged_target, self.floor, self.share),
                miss_at_zero=_measure_miss(-judged_target, judged_target, self.floor, self.share),
            )


def choose_floor(fastest: float) -> float:
    """Choose a floor that standing still cannot meet, for a robot whose fastest command has this size."""
    if fastest == 0:
        return FLOOR
    return min(FLOOR, fastest / 2)


def _unpack(state: State) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    return state["target"], state["error"], state["counted"], state["age"], state["worst"]


@kernel_helper
def _has_settled(age: Any, settle: int) -> Any:
    """Whether a sample counts that is taken this long after its hold began."""
    return age > settle - _HALF_A_STEP


@kernel_helper
def outlasts(length: Any, settle: int) -> Any:
    """Whether a hold of this length is long enough to be judged."""
    return length > settle + _HALF_A_STEP


@kernel_helper
def _measure_miss(mean_error: Floats, target: Floats, floor: float, share: float) -> float:
    """Give the largest size of a channel's error, as a multiple of what is allowed. It is NaN if any error is."""
    miss = 0.0
    for channel in range(len(target)):
        multiple = abs(mean_error[channel]) / max(floor, share * abs(target[channel]))
        if multiple > miss or math.isnan(multiple):
            miss = float(multiple)
    return miss


@kernel_helper
def _judge_hold(
    worst: float, target: Floats, error: Floats, counted: float, length: float, settle: int, floor: float, share: float
) -> float:
    """Give one lane's worst miss, once a hold of this `length` has ended. A NaN stays."""
    if counted == 0 or not outlasts(length, settle):
        return worst
    miss = _measure_miss(error / counted, target, floor, share)
    if miss > worst or math.isnan(miss):
        return miss
    return worst


@interpretable_kernel
def _follow_holds(
    target: Floats,
    error: Floats,
    counted: Floats,
    age: Floats,
    worst: Floats,
    targets: Floats,
    offsets: Floats,
    lengths: Floats,
    settle: int,
    floor: float,
    share: float,
) -> None:
    """Take in some steps, and judge each hold that ends in them. The first five arrays are changed in place.

    Args:
        target: The target of each lane's present hold, as (channels, lanes).
        error: The integral of the output minus the target, over the time that has counted in that hold.
        counted: That time.
        age: The time since the hold began.
        worst: The largest miss of the holds that have ended.
        targets: The steps' targets, as (channels, steps, lanes).
        offsets: Their outputs minus their targets.
        lengths: How long each lasts, as (steps, lanes).
        settle: The time in each hold that does not count.
        floor: The error that is allowed at any target.
        share: The error that is allowed as a share of the target.
    """
    channels, steps, lanes = targets.shape
    for step in range(steps):
        for lane in range(lanes):
            age[lane] += lengths[step, lane]
            has_changed = False
            for channel in range(channels):
                if targets[channel, step, lane] != target[channel, lane]:
                    has_changed = True
                if math.isnan(targets[channel, step, lane]):  # Nothing says whether the hold went on.
                    worst[lane] = math.nan
            if has_changed:
                worst[lane] = _judge_hold(
                    worst[lane], target[:, lane], error[:, lane], counted[lane], age[lane], settle, floor, share
                )
                for channel in range(channels):
                    target[channel, lane] = targets[channel, step, lane]
                    error[channel, lane] = 0.0
                counted[lane] = 0.0
                age[lane] = 0.0
            if _has_settled(age[lane], settle):
                counted[lane] += lengths[step, lane]
                for channel in range(channels):
                    error[channel, lane] += offsets[channel, step, lane] * lengths[step, lane]


@interpretable_kernel
def _close_last_holds(
    target: Floats, error: Floats, counted: Floats, age: Floats, worst: Floats, settle: int, floor: float, share: float
) -> None:
    """Take into `worst` the hold in which each lane's window ended. The arrays are those of `_follow_holds`."""
    for lane in range(len(worst)):
        worst[lane] = _judge_hold(
            worst[lane], target[:, lane], error[:, lane], counted[lane], age[lane], settle, floor, share
        )

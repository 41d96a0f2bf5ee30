"""The state of one fit of a world to a log: its values, its windows' initial states, its residuals and its Jacobians.

`optimiser.py` moves it to the best values. An unknown is a parameter to be fitted, and a point has a value for each. A
window is a stretch of the log that is replayed from an initial state of its own, which is called its start.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.engine.loop.arm import BoundArm
from situated.identification.residuals import correlation_length
from situated.identification.world.open_loop import count_late_steps
from situated.identification.world.replay import Replay
from situated.identification.world.unknowns import Unknown
from situated.identification.world.weighting import Projection, Weighting

_VALUE_STEP = 0.004
"""The step of a central difference in a value, as a share of its scale."""
_START_STEP = 1e-4
"""The step of a forward difference in an initial state."""
_LEAST_VARIANCE_SHARE = 1e-10
"""The share of the largest channel's variance below which an error is rounding."""
_NEIGHBOURS = (0, -1, 1, -2, 2, -3, 3)
"""The numbers of its own steps by which a discrete value is moved, to compare it with those around it."""

_SHORTEST_WINDOW = 16
"""In steps. A window that is shorter is not halved again."""
_LONGEST_WINDOW = 1000
"""In steps, for a world that settles slowly."""
_EARLY_SHARE = 1 / 4
_MOST_GROWTH = 100
"""An error in a start may grow to this many times its size in the first `_EARLY_SHARE` of its window."""
_SPARE_ERRORS = 20
"""A log needs this many errors beyond two for each initial state."""
_LATE_SHARE = 0.8
"""The share of a window after which its end begins."""
_FORGOTTEN = 0.1
_PERSISTENT = 0.95
"""A start is still fading if the share of its effect that is left at a window's end lies between these."""


class Assumptions(NamedTuple):
    """What a fit takes for granted about its log."""

    has_offsets: bool = False
    """Each channel of the log may lie a constant away from the replay."""
    was_held: bool = False
    """The first command had been in force for a while when the log began."""
    is_at_rest: bool = False
    """The first command had been in force for long enough that the world stood still."""
    is_slow: bool = False
    """The world needs long windows to settle."""
    is_output_error: bool = False
    """The noise is not modelled, so the fit is plain least squares."""


class Trial(NamedTuple):
    """One value of an unknown, and its whitened sum of squares. Trials sort by that cost."""

    cost: float
    value: float


class Fit:
    """A replay at one point of the unknowns, linearised there. Whoever changes the point calls `linearise`.

    Attributes:
        replay: The fit's own copy, cut into the windows that suit this world.
        values: The point: a value for each unknown. Shape (unknowns,).
        continuous: The indices of the unknowns that can take any value.
        starts: Each window's initial state. Shape (order, windows).
        weighting: The rows that count, and the model of their noise.
        residuals: The log less the replay. Shape (rows, channels).
        value_jacobian: How the replay changes with each continuous value. Shape (continuous, rows, channels).
        start_jacobian: How each row changes with each initial state of its own window. Shape (order, rows, channels).
        output_error_variances: Each channel's residual variance before the noise was modelled.

    Raises:
        InputError: If the study refuses the values, the replay diverges, or the log is too short.
    """

    def __init__(
        self, replay: Replay, unknowns: Sequence[Unknown], assumptions: Assumptions, values: Sequence[float]
    ) -> None:
        self.replay = copy(replay)
        self.unknowns = unknowns
        self.assumptions = assumptions
        self.values = np.array(values, np.float64)
        self.continuous = [index for index, unknown in enumerate(unknowns) if not unknown.step]
        self.arm_at(self.values)  # Values that the study refuses are reported before anything else.
        self._choose_windows()
        self.output_error_variances = self.variances()

    def changes_at(self, point: Floats) -> dict[str, float]:
        """Give a point's values by path, rounded as the study takes them."""
        pairs = zip(self.unknowns, point.tolist(), strict=True)
        return {unknown.path: unknown.round_value(value) for unknown, value in pairs}

    def arm_at(self, point: Floats) -> BoundArm:
        return self.replay.bind_arm(self.changes_at(point))

    def can_run(self, point: Floats) -> bool:
        """Whether the study accepts a point."""
        if not np.isfinite(point).all():
            return False
        try:
            self.arm_at(point)
        except InputError:
            return False
        return True

    def point_with(self, index: int, value: float) -> Floats:
        """Give the present point with one unknown moved to a value, which is rounded."""
        point = self.values.copy()
        point[index] = self.unknowns[index].round_value(value)
        return point

    def neighbours(self, index: int) -> list[float]:
        """List an unknown's value and the nearest that it can take. There are none for a continuous one."""
        step = self.unknowns[index].step
        if not step:
            return []
        return [self.values[index] + step * count for count in _NEIGHBOURS]

    def _simulate(self, points: Sequence[Floats], starts: Sequence[Floats]) -> Floats:
        arms = [self.arm_at(point) for point in points]
        if self.assumptions.is_at_rest:
            starts = self.replay.start_at_rest(arms, starts)
        return self.replay.simulate(arms, starts)

    def errors_at(self, points: Sequence[Floats], starts: Sequence[Floats]) -> Floats:
        """Give the log less the replay at each point, from its own starts, of shape (points, rows, channels)."""
        errors: Floats = self.replay.logged - self._simulate(points, starts)
        if self.assumptions.has_offsets:
            errors = errors - errors[:, self.weighting.is_known].mean(axis=1, keepdims=True)
        return errors

    def measure_offsets(self) -> Floats:
        """Give the median by which each channel of the log lies above the replay."""
        replayed = self._simulate([self.values], [self.starts])[0]
        return np.asarray(np.median((self.replay.logged - replayed)[self.weighting.is_used], axis=0))

    @property
    def least_variance(self) -> float:
        """The variance below which an error is rounding."""
        return _LEAST_VARIANCE_SHARE * float(self.replay.logged.var(axis=0).max())

    def variances(self) -> Floats:
        """Give the mean square of each channel's residuals, on the rows that are used."""
        return np.asarray(np.mean(self.residuals[self.weighting.is_used] ** 2, axis=0) + self.least_variance)

    def variance_ratio(self, other: "Fit") -> float:
        """Divide its variances by another fit's, and take the geometric mean over the channels."""
        return float(np.exp(np.mean(np.log(self.variances() / other.variances()))))

    def longest_correlation(self) -> float:
        """Say how many rows are worth one independent row, in the channel whose residuals are most correlated."""
        return max(map(correlation_length, self.residuals[self.weighting.is_used].T))

    def _start_effects(self) -> Floats:
        """Give the largest effect of any initial state on any channel, at each row."""
        return np.asarray(np.abs(self.start_jacobian).max(axis=(0, 2)))

    @property
    def settles_slowly(self) -> bool:
        """Whether a window ends while its start is still fading, so that it shows little of the steady gain."""
        effects = self._start_effects()
        positions = self.replay.windows.positions
        late_effect = effects[positions > _LATE_SHARE * positions.max()].max()
        return bool(_FORGOTTEN * effects.max() < late_effect < _PERSISTENT * effects.max())

    def _choose_windows(self) -> None:
        """Halve the windows until an error in the start does not grow out of hand within one."""
        replay = self.replay
        if self.assumptions.is_slow:
            replay.cut(_LONGEST_WINDOW)
        while True:
            windows = replay.windows
            self.starts = replay.guess_starts()
            self.weighting = Weighting.from_log(windows.window_of_row, windows.logged)
            self.update_known_rows()
            self.linearise()
            effects = self._start_effects()
            early_effect = effects[windows.positions <= _EARLY_SHARE * windows.positions.max()].max()
            if effects.max() <= _MOST_GROWTH * early_effect or windows.most_steps < _SHORTEST_WINDOW:
                break
            replay.cut(min(windows.most_steps, round(windows.positions.max())) // 2)
        is_too_short = self.weighting.error_count < 2 * self.starts.size + _SPARE_ERRORS
        if not np.isfinite(self.residuals).all() or is_too_short:
            raise InputError(
                "the replay diverges, or the log has too few rows for it. Check the world, and the log's units."
            )

    def _weigh_known_rows(self, sensing: Sequence[Floats], acting: Sequence[Floats]) -> Weighting:
        """Give the weighting without the rows that the unknown past would decide, but with at least half of a window.

        Args:
            sensing: The points whose sensor delays are allowed for. Those hide the first rows of every window.
            acting: The points whose other delays are allowed for. Those hide only the first rows of a segment.
        """
        windows = self.replay.windows
        sensor_steps = max(count_late_steps(self.arm_at(point), "sensor") for point in sensing)
        acting_arms = [self.arm_at(point) for point in acting]
        command_steps = max(count_late_steps(arm) - count_late_steps(arm, "sensor") for arm in acting_arms)
        if self.assumptions.was_held:
            command_steps = 0
        hidden_steps = np.where(windows.begins_segment, command_steps, 0) + sensor_steps
        first_known = np.minimum(hidden_steps, windows.positions.max() / 2)
        return replace(self.weighting, is_known=windows.positions >= first_known[windows.window_of_row])

    def update_known_rows(self) -> None:
        """Leave out the rows that the unknown past would decide at the present delays."""
        self.weighting = self._weigh_known_rows(sensing=[self.values], acting=[self.values])

    def _step_value(self, index: int, sign: int) -> Floats:
        """Give one end of a central difference. It is the present point if the study refuses that end."""
        value = self.values[index]
        point = self.point_with(index, value + sign * (_VALUE_STEP * self.unknowns[index].scale_at(value)))
        return point if self.can_run(point) else self.values

    def linearise(self) -> None:
        """Update the residuals and both Jacobians, by finite differences in one replay."""
        points = [self.values]
        spans = []
        for index in self.continuous:
            above = self._step_value(index, 1)
            below = self._step_value(index, -1)
            points += [above, below]
            span = above[index] - below[index]
            if not span:  # Both ends are one point, so any divisor gives a derivative of 0.
                span = 1.0
            spans.append(span)
        value_runs = len(points)
        starts = [self.starts] * value_runs
        for unit_vector in np.eye(self.replay.order):
            points.append(self.values)
            starts.append(self.starts + _START_STEP * unit_vector[:, None])

        errors = self.errors_at(points, starts)
        errors_above = errors[1:value_runs:2]
        errors_below = errors[2:value_runs:2]
        self.residuals = errors[0]
        self.start_jacobian = np.nan_to_num((errors[0] - errors[value_runs:]) / _START_STEP)
        self.value_jacobian = np.nan_to_num((errors_below - errors_above) / np.array(spans)[:, None, None])

    def project_out_starts(self, signals: Sequence[Floats], weighting: Weighting | None = None) -> Projection:
        """Whiten signals of shape (rows, channels), by default as the fit does, and project out the starts."""
        if weighting is None:
            weighting = self.weighting
        return weighting.project_out_starts(np.array(signals), self.start_jacobian)

    def try_values(self, index: int, values: Sequence[float], *, refits: bool, is_far: bool = False) -> list[Trial]:
        """Give the cost of each value of one unknown that the study accepts, with the starts fitted again linearly.

        Args:
            index: The unknown's index.
            values: The values to try.
            refits: Whether the continuous values are fitted again too.
            is_far: Whether these are delays that lie far apart. They are then judged only on rows that all of them
                can predict, as a sensor's values always are.
        """
        points = [self.point_with(index, value) for value in values]
        points = [point for point in points if self.can_run(point)]
        all_points = [self.values, *points]
        if is_far:
            weighting = self._weigh_known_rows(sensing=all_points, acting=all_points)
        elif self.unknowns[index].is_in_sensor:
            weighting = self._weigh_known_rows(sensing=all_points, acting=[self.values])
        else:
            weighting = self.weighting

        errors = self.errors_at(points, [self.starts] * len(points))
        projected = self.project_out_starts([*errors, *self.value_jacobian], weighting).errors
        columns = projected.reshape(len(projected), -1).T
        residuals = columns[:, : len(points)]
        jacobian = columns[:, len(points) :]
        if refits and jacobian.size:
            residuals = residuals - jacobian @ np.linalg.lstsq(jacobian, residuals)[0]
        costs = (residuals**2).sum(axis=0)
        return [Trial(cost, point[index]) for cost, point in zip(costs, points, strict=True)]

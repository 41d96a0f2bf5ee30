"""The `innovation` monitor, which compares each reading with a linear model's prediction, and the fit of that model."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from situated.controllers.base import Plant
from situated.core.arrays import Floats, State, broadcast_to_channels
from situated.core.errors import InputError
from situated.core.fields import Channels, Matrix, PerChannel, numeric
from situated.core.lanes import Lanes
from situated.core.rounding import round_to_digits
from situated.monitors.base import Monitor, SignalName, Signals
from situated.usercode.loading import UserCode

MOST_CHANNELS = 512

_RIDGE = 1e-6
"""The penalty on a standardised reading's weight, for each step that is fitted. A command's penalty is its square."""
_LEAST_INDEPENDENT_VARIANCE = 1e-5
"""A standardised command is collinear with the readings if they leave less of its variance than this unexplained."""
_LEAST_RELATIVE_SCALE = 1e-6
"""The floor on a fitted `scale`, relative to the reading's peak. It keeps `scale` above rounding error."""
_LEAST_SCALE = 1e-12
"""What is added to the floor on a fitted `scale`, so that it is positive for a reading that is always zero."""
_SIGNIFICANT_DIGITS = 9
"""How many significant digits a fitted value is rounded to."""

MonitorKeys = dict[str, Any]
"""Keys of a study's `monitor` table."""


class Innovation(Monitor):
    """Scores the largest of abs(reading - (a * the last reading + b * the last command sent + offset)) / scale."""

    kind: Literal["innovation", "cusum"] = "innovation"
    channels: Channels | None = None
    """The channels of the reading that it watches. Default: all that sensors give."""
    a: Matrix | None = None
    b: Matrix | None = None
    offset: PerChannel | None = None
    scale: Annotated[float | tuple[float, ...], numeric(least=1e-300, many=True)] | None = None
    """The size of a healthy innovation. Default: 1."""

    @model_validator(mode="after")
    def _has_a_whole_model_or_none(self) -> Self:
        has_half_a_model = (self.a is None) != (self.b is None)
        has_only_extras = self.a is None and (self.offset is not None or self.scale is not None)
        if has_half_a_model or has_only_extras:
            raise ValueError("give both a and b, or leave out all of a, b, offset and scale for calibrate to fit")
        return self

    def signals(self) -> tuple[SignalName, ...]:
        return self.reads, "sent"

    def watched_channels(self, world: Plant) -> list[int]:
        """Find the channels of the reading that it watches. Raises `InputError` if they are too many."""
        channels = list(world.sensor_channels(self.channels))
        if len(channels) > MOST_CHANNELS:
            raise InputError(
                f"it would watch {len(channels):,} channels, and the limit is {MOST_CHANNELS}. Give channels."
            )
        return channels

    def parameters(self, world: Plant, code: UserCode) -> State:
        channels = self.watched_channels(world)
        width = len(channels)
        commands = world.command.width
        if self.a is None or self.b is None:
            raise InputError("it has no model. Give a and b, or fit them with `situated calibrate` and load its file.")
        if np.shape(self.a) != (width, width) or np.shape(self.b) != (width, commands):
            raise InputError(
                f"for {width} channel(s) and {commands} command(s), a must be {width} by {width}, and b {width} by "
                f"{commands}."
            )
        scale = 1.0 if self.scale is None else self.scale
        return {
            "channels": np.array(channels),
            "weights": np.hstack([self.a, self.b]).T,
            "offset": self._offsets(width),
            "scale": broadcast_to_channels("scale", scale, width),
        }

    def _offsets(self, width: int) -> Floats:
        if not self.offset:
            return np.zeros(width)
        return broadcast_to_channels("offset", self.offset, width)

    def _scaled_innovations(self, state: State, signals: Signals) -> Floats:
        """Give the errors of this step's prediction over `scale`, of shape (channels, lanes). They are 0 at step 0."""
        reading = signals[self.reads][state["channels"][:, 0]]
        previous = state.get("previous")
        state["previous"] = reading
        if previous is None:
            return np.zeros_like(reading)
        predicted = state["offset"]
        for weights, regressor in zip(state["weights"], (*previous, *signals["sent"]), strict=True):
            predicted = predicted + weights * regressor
        scaled: Floats = (reading - predicted) / state["scale"]
        return scaled

    def step(self, state: State, signals: Signals, lanes: Lanes) -> Floats:
        score: Floats = np.abs(self._scaled_innovations(state, signals)).max(axis=0)
        return score

    def fit(self, readings: Floats, sent: Floats, following: Floats) -> tuple[MonitorKeys, bool]:
        """Fit `scale` to healthy steps, and the model too if it has none, by least squares.

        Under a linear controller, what a command does cannot be told from what a reading does by itself. The fit then
        leans towards a reading that stays as it is unless it is commanded.

        Args:
            readings: The watched channels of each step's reading, of shape (steps, channels).
            sent: The command that was sent on each step, of shape (steps, commands).
            following: The reading that came next, of shape (steps, channels).

        Returns:
            The fitted keys, and whether a model was fitted to commands that were collinear with the readings.
        """
        width = readings.shape[1]
        regressors = np.hstack([readings, sent])
        fitted: dict[str, Floats] = {}
        is_collinear = False
        if self.a is None or self.b is None:
            weights, is_collinear = _fit_weights(regressors, following - readings)
            offset = (following - regressors @ weights.T).mean(axis=0)
            fitted = {"a": weights[:, :width], "b": weights[:, width:], "offset": offset}
        else:
            weights = np.hstack([self.a, self.b])
            offset = self._offsets(width)

        innovations = following - regressors @ weights.T - offset
        root_mean_square = np.sqrt(np.mean(innovations**2, axis=0))
        least_scale = _LEAST_RELATIVE_SCALE * np.abs(following).max(axis=0) + _LEAST_SCALE
        fitted["scale"] = np.maximum(root_mean_square, least_scale)

        round_all = np.vectorize(lambda value: round_to_digits(value, _SIGNIFICANT_DIGITS))
        return {key: round_all(values).tolist() for key, values in fitted.items()}, is_collinear


def _fit_weights(regressors: Floats, changes: Floats) -> tuple[Floats, bool]:
    """Fit the matrix [a b] by ridge regression, and say whether any command was collinear with the readings.

    Args:
        regressors: Each step's reading and then its command, of shape (steps, channels + commands).
        changes: How the reading changed over each step, of shape (steps, channels).
    """
    steps, width = changes.shape
    # A column that never varies gets an infinite deviation, and so a weight of zero.
    deviations = np.where(np.ptp(regressors, axis=0) > 0, regressors.std(axis=0), np.inf)
    standardised = (regressors - regressors.mean(axis=0)) / deviations

    is_reading = np.arange(len(deviations)) < width
    penalty = np.diag(np.where(is_reading, _RIDGE, _RIDGE**2) * steps)
    weights = np.linalg.solve(standardised.T @ standardised + penalty, standardised.T @ changes).T / deviations
    weights[:, :width] += np.eye(width)  # It was the change that was fitted.

    readings = standardised[:, :width]
    commands = standardised[:, width:]
    explained_commands = readings @ np.linalg.lstsq(readings, commands)[0]
    independent_variances = (commands - explained_commands).var(axis=0)
    return weights, bool((independent_variances < _LEAST_INDEPENDENT_VARIANCE).any())

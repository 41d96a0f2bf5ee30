from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from situated.controllers.base import Plant
from situated.core.arrays import Floats, State, spread
from situated.core.component import Channels, Matrix, PerChannel, numeric
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.monitors.base import Monitor, Seen
from situated.usercode.loading import UserCode

MOST_CHANNELS = 512
_RIDGE = 1e-6
_TANGLED = 1e-5


class Innovation(Monitor):
    """The largest of abs(reading - (a * the last reading + b * the last command sent + offset)) / scale."""

    kind: Literal["innovation", "cusum"] = "innovation"
    channels: Channels | None = None
    a: Matrix | None = None
    b: Matrix | None = None
    offset: PerChannel | None = None
    scale: Annotated[float | tuple[float, ...], numeric(least=1e-300, many=True)] | None = None
    """The size of a healthy innovation. Default: 1."""

    @model_validator(mode="after")
    def _has_a_whole_model_or_none(self) -> Self:
        if (self.a is None) != (self.b is None) or (self.a is None and (self.offset, self.scale) != (None, None)):
            raise ValueError("give both a and b, or leave out all of a, b, offset and scale for calibrate to fit")
        return self

    def signals(self) -> tuple[Seen, ...]:
        return self.reads, "sent"

    def watched(self, world: Plant) -> list[int]:
        channels = list(world.sensed(self.channels))
        if len(channels) > MOST_CHANNELS:
            raise InputError(
                f"it would watch {len(channels):,} channels, and the limit is {MOST_CHANNELS}. Give channels."
            )
        return channels

    def parameters(self, world: Plant, code: UserCode) -> State:
        channels = self.watched(world)
        width, inputs = len(channels), world.command.width
        if self.a is None or self.b is None:
            raise InputError("it has no model. Give a and b, or fit them with `situated calibrate` and load its file.")
        if (np.shape(self.a), np.shape(self.b)) != ((width, width), (width, inputs)):
            raise InputError(
                f"for {width} channel(s) and {inputs} command(s), a must be {width} by {width}, and b {width} by "
                f"{inputs}."
            )
        return {
            "channels": np.array(channels),
            "weights": np.hstack([self.a, self.b]).T,
            "offset": spread("offset", self.offset or 0.0, width),
            "scale": spread("scale", self.scale or 1.0, width),
        }

    def _innovations(self, state: State, seen: Mapping[Seen, Floats], lanes: Lanes) -> Floats:
        reading = seen[self.reads][state["channels"][:, 0]]
        previous, state["previous"] = state.get("previous"), reading
        if previous is None:
            return np.zeros_like(reading)
        terms = zip(state["weights"], (*previous, *seen["sent"]), strict=True)
        scaled: Floats = (reading - sum((weights * row for weights, row in terms), state["offset"])) / state["scale"]
        return scaled

    def step(self, state: State, seen: Mapping[Seen, Floats], lanes: Lanes) -> Floats:
        score: Floats = np.abs(self._innovations(state, seen, lanes)).max(axis=0)
        return score

    def fitted(self, readings: Floats, sent: Floats, following: Floats) -> tuple[dict[str, Any], bool]:
        """The keys that it lacks, by least squares on rows of steps, and whether readings and commands were tangled.

        Under a linear controller, what a command does cannot be told from what a reading does by itself. The fit then
        leans towards a reading that stays as it is unless it is commanded.
        """
        inputs, width = np.hstack([readings, sent]), readings.shape[1]
        keys: dict[str, Any] = {}
        is_tangled = False
        if self.a is None or self.b is None:
            spreads = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
            standard, change = (inputs - inputs.mean(axis=0)) / spreads, following - readings
            penalty = np.diag(np.where(np.arange(len(spreads)) < width, _RIDGE, _RIDGE**2) * len(inputs))
            weights = np.linalg.solve(standard.T @ standard + penalty, standard.T @ change).T / spreads
            weights[:, :width] += np.eye(width)
            offset = (following - inputs @ weights.T).mean(axis=0)
            keys = {"a": weights[:, :width], "b": weights[:, width:], "offset": offset}
            explained = standard[:, :width] @ np.linalg.lstsq(standard[:, :width], standard[:, width:])[0]
            is_tangled = bool(((standard[:, width:] - explained).var(axis=0) < _TANGLED).any())
        else:
            weights, offset = np.hstack([self.a, self.b]), spread("offset", self.offset or 0.0, width)
        size = np.sqrt(np.mean((following - inputs @ weights.T - offset) ** 2, axis=0))
        keys["scale"] = np.maximum(size, 1e-6 * np.abs(following).max(axis=0) + 1e-12)  # above what rounding leaves
        rounded = np.vectorize(lambda value: float(f"{value:.9g}"))
        return {key: rounded(value).tolist() for key, value in keys.items()}, is_tangled

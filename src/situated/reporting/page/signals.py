"""The stored steps and camera frames of the viewer's episodes: read, and packed small enough for a page."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.derived import to_matrix
from situated.evidence.format import CLOSING, FRAMES, GAP, KEY_COLUMNS, EpisodeKey
from situated.evidence.manifest import WorldRecord
from situated.evidence.reader import Evidence
from situated.reporting.page.records import CameraFrame, Packed

SIGNALS = ("state", "measured", "observed", "command", "applied", "target")
"""The signals with channels that the viewer draws."""

_SCALARS = ("score", "error")
_LARGEST = 1e38
"""About the largest float32. `viewer.js` says so where a value reaches it."""


class StepArrays(NamedTuple):
    """Some steps as arrays, each with the steps on its first axis."""

    signals: dict[str, Floats]
    """The `SIGNALS`, the monitor's score and the error. Each has the shape (steps, channels), and NaN where unknown."""
    next_state: Floats
    alarm: Mask
    intervened: Mask
    is_blank: Mask
    """Whether a log does not say if anyone intervened."""
    gap: Ints
    """The rows that a log lacks within the step. It is 0 if the step holds a stale value, and -1 if it is sound."""

    def between(self, first: int, stop: int) -> "StepArrays":
        """Give views of some of the rows."""
        rows = slice(first, stop)
        return StepArrays(
            signals={name: values[rows] for name, values in self.signals.items()},
            next_state=self.next_state[rows],
            alarm=self.alarm[rows],
            intervened=self.intervened[rows],
            is_blank=self.is_blank[rows],
            gap=self.gap[rows],
        )


def read_steps(evidence: Evidence, episodes: Sequence[EpisodeKey]) -> tuple[pl.DataFrame, list[int]]:
    """Read the stored steps of some episodes, in their order.

    Returns:
        The steps, and the row at which each episode's begin, followed by the number of rows.
    """
    places = pl.DataFrame(episodes, schema=KEY_COLUMNS, orient="row").with_columns(place=pl.int_range(pl.len()))
    spans = [evidence.span_of(key) for key in episodes]
    columns = [*KEY_COLUMNS, "step", *_SCALARS, "alarm", "intervened", GAP, *SIGNALS, "next_state"]
    files = evidence.read_files("steps", columns, spans)
    steps = pl.concat(file.join(places, on=list(KEY_COLUMNS)) for file in files).sort("place", "step")
    edges = np.searchsorted(steps["place"].to_numpy(), np.arange(len(episodes) + 1))
    return steps, edges.tolist()


def to_arrays(steps: pl.DataFrame, world: WorldRecord, channels: int) -> StepArrays:
    """Turn steps into arrays, with at most the first `channels` of each stored signal.

    Where a robot is judged by the speeds of its base, those come before the channels of its state.
    """
    signals = {name: to_matrix(steps[name].list.head(channels)) for name in (*SIGNALS, "next_state")}
    spec = world.spec()
    if spec.follows_speeds:
        for name in ("state", "next_state"):
            speeds = spec.output(to_matrix(steps[name]).T).T
            signals[name] = np.hstack([speeds, signals[name]])
    next_state = signals.pop("next_state")
    for name in _SCALARS:
        signals[name] = steps[name].fill_null(np.nan).to_numpy()[:, None]
    return StepArrays(
        signals=signals,
        next_state=next_state,
        alarm=steps["alarm"].fill_null(False).to_numpy(),
        intervened=steps["intervened"].fill_null(False).to_numpy(),
        is_blank=steps["intervened"].is_null().to_numpy(),
        gap=steps[GAP].fill_null(-1).to_numpy(),
    )


def name_channels(world: WorldRecord, channels: int) -> dict[str, list[str]]:
    """Name the channels that `to_arrays` keeps of the state, the reading and the command."""
    names = {name: signal.names[:channels] for name, signal in world.signals.items()}
    if world.spec().follows_speeds:
        names["state"] = [*world.outputs, *names["state"]]
    return names


def pack_signals(steps: StepArrays) -> dict[str, Packed]:
    """Pack each of one episode's signals, channel by channel. The state runs on to the end of the last step."""
    signals = dict(steps.signals)
    signals["state"] = np.vstack([signals["state"], steps.next_state[-1:]])
    return {name: pack(values.T) for name, values in signals.items()}


def pack(values: Floats) -> Packed:
    """Pack an array row by row. A finite value beyond float32 is held at the edge, so that a divergence can be seen."""
    clipped = np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), values)
    return _to_base64(np.ascontiguousarray(clipped, "<f4").tobytes())


def read_camera_frames(evidence: Evidence) -> dict[EpisodeKey, list[CameraFrame]]:
    """Read the few pictures that the run kept, by episode."""
    frames: dict[EpisodeKey, list[CameraFrame]] = {}
    for file in evidence.parts.get(CLOSING, {}).get("files", ()):
        if not file.startswith("probes/"):
            continue
        for row in evidence.read(file, list(FRAMES)).iter_rows(named=True):
            key = EpisodeKey(row["controller"], row["arm"], row["task"], row["seed"])
            frame = CameraFrame(
                step=row["step"],
                shape=row["shape"],
                rendered=_to_base64(row["as_rendered"]),
                observed=_to_base64(row["as_observed"]),
            )
            frames.setdefault(key, []).append(frame)
    return frames


def _to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()

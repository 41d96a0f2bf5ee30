"""The signals of episodes, packed for the viewer."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.evidence.manifest import WorldRecord
from situated.reporting.changes import Changes
from situated.reporting.page.events import events_of

MOST_STEPS = 5000
_LARGEST = 1e38
_SIGNALS = ("state", "measured", "observed", "command", "applied", "target")


def _packed(values: Any) -> str:
    """As float32. A finite value beyond its range is held at the edge, so that a divergence can be seen."""
    held = np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), values)
    return base64.b64encode(np.ascontiguousarray(held.T, "<f4").tobytes()).decode()


def _traces(episode: Mapping[str, Any], arrays: Mapping[str, Any], own: slice, changes: Changes) -> dict[str, Any]:
    """Its events, and its signals as float32, with the state running on to the end of the last step."""
    start = max(own.start, own.stop - MOST_STEPS)
    first, cut = start - own.start, {name: values[start : own.stop] for name, values in arrays.items()}
    events = sorted(events_of(episode, cut, first, changes), key=lambda event: event.first)
    holes = [[first + step, int(cut["gap"][step])] for step in np.flatnonzero(cut["gap"] > 0).tolist()]
    cut["state"] = np.vstack([cut["state"], cut["next_state"][-1:]])
    signals = {name: _packed(cut[name]) for name in (*_SIGNALS, "score", "error")}
    return {"first": first, "events": events, "holes": holes, "signals": signals}


def _width(world: WorldRecord, channels: int) -> int:
    """How many numbers a step takes."""
    signals = sum(min(signal.width, channels) for signal in world.signals.values())
    return 2 + 2 * signals + (world.drawing.positions if world.drawing else 0)

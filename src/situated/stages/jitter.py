"""Jitter: a random extra delay for each sample, of which the newest that has arrived wins."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, State
from situated.core.component import FieldCheck, is_number
from situated.core.keyed import uniforms
from situated.core.lanes import Lanes

MOST_VALUES = 1000


def _jitter(value: Any) -> Any:
    def are_sizes(items: Any) -> bool:
        return (
            isinstance(items, list)
            and 0 < len(items) <= MOST_VALUES
            and all(is_number(x) and 0 <= x < 1e15 for x in items)
        )

    is_range = are_sizes(value) and len(value) == 2 and value[0] <= value[1]
    is_histogram = (
        isinstance(value, dict) and set(value) == {"values", "weights"} and all(map(are_sizes, value.values()))
    )
    if not (is_range or (is_histogram and len(value["values"]) == len(value["weights"]) and any(value["weights"]))):
        raise ValueError("must be a range such as [0, 3], or a histogram such as { values = [1, 2], weights = [7, 3] }")
    return value


Jitter = Annotated[
    list[float] | dict[str, list[float]],
    FieldCheck(_jitter, "a range, or { values = [...], weights = [...] }", {"type": ["array", "object"]}),
]


def ages(state: State, stream: str, lanes: Lanes) -> NDArray[np.int32]:
    """Send this step's sample, and say how old the newest one to have arrived is. Before any, it is step + 1."""
    now, depth, (width, count) = lanes.step, len(state["ring"]), state["steps"].shape
    if now == 0:
        state["newest"] = np.full((width, count), -1, np.int32)
        state["arrivals"] = np.full((depth, width, count), -1, np.int32)
    keys, key_of_lane = lanes.keys(stream)
    draw: Floats = uniforms(keys, now, 0)[key_of_lane]
    extra = np.take_along_axis(state["extras"], (draw >= state["thresholds"]).sum(axis=0)[None], axis=0)
    due = (now + np.minimum(state["steps"] + extra, depth - 1)) % depth
    np.put_along_axis(state["arrivals"], due[None], now, axis=0)
    state["newest"] = np.maximum(state["newest"], state["arrivals"][now % depth])
    age: NDArray[np.int32] = np.ascontiguousarray(now - state["newest"])
    return age

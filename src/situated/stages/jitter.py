"""Jitter: a random extra delay for each sample, of which the newest that has arrived wins."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, State
from situated.core.fields import FieldCheck, is_number
from situated.core.jit import kernel
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes

MOST_VALUES = 1000
"""How many different extra delays a jitter may have."""
_LARGEST = 1e15
"""Each value and weight of a jitter must be below this."""


def _is_list_of_sizes(items: Any) -> bool:
    if not isinstance(items, list) or not 0 < len(items) <= MOST_VALUES:
        return False
    return all(is_number(item) and 0 <= item < _LARGEST for item in items)


def _is_range(value: Any) -> bool:
    return _is_list_of_sizes(value) and len(value) == 2 and value[0] <= value[1]


def _is_histogram(value: Any) -> bool:
    if not isinstance(value, dict) or set(value) != {"values", "weights"}:
        return False
    values = value["values"]
    weights = value["weights"]
    return _is_list_of_sizes(values) and _is_list_of_sizes(weights) and len(values) == len(weights) and any(weights)


def _check_jitter(value: Any) -> Any:
    if not (_is_range(value) or _is_histogram(value)):
        raise ValueError("must be a range such as [0, 3], or a histogram such as { values = [1, 2], weights = [7, 3] }")
    return value


Jitter = Annotated[
    list[float] | dict[str, list[float]],
    FieldCheck(_check_jitter, "a range, or { values = [...], weights = [...] }", {"type": ["array", "object"]}),
]


def send_with_jitter(state: State, stream: str, lanes: Lanes) -> NDArray[np.int32]:
    """Draw the delay of this step's sample, and say how old the newest one to have arrived is.

    The samples that get through are added to the state's `counts`.

    Args:
        state: The state of a `Delay`, whose ring buffer has been made.
        stream: The name that keys the draws.
        lanes: The batch's lanes.

    Returns:
        The ages in steps, of shape (channels, lanes). Before any sample has arrived, the age is the step plus one.
    """
    now = lanes.step
    depth = len(state["ring"])
    if now == 0:
        # Both hold the step on which a sample was sent, or -1. `arrivals` is a ring buffer, by the step of arrival.
        shape = state["steps"].shape
        state["newest"] = np.full(shape, -1, np.int32)
        state["arrivals"] = np.full((depth, *shape), -1, np.int32)

    keys, key_of_lane = lanes.random_keys(stream)
    draws = draw_uniforms(keys, now, 0)[key_of_lane]
    _schedule_arrivals(state["arrivals"], draws, state["thresholds"], state["extras"], state["steps"], now)
    state["newest"] = np.maximum(state["newest"], state["arrivals"][now % depth])
    ages: NDArray[np.int32] = now - state["newest"]

    counts = state["counts"]
    delivered_ages = _count_deliveries(counts[1], ages, state["fraction"], state["window"], now)
    counts[0] += delivered_ages.sum(axis=0)
    return ages


@kernel
def _schedule_arrivals(
    arrivals: NDArray[np.int32],
    draws: Floats,
    thresholds: Floats,
    extras: NDArray[np.int32],
    steps: NDArray[np.int32],
    now: int,
) -> None:
    """Note in `arrivals` when this step's sample will come: after its fixed `steps`, and the extra that is drawn."""
    depth = len(arrivals)
    for lane in range(len(draws)):
        choice = 0
        for threshold in thresholds[:, lane]:
            choice += draws[lane] >= threshold
        for channel in range(len(steps)):
            slot = now % depth + min(steps[channel, lane] + extras[choice, lane], depth - 1)
            if slot >= depth:
                slot -= depth
            arrivals[slot, channel, lane] = now


@kernel
def _count_deliveries(deliveries: Floats, ages: NDArray[np.int32], fraction: Floats, window: Ints, now: int) -> Floats:
    """Add to each lane's `deliveries` the samples that get through, and give their whole ages. The others' are zero."""
    delivered_ages = np.zeros(ages.shape)
    for channel in range(ages.shape[0]):
        for lane in range(ages.shape[1]):
            if ages[channel, lane] <= now and window[0, lane] <= now < window[1, lane]:
                deliveries[lane] += 1
                delivered_ages[channel, lane] = ages[channel, lane] + fraction[channel, lane]
    return delivered_ages

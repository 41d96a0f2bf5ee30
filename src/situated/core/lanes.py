"""The context of a running batch: one lane per episode, all on the same step."""

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Bits, Ints, Mask, State
from situated.core.keyed import stream_keys


class BatchFault(Exception):
    """Stateful user code raised, so the episodes at fault can be found only by running smaller batches."""


class Lanes:
    """The episodes of a batch that are in flight, one in each lane.

    It owns every part's state, so that `compact` can drop the ended lanes from all of them at once. A lane's number
    changes then, and its position in the batch does not.

    Args:
        seeds: Each lane's seed, of shape (lanes,).
        tasks: Each lane's task, of the same shape.
    """

    def __init__(self, seeds: Ints, tasks: Ints) -> None:
        self.step = 0
        self.seeds = seeds
        self.tasks = tasks
        self.index: Ints = np.arange(len(seeds))
        """Each lane's position in the batch as it started."""
        self.live: Mask = np.ones(len(seeds), dtype=np.bool_)
        """Whether each lane's episode is still going."""
        self.error_reasons: dict[int, str] = {}
        """Why an episode ended in error, by position in the batch."""
        self.divergence_causes: dict[int, str] = {}
        """Why a simulator's physics was wrong, in the episodes that diverged for that, by position in the batch."""
        self.has_drawn: Mask = np.zeros(len(seeds), dtype=np.bool_)
        """Whether the user's code has asked for a keyed draw, by position in the batch."""
        self.just_failed: list[int] = []
        """The lanes that have failed since the recorder last emptied this list."""
        self._states: list[State] = []
        self._keys: dict[str, tuple[Bits, NDArray[np.uint32]]] = {}

    def __len__(self) -> int:
        return len(self.index)

    def track(self, state: State) -> State:
        """Keep `state` aligned with the lanes from now on, and give it back. `compact` replaces its arrays."""
        self._states.append(state)
        return state

    def random_keys(self, stream: str) -> tuple[Bits, NDArray[np.uint32]]:
        """Give the distinct random keys of the named stream, and each lane's index into them.

        The same episode on paired arms has one key, so its draws are computed once.
        """
        if stream not in self._keys:
            self._keys[stream] = _distinct_keys(stream_keys(stream, self.seeds, self.tasks))
        return self._keys[stream]

    def fail(self, lane: int, reason: str) -> None:
        """End a live lane's episode as an error. The current step does not count for it."""
        if self.live[lane]:
            self.live[lane] = False
            self.error_reasons[int(self.index[lane])] = reason
            self.just_failed.append(lane)

    def compact(self) -> None:
        """Drop the lanes that have ended."""
        keep = np.flatnonzero(self.live)
        self.seeds = self.seeds[keep]
        self.tasks = self.tasks[keep]
        self.index = self.index[keep]
        self.live = self.live[keep]
        self._keys.clear()
        for state in self._states:
            for key, values in state.items():
                state[key] = values.take(keep, axis=-1)


def _distinct_keys(lane_keys: Bits) -> tuple[Bits, NDArray[np.uint32]]:
    """Give the distinct keys, and each lane's index into them.

    They stay in the lanes' order, and are not sorted, so that draws are read in the order of memory.
    """
    _, first_lanes, sorted_key_of_lane = np.unique(lane_keys, return_index=True, return_inverse=True)
    is_first = np.zeros(len(lane_keys), np.bool_)
    is_first[first_lanes] = True
    place_of_sorted_key = (np.cumsum(is_first) - 1)[first_lanes]
    return lane_keys[is_first], place_of_sorted_key[sorted_key_of_lane].astype(np.uint32)

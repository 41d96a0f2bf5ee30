"""The context of a running batch: one lane per episode, all on the same step."""

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Bits, Ints, Mask, State
from situated.core.keyed import stream_keys


class BatchFault(Exception):
    """User code with hidden state raised, so the episodes at fault can be found only by running smaller batches."""


class Lanes:
    """Which episodes are in flight. It owns every part's state, so that compaction is written once."""

    def __init__(self, seeds: Ints, tasks: Ints) -> None:
        self.step = 0
        self.seeds = seeds
        self.tasks = tasks
        self.index: Ints = np.arange(len(seeds))
        """Each lane's position in the batch as it started."""
        self.live: Mask = np.ones(len(seeds), dtype=np.bool_)
        self.reasons: dict[int, str] = {}
        """Why an episode ended in error, by position in the batch."""
        self.causes: dict[int, str] = {}
        """Why a simulator's physics was wrong, in the episodes that diverged for that, by position in the batch."""
        self.drew: Mask = np.zeros(len(seeds), dtype=np.bool_)
        """Whether the user's code has asked for a keyed draw, by position in the batch."""
        self.just_failed: list[int] = []
        self._states: list[State] = []
        self._keys: dict[str, tuple[Bits, NDArray[np.uint32]]] = {}

    def __len__(self) -> int:
        return len(self.index)

    def own(self, state: State) -> State:
        """Keep `state` aligned with the lanes from now on."""
        self._states.append(state)
        return state

    def keys(self, stream: str) -> tuple[Bits, NDArray[np.uint32]]:
        """The distinct random keys of the named stream, and which is each lane's. Paired arms share theirs."""
        if stream not in self._keys:
            every = stream_keys(stream, self.seeds, self.tasks)
            _, firsts, key_of_lane = np.unique(every, return_index=True, return_inverse=True)
            is_first = np.zeros(len(every), np.bool_)
            is_first[firsts] = True  # keys stay in the lanes' order, so that draws are read in the order of memory
            self._keys[stream] = every[is_first], (np.cumsum(is_first) - 1)[firsts][key_of_lane].astype(np.uint32)
        return self._keys[stream]

    def fail(self, lane: int, reason: str) -> None:
        """End a live lane's episode as an error. The current step does not count for it."""
        if self.live[lane]:
            self.live[lane] = False
            self.reasons[int(self.index[lane])] = reason
            self.just_failed.append(lane)

    def compact(self) -> None:
        """Drop the lanes that have ended."""
        keep = np.flatnonzero(self.live)
        self.seeds, self.tasks, self.index, self.live = (
            self.seeds[keep],
            self.tasks[keep],
            self.index[keep],
            self.live[keep],
        )
        self._keys.clear()
        for state in self._states:
            for key, values in state.items():
                state[key] = values.take(keep, axis=-1)

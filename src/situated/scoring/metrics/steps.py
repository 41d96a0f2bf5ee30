"""What metrics are fed: some consecutive steps of every lane. The loop gives one at a time, and stored steps many."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from situated.core.arrays import Floats, Mask

Reader = Callable[["Steps"], Floats]
"""Gives a signal of some steps, with the shape (channels, steps, lanes)."""

InfoByLane = Mapping[int, Mapping[str, Any]]
"""The world's info on one step, in each lane that it stepped."""


class Steps:
    """A block of consecutive steps, in every lane of a batch."""

    def __init__(
        self, first: int, count: int, signals: Mapping[str, Floats], infos: Sequence[InfoByLane], live: Mask
    ) -> None:
        self.first = first
        """The number of the block's first step in its episode."""
        self.count = count
        """How many steps the block has."""
        self.signals = signals
        """The step table's columns by name, each as (channels, steps x lanes). What a log lacks is NaN."""
        self.infos = infos
        """The world's info for each step."""
        self.live = live
        """The lanes in which these steps count."""
        self._results: dict[Reader, Floats] = {}

    def unflatten(self, flat: Floats) -> Floats:
        """Reshape a signal from (channels, steps x lanes) to (channels, steps, lanes)."""
        return flat.reshape(-1, self.count, len(self.live))

    def read(self, reader: Reader) -> Floats:
        """Call a reader once for this block, so that metrics which look at one signal share it."""
        if reader not in self._results:
            self._results[reader] = reader(self)
        return self._results[reader]

"""What metrics are fed: some consecutive steps of every lane. The loop gives one at a time, and stored steps many."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from situated.core.arrays import Floats, Mask

Reader = Callable[["Steps"], Floats]
"""Gives a signal, with the shape (channels, steps, lanes)."""


class Steps:
    def __init__(
        self, first: int, count: int, signals: Mapping[str, Floats], infos: Sequence[Mapping[int, Mapping[str, Any]]],
        live: Mask,
    ) -> None:  # fmt: skip
        self.first, self.count = first, count
        self.signals = signals
        """By the names of the step table's columns, as (channels, steps x lanes). What a log lacks is NaN."""
        self.infos = infos
        """For each step, the world's info in the lanes that it stepped."""
        self.live = live
        """The lanes in which these steps count."""
        self._read: dict[Reader, Floats] = {}

    def shaped(self, flat: Floats) -> Floats:
        return flat.reshape(-1, self.count, len(self.live))

    def read(self, reader: Reader) -> Floats:
        """Metrics that look at one signal share it."""
        if reader not in self._read:
            self._read[reader] = reader(self)
        return self._read[reader]

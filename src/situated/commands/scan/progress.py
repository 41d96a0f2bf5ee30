"""The progress bar of a scan, which goes by its phases, since the number of episodes is not known beforehand."""

from collections.abc import Callable
from typing import Literal

Phase = Literal["searched", "decided", "budget"]

_TICKS = 1000
"""The length of the whole bar."""
_PHASES: dict[Phase, tuple[float, float]] = {"searched": (0.03, 0.35), "decided": (0.35, 0.85), "budget": (0.85, 1.0)}
"""About which share of a scan's time lies before each phase, and before its end."""


class Progress:
    """How far a scan has come.

    Args:
        faults: How many faults it has.
        show: A run's watcher, which is given the ticks that are done, all the ticks, and a few words.
    """

    def __init__(self, faults: int, show: Callable[..., None] | None) -> None:
        self._faults = faults
        self._show = show
        self._share_done = 0.0
        self._words = "trying the reference"

    def watch(self, *_: object) -> None:
        """Stand in as the watcher of a round, and show the scan's progress in place of the round's."""
        if self._show:
            self._show(_TICKS * self._share_done, _TICKS, self._words)

    def reach(self, phase: Phase, finished: int) -> None:
        """Record how many faults have finished a phase."""
        before, after = _PHASES[phase]
        self._share_done = before + (after - before) * finished / self._faults
        if phase == "budget":
            self._words = "all faults together"
        else:
            self._words = f"{finished} of {self._faults} faults {phase}"

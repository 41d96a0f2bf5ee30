"""The progress bar of a scan, which goes by its phases, since the number of episodes is not known beforehand."""

from collections.abc import Callable
from typing import Literal

Phase = Literal["reference", "service", "causes", "estimating", "proving"]

_TICKS = 1000
"""The length of the whole bar."""
_PHASES: dict[Phase, tuple[float, float, str]] = {
    "reference": (0, 0.05, "trying the reference"),
    "service": (0.05, 0.12, "trying it in service"),
    "causes": (0.12, 0.22, "looking for causes"),
    "estimating": (0.22, 0.55, "estimating margins"),
    "proving": (0.55, 1, "proving margins"),
}
"""About which share of a scan's time lies before each phase and before its end, and its words."""


class Progress:
    """How far a scan has come.

    Args:
        show: A run's watcher, which is given the ticks that are done, all the ticks, and a few words.
    """

    def __init__(self, show: Callable[..., None] | None) -> None:
        self._show = show
        self.reach("reference")

    def watch(self, *_: object) -> None:
        """Stand in as the watcher of a round, and show the scan's progress in place of the round's."""
        if self._show:
            self._show(_TICKS * self._share_done, _TICKS, self._words)

    def reach(self, phase: Phase, share: float = 0) -> None:
        """Record that a share of a phase is done."""
        before, after, self._words = _PHASES[phase]
        self._share_done = before + (after - before) * share

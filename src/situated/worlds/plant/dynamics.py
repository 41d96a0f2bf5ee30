"""What the plant world asks of its equations, whether they are linear or the user's own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from situated.core.arrays import Floats, Mask, State, spread
from situated.core.lanes import Lanes
from situated.worlds.base import Drive


class Dynamics(ABC):
    """`own` is the world's state, in which it may keep arrays. Its `physics` has a row for each parameter."""

    order: int
    commands: int
    outputs: int
    output_matrix: Floats | None
    """None if the output is not a fixed product with the state."""
    used: set[str]
    """The parameters that its equations have in them."""
    words: str
    method: str
    """How a step is solved, as a report states it."""
    runs_user_code = False
    most_lanes: int | None = None

    def initial(self, start: Any) -> Floats:
        """The state that a study's `start` stands for."""
        return spread("start", 0.0 if start is None else start, self.order)

    def check(self, values: Mapping[str, float]) -> None:  # noqa: B027 - the user's equations can only be tried
        """Refuse parameters that give no system."""

    def retune(self, own: State, lanes: Lanes) -> None:  # noqa: B027
        """Told that `own["physics"]` has changed."""

    @abstractmethod
    def advance(self, own: State, state: Floats, drive: Drive, moving: Mask, lanes: Lanes) -> Floats:
        """The state one step later."""

    @abstractmethod
    def output(self, own: State, state: Floats, applied: Floats, step: int, lanes: Lanes) -> Floats:
        """At the start of `step`, under the command that was applied before it."""

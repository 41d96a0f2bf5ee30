"""What the plant world asks of its equations, whether they are linear or the user's own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from situated.core.arrays import Floats, Mask, State, broadcast_to_channels
from situated.core.lanes import Lanes
from situated.worlds.base import Drive


class Dynamics(ABC):
    """A plant's equations of motion and of output.

    Its methods get the simulator's arrays as `world`, and may keep arrays of their own there. `world["physics"]` holds
    the parameters' values, as (parameters, lanes).
    """

    order: int
    """How many channels the state has."""
    commands: int
    """How many channels the command has."""
    outputs: int
    """How many channels the output has."""
    output_matrix: Floats | None
    """The matrix whose product with the state is the output, or None if no fixed matrix gives it."""
    used_parameters: set[str]
    """The parameters that the equations have in them."""
    description: str
    """What the plant is, as a report states it."""
    method: str
    """How a step is solved, as a report states it."""
    runs_user_code = False
    most_lanes: int | None = None

    def make_initial_state(self, start: Any) -> Floats:
        """Give the state that a study's `start` stands for. Without one, the state is zero."""
        if start is None:
            start = 0.0
        return broadcast_to_channels("start", start, self.order)

    def check_parameters(self, parameters: Mapping[str, float]) -> None:  # noqa: B027 - users' code can only be tried
        """Refuse values of the parameters that give no system."""

    def retune(self, world: State, lanes: Lanes) -> None:  # noqa: B027 - not all dynamics work anything out ahead
        """Work out again whatever depends on `world["physics"]`, which has changed."""

    @abstractmethod
    def advance(self, world: State, state: Floats, drive: Drive, moving: Mask, lanes: Lanes) -> Floats:
        """Give the state one step later, as (order, lanes). Only the `moving` lanes need be right."""

    @abstractmethod
    def compute_output(self, world: State, state: Floats, applied: Floats, step: int, lanes: Lanes) -> Floats:
        """Give the output at the start of `step`, under the command that was `applied` before it."""

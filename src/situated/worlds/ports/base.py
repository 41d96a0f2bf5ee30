"""What compiled ports of Gymnasium environments share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.lanes import Lanes
from situated.worlds.base import Simulator
from situated.worlds.gymnasium.physics import check_range


class Port(Simulator):
    """It takes its description and its physical constants from the environment that it stands in for."""

    KWARGS: ClassVar[frozenset[str]]
    PARAMETERS: ClassVar[tuple[str, ...]]
    """The rows of the state's `physics`."""
    seeded = True
    has_rewards = True

    def __init__(self, own: Simulator, kwargs: Mapping[str, Any]) -> None:
        self.state, self.reading, self.command, self.angles = own.state, own.reading, own.command, own.angles
        self.horizon, self.dt, self.deterministic = own.horizon, own.dt, own.deterministic
        self.warnings, self.why_no_dt = own.warnings, own.why_no_dt
        self.task_family, self.never_terminates = own.task_family, own.never_terminates
        self.physics = {name: own.physics.get(name, np.nan) for name in self.PARAMETERS}
        self.implementation = f"compiled port, checked against {own.implementation}"

    def _physics(self, lanes: Lanes) -> Floats:
        return super().current({}, self.PARAMETERS, lanes)

    def check_parameter(self, name: str, value: float) -> None:
        check_range(name, value)

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        return world["physics"][[self.PARAMETERS.index(name) for name in names]]

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        rows = zip(self.PARAMETERS, world["physics"], strict=True)
        world["physics"] = np.array([physics.get(name, row) for name, row in rows])

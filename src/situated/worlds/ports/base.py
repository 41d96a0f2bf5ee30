"""What compiled ports of Gymnasium environments share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from situated.core.arrays import Floats, State, in_every_lane
from situated.core.lanes import Lanes
from situated.core.spec import WorldSpec
from situated.worlds.abilities import Pushable, Tunable
from situated.worlds.base import Simulator
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.gymnasium.physics import check_range


def port_spec(original: WorldSpec, most_lanes: int | None = None) -> WorldSpec:
    implementation = f"compiled port, checked against {original.implementation}"
    return replace(original, runs_user_code=False, most_lanes=most_lanes, implementation=implementation)


class Port(Simulator, Tunable, Pushable):
    """It takes its description and its physical constants from the environment that it stands in for."""

    KWARGS: ClassVar[frozenset[str]]
    PARAMETERS: ClassVar[tuple[str, ...]]
    """The rows of the state's `physics`."""

    def __init__(self, original: Environments, kwargs: Mapping[str, Any]) -> None:
        self.spec = port_spec(original.spec)
        self.physics = {name: original.physics.get(name, np.nan) for name in self.PARAMETERS}

    def _physics(self, lanes: Lanes) -> Floats:
        return in_every_lane(np.array(list(self.physics.values())), len(lanes))

    def check_parameter(self, name: str, value: float) -> None:
        check_range(name, value)

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        return world["physics"][[self.PARAMETERS.index(name) for name in names]]

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        rows = zip(self.PARAMETERS, world["physics"], strict=True)
        world["physics"] = np.array([physics.get(name, row) for name, row in rows])

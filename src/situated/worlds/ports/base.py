"""What compiled ports of Gymnasium environments share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from situated.core.arrays import Floats, State, repeat_for_lanes
from situated.core.lanes import Lanes
from situated.core.spec import WorldSpec
from situated.worlds.abilities import Pushable, Tunable
from situated.worlds.base import Simulator
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.gymnasium.physics import check_range


def describe_port(original: WorldSpec, most_lanes: int | None = None) -> WorldSpec:
    """Make a port's spec from that of the environment that it stands in for."""
    implementation = f"compiled port, checked against {original.implementation}"
    return replace(original, runs_user_code=False, most_lanes=most_lanes, implementation=implementation)


class Port(Simulator, Tunable, Pushable):
    """A compiled port of a classic control task. Its world holds `physics`, of shape (parameters, lanes).

    Args:
        original: The environment that it stands in for, which gives its spec and its physical constants.
        kwargs: The keyword arguments with which that environment was made.
    """

    KWARGS: ClassVar[frozenset[str]]
    """The environment's kwargs that the port follows."""
    PARAMETERS: ClassVar[tuple[str, ...]]
    """The names of the rows of `physics`."""

    def __init__(self, original: Environments, kwargs: Mapping[str, Any]) -> None:
        self.spec = describe_port(original.spec)
        self.physics = {name: original.physics.get(name, np.nan) for name in self.PARAMETERS}

    def _start_physics(self, lanes: Lanes) -> Floats:
        """Give every lane the environment's own parameters."""
        values = np.array(list(self.physics.values()))
        return repeat_for_lanes(values, len(lanes))

    def check_parameter(self, name: str, value: float) -> None:
        check_range(name, value)

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        rows = [self.PARAMETERS.index(name) for name in names]
        return world["physics"][rows]

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        named_rows = zip(self.PARAMETERS, world["physics"], strict=True)
        world["physics"] = np.array([physics.get(name, row) for name, row in named_rows])

"""The `barrier` stage: a wall in a world that is a row of cells."""

from typing import Annotated, Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.errors import InputError
from situated.core.fields import numeric
from situated.core.text import format_value
from situated.stages.base import WorldStage
from situated.stages.site import Site


class Barrier(WorldStage):
    """Cancels any move that would pass between two neighbouring cells, either way."""

    kind: Literal["barrier"] = "barrier"
    between: Annotated[tuple[int, ...], numeric(whole=True, many=True)]

    def parameters(self, site: Site) -> State:
        if site.world.spec.cells is None:
            raise InputError("a barrier stands between cells, and this world has none. Remove it.")
        first, last = site.world.spec.cells
        cells = sorted(self.between) if isinstance(self.between, tuple) else []
        are_neighbours = len(cells) == 2 and cells[1] == cells[0] + 1
        if not are_neighbours or not first <= cells[0] < last:
            raise InputError(
                f"between = {format_value(self.between)} must be two neighbouring cells from {first} to {last}, "
                f"such as [{first}, {first + 1}]."
            )
        return {"edge": np.array(cells[0] + 0.5)}

    def has_zero_strength(self, parameters: State) -> bool:
        return False

    def after_move(self, state: State, world: State, before: Floats, acting: Mask) -> None:
        crossed = (before < state["edge"]) != (world["state"] < state["edge"])
        world["state"] = np.where(crossed & acting, before, world["state"])

"""The `remap` stage: channels that are swapped, or that leak into one another."""

from collections.abc import Hashable
from typing import Annotated, ClassVar, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.fields import Matrix, numeric
from situated.core.lanes import Lanes
from situated.core.text import format_value, truncate
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Remap(SignalStage):
    """Gives input order[i] as output i, or `matrix` times the input. Both count within the stage's own channels."""

    ALTERNATIVES: ClassVar = ({"order"}, {"matrix"})

    kind: Literal["remap"] = "remap"
    order: Annotated[int | tuple[int, ...], numeric(whole=True, least=0, many=True)] | None = None
    matrix: Matrix | None = None

    def parameters(self, site: Site) -> State:
        width = len(site.channels)
        if (self.order is None) == (self.matrix is None):
            raise InputError("give either order or matrix, and not both.")
        if self.matrix is not None:
            if np.shape(self.matrix) != (width, width):
                raise InputError(f"matrix must have {width} rows of {width} numbers, one for each channel.")
            return {"matrix": np.array(self.matrix)}
        if not isinstance(self.order, tuple) or len(self.order) != width or max(self.order) >= width:
            raise InputError(
                f"order = {truncate(format_value(self.order))} must list {width} indices, from 0 to {width - 1}."
            )
        return {"order": np.array(self.order)}

    def has_zero_strength(self, parameters: State) -> bool:
        if self.matrix is None:
            order = parameters["order"]
            return np.array_equal(order, np.arange(len(order)))
        matrix = parameters["matrix"]
        return np.array_equal(matrix, np.eye(len(matrix)))

    def structure(self, parameters: State) -> Hashable:
        return self.matrix is None

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        if self.matrix is None:
            return np.take_along_axis(x, state["order"], axis=0)
        output = np.zeros_like(x)
        columns = state["matrix"].swapaxes(0, 1)
        for weights, channel in zip(columns, x, strict=True):
            # An infinity must not reach the channels that ignore it.
            output += np.where(weights == 0, 0.0, weights * channel)
        return output

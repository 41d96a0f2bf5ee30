"""The linear controller: a matrix of gains."""

from typing import Literal

import numpy as np

from situated.controllers.base import Plant, Policy, Regulator
from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.fields import Matrix
from situated.core.lanes import Lanes
from situated.core.products import multiply_lanes


class Linear(Regulator):
    """A linear feedback law: the command is -gains times what is observed, less any goal or set point."""

    kind: Literal["linear"] = "linear"
    gains: Matrix
    """A row for each command and a column for each reading. A single row may be a plain list."""

    def regulate(self, world: Plant) -> Policy:
        rows = world.command.width
        columns = world.error_width
        if not world.command.has_neutral:
            raise InputError('this world takes a discrete action, which a product does not give. Use kind = "python".')
        if np.shape(self.gains) != (rows, columns):
            raise InputError(
                f"gains must have {rows} row(s), one per command, of {columns} number(s), one per reading."
            )
        return _Product(-np.array(self.gains), world)


class _Product(Policy):
    """A fixed matrix times the error."""

    def __init__(self, matrix: Floats, world: Plant) -> None:
        self._matrix = matrix
        self._world = world

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return multiply_lanes(self._matrix, self._world.error(observed))

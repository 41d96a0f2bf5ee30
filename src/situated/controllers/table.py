from typing import Literal

import numpy as np

from situated.controllers.base import Controller, Plant, Policy
from situated.core.arrays import Floats, State
from situated.core.component import SymbolMap
from situated.core.errors import InputError, listing
from situated.core.lanes import Lanes
from situated.usercode.loading import UserCode


class Table(Controller):
    """Looks up one command for each reading."""

    kind: Literal["table"] = "table"
    map: SymbolMap

    def open(self, world: Plant, code: UserCode) -> Policy:
        reading, command = world.reading, world.command
        if reading.width != 1 or command.width != 1 or not reading.whole[0]:
            raise InputError('a table needs a world with one symbol in and one command out. Use kind = "python".')
        table = {
            reading.values("map", old, [0])[0]: command.values("map", new, [0])[0] for old, new in self.map.items()
        }
        if len(table) < len(self.map):
            raise InputError("map lists one reading twice, under two spellings. Keep one.")
        missing = [name for name, number in reading.symbols.items() if number not in table]
        if missing or not table:
            raise InputError(f"map has no command for {listing(missing) or 'any reading'}. Add one for each reading.")
        return _Lookup(table)


class _Lookup(Policy):
    def __init__(self, table: dict[float, float]) -> None:
        self._readings, self._commands = np.array(sorted(table.items())).T

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        row = np.searchsorted(self._readings[:-1], observed)
        listed = self._readings[row] == observed
        for lane in np.flatnonzero(lanes.live & ~listed[0]).tolist():
            lanes.fail(lane, f"the controller's map has no command for the reading {observed[0, lane]:g}")
        return np.where(listed, self._commands[row], np.nan)

"""The controller that is a table from readings to commands."""

from typing import Literal

import numpy as np

from situated.controllers.base import Controller, Plant, Policy
from situated.core.arrays import Floats, State
from situated.core.errors import InputError, format_list
from situated.core.fields import SymbolMap
from situated.core.lanes import Lanes
from situated.usercode.loading import UserCode


class Table(Controller):
    """Looks up one command for each reading."""

    kind: Literal["table"] = "table"
    map: SymbolMap
    """The command for each symbol that the world can read."""

    def open(self, world: Plant, code: UserCode) -> Policy:
        reading = world.reading
        command = world.command
        if reading.width != 1 or command.width != 1 or not reading.is_integer[0]:
            raise InputError('a table needs a world with one symbol in and one command out. Use kind = "python".')
        table = {}
        for reading_symbol, command_symbol in self.map.items():
            (reading_number,) = reading.parse_values("map", reading_symbol, [0])
            (command_number,) = command.parse_values("map", command_symbol, [0])
            table[reading_number] = command_number
        if len(table) < len(self.map):
            raise InputError("map lists one reading twice, under two spellings. Keep one.")
        missing = [name for name, number in reading.symbols.items() if number not in table]
        if missing or not table:
            which = format_list(missing) if missing else "any reading"
            raise InputError(f"map has no command for {which}. Add one for each reading.")
        return _Lookup(table)


class _Lookup(Policy):
    """A search among sorted readings. One that is not listed fails its episode."""

    def __init__(self, table: dict[float, float]) -> None:
        self._readings, self._commands = np.array(sorted(table.items())).T

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        # Leaving the last reading out of the search keeps every row within the table.
        row = np.searchsorted(self._readings[:-1], observed)
        is_listed = self._readings[row] == observed
        for lane in np.flatnonzero(lanes.live & ~is_listed[0]).tolist():
            lanes.fail(lane, f"the controller's map has no command for the reading {observed[0, lane]:g}")
        return np.where(is_listed, self._commands[row], np.nan)

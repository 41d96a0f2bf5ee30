"""The `line` world: a row of cells, along which the controller walks to a target."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from situated.core.arrays import Floats, Mask, State
from situated.core.fields import numeric
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.spec import WorldSpec
from situated.core.structure import Leaf
from situated.core.text import format_count, format_value, truncate
from situated.core.times import Clock
from situated.worlds.abilities import Halts, HasTasks, Pushable
from situated.worlds.base import Drive, Setting, Simulator, Transition, World

_DEFAULT_HORIZON = 4
_FARTHEST_CELL = 10**6
_LONGEST_LIST_OF_TARGETS = 40
"""The most characters that the list of targets takes in the tasks' description."""

_SIDES = ("left", "at", "right")
_MOVES = ("step-left", "stay", "step-right")

Cells = Annotated[tuple[int, ...], numeric(whole=True, least=-_FARTHEST_CELL, most=_FARTHEST_CELL, many=True)]


class Line(World, HasTasks):
    """A row of cells. The reading says on which side the supplied goal lies, and `stay` halts the episode."""

    kind: Literal["line"] = "line"
    cells: Cells = (-2, 2)
    """The first and the last cell."""
    targets: Cells = (-1, 0, 1)
    """Tasks are every (start, target) with start != target, numbered by target as listed, then by start."""
    reach: Annotated[int, numeric(whole=True, least=1, most=_FARTHEST_CELL)] = 1
    """The reading is the goal minus the position, clipped to this, and a move may be as long."""
    halts: bool = True
    """Whether the command 0 ends the episode."""

    @model_validator(mode="after")
    def _check_cells_and_targets(self) -> Self:
        # The field's check lets one bare number through, so neither key is sure to be a tuple.
        if not isinstance(self.cells, tuple) or len(self.cells) != 2 or self.cells[0] >= self.cells[1]:
            raise ValueError(f"cells = {format_value(self.cells)} must be the first and the last cell, such as [-2, 2]")
        first, last = self.cells
        if not isinstance(self.targets, tuple) or not _are_different_cells(self.targets, first, last):
            raise ValueError(
                f"targets = {format_value(self.targets)} must be a list of different cells from {first} to {last}"
            )
        return self

    def starts_and_targets(self) -> list[tuple[float, float]]:
        first, last = self.cells
        tasks: list[tuple[float, float]] = []
        for target in self.targets:
            tasks.extend((start, target) for start in range(first, last + 1) if start != target)
        return tasks

    def open(self, setting: Setting) -> Simulator:
        horizon = setting.horizon_in_steps(Clock(None)) or _DEFAULT_HORIZON
        return _LineSimulator(self, horizon)


def _are_different_cells(cells: tuple[int, ...], first: int, last: int) -> bool:
    """Whether there are some cells, no two alike, and all from `first` to `last`."""
    if not cells or len(set(cells)) < len(cells):
        return False
    return first <= min(cells) and max(cells) <= last


def _make_discrete_signal(name: str, low: int, high: int, symbols: tuple[str, ...] = ()) -> Signal:
    """Make a signal of one whole number. The `symbols` name its values, from `low` up."""
    leaf = Leaf((1,), np.dtype(np.int64), low, high, discrete=True)
    values = {symbol: low + index for index, symbol in enumerate(symbols)}
    return Signal(leaf, (name,), values)


def _describe_tasks(line: Line, tasks: int) -> str:
    first, last = line.cells
    targets = truncate(format_value(line.targets), _LONGEST_LIST_OF_TARGETS)
    words = f"line: {format_count(tasks, 'task')}, on cells {first} to {last}: each target in {targets} from each start"
    if line.reach != 1:
        words += f", with a reach of {line.reach}"
    if not line.halts:
        words += ", without halting"
    return words


def _make_spec(line: Line, horizon: int) -> WorldSpec:
    first, last = line.cells
    tasks = len(line.targets) * (last - first)
    sides: tuple[str, ...] = ()
    moves: tuple[str, ...] = ()
    if line.reach == 1:
        sides = _SIDES
        moves = _MOVES
    return WorldSpec(
        state=_make_discrete_signal("position", first, last),
        reading=_make_discrete_signal("side", -line.reach, line.reach, sides),
        command=_make_discrete_signal("move", -line.reach, line.reach, moves),
        goal=_make_discrete_signal("target", first, last),
        task_family=_describe_tasks(line, tasks),
        horizon=horizon,
        tasks=tasks,
        has_target=True,
        cells=(first, last),
    )


class _LineSimulator(Simulator, Pushable, Halts):
    """A batch of walks along the line. The state is the cell, and a move stops at either end."""

    def __init__(self, line: Line, horizon: int) -> None:
        self._first, self._last = line.cells
        self._targets = np.array(line.targets, np.float64)
        self._reach = line.reach
        self._halts = line.halts
        self.spec = _make_spec(line, horizon)

    def start(self, lanes: Lanes) -> State:
        starts_per_target = self._last - self._first
        target_index, start_index = np.divmod(lanes.tasks, starts_per_target)
        target = self._targets[target_index]
        start = (self._first + start_index).astype(np.float64)
        # No task starts on its target, so the starts from there on lie one cell further along.
        start += start >= target
        return {"state": start[None], "target": target[None]}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        offset = goal - world["state"]
        return np.sign(offset) * np.minimum(np.ceil(np.abs(offset)), self._reach)

    def halted(self, command: Floats, sent: Floats) -> Mask | None:
        if not self._halts:
            return None
        # An operator's zero is not the controller's `stay`, and a `stay` that the operator replaced does not halt.
        halted: Mask = (command[0] == 0) & (sent[0] == 0)
        return halted

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        next_state = np.clip(world["state"] + drive.applied, self._first, self._last)
        world["state"] = np.where(moving, next_state, world["state"])
        return Transition()

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from situated.core.arrays import Floats, Mask, State
from situated.core.component import numeric
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.spec import WorldSpec
from situated.core.structure import Leaf
from situated.core.text import brief, counted, spell
from situated.core.times import Clock
from situated.worlds.abilities import Halts, HasTasks, Pushable
from situated.worlds.base import Drive, Setting, Simulator, Transition, World

Cells = Annotated[tuple[int, ...], numeric(whole=True, least=-(10**6), most=10**6, many=True)]


class Line(World, HasTasks):
    """A row of cells. The reading says on which side the supplied goal lies, and `stay` halts the episode."""

    kind: Literal["line"] = "line"
    cells: Cells = (-2, 2)
    """The first and the last cell."""
    targets: Cells = (-1, 0, 1)
    """Tasks are every (start, target) with start != target, numbered by target as listed, then by start."""
    reach: Annotated[int, numeric(whole=True, least=1, most=10**6)] = 1
    """The reading is the goal minus the position, clipped to this, and a move may be as long."""
    halts: bool = True
    """Whether the command 0 ends the episode."""

    @model_validator(mode="after")
    def _targets_lie_on_the_line(self) -> Self:
        if not isinstance(self.cells, tuple) or len(self.cells) != 2 or self.cells[0] >= self.cells[1]:
            raise ValueError(f"cells = {spell(self.cells)} must be the first and the last cell, such as [-2, 2]")
        first, last = self.cells
        targets = self.targets if isinstance(self.targets, tuple) else ()
        if not targets or len(set(targets)) < len(targets) or not first <= min(targets) <= max(targets) <= last:
            raise ValueError(
                f"targets = {spell(self.targets)} must be a list of different cells from {first} to {last}"
            )
        return self

    def starts_and_targets(self) -> list[tuple[float, float]]:
        return [
            (start, target)
            for target in self.targets
            for start in range(self.cells[0], self.cells[1] + 1)
            if start != target
        ]

    def open(self, setting: Setting) -> Simulator:
        return _Lines(self, setting.horizon(Clock(None)) or 4)


def _whole(name: str, low: int, high: int, *symbols: str) -> Signal:
    leaf = Leaf((1,), np.dtype(np.int64), low, high, discrete=True)
    return Signal(leaf, (name,), {symbol: low + index for index, symbol in enumerate(symbols)})


class _Lines(Simulator, Pushable, Halts):
    def __init__(self, line: Line, horizon: int) -> None:
        self._first, self._last = cells = (line.cells[0], line.cells[1])
        self._targets, self._reach, self._halts = np.array(line.targets, np.float64), line.reach, line.halts
        tasks, is_narrow = len(line.targets) * (self._last - self._first), line.reach == 1
        sides, moves = (("left", "at", "right"), ("step-left", "stay", "step-right")) if is_narrow else ((), ())
        self.spec = WorldSpec(
            state=_whole("position", *cells),
            reading=_whole("side", -line.reach, line.reach, *sides),
            command=_whole("move", -line.reach, line.reach, *moves),
            goal=_whole("target", *cells),
            task_family=f"line: {counted(tasks, 'task')}, on cells {self._first} to {self._last}: each target in "
            f"{brief(spell(line.targets), 40)} from each start{'' if is_narrow else f', with a reach of {line.reach}'}"
            f"{'' if line.halts else ', without halting'}",
            horizon=horizon,
            tasks=tasks,
            has_target=True,
            cells=cells,
        )

    def start(self, lanes: Lanes) -> State:
        which, rank = np.divmod(lanes.tasks, self._last - self._first)
        target = self._targets[which]
        start = (self._first + rank).astype(np.float64)
        return {"state": (start + (start >= target))[None], "target": target[None]}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        offset = goal - world["state"]
        return np.sign(offset) * np.minimum(np.ceil(np.abs(offset)), self._reach)

    def halted(self, command: Floats, sent: Floats) -> Mask | None:
        # An operator's zero is not the controller's `stay`, and a `stay` that the operator replaced does not halt.
        halted: Mask = (command[0] == 0) & (sent[0] == 0)
        return halted if self._halts else None

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        moved = np.clip(world["state"] + drive.applied, self._first, self._last)
        world["state"] = np.where(moving, moved, world["state"])
        return Transition()

"""Plants while they run. Sensors read the output, and the goal comes beside it."""

from collections.abc import Mapping, Sequence

import numpy as np

from situated.core.arrays import Floats, Mask, State, in_every_lane
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.signals import Signal, vector
from situated.core.spec import WorldSpec
from situated.worlds.abilities import AtRest, Pushable, Scheduled, SplitsSteps, Splitting, Tunable
from situated.worlds.base import Drive, Simulator, Transition
from situated.worlds.plant.dynamics import Dynamics
from situated.worlds.targets import Schedule, targets_at


def _state_names(output_matrix: Floats) -> tuple[str, ...]:
    """A channel that is an output says so."""
    names = [f"x{index}" for index in range(output_matrix.shape[1])]
    for index, row in enumerate(output_matrix):
        if row.max() == np.abs(row).sum() == 1:
            names[row.argmax()] = "output" if len(output_matrix) == 1 else f"output[{index}]"
    return tuple(names)


class Plants(Simulator, Tunable, Pushable, SplitsSteps, Scheduled, AtRest):
    def __init__(
        self, dynamics: Dynamics, physics: Mapping[str, float], starts: Sequence[Floats], schedules: Sequence[Schedule],
        dt: float, horizon: int, tasks: str,
    ) -> None:  # fmt: skip
        """There is a start and a schedule for each task."""
        self._dynamics, self.physics, self._schedules, self._dt = dynamics, physics, schedules, dt
        self._starts, self._moves = np.stack(starts, 1), any(schedule.moves for schedule in schedules)
        order, outputs, matrix = dynamics.order, dynamics.outputs, dynamics.output_matrix
        self._carried = outputs if matrix is None else 0
        shown = np.eye(outputs, order + outputs, order) if matrix is None else matrix
        parts = {key: vector(outputs).structure for key in ("output", "goal")}
        names = tuple(f"{key}[{index}]" for key in parts for index in range(outputs))
        self.spec = WorldSpec(
            vector(len(shown.T), _state_names(shown)), Signal(parts, names),
            vector(dynamics.commands), horizon, f"plant: {tasks}, on {dynamics.words}, under a zero-order hold",
            len(starts), dt, goal=vector(outputs), has_target=True,
            output_matrix=shown,
            carried_outputs=self._carried, not_sensors=tuple(range(outputs, 2 * outputs)),
            tracks=(slice(outputs), slice(outputs, None)),
            runs_user_code=dynamics.runs_user_code, most_lanes=dynamics.most_lanes,
        )  # fmt: skip

    def target_after(self, steps: int, lanes: Lanes) -> Floats:
        return targets_at(self._schedules, steps * self._dt, lanes.tasks)

    def _keep(self, world: State, state: Floats, step: int, lanes: Lanes) -> None:
        """Make `state` the world's, with the output after it where no fixed matrix gives that."""
        if self._carried:
            state = np.vstack([state, self._dynamics.output(world, state, world["applied"], step, lanes)])
        world["state"], world["output"] = state, self.spec.output(state)

    def start(self, lanes: Lanes) -> State:
        world = {"physics": in_every_lane(np.array(list(self.physics.values())), len(lanes))}
        world |= {"target": self.target_after(0, lanes), "applied": np.zeros((self._dynamics.commands, len(lanes)))}
        self._keep(world, self._starts.take(lanes.tasks, 1), 0, lanes)
        return world

    def rest(self, slot: str, world: State) -> Floats | None:
        """With no error before step 0, the goal was the output."""
        return world["output"] if slot == "goal" else None if slot == "sensor" else world["applied"]

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return np.concatenate([world["output"], goal])

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        before, world["applied"] = world["state"], drive.applied
        after = self._dynamics.advance(world, before[: self._dynamics.order], drive, moving, lanes)
        self._keep(world, after, lanes.step + 1, lanes)
        if not (moved := moving & lanes.live).all():
            world["state"] = np.where(moved, world["state"], before)
            world["output"] = self.spec.output(world["state"])
        if self._moves:
            world["target"] = np.where(moved, self.target_after(lanes.step + 1, lanes), world["target"])
        return Transition(output=world["output"])

    def splitting(self) -> Splitting:
        return Splitting(self._dynamics.method)

    def check_push(self, size: Floats) -> None:
        if size[self._dynamics.order :].any():
            raise InputError(
                f"the state's channels from {self._dynamics.order} on only show the output. Give the channels to push."
            )

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        state = np.where(pushed, world["state"] + change, world["state"])
        self._keep(world, state[: self._dynamics.order], lanes.step, lanes)

    def check_parameter(self, name: str, value: float) -> None:
        if name not in self._dynamics.used:
            raise InputError(
                f"the plant's equations do not use {name}, so changing it would do nothing. Put it in them."
            )
        self._dynamics.check({**self.physics, name: value})

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        return world["physics"][[list(self.physics).index(name) for name in names]]

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        rows = zip(self.physics, world["physics"], strict=True)
        world["physics"] = np.array([physics.get(name, row) for name, row in rows])
        self._dynamics.retune(world, lanes)
        self._keep(world, world["state"][: self._dynamics.order], lanes.step, lanes)

"""Plants while they run. Sensors read the output, and the goal comes beside it.

Where no fixed matrix gives the output, the stored state carries it in further channels after the plant's own. So the
output can always be had from stored evidence, without the plant's equations.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from situated.core.arrays import Floats, Mask, State, repeat_for_lanes
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.outputs import LinearOutput
from situated.core.signals import Signal, vector_signal
from situated.core.spec import WorldSpec
from situated.worlds.abilities import AtRest, IdleParameter, Pushable, Scheduled, SplitsSteps, Splitting, Tunable
from situated.worlds.base import Drive, Simulator, Transition
from situated.worlds.plant.dynamics import Dynamics
from situated.worlds.targets import Schedule, targets_at


def _make_state_signal(output_matrix: Floats) -> Signal:
    """Name the state's channels x0, x1 and so on, except that a channel which is an output says so."""
    outputs, width = output_matrix.shape
    names = [f"x{index}" for index in range(width)]
    for index, row in enumerate(output_matrix):
        picks_one_channel = row.max() == 1 and np.abs(row).sum() == 1
        if picks_one_channel:
            names[row.argmax()] = "output" if outputs == 1 else f"output[{index}]"
    return vector_signal(width, tuple(names))


def _make_reading_signal(outputs: int) -> Signal:
    """Make the signal that has the output's channels, and then the goal's."""
    parts = {}
    names: list[str] = []
    for part in ("output", "goal"):
        parts[part] = vector_signal(outputs).structure
        names.extend(f"{part}[{index}]" for index in range(outputs))
    return Signal(parts, tuple(names))


def _make_spec(dynamics: Dynamics, *, dt: float, horizon: int, tasks: int, task_words: str) -> WorldSpec:
    outputs = dynamics.outputs
    output_matrix = dynamics.output_matrix
    carried_outputs = 0
    if output_matrix is None:
        carried_outputs = outputs
        output_matrix = np.eye(outputs, dynamics.order + outputs, k=dynamics.order)
    return WorldSpec(
        state=_make_state_signal(output_matrix),
        reading=_make_reading_signal(outputs),
        command=vector_signal(dynamics.commands),
        goal=vector_signal(outputs),
        horizon=horizon,
        task_family=f"plant: {task_words}, on {dynamics.description}, under a zero-order hold",
        tasks=tasks,
        dt=dt,
        has_target=True,
        output_map=LinearOutput(output_matrix),
        carried_outputs=carried_outputs,
        not_sensors=tuple(range(outputs, 2 * outputs)),
        tracks=(slice(outputs), slice(outputs, None)),
        runs_user_code=dynamics.runs_user_code,
        most_lanes=dynamics.most_lanes,
    )


class PlantSimulator(Simulator, Tunable, Pushable, SplitsSteps, Scheduled, AtRest):
    """A batch of episodes of one plant.

    Beside `state` and `target`, its arrays are the `output`, the command that was last `applied`, and the parameters'
    values as `physics`.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        *,
        physics: Mapping[str, float],
        starts: Sequence[Floats],
        schedules: Sequence[Schedule],
        dt: float,
        horizon: int,
        task_words: str,
    ) -> None:
        """Set up the simulator.

        Args:
            dynamics: The plant's equations.
            physics: The nominal value of each parameter.
            starts: Each task's first state.
            schedules: Each task's target.
            dt: The step period, in seconds.
            horizon: The most steps of an episode.
            task_words: The tasks, as a report describes them.
        """
        self.physics = physics
        self.spec = _make_spec(dynamics, dt=dt, horizon=horizon, tasks=len(starts), task_words=task_words)
        self._dynamics = dynamics
        self._starts = np.stack(starts, axis=1)
        self._schedules = schedules
        self._target_moves = any(schedule.moves for schedule in schedules)
        self._dt = dt

    def target_after(self, steps: int, lanes: Lanes) -> Floats:
        return targets_at(self._schedules, steps * self._dt, lanes.tasks)

    def _set_state(self, world: State, state: Floats, step: int, lanes: Lanes) -> None:
        """Store the plant's state at the start of `step`, and its output."""
        if self.spec.carried_outputs:
            output = self._dynamics.compute_output(world, state, world["applied"], step, lanes)
            state = np.vstack([state, output])
        world["state"] = state
        world["output"] = self.spec.output(state)

    def start(self, lanes: Lanes) -> State:
        nominal = np.array(list(self.physics.values()))
        world = {
            "physics": repeat_for_lanes(nominal, len(lanes)),
            "target": self.target_after(0, lanes),
            "applied": np.zeros((self._dynamics.commands, len(lanes))),
        }
        self._set_state(world, self._starts.take(lanes.tasks, 1), 0, lanes)
        return world

    def rest(self, slot: str, world: State) -> Floats | None:
        if slot == "sensor":
            return None
        if slot == "goal":  # with no error before step 0, the goal was the output
            return world["output"]
        return world["applied"]

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return np.concatenate([world["output"], goal])

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        state = world["state"]
        world["applied"] = drive.applied
        next_state = self._dynamics.advance(world, state[: self._dynamics.order], drive, moving, lanes)
        self._set_state(world, next_state, lanes.step + 1, lanes)

        moved = moving & lanes.live
        if not moved.all():
            world["state"] = np.where(moved, world["state"], state)
            world["output"] = self.spec.output(world["state"])
        if self._target_moves:
            world["target"] = np.where(moved, self.target_after(lanes.step + 1, lanes), world["target"])
        return Transition(output=world["output"])

    def splitting(self) -> Splitting:
        return Splitting(self._dynamics.method)

    def check_push(self, size: Floats) -> None:
        order = self._dynamics.order
        if size[order:].any():
            raise InputError(f"the state's channels from {order} on only show the output. Give the channels to push.")

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        state = np.where(pushed, world["state"] + change, world["state"])
        self._set_state(world, state[: self._dynamics.order], lanes.step, lanes)

    def check_parameter(self, name: str, value: float) -> None:
        if name not in self._dynamics.used_parameters:
            raise IdleParameter(
                f"the plant's equations do not use {name}, so changing it would do nothing. Put it in them."
            )
        self._dynamics.check_parameters({**self.physics, name: value})

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        all_names = list(self.physics)
        rows = [all_names.index(name) for name in names]
        return world["physics"][rows]

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        present_values = zip(self.physics, world["physics"], strict=True)
        world["physics"] = np.array([physics.get(name, values) for name, values in present_values])
        self._dynamics.retune(world, lanes)
        # The output may depend on the parameters.
        self._set_state(world, world["state"][: self._dynamics.order], lanes.step, lanes)

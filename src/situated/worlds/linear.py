"""The `linear` world: fixed state-space matrices, in continuous or discrete time, whose reading is the error.

It is stepped by the plant's `LinearStepper`. It is not a plant, whose reading is the output beside the goal, whose
target may move, whose parameters can be changed, and whose stages begin from rest.
"""

from typing import Any, Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.errors import InputError, prefix_errors
from situated.core.fields import Matrix, PerChannel, Period
from situated.core.lanes import Lanes
from situated.core.outputs import LinearOutput
from situated.core.signals import vector_signal
from situated.core.spec import WorldSpec
from situated.core.systems import discretise_zoh, matrices_of, replace_system_by_keys, time_base_keys
from situated.core.times import Clock
from situated.worlds.abilities import Pushable, SplitsSteps, Splitting
from situated.worlds.base import Drive, Setting, Simulator, Transition, World
from situated.worlds.courses import Course, FixedCourses, list_courses
from situated.worlds.plant.stepper import Discretise, LinearStepper, ParameterValues


class Linear(World):
    """State space: x' = A x + B u. The reading is C x minus the supplied goal, and the error is that of C x."""

    TASK = Course

    kind: Literal["linear"] = "linear"
    a: Matrix
    b: Matrix
    c: Matrix
    continuous: bool
    """If true, x' is the derivative, and the system is discretised exactly under a zero-order hold."""
    dt: Period | None = None
    """Seconds per step. A continuous system needs it."""
    start: PerChannel
    target: PerChannel = 0.0
    senses: Literal["output", "error"] | None = None
    """What the sensor's stages act on. Default: the output."""

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """From Python, let `system` stand for `a`, `b`, `c` and the time base."""
        if "system" not in table:
            return table
        system = table["system"]
        with prefix_errors(f"{path}.system"):
            matrices = matrices_of(system)
            feedthrough = matrices.pop("d")
            if np.any(feedthrough):
                raise InputError(
                    "its D is not zero, and a reading cannot depend on the command that it leads to. Make D zero."
                )
            return replace_system_by_keys(table, matrices | time_base_keys(system))

    def open(self, setting: Setting) -> Simulator:
        a = np.array(self.a)
        b = np.array(self.b)
        c = np.array(self.c)
        order = len(a)
        if a.shape != (order, order) or len(b) != order or c.shape[1] != order:
            raise InputError(
                f"a, b and c have the shapes {a.shape}, {b.shape} and {c.shape}. For n states, a must be n by n, "
                "b must have n rows, as in [[0], [1]], and c must have n columns."
            )
        horizon = setting.horizon_in_steps(Clock(self.dt))
        if horizon is None:
            raise InputError("a linear world has no time limit of its own. Add horizon = N at the top of the study.")
        stepper = _FixedStepper(self._make_discretiser(a, b), nominal=())
        return _LinearSimulator(self, stepper, output_matrix=c, horizon=horizon, setting=setting)

    def _make_discretiser(self, a: Floats, b: Floats) -> Discretise:
        """Make the function that gives the system's step matrix.

        The states are not balanced first, as a plant's are. That would change the last bits of stored evidence.
        """
        if not self.continuous:
            return lambda values, share: np.hstack([a, b])  # a discrete system's step is never split
        dt = self.dt
        if dt is None:
            raise InputError("dt is missing. A continuous system needs its step period, in seconds.")
        whole_step = np.hstack(discretise_zoh(a, b, dt))

        def discretise(values: ParameterValues, share: float) -> Floats:
            if share == 1:
                return whole_step
            return np.hstack(discretise_zoh(a, b, share * dt))

        return discretise


class _FixedStepper(LinearStepper):
    """The plant's stepper, for a system without parameters."""

    def _add_early_effect(self, next_state: Floats, effect: Floats, difference: Floats) -> None:
        """Add the channels one by one. A plant sums them first, which would change the last bits of stored evidence."""
        for channel, channel_difference in enumerate(difference):
            next_state += effect[:, channel] * channel_difference

    def _fail_lanes(self, unsolved: Mask, error: InputError, lanes: Lanes) -> None:
        """Refuse the study, since no episode has parameters of its own that could be at fault."""
        raise error


class _LinearSimulator(Simulator, Pushable, SplitsSteps):
    """A batch of episodes of one linear system."""

    def __init__(
        self, linear: Linear, stepper: LinearStepper, *, output_matrix: Floats, horizon: int, setting: Setting
    ) -> None:
        self._stepper = stepper
        self._is_continuous = linear.continuous
        courses = list_courses(setting, linear.start, linear.target)
        self._courses = FixedCourses(courses, order=stepper.order, outputs=len(output_matrix))

        time_words = "continuous, under a zero-order hold" if linear.continuous else "discrete"
        system_words = f"a system of order {stepper.order} ({time_words})"
        outputs = vector_signal(len(output_matrix))
        self.spec = WorldSpec(
            state=vector_signal(stepper.order),
            reading=outputs,
            command=vector_signal(stepper.commands),
            goal=outputs,
            horizon=horizon,
            task_family=f"linear: {setting.describe_tasks()}, on {system_words}; the error is that of C x",
            tasks=len(courses),
            dt=linear.dt,
            has_target=True,
            output_map=LinearOutput(output_matrix),
            compares_after_sensor=linear.senses != "error",
        )

    def start(self, lanes: Lanes) -> State:
        return self._courses.start(lanes)

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return self.spec.output(world["state"]) - goal

    def splitting(self) -> Splitting | None:
        if not self._is_continuous:
            return None
        return Splitting(self._stepper.METHOD)

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        next_state = self._stepper.advance(world, world["state"], drive, lanes)
        world["state"] = np.where(moving, next_state, world["state"])
        return Transition()

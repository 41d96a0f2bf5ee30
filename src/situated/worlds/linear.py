from itertools import pairwise
from typing import Any, Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.component import Matrix, PerChannel, Period
from situated.core.errors import InputError, located
from situated.core.lanes import Lanes
from situated.core.products import times
from situated.core.signals import vector
from situated.core.spec import WorldSpec
from situated.core.systems import held, matrices_of, time_base, with_keys
from situated.core.times import Clock
from situated.worlds.abilities import Pushable, SplitsSteps, Splitting
from situated.worlds.base import Drive, Setting, Simulator, Transition, World
from situated.worlds.courses import Course, courses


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
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """From Python, `system` may stand for `a`, `b`, `c` and the time base."""
        if "system" not in table:
            return table
        with located(f"{path}.system"):
            keys = matrices_of(table["system"])
            if np.any(keys.pop("d")):
                raise InputError(
                    "its D is not zero, and a reading cannot depend on the command that it leads to. Make D zero."
                )
            return with_keys(table, keys | time_base(table["system"]))

    def open(self, setting: Setting) -> Simulator:
        a, b, c = np.array(self.a), np.array(self.b), np.array(self.c)
        order = len(a)
        if a.shape != (order, order) or len(b) != order or c.shape[1] != order:
            raise InputError(
                f"a, b and c have the shapes {a.shape}, {b.shape} and {c.shape}. For n states, a must be n by n, "
                "b must have n rows, as in [[0], [1]], and c must have n columns."
            )
        if (horizon := setting.horizon(Clock(self.dt))) is None:
            raise InputError("a linear world has no time limit of its own. Add horizon = N at the top of the study.")
        if self.continuous:
            if self.dt is None:
                raise InputError("dt is missing. A continuous system needs its step period, in seconds.")
            a, b = held(a, b, self.dt)
        return _Systems(self, np.hstack([a, b]), c, horizon, setting)


class _Systems(Simulator, Pushable, SplitsSteps):
    def __init__(self, world: Linear, dynamics: Floats, c: Floats, horizon: int, setting: Setting) -> None:
        self._world, self._dynamics, order, outputs = world, dynamics, c.shape[1], vector(len(c))
        self._courses = courses(setting, world.start, world.target, order, len(c))
        time = "continuous, under a zero-order hold" if world.continuous else "discrete"
        family = f"linear: {setting.family()}, on a system of order {order} ({time}); the error is that of C x"
        state, command = vector(order), vector(dynamics.shape[1] - order)
        self.spec = WorldSpec(
            state,
            outputs,
            command,
            horizon,
            family,
            len(setting.tasks) or 1,
            world.dt,
            goal=outputs,
            has_target=True,
            output_matrix=c,
            compares_after_sensor=world.senses != "error",
        )

    def start(self, lanes: Lanes) -> State:
        return {name: values.take(lanes.tasks, 1) for name, values in self._courses.items()}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return self.spec.output(world["state"]) - goal

    def splitting(self) -> Splitting | None:
        exactly = Splitting("the system is solved exactly on each side of a command's arrival")
        return exactly if self._world.continuous else None

    def _early_effects(self, until: Floats) -> Floats:
        """What an input that is held from a step's start to each share `until` of it adds to the next state."""
        assert self.spec.dt is not None
        shares, share_of = np.unique(until, return_inverse=True)
        a, b = np.array(self._world.a), np.array(self._world.b)
        effects = np.array(
            [self._dynamics[:, len(a) :] - held(a, b, (1 - share) * self.spec.dt)[1] for share in shares]
        )
        return np.moveaxis(effects[share_of.reshape(until.shape)], 1, -1)

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        after = times(self._dynamics, np.vstack([world["state"], drive.applied]))
        if drive.earlier is not None and drive.until is not None:
            if lanes.step == 0:
                world["early effects"] = self._early_effects(drive.until)
            inputs = [*drive.earlier, drive.applied]
            for effect, (old, new) in zip(world["early effects"], pairwise(inputs), strict=True):
                for column, difference in enumerate(old - new):
                    after += effect[:, column] * difference
        world["state"] = np.where(moving, after, world["state"])
        return Transition()

from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State, in_every_lane, spread
from situated.core.component import Matrix, PerChannel, numeric
from situated.core.errors import InputError, located
from situated.core.lanes import Lanes
from situated.core.products import times
from situated.core.signals import vector
from situated.core.spec import WorldSpec
from situated.worlds.abilities import Pushable, SplitsSteps, Splitting
from situated.worlds.base import Drive, Setting, Simulator, Transition, World
from situated.worlds.systems import keys_of


class Linear(World):
    """State space: x' = A x + B u. The reading is C x minus the supplied goal, and the error is that of C x."""

    kind: Literal["linear"] = "linear"
    a: Matrix
    b: Matrix
    c: Matrix
    continuous: bool
    """If true, x' is the derivative, and the system is discretised exactly under a zero-order hold."""
    dt: Annotated[float, numeric(least=1e-12)] | None = None
    """Seconds per step. A continuous system needs it."""
    start: PerChannel
    target: PerChannel = 0.0

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """From Python, `system` may stand for `a`, `b`, `c` and the time base."""
        if "system" not in table:
            return table
        with located(f"{path}.system"):
            return keys_of(table["system"], {key: value for key, value in table.items() if key != "system"})

    def open(self, setting: Setting) -> Simulator:
        a, b, c = np.array(self.a), np.array(self.b), np.array(self.c)
        order = len(a)
        if a.shape != (order, order) or len(b) != order or c.shape[1] != order:
            raise InputError(
                f"a, b and c have the shapes {a.shape}, {b.shape} and {c.shape}. For n states, a must be n by n, "
                "b must have n rows, as in [[0], [1]], and c must have n columns."
            )
        if setting.horizon is None:
            raise InputError("a linear world has no time limit of its own. Add horizon = N at the top of the study.")
        if self.continuous:
            if self.dt is None:
                raise InputError("dt is missing. A continuous system needs its step period, in seconds.")
            a, b = _held(a, b, self.dt)
        return _Systems(self, np.hstack([a, b]), c, setting.horizon)


def _held(a: Floats, b: Floats, dt: float) -> tuple[Floats, Floats]:
    """The discrete system under a zero-order hold: the top of exp([[A, B], [0, 0]] dt)."""
    from scipy.linalg import expm

    order, inputs = b.shape
    with np.errstate(all="ignore"):
        top = np.asarray(expm(dt * np.block([[a, b], [np.zeros((inputs, order + inputs))]])), np.float64)[:order]
    if not np.isfinite(top).all():
        raise InputError(f"the system overflows within one step of dt = {dt:g}. Check a, or shorten dt.")
    return top[:, :order], top[:, order:]


class _Systems(Simulator, Pushable, SplitsSteps):
    def __init__(self, world: Linear, dynamics: Floats, c: Floats, horizon: int) -> None:
        self._world, self._dynamics, order, outputs = world, dynamics, c.shape[1], vector(len(c))
        self._start, self._target = spread("start", world.start, order), spread("target", world.target, len(c))
        time = "continuous, under a zero-order hold" if world.continuous else "discrete"
        family = f"linear: one task, on a system of order {order} ({time}); the error is that of C x"
        state, command = vector(order), vector(dynamics.shape[1] - order)
        self.spec = WorldSpec(
            state, outputs, command, horizon, family, dt=world.dt, goal=outputs, has_target=True, output_matrix=c
        )

    def start(self, lanes: Lanes) -> State:
        values = {"state": self._start, "target": self._target}
        return {name: in_every_lane(column, len(lanes)) for name, column in values.items()}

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
            [self._dynamics[:, len(a) :] - _held(a, b, (1 - share) * self.spec.dt)[1] for share in shares]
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

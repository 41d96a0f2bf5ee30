"""Forces from outside and level sensors, for an environment that steps its own MuJoCo simulation.

An environment may write into `xfrc_applied`, or read a sensor, at any point of its `step`. So both are seen to around
each of its calls to MuJoCo.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from threading import RLock
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.core.patching import replaced
from situated.core.signals import Misshapen
from situated.worlds.mujoco.level import Tilt, WorldSensors

Forces = Sequence[tuple[int, Floats]]
"""Bodies, each with a force and a torque."""

_STEPPERS = ("mj_step", "mj_step1", "mj_step2", "mj_forward", "mj_forwardSkip", "mj_rnePostConstraint")
_SENSORS = ("mj_sensorPos", "mj_sensorVel", "mj_sensorAcc")
_FUNCTIONS = {name: getattr(mujoco, name) for name in (*_STEPPERS, *_SENSORS)}
_ONE_THREAD = RLock()


@contextmanager
def _added(data: Any, forces: Forces) -> Iterator[None]:
    own = data.xfrc_applied.copy()
    for body, wrench in forces:
        data.xfrc_applied[body] += wrench
    try:
        yield
    finally:
        for body, _ in forces:  # a force lasts until it is cleared
            data.xfrc_applied[body] = own[body]


class Levelling:
    """Shows an environment its sensors in level axes, and MuJoCo the readings that it left."""

    def __init__(self, sensors: WorldSensors, data: Any) -> None:
        self._sensors = sensors
        self._data = data
        self._raw = self._shown = data.sensordata.copy()
        self.tilt = Tilt.of(0)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """For the length of a call to MuJoCo, which may work out only some of the sensors again."""
        data = self._data
        data.sensordata[:] = np.where(data.sensordata == self._shown, self._raw, data.sensordata)
        yield
        self._raw = data.sensordata.copy()
        tilts = np.array([self.tilt])
        (self._shown,) = self._sensors.levelled(self._raw[None], tilts, lambda field: getattr(data, field)[None])
        data.sensordata[:] = self._shown


class Stepping:
    """How an environment steps its simulation, found by watching one step."""

    def __init__(self, data: Any, step: Callable[[], object]) -> None:
        names = {id(function): name for name, function in _FUNCTIONS.items()}
        self._references = [
            (module, key, names[id(value)])
            for module in list(sys.modules.values())
            for key, value in list(getattr(module, "__dict__", {}).items())
            if id(value) in names
        ]
        """Every module's own name for each function, as `from mujoco import mj_step` leaves one."""
        calls, started, seen = list[str](), data.time, 0.0

        @contextmanager
        def watched(name: str) -> Iterator[None]:
            nonlocal seen
            before = data.time
            yield
            calls.append(name)
            seen += data.time - before

        with self._around_calls(data, watched):
            step()
        self.is_visible = bool(seen and np.isclose(seen, data.time - started))
        """Whether it calls MuJoCo by names that can be stood in for."""
        self.looks_ahead = calls[:1] == ["mj_step2"]
        """Whether, as in dm_control, each step has already computed the first half of the next."""

    @contextmanager
    def _around_calls(self, data: Any, around: Callable[[str], AbstractContextManager[None]]) -> Iterator[None]:
        def call(name: str, *arguments: Any, **keywords: Any) -> Any:
            if not any(given is data for given in (*arguments, *keywords.values())):
                return _FUNCTIONS[name](*arguments, **keywords)
            with around(name):
                return _FUNCTIONS[name](*arguments, **keywords)

        with _ONE_THREAD, ExitStack() as cleanup:
            for module, key, name in self._references:
                cleanup.enter_context(replaced(module, key, partial(call, name)))
            yield

    @contextmanager
    def disturbed(self, data: Any, forces: Forces, levelling: Levelling | None) -> Iterator[None]:
        """For the length of one call of the environment."""

        @contextmanager
        def around(name: str) -> Iterator[None]:
            with _added(data, forces), levelling.lifted() if levelling else nullcontext():
                yield

        if self.is_visible:
            with self._around_calls(data, around):
                yield
            return
        bodies = [body for body, _ in forces]
        with _added(data, forces):
            written = data.xfrc_applied[bodies]
            yield
            if not np.array_equal(written, data.xfrc_applied[bodies]):
                raise Misshapen("its own force to the pushed body, in place of the push. Call mujoco.mj_step by name")

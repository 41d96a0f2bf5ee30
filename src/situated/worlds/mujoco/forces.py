"""Forces from outside and level sensors, for an environment that steps its own MuJoCo simulation.

An environment may write into `xfrc_applied`, or read a sensor, at any point of its `step`. So MuJoCo's functions
are monkey-patched, to add the forces and to turn the sensors into level axes (see `level.py`) around each call.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from threading import RLock
from types import ModuleType
from typing import Any, NamedTuple

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.core.flattening import SignalMismatch
from situated.core.patching import patch_attribute
from situated.worlds.mujoco.level import Tilt, WorldSensors

_STEPPING_FUNCTIONS = ("mj_step", "mj_step1", "mj_step2", "mj_forward", "mj_forwardSkip", "mj_rnePostConstraint")
_SENSOR_FUNCTIONS = ("mj_sensorPos", "mj_sensorVel", "mj_sensorAcc")
_INTERCEPTED = {name: getattr(mujoco, name) for name in (*_STEPPING_FUNCTIONS, *_SENSOR_FUNCTIONS)}
_INTERCEPTION_LOCK = RLock()
"""Modules are shared by all threads, so only one thread at a time may replace their functions."""


class BodyForce(NamedTuple):
    """A force from outside on one body."""

    body: int
    wrench: Floats
    """A force and a torque, as a row of `xfrc_applied`."""


@contextmanager
def _adding_forces(data: Any, forces: Sequence[BodyForce]) -> Iterator[None]:
    """Add forces to `xfrc_applied` for the length of the block. MuJoCo would keep them until they are cleared."""
    before = data.xfrc_applied.copy()
    for body, wrench in forces:
        data.xfrc_applied[body] += wrench
    try:
        yield
    finally:
        for body, _ in forces:
            data.xfrc_applied[body] = before[body]


class Levelling:
    """Shows an environment its sensors in level axes, and MuJoCo the readings that it left."""

    def __init__(self, sensors: WorldSensors, data: Any) -> None:
        self._sensors = sensors
        self._data = data
        self._raw_readings = data.sensordata.copy()
        self._level_readings = self._raw_readings
        self._tilt = Tilt.from_degrees(0)

    def set_tilt(self, tilt: Tilt) -> None:
        """Change the slope, and turn the readings that there are already."""
        self._tilt = tilt
        self._show_raw()
        self._show_level()

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Put the raw readings back for a call to MuJoCo, which may work out only some of the sensors again."""
        self._show_raw()
        yield
        self._show_level()

    def _show_raw(self) -> None:
        """Put back the raw value of each reading that nothing has overwritten."""
        readings = self._data.sensordata
        readings[:] = np.where(readings == self._level_readings, self._raw_readings, readings)

    def _show_level(self) -> None:
        """Take the present readings as raw, and replace them with level ones."""
        data = self._data
        self._raw_readings = data.sensordata.copy()
        (self._level_readings,) = self._sensors.to_level_axes(
            readings=self._raw_readings[None],
            tilts=np.array([self._tilt]),
            orientations=lambda field: getattr(data, field)[None],
        )
        data.sensordata[:] = self._level_readings


class _Reference(NamedTuple):
    """A module's own name for one of MuJoCo's functions, such as `from mujoco import mj_step` leaves."""

    module: ModuleType
    attribute: str
    function_name: str


def _find_references() -> list[_Reference]:
    """Find the intercepted functions in every module that has been imported."""
    names_by_id = {id(function): name for name, function in _INTERCEPTED.items()}
    references = []
    for module in list(sys.modules.values()):
        for attribute, value in list(getattr(module, "__dict__", {}).items()):
            if id(value) in names_by_id:
                references.append(_Reference(module, attribute, names_by_id[id(value)]))
    return references


class Stepping:
    """How an environment steps its simulation, found by watching one step.

    Args:
        data: The environment's `MjData`.
        step: Makes the environment take one step.
    """

    def __init__(self, data: Any, step: Callable[[], object]) -> None:
        self._references = _find_references()
        start_time = data.time
        called_names: list[str] = []
        watched_seconds = 0.0

        @contextmanager
        def watching(name: str) -> Iterator[None]:
            nonlocal watched_seconds
            before = data.time
            yield
            called_names.append(name)
            watched_seconds += data.time - before

        with self._intercepting(data, watching):
            step()
        self.is_visible = bool(watched_seconds and np.isclose(watched_seconds, data.time - start_time))
        """Whether the environment calls MuJoCo by names that can be intercepted."""
        self.looks_ahead = bool(called_names) and called_names[0] == "mj_step2"
        """Whether, as in dm_control, each step has already computed the first half of the next."""

    @contextmanager
    def _intercepting(self, data: Any, around: Callable[[str], AbstractContextManager[None]]) -> Iterator[None]:
        """Make each call to MuJoCo on `data` run within `around(name of the function)`, for the length of the block."""

        def call(name: str, *arguments: Any, **keywords: Any) -> Any:
            function = _INTERCEPTED[name]
            if not any(argument is data for argument in (*arguments, *keywords.values())):
                return function(*arguments, **keywords)
            with around(name):
                return function(*arguments, **keywords)

        with _INTERCEPTION_LOCK, ExitStack() as cleanup:
            for module, attribute, function_name in self._references:
                cleanup.enter_context(patch_attribute(module, attribute, partial(call, function_name)))
            yield

    @contextmanager
    def disturbed(self, data: Any, forces: Sequence[BodyForce], levelling: Levelling | None) -> Iterator[None]:
        """Apply the forces and level the sensors, for the length of one call of the environment.

        Raises:
            SignalMismatch: If the environment's calls cannot be intercepted, and it overwrites a pushed body's force.
        """

        @contextmanager
        def around(name: str) -> Iterator[None]:
            raw_sensors = levelling.lifted() if levelling else nullcontext()
            with _adding_forces(data, forces), raw_sensors:
                yield

        if self.is_visible:
            with self._intercepting(data, around):
                yield
            return
        bodies = [force.body for force in forces]
        with _adding_forces(data, forces):
            written = data.xfrc_applied[bodies]
            yield
            if not np.array_equal(written, data.xfrc_applied[bodies]):
                raise SignalMismatch(
                    "its own force to the pushed body, in place of the push. Call mujoco.mj_step by name"
                )

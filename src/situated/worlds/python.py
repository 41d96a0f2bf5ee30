from typing import Any, Literal

import numpy as np
from pydantic import Field

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.component import Component, Count, Entry, FileNames, Period, parse
from situated.core.errors import InputError
from situated.core.keyed import WORLD_STREAM
from situated.core.lanes import Lanes
from situated.core.signals import WrongShape, vector
from situated.core.spec import WorldSpec
from situated.core.text import spell
from situated.core.times import Clock
from situated.usercode.batched import Batch, as_channels, has_explicit_state, instance_of, isolating
from situated.usercode.faults import fault, user_faults
from situated.usercode.loading import UserCode
from situated.worlds.abilities import Pushable
from situated.worlds.base import Drive, Setting, Simulator, Transition, World

_WHO = "the world"
_TRIAL_EPISODES = 7


class Python(World):
    """The user's own batched world: `start(batch)`, `step(state, applied, batch)` and perhaps `read(state, batch)`."""

    kind: Literal["python"] = "python"
    entry: Entry
    kwargs: dict[str, Any] = Field(default_factory=dict)
    files: FileNames = ()

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.fingerprint(self.entry, self.files)

    def open(self, setting: Setting) -> Simulator:
        target = setting.code.load(self.entry)
        if not has_explicit_state(target):
            raise InputError(f'{spell(self.entry)} needs start and step methods. For an Env, use kind = "gymnasium".')
        return _Own(instance_of(target, self.kwargs), spell(self.entry, quote=False), setting)


class _Attributes(Component):
    commands: Count
    horizon: Count | None = None
    dt: Period | None = None


class _Own(Simulator, Pushable):
    def __init__(self, world: Any, name: str, setting: Setting) -> None:
        given = {
            key: np.asarray(getattr(world, key)).tolist() for key in _Attributes.study_keys() if hasattr(world, key)
        }
        attributes = parse(_Attributes, given, f"{name}'s attribute")
        if not (horizon := setting.horizon(Clock(attributes.dt)) or attributes.horizon):
            raise InputError("this world has no horizon attribute. Add horizon = N at the top of the study.")
        self._world = world
        try:
            self._try_out(attributes, horizon, f"{name}: one task, started by start(batch)")
        except user_faults() as error:
            raise InputError(f"on a trial step, {fault(_WHO, error)}. Mend it and run again.") from error

    def _try_out(self, attributes: _Attributes, horizon: int, family: str) -> None:
        count = _TRIAL_EPISODES
        lanes = Lanes(np.arange(count), np.zeros(count, np.int64))
        batch = Batch(lanes, slice(None), WORLD_STREAM, attributes.dt)
        state = np.array(self._world.start(batch), np.float64)
        reads = hasattr(self._world, "read") and state.ndim == 2
        reading = np.asarray(self._world.read(state.copy(), batch)) if reads else state
        if {(array.ndim, *array.shape[:1]) for array in (state, reading)} != {(2, count)}:
            raise WrongShape("a state or a reading whose shape is not (episodes, channels)")
        idle = np.zeros((count, attributes.commands))
        has_rewards = isinstance(self._world.step(state.copy(), idle.copy(), batch), tuple)
        self.spec = WorldSpec(
            vector(state.shape[1]), vector(reading.shape[1]), vector(attributes.commands), horizon, family,
            dt=attributes.dt, has_rewards=has_rewards, never_terminates=not has_rewards, runs_user_code=True,
            implementation="your own batched code",
        )  # fmt: skip
        self._advance(state.T, idle.T, batch)

    def start(self, lanes: Lanes) -> State:
        def attempt(rows: Ints) -> Floats:
            batch = Batch(lanes, rows, f"{WORLD_STREAM} starting", self.spec.dt)
            return as_channels(self.spec.state, self._world.start(batch), len(rows))

        return {"state": isolating(attempt, self.spec.state.width, lanes, _WHO)}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        def attempt(rows: Ints) -> Floats:
            batch = Batch(lanes, rows, f"{WORLD_STREAM} reading", self.spec.dt)
            return as_channels(self.spec.reading, self._world.read(world["state"].T[rows], batch), len(rows))

        if not hasattr(self._world, "read"):
            return world["state"]
        return np.where(lanes.live, isolating(attempt, self.spec.reading.width, lanes, _WHO), 0.0)

    def _advance(self, state: Floats, applied: Floats, batch: Batch) -> Floats:
        """The next state, with two more rows for the reward and whether it terminated."""
        result = self._world.step(state.T.copy(), applied.T.copy(), batch)
        if isinstance(result, tuple) != self.spec.has_rewards or (self.spec.has_rewards and len(result) != 3):
            raise WrongShape("something other than the next state, or (next state, reward, terminated)")
        after, *scalars = result if self.spec.has_rewards else (result, 0, False)
        if np.asarray(scalars[1]).dtype != np.bool_:
            raise WrongShape("(next state, reward, terminated) with a third item that is not booleans")
        rows = [np.full(batch.size, scalar) if np.ndim(scalar) == 0 else scalar for scalar in scalars]
        return np.vstack(
            [
                as_channels(self.spec.state, after, batch.size),
                *(as_channels(vector(1), row, batch.size) for row in rows),
            ]
        )

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        def attempt(rows: Ints) -> Floats:
            return self._advance(
                world["state"][:, rows], drive.applied[:, rows], Batch(lanes, rows, WORLD_STREAM, self.spec.dt)
            )

        result = isolating(attempt, self.spec.state.width + 2, lanes, _WHO, moving)
        moved = moving & lanes.live
        world["state"] = np.where(moved, result[:-2], world["state"])
        return Transition(
            np.where(moved, result[-2], 0.0) if self.spec.has_rewards else None, moved & (result[-1] != 0)
        )

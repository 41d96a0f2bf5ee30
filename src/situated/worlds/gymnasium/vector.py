"""A vector environment as a world. Each episode is its row's first after a reset, and what follows is ignored."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.errors import InputError
from situated.core.keyed import stream_keys
from situated.core.lanes import BatchFault, Lanes
from situated.core.signals import Signal
from situated.core.spec import WorldSpec
from situated.core.times import Clock
from situated.usercode.faults import describe, fault, ignoring_user_faults, user_faults
from situated.worlds.base import Drive, Setting, Simulator, Transition
from situated.worlds.gymnasium.known import is_standard, known
from situated.worlds.gymnasium.making import lift_time_limits, own_horizon
from situated.worlds.gymnasium.period import Period, step_period
from situated.worlds.gymnasium.spaces import signal_of
from situated.worlds.gymnasium.spec import GOAL_KEY
from situated.worlds.gymnasium.training_wrappers import AS_WRAPPED, with_wrappers
from situated.worlds.gymnasium.trial import try_environment
from situated.worlds.gymnasium.vector_apis import Vector

_TRIAL_STEPS = 5
_UNSEEDED = (
    "The vector environment's rows cannot be seeded one by one. So arms are not paired, and episodes cannot be run "
    "again."
)
_REPEATS = (
    " One seed for all its rows does not repeat them either. If it is made with a fixed seed, it may go through the "
    "same episodes again, which then get no verdict, so have its factory draw a new one each time."
)
_READING_LOST = (
    "the vector resets a row in the step that ends it and gives no final_obs, so the last reading is the next "
    "episode's. Have it give final_obs, or set the horizon below its time limit"
)
_INFO_LOST = (
    "the vector resets a row in the step that ends it and gives no final_info, so the last info is the next "
    "episode's. Have it give final_info, or set the horizon below its time limit"
)


def _check_remote_rows(vector: Vector, horizon: int, setting: Setting) -> None:
    """Refuse what cannot be put right in rows that are out of reach."""
    if (limit := vector.time_limit()) and limit < horizon:
        raise InputError(
            f"this vector truncates its rows after {limit:,} steps, and that limit cannot be lifted to the horizon of "
            f"{horizon:,}. Make the vector with a longer one, or lower the horizon."
        )
    if not setting.as_wrapped and any(map(vector.remote_rows_have, ("obs_rms", "return_rms"))):
        raise InputError(
            "this vector's rows normalise their readings or rewards with running statistics. Take those wrappers off, "
            f"and give the controller's normalize. {AS_WRAPPED}"
        )


def _is_standard(vector: Vector) -> bool:
    if vector.singles:
        return is_standard(vector.singles[0])
    entry = getattr(getattr(vector.env, "spec", None), "entry_point", "")
    return str(entry).startswith("gymnasium.envs.")


class VectorEnvironments(Simulator):
    def __init__(self, first: Vector, factory: Callable[[], Any], setting: Setting, dt: float | None) -> None:
        self._vector: Vector | None = first
        self._kind, self._factory, self._size, self._reads_info = type(first), factory, first.size, setting.reads_info
        self._judges_state = setting.judges_state
        self._resets_at_once = first.resets_at_once
        self._horizon: int | None = None
        self._limit_counts: Sequence[float] = ()
        try:
            self._describe(first, setting, dt)
        except user_faults() as error:
            self.close()
            if isinstance(error, InputError):
                raise
            raise InputError(f"a trial of the vector environment raised {describe(error)}. Mend it.") from error

    def _describe(self, vector: Vector, setting: Setting, declared: float | None) -> None:
        period, facts = Period(declared, "a vector environment does not show it"), None
        horizon = vector.time_limit()
        if singles := vector.singles:
            trial, facts = try_environment(singles[0], setting.seeds), known(singles[0])
            period, self._limit_counts = step_period(singles[0], trial, declared), trial.limit_counts
            horizon = own_horizon(singles[0], trial.limit_counts)
        clock = Clock(
            period.seconds, f"{period.doubt}. Set world.dt to the seconds that one step() lasts, or give steps instead"
        )
        self._horizon = setting.horizon(clock)
        if not (horizon := self._horizon or horizon):
            raise InputError("this vector environment shows no time limit. Add horizon = N at the top of the study.")
        self._lift(vector)
        if not singles:
            _check_remote_rows(vector, horizon, setting)
        self._reading = signal_of(vector.spaces[0], facts.reading if facts else (), [deepcopy(vector.reset(None))])
        self._command = signal_of(vector.spaces[1])
        self._idle = np.clip(0.0, self._command.low, self._command.high)[:, None].repeat(self._size, axis=1)
        if self._resets_at_once is None and (setting.judges_state or setting.reads_info):
            self._resets_at_once = vector.resets_at_once = self._earns_after_ending(vector, horizon)
        self._seeds_rows, self._takes_a_seed = self._try_seeds(vector)
        warnings = [period.doubt] if singles and period.doubt and period.seconds else []
        warnings += [] if self._seeds_rows else [_UNSEEDED + ("" if self._takes_a_seed else _REPEATS)]
        parts = self._reading.structure if isinstance(self._reading.structure, dict) else {}
        self._goal_channels = list(self._reading.select([GOAL_KEY])) if GOAL_KEY in parts else []
        name = getattr(getattr(vector.env, "spec", None), "id", None) or type(vector.env).__name__
        self.spec = WorldSpec(
            self._reading, self._reading, self._command, horizon,
            f"{name}: {setting.family()}, each episode a row's first after a reset; the state is the clean reading",
            dt=period.seconds, why_no_dt=clock.why_no_dt, goal=Signal(parts[GOAL_KEY]) if GOAL_KEY in parts else None,
            seeded=True, ignores_seeds=not self._seeds_rows, has_rewards=True, runs_user_code=True,
            never_terminates=bool(facts and facts.never_terminates), most_lanes=self._size,
            implementation=f"a vector environment of {self._size} rows, with Gymnasium {gymnasium.__version__}",
            warnings=tuple(warnings), is_standard=_is_standard(vector),
        )  # fmt: skip
        self.spec = with_wrappers(self.spec, vector.env, setting)

    def _lift(self, vector: Vector) -> None:
        for single in vector.singles:
            lift_time_limits(single, self._horizon, self._limit_counts)
        if self._horizon and not vector.singles and vector.time_limit() != self._horizon:
            vector.lift_time_limit()

    def _earns_after_ending(self, vector: Vector, horizon: int) -> bool:
        """A vector that spends the next step on a row's reset gives it no reward there."""
        vector.reset(None)
        ended = np.zeros(self._size, np.bool_)
        for _ in range(horizon + 1):
            stepped = vector.step(self._command.as_batch(self._idle))
            if ended.any():
                return bool(stepped.rewards[ended].any())
            ended = stepped.terminated | stepped.truncated
        return False

    def _rows(self, readings: Any) -> Floats:
        self._reading.write(readings, rows := np.empty((self._size, self._reading.width)))
        return rows

    def _trace(self, vector: Vector, seeds: Sequence[int] | int) -> Floats:
        """For each row, its readings over a few idle steps, as far as its first episode goes."""
        trace, ended = [self._rows(vector.reset(seeds))], np.zeros((self._size, 1), np.bool_)
        for _ in range(_TRIAL_STEPS):
            stepped = vector.step(self._command.as_batch(self._idle))
            ended = ended | (stepped.terminated | stepped.truncated)[:, None]
            trace.append(np.where(ended, 0.0, self._rows(stepped.readings)))
        return np.hstack(trace)

    def _try_seeds(self, vector: Vector) -> tuple[bool, bool]:
        """Whether a row's episode follows its own seed to another row, and whether one seed settles them all."""
        seeds = list(range(3, 3 + 7 * self._size, 7))
        with suppress(Exception):
            first, moved = (self._trace(vector, own) for own in (seeds, [*seeds[1:], seeds[0]]))
            if np.array_equal(np.roll(first, -1, axis=0), moved, equal_nan=True):
                return True, True
        with suppress(Exception):
            return False, np.array_equal(self._trace(vector, 3), self._trace(vector, 3), equal_nan=True)
        return False, False

    def _state(self, rows: Floats) -> State:
        reading = rows.T.copy()
        return {"state": reading} | ({"goal": reading[self._goal_channels]} if self._goal_channels else {})

    def _fail(self, lanes: Lanes, call: str, error: BaseException) -> None:
        """One row's fault stops them all, so it is looked for in smaller batches where those would repeat it."""
        self._discard()
        if self._seeds_rows and self._count > 1:
            raise BatchFault from error
        for lane in range(len(lanes)):
            lanes.fail(lane, fault(f"the environment's {call}", error))

    def start(self, lanes: Lanes) -> State:
        self._count, seeds = len(lanes), np.resize(lanes.seeds, self._size).tolist()
        for_all = int(stream_keys("a vector's rows", lanes.seeds[:1], lanes.tasks[:1])[0] >> np.uint64(33))
        try:
            if self._vector is None:
                self._vector = self._kind(self._factory())
                self._vector.resets_at_once = self._resets_at_once
                self._lift(self._vector)
            readings = self._vector.reset(seeds if self._seeds_rows else for_all if self._takes_a_seed else None)
            return self._state(self._rows(readings)[: len(lanes)])
        except user_faults() as error:
            self._fail(lanes, "reset", error)
            return self._state(np.zeros((len(lanes), self._reading.width)))

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        if not self._goal_channels:
            return world["state"]
        reading = world["state"].copy()
        reading[self._goal_channels] = goal
        return reading

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        own, actions = lanes.index, self._idle.copy()
        actions[:, own[moving]] = drive.applied[:, moving]
        try:
            assert self._vector
            stepped = self._vector.step(self._command.as_batch(actions))
            rows = self._rows(stepped.readings)
            terminated, truncated = stepped.terminated[own] & moving, stepped.truncated[own] & moving
            lost = np.zeros(len(own), np.bool_)
            for lane in np.flatnonzero(terminated | truncated).tolist():
                if (last := stepped.last_reading(int(own[lane]))) is not None:
                    self._reading.write(last, rows[own[lane]])
                elif self._resets_at_once:
                    rows[own[lane]] = np.nan
                    lost[lane] = True
            asked = moving.nonzero()[0].tolist() if self._reads_info else []
            infos = {lane: stepped.info(int(own[lane])) for lane in asked}
        except user_faults() as error:
            self._fail(lanes, "step", error)
            return Transition(np.zeros(len(own)), moving & False, moving & False, {})
        world.update(self._state(np.where(moving[:, None], rows[own], world["state"].T)))
        unjudged = {lane: _INFO_LOST for lane, info in infos.items() if info is None}
        if self._judges_state:
            unjudged |= dict.fromkeys(np.flatnonzero(lost).tolist(), _READING_LOST)
        return Transition(
            np.where(moving, stepped.rewards[own], 0.0),
            terminated,
            truncated,
            {lane: info or {} for lane, info in infos.items()},
            unjudged=unjudged,
            state_lost=lost if lost.any() else None,
        )

    def _discard(self) -> None:
        vector, self._vector = self._vector, None
        with ignoring_user_faults():
            if vector:
                vector.env.close()

    def close(self) -> None:
        self._discard()

"""A vector environment as a world. A row is one of its sub-environments.

Each episode is its row's first after a reset, and what follows is ignored.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.errors import InputError
from situated.core.flattening import write_value
from situated.core.keyed import stream_keys
from situated.core.lanes import BatchFault, Lanes
from situated.usercode.faults import describe_error, describe_fault, ignoring_user_faults, user_faults
from situated.worlds.base import Drive, Setting, Simulator, Transition
from situated.worlds.gymnasium.spec import find_goal_channels
from situated.worlds.gymnasium.vector_apis import Stepped, Vector
from situated.worlds.gymnasium.vector_spec import describe_vector, lift_vector_limits
from situated.worlds.gymnasium.vector_trial import Seeding, copy_readings, make_idle_commands

_SEED_SHIFT = np.uint64(33)
"""Turns a key of 64 bits into a seed of 31."""
_READING_LOST = (
    "the vector resets a row in the step that ends it and gives no final_obs, so the last reading is the next "
    "episode's. Have it give final_obs, or set the horizon below its time limit"
)
_INFO_LOST = (
    "the vector resets a row in the step that ends it and gives no final_info, so the last info is the next "
    "episode's. Have it give final_info, or set the horizon below its time limit"
)


class VectorEnvironments(Simulator):
    """A batch whose lanes are the rows of one vector environment. Rows without a moving lane get idle commands.

    Args:
        first: A vector that is made already.
        factory: Makes the environment for another, once that one has been closed.
        setting: What the study asks of the world.
        dt: The seconds that a step lasts, if the study declares them.
    """

    def __init__(self, first: Vector, factory: Callable[[], Any], setting: Setting, dt: float | None) -> None:
        self._vector: Vector | None = first
        self._vector_class = type(first)
        self._factory = factory
        self._size = first.size
        self._reads_info = setting.reads_info
        self._judges_state = setting.judges_state
        self._episode_count = 0
        """How many episodes the present batch began with."""
        try:
            self._description = describe_vector(first, setting, dt)
        except user_faults() as error:
            self.close()
            if isinstance(error, InputError):
                raise
            raise InputError(f"a trial of the vector environment raised {describe_error(error)}. Mend it.") from error
        self.spec = self._description.spec
        self._goal_channels = find_goal_channels(self.spec.reading)
        self._idle_commands = make_idle_commands(self.spec.command, self._size)

    def start(self, lanes: Lanes) -> State:
        self._episode_count = len(lanes)
        seeds = self._choose_seeds(lanes)
        try:
            readings = self._open_vector().reset(seeds)
            rows = copy_readings(self.spec.reading, readings, self._size)
            return self._to_world(rows[: len(lanes)])
        except user_faults() as error:
            self._fail(lanes, "reset", error)
            return self._to_world(np.zeros((len(lanes), self.spec.reading.width)))

    def _choose_seeds(self, lanes: Lanes) -> list[int] | int | None:
        """Choose a seed for each row, or one for all, or none, by what the vector can take."""
        seeding = self._description.seeding
        if seeding is Seeding.EACH_ROW:
            seeds: list[int] = np.resize(lanes.seeds, self._size).tolist()
            return seeds
        if seeding is Seeding.WHOLE_VECTOR:
            key = stream_keys("a vector's rows", lanes.seeds[:1], lanes.tasks[:1])[0]
            return int(key >> _SEED_SHIFT)
        return None

    def _open_vector(self) -> Vector:
        """Give the vector, which is made anew if it has been closed."""
        if self._vector is None:
            self._vector = self._vector_class(self._factory())
            self._vector.resets_at_once = self._description.resets_at_once
            lift_vector_limits(self._vector, self._description.study_horizon, self._description.limit_counts)
        return self._vector

    def _to_world(self, readings: Floats) -> State:
        """Give the world's arrays for readings of shape (lanes, channels). The state is the clean reading."""
        state = readings.T.copy()
        world = {"state": state}
        if self._goal_channels:
            world["goal"] = state[self._goal_channels]
        return world

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        if not self._goal_channels:
            return world["state"]
        reading = world["state"].copy()
        reading[self._goal_channels] = goal
        return reading

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        rows = lanes.index
        commands = self._idle_commands.copy()
        commands[:, rows[moving]] = drive.applied[:, moving]
        try:
            assert self._vector
            stepped = self._vector.step(self.spec.command.as_batch(commands))
            terminated = stepped.terminated[rows] & moving
            truncated = stepped.truncated[rows] & moving
            readings, lost = self._gather_readings(stepped, terminated | truncated, lanes)
            infos = {}
            if self._reads_info:
                infos = {lane: stepped.get_info(int(rows[lane])) for lane in moving.nonzero()[0].tolist()}
        except user_faults() as error:
            self._fail(lanes, "step", error)
            return Transition(np.zeros(len(lanes)), np.zeros_like(moving), np.zeros_like(moving), {})
        world.update(self._to_world(np.where(moving[:, None], readings, world["state"].T)))

        unjudged = {}
        known_infos: dict[int, Mapping[str, Any]] = {}
        for lane, info in infos.items():
            if info is None:
                known_infos[lane] = {}
                unjudged[lane] = _INFO_LOST
            else:
                known_infos[lane] = info
        if self._judges_state:
            for lane in np.flatnonzero(lost).tolist():
                unjudged[lane] = _READING_LOST
        rewards = np.where(moving, stepped.rewards[rows], 0.0)
        state_lost = lost if lost.any() else None
        return Transition(rewards, terminated, truncated, known_infos, unjudged=unjudged, state_lost=state_lost)

    def _gather_readings(self, stepped: Stepped, ended: Mask, lanes: Lanes) -> tuple[Floats, Mask]:
        """Give each lane's reading after a step, which for one that has just `ended` is that episode's last.

        Returns:
            The readings, as (lanes, channels), and the lanes whose last reading the vector did not show. Theirs is NaN.
        """
        readings = copy_readings(self.spec.reading, stepped.readings, self._size)[lanes.index]
        lost = np.zeros(len(lanes), np.bool_)
        for lane in np.flatnonzero(ended).tolist():
            last_reading = stepped.get_last_reading(int(lanes.index[lane]))
            if last_reading is not None:
                write_value(self.spec.reading, last_reading, readings[lane])
            elif self._description.resets_at_once:
                readings[lane] = np.nan
                lost[lane] = True
        return readings, lost

    def _fail(self, lanes: Lanes, call: str, error: BaseException) -> None:
        """Close the vector after an error, which stops all its rows, and end every episode as an error.

        Raises:
            BatchFault: In place of that, where smaller batches would repeat the error and so find the rows at fault.
        """
        self.close()
        if self._description.seeding is Seeding.EACH_ROW and self._episode_count > 1:
            raise BatchFault from error
        for lane in range(len(lanes)):
            lanes.fail(lane, describe_fault(f"the environment's {call}", error))

    def close(self) -> None:
        vector = self._vector
        self._vector = None
        if vector:
            with ignoring_user_faults():
                vector.env.close()

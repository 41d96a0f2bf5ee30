"""Other people's environments, with what their source says a step lasts, and how to change their physics by hand."""

import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

os.environ.update(SDL_VIDEODRIVER="dummy", MUJOCO_GL="disable")

import gym_pusht  # noqa: F401
import gymnasium
import highway_env  # noqa: F401
import mujoco
import shimmy  # noqa: F401
from gymnasium_robotics.utils import mujoco_utils

# Gymnasium-Robotics 1.4 looks for a NumPy integer among MuJoCo's enums, which MuJoCo 4 no longer finds.
_JOINTS = SimpleNamespace(**{name: int(value) for name, value in mujoco.mjtJoint.__members__.items()})
mujoco_utils.mujoco = SimpleNamespace(**vars(mujoco) | {"mjtJoint": _JOINTS})


class World(NamedTuple):
    id: str
    seconds: float
    kwargs: dict = {}  # noqa: RUF012
    mujoco: Callable | None = None
    """From the unwrapped environment to its model and data."""
    body: str | None = None
    flag: str | None = None
    horizon: int = 25
    attribute: tuple | None = None
    """A public number that its steps read, and another value for it."""

    def make(self):
        return gymnasium.make(f"worlds:{self.id}", max_episode_steps=10**6, **self.kwargs)


def _own(env):
    return env.model, env.data


def _dm(env):
    return env.physics.model.ptr, env.physics.data.ptr


_pusht = partial(World, "gym_pusht/PushT-v0", 0.1, flag="is_success", attribute=("k_p", 60))
_WIND = {"continuous": True, "enable_wind": True}
WORLDS = {
    "pusht": _pusht(),
    "pusht-dict": _pusht({"obs_type": "environment_state_agent_pos"}),
    "pusht-pixels": _pusht({"obs_type": "pixels_agent_pos"}, horizon=10),
    "fetch-reach": World("FetchReach-v4", 0.04, {"reward_type": "dense"}, _own, "robot0:gripper_link", "is_success"),
    "fetch-push": World("FetchPush-v4", 0.04, {"reward_type": "dense"}, _own, "object0", "is_success"),
    "point-maze": World("PointMaze_UMazeDense-v3", 0.01, {}, lambda env: _own(env.point_env), "particle", "success"),
    "adroit": World("AdroitHandDoor-v1", 0.01, {}, _own, "door", "success"),
    "highway": World("highway-fast-v0", 1.0, {"config": {"vehicles_count": 4}}, flag="crashed", horizon=8),
    "parking": World("parking-v0", 0.2, flag="is_success", horizon=10),
    "dm-cartpole": World("dm_control/cartpole-swingup-v0", 0.01, {}, _dm, "pole_1"),
    "dm-walker": World("dm_control/walker-walk-v0", 0.025, {}, _dm, "torso"),
    "dm-cup": World("dm_control/ball_in_cup-catch-v0", 0.02, {}, _dm, "ball"),
    "lander": World("LunarLander-v3", 0.02, horizon=150),
    "lander-wind": World("LunarLander-v3", 0.02, _WIND, horizon=150, attribute=("wind_power", 5.0)),
    "lander-heavy": World("LunarLander-v3", 0.02, {"gravity": -11.5}, horizon=150),
    "fetch-long": World("FetchSlide-v4", 0.04, {"reward_type": "dense"}, _own, "object0", "is_success", horizon=70),
    "ant-maze": World("AntMaze_UMazeDense-v5", 0.05, {}, lambda env: _own(env.ant_env), "torso", "success"),
    "dm-finger": World("dm_control/finger-spin-v0", 0.02, {}, _dm, "spinner"),
    "dm-quadruped": World("dm_control/quadruped-walk-v0", 0.02, {}, _dm, "torso", horizon=12),
    "roundabout": World("roundabout-v0", 1.0, flag="crashed", horizon=6),
    "walker-2d": World("BipedalWalker-v3", 0.02, horizon=80),
}

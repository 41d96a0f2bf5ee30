"""One MJCF text on either route to MuJoCo: as a robot, or held by a Gymnasium environment."""

from pathlib import Path

import gymnasium
import mujoco
import numpy as np

import situated

DT = 0.02


class Held(gymnasium.Env):
    """It reads qpos, qvel and then the model's sensors, as they are at the end of the step."""

    def __init__(self, xml):
        self.model = mujoco.MjModel.from_xml_string(xml)
        self.data = mujoco.MjData(self.model)
        width = self.model.nq + self.model.nv + self.model.nsensordata
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (width,), np.float64)
        self.action_space = gymnasium.spaces.Box(-99, 99, (self.model.nu,), np.float64)

    def _get_obs(self):
        return np.concatenate([self.data.qpos, self.data.qvel, self.data.sensordata])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        mujoco.mj_forward(self.model, self.data)
        return self._get_obs(), {}

    def step(self, action):
        self.data.ctrl[:] = action
        mujoco.mj_step(self.model, self.data, round(DT / self.model.opt.timestep))
        mujoco.mj_forward(self.model, self.data)
        return self._get_obs(), 0.0, False, False, {}


def study_of(route, xml, command=(0.0,), world=(), **keys):
    """A study that holds one command. Any episode that runs to its end succeeds."""
    if route == "robot":
        Path("model.xml").write_text(xml)
        world = {"kind": "mujoco", "model": "model.xml", "dt": DT} | dict(world)
    else:
        world = {"kind": "gymnasium", "entry": lambda: Held(xml)} | dict(world)
    success = {"kind": "python", "entry": lambda steps: True}
    defaults = {"controller": lambda _: np.array(command), "horizon": 25, "seeds": 1, "record": "steps"}
    return situated.Study(**defaults | {"world": world, "success": success} | keys)


def run(route, xml, command=(0.0,), world=(), **keys):
    return situated.run(study_of(route, xml, command, world, **keys), workers=0)


def column(result, name, arm="reference"):
    return np.array(result.steps(arm, 0)[name].to_list())


def states(result, xml, arm="reference"):
    """qpos and qvel after each step."""
    model = mujoco.MjModel.from_xml_string(xml)
    return column(result, "next_state", arm)[:, : model.nq + model.nv]


def sensed(route, result, xml, arm="reference"):
    """The model's sensors before each step."""
    readings = column(result, "measured", arm)
    model = mujoco.MjModel.from_xml_string(xml)
    if route == "robot":
        hinges = int((model.jnt_type != mujoco.mjtJoint.mjJNT_FREE).sum())
        readings = readings[:, : -(hinges if hinges == model.njnt else 3)]  # without the goal
    return readings[:, -model.nsensordata :]


def plain(xml, command=(0.0,), steps=25):
    """What a plain loop reads, from before the first step to after the last."""
    env = Held(xml)
    return np.array([env.reset()[0], *(env.step(np.array(command))[0] for _ in range(steps))])

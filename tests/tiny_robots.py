"""Robots of a few lines of MJCF, opened without a study so that a test takes milliseconds."""

from pathlib import Path

import mujoco
import numpy as np

from situated.core.lanes import Lanes
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting
from situated.worlds.courses import MovingCourse
from situated.worlds.robot.world import RobotWorld

FLOOR = '<geom type="plane" size="0 0 1"/>'


def mjcf(bodies, more=""):
    return f"<mujoco><worldbody>{bodies}</worldbody>{more}</mujoco>"


def compiled(bodies, more=""):
    return mujoco.MjModel.from_xml_string(mjcf(bodies, more))


def cart(name="a", joint=""):
    """A kilogram that slides along x and touches nothing. Its body and its joint have the name."""
    mass = '<geom size=".1" mass="1" contype="0" conaffinity="0"/>'
    return f'<body name="{name}"><joint name="{name}" type="slide" axis="1 0 0" {joint}/>{mass}</body>'


def robot(bodies, actuators="", more="", starts=(), signals=(), **world):
    """The simulator, with a task for each of the `starts`. By default a command lasts 10 ms, or five physics steps."""
    Path("tiny.xml").write_text(mjcf(bodies, f"<actuator>{actuators}</actuator>{more}"))
    tasks = {f"task{number}": MovingCourse(start=start) for number, start in enumerate(starts)}
    setting = Setting(UserCode(Path.cwd()), 10, [0], tasks=tasks, signals=frozenset(signals))
    return RobotWorld(**{"model": "tiny.xml", "dt": 0.01} | world).open(setting)


def lanes_of(count):
    """That many seeds of the first task."""
    return Lanes(np.arange(count), np.zeros(count, np.int64))

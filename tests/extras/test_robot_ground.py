"""Heights and starts, measured from the ground under the robot."""

import math

import numpy as np
import pytest
from models import column, run
from support import mentions

import situated

ASSETS = """
  <hfield name="land" nrow="4" ncol="4" size="6 6 0.5 0.1" elevation="0 0 0 0  0 1 1 0  0 1 1 0  0 0 0 0"/>
  <mesh name="block" vertex="-2 -2 0  2 -2 0  2 2 0  -2 2 0  -2 -2 .5  2 -2 .5  2 2 .5  -2 2 .5"/>
  <mesh name="bowl" vertex="-2 -2 .5  2 -2 .5  0 2 .5  0 0 .1  0 0 -.5"
        face="0 1 3  1 2 3  2 0 3  1 0 4  2 1 4  0 2 4"/>"""
FLOOR = '<geom type="plane" size="0 0 1"/>'
SLAB = '<geom type="box" size="2 2 .25" pos="0 0 .25" mass="500"/>'
GROUNDS = {  # each with its height at the origin
    "raised plane": ('<geom type="plane" size="0 0 1" pos="0 0 .5"/>', 0.5),
    "slightly raised plane": ('<geom type="plane" size="0 0 1" pos="0 0 .03"/>', 0.03),
    "box": (FLOOR + SLAB, 0.5),
    "invisible box": (SLAB.replace("<geom", '<geom rgba="0 0 0 0" group="4"'), 0.5),
    "thin slab at the knees": (FLOOR + '<geom type="box" size="2 2 .02" pos="0 0 .13"/>', 0.15),
    "thin slab overhead": ('<geom type="box" size="2 2 .05" pos="0 0 .95"/>', 1),
    "cylinder": ('<geom type="cylinder" size="2 .25" pos="0 0 .25"/>', 0.5),
    "height field": ('<geom type="hfield" hfield="land"/>', 0.5),
    "mesh": ('<geom type="mesh" mesh="block"/>', 0.5),
    "hollow mesh": ('<geom type="mesh" mesh="bowl"/>', 0.5),
    "mocap body": (f'<body mocap="true">{SLAB}</body>', 0.5),
    "floor under a roof": (FLOOR + '<geom type="box" size="2 2 .05" pos="0 0 .9"/>', 0),
    "floor under a ghost": (FLOOR + '<geom type="box" size="2 2 .1" contype="0" conaffinity="0"/>', 0),
}
FEET = "".join(f'<geom size=".03" pos="{x} {y} -.27" mass=".1"/>' for x in (-0.2, 0.2) for y in (-0.1, 0.1))
HEIGHTS = {name: {"kind": name, "of": "height"} for name in ("min", "max")}


def stool(ground, height=0.3):
    """It stands 0.3 m tall, less what its leg is drawn in."""
    return f"""
    <mujoco><option timestep="0.005" integrator="implicitfast"/><asset>{ASSETS}</asset><worldbody>
      <body pos="0 0 {height}"><freejoint/><geom type="box" size=".1 .05 .03" mass="2"/>
        <body><joint name="leg" type="slide" axis="0 0 1"/>{FEET}</body>
      </body>{ground}
    </worldbody><actuator><position joint="leg" kp="5000" kv="300"/></actuator></mujoco>"""


def heights(result):
    return result.episodes.select("metrics.min", "metrics.max").row(0)


@pytest.mark.parametrize("name", GROUNDS)
@pytest.mark.parametrize("world", [{}, {"height": 0.3, "heading": "random"}], ids=["default", "stated"])
def test_a_robot_starts_on_the_ground_and_its_height_is_taken_from_there(name, world):
    ground, level = GROUNDS[name]
    result = run("robot", stool(ground), world=world, metrics=HEIGHTS)
    assert column(result, "state")[0, 2] == pytest.approx(level + 0.3, abs=1e-6)
    assert heights(result) == pytest.approx((0.3, 0.3), abs=0.01)


@pytest.mark.parametrize("name", GROUNDS)
def test_a_robot_that_sinks_has_fallen_on_any_ground(name):
    result = run("robot", stool(GROUNDS[name][0]), [0.2], {"fall": {"height": 0.15}})
    assert result.episodes["end"].item() == "terminated"
    assert column(result, "next_state")[-1, 2] - GROUNDS[name][1] == pytest.approx(0.14, abs=0.011)


def test_a_start_that_suits_its_floor_is_left_as_it_is():
    result = run("robot", stool(GROUNDS["box"][0], 0.79), horizon=1)
    assert column(result, "state")[0, 2] == 0.79
    assert not mentions(result, "inside the ground")


def test_each_heading_on_a_ramp_starts_with_its_highest_foot_touching():
    ramp = '<geom type="plane" size="0 0 1" euler="0 -20 0"/>'
    starts = np.array(
        run("robot", stool(ramp), world={"heading": "random"}, seeds=8, horizon=1).steps()["state"].to_list()
    )
    yaws = 2 * np.arctan2(starts[:, 6], starts[:, 3])
    furthest = 0.2 * np.abs(np.cos(yaws)) + 0.1 * np.abs(np.sin(yaws))
    assert starts[:, 2] == pytest.approx(0.3 + math.tan(math.radians(20)) * furthest)


def test_height_follows_a_platform_that_sinks():
    lift = f'<body><joint type="slide" axis="0 0 1" damping="5000"/>{SLAB}</body>'
    result = run("robot", stool(lift, 0.8), world={"joints": ["leg"]}, metrics=HEIGHTS, horizon=50)
    assert column(result, "next_state")[-1, 2] < 0
    assert heights(result) == pytest.approx((0.3, 0.3), abs=0.01)


def test_a_robot_that_leaves_the_grounds_edge_has_fallen():
    table = '<geom type="box" size=".3 .3 .25" pos="0 0 4.75"/>'
    push = {"environment.push": {"force": [60, 0, 0], "stop": 15}}
    result = run("robot", stool(table, 5.3), world={"fall": {"height": -0.5}}, stack=push, horizon=50)
    assert column(result, "next_state")[-1, 2] == pytest.approx(4.45, abs=0.05)


def test_a_start_inside_a_wall_is_refused():
    wall = '<geom name="wall" type="box" size=".5 2 2" pos=".6 0 2"/>'
    with pytest.raises(situated.InputError, match="inside wall"):
        run("robot", stool(FLOOR + wall))

"""What counts as the ground, where its surface is, and how a base stands over it."""

import math
from itertools import product

import mujoco
import numpy as np
import pytest
from tiny_robots import FLOOR, compiled, lanes_of, robot

from situated.worlds.robot.falls import Posture
from situated.worlds.robot.ground import Ground
from situated.worlds.robot.keys import Fall
from situated.worlds.robot.spans import Plumb
from situated.worlds.robot.vertical import Vertical

DIAMOND = """<asset><mesh name="diamond" vertex=".5 0 0  -.5 0 0  0 .5 0  0 -.5 0  0 0 .5  0 0 -.5"
  face="0 2 4  2 1 4  1 3 4  3 0 4  2 0 5  1 2 5  3 1 5  0 3 5"/></asset>"""


def spans(geom, places, assets=""):
    """The bottom and the top of the geom over each (x, y)."""
    model = compiled(geom, assets)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    return np.hstack(Plumb(model, data).spans(np.array([0]), np.array([[x, y, 0.0] for x, y in places])))


def test_a_tilted_planes_top_follows_its_equation():
    """With the normal (1, 2, 4), it drops by a quarter of dx and half of dy."""
    found = spans('<geom type="plane" size="0 0 1" pos="1 2 3" zaxis="1 2 4"/>', [(1, 2), (5, 2), (1, 6)])
    assert found == pytest.approx(np.array([[-np.inf, 3], [-np.inf, 2], [-np.inf, 1]]))


@pytest.mark.parametrize("unit", [0.1, 1])
def test_a_line_near_the_edge_of_a_sphere_cuts_its_chord(unit):
    """2² + 2² + 1² = 3²."""
    found = spans(f'<geom size="{3 * unit}" pos="4 5 6"/>', [(4 + 2 * unit, 5 - 2 * unit)])
    assert found[0] == pytest.approx([6 - unit, 6 + unit])


@pytest.mark.parametrize("kind", ["mesh", "sdf"])
def test_a_line_meets_a_mesh_on_its_faces_or_misses_it(kind):
    """The diamond is where |x| + |y| + |z| is at most 0.5."""
    offsets = np.array(list(product([-0.3, 0, 0.1, 0.35], [-0.25, 0, 0.3])))
    halves = 0.5 - np.abs(offsets).sum(axis=1, keepdims=True)
    expected = np.where(halves > 0, 4 + halves * [-1, 1], np.nan)
    found = spans(f'<geom type="{kind}" mesh="diamond" pos="2 3 4"/>', offsets + np.array([2, 3]), DIAMOND)
    assert found == pytest.approx(expected, abs=1e-6, nan_ok=True)


def ground_of(scenery, masks=""):
    """The ground and the start of a base at a height of 2.3, whose one foot reaches down to 2 at x = 0.3."""
    geoms = f'<geom size=".05" {masks}/><geom size=".03" pos=".3 0 -.27" {masks}/>'
    model = compiled(f'<body pos="0 0 2.3"><freejoint/>{geoms}</body>{scenery}')
    return Ground(model, 0, model.qpos0, {}), model.qpos0.copy()


def block(bottom, top, x=0.3):
    return f'<geom type="box" size=".1 .1 {(top - bottom) / 2}" pos="{x} 0 {(top + bottom) / 2}"/>'


RAISED_FLOOR = '<geom type="plane" size="0 0 1" pos="0 0 2"/>'


@pytest.mark.parametrize(("contype", "conaffinity", "collides"), [(0, 1, True), (2, 0, True), (1, 2, False)])
def test_a_floor_is_ground_if_the_type_of_either_meets_the_affinity_of_the_other(contype, conaffinity, collides):
    floor = FLOOR.replace("/>", f' contype="{contype}" conaffinity="{conaffinity}"/>')
    ground, _ = ground_of(floor, 'contype="1" conaffinity="2"')
    assert bool(ground) == collides


@pytest.mark.parametrize(
    ("scenery", "is_level"),
    [(FLOOR, True), (FLOOR.replace("/>", ' euler="5 0 0"/>'), False), (FLOOR + block(0, 1), False)],
    ids=["floor", "ramp", "step"],
)
def test_only_horizontal_planes_are_level(scenery, is_level):
    assert ground_of(scenery)[0].is_level == is_level


@pytest.mark.parametrize(("x", "level"), [(0, 1), (5, 0)], ids=["stood on", "elsewhere"])
def test_a_loose_crate_is_ground_only_if_the_robot_starts_over_it(x, level):
    ground, qpos = ground_of(f"<body><freejoint/>{block(0, 1, x)}</body>{FLOOR}")
    qpos[0] = x
    assert ground.levels_under(qpos[None]) == pytest.approx([level])


@pytest.mark.parametrize(
    ("bottom", "top", "clearance"), [(1.9, 2.1, -0.1), (1.9, 2.4, 0), (2.1, 2.2, 0)], ids=["step", "wall", "shelf"]
)
def test_a_foot_stands_on_a_step_but_not_on_a_wall_or_a_shelf(bottom, top, clearance):
    ground, qpos = ground_of(RAISED_FLOOR + block(bottom, top))
    assert ground.clearance(qpos) == pytest.approx(clearance, abs=1e-9)


@pytest.mark.parametrize("scenery", [RAISED_FLOOR, block(1, 2)], ids=["plane", "box"])
def test_an_overlap_is_as_deep_as_the_foot_is_sunk(scenery):
    ground, qpos = ground_of(scenery)
    qpos[2] -= 0.02
    assert ground.deepest_overlap(qpos).depth == pytest.approx(0.02)


def test_a_loose_object_in_the_floor_and_on_the_foot_is_no_overlap():
    ground, qpos = ground_of(f"<body><freejoint/>{block(-0.1, 2.1)}</body>{FLOOR}")
    assert ground.deepest_overlap(qpos) is None


def posture_of(heights, degrees):
    """A lane for each base, which is pitched by those degrees."""
    drone = '<body pos="0 0 1"><freejoint/><geom size=".1"/><site name="s"/></body>'
    hardware = robot(drone + FLOOR, '<motor site="s"/>').hardware
    state = np.zeros((13, len(degrees)))
    state[2], state[3], state[5] = heights, np.cos(np.radians(degrees) / 2), np.sin(np.radians(degrees) / 2)
    return Posture(hardware, Vertical(hardware.model, len(degrees)), state[:7].T), state, lanes_of(len(degrees))


def test_tilt_runs_from_upright_to_upside_down():
    posture, state, lanes = posture_of(1, [0, 30, -120, 180])
    assert posture.tilt(state, lanes) == pytest.approx([0, 30, 120, 180])


@pytest.mark.parametrize(
    ("fall", "fallen"),
    [
        (Fall(tilt=45), [False, True, False]),
        (Fall(height=0.5), [False, False, True]),
        (Fall(tilt=45, height=0.5), [False, True, True]),
    ],
    ids=["tilt", "height", "both"],
)
def test_either_limit_alone_makes_a_fall(fall, fallen):
    posture, state, lanes = posture_of([0.51, 0.51, 0.49], [44, 46, 44])
    assert posture.has_fallen(fall, state, lanes).tolist() == fallen


@pytest.mark.parametrize("tilt", [0, 180])
def test_rounding_does_not_take_a_base_that_lies_along_gravity_out_of_range(tilt):
    drone = '<body><freejoint/><geom size=".1"/><site name="s"/></body>'
    hardware, tilts = robot(drone, '<motor site="s"/>').hardware, []
    for slope in np.radians(range(1, 60)):
        hardware.model.opt.gravity = [-math.sin(slope), 0, -math.cos(slope)]
        half = (slope + math.radians(tilt)) / 2
        state = np.array([[0, 0, 0, math.cos(half), 0, math.sin(half), 0]]).T
        tilts += list(Posture(hardware, Vertical(hardware.model, 1), state.T).tilt(state, lanes_of(1)))
    assert tilts == pytest.approx([tilt] * 59, abs=1e-5)

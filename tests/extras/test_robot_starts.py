"""Where a robot's episodes begin, and which starts are refused."""

import math

import numpy as np
import pytest
from scipy import stats
from tiny_robots import FLOOR, cart, lanes_of, robot

from situated import InputError

MOTOR = '<motor joint="a"/>'


def walker(height=0.1, scenery=FLOOR, body="", **keys):
    """A ball of radius 0.1 with a nose that ends at x = 0.6. Its state is 7 + 1 positions and 6 + 1 speeds."""
    geoms = '<geom size=".1"/><geom size=".1" pos=".5 0 0"/>'
    return robot(f'<body pos="0 0 {height}" {body}><freejoint/>{geoms}{cart()}</body>{scenery}', MOTOR, **keys)


def first_states(robots, count=1):
    return robots.start(lanes_of(count))["state"]


@pytest.mark.parametrize("pose", [-1.05, 1.05])
def test_a_joint_may_start_a_little_beyond_its_soft_stop(pose):
    assert first_states(robot(cart(joint='range="-1 1"'), MOTOR, pose=pose))[0, 0] == pose


@pytest.mark.parametrize("pose", [-1.15, 1.15])
def test_a_joint_that_starts_well_beyond_its_stop_is_refused(pose):
    with pytest.raises(InputError, match="outside the range of a,"):
        robot(cart(joint='range="-1 1"'), MOTOR, pose=pose)


QPOS = [1, 2, 3, 1, 0, 0, 0, 0.4]


@pytest.mark.parametrize(
    ("start", "state"),
    [([0.4], [0, 0, 0.1, 1, 0, 0, 0, 0.4] + [0] * 7), (QPOS, QPOS + [0] * 7), (QPOS + [5] * 7, QPOS + [5] * 7)],
    ids=["joints", "qpos", "qpos and qvel"],
)
def test_a_tasks_start_is_read_by_its_length(start, state):
    assert first_states(walker(starts=[start]))[:, 0].tolist() == state


@pytest.mark.parametrize(
    ("world", "is_the_same"),
    [({}, True), ({"heading": 30}, True), ({"heading": "random"}, False), ({"spread": 1}, False)],
)
def test_only_a_spread_or_a_random_heading_makes_seeds_differ(world, is_the_same):
    assert walker(**world).spec.deterministic == is_the_same


def test_a_heading_turns_the_base_about_the_vertical():
    assert first_states(walker(heading=60))[3:7, 0] == pytest.approx([math.sqrt(3) / 2, 0, 0, 0.5])


def test_a_spread_is_uniform_about_the_pose():
    positions = first_states(robot(cart(), MOTOR, pose=3, spread=0.5), 200)[0]
    assert stats.kstest(positions, stats.uniform(2.5, 1).cdf).pvalue > 0.001


def test_the_spread_is_drawn_apart_from_the_heading():
    states = first_states(walker(heading="random", spread=0.5), 50)
    assert stats.pearsonr(np.arctan2(states[6], states[3]), states[7]).pvalue > 0.001


def test_a_start_that_is_lifted_out_of_the_ground_says_by_how_much():
    (warning,) = walker(0.03).spec.warnings
    assert "0.07 m higher" in warning


def test_a_start_that_is_barely_sunk_draws_no_warning():
    assert walker(0.08).spec.warnings == ()


def wall_at(y):
    return FLOOR + f'<geom name="wall" type="box" size="2 1 2" pos="0 {y + 1} 0"/>'


def test_a_heading_that_turns_a_robot_deep_into_a_wall_is_refused():
    with pytest.raises(InputError, match=r"0\.06 m inside wall"):
        walker(scenery=wall_at(0.54), heading=90)


def test_a_robot_may_start_brushing_a_wall():
    assert walker(scenery=wall_at(0.56), heading=90).spec.warnings == ()


@pytest.mark.parametrize(
    ("allowed", "exceeded"), [({"tilt": 41}, {"tilt": 39}), ({"height": 0.9}, {"height": 1.1})], ids=["tilt", "height"]
)
def test_a_start_is_refused_once_it_is_beyond_a_limit_of_the_fall(allowed, exceeded):
    leaning = {"height": 3, "body": 'axisangle="1 1 0 40"', "scenery": FLOOR.replace("/>", ' pos="0 0 2"/>')}
    walker(**leaning, fall=allowed)
    with pytest.raises(InputError, match="already fallen"):
        walker(**leaning, fall=exceeded)


@pytest.mark.parametrize("world", [{"height": 0}, {"heading": 90}, {"fall": {"tilt": 30}}], ids=str)
def test_a_fixed_base_takes_no_key_of_a_free_one(world):
    with pytest.raises(InputError, match="no free joint"):
        robot(cart(), MOTOR, **world)


def test_a_base_is_found_in_the_state_after_a_loose_object():
    """The ball and the robot have 7 + 8 positions, and then come the ball's 6 speeds."""
    ball = '<body pos="5 0 0"><freejoint/><geom size=".1"/></body>'
    assert robot(f'{ball}<body><freejoint/><geom size=".1"/>{cart()}</body>', MOTOR).spec.robot.base == (7, 15 + 6)


def test_a_keyframe_places_each_of_several_mocap_bodies():
    key = '<keyframe><key name="k" mpos="1 2 3  4 5 6" mquat="0 1 0 0  0 0 1 0"/></keyframe>'
    mocap = robot(cart() + 2 * '<body mocap="true"/>', MOTOR, key, keyframe="k").hardware.mocap
    assert mocap["mocap_pos"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert mocap["mocap_quat"].tolist() == [[0, 1, 0, 0], [0, 0, 1, 0]]

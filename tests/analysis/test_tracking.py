"""Whether a robot follows its commands, by the rule that docs/robot.md states."""

import numpy as np
import pytest

from situated.analysis.tracking import TrackingEpisode, judge_tracking

STAND, WALK, TURN = [0, 0, 0], [1, 0, 0], [1, 0, 2]


def episode(*stretches, end="horizon"):
    """Each stretch is a number of steps of 0.1 s, the speeds that are asked for, and the speeds that are made."""
    steps, targets, outputs = zip(*stretches, strict=True)
    signals = (np.repeat(np.array(speeds, float), steps, axis=0) for speeds in (targets, outputs))
    return TrackingEpisode(end, sum(steps), 0.1, *signals)


def command(target, output, end="horizon"):
    return episode((10, target, output), end=end)


@pytest.mark.parametrize(("speed", "allowed"), [(0, 0.1), (0.06, 0.03), (0.25, 0.1), (1, 0.3), (-2, 0.6)])
@pytest.mark.parametrize(("share", "tracks"), [(0.99, True), (1.01, False)])
def test_a_speed_may_be_off_by_a_tenth_or_by_30_percent_but_never_by_over_half(speed, allowed, share, tracks):
    assert judge_tracking([command([speed, 0, 0], [speed, share * allowed, 0])]).tracks is tracks


def test_a_speed_that_is_off_by_just_what_is_allowed_is_tracked():
    assert judge_tracking([command([0.125, 0, 0], [0.0625, 0, 0])]).tracks


@pytest.mark.parametrize(
    ("stood", "strayed", "walked", "stalled", "tracks"),
    [(0, 0, 2, 2, True), (0, 0, 1, 2, False), (3, 0, 0, 1, False), (0, 2, 1, 0, False), (0, 1, 1, 0, True)],
)
def test_a_robot_may_miss_half_of_all_commands_and_half_of_those_to_move(stood, strayed, walked, stalled, tracks):
    standing = stood * [command(STAND, STAND)] + strayed * [command(STAND, WALK)]
    walking = walked * [command(WALK, WALK)] + stalled * [command(WALK, STAND)]
    assert judge_tracking(standing + walking).tracks is tracks


def test_a_fall_is_one_missed_command_without_speeds():
    fall = episode((10, WALK, WALK), (15, TURN, TURN), end="terminated")
    assert judge_tracking([command(WALK, WALK), fall]).to_json() == {
        "tracks": True,
        "commands": 2,
        "missed": 1,
        "end": "terminated",
        "seconds": 2.5,
        "target": None,
        "output": None,
    }


def test_one_blow_up_fails_a_robot_that_follows_most_commands():
    ends = ["horizon", "terminated", "diverged", "arrived", "horizon"]
    assert not judge_tracking([command(WALK, WALK, end) for end in ends]).tracks


def test_the_worst_command_is_reported_without_its_first_fifth():
    """The turn is steps 10 to 19, and is judged from step 12: (8 + 7 * 0) / 8 = 1."""
    turn = (2, TURN, [9, 9, 9]), (1, TURN, [1, 0, 8]), (7, TURN, WALK)
    found = judge_tracking([episode((10, WALK, WALK), *turn, (10, STAND, STAND))])
    assert (found.target, found.output) == (TURN, [1, 0, 1])


@pytest.mark.parametrize(
    ("lengths", "commands"),
    [([4], 1), ([10, 10], 2), ([9, 11], 1), ([10, 9], 1), ([10, 10, 9], 2), ([10, 10, 9, 11], 3), ([5] * 8, 4)],
)
def test_a_command_lasts_at_least_a_second_unless_it_is_the_only_one(lengths, commands):
    stretches = [(steps, [speed, 0, 0], STAND) for speed, steps in enumerate(lengths)]
    assert judge_tracking([episode(*stretches)]).commands == commands

"""Whether a robot follows its commands, by the rule that docs/robot.md states."""

import numpy as np
import pytest
from handmade import rule_of, world_of

from situated.analysis.tracking import TrackingEpisode, judge_tracking

STAND, WALK, TURN = [0, 0, 0], [1, 0, 0], [1, 0, 2]
WORLD = world_of(3, dt=0.1)


def episode(*stretches, end="horizon"):
    """Each stretch is a number of steps of 0.1 s, the speeds that are asked for, and the speeds that are made."""
    steps, targets, outputs = zip(*stretches, strict=True)
    signals = (np.repeat(np.array(speeds, float), steps, axis=0) for speeds in (targets, outputs))
    return TrackingEpisode(0, end, *signals)


def command(target, output, end="horizon"):
    return episode((20, target, output), end=end)


def judge(*episodes, metrics=None, **success):
    return judge_tracking(episodes, rule_of("survive", metrics, **success), WORLD)


@pytest.mark.parametrize(("speed", "allowed"), [(0, 0.25), (0.06, 0.03), (0.6, 0.25), (1, 0.3), (-2, 0.6)])
@pytest.mark.parametrize(("share", "tracks"), [(0.99, True), (1.01, False)])
def test_by_default_a_speed_may_be_off_by_a_quarter_or_30_percent_but_not_by_over_half(speed, allowed, share, tracks):
    assert judge(command([speed, 0, 0], [speed + share * allowed, 0, 0])).tracks is tracks


@pytest.mark.parametrize(("limit", "tracks"), [(1.9, False), (2, True)])
def test_the_studys_metric_and_its_limit_replace_the_default(limit, tracks):
    metrics = {"miss": {"kind": "tracking", "floor": 0.0625, "share": 0}}
    verdict = judge(command(WALK, [0.875, 0, 0]), metrics=metrics, limits={"miss": {"max": limit}})
    assert verdict.tracks is tracks


def test_each_limited_metric_must_be_met_on_its_own_channels():
    metrics = {"walk": {"kind": "tracking", "channels": [0]}, "turn": {"kind": "tracking", "channels": [2]}}
    verdict = judge(command(TURN, WALK), metrics=metrics, limits={"walk": {"max": 1}, "turn": {"max": 1}})
    assert (verdict.tracks, verdict.metric) == (False, "turn")


@pytest.mark.parametrize(
    ("stood", "strayed", "walked", "stalled", "tracks"),
    [(0, 0, 2, 2, True), (0, 0, 1, 2, False), (3, 0, 0, 1, False), (0, 2, 1, 0, False), (0, 1, 1, 0, True)],
)
def test_a_robot_may_miss_half_of_all_commands_and_half_of_those_to_move(stood, strayed, walked, stalled, tracks):
    standing = stood * [command(STAND, STAND)] + strayed * [command(STAND, WALK)]
    walking = walked * [command(WALK, WALK)] + stalled * [command(WALK, STAND)]
    assert judge(*standing, *walking).tracks is tracks


def test_commands_that_standing_still_meets_do_not_excuse_a_robot_that_never_moves():
    slow = command([0.2, 0, 0], STAND)
    assert not judge(slow, slow, command(WALK, STAND)).tracks


@pytest.mark.parametrize(("speed", "lets_it_stand"), [(0, False), (0.2, True), (0.3, False)])
def test_a_metric_that_standing_still_always_meets_is_noticed(speed, lets_it_stand):
    verdict = judge(command([speed, 0, 0], STAND), metrics={"miss": {"kind": "tracking"}})
    assert verdict.lets_it_stand is lets_it_stand


def test_a_fall_is_one_missed_command_without_speeds():
    fall = episode((20, WALK, WALK), (25, TURN, TURN), end="terminated")
    verdict = judge(command(WALK, WALK), fall)
    assert (verdict.commands, verdict.missed, verdict.seconds, verdict.output) == (2, 1, 4.5, None)


def test_a_robot_that_mostly_falls_is_not_saved_by_the_many_commands_of_a_whole_episode():
    fall = command(WALK, WALK, "terminated")
    assert not judge(episode((20, WALK, WALK), (20, TURN, TURN), (20, STAND, STAND)), fall, fall).tracks


def test_one_blow_up_fails_a_robot_that_follows_most_commands():
    ends = ["horizon", "terminated", "diverged", "arrived", "horizon"]
    assert not judge(*(command(WALK, WALK, end) for end in ends)).tracks


def test_the_worst_command_is_reported_once_it_has_settled():
    turn = (15, TURN, [9, 9, 9]), (1, TURN, [1, 0, 8]), (7, TURN, WALK)
    verdict = judge(episode((20, WALK, WALK), *turn, (20, STAND, STAND)))
    assert (verdict.target, verdict.output) == (TURN, [1, 0, 1])


@pytest.mark.parametrize(("lengths", "commands"), [([15, 16, 17], 3), ([14, 16, 17], 2), ([15, 15, 16], 1)])
def test_a_command_counts_if_it_lasts_longer_than_settle(lengths, commands):
    """The first command began a step before its first sample, and the last has a sample at each of its ends."""
    stretches = [(steps, [speed, 0, 0], STAND) for speed, steps in enumerate(lengths)]
    assert judge(episode(*stretches)).commands == commands


def test_there_is_no_verdict_without_a_command_that_lasts():
    assert judge(episode((15, WALK, WALK))) is None

"""A metric's window against a target that moves. Each list has the target after 0, 1, 2, ... steps."""

import numpy as np
import pytest
from handmade import rule_of

from situated.core.errors import InputError
from situated.scoring.targets import check_moving_targets, end_metrics_before_jumps

JUMPS_AT_4 = [1, 1, 1, 1, 2, 2, 2]


def apply(function, targets, start, stop):
    window = {"start": start, "stop": stop}
    rule = rule_of("final", {"peak": {"kind": "max"} | window, "over": {"kind": "overshoot"} | window})
    return function(rule, lambda steps: np.array([[targets[steps]]]), 6)


@pytest.mark.parametrize(
    ("targets", "start", "stop", "expected"),
    [
        (JUMPS_AT_4, 2, 4, 3),
        (JUMPS_AT_4, 3, 4, 4),
        (JUMPS_AT_4, 0, 3, 3),
        (JUMPS_AT_4, 0, 5, 5),
        ([0, 0, 0, 1, 2, 2, 2], 0, 4, 4),
    ],
)
def test_only_a_step_response_that_ends_on_a_lone_jump_is_ended_sooner(targets, start, stop, expected):
    rule = apply(end_metrics_before_jumps, targets, start, stop)
    assert [metric.stop for metric in rule.named_metrics.values()] == [stop, expected]


@pytest.mark.parametrize(
    ("targets", "start", "stop"), [([1] * 7, 0, 6), ([0, 1, 1, 1, 1, 1, 1], 1, 6), (JUMPS_AT_4, 3, 5)]
)
def test_an_overshoot_may_start_with_the_episode_or_at_a_jump(targets, start, stop):
    apply(check_moving_targets, targets, start, stop)


def test_a_late_overshoot_is_refused_if_the_target_jumps_only_after_it():
    with pytest.raises(InputError, match="does not step at its start"):
        apply(check_moving_targets, JUMPS_AT_4, start=1, stop=3)

"""What a success rule needs, what it says, and what it makes of facts that are written out by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from handmade import episodes_of, outcomes_of, rule_of, world_of

from situated.core.errors import InputError
from situated.core.robot import FreeBase, RobotSpec
from situated.scoring.error import ErrorMeasure
from situated.scoring.limits import Bounds
from situated.scoring.outcomes import is_cut_short, rule_keys, with_twin_outcome
from situated.scoring.rules import Survive


def largest(signal):
    return {"m": {"kind": "max", "of": signal}}


def test_terminate_succeeds_where_the_world_ended_the_episode():
    episodes = episodes_of({"end": "terminated"}, {"end": "horizon"})
    assert outcomes_of(episodes, rule_of("terminate")) == ["autonomous", "failure"]


@pytest.mark.parametrize(("keys", "outcome"), [({}, "unscored"), ({"blow_up": "failure"}, "failure")])
def test_a_blow_up_is_the_controllers_fault_only_if_that_is_declared(keys, outcome):
    assert outcomes_of(episodes_of({"end": "diverged", "blow_up": "unstable"}), rule_of("survive", **keys)) == [outcome]


def test_a_rule_that_fails_truncations_still_fails_a_fall():
    episodes = episodes_of({"end": "terminated"}, {"truncated_early": True}, {})
    assert outcomes_of(episodes, rule_of("survive", truncation="failure")) == ["failure", "failure", "autonomous"]


@pytest.mark.parametrize(("keys", "expected"), [({}, True), ({"truncation": "end"}, False)])
def test_a_truncation_cuts_an_episode_short_unless_it_is_declared_an_end(keys, expected):
    episodes = episodes_of({"truncated_early": True})
    assert episodes.select(is_cut_short(rule_of("survive", **keys))).item() is expected


def test_the_twin_of_an_assisted_episode_had_no_help():
    episodes = with_twin_outcome(episodes_of({"interventions": 2, "twin_end": "horizon"}), rule_of("survive"))
    assert episodes["twin_outcome"].item() == "autonomous"


def test_metrics_that_were_never_recorded_are_unknown():
    episodes = episodes_of({"metric_values": None}, {"metric_values": [math.nan]}, {"metric_values": [None]})
    rule = rule_of("limits", largest("state"), limits={"m": {"max": 1}})
    assert outcomes_of(episodes, rule) == ["unscored", "unscored", "failure"]


def test_a_metric_beyond_the_stored_list_has_no_value():
    assert episodes_of({"metric_values": []}).select(rule_of("final", largest("state")).value_of("m")).item() is None


def test_success_means_something_else_if_a_metric_that_it_limits_does():
    def keys(metrics):
        study = SimpleNamespace(success={"kind": "limits", "limits": {"m": {"max": 1}}}, metrics=metrics)
        return rule_keys(SimpleNamespace(study=study))

    assert keys(largest("state")) != keys(largest("command"))
    assert keys(largest("state")) == keys(largest("state") | {"unlimited": {"kind": "min"}})


@pytest.mark.parametrize(
    ("last_move", "largest_move", "steps", "is_fast"),
    [(1.0, 3.0, 2, False), (1.1, 3.0, 2, True), (1.0, 1.0, 1, False), (2.0, 9.0, 5, False), (2.1, 9.0, 5, True)],
)
def test_an_arrival_is_fast_above_a_third_of_its_largest_move_or_twice_the_band(
    last_move, largest_move, steps, is_fast
):
    episodes = episodes_of({"last_move": last_move, "largest_move": largest_move, "steps": steps})
    assert episodes.select(rule_of("arrive", tolerance=0.5).is_moving_fast()).item() is is_fast


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({"min": 0}, [False, True, True]),
        ({"max": 0}, [True, True, False]),
        ({"min": 0, "max": 0}, [False, True, False]),
    ],
)
def test_a_bound_of_zero_admits_zero_and_nothing_beyond(bounds, expected):
    assert Bounds(**bounds).admit(np.array([-1e-300, 0, 1e-300])).tolist() == expected


def test_bounds_with_nothing_between_them_are_refused():
    with pytest.raises(InputError, match="Swap them"):
        rule_of("limits", largest("state"), limits={"m": {"min": 2, "max": 1}})


@pytest.mark.parametrize(
    ("kind", "metrics", "keys", "expected"),
    [("survive", {}, {}, False), ("info", {}, {"key": "won"}, True), ("survive", largest("info.heat"), {}, True)],
)
def test_the_info_is_read_for_a_rule_or_a_metric_that_names_a_key(kind, metrics, keys, expected):
    assert rule_of(kind, metrics, **keys).reads_info() is expected


@pytest.mark.parametrize(
    ("kind", "metrics", "keys", "expected"),
    [
        ("survive", largest("command"), {}, False),
        ("survive", largest("state"), {}, True),
        ("final", {}, {}, True),
        ("python", {}, {"entry": len}, True),
    ],
)
def test_the_state_is_read_for_an_error_a_metric_of_it_or_a_function(kind, metrics, keys, expected):
    assert rule_of(kind, metrics, **keys).reads_states() is expected


def test_a_rule_on_the_return_asks_for_rewards():
    assert rule_of("return", at_least=0).needs().rewards


def test_a_rule_without_an_error_inherits_no_keys_of_one():
    assert set(Survive.inherited_keys()) == {"kind", "limits", "truncation", "blow_up"}


def test_channels_are_refused_where_nothing_looks_at_them():
    with pytest.raises(InputError, match="channels has no use"):
        rule_of("survive", channels=[0])


def test_a_hundred_metrics_are_the_most():
    metrics = {f"m{number}": {"kind": "max"} for number in range(100)}
    assert len(rule_of("final", metrics).named_metrics) == 100
    with pytest.raises(InputError, match="101 metrics"):
        rule_of("final", metrics | largest("state"))


@pytest.mark.parametrize(
    ("kind", "keys", "words"),
    [
        ("final", {"tolerance": 2}, "it ends with the true state within 2 of the target"),
        (
            "final",
            {"channels": [1], "target": 3.5, "angles": [1]},
            "it ends with the true state's channels [1] within 0 of 3.5 ([1] modulo 2 pi)",
        ),
        ("survive", {"truncation": "failure"}, "the world does not terminate it, and it is not truncated early"),
        ("info", {"key": "won", "when": "any"}, 'the world\'s info gives a true "won" on any step'),
    ],
)
def test_a_rule_states_each_of_its_conditions(kind, keys, words):
    assert rule_of(kind, **keys).describe_in_full() == words


@pytest.mark.parametrize(("kind", "dt", "count"), [("integral", None, 1), ("integral", 0.5, 0), ("max", None, 0)])
def test_time_that_is_counted_in_steps_is_warned_of(kind, dt, count):
    assert len(list(rule_of("final", {"m": {"kind": kind}}).warnings(world_of(dt=dt)))) == count


def test_a_robot_that_cannot_fall_is_told_how_to_declare_a_fall():
    robot = RobotSpec(joints={}, base=FreeBase(0, 7), sensors=(), drawing=None)
    with pytest.raises(InputError, match=r"never terminates.*world\.fall"):
        rule_of("survive").check_world(world_of(robot=robot))


def test_a_world_whose_goal_is_no_target_is_pointed_to_its_info():
    with pytest.raises(InputError, match='kind = "info"'):
        ErrorMeasure(rule_of("final").needs(), world_of(has_target=False))

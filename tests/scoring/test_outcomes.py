import math

import numpy as np
import polars as pl
import pytest
from support import cartpole, channel, clock, mentions, play, stored_facts, tracker

import situated
from situated.scoring.outcomes import score
from situated.scoring.rules import Final

HALVING = {"kind": "proportional", "gain": 0.5}


def outcomes(result):
    return result.episodes["outcome"].to_list()


@pytest.mark.parametrize(
    ("rule", "outcome", "steps"),
    [
        ({"kind": "final", "tolerance": 0.0625}, "autonomous", 4),
        ({"kind": "final", "tolerance": math.nextafter(0.0625, 0)}, "failure", 4),
        ({"kind": "arrive", "tolerance": 0.25}, "autonomous", 2),
        ({"kind": "settle", "tolerance": 0.25, "steps": 3}, "autonomous", 4),
        ({"kind": "settle", "tolerance": 0.25, "steps": 4}, "failure", 4),
    ],
)
def test_bounds_are_inclusive(rule, outcome, steps):
    assert tracker(controller=HALVING, success=rule, horizon=4).episodes.select("outcome", "steps").row(0) == (
        outcome,
        steps,
    )


def test_settle_needs_its_steps_even_if_the_world_ends_the_episode_early():
    rule = {"kind": "settle", "tolerance": 0, "steps": 2, "channels": [0], "target": 1}
    assert outcomes(play(lambda seed, t: (0, t == 0, False, {}), success=rule, seeds=[1])) == ["failure"]
    assert outcomes(play(lambda seed, t: (0, t == 1, False, {}), success=rule, seeds=[1, 2])) == [
        "autonomous",
        "failure",
    ]


def test_the_error_is_the_largest_distance_over_the_rules_channels():
    result = clock(success={"kind": "final", "tolerance": 3, "channels": [2, 0], "target": [204, 9]})
    assert result.episodes.select("outcome", "final_error").row(0) == ("autonomous", 3.0)
    assert result.steps()["target"][0].to_list() == [204, 9]


def test_the_rule_sees_the_true_state_and_not_the_reading():
    rule = {"kind": "final", "tolerance": 0.2, "channels": ["theta"], "target": 0}
    result = cartpole(success=rule, stack={"sensor.gain.factor": 0}, seeds=1)
    assert result.episodes["final_error"].item() == abs(channel(result.steps(), "next_state", 2)[-1])
    assert outcomes(result) == ["failure"]


def test_return():
    result = play(
        lambda seed, t: ([1.0, 2.0, np.float32(3), math.nan][seed], False, False, {}),
        success={"kind": "return", "at_least": 6},
    )
    assert outcomes(result) == ["failure", "autonomous", "autonomous", "unscored"]
    unrewarded = tracker(success={"kind": "return", "at_least": 0})
    assert (outcomes(unrewarded), unrewarded.arms["mean_return"].item()) == (["unscored"], None)


INFOS = [
    [{"done": False}, {"done": True}, {"done": False}],
    [{}, {}, {"done": np.float32(1)}],
    [{"done": np.True_}, {}, {}],
    [{"done": "False"}, {"done": 0.3}, {"done": math.nan, "other": 1}],
]


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("end", ["failure", "autonomous", "unscored", "unscored"]),
        ("any", ["autonomous", "autonomous", "autonomous", "unscored"]),
    ],
)
def test_info_believes_only_a_flag(when, expected):
    result = play(
        lambda seed, t: (0, False, False, INFOS[seed][t]), success={"kind": "info", "key": "done", "when": when}
    )
    assert outcomes(result) == expected
    assert mentions(result, "could not be scored", "done, other")


@pytest.mark.parametrize("record", ["steps", "episodes"])
def test_a_python_rule_sees_exactly_its_own_episodes_steps(record):
    def rule(steps):
        seed = steps["seed"][0]
        assert steps["step"].to_list() == list(range(seed % 3 + 1))
        assert set(channel(steps, "state")) == {seed}
        return [True, np.False_, None, "yes"][seed]

    result = play(lambda seed, t: (0, t == seed % 3, False, {}), success=rule, seeds=5, record=record)
    assert outcomes(result) == ["autonomous", "failure", "unscored", "error", "error"]
    assert mentions(result, "success rule raised IndexError")
    assert outcomes(situated.load(result.folder)) == outcomes(result)
    assert any(result.folder.glob("steps/*")) == (record == "steps")


@pytest.mark.parametrize("gain", [-0.999, -50, 1e200])
@pytest.mark.parametrize("rule", [{"kind": "info", "key": "won"}, {"kind": "final", "tolerance": 1}])
def test_a_loop_that_overflows_has_failed_under_any_rule(gain, rule):
    result = tracker(controller={"kind": "proportional", "gain": gain}, success=rule, horizon=2000)
    assert result.episodes.select("outcome", "end", "final_error").row(0) == ("failure", "diverged", None)


def test_a_nan_made_from_an_overflowed_reading_is_divergence_not_a_software_error():
    result = tracker(controller=lambda reading: 2 * reading - reading, stack={"sensor.gain.factor": 1e200})
    assert result.episodes.select("outcome", "end").row(0) == ("failure", "diverged")


def test_an_abort_on_the_target_is_no_success():
    stack = {"monitor": {"threshold": 0.5, "initial": 9}, "operator.kind": "none"}
    episode = tracker(world={"kind": "tracker", "start": 0}, stack=stack).episodes.row(0, named=True)
    assert (episode["outcome"], episode["final_error"], episode["interventions"]) == ("aborted", 0, 0)


def test_the_scorer_cannot_be_handed_an_outcome():
    facts = stored_facts(tracker(controller={"kind": "proportional", "gain": 0})).with_columns(
        outcome=pl.lit("autonomous")
    )
    assert score(facts, Final(tolerance=0.1))["outcome"].to_list() == ["failure"]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"kind": "final", "target": 1}, "its own target"),
        ({"kind": "settle", "tolerance": 1, "steps": 41}, "horizon of 40"),
    ],
)
def test_a_rule_that_does_not_fit_the_world_is_refused(rule, words):
    with pytest.raises(situated.InputError, match=words):
        tracker(success=rule)


def test_an_angle_is_judged_the_short_way_round():
    keys = {
        "world": "Pendulum-v1",
        "controller": lambda reading: 0.0,
        "stack": {"environment.push.size": [4 * math.pi, 0]},
    }
    rule = {"kind": "final", "tolerance": 1, "channels": ["theta"], "target": 0}
    plain, wrapped = clock(success=rule | {"angles": []}, **keys), clock(success=rule, **keys)
    theta = channel(plain.steps(), "next_state")[-1]
    assert plain.episodes["final_error"].item() == theta > 2 * math.pi
    assert wrapped.episodes["final_error"].item() == pytest.approx(abs(math.atan2(math.sin(theta), math.cos(theta))))

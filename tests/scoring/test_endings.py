"""Episodes that end early, and rules that no episode could fail."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from crafts import Mass, plain_states, run, spring, study_of
from support import Clock, mentions, plant, play

import situated

LEAVES_ITS_ARENA = partial(Mass, truncates=True)
LATE = {"late": {"sensor.delay.steps": 15}}


def cut_at_two(seed, step):
    return -1.0, False, step == 1, {"won": True}


@pytest.mark.parametrize(
    ("truncation", "outcome"),
    [({}, "unscored"), ({"truncation": "failure"}, "failure"), ({"truncation": "end"}, "autonomous")],
)
@pytest.mark.parametrize(
    "rule",
    [{"kind": "survive"}, {"kind": "return", "at_least": -3}, {"kind": "final", "target": 0, "tolerance": 9}],
)
def test_an_early_truncation_succeeds_only_if_it_is_declared_an_end(rule, truncation, outcome):
    assert play(cut_at_two, success=rule | truncation, horizon=9).episodes["outcome"].to_list() == [outcome] * 4


def test_a_truncated_episode_that_fails_its_rule_has_failed():
    assert play(cut_at_two, success={"kind": "return", "at_least": 0}, horizon=9).arms["failure"].item() == 4


def test_the_environments_own_verdict_stands_when_it_truncates():
    assert play(cut_at_two, success={"kind": "info", "key": "won"}, horizon=9).arms["autonomous"].item() == 4


def test_a_truncation_on_the_last_step_is_the_horizon():
    assert play(cut_at_two, horizon=2).arms["autonomous"].item() == 4


def test_a_task_with_a_shorter_time_limit_of_its_own_is_whole():
    tasks = {name: {"kwargs": {"max_episode_steps": steps}} for name, steps in (("short", 3), ("long", 6))}
    study = situated.Study(world="CartPole-v1", controller=lambda _: 0, success="survive", seeds=2, tasks=tasks)
    episodes = situated.run(study).episodes
    assert episodes.select("steps", "outcome").rows() == [(3, "autonomous")] * 2 + [(6, "autonomous")] * 2


def test_a_truncated_arm_has_no_mean_return():
    assert run(LEAVES_ITS_ARENA, arms=LATE).arms["mean_return"].to_list() == [-200, None]


@pytest.mark.slow
def test_a_scan_passes_no_delay_at_which_a_plain_loop_leaves_the_arena():
    def lasts(late):
        return len(plain_states(LEAVES_ITS_ARENA(), spring, 200, sense=lambda seen: seen[max(0, len(seen) - 1 - late)]))

    edge = next(late for late in range(50) if lasts(late) < 200)
    study = study_of(LEAVES_ITS_ARENA, success={"kind": "survive", "truncation": "failure"})
    fault = situated.scan(study, only="sensor-delay")["faults"]["sensor-delay"]
    assert (fault["last_pass"], fault["first_fail"]) == (20 * (edge - 1), 20 * edge)


@pytest.mark.slow
def test_scoring_again_can_say_what_a_truncation_means():
    result = situated.run(study_of(LEAVES_ITS_ARENA, arms=LATE), "out")
    assert mentions(result, "could not be scored", "success.truncation")
    again = situated.score("out", folder="again", set={"success.truncation": "failure"})
    assert again.episodes["outcome"].to_list() == ["autonomous", "failure"]
    assert situated.verify("out", rerun=1, study=study_of(LEAVES_ITS_ARENA, arms=LATE))
    assert situated.verify("again")


@pytest.mark.slow
def test_exported_steps_of_a_truncated_episode_do_not_pass_for_a_whole_one():
    situated.export(run(LEAVES_ITS_ARENA, arms=LATE), "steps.jsonl", steps=True)
    scored = situated.score("steps.jsonl", {"log": {}, "success": {"kind": "survive"}})
    assert scored.episodes["outcome"].to_list() == ["autonomous", "unscored"]


@pytest.mark.parametrize("kind", ["survive", "terminate"])
@pytest.mark.parametrize("world", ["Pendulum-v1", "tracker"])
def test_a_rule_on_termination_is_refused_where_nothing_terminates(world, kind):
    with pytest.raises(situated.InputError, match="never terminates"):
        situated.run(situated.Study(world=world, controller=lambda _: [0.0], success=kind, seeds=2))


def test_survive_with_a_limit_can_fail_anywhere():
    keys = {"metrics": {"peak": {"kind": "max"}}, "success": {"kind": "survive", "limits": {"peak": {"max": 0.5}}}}
    assert plant(**keys).arms["failure"].item() == 1


@pytest.mark.slow
def test_an_environment_whose_step_never_ends_an_episode_passes_no_requirement():
    required = [{"arm": "reference", "success_at_least": 0.9}]
    (requirement,) = run(Clock, lambda _: 0.0, horizon=3, require=required).requirements
    assert requirement["verdict"] == "inconclusive"
    assert "never terminates" in requirement["reason"]
    assert run(Mass, require=required).requirements[0]["verdict"] == "pass"


def one_turn_round():
    env = gymnasium.make("Pendulum-v1")
    plain_reset = env.reset

    def reset(**arguments):
        reading, info = plain_reset(**arguments)
        env.unwrapped.state = np.array([2 * np.pi, 0.0])
        return reading, info

    env.reset = reset
    return env


@pytest.mark.parametrize(("angles", "error"), [({}, 0), ({"angles": []}, 2 * np.pi)])
def test_a_known_angle_goes_the_short_way_round_unless_it_is_declared_plain(angles, error):
    success = {"kind": "final", "channels": ["theta"], "target": 0, "tolerance": 0.1} | angles
    result = run(one_turn_round, lambda _: [0.0], success=success, horizon=3)
    assert result.episodes["final_error"].item() == pytest.approx(error, abs=1e-9)
    assert situated.verify(result)


STEPS = {"times": [0, 5], "values": [1, 2]}


@pytest.mark.parametrize(
    ("world", "keys", "cause"),
    [
        ({}, {"metrics": {"m": {"kind": "max", "start": 200}}}, "no episode could have a value"),
        (
            {},
            {"metrics": {"m": {"kind": "overshoot"}}, "success": {"kind": "arrive", "tolerance": 0.1}},
            "before its overshoot",
        ),
        ({}, {"metrics": {"m": {"kind": "overshoot", "start": 50}}}, "does not step"),
        ({"target": STEPS}, {"success": {"kind": "arrive", "tolerance": 0.1}}, "even before the target moves"),
        (
            {"target": {"sine": {"amplitude": 1, "period": 3}}},
            {"metrics": {"m": {"kind": "rise_time"}}},
            "still moving",
        ),
    ],
)
def test_what_would_measure_the_wrong_thing_is_refused(world, keys, cause):
    with pytest.raises(situated.InputError, match=cause):
        plant(world, **keys)

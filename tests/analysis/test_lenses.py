import numpy as np
import pytest
from scipy import stats
from support import channel, line, tracker

import situated


def verdicts(comparison):
    return [lens["equal"] for lens in comparison["lenses"].values()][:4]


@pytest.mark.slow
@pytest.mark.parametrize("record", ["steps", "episodes"])
def test_the_witness_is_the_first_episode_and_step_at_which_arms_part(record):
    arms = {"blind": {"sensor.bias": {"offset": 0.5, "start": 7}}, "weak": {"body.gain": {"factor": 0.5, "start": 4}}}
    folder = tracker("out", arms=arms, stack={"sensor.noise.std": 0.01}, seeds=[3, 9], record=record).folder
    blind, weak = (situated.compare(folder, "reference", arm)["lenses"] for arm in arms)
    assert blind["physical"]["witness"] == blind["tokens"]["witness"] == {"task": 0, "seed": 3, "step": 7}
    assert blind["profile"]["witness"] == blind["aggregate"]["witness"] == {"task": 0, "seed": 3}
    assert (weak["physical"]["witness"]["step"], weak["tokens"]["witness"]["step"]) == (4, 5)
    assert weak["profile"] == {"equal": True, "witness": None}


def test_a_trace_that_stops_early_parts_where_it_stops():
    stack = {"environment.push": {"start": 5, "size": 3}}
    lenses = tracker(stack=stack, arms={"alone": {"monitor.threshold": 2, "operator.kind": "none"}}).compare(
        "reference", "alone"
    )["lenses"]
    assert (lenses["physical"]["witness"]["step"], lenses["tokens"]["witness"]["step"]) == (5, 6)


def test_as_many_successes_on_other_tasks_is_equal_only_in_aggregate():
    result = line(arms={"right": {"body.limit.min": 0}, "left": {"body.limit.max": 0}})
    comparison = result.compare("right", "left")
    assert verdicts(comparison) == [True, False, False, False]
    assert (comparison["difference"], comparison["p_value"]) == (0, None)
    assert comparison.table["equal"].to_list() == [*verdicts(comparison), False]
    assert result.compare().table.select("aggregate", "profile").rows() == [(0, 0), (1, 1), (1, 2)]


def test_minus_zero_equals_zero():
    result = tracker(world={"kind": "tracker", "start": 0}, arms={"mirror": {"sensor.gain.factor": -1}})
    commands = [str(result.steps(arm=arm)["command"][0][0]) for arm in ("reference", "mirror")]
    assert sorted(commands) == ["-0.0", "0.0"]
    assert verdicts(result.compare("reference", "mirror")) == [True] * 4


def test_the_difference_and_its_test_are_paired():
    result = tracker(stack={"sensor.noise.std": 0.1}, arms={"late": {"sensor.delay.steps": 1}}, seeds=300)
    first, second = (result.episodes.filter(arm=arm)["outcome"] == "autonomous" for arm in ("reference", "late"))
    lost, won = (first & ~second).sum(), (~first & second).sum()
    comparison = result.compare("reference", "late")
    assert min(lost, won) > 0
    assert comparison["difference"] == pytest.approx((won - lost) / 300)
    assert comparison["p_value"] == pytest.approx(stats.binomtest(won, won + lost).pvalue)


def test_what_to_compare_must_be_named():
    result = tracker(controllers={"a": lambda reading: -reading, "b": lambda reading: 0})
    for arguments, words in [({}, "several controllers"), ({"controller": "a", "first": "reference"}, "no other arm")]:
        with pytest.raises(situated.InputError, match=words):
            result.compare(**arguments)
    with pytest.raises(situated.InputError, match='Did you mean "reference"'):
        result.compare("refrence", "reference", controller="b")


def test_the_outcome_lens_tells_assisted_from_autonomous():
    result = tracker(arms={"helped": {"monitor.threshold": 0.5}})
    lenses = result.compare("reference", "helped")["lenses"]
    assert lenses["profile"]["equal"]
    assert lenses["outcome"] == {"equal": False, "witness": {"task": 0, "seed": 0}}
    assert [len(result.compare()["classes"][lens]) for lens in ("profile", "outcome")] == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("record", ["steps", "episodes"])
def test_a_tolerance_is_held_against_the_largest_distance_between_the_traces(record):
    result = tracker(arms={"noisy": {"sensor.noise.std": 0.01}}, seeds=20, record=record)
    states = [np.reshape(channel(result.steps(arm), "next_state"), (20, 40)) for arm in ("reference", "noisy")]
    gaps = np.abs(states[0] - states[1])
    near = result.compare("reference", "noisy", tolerance=gaps.max())["lenses"]
    assert (near["physical"]["equal"], near["near_physical"]["equal"]) == (False, True)
    assert near["near_physical"]["largest_distance"] == gaps.max()
    seed, step = np.argwhere(gaps > 0.015)[0]
    far = result.compare("reference", "noisy", tolerance=0.015)["lenses"]["near_physical"]
    assert far["witness"] == {"task": 0, "seed": seed, "step": step}
    with pytest.raises(situated.InputError, match="not transitive"):
        result.compare(tolerance=0.1)


def test_a_lens_whose_steps_are_out_of_reach_is_unknown_and_says_why(write):
    write("own.py", "def act(x):\n    return -x / 2\n\ndef length(steps):\n    return len(steps)")
    keys = {"controller": {"kind": "python", "entry": "own.py:act"}, "arms": {"a": {"body.bias.offset": 1e-9}}}
    tracker("out", record="episodes", **keys)
    options = {"tolerance": 1e-6, "lenses": ["own.py:length"]}
    for replay, equal in ((False, None), (True, True)):
        lenses = situated.compare("out", "reference", "a", replay=replay, **options)["lenses"]
        assert [lenses[name]["equal"] for name in ("near_tokens", "length")] == [equal] * 2
        assert replay or "--replay" in lenses["length"]["reason"]


def test_an_own_lens_sorts_arms_by_what_it_returns():
    def visited(steps):
        return set(steps["next_state"].list.first())

    result = situated.run("line")
    seen = {}
    for arm in result.arms["arm"]:
        cells = tuple(frozenset(visited(steps)) for steps in result.steps(arm).partition_by("task"))
        seen.setdefault(cells, []).append(arm)
    assert result.compare(lenses={"cells": visited})["classes"]["cells"] == list(seen.values())
    assert 1 < len(seen) < 9
    assert result.compare("canonical", "immobile-body", lenses=[visited])["lenses"]["visited"]["equal"] is False
    with pytest.raises(situated.InputError, match="ZeroDivisionError"):
        result.compare("canonical", "immobile-body", lenses={"broken": lambda steps: 1 / 0})

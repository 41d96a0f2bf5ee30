"""The metric `tracking`, in the loop, scored again and from logs."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from support import plant, tracker

import situated
from situated.scoring.metrics.tracking import TrackingMetric

TWO_OUTPUTS = {"a": [[-1, 0.3], [-0.4, -2]], "b": [[1, 0], [0, 2]], "c": [[1, 0], [0, 1]]}
CHANGES = [0, 30, 40, 51, 90]
"""The steps after which the target changes. With a settle of 10, the second hold is just too short."""
TARGETS = [[1, -1], [5, 5], [-2, 0.1], [0, 0], [3, 0.5]]
STEPS = {"times": [0.05 * step for step in CHANGES], "values": TARGETS}
SINE = {"sine": {"amplitude": 1, "period": 2}}
MISS = {"kind": "tracking", "settle": 10, "floor": 0.2, "share": 0.4}
LIMITED = {"kind": "limits", "limits": {"miss": {"max": 1}}}


def defined(outputs, start=0, stop=120, channels=(0, 1)):
    """From the declared holds. `outputs` has a row for time 0, and one for the end of each step."""
    misses = []
    for (began, ended), target in zip(pairwise([*CHANGES, 999]), np.array(TARGETS), strict=True):
        began = max(began, start)
        if min(ended, stop) - began > 10:
            error = outputs[began + 10 : min(ended, stop + 1)].mean(axis=0) - target
            misses += [abs(error[channel]) / max(0.2, 0.4 * abs(target[channel])) for channel in channels]
    return max(misses)


def stepped_plant(**keys):
    noisy = {"horizon": 120, "seeds": 2, "stack": {"sensor.noise.std": 0.3}}
    return plant(TWO_OUTPUTS | {"target": STEPS}, **noisy | keys)


def outputs_of(result, seed):
    return np.array([[0, 0], *result.steps(seed=seed)["next_state"].to_list()])


@pytest.mark.parametrize("keys", [{}, {"stop": 50}, {"start": 51, "stop": 100}, {"channels": [1]}], ids=str)
def test_it_is_the_worst_settled_mean_error_of_any_hold(keys):
    result = stepped_plant(metrics={"miss": MISS | keys})
    expected = [defined(outputs_of(result, seed), **keys) for seed in (0, 1)]
    assert result.episodes["metrics.miss"].to_list() == pytest.approx(expected, abs=1e-12)


def test_stored_steps_give_the_very_bits_of_the_loop():
    metrics = {"miss": MISS, "late": MISS | {"start": 45}}
    assert situated.score(stepped_plant(), set={"metrics": metrics}).episodes.equals(
        stepped_plant(metrics=metrics).episodes
    )


def test_the_holds_that_check_lists_are_those_of_the_metric():
    outputs = outputs_of(stepped_plant(), 0)
    targets = np.repeat(np.array(TARGETS, float), np.diff([*CHANGES, 121]), axis=0)
    holds = TrackingMetric(**MISS).list_holds(targets[1:], outputs[1:], [0, 1], 0.05)
    assert max(hold.miss for hold in holds) == pytest.approx(defined(outputs), abs=1e-12)


@pytest.mark.parametrize(
    ("world", "keys", "words"),
    [
        ({"target": SINE}, {}, "the target never holds"),
        ({"target": {"times": [0, 0.5, 1], "values": [0, 1, 2]}}, {"horizon": 30}, "the target never holds"),
        ({}, {"horizon": 10}, "covers 10 steps, and settle is 10"),
        ({}, {"tasks": {"step": {}, "sine": {"target": SINE}}, "success": LIMITED}, "task 1 never holds"),
        ({}, {"success": {"kind": "arrive", "tolerance": 0.1}}, "arrive"),
        ({"target": {"uniform": [[0], [1]]}}, {}, "only the speeds of a robot"),
    ],
)
def test_a_study_whose_holds_cannot_be_judged_is_refused(world, keys, words):
    with pytest.raises(situated.InputError, match=words):
        plant(world, metrics={"miss": MISS}, **keys)


def test_it_is_refused_when_scoring_again_too():
    with pytest.raises(situated.InputError, match="never holds"):
        situated.score(plant({"target": SINE}, horizon=30), set={"metrics": {"miss": MISS}})


def test_a_task_without_a_hold_has_no_value():
    result = plant(metrics={"miss": MISS}, tasks={"step": {}, "sine": {"target": SINE}}, horizon=30)
    assert result.episodes["metrics.miss"].is_null().to_list() == [False, True]


def test_the_default_settle_needs_a_step_period():
    with pytest.raises(situated.InputError, match="Give settle in steps"):
        tracker(metrics={"miss": {"kind": "tracking"}})


def score_log(times, outputs, targets, settle="2 s"):
    rows = pl.DataFrame({"t": times, "y": outputs, "r": targets}, strict=False).cast(pl.Float64)
    log = {"time": "t", "state": ["y"], "target": ["r"], "unattended": True}
    metrics = {"miss": {"kind": "tracking", "settle": settle, "floor": 1, "share": 0}}
    return situated.score(rows, {"log": log, "metrics": metrics, "success": LIMITED})


def test_a_log_settles_and_is_averaged_by_its_times():
    """The second hold begins at 5 s. Its samples count from 7 s, and stand for 0.7, 1.3 and 1 s."""
    result = score_log([0, 1, 2, 3, 4, 5, 5.7, 6.3, 7, 8.3, 9.3], [0, 0, 0, 0, 0, 0, 0, 0, 8, 5, 6], 5 * [0] + 6 * [5])
    assert result.episodes["metrics.miss"].item() == pytest.approx((0.7 * 3 + 1) / 3)


@pytest.mark.parametrize(
    ("outputs", "targets", "outcome"),
    [
        ([0, None, 0, 0, 0, 0], 6 * [0], "autonomous"),
        ([0, 0, 0, None, 0, 0], 6 * [0], "unscored"),
        (6 * [0], [0, 0, 0, 0, None, 0], "unscored"),
    ],
)
def test_a_blank_cell_leaves_a_log_unscored_if_it_could_have_counted(outputs, targets, outcome):
    assert score_log(range(6), outputs, targets).episodes["outcome"].item() == outcome


def test_a_log_whose_target_never_holds_is_refused():
    with pytest.raises(situated.InputError, match="logged target never holds"):
        score_log(range(6), range(6), range(6))


def test_a_log_that_is_scored_again_is_refused_likewise():
    scored = score_log(range(6), range(6), range(6), settle=0)
    with pytest.raises(situated.InputError, match="logged target never holds"):
        situated.score(scored, set={"metrics.miss.settle": "2 s"})

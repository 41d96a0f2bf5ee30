"""No mean makes an arm look better for the episodes that were cut off."""

import pytest
from support import play, scripted

EFFORT = {"effort": {"kind": "integral", "of": "state"}, "earned": {"kind": "integral", "of": "reward"}}
ABORTING = {"monitor": {"kind": "residual", "threshold": 0.01}, "operator.kind": "none"}


def toll(seed, step):
    return -1.0, False, False, {}


def falling(seed, step):
    return 1.0, seed == 0, False, {}


def timed(script, **keys):
    return play(script, world={"kind": "gymnasium", "entry": scripted(script), "dt": 0.1}, horizon=9, **keys)


def test_an_arm_that_is_aborted_has_no_mean_return():
    assert timed(toll, arms={"watched": ABORTING}).arms["mean_return"].to_list() == [-9, None]


def test_an_arm_with_an_error_has_no_mean_return():
    assert timed(lambda seed, step: (-1 / (seed + step - 5) ** 2, False, False, {})).arms["mean_return"][0] is None


def test_a_fall_that_the_world_scores_is_a_true_return():
    assert timed(falling).arms["mean_return"][0] == (1 + 3 * 9) / 4


def test_an_arm_that_is_aborted_has_no_mean_of_a_metric():
    spread = timed(toll, arms={"watched": ABORTING}, metrics=EFFORT).to_dict()["arms"][1]["metrics"]["effort"]
    assert (spread["mean"], spread["median"], spread["cut_off"]) == (None, None, 4)


def test_a_fall_saves_no_effort():
    arms = timed(falling, metrics=EFFORT).arms
    assert arms["metrics.effort"][0] is None
    assert arms["metrics.earned"][0] == pytest.approx(0.1 * (1 + 3 * 9) / 4)


def test_a_fall_does_not_count_as_keeping_a_limit_on_effort():
    require = [{"arm": "reference", "metric": "effort", "at_most": 99, "share": 0.5}]
    assert timed(falling, metrics=EFFORT, require=require).requirements[0]["value"] == 0.75

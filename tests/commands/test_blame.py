import itertools

import numpy as np
import pytest
from support import balance_all, batched, tracker, tracker_study

import situated


def test_on_the_line_each_mirror_alone_is_fatal_and_the_two_cancel(cli):
    found = cli("blame", "line", "--arm", "coordinated-mirror", "--json").json
    assert [(each["alone"], each["shapley"], each["share"]) for each in found["changes"]] == [(1, 0, None)] * 2
    assert [(each["kind"], each["interaction"]) for each in found["interactions"]] == [("cancel", -2)]
    assert found["smallest_failing"] == [
        {"changes": [name], "rate": 0, "smaller_pass": True} for name in ("sensor.recode", "actuator.recode")
    ]
    assert "they cancel" in cli("blame", "line", "--arm", "coordinated-mirror").out


FAULTS = {"sensor.delay.steps": 1, "sensor.noise.std": 0.08, "body.gain.factor": 1.3, "actuator.limit.max": 99}


@pytest.mark.slow
def test_the_shares_are_the_mean_over_every_order_and_their_intervals_cover():
    def values(seeds):
        subsets = [each for size in range(5) for each in itertools.combinations(FAULTS, size)]
        arms = {str(sorted(each)): {path: FAULTS[path] for path in each} for each in subsets}
        rate = dict(
            tracker(arms=arms, seeds=seeds, horizon=20, record="episodes").arms.select("arm", "autonomous_rate").rows()
        )
        orders = list(itertools.permutations(FAULTS))
        before = [[order[: order.index(path)] for order in orders] for path in FAULTS]
        return [
            np.mean([rate[str(sorted(each))] - rate[str(sorted([*each, path]))] for each in sets])
            for path, sets in zip(FAULTS, before, strict=True)
        ]

    found = situated.blame(tracker_study(arms={"rough": FAULTS}, seeds=80, horizon=20), "rough")
    assert found.table["shapley"].to_list() == pytest.approx(values(80))
    assert found.table["share"].sum() == pytest.approx(1)
    assert found["changes"][3]["shapley"] == 0
    for (low, high), truth in zip(found.table["interval"], values({"start": 100, "count": 5000}), strict=True):
        assert low < truth < high < low + 0.3


def test_changes_that_fail_only_together_are_the_smallest_set():
    arm = {"sensor.delay.steps": 2, "body.gain.factor": 1.5, "sensor.bias.offset": 0.01}
    found = situated.blame(tracker_study(arms={"both": arm}, horizon=100), "both")
    assert [each["changes"] for each in found["smallest_failing"]] == [["sensor.delay", "body.gain"]]
    assert found.table["share"].to_list() == pytest.approx([0.5, 0.5, 0])
    assert [each["kind"] for each in found["interactions"]] == ["compound", None, None]


@pytest.mark.slow
def test_beyond_eight_changes_orders_are_sampled():
    """The offsets add up, and the tracker fails once they pass 0.1: that takes the large one and any two others."""
    arm = {f"sensor.b{number}": {"kind": "bias", "offset": 0.085 if number == 0 else 0.01} for number in range(9)}
    found = situated.blame(tracker_study(arms={"many": arm}, horizon=12, record="episodes"), "many", orders=40)
    truths = [7 / 9] + [2 / 9 / 8] * 8
    assert found["orders"] == 40
    assert found.table["shapley"].sum() == pytest.approx(1)
    assert all(low <= truth <= high for (low, high), truth in zip(found.table["interval"], truths, strict=True))
    assert found["beyond_pairs"] == 1
    assert all("sensor.b0" in each["changes"] for each in found["smallest_failing"])


@pytest.mark.slow
def test_each_parameter_is_a_change_and_a_new_monitor_brings_its_operator():
    arm = {
        "body.scale": {"length": 0.1, "masscart": 1.1},
        "monitor.threshold": 9,
        "operator.command": 0,
        "sensor.noise.std": 0.01,
    }
    keys = {"world": "CartPole-v1", "controller": batched(balance_all), "success": "survive", "seeds": 3, "horizon": 20}
    found = situated.blame(tracker_study(stack={"sensor.noise.std": 0.01}, arms={"a": arm}, **keys), "a")
    assert found.table["change"].to_list() == ["body.scale.length", "body.scale.masscart", "monitor"]


def test_a_reference_that_fails_already_blames_no_set():
    found = situated.blame("tracker-gains", "sensor.delay.steps=1", controller="low-gain")
    assert found["loss"] < 0
    assert found["smallest_failing"] == []
    assert "reference itself fails" in found["warnings"][-1]
    with pytest.raises(situated.InputError, match="in 0 ways"):
        situated.blame("line", "canonical")


class Offset:
    def __init__(self, size):
        self.size = size

    def __call__(self, x):
        return x + self.size

    def __repr__(self):
        return "Offset()"


@pytest.mark.slow
def test_objects_that_look_alike_are_different_stages_and_a_change():
    stages = [{"sensor.own": {"kind": "python", "entry": Offset(size)}} for size in (0, 1)]
    study = tracker_study(stack=stages[0], arms={"off": stages[1] | {"actuator.gain.factor": 1.1}})
    assert situated.run(study).arms["autonomous_rate"].to_list() == [1, 0]
    parts = {each["change"]: each["shapley"] for each in situated.blame(study, "off")["changes"]}
    assert parts == {"sensor.own": 1, "actuator.gain": 0}


def test_sets_are_paired_even_if_the_studys_arms_are_not():
    arms = {"both": {"actuator.limit.max": 100, "sensor.delay.steps": 1}}
    study = tracker_study(stack={"sensor.noise.std": 0.15}, arms=arms, separate_draws=True, seeds=200)
    (idle,) = (each for each in situated.blame(study, "both")["changes"] if each["change"] == "actuator.limit")
    assert (idle["alone"], idle["shapley"]) == (0, 0)

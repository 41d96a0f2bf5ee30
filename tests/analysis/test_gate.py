"""`--fail-if worse` passes only what is shown to be within the margin."""

import pytest
from support import line, tracker, tracker_study

import situated

NOISY = {"stack": {"sensor.noise.std": 0.01}}
STOPPING = {
    "seeds": 1000,
    "stop_early": True,
    "horizon": 400,
    "success": {"kind": "final", "tolerance": 0.06},
    "stack": {"sensor.noise.std": 0.02},
    "require": [{"arm": "reference", "success_at_least": 0.95}],
}


def gain(value):
    return {"kind": "proportional", "gain": value}


def gate(first, second, **options):
    return situated.compare(first, against=second, fail_if="worse", **options)["gate"]


@pytest.mark.parametrize(("seeds", "verdict"), [(71, "inconclusive"), (72, "pass")])
def test_equal_runs_pass_once_they_rule_out_a_loss_of_five_points(seeds, verdict):
    """0.95 to the power of 72 is the first below 2.5%."""
    run = tracker(seeds=seeds, **NOISY)
    assert gate(run, run) == verdict


def test_many_arms_take_no_more_seeds_to_pass():
    run = tracker(seeds=72, sweep={"sensor.noise.std": [0.011, 0.012, 0.013]}, **NOISY)
    assert gate(run, run) == "pass"


@pytest.mark.parametrize("is_lost", [True, False])
def test_an_arm_that_one_run_lacks_keeps_it_from_passing(is_lost):
    runs = [tracker(arms={"late": {"sensor.delay.steps": 1}}), tracker()]
    assert gate(*(runs if is_lost else runs[::-1])) == "inconclusive"


@pytest.mark.slow
def test_an_exact_loss_is_held_against_the_margin():
    run = line(arms={"half": {"body.limit.min": 0}})
    gates = [run.compare("reference", "half", fail_if="worse", margin=margin)["gate"] for margin in (None, 0.5)]
    assert gates == ["fail", "pass"]


@pytest.mark.slow
def test_a_run_that_stopped_at_once_is_still_shown_to_be_worse():
    old, new = (tracker(controller=gain(value), **STOPPING) for value in (0.4, 1.97))
    assert gate(old, new) == "fail"


def test_runs_that_stopped_early_pass_a_margin_that_their_seeds_can_show():
    run = tracker(controller=gain(0.4), **STOPPING)
    assert [gate(run, run, margin=margin) for margin in (None, 0.1)] == ["inconclusive", "pass"]


def test_a_fault_that_never_began_passes_no_gate():
    run = tracker(arms={"pushed": {"environment.push": {"size": 5, "start": 100}}})
    assert run.compare("reference", "pushed", fail_if="worse")["gate"] == "inconclusive"


def scanned(folder, value, only):
    faults = {"shake": {"path": "sensor.noise.std", "from": 0, "to": 0.5}}
    study = tracker_study(controller=gain(value), horizon=20, scan=faults)
    return situated.scan(study, folder, only=only)


@pytest.mark.slow
def test_a_scan_that_lost_a_third_of_a_margin_does_not_pass_and_its_equal_does():
    """The margin goes as sqrt((2 - gain) / gain)."""
    old, same, new = (scanned(folder, value, ["shake"]) for folder, value in (("a", 0.4), ("b", 0.4), ("c", 0.75)))
    assert gate(old, same) == "pass"
    assert gate(old, new) != "pass"


@pytest.mark.slow
def test_a_fault_that_one_scan_lacks_keeps_it_from_passing():
    old, new = scanned("a", 0.4, ["sensor-delay", "actuator-delay"]), scanned("b", 0.4, ["sensor-delay"])
    assert gate(old, new) == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize(("margin", "verdict"), [(0.49, "fail"), (0.5, "pass"), (0.6, "pass")])
def test_a_rate_may_fall_by_the_margin_and_no_further(margin, verdict):
    """The second arm cannot move left, and so fails half of the tasks."""
    run = line(arms={"half": {"body.limit.min": 0}})
    comparison = run.compare("reference", "half", fail_if="worse", margin=margin)
    assert comparison["at_worst"] == pytest.approx(-0.5)
    assert comparison["gate"] == verdict


def scanned_exactly(folder, value, name="strong"):
    """Nothing is random, and the loop is stable up to a factor of about 2 / gain."""
    faults = {name: {"path": "actuator.gain.factor", "from": 1, "to": 8}}
    return situated.scan(tracker_study(controller=gain(value), scan=faults), folder, only=[name])


@pytest.mark.slow
def test_a_scan_may_lose_the_margins_share_and_no_more():
    old, new = scanned_exactly("old", 0.4), scanned_exactly("new", 0.5)
    old_reach, new_reach = (scan["faults"]["strong"]["last_pass"] - 1 for scan in (old, new))
    assert 0.7 < new_reach / old_reach < 0.8
    assert gate(old, new, margin=0.1) == "fail"
    assert gate(old, new, margin=0.4) == "pass"


@pytest.mark.slow
def test_a_fault_named_baseline_is_compared_as_any_other():
    scan = scanned_exactly("old", 0.4, name="baseline")
    comparison = situated.compare(scan, against=scan, fail_if="worse")
    assert comparison["gate"] == "pass"
    assert "For baseline, the first passed" in repr(comparison)

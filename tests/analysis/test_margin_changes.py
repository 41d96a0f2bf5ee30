"""Two scans, fault by fault. Each fault here is scanned from 10 to 30, and a fifth of a margin may be lost."""

import pytest
from made_up import MadeUp

from situated.analysis import gate
from situated.analysis.gate import Gate, NoEffect, NoMargins, UndecidedFaults, UnlikeFaults, judge_margins
from situated.analysis.margin_comparison import ScannedFault, ScannedMargins, Trial, compare_margins, differ_in_setup

RATES = {Trial("pass", 11, 50): 0.98}


def fault(last_pass=14, first_fail=15, **keys):
    defaults = {"path": "sensor.gain.factor", "others": {}, "unit": "x", "start": 10, "end": 30, "step": None}
    defaults |= {"has_effect": True, "rates": RATES}
    return ScannedFault(last_pass=last_pass, first_fail=first_fail, **defaults | keys)


def changes(old, new):
    return compare_margins(ScannedMargins("pass", old), ScannedMargins("pass", new), gate.DEFAULT_SCAN_MARGIN)


def change(old, new):
    return changes({"gain": old}, {"gain": new})["gain"]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ((14, 15), (15, 16), "better"),
        ((14, 15), (14, 16), "equivalent"),  # 4 is four fifths of the 5 that the old margin may reach
        ((14, 15), (13.9, 14.5), "undecided"),
        ((14, 15), (13, 14), "worse"),
        ((14, 15), (None, 11), "worse"),
        ((None, 15), (11, 12), "undecided"),
        ((14, 20), (15, None), "undecided"),
        ((30, None), (26, 27), "equivalent"),  # 16 is four fifths of the whole range
        ((30, None), (25, 26), "worse"),
    ],
)
@pytest.mark.parametrize("is_downward", [False, True])
def test_a_verdict_holds_wherever_the_margins_lie_between_pass_and_failure(old, new, verdict, is_downward):
    if is_downward:
        old, new = ([level and 20 - level for level in levels] for levels in (old, new))
    end = -10 if is_downward else 30
    assert change(fault(*old, end=end), fault(*new, end=end)).verdict == verdict


def test_a_margin_in_whole_steps_cannot_lie_between_them():
    assert change(fault(15, 16, step=1), fault(14, 15, step=1)).verdict == "equivalent"  # 4 of exactly 5


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        (fault(10.5, 20), "equivalent"),
        (fault(10.5, 20, rates={Trial("pass", 11, 50): 0.96}), "undecided"),
        (fault(10.5, 20, rates={Trial("pass", 11, 60): 1.0}), "undecided"),
        (fault(10.4, 20), "undecided"),
        (fault(10.5, 19), "undecided"),
    ],
)
def test_a_wide_edge_is_equivalent_only_to_the_same_trials_going_no_worse(new, verdict):
    assert change(fault(10.5, 20), new).verdict == verdict


@pytest.mark.parametrize(("step", "verdict"), [(None, "undecided"), (2, "equivalent")])
def test_a_pass_at_the_start_alone_measures_only_a_fault_with_steps(step, verdict):
    assert change(fault(10, 20, step=step), fault(10, 20, step=step)).verdict == verdict


@pytest.mark.parametrize("keys", [{"path": "sensor.bias.offset"}, {"others": {"start": 3}}, {"start": 9}, {"end": 0}])
def test_faults_that_are_defined_differently_are_not_compared(keys):
    assert judge_margins(changes({"gain": fault()}, {"gain": fault(**keys)})).doubts == [UnlikeFaults(["gain"])]


def test_faults_that_one_scan_lacks_are_doubts():
    found = changes({"both": fault(), "old": fault()}, {"both": fault(), "new": fault()})
    assert judge_margins(found) == Gate("inconclusive", [UnlikeFaults(["old", "new"])])


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (fault(), Gate("pass")),
        (fault(13, 14), Gate("fail")),
        (fault(13, 15), Gate("inconclusive", [UndecidedFaults(["gain"])])),
    ],
)
def test_a_gate_follows_its_worst_fault(new, expected):
    assert judge_margins(changes({"same": fault(), "gain": fault()}, {"same": fault(), "gain": new})) == expected


def test_scans_in_which_nothing_had_an_effect_pass_no_gate():
    idle = {"gain": fault(30, None, has_effect=False)}
    assert judge_margins(changes(idle, idle)).doubts == [NoEffect()]


@pytest.mark.parametrize(
    ("old", "new", "verdict", "passes", "expected"),
    [
        ("pass", "fail", "worse", [True, False], Gate("fail")),
        ("fail", "pass", "better", [False, True], Gate("pass")),
        ("fail", "fail", "undecided", [False, False], Gate("inconclusive", [NoMargins()])),
        ("pass", "inconclusive", "undecided", [True, False], Gate("inconclusive", [NoMargins()])),
        ("inconclusive", "pass", "undecided", [False, True], Gate("inconclusive", [NoMargins()])),
    ],
)
def test_baselines_stand_in_for_margins_unless_both_pass(old, new, verdict, passes, expected):
    found = compare_margins(ScannedMargins(old, {}), ScannedMargins(new, {}), 0.2)
    assert found["baseline"].verdict == verdict
    assert found["baseline"].passes == passes
    assert found["baseline"].is_compared == (expected.verdict != "inconclusive")
    assert judge_margins(found) == expected


@pytest.mark.parametrize(("world", "differs"), [({}, False), ({"mass": 2}, True)])
def test_scans_of_other_worlds_differ_in_their_setup(world, differs):
    assert differ_in_setup(MadeUp("w"), MadeUp("w", study={"world": world})) == differs


def test_an_estimate_is_no_pass():
    estimated = fault(None, 15, estimate=14.9)
    assert change(estimated, estimated).verdict == "undecided"


def test_a_first_failure_beside_an_estimate_can_be_worse():
    assert change(fault(14, 15), fault(None, 13, estimate=12)).verdict == "worse"


def weak_scan(loss=0.1, rate=0.8):
    return ScannedMargins("fail", {"gain": fault()}, loss=loss, reference_rate=rate)


@pytest.mark.parametrize("new", [weak_scan(loss=0.2), ScannedMargins("pass", {"gain": fault()})])
def test_margins_under_different_standards_are_not_compared(new):
    assert judge_margins(compare_margins(weak_scan(), new, 0.2)).doubts == [NoMargins()]


@pytest.mark.parametrize(("rate", "verdict"), [(0.8, "equivalent"), (0.5, "undecided")])
def test_a_loss_from_a_lower_rate_keeps_no_margin(rate, verdict):
    assert compare_margins(weak_scan(), weak_scan(rate=rate), 0.2)["gain"].verdict == verdict

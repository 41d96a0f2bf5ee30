"""What a scan says of each fault beyond its edges: whether it is proved, its expected level, and how it fails."""

import numpy as np
import pytest
from scipy.optimize import brentq
from simulated_lines import probit
from simulated_scans import Truth, always, cliff, fault_line, never, simulate_margin, simulate_scan

from situated.search.standard import CHEAP

HEADROOMS = {"g": 27, "a": 0.5, "f": 16, "b": 1.4, "e": 8, "c": 3, "d": 5}


def scan_seven(is_random=always, **keys):
    truths = [
        Truth(fault_line(name, expected=0.02), probit(0.02 * headroom, 0.03), is_random=is_random)
        for name, headroom in HEADROOMS.items()
    ]
    return simulate_scan(truths, is_random=bool(is_random(0)), **keys).faults


def list_proved(faults):
    return "".join(sorted(name for name, fault in faults.items() if fault.last_pass is not None))


@pytest.fixture(scope="module")
def seven():
    return scan_seven()


def test_where_episodes_are_dear_the_five_weakest_are_proved(seven):
    assert list_proved(seven) == "abcde"


@pytest.mark.parametrize(
    ("keys", "proved"),
    [({"proves_all": True}, "abcdefg"), ({"effort": CHEAP}, "abcdefg"), ({"is_random": never}, "abcdefg")],
)
def test_a_fault_is_also_proved_if_it_is_asked_for_or_cheap_or_exact(keys, proved):
    assert list_proved(scan_seven(**keys)) == proved


def test_an_estimate_is_near_the_edge(seven):
    estimates = {name: fault.estimate / 0.02 for name, fault in seven.items()}
    assert estimates == pytest.approx(HEADROOMS, rel=0.3)


def test_an_estimated_fault_still_has_its_first_failure(seven):
    assert 27 * 0.02 < seven["g"].first_fail <= 1


def test_headroom_is_from_the_last_pass_or_else_from_the_estimate(seven):
    assert seven["c"].headroom == pytest.approx(seven["c"].last_pass / 0.02)
    assert seven["g"].headroom == pytest.approx(seven["g"].estimate / 0.02)


def test_an_expected_level_that_is_far_inside_an_estimate_is_not_called_a_pass(seven):
    assert [seven[name].at_expected for name in "abcg"] == ["fail", "pass", "pass", None]


def test_an_expected_level_that_is_in_doubt_is_tested_although_its_fault_is_only_estimated():
    weaker = [Truth(fault_line(name, expected=0.5), cliff(0.1)) for name in "abcde"]
    doubtful = Truth(fault_line("doubtful", expected=0.3), cliff(0.45))
    fault = simulate_scan([*weaker, doubtful]).faults["doubtful"]
    assert (fault.last_pass, fault.at_expected) == (None, "pass")


@pytest.mark.parametrize("is_random", [always, never])
@pytest.mark.parametrize(
    ("line", "edge", "verdict"),
    [
        (fault_line("none"), 0.5, None),
        (fault_line("inside", expected=0.123456), 0.123457, "pass"),
        (fault_line("outside", expected=0.123456), 0.123455, "fail"),
        (fault_line("long", 1, 2, expected=1 + 1 / 30), 1.03334, "pass"),
        (fault_line("long-outside", 1, 2, expected=1 + 2 / 30), 1.06666, "fail"),
        (fault_line("at-the-end", last=2 / 3, expected=2 / 3), 1, "pass"),
        (fault_line("beyond-the-end", expected=2), 3, "pass"),
        (fault_line("beyond-and-outside", expected=2), 1.5, "fail"),
        (fault_line("next-step-passes", last=8, step=1, expected=2.5), 3, "pass"),
        (fault_line("next-step-fails", last=8, step=1, expected=2.5), 2, "inconclusive"),
        (fault_line("last-step-fails", last=8, step=1, expected=2.5), 1, "fail"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_verdict_at_the_expected_level(line, edge, verdict, is_random):
    assert simulate_margin(line, cliff(edge), is_random=is_random).at_expected == verdict


def test_an_expected_level_whose_rate_is_the_figure_is_undecided():
    assert simulate_margin(fault_line("fault", expected=0.2), probit(0.2, 0.3)).at_expected == "inconclusive"


@pytest.mark.parametrize(("upright", "way"), [(cliff(0.2), "terminated"), (cliff(0.7), "miss"), (always, "miss")])
def test_a_fault_fails_in_the_way_that_it_does_at_its_first_failure(upright, way):
    assert simulate_margin(fault_line("fault"), cliff(0.2), upright=upright).fails_by == way


@pytest.mark.parametrize("is_random", [always, never])
def test_a_robot_falls_further_out_than_it_misses(is_random):
    margin = simulate_margin(fault_line("push"), cliff(0.1), upright=cliff(0.6), is_random=is_random, can_fall=True)
    assert margin.falls_at == pytest.approx(0.6, rel=0.2)


@pytest.mark.parametrize(("upright", "can_fall"), [(always, True), (cliff(0.6), False)])
def test_what_never_falls_has_no_level_for_that(upright, can_fall):
    assert simulate_margin(fault_line("push"), cliff(0.1), upright=upright, can_fall=can_fall).falls_at is None


def test_the_falls_of_the_reference_count_towards_the_half_that_fall():
    kept = probit(0.1, 0.5)
    half_fall = brentq(lambda level: 0.65 * kept(level) - 0.5, 0.01, 1)
    keys = {"reference_rate": 0.65, "upright_rate": 0.65, "loss": 0.1, "effort": CHEAP, "can_fall": True}
    assert simulate_margin(fault_line("push"), kept, upright=kept, **keys).falls_at == pytest.approx(half_fall, rel=0.2)


OWN = fault_line("own", is_built_in=False)


@pytest.mark.parametrize("is_random", [always, never, lambda value: value > 0], ids=["random", "exact", "exact start"])
def test_a_fault_that_fails_at_its_start_passes_nowhere(is_random):
    margin = simulate_margin(OWN, lambda value: float(value > 0), is_random=is_random)
    assert (margin.last_pass, margin.estimate, margin.first_fail) == (None, None, 0)


def test_a_start_that_is_the_reference_passes_as_that_does():
    assert simulate_margin(OWN, cliff(0)).last_pass == 0


def test_a_start_that_only_seldom_differs_from_the_reference_is_no_pass():
    draws = np.random.default_rng(0)
    assert (np.random.default_rng(0).random(2) < 0.85).all(), "the first look must see no difference"
    assert simulate_margin(OWN, lambda value: 0.85 * (value == 0), draws).last_pass is None

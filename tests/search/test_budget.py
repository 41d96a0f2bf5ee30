"""The service ranges, and the largest multiple of them that passes."""

import numpy as np
import pytest
from simulated_lines import probit
from simulated_scans import Truth, always, cliff, fault_line, mean_rate, most_errors, simulate_scan

from situated.search.ranges import find_service_level, gather_ranges
from situated.search.standard import CHEAP, DEAR


def gather(*lines):
    return gather_ranges({line.name: line for line in lines}, {})


def gain(name, last, expected, **keys):
    return fault_line(name, 1, last, path="actuator.gain.factor", expected=expected, **keys)


@pytest.mark.parametrize(
    ("line", "levels"),
    [
        (fault_line("up", expected=0.3), [0.15, 0.3, 0.6, 1]),
        (fault_line("down", 1, 0.1, expected=0.8), [0.9, 0.8, 0.6, 0.2]),
        (fault_line("beyond", expected=1.6), [0.8, 1.6, 1.6, 1.6]),
        (fault_line("steps", last=100, step=20, expected=20), [0, 20, 40, 80]),
        (fault_line("between", last=110, step=20, expected=25), [20, 40, 80, 100]),
        (fault_line("long", last=2 / 3, expected=1 / 3), [0.1666666666, 0.3333333333, 0.6666666666, 2 / 3]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_multiple_of_a_range_stops_at_the_end_of_its_fault(line, levels):
    assert [find_service_level(line, multiple) for multiple in (0.5, 1, 2, 4)] == pytest.approx(levels)


def test_two_sides_make_one_range():
    ranges = gather(gain("low", 0, 0.9), gain("high", 3, 1.2))
    assert ranges.changes() == {"actuator.gain.factor": {"uniform": [0.9, 1.2]}}
    assert ranges.changes(2) == {"actuator.gain.factor": {"uniform": [0.8, 1.4]}}


def test_leaving_out_a_fault_holds_it_at_its_start_and_draws_the_others():
    changes = gather(gain("high", 3, 1.2), fault_line("other", expected=0.5)).changes_without("high")
    assert changes == {"actuator.gain.factor": 1, "actuator.other.level": {"uniform": [0, 0.5]}}


def test_a_fault_without_an_expected_level_is_not_drawn():
    ranges = gather(fault_line("unknown"))
    assert (ranges.changes(), ranges.without, ranges.left_out) == ({}, ["unknown"], {})


@pytest.mark.parametrize("rival", [gain("rival", 4, 2), gain("rival", 0, 0.5, **{"with": {"channels": [0]}})])
def test_a_second_fault_that_sets_a_stage_in_another_way_is_left_out(rival):
    assert list(gather(gain("high", 3, 1.2), rival).left_out) == ["rival"]


def test_a_rule_of_thumb_gives_way_to_the_studys_own_level():
    ranges = gather(gain("built-in", 3, 1.2, reason="a fifth"), gain("mine", 3, 1.05))
    assert ranges.changes() == {"actuator.gain.factor": {"uniform": [1, 1.05]}}


def find_budget(rate, expected, draws=None, **keys):
    return simulate_scan([Truth(fault_line("fault", expected=expected), rate)], draws, serves=True, **keys).budget


@pytest.mark.parametrize(
    ("true_share", "effort", "least"), [(0.4, DEAR, 0.4), (2.5, CHEAP, 0.85)], ids=["dear", "cheap"]
)
def test_the_budget_is_a_little_short_of_the_true_one(true_share, effort, least):
    """Levels up to 0.19 succeed, so a range passes if it ends at 0.2 or before."""
    budget = find_budget(cliff(0.19), 0.2 / true_share, effort=effort)
    assert least * true_share <= budget.share <= true_share < budget.first_fail


def test_the_budget_holds_the_ranges_at_its_share():
    budget = find_budget(cliff(0.19), 0.1)
    end = pytest.approx(0.1 * budget.share)
    assert (budget.values, budget.changes) == ({"fault": end}, {"actuator.fault.level": {"uniform": [0, end]}})


def test_the_budget_goes_no_further_than_four_times():
    assert find_budget(always, 0.1).share == 4


def test_without_a_multiple_that_passes_the_budget_is_nothing():
    assert find_budget(cliff(0), 0.1).share == 0


def test_under_a_loss_the_budget_keeps_that_share_of_the_references_rate():
    """A range loses a tenth if it ends at 0.2."""
    assert 1.5 < find_budget(cliff(0.18), 0.1, reference_rate=0.6, loss=0.1, effort=CHEAP).share <= 2


@pytest.mark.slow
def test_a_budget_is_seldom_false_where_the_service_just_fails():
    rate = probit(0.2, 0.3)
    assert 0.94 < mean_rate(rate, 0, 0.282) < 0.95
    draws = np.random.default_rng(0)
    shares = [find_budget(rate, 0.282, draws).share for _ in range(12)]
    assert sum(mean_rate(rate, 0, 0.282 * share) < 0.95 for share in shares) <= most_errors(12)
    assert np.median(shares) > 0.4

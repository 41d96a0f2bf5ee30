"""The pieces of a calibration, on numbers that can be followed by eye."""

import math

import numpy as np
import polars as pl
import pytest
from written_episodes import WON, declaring, holding, row_of

from situated import InputError
from situated.analysis import calibration


def test_nineteen_episodes_are_just_enough_to_promise_one_in_twenty():
    calibration.check_enough_episodes(0.05, seeds=19, per_seed=1, tasks=1)


@pytest.mark.parametrize(("per_seed", "words"), [(2, "18 episodes cannot"), (1, "9 seeds, which the tasks share")])
def test_a_refusal_counts_the_independent_observations(per_seed, words):
    with pytest.raises(InputError, match=words):
        calibration.check_enough_episodes(0.05, seeds=9, per_seed=per_seed, tasks=2)


def transitions(*lengths, spoil=0.0):
    """Step t of episode e reads 100 e + t, and sends the negative of that."""
    rows = [
        {"step": step, "observed": [0.0, 100.0 * episode + step + spoil], "sent": [-100.0 * episode - step]}
        for episode, length in enumerate(lengths)
        for step in range(length)
    ]
    return calibration.gather_transitions(pl.DataFrame(rows), "observed", [1])


def test_each_step_is_paired_with_the_next_of_its_own_episode():
    expected = [[reading, -reading, reading + 1] for reading in (*range(8), *range(100, 107))]
    assert np.hstack(transitions(9, 8)).tolist() == expected


@pytest.mark.parametrize(("lengths", "spoil"), [((9, 7), 0.0), ((9, 8), math.nan)])
def test_a_fit_of_three_coefficients_needs_fifteen_finite_pairs(lengths, spoil):
    with pytest.raises(InputError, match="too few or too short"):
        transitions(*lengths, spoil=spoil)


def test_the_peaks_are_those_of_the_reference():
    peaks = {"reference": [1.0, 2.0], "pushed": [8.0, 9.0]}
    evidence = holding({arm: [WON | {"peak_score": peak} for peak in each] for arm, each in peaks.items()})
    assert calibration.gather_peaks(evidence, "c").tolist() == [1, 2]


def test_the_rank_is_exact_where_floats_would_round_it_up():
    """In floats, 100 * 0.55 is a little over 55."""
    together = calibration.count_tasks_together(declaring())
    assert calibration.choose_threshold(np.arange(99.0), 0.45, together).rank == 55


def test_a_usable_threshold_is_finite_and_not_negative():
    assert list(filter(calibration.is_usable, [-0.1, 0, 0.5, math.inf, math.nan])) == [0, 0.5]


def test_the_curve_has_the_order_statistic_for_each_share_and_goes_on_above_the_largest_peak():
    curve = calibration.choose_curve_thresholds(np.arange(1.0, 1000), 0.1, 1)
    ranked = {500: 0.5, 800: 0.2, 900: 0.1, 950: 0.05, 990: 0.01, 999: 0.001}
    assert curve == ranked | {1498: None, 2498: None}  # 1.5 and 2.5 times 999, to four figures


def test_a_nuisance_rate_is_a_share_of_the_episodes():
    assert calibration._count_nuisance(row_of(episodes=8, with_nuisance=2), None).rate == 0.25

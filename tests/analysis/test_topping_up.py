"""Seeds that are added to a finished run do not raise its chance of a false verdict."""

from bisect import bisect_left

import gymnasium
import numpy as np
import pytest
from scipy import stats
from support import tracker, tracker_study

import situated
from situated.analysis.stats.contrasts import Contrast, Sample
from situated.analysis.stats.goals import Goal, Scores
from situated.analysis.stats.mean_tests import FixedTest
from situated.analysis.stats.repeated_looks import estimate_after_topping_up

FIGURE = 0.95
LEVEL = 0.05
REQUIRED = [{"arm": "reference", "success_at_least": FIGURE}]


def scores(outcomes, first_count):
    outcomes = np.asarray(outcomes, np.float64)
    return Scores(
        outcomes, outcomes, np.ones(len(outcomes)), np.arange(len(outcomes)) < first_count, Goal(FIGURE), True
    )


def passes(outcomes, first_count):
    return FixedTest(LEVEL).decide(scores(outcomes, first_count)).bounds[0] >= FIGURE


def chance_of_ever_passing(first_count, most):
    """Exactly, at a true rate right at the figure, for someone who looks after every further seed."""
    failures = np.arange(most // 20)

    def fewest_later(lost):
        # The failures come first, and at least one is in the first run, so that only a later look can pass.
        counts = range(first_count + 1, most + 1)
        return counts.start + bisect_left(counts, True, key=lambda count: passes(np.arange(count) >= lost, first_count))

    needed = np.array([fewest_later(lost) for lost in failures])
    running = stats.binom.pmf(failures, first_count, 1 - FIGURE)
    is_passed = np.array([passes(np.arange(first_count) >= lost, first_count) for lost in failures])
    chance = 0.0
    for count in range(first_count, most + 1):
        is_passed = is_passed if count == first_count else needed <= count
        chance += running[is_passed].sum()
        running[is_passed] = 0
        running = FIGURE * running + (1 - FIGURE) * np.append(0, running[:-1])
    return chance


@pytest.mark.slow
@pytest.mark.parametrize("first_count", [10, 58, 59, 124, 300])
def test_looking_after_every_added_seed_passes_falsely_no_more_often_than_the_level(first_count):
    assert 0.02 < chance_of_ever_passing(first_count, 700) <= LEVEL


def test_more_successes_do_not_take_back_a_pass():
    assert passes(np.ones(60), 59)


def test_later_failures_do_take_back_a_pass():
    assert not passes(np.arange(100) < 90, 59)


@pytest.mark.slow
def test_topping_up_as_advised_settles_it_at_least_about_four_times_in_five():
    first = np.arange(100) >= 2
    total = int(np.ceil(FixedTest(LEVEL).observations_needed(scores(first, 100)).by_topping_up))
    added = np.random.default_rng(0).random((200, total - 100)) < 0.98
    assert 0.75 <= np.mean([passes(np.append(first, more), 100) for more in added]) < 0.97


def test_the_seeds_that_a_perfect_run_is_told_to_add_are_just_enough():
    def requirement(seeds):
        return tracker("out", seeds=seeds, stack={"sensor.noise.std": 0.01}, require=REQUIRED).requirements[0]

    advised = requirement(20)["seeds_to_top_up"]
    assert [requirement(seeds)["verdict"] for seeds in (advised - 1, advised)] == ["inconclusive", "pass"]


def test_the_first_run_is_known_wherever_its_seeds_lie_among_the_later_ones():
    def run(seeds):
        keys = {"seeds": seeds, "stack": {"sensor.noise.std": 0.01}, "require": REQUIRED}
        return tracker("out", **keys).requirements[0]["verdict"]

    assert [run({"start": 5, "count": 59}), run(70)] == ["pass", "pass"]


def differences_found(first, second, sizes):
    def at(growth, tail, size):
        count = min(size, int(sizes[0] * min(growth, size)))
        sample = Sample(np.zeros(count, int), np.arange(count))
        return Contrast(sample, sample).means(first[:count], second[:count], tail)

    return [
        estimate_after_topping_up(
            lambda growth, tail, size=size: at(growth, tail, size), size / sizes[0], 0.025
        ).p_value
        <= LEVEL
        for size in sizes
    ]


@pytest.mark.slow
def test_equal_means_are_told_apart_no_more_often_for_being_topped_up():
    draws = np.random.default_rng(2).normal(size=(1000, 2, 640))
    found = np.array([differences_found(*sides, (20, 40, 80, 160, 320, 640)) for sides in draws])
    assert found.any(axis=1).sum() <= found[:, 0].sum() + 4


class Unlucky:
    """It loses its way on seeds 30 to 36, if its reading is biased."""

    def __call__(self, reading):
        return int(30 < reading[0] < 37 and reading[0] % 1 > 0)


class Steered(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.reading = np.array([float(seed)])
        return self.reading, {}

    def step(self, action):
        return self.reading, 0.0, bool(action), False, {}


def unlucky(seeds):
    arms = {"biased": {"sensor.bias.offset": 0.5}}
    return situated.Study(world=Steered, controller=Unlucky, success="survive", horizon=2, seeds=seeds, arms=arms)


@pytest.mark.slow
def test_a_comparison_that_only_the_added_seeds_tip_over_stays_undecided():
    situated.run(unlucky(20), "out")
    runs = situated.run(unlucky(40)), situated.run(unlucky(40), "out")
    assert [run.compare("reference", "biased")["verdict"] for run in runs] == ["worse", "undecided"]


def test_a_loss_that_only_the_added_seeds_show_is_not_shared_out():
    situated.blame(unlucky(20), "biased", "out")
    answers = situated.blame(unlucky(40), "biased"), situated.blame(unlucky(40), "biased", "out")
    assert [answer["changes"][0]["share"] for answer in answers] == [1, None]


def test_a_gate_can_pass_once_seeds_are_added():
    gates = [
        tracker("out", seeds=seeds, stack={"sensor.noise.std": 0.01}, arms={"b": {"sensor.noise.std": 0.011}}).compare(
            "reference", "b", fail_if="worse"
        )["gate"]
        for seeds in (20, 200)
    ]
    assert gates == ["inconclusive", "pass"]


@pytest.mark.slow
def test_a_scan_that_is_given_more_seeds_has_only_a_spare_chance_of_error():
    def scan(seeds):
        return situated.scan(tracker_study(seeds=seeds, horizon=20), "out", only=["sensor-noise"])

    levels = [scan(seeds)["level"] for seeds in (2000, 2000, 2500, 2500)]
    assert levels == pytest.approx([0.05, 0.05, 0.001 / 6, 0.001 / 6])
    assert situated.verify("out")["ok"]

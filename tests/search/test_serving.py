"""The verdict and the interval of a service, and the run of a reference, on outcomes with a known rate."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, binomtest
from simulated_lines import outcomes_of
from simulated_scans import most_errors

from situated.analysis.scans.rate_tests import SequentialTest
from situated.search.reference import run_reference
from situated.search.service import plan_stops, serve
from situated.search.standard import CHEAP, DEAR

EFFORTS = [pytest.param(DEAR, id="dear"), pytest.param(CHEAP, id="cheap")]
TEST = SequentialTest(figure=0.95, level=0.05)


def draw(rate, seed=0):
    return np.random.default_rng(seed).random(3000) < rate


def serve_on(won, effort=DEAR, *, at_least=0.95, level=0.05, announce=lambda *_: None, **keys):
    return serve(lambda count: outcomes_of(won[..., :count], **keys), at_least, level, effort, announce)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(
    ("rate", "at_least", "verdict"),
    [
        (1, 0.95, "pass"),
        (0.7, 0.95, "fail"),
        (0, 0.95, "fail"),
        (0.7, 0.5, "pass"),
        (0.3, 0.5, "fail"),
        (0.1, 0, "pass"),
        (1, 1, "inconclusive"),
        (0.97, 1, "fail"),
    ],
)
def test_a_plain_rate_gets_its_verdict(rate, at_least, verdict, effort):
    assert serve_on(draw(rate), effort, at_least=at_least).verdict == verdict


def test_a_rate_that_is_the_figure_takes_every_seed_and_is_undecided():
    served = serve_on(np.arange(3000) % 20 != 10)
    assert served.verdict == "inconclusive"
    assert served.counts.episodes >= DEAR.cap


@pytest.mark.parametrize(
    ("first", "later_rate"), [(np.ones(150), 0.93), (np.zeros(8), 0.99)], ids=["a lucky start", "an unlucky one"]
)
def test_a_verdict_that_the_rate_of_all_its_episodes_belies_is_withheld(first, later_rate):
    assert serve_on(np.append(first, draw(later_rate)), CHEAP).verdict == "inconclusive"


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("level", [0.5, 0.05, 1e-9])
def test_the_places_where_it_may_stop_share_one_chance_of_missing(level, effort):
    assert sum(plan_stops(replace(TEST, level=level), level, effort).values()) == pytest.approx(level)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("rate", [0, 0.5, 0.9, 1])
def test_the_interval_is_clopper_and_pearsons_at_the_level_of_its_stop(rate, effort):
    served = serve_on(draw(rate), effort)
    level = plan_stops(served.test, 0.05, effort)[served.counts.episodes]
    exact = binomtest(served.counts.successes, served.counts.episodes).proportion_ci(1 - level)
    assert served.counts.interval == pytest.approx(list(exact))


@pytest.mark.parametrize("level", [0.5, 0.05, 1e-9])
@pytest.mark.parametrize("at_least", [0.5, 0.95])
@pytest.mark.parametrize("tasks", [1, 3])
def test_the_interval_is_at_most_a_fifth_wide_where_it_is_widest(tasks, at_least, level):
    """The tasks of a seed go alike, so they are worth no more than one."""
    low, high = serve_on(np.tile(np.arange(3000) % 2, (tasks, 1)), at_least=at_least, level=level).counts.interval
    assert high - low <= 0.2


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.6, 0.949])
def test_the_interval_seldom_misses_and_a_rate_under_the_figure_seldom_passes(rate):
    services = [serve_on(draw(rate, seed)) for seed in range(120)]
    misses = sum(not served.counts.interval[0] <= rate <= served.counts.interval[1] for served in services)
    assert misses <= most_errors(120)
    assert sum(served.verdict == "pass" for served in services) <= most_errors(120)


def test_an_unbroken_run_passes_no_sooner_than_chance_allows():
    episodes = serve_on(draw(1)).counts.episodes
    assert 0.001 < binom.pmf(episodes, episodes, 0.95) <= 0.05


def test_a_plain_failure_is_announced_once_and_before_the_interval_is_narrow():
    announced = []
    served = serve_on(draw(0.5), announce=lambda verdict, outcomes: announced.append((verdict, len(outcomes))))
    ((verdict, seeds),) = announced
    assert verdict == "fail"
    assert seeds < served.counts.episodes / 2


def test_falls_are_counted_apart_from_misses():
    ways = np.resize(["", "terminated", "miss", "miss"], 3000)
    counts = serve(lambda n: outcomes_of(ways[:n] == "", ways=ways[:n]), 0.95, 0.05, CHEAP, lambda *_: None).counts
    assert counts.terminated == CHEAP.cap / 4
    assert list(counts.failed_by.items()) == [("miss", CHEAP.cap / 2), ("terminated", CHEAP.cap / 4)]


def test_episodes_that_could_not_be_scored_may_have_gone_either_way():
    def run(count):
        won = np.arange(count) % 5 != 0
        return replace(outcomes_of(won), is_open=~won[None])

    served = serve(run, 0.95, 0.05, CHEAP, lambda *_: None)
    assert served.verdict == "inconclusive"
    assert served.counts.interval == pytest.approx([0.78, 1], abs=0.005)


def test_a_verdict_is_taken_back_if_the_episodes_turn_out_to_be_a_replay():
    def run(count):
        traces = np.arange(count, dtype=np.uint64)[None] % 50
        return replace(outcomes_of(np.arange(count) % 2), traces=traces, may_replay=True)

    assert serve(run, 0.95, 0.05, DEAR, lambda *_: None).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("won", "is_random", "verdict", "fewest", "most"),
    [
        (draw(1), False, "pass", 2, 10),
        (draw(0), False, "fail", 2, 10),
        (draw(0), True, "fail", 14, 20),  # That many failures show a rate of under a fifth.
        (draw(1), True, "pass", 59, 100),
        (draw(0.6), True, "fail", 40, 100),
        (np.arange(3000) % 20 != 10, True, "inconclusive", DEAR.cap, DEAR.cap),
    ],
)
def test_a_reference_gets_about_the_seeds_that_its_verdict_needs(won, is_random, verdict, fewest, most):
    outcomes = run_reference(lambda count: outcomes_of(won[:count], is_random=is_random), TEST, DEAR)
    assert TEST.decide(outcomes.look) == verdict
    assert fewest <= len(outcomes) <= most

"""The last pass and the first failure of one line, against its true curve."""

from dataclasses import replace

import numpy as np
import pytest
from simulated_lines import SimulatedLine, gaussian_noise, outcomes_of, probit, search_line, second_way
from simulated_scans import always, cliff, fault_line, most_errors, never, simulate_margin

from situated.analysis.scans.criterion import Criterion, Trial
from situated.analysis.scans.edges import from_stretches
from situated.analysis.scans.rate_tests import SequentialTest
from situated.search.standard import CHEAP, DEAR

EDGE = 0.2
LINE = fault_line("fault")
EFFORTS = [pytest.param(DEAR, id="dear"), pytest.param(CHEAP, id="cheap")]


def barely_failing(edge):
    """The hardest curve to be right about: from the edge to four times that, the rate is just under the figure."""
    return lambda value: 1.0 if value <= edge else 0.949 if value <= 4 * edge else 0.0


@pytest.fixture(scope="module")
def margins(request):
    """Many searches of one curve."""
    rate, effort, count = request.param
    draws = np.random.default_rng(0)
    return [simulate_margin(LINE, rate, draws, effort=effort) for _ in range(count)]


def searches(name, rate, effort, count, *rest):
    marks = pytest.mark.slow if count > 4 else ()
    return pytest.param((rate, effort, count), *rest, id=name, marks=marks)


STEEP = ("steep", probit(EDGE, 0.05), DEAR, 4)
NOISE = ("noise", gaussian_noise(EDGE), DEAR, 12)
CHEAP_NOISE = ("cheap noise", gaussian_noise(EDGE), CHEAP, 6)
SECOND_WAY = ("second way", second_way(EDGE), DEAR, 12)
BARELY = ("barely failing", barely_failing(EDGE), DEAR, 20)


@pytest.mark.parametrize(
    ("margins", "least_median"),
    [searches(*STEEP, 0.85), searches(*NOISE, 0.45), searches(*CHEAP_NOISE, 0.75), searches(*SECOND_WAY, 0.5)],
    indirect=["margins"],
    scope="module",
)
class TestManySearches:
    def test_a_last_pass_is_seldom_false(self, margins, least_median):
        assert sum(margin.last_pass > EDGE for margin in margins) <= most_errors(len(margins))

    def test_a_first_failure_is_seldom_false(self, margins, least_median):
        assert sum(margin.first_fail <= EDGE for margin in margins) <= most_errors(len(margins))

    def test_a_last_pass_is_not_far_short(self, margins, least_median):
        assert np.median([margin.last_pass for margin in margins]) >= least_median * EDGE

    def test_a_last_pass_is_found_before_the_first_failure(self, margins, least_median):
        assert all(0 < margin.last_pass < margin.first_fail for margin in margins)

    def test_no_claim_rests_on_a_seed_that_chose_its_level(self, margins, least_median):
        for margin in margins:
            edge = margin.edge
            looked_at = {seed for probe in edge.probes for seed in from_stretches(probe.on)}
            attempts = [*edge.confirmation.passes, *edge.confirmation.failures]
            tested = [seed for attempt in attempts for seed in from_stretches(attempt.on)]
            assert len(set(tested) - looked_at) == len(tested)

    def test_the_attempts_that_missed_and_the_next_share_one_chance_of_error(self, margins, least_median):
        for margin in margins:
            spent = 0
            for attempt in margin.edge.confirmation.passes:
                assert spent + attempt.level <= 0.05
                spent += attempt.level * (attempt.verdict != "pass")


@pytest.mark.parametrize("margins", [searches(*BARELY)], indirect=True)
def test_a_rate_that_is_just_under_the_figure_seldom_passes(margins):
    assert sum(margin.last_pass > EDGE for margin in margins) <= most_errors(len(margins))


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("edge", [0.9, EDGE, 3e-4])
def test_an_exact_edge_is_found_to_a_hundredth(edge, effort):
    margin = simulate_margin(LINE, cliff(edge), is_random=never, effort=effort)
    assert margin.last_pass <= edge < margin.first_fail <= 1.015 * margin.last_pass


@pytest.mark.parametrize("is_random", [always, never])
@pytest.mark.parametrize(
    ("first", "last", "passing", "edges"),
    [
        (0, 1, [0], (0, 1)),
        (0, 1, [0, 1], (1, None)),
        (0, 2, [0, 1], (1, 2)),
        (0, 2.5, [0, 1, 2], (2, None)),
        (0, 12, range(6), (5, 6)),
        (8, 0, range(3, 9), (3, 2)),
    ],
)
def test_a_cliff_in_whole_steps_is_found_to_the_step(first, last, passing, edges, is_random):
    line = fault_line("delay", first, last, step=1)
    margin = simulate_margin(line, lambda steps: float(steps in passing), is_random=is_random, effort=CHEAP)
    assert (margin.last_pass, margin.first_fail) == edges


def test_a_range_may_run_downwards():
    rate = probit(0.3, 0.05)
    margin = simulate_margin(fault_line("grip", 1, 0), lambda grip: rate(1 - grip))
    assert 0.5 < margin.first_fail < 0.7 <= margin.last_pass < 0.8


def test_a_tiny_edge_is_found():
    margin = simulate_margin(LINE, probit(1e-4, 0.1))
    assert 3e-5 < margin.last_pass <= 1e-4 < margin.first_fail < 3e-4


def test_an_edge_that_is_too_small_to_find_is_not_overestimated():
    assert simulate_margin(LINE, cliff(1e-9)).estimate <= 1e-9


@pytest.mark.parametrize("effort", EFFORTS)
def test_a_line_that_never_fails_passes_to_its_end(effort):
    margin = simulate_margin(LINE, always, effort=effort)
    assert (margin.last_pass, margin.estimate, margin.first_fail) == (1, 1, None)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("is_random", [always, never])
def test_a_margin_ends_at_a_band_of_failures(is_random, effort):
    def rate(value):
        return float(value <= 0.27 or 0.4 < value < 0.7)

    margin = simulate_margin(fault_line("gain", expected=0.6), rate, is_random=is_random, effort=effort)
    assert 0.15 < margin.last_pass <= 0.27 < margin.first_fail <= 0.4


def test_the_levels_that_pass_beyond_a_band_are_listed():
    margin = simulate_margin(LINE, lambda value: float(not 0.1 < value < 0.3), is_random=never)
    assert margin.edge.islands == [0.5, 0.75, 1]


def test_a_line_that_is_exact_at_its_ends_and_random_between_them_is_sampled():
    margin = simulate_margin(LINE, lambda share: 1 - share, is_random=lambda share: 0 < share < 1, effort=CHEAP)
    assert 0.01 < margin.last_pass <= 0.05 < margin.first_fail < 0.15


@pytest.mark.parametrize("is_random", [always, never])
def test_errors_are_neither_a_pass_nor_a_failure(is_random):
    margin = simulate_margin(LINE, always, scored=cliff(EDGE), is_random=is_random)
    assert 0.8 * EDGE < margin.last_pass <= EDGE
    assert margin.first_fail is None


@pytest.mark.parametrize("at_least", [0.5, 0.999])
def test_the_edges_lie_on_either_side_of_any_figure(at_least):
    rate = probit(EDGE, 0.2)
    margin = simulate_margin(LINE, rate, at_least=at_least, effort=replace(CHEAP, cap=12_000))
    assert rate(margin.first_fail) < at_least <= rate(margin.last_pass) < rate(0)


def test_no_sample_passes_a_figure_of_one():
    assert simulate_margin(LINE, cliff(EDGE), at_least=1).last_pass == 0


def test_nothing_fails_a_figure_of_zero():
    assert simulate_margin(LINE, cliff(EDGE), at_least=0).first_fail is None


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "effort"), [(0.1, CHEAP), (0.3, DEAR)], ids=["cheap", "dear"])
def test_under_a_loss_the_edges_are_where_that_share_of_the_references_rate_is_lost(loss, effort):
    kept = probit(EDGE, 0.2)
    margin = simulate_margin(LINE, kept, reference_rate=0.6, loss=loss, effort=effort)
    assert margin.last_pass > EDGE / 3
    assert kept(margin.first_fail) < 1 - loss <= kept(margin.last_pass)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3, 5])
def test_a_weak_references_own_failures_do_not_move_a_dear_margin(seed, monkeypatch):
    """The fault changes which seeds are lucky, so pairs often differ inside the margin too. A tenth is lost at 0.54."""

    def run(line, value, seeds):
        luck = line.luck[::-1] if value else line.luck
        return outcomes_of(luck[seeds] < line.rate(value), seeds)

    monkeypatch.setattr(SimulatedLine, "run", run)
    kept = probit(0.5, 0.2)
    search = search_line(lambda value: 0.8 * kept(value), np.random.default_rng(seed), last=4, loss=0.1).search
    assert 0.2 < search.find_shown("pass") < 0.54 < search.find_shown("fail") < 1
    assert search.estimate_distance() == pytest.approx(0.54, rel=0.25)


@pytest.mark.parametrize("seeds", [2, 21, 1000])
@pytest.mark.parametrize(("criterion", "won"), [(Criterion(0.95), 38), (Criterion(0.95, loss=0.1), 18)])
def test_an_exact_level_that_just_meets_the_figure_passes(criterion, won, seeds):
    """Of 40 tasks, the reference succeeds in 20."""

    def tasks(successes):
        return outcomes_of(np.tile(np.arange(40)[:, None] < successes, seeds), is_random=False)

    test = SequentialTest(figure=criterion.figure, level=0.05)
    verdicts = [test.decide(criterion.read(Trial(tasks(successes), tasks(20)))) for successes in (won, won - 1)]
    assert verdicts == ["pass", "fail"]

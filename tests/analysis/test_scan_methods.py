"""The methods by which a scan reads an arm, judges its rate and blames its faults."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest

from situated.analysis.older import scan_looks
from situated.analysis.older.scan_blame import measure_gains
from situated.analysis.scans.looks import Look
from situated.analysis.scans.rate_tests import SequentialTest, ZeroFailureTest, is_within_level


def look(low, high=None, *, is_exact=False, trace=0):
    low = np.array(low, float)
    high = low if high is None else np.array(high, float)
    return Look(low=low, high=high, traces=np.full((1, len(low)), trace), is_exact=is_exact, counted=low)


@pytest.fixture
def read(monkeypatch):
    """Reads a look at an arm whose columns are given by task and seed. Those that are not given are zero."""

    def read_look(won, seeds=None, *, repeatable=True, **columns):
        tasks, seeds_run = np.shape(won)
        columns["autonomous"] = won

        def gather(evidence, arms, *names):
            rows = {name: np.reshape(columns.get(name, np.zeros_like(won)), (1, -1)) for name in names}
            return [row if "digest" in name else row.astype(bool) for name, row in rows.items()]

        monkeypatch.setattr(scan_looks, "gather_episodes", gather)
        evidence = SimpleNamespace(
            controllers=["policy"],
            repeatability={"policy": SimpleNamespace(repeatable=repeatable)},
            keeps_its_old_answer=False,
            tasks=tasks,
            count_seeds=lambda arm: seeds_run,
        )
        return scan_looks.read_looks(evidence, {"arm": seeds or seeds_run}, assisted=False)["arm"]

    return read_look


def test_a_look_bounds_each_of_the_first_seeds_by_its_untried_and_open_tasks(read):
    found = read(
        [[1, 1, 0, 1], [1, 1, 0, 1]],
        seeds=3,
        is_untried=[[0, 1, 0, 0], [0, 0, 0, 0]],
        is_open=[[0, 0, 0, 0], [0, 0, 1, 0]],
    )
    assert np.array([found.low, found.counted, found.high]).T.tolist() == [[1, 1, 1], [0.5, 1, 1], [0, 0, 0.5]]


@pytest.mark.parametrize(
    ("change", "is_exact"),
    [
        ({}, True),
        ({"won": [[1, 1, 1], [0, 0, 1]]}, False),
        ({"physical_digest": [[7, 7, 7], [8, 8, 9]]}, False),
        ({"random": [[0, 0, 0], [0, 0, 1]]}, False),
    ],
)
def test_a_look_is_exact_if_nothing_is_random_and_each_task_goes_alike_on_every_seed(read, change, is_exact):
    alike = {"won": [[1, 1, 1], [0, 0, 0]], "physical_digest": [[7, 7, 7], [8, 8, 8]]}
    assert read(**alike | change).is_exact is is_exact


@pytest.mark.parametrize(("repeatable", "period", "low"), [(False, 20, 0), (False, 40, 1), (True, 20, 1)])
def test_episodes_that_an_unseeded_world_replays_are_no_sure_successes(read, repeatable, period, low):
    found = read([[1] * 40], repeatable=repeatable, physical_digest=np.arange(40) % period)
    assert found.low.tolist() == [low] * 40


@pytest.mark.parametrize(("won", "trace", "is_alike"), [([1, 0, 1], 0, True), ([1, 1], 0, False), ([1, 0], 5, False)])
def test_looks_move_alike_if_their_common_seeds_have_the_same_states_and_scores(won, trace, is_alike):
    assert look([1, 0]).moves_as(look(won, trace=trace)) is is_alike


@pytest.mark.parametrize(
    ("low", "high", "verdict"), [(0.75, 0.75, "pass"), (0.5, 0.75, "inconclusive"), (0.5, 0.5, "fail")]
)
def test_an_exact_look_is_only_set_against_the_figure(low, high, verdict):
    assert SequentialTest(figure=0.75, level=0.05).decide(look([low], [high], is_exact=True)) == verdict


@pytest.mark.parametrize(
    ("won", "verdict"), [([1] * 5, "pass"), ([1] * 4, "inconclusive"), ([1] * 5 + [0.5], "inconclusive")]
)
def test_a_zero_failure_test_needs_all_its_seeds_and_no_failure(won, verdict):
    assert ZeroFailureTest(figure=0.5, level=0.05, seeds=5).decide(look(won)) == verdict


@pytest.mark.parametrize(("seeds", "keeps"), [(59, True), (58, False)])
def test_a_zero_failure_test_of_95_percent_keeps_its_level_from_59_seeds(seeds, keeps):
    assert ZeroFailureTest(figure=0.95, level=0.05, seeds=seeds).keeps_its_level is keeps


def test_no_test_keeps_a_level_of_zero():
    assert not SequentialTest(figure=0.95, level=0).keeps_its_level


def test_a_chance_may_exceed_its_level_by_rounding():
    assert is_within_level(0.1 + 0.2, 0.3)


def is_shown(whole, without, level, **options):
    (gain,) = measure_gains(whole, {"fault": without}, level, **options)
    return gain.is_shown


def test_on_exact_looks_every_gain_or_loss_is_shown_with_the_greatest_first():
    without = {name: look([rate], is_exact=True) for name, rate in {"hides": 0.25, "idle": 0.5, "harms": 1}.items()}
    gains = measure_gains(look([0.5], is_exact=True), without, 0.05)
    assert [(row.fault, row.gain, row.is_shown) for row in gains] == [
        ("harms", 0.5, True),
        ("idle", 0, False),
        ("hides", -0.25, True),
    ]


def test_one_exact_look_does_not_make_a_gain_sure():
    assert not is_shown(look([0, 0]), look([1, 1], is_exact=True), 0.05)


@pytest.mark.parametrize(("factor", "expected"), [(1.000001, True), (0.999999, False)])
def test_with_one_task_a_gain_is_shown_by_the_exact_sign_test(factor, expected):
    """Nine seeds did better, one did worse, and five did not change."""
    whole, without = look([0] * 9 + [1] + [1] * 5), look([1] * 9 + [0] + [1] * 5)
    assert is_shown(whole, without, factor * binomtest(9, 10).pvalue) is expected


@pytest.mark.parametrize(("factor", "expected"), [(1.1, True), (0.9, False)])
@pytest.mark.parametrize(("whole", "without"), [(0.25, 0.75), (0.75, 0.25)])
def test_with_several_tasks_a_seed_weighs_as_much_as_the_share_that_changed(whole, without, factor, expected):
    """The likeliest way for gains with a mean of 0 to be 1/2 ten times is to be so with chance 2/3, and else -1."""
    assert is_shown(look([whole] * 10), look([without] * 10), factor * 2 * (2 / 3) ** 10) is expected


@pytest.mark.parametrize(("level", "expected"), [(2 / 2**6, True), (0.03, False)])
def test_by_sign_a_seed_counts_in_full_however_little_it_changed(level, expected):
    assert is_shown(look([0.25] * 6), look([0.5] * 6), level, by_sign=True) is expected

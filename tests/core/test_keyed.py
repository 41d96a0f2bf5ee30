import numpy as np
import pytest
from scipy import stats

from situated.core.keyed import add_normal, stream_keys

SEEDS, CHANNELS, STEPS = 4000, 4, 250


def normals(stream="sensor.noise", task=0, steps=STEPS):
    """Indexed by step, channel and seed."""
    keys = stream_keys(stream, np.arange(SEEDS), np.full(SEEDS, task))
    zero, lanes = np.zeros((CHANNELS, SEEDS)), np.arange(SEEDS, dtype=np.uint32)
    return np.array([add_normal(zero, zero + 1, keys, lanes, np.arange(CHANNELS), step) for step in range(steps)])


@pytest.fixture(scope="module")
def draws():
    return normals()


def test_draws_are_standard_normal(draws):
    flat = draws.ravel()
    assert stats.kstest(flat[:500_000], "norm").pvalue > 0.001
    counts = np.histogram(flat, stats.norm.ppf(np.linspace(0, 1, 1001)))[0]
    assert stats.chisquare(counts).pvalue > 0.001
    assert abs(flat.var() - 1) < 4 * np.sqrt(2 / flat.size)


@pytest.mark.parametrize("beyond", [2.0, 3.0, 3.6541, 4.0])
@pytest.mark.parametrize("side", [-1, 1])
def test_tails_have_their_mass(draws, beyond, side):
    count = int((side * draws > beyond).sum())
    assert stats.binomtest(count, draws.size, stats.norm.sf(beyond)).pvalue > 0.001


def assert_independent(first, second):
    for transform in (np.positive, np.abs):
        correlation = np.corrcoef(transform(first).ravel(), transform(second).ravel())[0, 1]
        assert abs(correlation) < 4 / np.sqrt(first.size)


@pytest.mark.parametrize("lag", [1, 2])
@pytest.mark.parametrize("axis", [0, 1, 2], ids=["steps", "channels", "seeds"])
def test_neighbours_are_independent(draws, axis, lag):
    along = np.moveaxis(draws, axis, 0)
    assert_independent(along[:-lag], along[lag:])


def test_no_stream_is_a_shifted_copy_of_another(draws):
    assert len(np.unique(draws)) == draws.size


def test_tasks_and_stage_names_have_their_own_draws(draws):
    assert_independent(draws[:20], normals(task=1, steps=20))
    assert_independent(draws[:20], normals("actuator.noise", steps=20))


def test_noise_is_independent_of_the_stream_that_reset_uses(draws):
    starts = np.array([np.random.default_rng(seed).random(CHANNELS) for seed in range(SEEDS)])
    assert_independent(draws[0], stats.norm.ppf(starts.T))

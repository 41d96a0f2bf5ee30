import numpy as np
import pytest
from scipy import stats
from support import ANY_RETURN, Clock, clock, line, mentions, play, tracker

from situated.analysis.stats.differences import mcnemar
from situated.analysis.stats.intervals import clopper_pearson
from situated.evidence import reader


@pytest.mark.parametrize(
    ("successes", "episodes"), [(0, 1), (1, 1), (0, 50), (3, 6), (99, 100), (100, 100), (719, 2000), (1, 10**7)]
)
def test_intervals_are_scipys_exact_ones(successes, episodes):
    expected = stats.binomtest(successes, episodes).proportion_ci(method="exact")
    assert clopper_pearson(np.array([successes]), np.array([episodes]))[0] == pytest.approx(expected, abs=1e-11)


def test_mcnemar_is_the_exact_binomial_test_of_the_discordant_pairs():
    assert mcnemar(0, 0) == 1
    for first in range(12):
        for second in range(1, 40, 3):
            assert mcnemar(first, second) == pytest.approx(stats.binomtest(first, first + second).pvalue)


def test_only_an_arm_with_something_random_gets_an_interval():
    arms = tracker(arms={"noisy": {"sensor.noise.std": 0.2}, "silent": {"sensor.noise.std": 0}}).arms
    assert arms.select("episodes", "basis").rows() == [(100, "exact"), (100, "sampled"), (100, "exact")]
    assert (
        arms["interval"].is_null().to_list() == arms["autonomous_interval"].is_null().to_list() == [True, False, True]
    )


def test_nothing_random_means_one_seed():
    assert line().arms.select("episodes", "interval").row(0) == (12, None)


def test_assisted_successes_count_in_one_rate_and_not_in_the_other():
    arm = tracker(stack={"sensor.noise.std": 0.1, "monitor.threshold": 0.55}).arms.row(0, named=True)
    assert min(arm["autonomous"], arm["assisted"], arm["failure"]) > 0
    for prefix, successes in (("success", arm["autonomous"] + arm["assisted"]), ("autonomous", arm["autonomous"])):
        assert arm[f"{prefix}_rate"] == pytest.approx(successes / 100)
        interval = arm["interval" if prefix == "success" else "autonomous_interval"]
        assert interval == pytest.approx(stats.binomtest(successes, 100).proportion_ci())


@pytest.mark.slow
def test_copies_of_one_episode_earn_no_interval():
    result = clock(seeds=30)
    assert result.arms.select("autonomous", "interval", "basis").row(0) == (30, None, "repeated")
    assert mentions(result, "one and the same trace")
    assert result.compare("reference", "reference")["p_value"] is None


@pytest.mark.slow
def test_seeds_that_differ_only_in_reward_are_still_a_sample():
    class Bandit(Clock):
        def step(self, action):
            return self.now, self.np_random.random(), False, False, {}

    assert clock(world=Bandit, seeds=10).arms["basis"].item() == "sampled"


@pytest.mark.slow
def test_a_world_declared_deterministic_is_exact_unless_the_records_say_otherwise():
    declared = clock(
        world={"kind": "gymnasium", "entry": Clock, "deterministic": True},
        seeds=None,
        success={"kind": "return", "at_least": 1},
    )
    assert (declared.arms.select("episodes", "basis").row(0), declared.warnings) == ((1, "exact"), [])
    refuted = clock(
        world={"kind": "gymnasium", "id": "Pendulum-v1", "deterministic": True}, seeds=3, success=ANY_RETURN
    )
    assert refuted.arms["basis"].item() == "sampled"
    assert mentions(refuted, "world.deterministic")


def test_errors_stay_in_the_denominator_and_each_reason_is_a_warning():
    result = play(
        lambda seed, t: (1.0, False, False, {}),
        controller=lambda reading: [0, 1 // int(reading[0] != 1)][int(reading[0])],
        seeds=5,
    )
    assert result.arms.select("episodes", "autonomous", "error", "success_rate").row(0) == (5, 1, 4, 0.2)
    assert mentions(result, "3 episodes", "IndexError")
    assert mentions(result, "1 episode", "ZeroDivisionError")
    assert sum("ended in error: " in warning for warning in result.warnings) == 2


def test_arrivals_that_were_still_moving_fast_are_a_warning_and_slow_ones_are_not():
    arrive = {"kind": "arrive", "tolerance": 0.05}
    assert tracker(success=arrive).warnings == []
    swinging = tracker(
        success=arrive, stack={"sensor.delay.steps": 1}, controller={"kind": "proportional", "gain": 0.5}
    )
    assert swinging.arms["autonomous"].item() == 1
    assert mentions(swinging, "1 of 1 on reference", "settle")


@pytest.mark.slow
def test_reading_in_small_blocks_changes_no_answer(monkeypatch):
    keys = {
        "stack": {"sensor.noise.std": 0.1},
        "grid": {"sensor.delay.steps": [0, 2, 3], "body.limit": [False, {"min": -0.2}]},
    }
    keys |= {"seeds": [5, 1, 90, 7, 33, 2, 64], "lanes": 4, "horizon": 12}

    def answers():
        result = tracker(**keys)
        pair = result.compare("reference", "sensor.delay.steps=2,body.limit=false")
        return (
            result.to_dict() | {"folder": None},
            result.episodes.rows(),
            result.steps().rows(),
            result.compare(),
            pair | {"sides": None},
        )

    whole = answers()
    monkeypatch.setattr(reader, "_ROWS_AT_ONCE", 5)
    assert answers() == whole


@pytest.mark.slow
def test_a_swing_through_the_target_is_a_warning_however_short_a_step_is():
    rule = {"kind": "arrive", "tolerance": 0.3, "channels": ["theta"], "angles": ["theta"], "target": np.pi}
    falling = clock(world="Pendulum-v1", controller=lambda reading: 0.0, success=rule, horizon=100, seeds=[0])
    assert abs(falling.steps()["next_state"][-1][1]) * 0.05 < 2 * 0.3
    assert mentions(falling, "still moving fast")

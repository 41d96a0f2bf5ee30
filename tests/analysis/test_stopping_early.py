"""The betting test against its published figures and its formula, and studies that stop early."""

import math

import numpy as np
import pytest
from support import play, stored_facts, tracker, tracker_study

import situated
from situated.analysis.stats import betting
from situated.runs import running

NOISY = {"stack": {"sensor.noise.std": 0.02}, "arms": {"late": {"sensor.delay.steps": 6}}, "stop_early": True}
BOTH = [{"arm": arm, "success_at_least": 0.95} for arm in ("reference", "late")]


def wealth(outcomes, figure):
    bets = [math.prod(x / figure for x in outcomes)]
    bets += [math.prod((1 + (r - 1) * x) / (1 + (r - 1) * figure) for x in outcomes) for r in (6, 2.5, 1.5, 1.15)]
    return np.dot([0.25, 0.25, 0.25, 0.15, 0.1], bets)


def test_the_known_figures():
    assert [betting.fewest_to_pass([0] * lost, 0.95, 0.05) for lost in range(4)] == [74, 135, 173, 210]
    outcomes = np.array([0.0] * 2 + [1.0] * 198)
    assert math.exp(betting.log_wealth(outcomes, 0.95)[-1]) == pytest.approx(54.431, abs=1e-3)
    assert betting.bounds(outcomes, outcomes, 0.05)[0] == pytest.approx(0.95670, abs=1e-5)
    shares = np.random.default_rng(0).random(30)
    assert math.exp(betting.log_wealth(shares, 0.4)[-1]) == pytest.approx(wealth(shares, 0.4))


@pytest.mark.slow
def test_looking_after_every_seed_keeps_false_passes_rare():
    runs = np.float64(np.random.default_rng(1).random((1000, 1000)) < 0.95)
    assert np.mean([betting.decide(run, run, 0.95, 0.05).verdict == "pass" for run in runs]) == pytest.approx(
        0.041, abs=0.015
    )


@pytest.mark.slow
def test_arms_stop_when_decided_whatever_the_batches_and_a_resume(monkeypatch):
    whole = tracker("whole", seeds=10_000, require=BOTH, **NOISY)
    assert [(found["verdict"], found["decided_at"]) for found in whole.requirements] == [("pass", 74), ("fail", 2)]
    assert whole.arms["episodes"].to_list() == [74, 8]
    assert whole.warnings == []
    assert wealth([1] * 74, whole.arms["interval"][0][0]) == pytest.approx(40)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(running, "extend_blocks_to_quotas", lambda *_: 1 / 0)
        tracker("cut", seeds=10_000, require=BOTH, lanes=3, **NOISY)
    assert situated.load("cut").requirements[0]["verdict"] == "inconclusive"
    resumed = tracker("cut", seeds=10_000, require=BOTH, lanes=3, **NOISY)
    assert stored_facts(resumed).equals(stored_facts(whole))
    assert resumed.requirements == whole.requirements
    assert situated.verify("cut", rerun=1)["ok"]
    assert situated.report(resumed).exists()
    again = situated.score(resumed.folder, study=tracker_study(require=BOTH, arms=NOISY["arms"]))
    assert again.requirements[0]["decided_at"] == 74


@pytest.mark.slow
def test_whole_seeds_are_read_and_a_task_is_read_alone():
    tasks = {"near": {"start": 0.1}, "far": {"start": 1e20}}
    asked = [{"arm": "reference", "success_at_least": 0.8} | more for more in ({}, {"task": "near"}, {"task": "far"})]
    pooled, near, far = tracker(seeds=500, tasks=tasks, require=asked, **NOISY).requirements
    assert pooled["decided_at"] == 2 * next(n for n in range(1, 99) if wealth([0.5] * n, 0.2) >= 20)
    assert near["decided_at"] == next(n for n in range(1, 99) if wealth([1] * n, 0.8) >= 20)
    assert [found["verdict"] for found in (pooled, near, far)] == ["fail", "pass", "fail"]


@pytest.mark.slow
def test_a_return_is_bet_on_within_its_range():
    asked = {"arm": "reference", "return_at_least": 1.5, "return_range": [0, 3]}
    result = play(
        lambda seed, step: (0.6 + 0.4 * (seed % 2), False, False, {}), seeds=300, stop_early=True, require=[asked]
    )
    (found,) = result.requirements
    assert found["decided_at"] == next(
        n for n in range(1, 99) if wealth([[0.6, 1][i % 2] for i in range(n)], 0.5) >= 20
    )
    assert found["verdict"] == "pass"
    assert 1.5 <= found["bounds"][0] < 2.4


@pytest.mark.slow
def test_a_comparison_reads_pairs_in_order_and_gates(cli):
    tracker("out", seeds=1000, require=BOTH, **NOISY)
    found = cli("compare", "out", "reference", "late", "--fail-if", "worse", "--json")
    straight = next(n for n in range(1, 99) if wealth([1] * n, 0.5) >= 80)  # the pairs get half of a tail of 2.5%
    assert (found.code, found.json["verdict"], found.json["decided_at"]) == (1, "worse", straight)
    assert cli("compare", "out", "late", "reference", "--fail-if", "worse").code == 0
    assert cli("compare", "out").code == 2
    tracker("few", seeds=10, stack=NOISY["stack"])
    codes = [
        cli("compare", "few", "few", "--fail-if", "worse", *more).code
        for more in ((), ("--margin", 0.01, "--stop-early"))
    ]
    assert codes == [3, 3]


@pytest.mark.slow
def test_a_margin_stops_early_and_searches_both_ways():
    study = tracker_study(seeds=200, horizon=20, stack={"sensor.noise.std": 0.001})
    found = situated.margin(study, {"actuator.gain.factor": (0, 4)}, "out", around=1, step=0.5, stop_early=True)
    passing = [factor for factor in np.arange(0, 4.1, 0.5) if abs(1 - 0.55 * factor) ** 20 < 0.09]
    assert found["passing_range"] == [passing[0], passing[-1]]
    assert "It passes from 0.5 to 3." in str(found)
    assert {tried["decided_at"] for tried in found["values"]} == {74, 2}
    assert situated.verify("out")["ok"]
    assert situated.report(found).exists()


@pytest.mark.slow
def test_a_margin_says_at_once_that_its_seeds_are_too_few(cli):
    ran = cli("margin", "tracker-settle", "--set", "seeds=30", "--vary", "sensor.delay.steps", "--from", 0, "--to", 1)
    assert "needs at least 59 seeds" in " ".join(ran.err.split())
    assert "does not pass" not in ran.out

"""Which faults are named as causes of the failures in service, on outcomes whose true causes are known."""

import numpy as np
import pytest
from simulated_lines import outcomes_of
from simulated_scans import most_errors

from situated.search.causes import find_causes
from situated.search.standard import CHEAP, DEAR

EFFORTS = [pytest.param(DEAR, id="dear"), pytest.param(CHEAP, id="cheap")]
THIRTY = [f"fault-{number}" for number in range(30)]


def blame(go, strengths, effort):
    """Find the causes in a service whose episodes go as `go(strengths)` says: "" for a success, or how they fail."""

    def run(drawn, seeds):
        ways = go(drawn)[:, seeds]
        return outcomes_of(ways == "", seeds, ways=ways)

    def run_without(seeds):
        return {fault: run(strengths | {fault: 0 * strengths[fault]}, seeds[fault]) for fault in seeds}

    seeds = np.arange(next(iter(strengths.values())).shape[1])
    return find_causes(run(strengths, seeds), strengths, run_without, 0.05, effort)


def draw_strengths(draws, names=THIRTY, shape=(1, 130)):
    return {name: draws.random(shape) for name in names}


def names_of(blamed):
    return [cause.fault for cause in blamed.causes]


def fail_if(condition, way="miss"):
    return np.where(condition, way, "")


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("tasks", [1, 3])
def test_two_faults_that_fail_only_together_are_named_among_thirty(tasks, effort):
    strengths = draw_strengths(np.random.default_rng(0), shape=(tasks, 130))
    blamed = blame(lambda drawn: fail_if(drawn["fault-7"] + drawn["fault-21"] > 1.1), strengths, effort)
    assert set(names_of(blamed["failures"])) == {"fault-7", "fault-21"}


def test_a_cause_counts_the_failures_that_it_alone_brings_about_and_the_worst_comes_first():
    strengths = draw_strengths(np.random.default_rng(0), ["mild", "bad", "harmless"], (1, 400))
    mild = strengths["mild"] > 0.9
    bad = strengths["bad"] > 0.7
    blamed = blame(lambda drawn: fail_if((drawn["mild"] > 0.9) | (drawn["bad"] > 0.7)), strengths, CHEAP)
    failures = (mild | bad).sum()
    counts = [(cause.fault, cause.rescued, cause.of, cause.spoilt) for cause in blamed["failures"].causes]
    assert counts == [("bad", (bad & ~mild).sum(), failures, 0), ("mild", (mild & ~bad).sum(), failures, 0)]


def test_only_the_side_that_does_the_harm_is_named():
    mass = np.random.default_rng(0).uniform(-1, 1, (1, 130))
    strengths = {"mass-low": np.maximum(0, -mass), "mass-high": np.maximum(0, mass)}
    blamed = blame(lambda drawn: fail_if(drawn["mass-high"] > 0.5), strengths, DEAR)
    assert names_of(blamed["failures"]) == ["mass-high"]


@pytest.mark.parametrize("effort", EFFORTS)
def test_the_causes_of_falls_are_told_apart_from_those_of_misses(effort):
    def go(drawn):
        return np.where(drawn["fault-3"] > 0.8, "terminated", fail_if(drawn["fault-9"] > 0.4))

    blamed = blame(go, draw_strengths(np.random.default_rng(0)), effort)
    assert names_of(blamed["falls"]) == ["fault-3"]
    assert names_of(blamed["failures"])[0] == "fault-9"


def test_falls_are_not_blamed_apart_if_every_failure_is_one():
    blamed = blame(
        lambda drawn: fail_if(drawn["fault-3"] > 0.6, "terminated"), draw_strengths(np.random.default_rng(0)), DEAR
    )
    assert list(blamed) == ["failures"]


def test_a_fault_that_rescues_too_few_to_be_sure_of_is_only_a_suspect():
    strengths = {"rare": (np.arange(130)[None] < 3) * 1.0}
    blamed = blame(lambda drawn: fail_if(drawn["rare"] > 0.5), strengths, DEAR)["failures"]
    assert blamed.causes == []
    assert [(suspect.fault, suspect.rescued) for suspect in blamed.suspects] == [("rare", 3)]


def test_nothing_is_blamed_for_failures_that_happen_with_no_fault():
    fails_anyway = fail_if(np.arange(130)[None] % 3 == 0)
    blamed = blame(lambda drawn: fails_anyway, draw_strengths(np.random.default_rng(0)), DEAR)["failures"]
    assert (blamed.causes, blamed.suspects) == ([], [])


@pytest.mark.parametrize(
    ("faults", "acts_in", "tasks", "effort", "scans"),
    [
        pytest.param(1, 1, 1, DEAR, 100, id="alone"),
        pytest.param(30, 0.5, 1, DEAR, 600, id="thirty sides", marks=pytest.mark.slow),
        pytest.param(30, 1, 3, DEAR, 100, id="thirty on tasks that go alike", marks=pytest.mark.slow),
        pytest.param(30, 1, 1, CHEAP, 40, id="thirty, all tested", marks=pytest.mark.slow),
    ],
)
def test_harmless_faults_that_each_draw_every_outcome_anew_are_seldom_named(faults, acts_in, tasks, effort, scans):
    """Nominees act where episodes happened to fail, so running those again favours them."""
    draws = np.random.default_rng(0)

    def go(drawn):
        return draws.choice(["", "miss", "terminated"], (1, 130), p=[0.6, 0.25, 0.15]).repeat(tasks, axis=0)

    named = 0
    for _ in range(scans):
        strengths = {
            name: np.maximum(0, draws.random((1, 130)) - 1 + acts_in).repeat(tasks, 0) for name in THIRTY[:faults]
        }
        named += any(blamed.causes for blamed in blame(go, strengths, effort).values())
    assert named <= most_errors(scans)

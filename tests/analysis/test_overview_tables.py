"""The overview, the list of failures and the tables of runs that are small enough to work out by hand."""

from dataclasses import replace

import gymnasium
import numpy as np
import polars as pl
import pytest
from support import play, tracker

import situated
from situated.analysis.overview import build_overview, list_arm_results, list_failures
from situated.analysis.summary import summarise
from situated.analysis.tables import read_step_pages
from situated.evidence import reader
from situated.evidence.reader import Evidence


class Deadline(gymnasium.Env):
    """It reads the time, and terminates when the command is more than seed + 1 steps behind that."""

    observation_space = action_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        self.patience, self.time = seed + 1, 0
        return np.zeros(1), {}

    def step(self, action):
        is_late = bool(self.time - action[0] > self.patience)
        self.time += 1
        return np.array([self.time], float), 0.0, is_late, False, {}


@pytest.fixture(scope="module")
def delayed(tmp_path_factory):
    """On seeds 0 and 1, `echo` bears delays of 1 and 2, and `ahead` bears delays of 2 and 3."""
    study = situated.Study(
        world=Deadline,
        controllers={"echo": lambda reading: reading, "ahead": lambda reading: reading + 1},
        success="survive",
        horizon=5,
        seeds=2,
        sweep={"sensor.delay.steps": [1, 2, 3], "actuator.delay.steps": [1]},
    )
    return Evidence(situated.run(study, tmp_path_factory.mktemp("delayed")).folder)


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Both trials are claimed as successes, and the second ends far from its goal."""
    log = tmp_path_factory.mktemp("logged") / "log.csv"
    log.write_text("trial,tick,x,goal,result\na,0,1,0,\na,1,0,0,success\nb,0,2,0,\nb,1,2,0,success\n")
    layout = {
        "episode": "trial",
        "step": "tick",
        "state": ["x"],
        "target": ["goal"],
        "claimed": "result",
        "unattended": True,
    }
    return situated.score(log, {"log": layout, "success": {"kind": "final", "tolerance": 0.1}})


def test_a_sweeps_values_are_sorted_by_how_many_episodes_succeeded(delayed):
    sweeps = build_overview(delayed, summarise(delayed), [], None).sweeps
    assert [(sweep.controller, sweep.all, sweep.some, sweep.none) for sweep in sweeps] == [
        ("echo", [1], [2], [3]),
        ("echo", [1], [], []),
        ("ahead", [1, 2], [3], []),
        ("ahead", [1], [], []),
    ]


@pytest.mark.parametrize(("column", "value"), [("basis", "partial"), ("error", 1)])
def test_a_sweep_with_an_undecided_episode_is_left_out(delayed, column, value):
    summary = summarise(delayed)
    doubt = pl.when(arm="sensor.delay.steps=2").then(pl.lit(value)).otherwise(column).alias(column)
    overview = build_overview(delayed, replace(summary, arms=summary.arms.with_columns(doubt)), [], "echo")
    assert [sweep.path for sweep in overview.sweeps] == ["actuator.delay.steps"]


def test_the_overview_of_one_controller_has_its_failures_alone(delayed):
    failures = build_overview(delayed, summarise(delayed), [], "ahead").failures
    assert [(failure.controller, failure.arm) for failure in failures] == [("ahead", "sensor.delay.steps=3")]


@pytest.mark.parametrize(
    ("controller", "arm", "most", "count", "seeds"),
    [(None, None, None, 4, [0, 0, 1, 0]), (None, None, 2, 4, [0, 0]), ("echo", "sensor.delay.steps=3", 9, 2, [0, 1])],
)
def test_failures_are_counted_and_listed_across_pages(delayed, monkeypatch, controller, arm, most, count, seeds):
    monkeypatch.setattr(reader, "_ROWS_AT_ONCE", 6)
    listing = list_failures(delayed, controller, arm, most)
    assert (listing.count, [failure.seed for failure in listing.failures]) == (count, seeds)


def test_the_overview_of_a_log_says_so_and_names_the_disputed_trial(logged):
    overview = logged.to_dict()
    assert (overview["imported"], [claim["episode"] for claim in overview["disputed_claims"]]) == (True, ["b"])


def test_a_logs_episodes_have_their_names_and_claims_beside_their_outcomes(logged):
    rows = logged.episodes.select("episode", "claimed", "outcome").rows()
    assert rows == [("a", "success", "autonomous"), ("b", "success", "failure")]


def test_a_study_without_twins_has_no_columns_for_them(logged):
    assert "rescued" not in logged.arms.columns


def test_each_named_task_has_its_own_counts():
    """In one step, a gain of 0.55 leaves 45% of the error: 0.045 of 0.1, and 0.45 of 1. The tolerance is 0.1."""
    result = tracker(tasks={"near": {"start": 0.1, "target": 0}, "far": {"start": 1, "target": 0}}, horizon=1, seeds=1)
    evidence = Evidence(result.folder)
    (arm,) = list_arm_results(evidence, summarise(evidence))
    assert {name: task.outcomes.autonomous for name, task in arm.tasks.items()} == {"near": 1, "far": 0}


def stored_steps(script):
    result = play(script, seeds=3)
    evidence = Evidence(result.folder)
    return pl.concat(read_step_pages(evidence, evidence.span()))


def test_the_last_step_of_each_episode_says_how_it_ended():
    steps = stored_steps(lambda seed, step: (0, seed != 1, False, {}))
    assert steps.drop_nulls("end").select("seed", "step", "end", "sampled").rows() == [
        (0, 0, "terminated", False),
        (1, 2, "horizon", False),
        (2, 0, "terminated", False),
    ]


def test_steps_are_only_a_sample_if_an_episode_has_none():
    assert stored_steps(lambda seed, step: (1 / seed, False, False, {}))["sampled"].all()

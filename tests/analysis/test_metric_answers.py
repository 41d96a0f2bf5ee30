"""Metrics and named tasks in summaries, requirements, compare, margin and blame."""

import gymnasium
import numpy as np
import pytest
from scipy import stats
from support import mentions, plant, plant_study, tracker

import situated

METRICS = {"rms": {"kind": "rms"}, "settles": {"kind": "settling_time", "tolerance": 0.1}}
NOISY = {"metrics": METRICS, "stack": {"sensor.noise.std": 0.05}, "seeds": 40}
TASKS = {"near": {"target": 0.5}, "far": {"target": 6, "start": 1}}


def column(result, name="rms", **which):
    return result.episodes.filter(**which)[f"metrics.{name}"].to_numpy()


@pytest.mark.slow
def test_an_arms_spread_is_that_of_its_episodes():
    result = plant(**NOISY)
    spread, values = result.to_dict()["arms"][0]["metrics"]["rms"], column(result, arm="reference")
    assert [spread[key] for key in ("min", "median", "max", "mean")] == pytest.approx(
        [*np.quantile(values, [0, 0.5, 1]), values.mean()]
    )
    assert spread["quartiles"] == pytest.approx(np.quantile(values, [0.25, 0.75]))
    assert spread["interval"] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), rel=1e-12)


def test_with_tasks_a_seed_is_one_observation_and_each_task_has_its_own_figures():
    result = plant(**NOISY, tasks=TASKS, success={"kind": "limits", "limits": {"rms": {"max": 0.5}}})
    (arm,) = result.to_dict()["arms"]
    by_seed = column(result, arm="reference").reshape(2, -1).mean(axis=0)
    assert arm["metrics"]["rms"]["interval"] == pytest.approx(
        stats.ttest_1samp(by_seed, 0).confidence_interval(), rel=1e-12
    )
    assert [arm["success_rate"], *(task["success_rate"] for task in arm["tasks"].values())] == [0.5, 1, 0]
    assert arm["tasks"]["far"]["metrics"]["rms"]["max"] == column(result, task_name="far").max()
    assert situated.replay(result, task="far").episode["task"] == 1
    assert "Success on each task" in repr(result)


@pytest.mark.slow
@pytest.mark.parametrize(("share", "verdict"), [(0.5, "pass"), (0.75, "inconclusive"), (0.95, "fail")])
@pytest.mark.parametrize("task", ["far", 1])
def test_a_requirement_on_a_metric_is_a_binomial_test_on_its_task(share, verdict, task):
    result = plant(**NOISY, tasks=TASKS)
    bound = np.sort(column(result, task=1))[29]
    required = {"arm": "reference", "metric": "rms", "at_most": bound, "share": share, "task": task}
    (found,) = situated.score(result, set={"require": [required]}).requirements
    assert (found["verdict"], found["value"], found["episodes"]) == (verdict, 0.75, 40)
    assert found["bounds"] == pytest.approx(stats.binomtest(30, 40).proportion_ci(0.9))


def test_a_requirement_on_success_may_name_a_task():
    required = [{"arm": "reference", "success_at_least": 1, "task": name} for name in TASKS]
    result = tracker(tasks=TASKS, require=required, horizon=3)
    assert [found["verdict"] for found in result.requirements] == ["pass", "fail"]
    with pytest.raises(situated.InputError, match=r'task.*"neer"'):
        tracker(tasks=TASKS, require={"arm": "reference", "success_at_least": 1, "task": "neer"})


@pytest.mark.slow
def test_compare_gives_the_paired_t_test_and_no_verdict_where_values_are_missing():
    result = plant(**NOISY, arms={"late": {"sensor.delay.steps": 6}})
    found = result.compare("reference", "late")["metrics"]
    truth = stats.ttest_rel(column(result, arm="late"), column(result, arm="reference"))
    assert found["rms"]["interval"] == pytest.approx(truth.confidence_interval())
    assert (found["rms"]["verdict"], found["rms"]["p_value"]) == ("higher", pytest.approx(truth.pvalue))
    assert (found["settles"]["verdict"], found["settles"]["difference"]) == ("undecided", None)
    assert "Mean rms" in repr(result.compare("reference"))


def test_runs_whose_limited_metrics_differ_are_not_compared():
    success = {"kind": "limits", "limits": {"m": {"max": 1}}}
    first, second = (plant(success=success, metrics={"m": {"kind": kind}}) for kind in ("max", "mean"))
    with pytest.raises(situated.InputError, match="different success rules"):
        first.compare(against=second)


@pytest.mark.slow
def test_a_margin_under_a_limit_is_theorys_and_names_the_limit():
    """An integrator under a gain g overshoots once g dt passes 1, by g dt - 1."""
    keys = {
        "metrics": {"over": {"kind": "overshoot"}},
        "success": {"kind": "limits", "limits": {"over": {"max": 0.25}}},
    }
    study = plant_study({"num": 1, "den": [1, 0]}, controller={"kind": "proportional", "gain": 10}, horizon=20, **keys)
    found = situated.margin(study, {"actuator.gain.factor": (1, 3.7)}, "out")
    assert found["last_pass"] <= 2.5 < found["first_fail"] < found["last_pass"] + 0.02
    assert "the limit on over is not met" in " ".join(repr(found).split())
    assert "over along actuator.gain.factor" in found.figures
    assert situated.verify("out")


def test_blame_shares_out_a_metric():
    """At rest the error is the sum of the two biases."""
    arms = {"both": {"sensor.bias.offset": 0.3, "goal.bias.offset": -0.1}}
    study = plant_study(arms=arms, metrics={"end": {"kind": "final"}}, horizon="60 s")
    found = situated.blame(study, "both", "out")["metrics"]["end"]
    assert {name: part["shapley"] for name, part in found["changes"].items()} == pytest.approx(
        {"sensor.bias": 0.3, "goal.bias": 0.1}, abs=1e-6
    )
    assert situated.verify("out")


@pytest.mark.slow
def test_gymnasium_tasks_equal_a_plain_loop():
    tasks = {
        "plain": {},
        "moon": {"kwargs": {"g": 1.6}},
        "still": {"options": {"x_init": 0.1, "y_init": 0.0}, "prompt": "up"},
    }
    keys = {"world": "Pendulum-v1", "controller": {"kind": "linear", "gains": [0, 1, 1]}, "seeds": 3, "horizon": 30}
    result = situated.run(situated.Study(**keys, tasks=tasks, success={"kind": "return", "at_least": -9}, lanes=2))
    for row in result.episodes.to_dicts():
        task = tasks[row["task_name"]]
        env, total = gymnasium.make("Pendulum-v1", **task.get("kwargs", {})), 0.0
        reading, _ = env.reset(seed=row["seed"], options=task.get("options"))
        for _ in range(30):
            reading, reward, *_ = env.step(np.array([-float(reading[1]) - float(reading[2])], np.float32))
            total += reward
        assert row["return"] == pytest.approx(total, rel=1e-12)
    assert mentions(result, "not given the tasks' prompts")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"world": "line", "tasks": {"a": {}}}, "takes no"),
        ({"tasks": {"a": {"target": 1}}}, 'tasks.a.*"target"'),
        ({"tasks": {"a": {"kwargs": {"g": 1}}}, "arms": {"b": {"world.kwargs.g": 2}}}, "both set the kwargs g"),
    ],
)
def test_bad_tasks_name_their_cause(keys, words):
    with pytest.raises(situated.InputError, match=words):
        situated.Study(**{"world": "Pendulum-v1", "controller": lambda reading: 0.0, "success": "survive"} | keys)

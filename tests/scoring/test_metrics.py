"""Metrics in the loop, from logs and scored again, against their definitions on whole arrays."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from forging import ledger_of, sha256, write_ledger
from support import mentions, plant, play, signal, tracker

import situated

PLAIN = ("mean", "rms", "max", "min", "final", "integral")
TWO_OUTPUTS = {"a": [[-1, 0.3], [-0.4, -2]], "b": [[1, 0], [0, 2]], "c": [[1, 0], [0.5, 1]], "start": [0.3, -0.2]}
MOVING = {"times": [0, 1, 2], "values": [[1, -1], [0.5, 0], [2, -1.5]], "between": "linear"}


def defined(kind, window, y, r, samples, dt, tolerance=0.3):
    """`y` has a row for time 0 and one for each step's end, and `r` and `samples` one for each step."""
    first, y, r, samples = y[window.start : window.start + 1], y[1:][window], r[window], samples[window]
    if not len(y):
        return None
    if kind in PLAIN:
        x = samples[:, 0] if samples.shape[1] == 1 else np.abs(samples).max(axis=1)
        return dict(zip(PLAIN, (x.mean(), np.sqrt((x**2).mean()), x.max(), x.min(), x[-1], x.sum() * dt), strict=True))[
            kind
        ]
    share = (y - first) / (r[-1] - first)
    if kind == "rise_time":
        reaches = (share >= 0.9).any(axis=0).all()
        return ((share >= 0.9).argmax(axis=0) - (share >= 0.1).argmax(axis=0)).max() * dt if reaches else None
    if kind == "settling_time":
        outside = np.flatnonzero(np.abs(np.vstack([first - r[0], y - r])).max(axis=1) > tolerance)
        since = outside[-1] + 1 if len(outside) else 0
        return (window.start + since) * dt if since <= len(y) else None
    return np.abs((y - r).mean(axis=0)).max() if kind == "offset" else max(0, share.max() - 1)


def random_metrics(draw, signals, target_moves=True):
    metrics = {}
    for number, kind in enumerate([*PLAIN, "offset", "overshoot", "rise_time", "settling_time"] * 4):
        start = int(draw.choice([0, 0, 7, 45, 110]))
        keys = {"kind": kind, "start": start} | (
            {"stop": start + int(draw.integers(1, 90))} if draw.random() < 0.4 else {}
        )
        if kind in ("overshoot", "rise_time"):  # they need a step of the target, which then holds
            keys = {"kind": kind, "start": start * target_moves, "stop": max(start + 5, keys.get("stop", 120), 45)}
        keys |= {"channels": [int(draw.integers(2))]} if draw.random() < 0.6 else {}
        keys |= {"of": str(draw.choice(signals))} if kind in PLAIN else {}
        metrics[f"m{number}"] = keys | ({"tolerance": 0.3} if kind == "settling_time" else {})
    return metrics


def expected_values(metrics, y, r, others):
    for keys in metrics.values():
        own, window = keys.get("channels", [0, 1]), slice(keys["start"], keys.get("stop"))
        samples = {"error": np.abs(y[1:] - r), "output": y[1:], "goal": r, **others}[keys.get("of", "error")]
        yield defined(keys["kind"], window, y[:, own], r[:, own], samples[:, own], 0.05)


def values(episodes, row=0):
    return list(episodes.select("^metrics\\..*$").row(row))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_every_kind_is_its_definition_in_the_loop_and_when_scored_again(seed):
    signals = ["error", "output", "goal", "state", "command", "applied"]
    metrics = random_metrics(np.random.default_rng(seed), signals, target_moves=bool(seed % 2))
    keys = {"controller": {"kind": "pid", "kp": 2, "ki": 9}, "horizon": 120, "seeds": 3}
    keys["stack"] = {"sensor.noise.std": 0.05, "actuator.delay.steps": 1}
    world = TWO_OUTPUTS | {"target": MOVING if seed % 2 else [1, -1]}
    result = plant(world, metrics=metrics, **keys)
    for row in range(3):
        columns = {
            name: np.array(column.to_list())
            for name, column in result.steps(seed=row).select(pl.col(pl.List(pl.Float64))).to_dict().items()
        }
        y = np.vstack([columns["state"][:1], columns["next_state"]]) @ np.array(world["c"]).T
        expected = list(expected_values(metrics, y, columns["target"], columns | {"state": columns["next_state"]}))
        assert values(result.episodes, row) == pytest.approx(expected, abs=1e-12)
    again = situated.score(plant(world, **keys), set={"metrics": metrics})
    assert again.episodes.equals(result.episodes)
    assert situated.verify(result)
    assert situated.verify(again)


def score_log(rows, metrics, success=None, **log):
    layout = {"episode": "trial", "time": "t", "state": ["x", "y"], "target": ["rx", "ry"], "unattended": True} | log
    return situated.score(
        rows, {"log": layout, "metrics": metrics, "success": success or {"kind": "final", "tolerance": 9}}
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_logs_episodes_of_any_lengths_get_the_same_definitions(seed):
    draw = np.random.default_rng(seed)
    metrics, trials, expected = random_metrics(draw, ["error", "output", "goal", "command"]), [], []
    for trial, length in enumerate([150, 2, 46, 8, 150, 90]):
        r = np.array([1.0, -2.0]) + np.outer(np.arange(length) > 20, [0.5, 0.2])
        y = r * (1 - np.exp(-np.arange(length) / 15) * np.cos(np.arange(length) / 5))[:, None] + draw.normal(
            0, 0.05, r.shape
        )
        u = draw.normal(size=r.shape)
        columns = dict(zip(("x", "y", "rx", "ry", "u", "v"), np.hstack([y, r, u]).T, strict=True))
        trials.append(pl.DataFrame(columns).with_columns(trial=trial, t=100 + 0.05 * pl.int_range(length)))
        expected.append(list(expected_values(metrics, y, r[1:], {"command": u[:-1]})))
    result = score_log(pl.concat(trials), metrics, command=["u", "v"])
    for row, own in enumerate(expected):
        assert values(result.episodes, row) == pytest.approx(own, abs=1e-12)
    assert situated.verify(result)


@pytest.mark.parametrize(
    ("metric", "blank", "value"),
    [
        ({"kind": "mean"}, 2, "unknown"),
        ({"kind": "max", "of": "output", "channels": [0]}, 2, "unknown"),
        ({"kind": "max", "start": "0.3 s"}, 2, 0.5),
        ({"kind": "overshoot", "channels": [0]}, 0, "unknown"),
        ({"kind": "rise_time", "channels": [0]}, 2, "unknown"),
        ({"kind": "rise_time", "channels": [0]}, 5, 0.2),
        ({"kind": "settling_time", "tolerance": 0.1}, 2, 0.5),
        ({"kind": "settling_time", "tolerance": 0.1}, 5, "unknown"),
        ({"kind": "max", "of": "info.volts"}, 2, 12.0),
    ],
)
def test_a_blank_cell_leaves_an_episode_unscored_if_it_could_have_changed_a_metric(metric, blank, value):
    x = [None if row == blank else x for row, x in enumerate([0, 0.2, 0.6, 1.0, 1.5, 1.0, 1.0])]
    rows = pl.DataFrame({"x": x}, {"x": pl.Float64}).with_columns(
        trial=0, y=0, rx=1, ry=0, t=pl.int_range(7) / 10, volts=6 + pl.int_range(7)
    )
    result = score_log(rows, {"m": metric})
    found = result.episodes.select("outcome", "metrics.m").row(0)
    assert found == (("unscored", None) if value == "unknown" else ("autonomous", pytest.approx(value)))
    assert situated.verify(result)


def test_a_metric_without_a_value_is_missing_and_meets_no_limit():
    def script(seed, step):
        return float(step), step == seed, False, {}

    metrics = {"late": {"kind": "mean", "of": "reward", "start": 2}}
    result = play(
        script, metrics=metrics, success={"kind": "limits", "limits": {"late": {"min": 2, "max": 2}}}, horizon=4
    )
    assert result.episodes["metrics.late"].to_list() == [None, None, 2, 2.5]
    assert result.episodes["outcome"].to_list() == ["failure", "failure", "autonomous", "failure"]
    assert [why.partition("; ")[2] for why in result.failures["why"]][1:] == [
        "late had no value",
        "late was 2.5, not at least 2 and at most 2",
    ]
    spread = result.to_dict()["arms"][0]["metrics"]["late"]
    assert [spread[key] for key in ("mean", "median", "min", "max", "missing")] == [None, None, 2, 2.5, 2]


def test_limits_add_to_the_rule():
    def script(seed, step):
        return 0.0, seed == 0, False, {"heat": np.float32(seed)} if seed < 3 else {}

    success = {"kind": "survive", "limits": {"heat": {"max": 1}}}
    result = play(script, metrics={"heat": {"kind": "max", "of": "info.heat"}}, success=success)
    assert result.episodes["outcome"].to_list() == ["failure", "autonomous", "failure", "unscored"]
    assert mentions(result, "heat needs is missing")


def test_a_time_that_is_a_whole_number_of_steps_meets_that_limit():
    keys = {
        "metrics": {"t": {"kind": "settling_time", "tolerance": 0.26}},
        "controller": {"kind": "proportional", "gain": 4},
    }
    result = plant(
        {"num": 1, "den": [1, 0], "dt": 0.1}, success={"kind": "limits", "limits": {"t": {"max": 0.3}}}, **keys
    )
    assert result.episodes.select("outcome", "metrics.t").row(0) == ("autonomous", 3 * 0.1)


def test_a_loop_that_blows_up_has_no_value_and_fails_a_requirement():
    keys = {"metrics": {"low": {"kind": "min"}}, "require": {"arm": "reference", "metric": "low", "at_most": 9}}
    result = tracker(controller={"kind": "proportional", "gain": 1e200}, **keys)
    assert result.episodes.select("end", "metrics.low").row(0) == ("diverged", None)
    assert result.requirements[0]["verdict"] == "fail"


def test_a_function_gets_its_window_and_its_faults_cost_only_their_episodes():
    def own(steps):
        return [lambda: steps["step"].sum(), lambda: None, lambda: 1 / 0, lambda: "x"][steps["seed"][0]]()

    metrics = {"own": {"kind": "python", "entry": own, "start": 1, "stop": 4}, "last": {"kind": "final"}}
    result = tracker(metrics=metrics, seeds=4, record="episodes")
    assert result.episodes["metrics.own"].to_list() == [6, None, None, None]
    assert result.episodes["outcome"].to_list() == ["autonomous", "autonomous", "error", "error"]
    again = situated.score(tracker(seeds=4), set={"metrics": metrics})
    assert again.episodes.equals(result.episodes)


@pytest.mark.slow
def test_without_steps_a_limit_can_change_and_a_new_metric_is_unscored():
    result = plant(metrics={"over": {"kind": "overshoot"}}, record="episodes")
    value = result.episodes["metrics.over"][0]
    for limit, outcome in ((1.01 * value, "autonomous"), (0.99 * value, "failure")):
        again = situated.score(result, set={"success.limits.over.max": limit})
        assert again.episodes.select("outcome", "metrics.over").row(0) == (outcome, value)
    changed = situated.score(result, set={"metrics.over.stop": "1 s"})
    assert changed.episodes.select("outcome", "metrics.over").row(0) == ("unscored", None)
    assert mentions(changed, 'record = "steps"')


def test_a_twin_is_judged_by_its_own_metrics():
    keys = {"metrics": {"peak": {"kind": "max", "of": "output"}}, "twins": True}
    stack = {
        "monitor.threshold": 0.05,
        "operator": {"kind": "takeover", "controller": {"kind": "proportional", "gain": 0}},
    }
    result = plant(success={"kind": "limits", "limits": {"peak": {"max": 0.9}}}, stack=stack, **keys)
    assert result.episodes.select("outcome", "twin_outcome").row(0) == ("assisted", "failure")


def test_the_rules_channels_pick_the_outputs_of_its_metrics():
    world, metrics = (
        TWO_OUTPUTS | {"target": [1, 50]},
        {"top": {"kind": "max"}, "all": {"kind": "max", "channels": [0, 1]}},
    )
    result = plant(
        world, success={"kind": "final", "channels": [0]}, metrics=metrics, controller={"kind": "pid", "kp": [1, 0]}
    )
    assert result.episodes["metrics.top"][0] == np.abs(signal(result, "next_state") - 1).max()
    assert result.episodes["metrics.all"][0] > 45


def test_an_edited_metric_is_caught_even_if_the_evidence_is_sealed_again():
    plant(folder="out", metrics={"over": {"kind": "overshoot"}})
    (file,) = Path("out/episodes").iterdir()
    before = sha256(file.read_bytes())
    pl.read_parquet(file).with_columns(metric_values=pl.lit([0.001])).write_parquet(file)
    write_ledger("out", json.loads(json.dumps(ledger_of("out")).replace(before, sha256(file.read_bytes()))))
    assert "the metric over does not agree" in " ".join(situated.verify("out")["problems"])


def test_metrics_in_another_order_are_another_study():
    plant(folder="out", metrics={"a": {"kind": "max"}, "b": {"kind": "min"}})
    with pytest.raises(situated.InputError, match="the order of its metrics"):
        plant(folder="out", metrics={"b": {"kind": "min"}, "a": {"kind": "max"}})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"metrics": {"m": {"kind": "overshot"}}}, "overshoot"),
        ({"metrics": {"m": {"kind": "max", "of": "speed"}}}, r"signal.*speed.*error, output"),
        ({"metrics": {"m": {"kind": "max", "of": "reward"}}}, "no rewards"),
        ({"metrics": {"m": {"kind": "max", "channels": [3]}}}, "metrics.m.*no channel 3"),
        ({"metrics": {"m": {"kind": "max", "start": 5, "stop": 5}}}, "must come after"),
        ({"metrics": {"m": {"kind": "settling_time"}}}, "tolerance is missing"),
        ({"success": {"kind": "limits"}}, "limits is missing"),
        ({"success": {"kind": "limits", "limits": {"m": {"max": 1}}}}, r"Declare it under \[metrics\]"),
        ({"success": {"kind": "limits", "limits": {"m": 1}}, "metrics": {"m": {"kind": "max"}}}, "must be a table"),
        ({"success": {"kind": "survive", "target": 1}}, "has no use"),
        ({"require": {"arm": "reference", "metric": "m", "at_most": 1}}, r"Declare it under \[metrics\]"),
        ({"require": {"arm": "reference", "metric": "m"}}, "at_most, at_least or both"),
    ],
)
def test_bad_input_names_its_cause(keys, words):
    with pytest.raises(situated.InputError, match=words):
        plant(**keys)


@pytest.mark.slow
@pytest.mark.parametrize("strides", [[0.01, 0.01, 0.016], [1 / 60], [0.005]])
def test_a_logs_metrics_follow_its_own_clock(strides):
    """The second trial is even, and sets the usual period."""
    metrics = {
        "settles": {"kind": "settling_time", "tolerance": np.exp(-5)},
        "rise": {"kind": "rise_time", "channels": [0]},
    }
    metrics |= {"area": {"kind": "integral"}, "late": {"kind": "max", "start": "2 s"}}
    clocks = [np.cumsum([0, *np.resize(strides, int(8 / np.mean(strides)))]), np.arange(2000) * 0.012]
    trials = [
        pl.DataFrame({"t": t.round(3), "x": 1 - np.exp(-t), "trial": trial, "y": 0, "rx": 1, "ry": 0})
        for trial, t in enumerate(clocks)
    ]
    result = score_log(pl.concat(trials), metrics)
    assert values(result.episodes) == pytest.approx([5, np.log(9), 1, np.exp(-2)], abs=0.02)
    assert situated.verify(result)
    assert situated.score(result, set={"metrics.area.start": 0, "success.tolerance": 8}).episodes.equals(
        result.episodes
    )


def test_rows_that_are_missing_leave_no_metric():
    rows = pl.DataFrame({"t": [0, 1, 2, 7, 8], "x": 0, "y": 0, "rx": 1, "ry": 0, "trial": 0})
    assert score_log(rows, {"m": {"kind": "integral"}}).episodes.select("outcome", "metrics.m").row(0) == (
        "unscored",
        None,
    )


def test_an_unchanged_function_keeps_its_value_without_steps():
    Path("own.py").write_text("def count(steps):\n    return steps.height\n")
    result = plant(metrics={"own": {"kind": "python", "entry": "own.py:count"}}, record="episodes")
    assert situated.score(result, set={"success.limits.own.min": 200}).episodes.select("outcome", "metrics.own").row(
        0
    ) == ("autonomous", 200)
    Path("own.py").write_text("def count(steps):\n    return 0\n")
    assert situated.score(result, set={"success.limits.own.min": 200}).episodes["outcome"][0] == "unscored"


STAIRS = {"target": {"times": [0, 5], "values": [1, 2]}}


@pytest.mark.parametrize("is_scored_again", [False, True])
def test_a_steps_metric_that_ends_on_the_next_step_is_measured_against_its_own(is_scored_again):
    metrics = {"m": {"kind": "overshoot", "stop": "5 s"}}
    keys = {"controller": {"kind": "pid", "kp": 4, "ki": 2}}
    result = plant(STAIRS, **keys) if is_scored_again else plant(STAIRS, metrics=metrics, **keys)
    output = signal(result, "next_state")[:99]
    if is_scored_again:
        result = situated.score(result, set={"metrics": metrics})
    assert output.max() > 1
    assert values(result.episodes) == pytest.approx([output.max() - 1])

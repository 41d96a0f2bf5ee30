import math

import numpy as np
import pytest
from support import tracker, tracker_study

import situated
from situated.analysis.stats import conformal

NOISY = {"sensor.noise.std": 0.05, "monitor.kind": "residual"}


@pytest.mark.parametrize(("count", "share", "calibrations"), [(19, 0.05, 2000), (19, 0.12, 2000), (500, 0.05, 200)])
@pytest.mark.slow
def test_the_mean_held_out_rate_is_what_the_rank_promises(count, share, calibrations):
    stack = NOISY | {"monitor.threshold": math.inf}
    peaks = tracker(stack=stack, seeds=calibrations * (count + 100), horizon=5, record="episodes").episodes[
        "peak_score"
    ]
    rates = [
        np.mean(row[count:] > conformal.threshold(row[:count], share))
        for row in peaks.to_numpy().reshape(calibrations, -1)
    ]
    promised = math.floor((count + 1) * share) / (count + 1)
    assert abs(np.mean(rates) - promised) < 3 * np.std(rates) / math.sqrt(calibrations)


@pytest.mark.parametrize(("share", "fewest"), [(0.05, 19), (0.1, 9), (0.01, 99), (0.03, 33), (0.3, 3)])
def test_too_few_episodes_are_refused_with_the_number_needed(share, fewest, tmp_path):
    assert conformal.rank(fewest, share) == fewest < conformal.rank(fewest - 1, share) + 1
    with pytest.raises(situated.InputError, match=f"at least {fewest}\\."):
        situated.calibrate(tracker_study(stack=NOISY, seeds=fewest - 1), share, "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_threshold_is_the_order_statistic_of_undisturbed_scores_and_is_checked_on_other_seeds():
    stack = NOISY | {"monitor.threshold": 0.01, "environment.push": {"start": 9, "size": 2}}
    found = situated.calibrate(
        tracker_study(stack=stack, seeds=49, arms={"noisier": {"environment.push": False, "sensor.noise.std": 0.1}}),
        0.1,
    )

    def peaks(seeds, std=0.05):
        steps = tracker(stack={"sensor.noise.std": std}, seeds=seeds).steps()
        return np.abs(np.diff(steps["measured"].list.first().to_numpy().reshape(49, -1))).max(axis=1)

    fresh = {"start": 49, "count": 49}
    assert found["threshold"] == np.sort(peaks(49))[44]
    assert (found["held_out"]["episodes"], found["held_out"]["alarmed"]) == (
        49,
        (peaks(fresh) > found["threshold"]).sum(),
    )
    assert (
        found["other_arms"][1]["alarmed"]
        == (peaks(fresh, 0.1) > found["threshold"]).sum()
        > found["held_out"]["alarmed"]
    )
    assert "environment.push was left out" in found["warnings"][0]


@pytest.mark.slow
def test_each_point_of_the_curve_is_what_a_run_with_that_threshold_gives():
    keys = {"arms": {"pushed": {"environment.push": {"start": 35, "size": 0.6}}}, "twins": True}
    found = situated.calibrate(tracker_study(stack=NOISY, seeds=60, **keys), 0.05)
    points = found.table.filter(arm="pushed")
    assert points.height >= 4
    assert points["caught"].is_sorted(descending=True)
    assert points["caught"].n_unique() > 1
    columns = "caught", "autonomous_rate", "success_rate", "nuisance_per_episode", "harmed"
    for point in points[[0, 2]].to_dicts():
        run = tracker(stack=NOISY | {"monitor.threshold": point["threshold"]}, seeds=found["seeds"]["held_out"], **keys)
        assert run.arms.select(columns).row(1) == tuple(point[key] for key in columns)


@pytest.mark.slow
def test_the_fit_recovers_a_linear_world_on_seeds_of_its_own_and_the_file_loads(cli, write):
    write(
        "s.toml",
        """
        seeds = 40
        horizon = 100
        controller = { kind = "python", entry = "own.py:act", batched = true }
        success = { kind = "final", tolerance = 5 }
        [world]
        kind = "linear"
        a = [[0.9, 0.1], [0, 0.8]]
        b = [[0], [0.5]]
        c = [[1, 0], [0, 1]]
        continuous = false
        start = [1, -1]
        [stack]
        sensor.noise.std = [0.001, 0.004]
        monitor = { kind = "innovation", threshold = 0.001 }
        """,
    )
    write("own.py", "def act(readings, batch):\n    return batch.normal() - 0.2 * readings[:, 1]")
    found = cli("calibrate", "s.toml", "--false-alarms", "0.1", "-o", "out", "--json").json
    model = found["monitor"]
    assert np.hstack([model["a"], model["b"]]) == pytest.approx(np.array([[0.9, 0.1, 0], [0, 0.8, 0.5]]), abs=1e-3)
    assert model["scale"] == pytest.approx([math.hypot(0.001, 0.0009, 0.0004), math.hypot(0.004, 0.0032)], rel=0.05)
    used = [set(situated.load(folder).episodes["seed"]) for folder in ("out/fitting", "out", "out/held-out")]
    assert len(set.union(*used)) == sum(map(len, used)) == 120
    assert found["warnings"] == []
    again = cli(
        "run", "s.toml", "--json", "--set", f"monitor.file={found['file']}", "--set", "seeds={start=40,count=40}"
    )
    assert again.json["arms"][0]["assisted"] == found["held_out"]["alarmed"]
    assert cli("calibrate", "s.toml", "--false-alarms", "0.1", "-o", "out", "--json").json == found


def test_an_arm_that_loads_a_file_keeps_nothing_of_the_references_monitor(write):
    write("m.toml", "threshold = 7")
    stack = {"monitor": {"threshold": 0.1, "initial": 9}, "operator.kind": "watch"}
    arms = {"loaded": {"monitor.file": "m.toml"}, "changed": {"monitor": {"file": "m.toml", "threshold": 0.5}}}
    assert tracker(stack=stack, arms=arms).arms["alarms"].to_list() == [4, 0, 1]


@pytest.mark.slow
def test_the_innovation_monitor_catches_smaller_pushes_and_cusum_a_drift_that_both_miss():
    arms = {
        "push": {"environment.push": {"size": 0.4, "start": {"uniform": [10, 30]}}},
        "drift": {"sensor.drift": {"rate": 0.02, "start": 10}},
    }
    caught = {}
    for monitor in ({"kind": "residual"}, {"kind": "innovation"}, {"kind": "cusum", "slack": 0.1}):
        stack = {"sensor.noise.std": 0.05, "monitor": monitor, "operator.kind": "watch"}
        found = situated.calibrate(tracker_study(stack=stack, arms=arms, seeds=200, horizon=60), 0.05)
        caught[monitor["kind"]] = found.table.filter(threshold=found["threshold"])["caught"].to_list()[1:]
        assert any("linear function" in warning for warning in found["warnings"]) == (monitor["kind"] != "residual")
    assert caught["residual"][0] < 5
    assert caught["innovation"][0] > 190
    assert max(caught["residual"][1], caught["innovation"][1]) < 20
    assert caught["cusum"][1] == 200


def test_what_cannot_be_calibrated_is_refused():
    with pytest.raises(situated.InputError, match="no monitor"):
        situated.calibrate(tracker_study(seeds=50), 0.05)
    with pytest.raises(situated.InputError, match="ZeroDivisionError"):
        situated.calibrate(tracker_study(stack=NOISY, controller=lambda reading: 1 / int(reading[0] < 1.1)), 0.05)
    with pytest.raises(situated.InputError, match="false_alarms = 5"):
        situated.calibrate(tracker_study(stack=NOISY), 5)

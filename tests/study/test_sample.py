import gymnasium
import numpy as np
import pytest
from scipy import stats
from support import balance_all, batched, cartpole, channel, stored_facts, tracker, tracker_study

import situated

DISTRIBUTIONS = {
    "sensor.bias.offset": {"uniform": [-1, 3]},
    "sensor.gain.factor": {"log_uniform": [0.1, 10]},
    "sensor.delay.steps": {"uniform": [0, 2]},
    "actuator.limit": {"choice": [False, {"max": 1}], "weights": [3, 1]},
}


@pytest.mark.slow
def test_values_follow_their_distributions_independently():
    arms = tracker(sample={"count": 2000, **DISTRIBUTIONS}, horizon=1).arms[1:]
    offset, factor = arms["sensor.bias.offset"], np.log10(arms["sensor.gain.factor"].to_numpy())
    assert stats.kstest(offset, "uniform", (-1, 4)).pvalue > 0.01
    assert stats.kstest(factor, "uniform", (-1, 2)).pvalue > 0.01
    assert abs(np.corrcoef(offset, factor)[0, 1]) < 0.07
    assert np.bincount(arms["sensor.delay.steps"]) / 2000 == pytest.approx([1 / 3] * 3, abs=0.035)
    assert (arms["actuator.limit"] == "false").mean() == pytest.approx(0.75, abs=0.03)


def test_a_normal_distribution_is_sampled():
    arms = tracker(sample={"count": 300, "sensor.bias.offset": {"normal": [2, 0.5]}}, horizon=1).arms[1:]
    assert stats.kstest(arms["sensor.bias.offset"], "norm", (2, 0.5)).pvalue > 0.01


def test_more_arms_or_paths_change_no_other_and_another_seed_changes_all():
    def offsets(**sample):
        path = "sensor.bias.offset"
        return tracker(sample={path: DISTRIBUTIONS[path]} | sample, horizon=1).arms[path].to_list()[1:6]

    assert offsets(count=5) == offsets(count=9, **DISTRIBUTIONS)
    assert not set(offsets(count=5)) & set(offsets(count=5, seed=1))


def test_each_arm_is_a_robot_of_its_own_that_all_controllers_share():
    controllers = {"a": batched(balance_all), "b": lambda reading: 0}
    study = {"world": "CartPole-v1", "success": "survive", "stack": {"sensor.noise.std": 1.0}, "seeds": 4, "horizon": 1}
    result = tracker(controllers=controllers, sample={"count": 3}, **study)
    first, second = (result.steps(controller=name) for name in "ab")
    noise = np.subtract(channel(first, "observed"), channel(first, "state"))
    assert len(set(channel(first, "state"))) == len(set(noise.round(5))) == 16
    assert first.select("state", "observed").equals(second.select("state", "observed"))
    assert first["seed"].to_list() == [0, 1, 2, 3] * 4


def test_the_recorded_world_seed_gives_the_start_and_the_episode_replays():
    result = cartpole(sample={"count": 2, "body.scale.length": {"uniform": [1, 2]}}, record="episodes", horizon=5)
    seed = stored_facts(result).filter(arm="sample-1", seed=2)["world_seed"].item()
    start = gymnasium.make("CartPole-v1").reset(seed=seed)[0]
    assert result.steps("sample-1", 2)["observed"][0].to_list() == start.tolist()


@pytest.mark.slow
def test_a_file_samples_resumes_and_takes_set(cli, write):
    write(
        "s.toml",
        """
        world.kind = "tracker"
        controller = { kind = "proportional", gain = 0.5 }
        success = { kind = "final", tolerance = 0.01 }
        record = "episodes"
        [sample]
        count = 60
        sensor.gain.factor = { uniform = [1, 7] }
        """,
    )
    assert cli("run", "s.toml").out == cli("run", "s.toml").out
    assert cli("replay", "runs/s", "--arm", "sample-59").code == 0
    ranges = cli("show", "runs/s").out.partition("sensor.gain.factor\n")[2].splitlines()[1:5]
    assert [row.split()[4] for row in (ranges[0], ranges[3])] == ["100%", "0%"]
    assert len(cli("run", "s.toml", "-o", "b", "--json", "--set", "sample.count=3").json["arms"]) == 4


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        ({"count": None}, "count"),
        ({"count": 10**12}, "200,000"),
        ({"sensor.noise.std": [1, 2]}, "each path takes"),
        ({"sensor.noise.std": {"uniform": [2, 1]}}, "lower and its upper"),
        ({"sensor.noise.std": {"log_uniform": [0, 1]}}, "above 0"),
        ({"sensor.noise.std": {"choice": [1, 2], "weights": [1]}}, "one number for each"),
        ({"sensor.noise.std": {"uniform": [0, 1], "choice": [1]}}, "give one of"),
        ({"sensor.noise.std": {"normal": [1, -1]}}, "not negative"),
        ({"sensor.noise.std": {"uniform": [-2, -1]}}, "sample-0"),
        ({"sensor.delay.steps": {"uniform": [0, 1.5]}}, "whole ends"),
        ({"controller.gain": {"uniform": [0, 1]}}, "cannot name or alter"),
    ],
)
def test_a_bad_sample_is_refused(sample, words):
    with pytest.raises(situated.InputError, match=words):
        tracker_study(sample={"count": 2} | sample)


def test_a_named_stage_that_no_arm_happens_to_draw_is_no_misspelling():
    rarely = {"choice": [False, {"kind": "gain", "factor": -1}], "weights": [1, 1e-9]}
    result = tracker(sample={"count": 2, "actuator.reversed": rarely})
    assert result.arms["autonomous"].n_unique() == 1

"""Drawn values. The truth is an arm that has one episode's values written out, or a distribution from SciPy."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import batched, cartpole, plant, plant_study, stored_facts, tracker, tracker_study

import situated
from situated.analysis.drawn import drawn_values
from situated.analysis.exposure import Exposure
from situated.commands.arguments import resolve_study
from situated.engine.loop.mixing import merge_small_groups
from situated.engine.plan.plan import planning
from situated.engine.plan.values import explain_refusal
from situated.engine.runner import run_episodes

FACTS = ["end", "steps", "physical_digest", "token_digest", "alarms", "explained_alarms", "disturbances", "caught"]
SEEDS = 5
SPRING = {"num": ["k"], "den": [1, 1.5, "k"], "parameters": {"k": 4}}


def uniform(low, high):
    return {"uniform": [low, high]}


def written_out(value, path, row):
    """A stack's value, with an episode's draws in place of its distributions."""
    if f"drawn.{path}" in row:
        drawn = row[f"drawn.{path}"]
        return drawn if isinstance(drawn, str) or drawn % 1 else int(drawn)
    if isinstance(value, list):
        return [written_out(item, f"{path}.{place}", row) for place, item in enumerate(value)]
    return value


def run_beside_written_out(run, stack, **keys):
    """Run a drawn stack, and then for each seed an arm with the values that it drew. Gives both results."""
    drawn = run(stack=stack, seeds=SEEDS, **keys)
    arms = {}
    for row in drawn.episodes.iter_rows(named=True):
        arms[str(row["seed"])] = {path: written_out(value, path, row) for path, value in stack.items()}
    return drawn, run(arms=arms, seeds=SEEDS, **keys)


def on_own_seeds(rows):
    return rows.filter(pl.col("arm") == pl.col("seed").cast(pl.String))


def on_a_spring(**keys):
    return plant(SPRING, horizon=30, **keys)


def scale_by(x, factor):
    assert isinstance(factor, float)
    return factor * x


class Summing:
    def start(self, batch):
        return np.zeros(batch.size)

    def step(self, total, x, batch):
        return total + 1, x[:, 0] * 0 + total


STACKS = {
    "conditioning": {
        "sensor.noise.std": {"log_uniform": [0.01, 0.1]},
        "sensor.bias.offset": [{"normal": [0, 0.1]}],
        "actuator.limit.min": uniform(-2, -1),
        "actuator.limit.max": uniform(1, 2),
        "actuator.lag.ms": uniform(0, 100),
    },
    "links": {
        "sensor.delay.ms": uniform(0, 150),
        "sensor.delay.jitter": [0, uniform(0, 200)],
        "sensor.delay.fill": {"choice": ["first", "zero"]},
        "actuator.dropout.rate": uniform(0, 0.5),
        "actuator.inference.steps": uniform("0 ms", "100 ms"),
    },
    "part of a step": {"actuator.delay.ms": uniform(0, 120), "body.scale.k": uniform(0.5, 1.5)},
    "sometimes part of a step": {"actuator.delay.ms": {"choice": [0, 20, 50]}},
    "windows": {
        "sensor.bias.offset": {"choice": [0, 1]},
        "sensor.bias.start": {"normal": ["0.5 s", "60 ms"]},
        "sensor.bias.duration": uniform(1, 6),
        "sensor.delay.steps": uniform(0, 4),
        "monitor.reads": "observed",
        "monitor.threshold": uniform(0.01, 0.2),
        "monitor.window": uniform(0, 3),
        "operator.delay": uniform(0, 2),
    },
    "code": {"sensor.python.entry": scale_by, "sensor.python.factor": uniform(0.5, 1.5)},
}


@pytest.mark.parametrize("name", STACKS)
def test_an_episode_goes_as_on_an_arm_with_its_values_written_out(name):
    drawn, fixed = run_beside_written_out(on_a_spring, STACKS[name])
    assert stored_facts(drawn)[FACTS].rows() == on_own_seeds(stored_facts(fixed))[FACTS].rows()


def test_exposed_steps_are_counted_by_each_episodes_own_windows():

    drawn, fixed = run_beside_written_out(on_a_spring, STACKS["windows"])
    exposed = Exposure(drawn._evidence).count_steps(stored_facts(drawn))
    assert exposed.to_list() == Exposure(fixed._evidence).count_steps(on_own_seeds(stored_facts(fixed))).to_list()


def test_an_arrival_counts_after_the_episodes_own_sensor_delay():
    arrive = {"kind": "arrive", "tolerance": 2}
    stack = {"sensor.delay.steps": uniform(0, 4)}
    ran = tracker(stack=stack, success=arrive, seeds=12).episodes
    scored = situated.score(tracker(stack=stack, seeds=12, horizon=8), set={"success": arrive}).episodes
    assert ran["steps"].to_list() == (ran["drawn.sensor.delay.steps"] + 1).to_list()
    assert scored["steps"].to_list() == ran["steps"].to_list()


def test_an_episode_is_the_same_among_other_arms_whose_stages_it_lacks():
    arms = {name: STACKS[name] for name in ("conditioning", "part of a step", "sometimes part of a step")}
    arms["late"] = {"sensor.delay.steps": uniform(0, 3), "sensor.delay.jitter": [0, uniform(0, 3)]}
    arms["steady"] = {"sensor.delay.steps": 1, "sensor.delay.jitter": [0, 0]}

    def record(plan, groups):
        batches = [group.batch(range(3), range(len(group.arms)), range(3)) for group in groups]
        repeatability = plan.repeatability["controller"]
        rows = [run_episodes(batch, repeatability, np.zeros(len(batch), bool)).episodes for batch in batches]
        return pl.concat(rows).sort("arm", "seed").select(*FACTS, "realised", "drawn_delay").rows()

    with planning(resolve_study(plant_study(SPRING, arms=arms, horizon=20))) as plan:
        merged = merge_small_groups(plan.groups, 3)
        assert len(merged) == 2  # One splits its steps, and one does not.
        assert record(plan, merged) == record(plan, plan.groups)


def test_arms_that_differ_in_values_or_distributions_share_a_batch():
    arms = {
        "fixed": {"sensor.delay.jitter": [0, 0], "sensor.noise.std": 0},
        "wide": {"sensor.noise.std": uniform(0, 1)},
    }
    stack = {"sensor.delay.jitter": [0, uniform(0, 3)], "sensor.noise.std": {"choice": [0.1, 0.2]}}
    with planning(resolve_study(tracker_study(stack=stack, arms=arms))) as plan:
        assert len(plan.groups) == 1


def test_milliseconds_are_whole_steps_only_where_they_must_be():
    stack = {"sensor.delay.ms": uniform(50, 150), "actuator.delay.ms": uniform(50, 150)}
    episodes = plant(stack=stack, seeds=300, horizon=1, record="episodes").episodes
    counts = episodes["drawn.sensor.delay.ms"].value_counts().sort("drawn.sensor.delay.ms")
    assert counts["drawn.sensor.delay.ms"].to_list() == [50, 100, 150]
    assert stats.chisquare(counts["count"]).pvalue > 0.01
    assert stats.kstest(episodes["drawn.actuator.delay.ms"], "uniform", (50, 100)).pvalue > 0.01


def test_the_yield_over_a_tolerance_is_that_of_theory():
    """The tracker ends off by its sensor's bias, so it succeeds if that is within the tolerance."""
    result = tracker(stack={"sensor.bias.offset": {"normal": [0.05, 0.05]}}, seeds=1000, record="episodes")
    arm = result.arms.row(0, named=True)
    low, high = arm["interval"]
    assert low < stats.norm.cdf(1) - stats.norm.cdf(-3) < high
    assert drawn_values(result._evidence.reference, stored_facts(result))["sensor.bias.offset"] == pytest.approx(
        result.episodes["drawn.sensor.bias.offset"].to_numpy()
    )


def test_a_range_of_one_value_is_not_random():
    assert tracker(stack={"sensor.bias.offset": uniform(0.05, 0.05)}).arms["basis"].to_list() == ["exact"]


def test_a_drawn_start_is_in_the_rows():
    stack = {"sensor.bias": {"offset": 5, "start": uniform(2, 9)}}
    result = tracker(stack=stack, seeds=4, horizon=12)
    biased = result.steps().filter(pl.col("observed").list.first() - pl.col("state").list.first() > 2)
    first_biased = biased.group_by("seed").agg(pl.col("step").min()).sort("seed")["step"]
    assert result.episodes["drawn.sensor.bias.start"].to_list() == first_biased.to_list()


def test_a_stateful_monitor_outlasts_the_first_lane():
    monitor = {"kind": "python", "entry": Summing, "threshold": {"choice": [2, 6]}}
    arms = {"early": {"monitor.threshold": 1}, "late": {"monitor.threshold": 9}}
    episodes = tracker(stack={"monitor": monitor, "operator.kind": "none"}, arms=arms, seeds=4).episodes
    thresholds = episodes["drawn.monitor.threshold"].fill_null(pl.Series([0] * 4 + [1] * 4 + [9] * 4))
    assert episodes["first_alarm"].to_list() == (thresholds + 1).to_list()


def test_added_seeds_leave_the_episodes_of_one_run():
    stack = {"sensor.bias.offset": uniform(0, 0.2), "sensor.delay.steps": uniform(0, 2)}
    tracker("grown", stack=stack, seeds=3, horizon=9)
    grown = tracker("grown", stack=stack, seeds=6, horizon=9)
    assert grown.episodes.equals(tracker(stack=stack, seeds=6, horizon=9).episodes)


def test_a_population_with_a_drawn_gain_is_refused():
    study = tracker_study(stack={"actuator.gain.factor": uniform(1, 2)}, grid={"sensor.delay.steps": list(range(200))})
    with pytest.raises(situated.InputError, match=r"actuator\.gain\.factor is drawn"):
        situated.transfer(study)


def test_wrap_draws_what_a_studys_episode_does():
    stack = {"sensor.delay.ms": uniform(0, 60), "body.scale.length": {"normal": [1, 0.1]}}
    episodes = cartpole(stack=stack, horizon=1, controller=batched(lambda x: x[:, 0] > 0)).episodes
    env = situated.wrap(gymnasium.make("CartPole-v1"), stack)
    for row in episodes.iter_rows(named=True):
        assert env.reset(seed=row["seed"])[1]["drawn"] == {path: row[f"drawn.{path}"] for path in stack}


@pytest.mark.parametrize(
    ("stack", "words"),
    [
        ({"sensor.noise.std": {"normal": [0.1, 0.05]}}, r"0 or more.*4\.9 deviations"),
        ({"sensor.noise.std": uniform(-1, 1)}, "change the distribution"),
        ({"sensor.noise.std": {"unifrom": [0, 1]}}, 'Did you mean "uniform"'),
        ({"sensor.delay.steps": uniform(0, 1.5)}, "whole ends"),
        ({"sensor.delay.ms": uniform(0, 70)}, "multiples of 50"),
        ({"sensor.delay.ms": {"choice": [0, 70]}}, "Use 50 or 100"),
        ({"sensor.limit": {"min": uniform(0, 2), "max": uniform(1, 3)}}, "no number lies between"),
        ({"actuator.delay.ms": uniform(0, 50), "actuator.bus": {"kind": "delay", "ms": 10}}, "two delays"),
        ({"sensor.mine": {"kind": "python", "entry": {"choice": ["a.py:f"]}}}, r"\[sample\]"),
        ({"world.kwargs.g": uniform(1, 2)}, r"\[sample\]"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_the_run(stack, words):
    with planning(resolve_study(plant_study())) as plan:
        assert re.search(words, explain_refusal(plan, stack))


def test_a_drawn_run_is_described_verified_and_exported(cli):
    stack = STACKS["windows"] | {"sensor.delay.jitter": [0, uniform(0, 2)], "body.scale.k": {"normal": [1, 0.1]}}
    arms = {"weak": {"actuator.gain.factor": {"choice": [0.5, 0.8]}, "actuator.dropout.rate": uniform(0, 0.1)}}
    result = plant(SPRING, "run", stack=stack, arms=arms, seeds=4, horizon=30, twins=True, record="episodes")
    text = " ".join(cli("show", "run").out.split())
    assert "an actuator gain of 0.5 or 0.8 (drawn) plus 0% to 10% of commands lost (drawn)" in text
    assert "1 +/- 0.1 times the parameter k (drawn normally)" in text
    assert "0 to 200 ms of sensor delay" in text
    assert cli("verify", "run", "--rerun", "1").code == 0
    assert cli("report", "run").code == 0
    replayed = situated.replay(result, "weak", 2).episode["drawn"]["actuator.dropout.rate"]
    assert replayed == result.episodes.filter(arm="weak", seed=2)["drawn.actuator.dropout.rate"].item()
    for _ in range(2):  # The second export must know the first for its own.
        assert cli("export", "run", "-o", "rows.csv").code == 0
    assert "drawn.sensor.delay.jitter.1" in Path("rows.csv").read_text()

import numpy as np
import pytest
from scipy import stats
from support import channel, clock, mentions, stored_facts, tracker

import situated
from situated.testing import check_controller, check_stage, check_world


class Slew:
    def __init__(self, most):
        self.most = most

    def start(self, batch):
        return {"last": np.zeros((batch.size, 1))}

    def step(self, state, x, batch):
        out = state["last"] + np.clip(x - state["last"], -self.most, self.most)
        return {"last": out}, out


def hiss(x, batch, std=1.0):
    return x + std * batch.normal(x.shape[1])


def test_a_function_acts_on_its_channels_in_its_window_and_gets_a_copy():
    def double(x):
        x *= 2
        return x

    steps = clock(stack={"sensor.python": {"entry": double, "channels": [1], "start": 1, "stop": 3}}, horizon=4).steps()
    assert (channel(steps, "observed", 1), channel(steps, "observed")) == ([100, 202, 204, 103], [0, 1, 2, 3])
    assert channel(steps, "state", 1) == [100, 101, 102, 103]


def test_an_object_keeps_its_state_and_its_keys_can_be_swept():
    stack = {"actuator.slew": {"kind": "python", "entry": Slew, "most": 0.5}}
    result = clock(stack=stack, sweep={"actuator.slew.most": [0.25]}, horizon=3)
    assert channel(result.steps(), "applied") == [0.5, 1, 1.5, 0.25, 0.5, 0.75]


def test_draws_are_keyed_paired_and_make_the_study_random():
    still = {"kind": "proportional", "gain": 0}
    arms = {"twice": {"sensor.python.std": 2.0}}
    result = tracker(controller=still, stack={"sensor.python.entry": hiss}, arms=arms, horizon=20)
    once, twice = (np.array(channel(result.steps(arm), "observed")) - 1 for arm in ("reference", "twice"))
    assert len(once) == 2000
    assert stats.kstest(once, "norm").pvalue > 0.01
    assert twice == pytest.approx(2 * once)
    assert result.arms["basis"].to_list() == ["sampled"] * 2
    alone = tracker(controller=still, stack={"sensor.python.entry": hiss}, seeds=[7], horizon=20)
    assert alone.steps().equals(result.steps("reference", 7))


def test_successive_draws_are_independent():
    def draws(x, batch):
        return np.column_stack([batch.uniform(), batch.uniform(1), batch.normal()])

    rows = np.array(clock(stack={"sensor.python.entry": draws}, seeds=20, horizon=100).steps()["observed"].to_list())
    assert np.abs(np.corrcoef(rows.T) - np.eye(3)).max() < 0.08
    assert stats.kstest(rows[:, 1], "uniform").pvalue > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("slot", ["sensor", "actuator"])
def test_a_stage_that_raises_costs_only_its_own_episodes(slot):
    def fussy(x):
        if (np.abs(x) > 2).any():
            raise ValueError("too far")
        return x

    stack = {"sensor.noise.std": 1.0}
    guarded = tracker(stack=stack | {f"{slot}.python.entry": fussy}, seeds=40, horizon=8)
    plain = tracker(stack=stack, seeds=40, horizon=8)
    signal = "observed" if slot == "sensor" else "command"
    too_far = [max(map(abs, channel(plain.steps(seed=seed), signal))) > 2 for seed in range(40)]
    assert (guarded.episodes["outcome"] == "error").to_list() == too_far
    assert 0 < sum(too_far) < 40
    assert stored_facts(guarded).filter(~np.array(too_far)).equals(stored_facts(plain).filter(~np.array(too_far)))
    assert mentions(guarded, f"{slot}.python raised ValueError: too far")


def test_a_stage_on_a_later_arm_that_mixes_episodes_is_found_and_run_alone():
    arms = {"centred": {"sensor.python.entry": lambda x: x - x.mean(axis=0)}}
    result = tracker(stack={"sensor.noise.std": 0.1}, arms=arms, seeds=4, horizon=3)
    assert mentions(result, "one at a time")
    assert set(channel(result.steps("centred"), "observed")) == {0}


def test_an_edited_stage_is_another_study_and_opening_evidence_does_not_import_it(write):
    write("stage.py", "def f(x):\n    return x + 0 * x")
    keys = {"stack": {"sensor.python.entry": "stage.py:f"}, "record": "episodes"}
    tracker("out", **keys)
    with pytest.raises(situated.InputError, match="would import"):
        situated.load("out").steps()
    write("stage.py", "def f(x):\n    return x")
    with pytest.raises(situated.InputError, match="code of its stages"):
        tracker("out", **keys)


def test_a_misspelt_key_is_refused():
    with pytest.raises(situated.InputError, match="sdt"):
        tracker(stack={"sensor.python": {"entry": hiss, "sdt": 1}})


class Cart:
    commands, dt, horizon = 1, 0.1, 30

    def __init__(self, mass=1.0):
        self.mass = mass

    def start(self, batch):
        return batch.uniform(2) - 0.5

    def read(self, state, batch):
        return state[:, :1] + state[:, 1:]

    def step(self, state, applied, batch):
        speed = state[:, 1] + self.dt * applied[:, 0] / self.mass
        position = state[:, 0] + self.dt * speed
        return np.column_stack([position, speed]), -np.abs(position), np.abs(position) > 0.55


@pytest.mark.slow
def test_an_own_world_agrees_with_a_plain_loop_under_a_stack():
    stack = {"sensor.delay.ms": 200, "environment.push": {"start": 3, "size": 0.1, "channels": [1]}}
    result = tracker(world=Cart, success="survive", stack=stack, sweep={"world.kwargs.mass": [3.0]}, seeds=30)
    for row in result.episodes.iter_rows(named=True):
        position, speed = result.steps(row["arm"], row["seed"])["state"][0]
        seen, total = [], 0.0
        for t in range(30):
            speed += 0.1 * (t == 3)
            seen.append(position + speed)
            speed += 0.1 * (-0.55 * seen[max(0, t - 2)]) / (row["world.kwargs.mass"] or 1.0)
            position += 0.1 * speed
            total -= abs(position)
            if abs(position) > 0.55:
                break
        assert (row["steps"], row["return"], row["outcome"] == "failure") == (t + 1, total, abs(position) > 0.55)
    assert set(result.episodes["outcome"]) == {"autonomous", "failure"}
    assert result.warnings == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"commands": 0}, "commands = 0"),
        ({"start": lambda self, batch: np.zeros(batch.size)}, "not \\(episodes, channels\\)"),
        ({"step": lambda self, state, applied, batch: (state, 0.0)}, "next state, reward, terminated"),
        ({"step": lambda self, state, applied, batch: (state, state[:, 0] > 1, state[:, 0])}, "not booleans"),
    ],
)
def test_a_misshapen_world_is_refused_before_the_run(change, words):
    with pytest.raises(situated.InputError, match=words):
        tracker(world=type("Odd", (Cart,), change), success="survive")


@pytest.mark.slow
def test_sound_code_passes_the_conformance_checks():
    check_stage(hiss, std=0.1)
    check_stage(Slew, channels=1, most=0.1)
    check_world(Cart, mass=2.0)
    check_controller(lambda reading: np.random.normal(), "tracker")


class Forgetful:
    total = 0.0

    def start(self, batch):
        return None

    def step(self, state, x, batch):
        self.total += 1
        return None, x + self.total


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        (lambda x: x - x.mean(axis=0), "each row alone"),
        (lambda x: x + np.random.normal(size=x.shape), "global generator"),
        (lambda x: x + np.random.default_rng().normal(size=x.shape), "two ways"),
        (lambda x: x[:, 0], "shape"),
        (lambda x: x * np.nan, "NaN"),
        (Forgetful, "two ways"),
    ],
)
def test_faulty_stages_fail_them(stage, words):
    with pytest.raises(AssertionError, match=words):
        check_stage(stage)


@pytest.mark.slow
def test_a_faulty_world_and_controller_fail_them():
    with pytest.raises(AssertionError, match="each row alone"):
        check_world(type("Mixing", (Cart,), {"start": lambda self, batch: np.full((batch.size, 2), batch.size / 99)}))
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        check_controller(lambda reading: 1 / 0, "tracker")

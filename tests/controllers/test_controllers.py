import sys
import threading

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support import (
    Counter,
    batched,
    cartpole,
    channel,
    clock,
    line,
    mentions,
    play,
    stored_facts,
    tracker,
    tracker_study,
)

import situated
from situated.controllers import python
from situated.engine.plan.plan import planning
from situated.study.model import declaration_of

NOISY = {"stack": {"sensor.noise.std": 0.2}, "success": {"kind": "arrive", "tolerance": 0.05}, "seeds": 30}


class Resettable(Counter):
    def reset(self):
        self.calls = 0

    def act(self, reading):
        return self(reading)


class Uncopyable(Resettable):
    def __init__(self):
        self.lock = threading.Lock()


@pytest.mark.parametrize("controller", [Counter, Resettable, Counter(), Resettable(), Resettable().act, Uncopyable()])
def test_nothing_crosses_from_one_episode_into_another(controller):
    steps = clock(controller=controller, seeds=5, lanes=2, horizon=3).steps()
    assert channel(steps, "command") == [1, 2, 3] * 5
    assert channel(steps, "observed") == [0, 1, 2] * 5


@pytest.mark.slow
def test_instances_are_reused_only_if_they_can_be_reset():
    for base, reused in ((Counter, False), (Resettable, True)):
        made = []

        class Watched(base):
            def __init__(self, made=made):
                made.append(self)
                self.calls = 0

        clock(controller=Watched, seeds=20, lanes=2)
        assert (len(made) < 20) == reused


def test_kwargs_go_to_a_functions_calls_and_to_a_classs_constructor():
    class Scaled:
        def __init__(self, gain):
            self.gain = gain

        def __call__(self, reading):
            return -self.gain * reading

    for entry in (Scaled, lambda reading, gain: -gain * reading):
        result = tracker(controller={"kind": "python", "entry": entry, "kwargs": {"gain": 0.25}})
        assert channel(result.steps(), "command")[0] == -0.25


@pytest.mark.slow
def test_a_controller_that_reuses_its_output_array():
    out = np.zeros(1)
    result = tracker(controller=lambda reading: np.multiply(reading, -0.55, out=out), **NOISY)
    assert_frame_equal(stored_facts(result), stored_facts(tracker(**NOISY)), check_exact=True)


class Smoothed:
    """With memory, so it shows whether each episode keeps its own row."""

    level = 0.0

    def __call__(self, reading):
        self.level = 0.5 * self.level + 0.5 * reading
        return -0.4 * self.level


class SmoothedExplicitly:
    def start(self, batch):
        return {"level": np.zeros((batch.size, 1), int), "extra": (None, [np.zeros(batch.size)])}

    def step(self, state, readings, batch):
        assert (state["extra"][1][0] == batch.step).all()
        assert len(readings) == batch.size
        level = 0.5 * state["level"] + 0.5 * readings
        return {"extra": (None, [state["extra"][1][0] + 1]), "level": level}, -0.4 * level


@pytest.mark.parametrize("controller", [batched(Smoothed), SmoothedExplicitly, SmoothedExplicitly()])
def test_a_batched_controller_with_memory_equals_the_plain_one(controller):
    expected = stored_facts(tracker(controller=Smoothed, **NOISY))
    assert expected["steps"].n_unique() > 4
    assert_frame_equal(stored_facts(tracker(controller=controller, **NOISY)), expected, check_exact=True)


def check(reading):
    if np.any(reading < -0.2):
        raise RuntimeError("overshoot")


def brittle(reading):
    check(reading)
    return -0.55 * reading


class Brittle(Smoothed):
    def __call__(self, reading):
        command = super().__call__(reading)
        check(reading)
        return command


class BrittleExplicitly(SmoothedExplicitly):
    def step(self, state, readings, batch):
        state["extra"][1][0] += 0  # writable, and a failed attempt must not leave its mark
        result = super().step(state, readings, batch)
        state["level"] += 1
        check(readings)
        return result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sound", "plain", "together"),
    [
        (lambda reading: -0.55 * reading, brittle, batched(brittle)),
        (Smoothed, Brittle, batched(Brittle)),
        (Smoothed, Brittle, BrittleExplicitly),
    ],
)
def test_an_exception_in_a_batch_costs_only_the_episodes_at_fault(sound, plain, together):
    reference, alone, result = (tracker(controller=each, **NOISY) for each in (sound, plain, together))
    assert_frame_equal(stored_facts(result), stored_facts(alone), check_exact=True)
    at_fault = {seed for seed, (value,) in reference.steps().select("seed", "observed").rows() if value < -0.2}
    assert 0 < len(at_fault) < 30
    assert set(result.episodes.filter(outcome="error")["seed"]) == at_fault
    spared = ~reference.episodes["seed"].is_in(at_fault)
    assert_frame_equal(result.episodes.filter(spared), reference.episodes.filter(spared), check_exact=True)
    assert result.arms["success_rate"].item() == reference.episodes.filter(spared, outcome="autonomous").height / 30
    assert mentions(result, f"{len(at_fault)} episodes", "RuntimeError: overshoot", "test_controllers.py, line")


@pytest.mark.parametrize(
    ("run", "controller", "words"),
    [
        (tracker, lambda reading: np.nan, "NaN"),
        (tracker, lambda reading: None, "None"),
        (tracker, lambda reading: "0.5", "'0.5'"),
        (tracker, lambda reading: [1.0, 2.0], "shape (2,)"),
        (tracker, lambda reading: 1j, "complex"),
        (tracker, lambda reading: sys.exit(), "SystemExit"),
        (tracker, batched(lambda readings: 0.0), "shape ()"),
        (tracker, batched(lambda readings: np.zeros((len(readings), 2))), "shape (n, 2)"),
        (cartpole, lambda reading: 0.7, "whole number from 0 to 1"),
        (cartpole, lambda reading: -1, "whole number from 0 to 1"),
        (cartpole, lambda reading: (np.int64(1), None), "tuple"),
        (line, lambda reading: "jump", "step-left"),
    ],
)
def test_a_command_that_makes_no_sense_is_an_error_not_a_guess(run, controller, words):
    result = run(controller=controller, seeds=3)
    assert result.episodes.select("outcome", "steps").unique().rows() == [("error", 0)]
    assert mentions(result, words)


def test_an_error_keeps_the_reading_that_caused_it_and_the_last_good_command():
    result = play(lambda seed, t: (0, False, False, {}), controller=lambda reading: 1 // int(reading[1] < 2), seeds=1)
    assert result.failures.select("steps", "last_observed", "last_command").row(0) == (2, [0, 2], [1])
    assert result.steps().height == 2


def test_a_python_controller_on_the_line_may_answer_in_symbols():
    result = line(controller=lambda reading: ["step-left", "stay", "step-right"][reading[0] + 1])
    assert result.arms["autonomous"].item() == 12


def test_a_table_on_a_discrete_world_fails_only_episodes_that_meet_an_unlisted_reading():
    world = {"kind": "gymnasium", "id": "FrozenLake-v1", "kwargs": {"is_slippery": False}}
    route = {0: 1, 4: 1, 8: 2, 9: 1, 13: 2, 14: 2}
    study = situated.Study(
        world=world, controller={"kind": "table", "map": route}, success={"kind": "return", "at_least": 1}, seeds=1
    )
    result = situated.run(study, set={"arms.lost": {"sensor.recode.map": {"9": 15}}})
    assert result.episodes.select("outcome", "steps").rows() == [("autonomous", 6), ("error", 3)]


@pytest.mark.parametrize(
    ("run", "controller", "words"),
    [
        (line, {"kind": "table", "map": {"left": "stay"}}, "no command for at, right"),
        (line, {"kind": "table", "map": {"lft": "stay"}}, 'Did you mean "left"'),
        (tracker, {"kind": "table", "map": {"0": 1}}, "one symbol in"),
        (cartpole, {"kind": "proportional", "gain": 1}, "4 reading"),
        (tracker, {"kind": "python", "entry": SmoothedExplicitly}, "batched = true"),
        (tracker, {"kind": "python", "entry": brittle, "files": ["weights.npy"]}, 'no file "weights.npy"'),
    ],
)
def test_a_controller_that_does_not_fit_is_refused(run, controller, words):
    with pytest.raises(situated.InputError, match=words):
        run(controller=controller)


def test_one_row_that_is_not_a_number_costs_only_its_episode():
    def act(readings):
        return [None if value < -0.2 else -0.55 * value for value in readings[:, 0]]

    assert (
        tracker(controller=batched(act), **NOISY)
        .episodes["outcome"]
        .equals(tracker(controller=brittle, **NOISY).episodes["outcome"])
    )


def test_few_copies_of_a_large_object_exist_at_once(monkeypatch):
    monkeypatch.setattr(python, "COPIES_BYTES", 3_500_000)
    model = Counter()
    model.weights = np.zeros(125_000)
    with planning(declaration_of(tracker_study(controller=model))) as plan:
        assert plan.most_lanes(plan.groups[0], keeps_steps=False) == 3

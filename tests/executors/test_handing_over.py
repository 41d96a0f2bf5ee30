"""Workers plan a study again. They must run the very same one, or none."""

import os
import threading
from dataclasses import replace
from pathlib import Path

import gymnasium
import pytest
from gymnasium.envs.classic_control import PendulumEnv
from support import stored_facts, tracker_study

import situated
from situated.executors import automatic
from situated.executors.base import InProcess
from situated.executors.process import Crew

ARMS = {"noisy": {"sensor.noise.std": 0.01}, "late": {"sensor.delay.steps": 1}, "biased": {"sensor.bias.offset": 0.01}}
PENDULUM = {
    "world": {"kind": "gymnasium", "id": "Pendulum-v1", "compiled": False},
    "controller": {"kind": "linear", "gains": [[0, 1, 0.1]]},
    "success": {"kind": "return", "at_least": -20},
}
SMALL = {"arms": ARMS, "seeds": 3, "horizon": 6}


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(automatic, "_SECONDS_TO_JUDGE", 0)
    monkeypatch.setattr(automatic, "_SECONDS_FOR_EACH_WORKER", 1e-9)
    monkeypatch.setattr(automatic, "_room_for_workers", lambda: 2)


def assert_as_in_one_process(study, **options):
    assert stored_facts(situated.run(study, **options)).equals(stored_facts(situated.run(study, workers=0)))


@pytest.mark.slow
@pytest.mark.parametrize("can_travel", [True, False])
def test_a_long_run_goes_on_in_workers_if_its_objects_can(can_travel, tmp_path):
    held = None if can_travel else threading.Lock()

    def act(x):
        Path(tmp_path, f"{os.getpid()}.seen").touch()
        return -x / 2 if held is None else -0.5 * x

    assert_as_in_one_process(tracker_study(controller=act, **SMALL))
    assert len(list(tmp_path.glob("*.seen"))) == (3 if can_travel else 1)


@pytest.mark.slow
def test_a_value_that_the_script_set_in_its_own_module_travels(write, monkeypatch, tmp_path):
    write("tuned_policy.py", "GAIN = 0.0\ndef act(x):\n    return -GAIN * x")
    monkeypatch.syspath_prepend(tmp_path)
    import tuned_policy

    tuned_policy.GAIN = 0.5
    assert_as_in_one_process(tracker_study(controller=tuned_policy.act, **SMALL), workers=1)


@pytest.mark.slow
def test_a_library_that_the_script_changed_keeps_the_run_in_one_process(monkeypatch):
    step = PendulumEnv.step
    monkeypatch.setattr(PendulumEnv, "step", lambda env, action: step(env, -action))
    assert_as_in_one_process(situated.Study(**PENDULUM, **SMALL))


@pytest.mark.slow
def test_a_worker_refuses_an_id_that_the_script_registered_again(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Pendulum-v1", replace(gymnasium.spec("Pendulum-v1"), kwargs={"g": 2.0}))
    with pytest.raises(situated.InputError, match="registration is not what it was"):
        situated.run(situated.Study(**PENDULUM, **SMALL), workers=1)


@pytest.mark.slow
def test_a_file_that_is_edited_during_the_run_does_not_reach_the_records(write, monkeypatch):
    source, start = write("policy.py", "def act(x):\n    return -0.5 * x"), automatic.Workers
    study = tracker_study(controller={"kind": "python", "entry": "policy.py:act"}, **SMALL)
    unbroken = stored_facts(situated.run(study, workers=0))

    def edit_and_start(*arguments):
        source.write_text("def act(x):\n    return x")
        return start(*arguments)

    monkeypatch.setattr(automatic, "compute_signatures", lambda episodes: None)  # so that only the hashes can notice
    monkeypatch.setattr(automatic, "Workers", edit_and_start)
    assert stored_facts(situated.run(study)).equals(unbroken)
    assert "0.5" not in source.read_text()


def test_a_run_goes_on_in_one_process_when_trusted_workers_give_up_midway(monkeypatch):
    class GivingUp(InProcess):
        def __init__(self, plan, count, time_limit, crew):
            super().__init__(plan)

        def run(self, jobs, progress):
            yield from super().run(jobs[:1], progress)
            raise situated.InputError("in a worker, a file has changed.")

    always_trusted = property(lambda crew: True, lambda crew, value: None)
    monkeypatch.setattr(Crew, "is_trusted", always_trusted, raising=False)
    monkeypatch.setattr(automatic, "Workers", GivingUp)
    assert_as_in_one_process(tracker_study(**SMALL))

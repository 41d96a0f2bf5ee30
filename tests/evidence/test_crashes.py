"""Real processes that are killed, hang, or find the disk full."""

import errno
import multiprocessing
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import mentions, stored_facts, tracker, tracker_study

import situated
from situated.core.locks import lock_folder

pytestmark = pytest.mark.slow

STUDY = """
seeds = {seeds}
lanes = 32
horizon = 10
record = "steps"
world.kind = "tracker"
controller = {{ kind = "proportional", gain = 0.55 }}
success = {{ kind = "final", tolerance = 0.1 }}
stack.sensor.noise.std = 0.1
"""


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_run_that_is_killed_ten_times_ends_with_the_records_of_an_unbroken_one(write, tmp_path):
    context, rng, out = multiprocessing.get_context("forkserver"), random.Random(0), tmp_path / "out"
    context.set_forkserver_preload(["situated.commands.arguments", "numba", "scipy.special"])

    def written():
        return (out / "ledger.jsonl").stat().st_size if (out / "ledger.jsonl").exists() else out.exists()

    for kill in range(10):
        study, before = write("study.toml", STUDY.format(seeds=1200 + 200 * (kill // 3))), written()
        process = context.Process(target=situated.run, args=(study, out))
        process.start()
        while written() == before and process.is_alive():
            time.sleep(0.0005)
        time.sleep(rng.choice([0, 0.002, 0.04]) * rng.random())
        process.kill()
        process.join()
        assert process.exitcode == -9
    assert not situated.load(out).to_dict()["complete"]
    resumed, unbroken = situated.run(study, out), situated.run(study)
    assert stored_facts(resumed).equals(stored_facts(unbroken))
    assert resumed.steps().equals(unbroken.steps())
    assert situated.verify(out)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("failing", range(5))
def test_a_full_disk_at_any_write_loses_nothing_that_was_committed(failing, overwrite, monkeypatch):
    study, writes = tracker_study(stack={"sensor.noise.std": 0.1}, seeds=64, lanes=32, horizon=3), iter(range(99))
    if overwrite:
        tracker("out")

    def sync(_):
        if next(writes) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(situated.InputError, match="No space left"):
        patch.setattr(os, "fsync", sync)
        situated.run(study, "out", overwrite=overwrite)
    resumed = situated.run(study, "out", overwrite=overwrite and not failing)
    assert stored_facts(resumed).equals(stored_facts(situated.run(study)))
    assert situated.verify("out")


def test_a_second_writer_is_refused_and_changes_nothing():
    before = snapshot(tracker("out").folder)
    with lock_folder(Path("out")):
        second = subprocess.run(
            [sys.executable, "-m", "situated", "run", "line", "-o", "out", "--overwrite"],
            capture_output=True,
            text=True,
        )
    assert (second.returncode, "another run is writing" in second.stderr, snapshot(Path("out").absolute())) == (
        2,
        True,
        before,
    )


def test_a_partial_run_passes_no_requirement_and_does_not_verify(cli):
    tracker(
        "out",
        stack={"sensor.noise.std": 0.01},
        seeds=200,
        lanes=100,
        require={"arm": "reference", "success_at_least": 0.5},
    )
    ledger = Path("out/ledger.jsonl")
    ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:2]))
    shown = cli("show", "out", "--json")
    assert (shown.code, shown.json["requirements"][0]["reason"]) == (3, "the run is partial")
    assert "100 of the 200 planned episodes are not there. The run is partial" in situated.verify("out")["problems"][0]


def test_retrying_runs_only_the_errors_and_keeps_that_they_were(write):
    write(
        "own.py",
        "import os\ndef act(x):\n    assert x[0] < 1.1 or not os.path.exists('down'), 'link down'\n    return -0.55 "
        "* x",
    )
    keys = {
        "controller": {"kind": "python", "entry": "own.py:act"},
        "stack": {"sensor.noise.std": 0.1},
        "seeds": 70,
        "lanes": 32,
    }
    outage = write("down", "")
    failed = tracker("out", **keys).episodes["outcome"] == "error"
    outage.unlink()
    assert (tracker("out", **keys).episodes["outcome"] == "error").equals(failed)
    assert 0 < failed.sum() < 70
    retried, whole = situated.run(tracker_study(**keys), "out", retry_errors=True), tracker(**keys)
    assert (
        stored_facts(retried)
        .drop("retries", "first_reason")
        .equals(stored_facts(whole).drop("retries", "first_reason"))
    )
    assert (retried.episodes["retries"] == 1).equals(failed)
    assert "link down" in retried.episodes["first_reason"].drop_nulls()[0]
    assert retried.steps().equals(whole.steps())
    assert mentions(retried, "ended in error at first")
    assert situated.verify("out", rerun=1)


def test_workers_give_identical_records():
    def act(reading):
        return int(reading[2] + 0.2 * reading[3] > 0)

    stack = {"sensor.noise.std": 0.02, "monitor.threshold": 0.4, "operator.command": "last"}
    keys = {"world": "CartPole-v1", "controller": act, "success": "survive", "stack": stack, "twins": True}
    study = tracker_study(**keys, sweep={"sensor.delay.steps": [1, 3]}, seeds=40, lanes=16, horizon=40)
    here, alone, apart = (situated.run(study, workers=count) for count in (0, 1, 2))
    assert stored_facts(here).equals(stored_facts(alone))
    assert stored_facts(here).equals(stored_facts(apart))
    assert here.steps().equals(apart.steps())
    assert here.to_dict() | {"folder": ""} == apart.to_dict() | {"folder": ""}


def test_an_episode_that_hangs_or_kills_its_worker_costs_only_itself(write):
    write(
        "own.py",
        """
        import os, signal, time
        def act(reading):
            if tuple(reading) == (2, 1):
                time.sleep(600)
            if tuple(reading) == (5, 0):
                os.kill(os.getpid(), signal.SIGSEGV)
            return 0
        """,
    )
    write(
        "world.py",
        """
        import gymnasium, numpy as np
        class Env(gymnasium.Env):
            observation_space, action_space = gymnasium.spaces.Box(0, 99, (2,)), gymnasium.spaces.Discrete(2)
            def reset(self, *, seed=None, options=None):
                self.now = np.float32([seed, 0])
                return self.now, {}
            def step(self, action):
                self.now = self.now + np.float32([0, 1])
                return self.now, 1.0, False, False, {}
        """,
    )
    keys = {
        "world": {"kind": "gymnasium", "entry": "world.py:Env"},
        "controller": {"kind": "python", "entry": "own.py:act"},
    }
    result = situated.run(tracker_study(**keys, success="survive", seeds=7, horizon=3), workers=2, time_limit=2)
    assert result.episodes["outcome"].to_list() == ["error" if seed in (2, 5) else "autonomous" for seed in range(7)]
    assert mentions(result, "more than 2 s", "seed 2")
    assert mentions(result, "died (SIGSEGV)", "seed 5")
    assert situated.verify(result, rerun=1)["rerun"]["episodes"] == 5
    assert multiprocessing.active_children() == []

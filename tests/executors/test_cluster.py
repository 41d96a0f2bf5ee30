"""Runs on a real Dask cluster."""

import json
import shutil
import socket
import threading
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from support import balance_all, batched, mentions, stored_facts

import situated
from situated.executors import cluster

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "inverted-pendulum"
STUDY = """
seeds = 80
lanes = 16
horizon = 30
world.kind = "tracker"
controller = { kind = "python", entry = "own/policy.py:act", batched = true }
success = { kind = "final", tolerance = 0.1 }
stack.sensor.noise.std = 0.1
sweep.sensor.delay.steps = [1, 2]
"""
POLICY = """
import os, pathlib, time
from shaping import shape

GAIN = float(pathlib.Path(__file__).with_name("gain.txt").read_text())

def act(x):
    assert ("situated-" in __file__) >= ("ON_CLUSTER" in os.environ), "this is not a copy that has travelled"
    time.sleep(0.01 * ("ON_CLUSTER" in os.environ))
    return shape(-GAIN * x)
"""


def kill_midway(process, folder):
    def watch():
        while process.poll() is None and len(list(Path(folder).glob("episodes/*.parquet"))) < 3:
            time.sleep(0.01)
        process.kill()

    threading.Thread(target=watch, daemon=True).start()


def test_records_are_the_same_wherever_they_are_made_and_whatever_dies(dask, write, cli, tmp_path, monkeypatch):
    write("s.toml", STUDY), write("own/policy.py", POLICY), write("own/gain.txt", "0.55")
    write("own/shaping.py", "def shape(x):\n    return x.clip(-0.5, 0.5)")
    here = stored_facts(situated.run("s.toml", workers=0))
    assert here["end"].unique().to_list() == ["horizon"]

    with Client(dask.address, set_as_default=False) as client:
        write("statistics.json", json.dumps({"mean": [0] * 4, "var": [0.1] * 4, "epsilon": 0, "clip_obs": 9}))
        model = {"kind": "onnx", "path": str(shutil.copy(EXAMPLE / "policy.onnx", tmp_path)), "action": "raw"}
        plant = {"kind": "linear", "a": [[0.2] * 4] * 4, "b": [[0.1]] * 4, "c": np.eye(4), "continuous": False}
        controllers = {"file": model | {"normalize": "statistics.json"}, "object": batched(balance_all)}
        study = situated.Study(world=plant | {"start": [0.1] * 4}, controllers=controllers, success="final", horizon=5)
        monkeypatch.setattr("situated.evidence.origin._processor", lambda: "an abacus")
        there = situated.run(study, cluster=client)
        assert stored_facts(there).equals(stored_facts(situated.run(study)))
        assert there.arms["error"].sum() == 0
        assert mentions(situated.load(there.folder), "an abacus here")
        monkeypatch.setattr(
            "situated.evidence.origin._version", lambda name: "0.9" if name == "gymnasium" else version(name)
        )
        with pytest.raises(situated.InputError, match=r"a worker has gymnasium .* this machine 0\.9"):
            situated.run("cartpole", cluster=client, set={"seeds": 2})
        monkeypatch.setattr("situated.evidence.origin._version", lambda name: "0.0.1")
        with pytest.raises(situated.InputError, match=r"this machine 0\.0\.1"):
            situated.run("line", cluster=client)
        monkeypatch.undo()
        monkeypatch.chdir(tmp_path)

    kill_midway(dask.workers[0], tmp_path / "one")
    assert cli("run", "s.toml", "-o", "one", "--cluster", dask.address).code == 0
    assert dask.workers[0].poll() is not None
    assert stored_facts(situated.load("one")).equals(here)

    kill_midway(dask.processes[0], tmp_path / "two")
    ran = cli("run", "s.toml", "-o", "two", "--cluster", dask.address)
    assert (ran.code, "the cluster was lost" in ran.err, situated.load("two").to_dict()["complete"]) == (2, True, False)
    assert stored_facts(situated.run("s.toml", "two")).equals(here)


def test_a_scheduler_that_does_not_answer_is_an_error(cli, monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ran = cli("run", "line", "--cluster", f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert (ran.code, "no Dask scheduler answered" in ran.err, Path("runs").exists()) == (2, True, False)

"""Whole scans on one core: of a user's own environment, and of the ANYmal beside a grid in a plain loop.

The argument is a folder with anymal-c-mjlab. The grid has 11 values and 59 seeds for each fault. It would take many
minutes, so its steps are counted on 2 seeds, and charged at what a step of the plain loop costs with no fault at all.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

CORES = os.sched_getaffinity(0)  # before the import below pins this process

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
import work  # noqa: E402
from machine import machine  # noqa: E402
from robots import STEPS, Robot, timed  # noqa: E402

import situated  # noqa: E402
from situated.worlds.mujoco.batch import ModelBatch  # noqa: E402

VALUES, SEEDS, SAMPLED = 11, 59, 2
PLAIN_EPISODES = 32


def scan_with_report(study, folder, **options):
    answer = situated.scan(study, folder, workers=0, **options)
    situated.report(answer)
    return answer


@contextmanager
def counting_time(owner, name, seconds):
    """Add the time spent in a method to `seconds[name]`."""
    method = getattr(owner, name)

    def counted(*arguments, **keywords):
        started = time.thread_time()
        try:
            return method(*arguments, **keywords)
        finally:
            seconds[name] = seconds.get(name, 0) + time.thread_time() - started

    with patch.object(owner, name, counted):
        yield


def time_on_all_cores(study, folder):
    command = [sys.executable, "-m", "situated", "scan", study, "-o", folder, "--json"]
    started = time.monotonic()
    ran = subprocess.run(command, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, CORES))
    assert ran.stdout, ran.stderr
    return time.monotonic() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def count_grid_steps(study, faults):
    arms = {}
    for name, fault in faults.items():
        others = {f"{fault['path'].rpartition('.')[0]}.{key}": value for key, value in fault["with"].items()}
        for place, value in enumerate(np.linspace(fault["from"], fault["to"], VALUES).tolist()):
            level = fault["step"] * round(value / fault["step"]) if fault["step"] else value
            arms[f"{name}-{place}"] = others | {fault["path"]: [0, level] if name == "jitter" else level}
    changes = {"require": [], "arms": arms, "seeds": SAMPLED, "record": "episodes"}
    return situated.run(study, set=changes, workers=0).episodes["steps"][SAMPLED:].sum() * SEEDS / SAMPLED


def time_own_environment(scratch):
    study = situated.Study(world=work.own_environment, controller=work.balance, success="survive")
    seconds, answer = timed(scan_with_report, study, scratch / "own")
    print(f"Your own environment: {len(answer['faults'])} faults, {answer['episodes']:,} episodes, {seconds:.1f} s.")


def time_robot(folder, scratch):
    robot = Robot(folder, scratch)
    plain_before = timed(robot.plain, PLAIN_EPISODES)[0]
    inner = {}
    with counting_time(ModelBatch, "call_batch", inner), counting_time(onnxruntime.InferenceSession, "run", inner):
        seconds, answer = timed(scan_with_report, robot.study, scratch / "default")
    # The plain loop is timed on both sides, since the machine's speed drifts.
    step = (plain_before + timed(robot.plain, PLAIN_EPISODES)[0]) / (2 * PLAIN_EPISODES * STEPS)
    grid = step * count_grid_steps(robot.study, answer["faults"])
    decided = answer["baseline"]["episodes"] + answer["service"]["episodes"]
    print(
        f"ANYmal C: {len(answer['faults'])} faults, {answer['episodes']:,} episodes, {seconds:.0f} s. The grid would "
        f"take {grid:.0f} s: {grid / seconds:.1f}x (aim 12x). MuJoCo takes {inner['call_batch'] / seconds:.0%} and the "
        f"policy {inner['run'] / seconds:.0%} (aim 85%). The verdict took at most {decided} episodes (aim 400).",
        flush=True,
    )
    seconds, answer = timed(lambda: scan_with_report(robot.study, scratch / "all", prove="all"))
    print(f"With --prove all: {answer['episodes']:,} episodes, {seconds:.0f} s: {grid / seconds:.1f}x (aim 4.9x).")
    on_clock, on_cores = time_on_all_cores(robot.study, scratch / "cores")
    print(f"The default command on {len(CORES)} cores: {on_clock:.0f} s on the clock, and {on_cores:.0f} s of CPU.")


def main(published=None):
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        time_own_environment(Path(scratch))
        if published:
            time_robot(Path(published, "anymal-c-mjlab").resolve(), Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A whole default scan of the ANYmal, beside a grid of 11 values and 59 seeds for each fault in a plain loop.

The argument is a folder with anymal-c-mjlab. The grid would take many minutes, so its steps are counted on 2 seeds, and
charged at what a step of the plain loop costs with no fault at all.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORES = os.sched_getaffinity(0)  # before the import below pins this process

import numpy as np  # noqa: E402
from machine import machine  # noqa: E402
from robots import STEPS, Robot, timed  # noqa: E402

import situated  # noqa: E402

VALUES, SEEDS, SAMPLED = 11, 59, 2
RULE = {"require": []}


def scanned(study, folder, cores):
    """Its answer, and its seconds on the clock and of CPU, with its report."""
    command = [
        sys.executable,
        "-m",
        "situated",
        "scan",
        study,
        "-o",
        folder,
        "--json",
    ]
    started, before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ran = subprocess.run(command, capture_output=True, check=True, preexec_fn=lambda: os.sched_setaffinity(0, cores))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return json.loads(ran.stdout), time.monotonic() - started, usage.ru_utime + usage.ru_stime - before


def grid_steps(study, faults):
    arms = {}
    for name, fault in faults.items():
        others = {f"{fault['path'].rpartition('.')[0]}.{key}": value for key, value in fault["with"].items()}
        for place, value in enumerate(np.linspace(fault["from"], fault["to"], VALUES).tolist()):
            level = fault["step"] * round(value / fault["step"]) if fault["step"] else value
            arms[f"{name}-{place}"] = others | {fault["path"]: [0, level] if name == "jitter" else level}
    result = situated.run(study, set=RULE | {"arms": arms, "seeds": SAMPLED, "record": "episodes"}, workers=0)
    return result.episodes["steps"][SAMPLED:].sum() * SEEDS / SAMPLED


def main(published=None):
    if not published:
        return
    with tempfile.TemporaryDirectory() as scratch:
        robot = Robot(Path(published, "anymal-c-mjlab").resolve(), Path(scratch))
        before = timed(robot.plain, 64)[0]
        answer, _, cpu = scanned(robot.study, Path(scratch, "one"), os.sched_getaffinity(0))
        step = (before + timed(robot.plain, 64)[0]) / (128 * STEPS)  # on both sides, since the machine's speed drifts
        _, wall, _ = scanned(robot.study, Path(scratch, "all"), CORES)
        grid = step * grid_steps(robot.study, answer["faults"])
    count = len(answer["faults"])
    print(
        f"{machine()}. A scan of {count} faults ran {answer['episodes']:,} episodes, in {wall:.0f} s on all cores, or "
        f"{cpu:.0f} s on one. The grid's {count * VALUES * SEEDS:,} would take {grid:.0f} s: {grid / cpu:.1f}x "
        f"(target 5x: {'met' if grid >= 5 * cpu else 'MISSED'})"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

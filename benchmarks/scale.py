"""Whole processes: start-up, the census, a heavy environment, workers, and ten million episodes."""

import argparse
import compileall
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from machine import machine

import situated

SITUATED = [str(Path(sys.executable).with_name("situated"))]
TRACKER = """
world.kind = "tracker"
controller = { kind = "proportional", gain = 0.55 }
success = { kind = "final", tolerance = 0.1 }
stack.sensor.noise.std = 0.05
stack.sensor.delay.steps = 1
"""
CHEETAH = f"""
seeds = 8192
horizon = 400
world = {{ kind = "gymnasium", id = "HalfCheetah-v5" }}
controller = {{ kind = "linear", gains = {[[0.5 * (column == row + 2) for column in range(17)] for row in range(6)]} }}
success = {{ kind = "return", at_least = 0 }}
"""


def measured(command, folder, *, memory=False):
    """Seconds, and the most GB that it and its workers held at once."""
    started, most = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while memory and process.poll() is None:
        with suppress(psutil.Error):
            most = max(most, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.1)
    if process.wait():
        sys.exit(f"{command} failed.")
    return time.perf_counter() - started, most / 1e9


def judged(words, met):
    print(f"{words}: {'met' if met else 'MISSED'}", flush=True)


def run(*arguments):
    return [*SITUATED, "run", *arguments, "-o", "out", "--overwrite"]


def start(folder):
    commands = [[sys.executable, "-c", "import numpy"], [*SITUATED, "--help"], run("line")]
    rounds = [[measured(command, folder)[0] for command in commands] for _ in range(8)][1:]
    numpy, *ours = map(median, zip(*rounds, strict=True))
    for name, seconds, target in zip(("--help", "run line"), ours, (3, 8), strict=True):
        judged(
            f"{name}: {seconds:.2f} s, {seconds / numpy:.1f}x importing NumPy (target {target}x)",
            seconds <= target * numpy,
        )


def census(folder):
    commands = [run("five-cells"), [sys.executable, Path(__file__).with_name("census.py").absolute()]]
    ours, plain = map(median, zip(*([measured(each, folder)[0] for each in commands] for _ in range(3)), strict=True))
    judged(f"census: {ours:.1f} s, plain Python {plain:.1f} s (target 3.55 s)", ours <= 3.55)


def heavy(folder):
    script = Path(__file__).with_name("heavy.py").absolute()
    ours, plain = (measured([sys.executable, script, who], folder, memory=True)[1] for who in ("situated", "plain"))
    judged(f"environments of 74 MB: {ours:.2f} GB, a plain loop {plain:.2f} GB (target 1.5x)", ours <= 1.5 * plain)


def workers(folder):
    Path(folder, "cheetah.toml").write_text(CHEETAH)
    alone, default = (measured(run("cheetah.toml", *more), folder)[0] for more in (["--workers", "0"], []))
    judged(
        f"workers: {alone:.0f} s alone, {default:.0f} s by default, {alone / default:.2f}x (target 1.7x)",
        alone >= 1.7 * default,
    )


def episodes(folder):
    Path(folder, "tracker.toml").write_text(TRACKER)
    (small, _), (large, held) = (
        measured(run("tracker.toml", "--set", f"seeds={n}"), folder, memory=True) for n in (10**6, 10**7)
    )
    shown, showing = measured([*SITUATED, "show", "out"], folder, memory=True)
    judged(f"10 million episodes: {large:.0f} s, {large / small:.1f}x one million (target 11x)", large <= 11 * small)
    judged(
        f"they took {held:.2f} GB, and {shown:.0f} s and {showing:.2f} GB to show (target 1.5 GB)",
        max(held, showing) < 1.5,
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (start, census, heavy, workers, episodes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    chosen = parser.parse_args().only or parts
    print(machine())
    compileall.compile_dir(Path(situated.__file__).parent, quiet=1)  # as pip does, unless the install is editable
    for name in chosen:
        with TemporaryDirectory() as scratch:
            parts[name](scratch)

"""How often the intervals of `identify` hold the true delay, and how often `inside` is false, on logs of known plants.

python benchmarks/intervals.py [channels | world] [SEEDS]
"""

import logging
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from loky import ProcessPoolExecutor

import situated

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from known_delays import COMMANDS, LOG, PLANTS, STARTS, WELL_EXCITED, Case, cases, find_margin, judge, record

SEEDS = {"channels": 4, "world": 1}
LONG_LOG = 30_000


def row(name, results):
    told = [result for result in results if result.interval]
    held = sum(result.holds for result in told)
    width = f"{np.median([np.ptp(result.interval) for result in told]):.2f}" if told else "-"
    share = f"{held / len(told):.0%}" if told else "-"
    inside = [result for result in results if result.verdict == "inside"]
    false_inside = sum(not result.settles for result in inside)
    too_short = sum(result.interval[1] < result.delay_ms for result in told)
    cells = (len(results), len(told), share, width, too_short, len(inside), false_inside)
    print(f"{name:22}", *(f"{cell:>9}" for cell in cells), flush=True)


def table(kind, seeds, margin):
    every = cases(range(seeds))
    with ProcessPoolExecutor(initializer=logging.disable, env={"OPENBLAS_NUM_THREADS": "1"}) as pool:
        results = dict(zip(every, pool.map(partial(judge, margin=margin, fits=kind == "world"), every), strict=True))
    headers = ("logs", "told", "held", "width ms", "too short", "inside", "falsely")
    print(f"\n{kind:22}", *(f"{header:>9}" for header in headers))
    for name in (*COMMANDS, *PLANTS, *STARTS):
        row(name, [result for case, result in results.items() if name in case])
    row("well excited", [result for case, result in results.items() if case.command in WELL_EXCITED])
    row("all", list(results.values()))


def time_long_logs():
    for command in WELL_EXCITED:
        log = record(Case(command, "first order", "at rest", 0), LONG_LOG).log
        situated.identify(log[:1000], LOG)
        started = time.process_time()
        situated.identify(log, LOG)
        print(f"{LONG_LOG:,} rows of {command}: {time.process_time() - started:.1f} s of CPU")


if __name__ == "__main__":
    logging.disable()
    with TemporaryDirectory() as folder:
        margin = find_margin(folder)
        for kind in sys.argv[1:2] or SEEDS:
            table(kind, int(sys.argv[2]) if sys.argv[2:] else SEEDS[kind], margin)
    time_long_logs()

"""How often whole scans and gates decide wrongly, on problems whose answers are known in closed form.

In every problem an episode takes one step, and has a limit that it draws from a curve. It fails if the fault's level
is over that limit. The expected level is where the true rate in service is just under the figure, so every pass in
service is false. A second fault is harmless, although it draws every episode's limit anew.
"""

import argparse
import logging
import math
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from loky import ProcessPoolExecutor
from machine import machine
from scipy import optimize, special

import situated

FIGURE = 0.95
RATE_IN_SERVICE = 0.945
EDGES = (0.03, 0.2)
"""The least and the greatest true edge, as shares of the fault's range. Each problem draws its own, and its spread."""
SPREADS = (0.02, 0.35)
GATE_SPREADS = (0.02, 0.2)
GATE_HEADROOM = 3
RARE_FAILURES = 0.06
DEAR_LANES = 1000
"""A scan takes episodes to be dear if no more than this many run at once."""
SEEDS_APART = 1_000_000
RAM_DISK = Path("/dev/shm")

CURVES = ("probit", "noise", "second-way")
SCANS = {f"{curve}-{effort}": (curve, effort) for curve in CURVES for effort in ("dear", "cheap")}
GATES = "gates"
SUCCESSORS = {"unchanged": {}, "retrained": {"training": 1}, "lost 35%": {"training": 1, "kept": 0.65}}


def find_limit(luck, curve, edge, spread):
    """The level above which an episode fails, from its luck, which is uniform. 5% of limits are under the edge."""
    if curve == "probit":
        return edge * np.exp(spread * (special.ndtri(luck) + special.ndtri(FIGURE)))
    if curve == "noise":  # A normal error against a tolerance.
        return edge * special.ndtri((1 + FIGURE) / 2) / np.abs(special.ndtri(luck))
    return np.where(luck < RARE_FAILURES, edge, 2 * edge)


def act(readings, curve, edge, spread, training=0, kept=1):
    """Command 1 over the episode's limit. Its luck is the far digits of a reading, which each training reads anew."""
    luck = readings * 1000 * math.pi**training % 1
    return 1 / (kept * find_limit(luck, curve, edge, spread))


class Problem(NamedTuple):
    """A curve, with its true edge and its spread."""

    curve: str
    edge: float
    spread: float

    @classmethod
    def draw(cls, curve, number, spreads):
        draws = np.random.default_rng(number)
        return cls(curve, *(math.exp(draws.uniform(*np.log(ends))) for ends in (EDGES, spreads)))

    def rate_up_to(self, level):
        """The true rate if the fault is drawn uniformly up to a level."""
        if not level:
            return 1.0
        levels = level * (np.arange(4000) + 0.5) / 4000
        if self.curve == "probit":
            rates = special.ndtr(special.ndtri(FIGURE) - np.log(levels / self.edge) / self.spread)
        elif self.curve == "noise":
            rates = 2 * special.ndtr(special.ndtri((1 + FIGURE) / 2) * self.edge / levels) - 1
        else:
            rates = np.select([levels <= self.edge, levels <= 2 * self.edge], [1, 1 - RARE_FAILURES], 0)
        return float(rates.mean())

    def study(self, expected, effort, number, **training):
        """A tracker that starts on its target, and must end within 1 of it. The fault multiplies its command."""
        keys = {"lanes": DEAR_LANES} if effort == "dear" else {}
        return situated.Study(
            world={"kind": "tracker", "start": 0},
            controller={"kind": "python", "entry": act, "batched": True, "kwargs": self._asdict() | training},
            success={"kind": "final", "tolerance": 1},
            horizon=1,
            record="episodes",
            seeds={"start": number * SEEDS_APART, "count": 100},
            # Without the faint noise, the reference's episodes would all be one and the same.
            stack={"sensor.noise.std": 1, "actuator.gain.factor": 0, "actuator.noise.std": 1e-9},
            scan={
                "harmful": {"path": "actuator.gain.factor", "from": 0, "to": 1, "expected": expected},
                "harmless": {"path": "sensor.bias.offset", "from": 0, "to": 1, "expected": 1},
            },
            **keys,
        )


def scan(study, folder, **keys):
    """Give a scan's answer, and its seconds of CPU."""
    started = time.process_time()
    answer = situated.scan(study, folder, only=["harmful", "harmless"], workers=0, **keys)
    return answer, time.process_time() - started


def make_folder():
    return TemporaryDirectory(dir=RAM_DISK if RAM_DISK.is_dir() else None)


def judge_scan(curve, effort, number):
    """Scan one problem, and give what the table counts of it, by column."""
    problem = Problem.draw(curve, number, SPREADS)
    expected = optimize.brentq(lambda level: problem.rate_up_to(level) - RATE_IN_SERVICE, problem.edge, 1)
    with make_folder() as folder:
        answer, seconds = scan(problem.study(expected, effort, number), folder)
    low, high = answer["service"]["interval"]
    last_pass = answer["faults"]["harmful"]["last_pass"] or 0
    first_fail = answer["faults"]["harmful"]["first_fail"]
    return {
        "false passes in service": answer["verdict"] == "pass",
        "intervals that miss": not low <= RATE_IN_SERVICE <= high,
        "false last passes": last_pass > problem.edge,
        "false first failures": first_fail is not None and first_fail <= problem.edge,
        "false budgets": problem.rate_up_to(min(1, answer["budget"]["share"] * expected)) < FIGURE,
        "both edges found": last_pass > 0 and first_fail is not None,
        "median last pass / edge": last_pass / problem.edge,
        "harmless fault named": any(cause["fault"] == "harmless" for cause in answer["service"]["causes"]),
        "median episodes": answer["episodes"],
        "median CPU seconds": seconds,
    }


def judge_gates(number):
    """Scan one problem where episodes are dear, and give by successor what the table counts of its gate."""
    problem = Problem.draw("probit", number, GATE_SPREADS)
    study = partial(problem.study, float(f"{problem.edge / GATE_HEADROOM:.3g}"), "dear", number)
    results = {}
    with make_folder() as folder:
        old = Path(folder, "old")
        scan(study(), old)
        for name, training in SUCCESSORS.items():
            answer, seconds = scan(study(**training), Path(folder, name), against=old)
            verdicts = {verdict: answer["gate"]["verdict"] == verdict for verdict in ("pass", "inconclusive", "fail")}
            results[name] = verdicts | {"median episodes": answer["episodes"], "median CPU seconds": seconds}
    return results


def print_header(first, columns):
    print(f"\n| {first} | tries | {' | '.join(columns)} |\n{'|---' * (len(columns) + 2)}|")


def print_row(name, results):
    """Sum up each column as a median, if it says so, or else as the share of the results in which it holds."""
    cells = []
    for column in results[0]:
        values = [result[column] for result in results]
        if column == "median episodes":
            cells.append(f"{np.median(values):,.0f}")
        elif column.startswith("median"):
            cells.append(f"{np.median(values):.2f}")
        else:
            cells.append(f"{np.mean(values):.1%}")
    print(f"| {name} | {len(results)} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="how many of each problem")
    parser.add_argument("--problems", nargs="+", choices=[*SCANS, GATES], default=[*SCANS, GATES])
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    options = parser.parse_args()
    numbers = range(options.count)

    print(machine())
    one_thread = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    with ProcessPoolExecutor(options.processes, initializer=logging.disable, env=one_thread) as pool:
        for row, name in enumerate(name for name in options.problems if name in SCANS):
            results = list(pool.map(partial(judge_scan, *SCANS[name]), numbers))
            if row == 0:
                print_header("problem", results[0])
            print_row(name, results)
        if GATES in options.problems:
            gates = list(pool.map(judge_gates, numbers))
            print_header("new controller", gates[0]["unchanged"])
            for name in SUCCESSORS:
                print_row(name, [results[name] for results in gates])


if __name__ == "__main__":
    main()

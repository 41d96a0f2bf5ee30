"""The service, the margins and the budget of some faults whose true rates are known, with no simulator."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import binom
from simulated_lines import outcomes_of

from situated.analysis.scans.criterion import Criterion
from situated.commands.scan.margins import find_margins
from situated.commands.scan.progress import Progress
from situated.runs.growing import Wanted
from situated.search.lines import FaultLine
from situated.search.ranges import gather_ranges
from situated.search.service import serve
from situated.search.standard import DEAR, Standard
from situated.search.trials import Trials
from situated.study.faults import Fault

SEEDS = 60_000
REFERENCE_SEEDS = 100


def always(value):
    return 1.0


def never(value):
    return 0.0


def cliff(edge):
    return lambda value: float(value <= edge)


def fault_line(name, first=0, last=1, *, step=None, reason=None, is_built_in=True, **keys):
    fault = Fault.model_validate({"path": f"actuator.{name}.level", "from": first, "to": last} | keys)
    return FaultLine(name, fault.first, fault.last, step, fault, reason, is_built_in)


def mean_rate(rate, low, high):
    """The true rate of an arm that draws a fault's level uniformly."""
    return float(np.mean([rate(low + (high - low) * (piece + 0.5) / 200) for piece in range(200)]))


class Truth(NamedTuple):
    """A fault's line, and by its level the share of the reference's successes that are kept."""

    line: FaultLine
    rate: Callable
    upright: Callable = always
    """The share of episodes that do not fall. It is at least the rate of success."""
    is_random: Callable = always
    scored: Callable = always
    """The share of episodes that do not end in error."""


class SimulatedRun:
    """Stands in for a growing run. Each seed has its luck, and succeeds wherever the true rate is above that."""

    reference = "reference"

    def __init__(self, truths, draws, *, reference_rate=1.0, upright_rate=1.0, is_random=True):
        self._truths = {truth.line.fault.path: truth for truth in truths}
        self._reference_rate = reference_rate
        self._upright_rate = upright_rate
        self._is_random = is_random
        self._luck = draws.random(SEEDS)
        self._drawn_rates = {}

    def run(self, wanted):
        return [self._run_arm(arm, changes, np.asarray(seeds)) for arm, changes, seeds in wanted]

    def _run_arm(self, arm, changes, seeds):
        if any(isinstance(level, dict) for level in changes.values()):
            if arm not in self._drawn_rates:
                rates = (mean_rate(self._truths[path].rate, *level["uniform"]) for path, level in changes.items())
                self._drawn_rates[arm] = self._reference_rate * math.prod(rates)
            return outcomes_of(self._luck[seeds] < self._drawn_rates[arm], seeds)

        rate = self._reference_rate
        upright = self._upright_rate
        is_random = self._is_random
        scored = 1
        trace = 0
        for path, level in changes.items():
            truth = self._truths[path]
            rate *= truth.rate(level)
            upright *= truth.upright(level)
            scored *= truth.scored(level)
            is_random = bool(truth.is_random(level))
            trace += level != truth.line.first
        luck = self._luck[seeds] if is_random else np.full(len(seeds), 0.5)
        is_open = luck >= scored
        won = (luck < rate) & ~is_open
        ways = np.select([won, is_open, luck >= upright], ["", "error", "terminated"], "miss")
        outcomes = outcomes_of(won, seeds, is_random=is_random, ways=ways)
        traces = np.full((1, len(seeds)), trace, np.uint64)
        return replace(outcomes, is_open=is_open[None], traces=traces)


def simulate_scan(
    truths,
    draws=None,
    *,
    effort=DEAR,
    at_least=0.95,
    loss=None,
    proves_all=False,
    can_fall=False,
    serves=False,
    **world,
):
    """Give the margins that a scan finds, and its budget if it `serves`."""
    run = SimulatedRun(truths, draws or np.random.default_rng(0), **world)

    def run_first(arm, changes, count):
        return run.run([Wanted(arm, changes, range(count))])[0]

    reference = run_first(run.reference, {}, REFERENCE_SEEDS)
    criterion = Criterion(at_least, loss)
    standard = Standard(criterion=criterion, level=0.05, effort=effort, reference_rate=reference.look.rate, tasks=1)
    lines = {truth.line.name: truth.line for truth in truths}
    ranges = gather_ranges(lines, {})
    served = None
    if serves:
        served = serve(partial(run_first, ranges.arm, ranges.changes()), at_least, 0.05, effort, lambda *_: None)
    return find_margins(
        lines,
        ranges,
        served,
        reference,
        standard=standard,
        trials=Trials(run, effort.cap, is_paired=loss is not None),
        progress=Progress(None),
        proves_all=proves_all,
        can_fall=can_fall,
    )


def simulate_margin(line, rate, draws=None, *, upright=always, is_random=always, scored=always, **keys):
    """Give the margin that a scan finds for one fault."""
    truth = Truth(line, rate, upright, is_random, scored)
    return simulate_scan([truth], draws, is_random=bool(is_random(line.first)), **keys).faults[line.name]


def most_errors(tries, chance=0.05):
    """The most errors that so many tries make, but once in a thousand times, if each errs with that chance."""
    return binom.ppf(0.999, tries, chance)

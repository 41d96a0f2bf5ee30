"""Margins of lines whose true rates are known, with outcomes drawn from those rates and no simulator."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from simulated_lines import SimulatedLine

from situated.analysis.margins.edges import find_first_failure, find_last_pass
from situated.analysis.margins.records import Axis, TriedValue
from situated.analysis.scans.criterion import Criterion, Trial
from situated.search.grid.confirming import Means, confirm
from situated.search.grid.effort import choose_effort
from situated.search.standard import Standard

FIGURE = 0.95
LEVEL = 0.05


class SimulatedMargin(NamedTuple):
    last_pass: float | None
    first_fail: float | None
    values: list[TriedValue]
    episodes: int


def find_margin(rate, draws, *, seeds=200, scanned=None, is_stepwise=False):
    scanned = scanned or np.linspace(0, 1, 21).round(6).tolist()
    line = SimulatedLine(rate, draws)
    line.next_seed = seeds

    def read(tried):
        return Trial(line.run(tried.level, np.arange(seeds)))

    def measure_chance(tried, aim):
        won = round(tried.rate * seeds)
        return stats.binom.sf(won - 1, seeds, FIGURE) if aim == "pass" else stats.binom.cdf(won, seeds, FIGURE)

    def judge(level):
        look = line.run(level, np.arange(seeds)).look
        tried = TriedValue(value=level, rate=look.rate, verdict="inconclusive")
        shown = [aim for aim in ("pass", "fail") if measure_chance(tried, aim) <= LEVEL]
        return TriedValue(value=level, rate=look.rate, verdict=[*shown, "inconclusive"][0], bounds=[0, 1], arm="arm")

    def pursue(inquiries):
        for _, inquiry in inquiries:
            line.pursue(inquiry)

    def make_standard(is_for_edge):
        effort = choose_effort(seeds, 1, FIGURE, LEVEL, is_for_edge=is_for_edge)
        return Standard(criterion=Criterion(FIGURE), level=LEVEL, effort=effort, reference_rate=1, tasks=1)

    means = Means(make_standard(True), make_standard(False), True, read, measure_chance, pursue)
    axis = Axis(path="load", scanned=scanned, is_stepwise=is_stepwise, ms_per_unit=None)
    confirmed = confirm([axis], list(map(judge, scanned)), means)
    levels = sorted({*scanned, *(level for (level,) in confirmed.edges)})
    values = confirmed.settle(list(map(judge, levels)), is_line=True)
    episodes = line.episodes + seeds * len(levels)
    return SimulatedMargin(find_last_pass(values), find_first_failure(values), values, episodes)

"""Searches of lines whose true rates are known, with outcomes drawn from those rates and no simulator."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from situated.analysis.scans.criterion import Criterion, Trial
from situated.analysis.scans.outcomes import Outcomes
from situated.search.inquiry import LineSearch
from situated.search.lines import Span
from situated.search.margins import estimate_edge, prove_margin
from situated.search.standard import DEAR, Standard


def outcomes_of(won, seeds=None, *, is_random=True, ways=None, drawn=None):
    won = np.atleast_2d(np.asarray(won, bool))
    seeds = np.arange(won.shape[1]) if seeds is None else np.asarray(seeds)
    no = np.zeros_like(won)
    zeros = np.zeros(won.shape, np.uint64)
    return Outcomes(
        seeds=seeds,
        won=won,
        is_open=no,
        is_untried=no,
        ways=np.where(won, "", "final").astype(object) if ways is None else np.atleast_2d(np.array(ways, object)),
        traces=zeros,
        starts=zeros,
        is_random=no | is_random,
        drawn=drawn or {},
    )


class SimulatedLine:
    """Each seed has its luck, and succeeds wherever the true rate is above that, as paired seeds do."""

    def __init__(self, rate, draws, *, is_paired=False, is_random=True):
        self.rate, self.is_paired, self.is_random = rate, is_paired, is_random
        self.luck = draws.random(200_000) if is_random else np.full(200_000, 0.5)
        self.next_seed = 2
        self.episodes = 0

    def run(self, value, seeds):
        return outcomes_of(self.luck[seeds] < self.rate(value), seeds, is_random=self.is_random)

    def pursue(self, inquiry):
        trials = None
        try:
            while True:
                asks = inquiry.send(trials)
                trials = [self.answer(ask) for ask in asks]
                self.next_seed += max(ask.seeds if isinstance(ask.seeds, int) else 0 for ask in asks)
        except StopIteration as end:
            return end.value

    def answer(self, ask):
        seeds = np.asarray(ask.seeds)
        if isinstance(ask.seeds, int):
            seeds = self.next_seed + np.arange(ask.seeds)
        self.episodes += len(seeds)
        return Trial(self.run(ask.value, seeds), self.run(0, seeds) if self.is_paired else None)


class Searched(NamedTuple):
    search: LineSearch
    line: SimulatedLine
    episodes_to_estimate: int
    estimate: float


def search_line(rate, draws, *, effort=DEAR, last=1.0, step=None, loss=None, is_random=True):
    criterion = Criterion(0.95, loss)
    standard = Standard(criterion=criterion, level=0.05, effort=effort, reference_rate=rate(0), tasks=1)
    search = LineSearch(Span("fault", 0, last, step), standard.for_pairs())
    line = SimulatedLine(rate, draws, is_paired=loss is not None, is_random=is_random)
    line.pursue(search.look([search.span.end], range(2)))
    line.pursue(estimate_edge(search, range(2)))
    episodes, estimate = line.episodes, search.estimate_distance()
    line.pursue(prove_margin(search, is_for_gate=True))
    return Searched(search, line, episodes, estimate)


def probit(edge, spread):
    """95% succeed at the edge."""
    return lambda value: 1 - ndtr(math.log(value / edge) / spread - 1.6448536) if value else 1.0


def gaussian_noise(edge):
    """A normal error against a tolerance, which 95% keep at the edge."""
    return lambda value: 2 * ndtr(1.959964 * edge / value) - 1 if value else 1.0


def second_way(edge):
    """6% of the seeds fail beyond the edge, and all the rest at twice that."""
    return lambda value: 1.0 if value <= edge else 0.94 if value <= 2 * edge else 0.0

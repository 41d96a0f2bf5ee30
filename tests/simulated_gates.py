"""Gates on lines whose true rates are known, with outcomes drawn from those rates and no simulator."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from simulated_lines import outcomes_of

from situated.analysis.scans.criterion import Criterion, Trial
from situated.analysis.scans.keeping import OldMargin, Ruling, Terms, judge_margin
from situated.search.holding import Holding
from situated.search.inquiry import LineSearch
from situated.search.lines import Span
from situated.search.margins import estimate_edge, prove_margin
from situated.search.recalling import recall_line
from situated.search.standard import Standard

_SEEDS = 60_000


class Controller:
    """Each seed has its luck, and succeeds wherever the true rate is above that. Its traces tell both."""

    def __init__(self, rate, luck):
        self.rate = rate
        self.luck = luck

    @classmethod
    def trained(cls, rate, draws):
        return cls(rate, draws.random(_SEEDS))

    def run(self, value, seeds):
        seeds = np.asarray(seeds)
        outcomes = outcomes_of(self.luck[seeds] < self.rate(value), seeds)
        return replace(outcomes, traces=(self.luck[seeds] - self.rate(value)).view(np.uint64)[None])


class Runner:
    """Answers a search with one controller's episodes, and counts them."""

    def __init__(self, controller, first_unused, *, is_paired):
        self.controller = controller
        self.first_unused = first_unused
        self.is_paired = is_paired
        self.episodes = 0

    def pursue(self, inquiry):
        trials = None
        try:
            while True:
                asks = inquiry.send(trials)
                trials = [self._answer(ask) for ask in asks]
                self.first_unused += max(ask.seeds if isinstance(ask.seeds, int) else 0 for ask in asks)
        except StopIteration as end:
            return end.value

    def _answer(self, ask):
        value, seeds = ask
        if isinstance(seeds, int):
            seeds = self.first_unused + np.arange(seeds)
        self.episodes += len(seeds)
        return Trial(self.controller.run(value, seeds), self.controller.run(0, seeds) if self.is_paired else None)


class Gated(NamedTuple):
    ruling: Ruling
    episodes: int


class OldScan:
    """A scan of one line, against which any number of controllers can be held."""

    def __init__(self, controller, effort, *, last=1.0, step=None, loss=None, is_proved=True):
        self.controller = controller
        self.span = Span("fault", 0, last, step)
        rate = controller.rate(0)
        self.standard = Standard(
            criterion=Criterion(0.95, loss), level=0.05, effort=effort, reference_rate=rate, tasks=1
        )
        search = LineSearch(self.span, self.standard)
        self.runner = Runner(controller, 2, is_paired=loss is not None)
        self.runner.pursue(search.look([self.span.end], range(2)))
        self.runner.pursue(estimate_edge(search, range(2)))
        if is_proved:
            self.runner.pursue(prove_margin(search, is_for_gate=True))
        self.edge = search.describe_edge(None)
        self.margin = OldMargin(
            start=0,
            end=self.span.end,
            step=step,
            has_effect=True,
            is_exact=False,
            last_pass=search.find_shown("pass"),
            estimate=self.span.at(min(search.estimate_distance(), search.reach), 2),
            first_fail=search.find_shown("fail"),
        )
        self._lines = {}

    def hold(self, new, *, faults=5, kinship="changed"):
        """Judge a controller on this line, as one of so many faults."""
        if kinship not in self._lines:
            effort = self.standard.effort
            self._lines[kinship] = recall_line(self.margin, self.edge, self.controller.run, kinship, effort)
        terms = Terms(margin=0.2, level=0.05, faults=faults)
        search = LineSearch(self.span, replace(self.standard, reference_rate=new.rate(0)))
        runner = Runner(new, self.runner.first_unused, is_paired=self.runner.is_paired)
        reference = new.run(0, range(64))
        may_repeat = reference.look.moves_as(self.controller.run(0, range(64)).look)
        trials = runner.pursue(Holding(search, self._lines[kinship], terms).hold(reference, may_repeat=may_repeat))
        return Gated(judge_margin(trials, terms), runner.episodes)

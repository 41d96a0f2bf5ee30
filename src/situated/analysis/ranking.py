"""How several controllers rank on each arm, and which pairs of them change places from one arm to another."""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from situated.analysis.episodes import gather_episodes
from situated.analysis.older.allowances import why_tasks_are_unknown
from situated.analysis.sampling import is_topped_up, sampling_of, shares_seeds
from situated.analysis.sides import Matched, Side, basis_of
from situated.analysis.stats.contrasts import DIGITS, Sample
from situated.analysis.stats.differences import mcnemar
from situated.analysis.stats.intervals import holm
from situated.analysis.summary import Summary
from situated.core.arrays import Floats, Ints, Mask
from situated.core.records import Record
from situated.evidence.reader import Evidence

_LEVEL = 0.05
"""The chance that any lead is counted falsely."""


@dataclass(frozen=True, kw_only=True)
class Placing(Record):
    """Where one controller stands on one arm."""

    controller: str
    rank: int
    """From 1. Equal rates share a rank."""
    autonomous_rate: float
    beats: list[str]
    """The controllers over which the data support its lead."""


@dataclass(frozen=True, kw_only=True)
class ArmRanking(Record):
    """The controllers on one arm, best first."""

    arm: str
    ranking: list[Placing]


@dataclass(frozen=True, kw_only=True)
class Reversal(Record):
    """Two controllers, each of which beats the other on some arms."""

    controllers: list[str]
    first_wins: list[str]
    second_wins: list[str]


class _Leads(NamedTuple):
    """How two controllers compare on each arm."""

    signs: Ints
    """1 where the first is ahead, -1 where the second is, and otherwise 0."""
    p_values: Floats


def rank_controllers(evidence: Evidence, summary: Summary) -> tuple[list[ArmRanking], list[Reversal]]:
    """Rank the controllers by autonomous success on each arm, and find the reversals. Both may be empty.

    That is so unless there are several controllers, the run is complete, and every arm has a fixed number of episodes
    in tasks that are known and that all of the controllers ran.

    A lead counts if it is exact, or survives Holm's correction over every pair and arm. It must do so even if the
    leader's errors and unscored episodes all failed, and the other's all succeeded.
    """
    if len(evidence.controllers) < 2 or not evidence.is_complete or not all(evidence.sizes) or evidence.is_uneven:
        return [], []
    if why_tasks_are_unknown(evidence):
        return [], []
    contest = _Contest(evidence, summary)
    rates = contest.measure_rates()
    if rates is None:
        return [], []

    names = evidence.controllers
    arms = evidence.arms
    pairs = list(combinations(range(len(names)), 2))
    beaten: dict[tuple[int, int], list[str]] = {}  # By the places of the winner and of the arm.
    reversals = []
    for (first, second), signs in zip(pairs, contest.find_supported_leads(pairs), strict=True):
        ahead = np.flatnonzero(signs > 0).tolist()
        behind = np.flatnonzero(signs < 0).tolist()
        for place in ahead:
            beaten.setdefault((first, place), []).append(names[second])
        for place in behind:
            beaten.setdefault((second, place), []).append(names[first])
        if ahead and behind:
            reversal = Reversal(
                controllers=[names[first], names[second]],
                first_wins=[arms[place] for place in ahead],
                second_wins=[arms[place] for place in behind],
            )
            reversals.append(reversal)

    rankings = []
    for place, arm in enumerate(arms):
        arm_rates = rates[:, place]
        placings = [
            Placing(
                controller=names[index],
                rank=1 + int((arm_rates > arm_rates[index]).sum()),
                autonomous_rate=float(arm_rates[index]),
                beats=beaten.get((index, place), []),
            )
            for index in np.argsort(-arm_rates, kind="stable").tolist()
        ]
        rankings.append(ArmRanking(arm=arm, ranking=placings))
    return rankings, reversals


class _Contest:
    """Every controller's outcomes on every arm. Controllers and arms are given by their places."""

    def __init__(self, evidence: Evidence, summary: Summary) -> None:
        self._evidence = evidence
        self._summary = summary
        shape = (len(evidence.controllers), len(evidence.arms), -1)
        won, is_open = gather_episodes(
            evidence, list(product(evidence.controllers, evidence.arms)), "autonomous", "is_open"
        )
        self._won: Mask = won.reshape(shape)
        self._is_open: Mask = is_open.reshape(shape)

    def measure_rates(self) -> Floats | None:
        """Give the rates, with the shape (controllers, arms), over the tasks that all of an arm's controllers ran.

        It is None if some arm has no such task.
        """
        evidence = self._evidence
        shape = self._won.shape[:2]
        if not (evidence.log and evidence.log.trials):
            return np.asarray(self._won.sum(axis=2) / np.reshape(evidence.sizes, shape))
        rates = np.zeros(shape)
        for place, arm in enumerate(evidence.arms):
            tasks_by_controller = [sampling_of(evidence, controller, arm).tasks for controller in evidence.controllers]
            shared = reduce(np.intersect1d, tasks_by_controller)
            if not len(shared):
                return None
            for index, tasks in enumerate(tasks_by_controller):
                chosen = np.flatnonzero(np.isin(tasks, shared))
                rate = Sample(tasks[chosen], chosen).mean(self._won[index, place, chosen])
                rates[index, place] = round(rate, DIGITS)
        return rates

    def find_supported_leads(self, pairs: list[tuple[int, int]]) -> Ints:
        """Give the sign of each lead that the data support, and otherwise 0, with the shape (pairs, arms)."""
        evidence = self._evidence
        any_topped_up = any(is_topped_up(evidence, arm) for arm in evidence.arms)
        is_plain = evidence.is_paired and not shares_seeds(evidence) and not any_topped_up
        find_leads = self._find_leads_by_mcnemar if is_plain else self._find_leads_arm_by_arm
        leads = [find_leads(first, second) for first, second in pairs]
        signs = np.array([lead.signs for lead in leads])
        p_values = np.array([lead.p_values for lead in leads])

        bases = np.array([[basis_of(*self._sides(*pair, arm)) for arm in evidence.arms] for pair in pairs])
        is_supported = bases == "exact"
        is_sampled = bases == "sampled"
        is_supported[is_sampled] = holm(p_values[is_sampled]) <= _LEVEL
        return np.asarray(signs * is_supported)

    def _sides(self, first: int, second: int, arm: str) -> list[Side]:
        names = self._evidence.controllers
        return [Side(self._evidence, self._summary, names[index], arm) for index in (first, second)]

    def _find_leads_by_mcnemar(self, first: int, second: int) -> _Leads:
        """Test all arms at once, where every episode is an independent pair."""
        signs = np.zeros(len(self._evidence.arms), np.int64)
        p_values = np.ones(len(self._evidence.arms))
        for sign, leader, rival in ((1, first, second), (-1, second, first)):
            leader_won = self._won[leader]
            rival_may_have = self._won[rival] | self._is_open[rival]
            gained = (leader_won & ~rival_may_have).sum(axis=1)
            lost = (rival_may_have & ~leader_won).sum(axis=1)
            signs[gained > lost] = sign
            p_values = np.where(gained > lost, mcnemar(gained, lost), p_values)
        return _Leads(signs, p_values)

    def _find_leads_arm_by_arm(self, first: int, second: int) -> _Leads:
        """Test each arm by whichever test a comparison of the two controllers would use."""
        signs = np.zeros(len(self._evidence.arms), np.int64)
        p_values = np.ones(len(self._evidence.arms))
        for place, arm in enumerate(self._evidence.arms):
            matched = Matched(*self._sides(first, second, arm))
            won = matched.select(self._won[first, place], self._won[second, place])
            is_open = matched.select(self._is_open[first, place], self._is_open[second, place])
            least_gain, most_gain = matched.rates_either_way(won, is_open, None).ends
            if most_gain < 0:
                signs[place] = 1
            elif least_gain > 0:
                signs[place] = -1
            if signs[place] and basis_of(*matched.sides) == "sampled":
                p_values[place] = matched.rates_either_way(won, is_open, _LEVEL / 2).p_value
        return _Leads(signs, p_values)

"""Whether the second side is better than the first: within tasks, and paired where the episodes are the same ones.

A side is one controller on one arm of one run. A gate is the check that `--fail-if worse` asks for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from situated.analysis.episodes import gather_episodes
from situated.analysis.pair_findings import (
    Discordance,
    DiscordantEpisode,
    MeanDifference,
    PairComparison,
    RateDifference,
    RateTest,
    SideCounts,
)
from situated.analysis.pair_verdicts import add_verdicts
from situated.analysis.paired_betting import compare_rates_by_betting
from situated.analysis.sampling import PICKED
from situated.analysis.sides import Both, Matched, Side, basis_of
from situated.analysis.untried import why_idle
from situated.core.errors import InputError
from situated.core.paths import format_path
from situated.core.records import OMITTED, Omitted
from situated.core.text import format_count
from situated.evidence.places import differ_in_hidden_folders
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_keys

_MOST_DISCORDANT = 200
_COLUMNS = ("succeeded", "autonomous", "return", "is_open", "has_part_missing")


@dataclass(frozen=True)
class Question:
    """What is asked of each pair of sides."""

    confidence: float
    margin: float | None
    """The largest difference in a rate that still counts as equivalent."""
    stops_early: bool = False
    """Whether the asker may look again after every episode, so that rates get the betting test."""
    is_gate: bool = False
    """Whether each rate is to say how much worse the second side may be."""

    @property
    def level(self) -> float:
        """The chance of a false finding."""
        return 1 - self.confidence


def check_comparable(first: Side, second: Side) -> Iterator[str]:
    """Give a warning of whatever else differs between two runs, besides what is meant to.

    Raises:
        InputError: If their success rules differ.
    """
    first_run = first.evidence
    second_run = second.evidence
    if rule_keys(first_run) != rule_keys(second_run) or first_run.manifest.success != second_run.manifest.success:
        raise InputError(
            "the two runs have different success rules, so their rates mean different things. Score both by one."
        )
    if _worlds_differ(first_run, second_run):
        yield "The two runs differ in their world or horizon, so a difference may be due to that."
    if first.arm == second.arm and _stacks_differ(first.arm, first_run, second_run):
        yield f'The arm "{first.arm}" has another stack in each run, so a difference may be due to that.'


def _worlds_differ(first: Evidence, second: Evidence) -> bool:
    tables = [first.study.world, first.study.tasks]
    if tables != [second.study.world, second.study.tasks]:
        return True
    if first.world.fingerprint != second.world.fingerprint or first.world.horizon != second.world.horizon:
        return True
    return differ_in_hidden_folders(tables, first, second)


def _stacks_differ(arm: str, first: Evidence, second: Evidence) -> bool:
    stack = first.declared_arms[arm]["stack"]
    return stack != second.declared_arms[arm]["stack"] or differ_in_hidden_folders(stack, first, second)


def compare_pairs(pairs: Sequence[tuple[Side, Side]], question: Question) -> list[PairComparison]:
    """Compare each pair of sides. All first sides must be of one run, and so must all second sides.

    Over several pairs, p-values get Holm's correction, and the intervals of a measure hold all together.
    """
    for pair in pairs:
        for side in pair:
            if not side.row.episodes:
                raise InputError(
                    f'{side.controller} has no episodes on the arm "{side.arm}". Name arms that have some.'
                )
            if side.row.basis == "picked":
                raise InputError(f'the arm "{side.arm}" cannot be compared, because {PICKED}.')
    first_sides, second_sides = zip(*pairs, strict=True)
    metrics = _comparable_metrics(first_sides[0].evidence, second_sides[0].evidence)
    names = list(_COLUMNS)
    for metric in metrics:
        names += [f"metrics.{metric}", f"is_cut_off.{metric}"]
    first_columns = gather_episodes(
        first_sides[0].evidence, [(side.controller, side.arm) for side in first_sides], *names
    )
    second_columns = gather_episodes(
        second_sides[0].evidence, [(side.controller, side.arm) for side in second_sides], *names
    )

    tested_pairs = sum(basis_of(*pair) == "sampled" for pair in pairs)
    joint_tail = question.level / 2 / max(1, tested_pairs)
    comparisons = []
    for place, pair in enumerate(pairs):
        matched = Matched(*pair)
        columns = {
            name: matched.select(first[place], second[place])
            for name, first, second in zip(names, first_columns, second_columns, strict=True)
        }
        comparisons.append(_Pair(matched, columns, question, joint_tail).compare(metrics))
    return add_verdicts(comparisons, question.level, question.margin)


def _comparable_metrics(first: Evidence, second: Evidence) -> list[str]:
    """Name the metrics that mean the same in both runs. A run that stopped early has no fair mean of any."""
    if first.stops_early or second.stops_early or first.world.dt != second.world.dt:
        return []
    return [name for name, table in first.study.metrics.items() if second.study.metrics.get(name) == table]


class _Pair:
    """Two sides' episodes, and the difference in each measure of them."""

    def __init__(self, matched: Matched, columns: dict[str, Both], question: Question, joint_tail: float) -> None:
        self._matched = matched
        self._columns = columns
        self._is_open = columns["is_open"]
        self._question = question
        self._basis = basis_of(*matched.sides)
        self._tail = joint_tail if self._basis == "sampled" and not matched.obstacle else None
        self._was_stopped = any(side.evidence.stops_early for side in matched.sides)
        self._by_betting = question.stops_early or self._was_stopped

    def compare(self, metrics: Sequence[str]) -> PairComparison:
        """Estimate every difference. The verdicts are left undecided, since they depend on the other pairs too."""
        matched = self._matched
        unpaired = matched.why_unpaired
        unpaired_because = unpaired.value if unpaired else None
        comparison = PairComparison(
            sides=[_count_side(side) for side in matched.sides],
            basis=self._basis,
            paired=unpaired is None,
            unpaired_because=unpaired_because,
            test=self._name_test(),
            left_out=matched.left_out,
            success=self._compare_rates(self._columns["succeeded"]),
            autonomous=self._compare_rates(self._columns["autonomous"]),
            returns=self._compare_returns(),
            discordant=self._find_discordant(),
            untested=self._why_untested(),
        )
        if metrics:
            comparison = replace(comparison, metrics={name: self._compare_metric(name) for name in metrics})
        return comparison

    def _name_test(self) -> RateTest | None:
        if not self._tail:
            return None
        if self._by_betting:
            return "betting"
        if self._matched.growth > 1:
            return "topped up"
        if self._matched.is_classical:
            return "exact"
        return "bounded"

    def _compare_rates(self, won: Both) -> RateDifference:
        matched = self._matched
        if matched.obstacle or self._basis == "repeated":
            difference = matched.rates(won.first, won.second, None).difference
            return RateDifference(difference=difference, interval=None, p_value=None, reason=matched.obstacle)
        decided_at: int | Omitted | None = OMITTED
        if self._by_betting and self._tail:
            estimate, decided_at, _ = compare_rates_by_betting(matched, won, self._is_open, self._tail)
        else:
            estimate = matched.rates_either_way(won, self._is_open, self._tail)
        at_worst = self._bound_loss(won) if self._question.is_gate else None
        return RateDifference(
            difference=estimate.difference,
            interval=estimate.interval,
            p_value=estimate.p_value,
            decided_at=decided_at,
            at_worst=at_worst,
        )

    def _bound_loss(self, won: Both) -> float:
        """Bound a difference in rates from below. A gate passes only if every pair does, so it needs no correction."""
        tail = self._question.level / 2 if self._tail else None
        if tail and self._by_betting:
            return compare_rates_by_betting(self._matched, won, self._is_open, tail).at_worst
        # A gate errs on one side only, so the other side's chance of error is spare for seeds that are added.
        low, _ = self._matched.rates_either_way(won, self._is_open, tail, spare_share=1.0).ends
        return low

    def _why_untested(self) -> str | Omitted | None:
        """Say why a gate cannot pass, however the rates compare."""
        if not self._question.is_gate:
            return OMITTED
        if self._matched.left_out:
            return "some tasks were run on one side only"
        _, second = self._matched.sides
        tolerated_share = self._question.margin or 0
        if second.row.untried > tolerated_share * second.row.episodes:
            return f"{format_count(second.row.untried, 'episode')} of the second side ended before its fault began"
        return why_idle(second.evidence, second.controller, second.arm)

    def _compare_returns(self) -> MeanDifference | None:
        returns = self._columns["return"]
        if self._was_stopped:  # A t test does not hold on episodes that stopped because of how they went.
            return None
        if any(side.row.error for side in self._matched.sides):
            return None
        if not all(np.isfinite(values).all() for values in returns):
            return None
        if parts := sum(int(flags.sum()) for flags in self._columns["has_part_missing"]):
            return _refuse_means(
                f"{format_count(parts, 'episode')} ended in an abort or a blow-up, or could not be scored"
            )
        return self._compare_means(returns)

    def _compare_metric(self, name: str) -> MeanDifference:
        """Compare a metric's means, unless some episodes have no whole value. Those are no fair sample of the rest."""
        values = self._columns[f"metrics.{name}"]
        lacking = 0
        for side_values, is_cut_off in zip(values, self._columns[f"is_cut_off.{name}"], strict=True):
            lacking += int((~np.isfinite(side_values) | is_cut_off).sum())
        if lacking:
            return _refuse_means(f"{format_count(lacking, 'episode')} had no value, or did not run to the end")
        return self._compare_means(values)

    def _compare_means(self, values: Both) -> MeanDifference:
        if self._matched.obstacle:
            return _refuse_means(self._matched.obstacle)
        # Whoever asks to stop early may look again after every episode, which a t test does not allow.
        tail = None if self._by_betting else self._tail
        difference, interval, p_value = self._matched.means(values.first, values.second, tail)
        return MeanDifference(difference=difference, interval=interval, p_value=p_value)

    def _find_discordant(self) -> Discordance | None:
        if self._matched.why_unpaired:
            return None
        pairs = self._matched.pairs
        won = self._columns["succeeded"]
        is_decided = ~self._is_open.first[pairs.first] & ~self._is_open.second[pairs.second]
        places = pairs.first[is_decided & (won.first[pairs.first] != won.second[pairs.second])]
        sampling, _ = self._matched.samplings
        episodes = []
        for place in places[:_MOST_DISCORDANT].tolist():
            winner: Literal["first", "second"] = "first" if won.first[place] else "second"
            task = int(sampling.tasks[place])
            episodes.append(DiscordantEpisode(task=task, seed=int(sampling.seeds[place]), succeeded=winner))
        only_first = int(won.first[places].sum())
        return Discordance(only_first=only_first, only_second=len(places) - only_first, episodes=episodes)


def _count_side(side: Side) -> SideCounts:
    return SideCounts(
        folder=format_path(side.evidence.folder),
        controller=side.controller,
        arm=side.arm,
        episodes=side.row.episodes,
        autonomous=side.row.autonomous,
        assisted=side.row.assisted,
    )


def _refuse_means(reason: str) -> MeanDifference:
    return MeanDifference(difference=None, interval=None, p_value=None, reason=reason)

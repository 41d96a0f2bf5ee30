"""Is the second side better than the first? Within tasks, and paired where the episodes are the same ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.analysis.episodes import gathered
from situated.analysis.paired_betting import rates_by_betting
from situated.analysis.sides import Matched, Side, basis_of
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.intervals import holm
from situated.analysis.stats.repeated_looks import SPARE_SHARE
from situated.analysis.untried import why_idle
from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.core.text import counted
from situated.evidence.places import differ_in_place
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_keys

_MOST_DISCORDANT = 200
_MEASURES = ("succeeded", "autonomous", "return", "is_open", "has_part_missing")

Both = tuple[NDArray[Any], NDArray[Any]]
"""A value for each episode of the first side, and of the second."""


@dataclass(frozen=True)
class Question:
    """What is asked of each pair of sides."""

    confidence: float
    margin: float | None
    stops_early: bool = False
    is_gate: bool = False
    """Whether each rate is to say how much worse the second side may be."""


def between_folders(first: Side, second: Side) -> Iterator[str]:
    """Warnings of what else differs between two runs, besides what is meant to."""
    a, b = first.evidence, second.evidence
    if (rule_keys(a), a.manifest.success) != (rule_keys(b), b.manifest.success):
        raise InputError(
            "the two runs have different success rules, so their rates mean different things. Score both by one."
        )
    worlds = [(each.study.world, each.study.tasks, each.world.fingerprint, each.world.horizon) for each in (a, b)]
    if worlds[0] != worlds[1] or differ_in_place([a.study.world, a.study.tasks], a, b):
        yield "The two runs differ in their world or horizon, so a difference may be due to that."
    stack = a.declared_arms[first.arm]["stack"]
    if first.arm == second.arm and (stack != b.declared_arms[second.arm]["stack"] or differ_in_place(stack, a, b)):
        yield f'The arm "{first.arm}" has another stack in each run, so a difference may be due to that.'


def _shared_metrics(first: Evidence, second: Evidence) -> list[str]:
    """Those that mean the same on both sides."""
    return [
        name
        for name, table in first.study.metrics.items()
        if second.study.metrics.get(name) == table and first.world.dt == second.world.dt
    ]


def rates_either_way(
    matched: Matched, won: Both, is_open: Both, tail: float | None, spare_share: float = SPARE_SHARE
) -> Estimate:
    """The interval and the test hold whichever of the open episodes were successes."""
    if not any(flags.any() for flags in is_open):
        return matched.rates(*won, tail, spare_share)
    difference = matched.rates(*won, None).difference
    worst = matched.rates(won[0] | is_open[0], won[1], tail, spare_share)
    best = matched.rates(won[0], won[1] | is_open[1], tail, spare_share)
    if not (worst.interval and best.interval):
        return Estimate(difference, [worst.difference, best.difference], None)
    p_value: float | None = 1.0
    if worst.difference > 0:
        p_value = worst.p_value
    elif best.difference < 0:
        p_value = best.p_value
    return Estimate(difference, [worst.interval[0], best.interval[1]], p_value)


class _Pair:
    """Two sides' episodes, and the difference in each measure of them."""

    def __init__(self, matched: Matched, columns: dict[str, Both], question: Question, joint_tail: float) -> None:
        self._matched = matched
        self._columns = columns
        self._question = question
        self.basis = basis_of(*matched.sides)
        self._tail = joint_tail if self.basis == "sampled" and not matched.obstacle else None
        self._was_stopped = any(side.evidence.stops_early for side in matched.sides)
        self._by_betting = question.stops_early or self._was_stopped

    def described(self, metrics: Sequence[str]) -> dict[str, Any]:
        matched = self._matched
        reason = matched.why_unpaired
        row = {
            "sides": [side.described() for side in matched.sides],
            "basis": self.basis,
            "paired": reason is None,
            "unpaired_because": reason and reason.value,
            "test": self._test(),
            "left_out": matched.left_out,
            **self._rates("succeeded"),
            "autonomous": self._rates("autonomous"),
            "return": self._returns(),
            "discordant": None if reason else self._discordant(),
        }
        if metrics:
            row["metrics"] = {name: self._metric(name) for name in metrics}
        if self._question.is_gate:
            row["untested"] = self._why_untested()
        return row

    def _test(self) -> str | None:
        if not self._tail:
            return None
        if self._by_betting:
            return "betting"
        if self._matched.growth > 1:
            return "topped up"
        return "exact" if self._matched.is_classical else "bounded"

    def _rates(self, column: str) -> dict[str, Any]:
        matched, won, is_open = self._matched, self._columns[column], self._columns["is_open"]
        if matched.obstacle:
            return matched.rates(*won, None)._asdict() | {"reason": matched.obstacle}
        if self.basis == "repeated":
            return matched.rates(*won, None)._asdict()
        if self._by_betting and self._tail:
            bet = rates_by_betting(matched, won, is_open, self._tail)
            found = bet.estimate._asdict() | {"decided_at": bet.decided_at}
        else:
            found = rates_either_way(matched, won, is_open, self._tail)._asdict()
        if self._question.is_gate:
            found["at_worst"] = self._at_worst(won, is_open)
        return found

    def _at_worst(self, won: Both, is_open: Both) -> float:
        """A gate passes only if every pair does, so their number costs this bound nothing."""
        tail = self._tail and (1 - self._question.confidence) / 2
        if tail and self._by_betting:
            return rates_by_betting(self._matched, won, is_open, tail).at_worst
        # A gate errs on one side only, so the other side's chance of error is spare for seeds that are added.
        estimate = rates_either_way(self._matched, won, is_open, tail, spare_share=1.0)
        return estimate.interval[0] if estimate.interval else estimate.difference

    def _why_untested(self) -> str | None:
        """Why a gate cannot pass, however the rates compare."""
        second = self._matched.sides[1]
        if self._matched.left_out:
            return "some tasks were run on one side only"
        if second.row["untried"] > (self._question.margin or 0) * second.row["episodes"]:
            return f"{counted(second.row['untried'], 'episode')} of the second side ended before its fault began"
        return why_idle(second.evidence, second.controller, second.arm)

    def _returns(self) -> dict[str, Any] | None:
        """A t test does not hold on episodes that stopped because of how they went."""
        earned = self._columns["return"]
        if self._was_stopped or any(side.row["error"] for side in self._matched.sides):
            return None
        if not all(np.isfinite(returns).all() for returns in earned):
            return None
        if parts := sum(int(flags.sum()) for flags in self._columns["has_part_missing"]):
            return _untested(f"{counted(parts, 'episode')} ended in an abort or a blow-up, or could not be scored")
        return self._means(*earned)

    def _metric(self, name: str) -> dict[str, Any]:
        """The episodes that have no value are no fair sample of the rest, so with any there is no test."""
        values = self._columns[f"metrics.{name}"]
        sides = zip(values, self._columns[f"is_cut_off.{name}"], strict=True)
        if lacking := sum(int((~np.isfinite(own) | is_cut_off).sum()) for own, is_cut_off in sides):
            return _untested(f"{counted(lacking, 'episode')} had no value, or did not run to the end")
        return self._means(*values)

    def _means(self, first: Floats, second: Floats) -> dict[str, Any]:
        if self._matched.obstacle:
            return _untested(self._matched.obstacle)
        # Whoever asks to stop early may look again after every episode, which a t test does not allow.
        return self._matched.means(first, second, None if self._by_betting else self._tail)._asdict()

    def _discordant(self) -> dict[str, Any]:
        ours, theirs = self._matched.pairs
        won, is_open = self._columns["succeeded"], self._columns["is_open"]
        differs: Mask = (won[0][ours] != won[1][theirs]) & ~is_open[0][ours] & ~is_open[1][theirs]
        places = ours[differs]
        sampling = self._matched.samplings[0]
        return {
            "only_first": int(won[0][places].sum()),
            "only_second": int((~won[0][places]).sum()),
            "episodes": [
                {
                    "task": int(sampling.tasks[place]),
                    "seed": int(sampling.seeds[place]),
                    "succeeded": "first" if won[0][place] else "second",
                }
                for place in places[:_MOST_DISCORDANT].tolist()
            ],
        }


def _untested(reason: str) -> dict[str, Any]:
    return dict.fromkeys(Estimate._fields) | {"reason": reason}


def compare_pairs(pairs: Sequence[tuple[Side, Side]], question: Question) -> list[dict[str, Any]]:
    """Over several pairs, p-values get Holm's correction, and the intervals of a measure hold all together."""
    if empty := next((side for pair in pairs for side in pair if not side.row["episodes"]), None):
        raise InputError(f'{empty.controller} has no episodes on the arm "{empty.arm}". Name arms that have some.')
    runs = [side.evidence for side in pairs[0]]
    metrics = [] if any(run.stops_early for run in runs) else _shared_metrics(*runs)
    names = [*_MEASURES, *(f"{kind}.{name}" for name in metrics for kind in ("metrics", "is_cut_off"))]
    firsts, seconds = (
        gathered(run, [(side.controller, side.arm) for side in sides], *names)
        for run, sides in zip(runs, zip(*pairs, strict=True), strict=True)
    )
    bases = [basis_of(*pair) for pair in pairs]
    level = 1 - question.confidence
    joint_tail = level / 2 / max(1, bases.count("sampled"))
    rows = []
    for place, pair in enumerate(pairs):
        matched = Matched(*pair)
        columns = {
            name: matched.chosen(first[place], second[place])
            for name, first, second in zip(names, firsts, seconds, strict=True)
        }
        rows.append(_Pair(matched, columns, question, joint_tail).described(metrics))
    for measures in (rows, [row["autonomous"] for row in rows]):
        _judge(measures, bases, level, question.margin)
    _judge([row["return"] for row in rows], bases, level, None)
    for name in metrics:
        _judge(measures := [row["metrics"][name] for row in rows], bases, level, None)
        for measure in measures:  # whether more is better is for the reader to say
            measure["verdict"] = {"better": "higher", "worse": "lower"}.get(measure["verdict"], measure["verdict"])
    return rows


def _judge(measures: Sequence[dict[str, Any] | None], bases: Sequence[str], level: float, margin: float | None) -> None:
    """Give one measure its verdict in each pair that has it."""
    found = [(measure, basis) for measure, basis in zip(measures, bases, strict=True) if measure]
    tested = [measure for measure, _ in found if measure["p_value"] is not None] if len(measures) > 1 else []
    for measure, adjusted in zip(tested, holm([measure["p_value"] for measure in tested]).tolist(), strict=True):
        measure["adjusted_p_value"] = adjusted
    for measure, basis in found:
        measure["verdict"] = _verdict(measure, basis, level, margin)


def _verdict(found: dict[str, Any], basis: str, level: float, margin: float | None) -> str:
    if "reason" in found:
        return "undecided"
    difference, interval = found["difference"], found["interval"]
    if basis == "exact":
        low, high = interval or (difference, difference)
        within = margin or 0
        if -within <= low and high <= within:
            return "equivalent"
        if low > within:
            return "better"
        return "worse" if high < -within else "undecided"
    if interval and margin and -margin <= interval[0] and interval[1] <= margin:
        return "equivalent"
    p_value = found.get("adjusted_p_value", found["p_value"])
    if p_value is not None and p_value <= level:
        return "better" if difference > 0 else "worse"
    return "undecided"

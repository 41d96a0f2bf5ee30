"""Is the second side better than the first? Paired where the episodes are the same ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.analysis.episodes import episode_at, gathered
from situated.analysis.metric_differences import mean_difference, metric_difference, shared_metrics
from situated.analysis.paired_betting import rates_by_betting
from situated.analysis.stats import differences
from situated.analysis.stats.intervals import holm
from situated.analysis.summary import Summary
from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.core.paths import shown
from situated.core.text import counted
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_keys

_MOST_DISCORDANT = 200
_MEASURES = ("succeeded", "autonomous", "return", "is_open", "has_part_missing", "is_cut_off")


@dataclass(frozen=True, eq=False)
class Side:
    evidence: Evidence
    summary: Summary
    controller: str
    arm: str

    @property
    def row(self) -> dict[str, Any]:
        return self.summary.rows[self.controller, self.arm]

    def described(self) -> dict[str, Any]:
        counts = {key: self.row[key] for key in ("episodes", "autonomous", "assisted")}
        return {"folder": shown(self.evidence.folder), "controller": self.controller, "arm": self.arm, **counts}


class Unpaired(Enum):
    LOG = "a log does not give both sides the same seeds"
    TASKS = "their tasks differ"
    SEEDS = "their seeds differ"
    UNSEEDED = "the vector environment cannot seed its rows one by one"
    OWN_DRAWS = "a sampled arm has draws and start states of its own"


def why_unpaired(first: Side, second: Side) -> Unpaired | None:
    a, b = first.evidence, second.evidence
    is_paired = [each.log.paired for each in (a, b) if each.log]
    if is_paired and (len(is_paired) == 1 or not all(is_paired)):
        return Unpaired.LOG
    if not is_paired and not (a.is_paired and b.is_paired):
        return Unpaired.UNSEEDED
    if (a.tasks, a.world.task_family) != (b.tasks, b.world.task_family):
        return Unpaired.TASKS
    if len(a.seeds) != len(b.seeds) or (a.seeds != b.seeds and list(a.seeds) != list(b.seeds)):
        return Unpaired.SEEDS
    if a.declared_arms[first.arm]["own_draws"] != b.declared_arms[second.arm]["own_draws"]:
        return Unpaired.OWN_DRAWS
    return None


def between_folders(first: Side, second: Side) -> Iterator[str]:
    """Warnings of what else differs between two runs, besides what is meant to."""
    a, b = first.evidence, second.evidence
    if (rule_keys(a), a.manifest.success) != (rule_keys(b), b.manifest.success):
        raise InputError(
            "the two runs have different success rules, so their rates mean different things. Score both by one."
        )
    worlds = [(each.study.world, each.study.tasks, each.world.fingerprint, each.world.horizon) for each in (a, b)]
    if worlds[0] != worlds[1]:
        yield "The two runs differ in their world or horizon, so a difference may be due to that."
    if first.arm == second.arm and a.declared_arms[first.arm]["stack"] != b.declared_arms[second.arm]["stack"]:
        yield f'The arm "{first.arm}" has another stack in each run, so a difference may be due to that.'


def basis_of(*sides: Side) -> str:
    """`sampled` if a test applies, `exact` if none is needed, and `repeated` if one trace stands for all seeds."""
    if any(side.row["basis"] == "sampled" for side in sides):
        return "sampled"
    return "exact" if all(side.row["basis"] == "exact" for side in sides) else "repeated"


def _rates(first: Mask, second: Mask, known: list[bool] | None, tail: float | None) -> dict[str, Any]:
    """`known` is None for paired sides, and otherwise says which is exact."""
    a, b = (int(first.sum()), len(first)), (int(second.sum()), len(second))
    difference, interval, p_value = (b[0] * a[1] - a[0] * b[1]) / (a[1] * b[1]), None, None
    if tail and known is None:
        lost, gained = int((first & ~second).sum()), int((~first & second).sum())
        interval, p_value = (
            differences.paired_rates(lost, gained, len(first), tail),
            float(differences.mcnemar(lost, gained)),
        )
    elif tail and known == [True, False]:
        interval, p_value = differences.against_known(b, a[0] / a[1], tail)
    elif tail and known == [False, True]:
        interval, p_value = differences.against_known((a[1] - a[0], a[1]), 1 - b[0] / b[1], tail)
    elif tail:
        interval, p_value = differences.unpaired_rates(a, b, tail), differences.fisher(a, b)
    return {"difference": difference, "interval": interval, "p_value": p_value}


def _rates_either_way(
    won: Sequence[Mask], is_open: Sequence[Mask], basis: str, known: list[bool] | None, tail: float | None
) -> dict[str, Any]:
    """The interval and the test hold whichever of the open episodes were successes."""
    found = _rates(won[0], won[1], known, tail)
    if basis == "repeated" or not any(flags.any() for flags in is_open):
        return found
    worst, best = _rates(won[0] | is_open[0], won[1], known, tail), _rates(won[0], won[1] | is_open[1], known, tail)
    if not tail:
        return found | {"interval": [worst["difference"], best["difference"]]}
    p_value = worst["p_value"] if worst["difference"] > 0 else best["p_value"] if best["difference"] < 0 else 1.0
    return found | {"interval": [worst["interval"][0], best["interval"][1]], "p_value": p_value}


def _partial_returns(first: Floats, second: Floats, count: int) -> dict[str, Any] | None:
    """Nothing limits what the missing parts would have earned, so no test applies."""
    found = mean_difference(first, second, [False, False], None)
    reason = f"{counted(count, 'episode')} ended in an abort or a blow-up, or could not be scored"
    return found and found | {"reason": reason}


def _verdict(found: dict[str, Any], basis: str, level: float, margin: float | None) -> str:
    difference, interval, p_value = (
        found["difference"],
        found["interval"],
        found.get("adjusted_p_value", found["p_value"]),
    )
    if "reason" in found:
        return "undecided"
    if basis == "exact":
        (low, high), within = interval or (difference, difference), margin or 0
        if -within <= low and high <= within:
            return "equivalent"
        return "better" if low > within else "worse" if high < -within else "undecided"
    if interval and margin and -margin <= interval[0] and interval[1] <= margin:
        return "equivalent"
    if p_value is not None and p_value <= level:
        return "better" if difference > 0 else "worse"
    return "undecided"


def _discordant(evidence: Evidence, first: Mask, second: Mask, is_open: Mask) -> dict[str, Any]:
    places = np.flatnonzero((first != second) & ~is_open)
    return {
        "only_first": int(first[places].sum()),
        "only_second": int(second[places].sum()),
        "episodes": [
            episode_at(evidence, place, len(first) // evidence.tasks)
            | {"succeeded": "first" if first[place] else "second"}
            for place in places[:_MOST_DISCORDANT].tolist()
        ],
    }


def _arrays(sides: Sequence[Side], metrics: Sequence[str]) -> list[NDArray[Any]]:
    return gathered(
        sides[0].evidence,
        [(side.controller, side.arm) for side in sides],
        *_MEASURES,
        *(f"metrics.{name}" for name in metrics),
    )


def _in_common(pair: tuple[Side, Side], *arrays: NDArray[Any], whole: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each side's episodes: all of them, or those of as many seeds as both have."""
    first, second = (array[: side.row["episodes"]] for side, array in zip(pair, arrays, strict=True))
    if whole:
        return first, second
    tasks = pair[0].evidence.tasks
    first, second = (
        own.reshape(tasks, -1)[:, : min(len(first), len(second)) // tasks].ravel() for own in (first, second)
    )
    return first, second


def compare_pairs(
    pairs: Sequence[tuple[Side, Side]], confidence: float, margin: float | None, *, stops_early: bool = False
) -> list[dict[str, Any]]:
    """Over several pairs, p-values get Holm's correction, and the intervals of a measure hold all together."""
    if empty := next((side for pair in pairs for side in pair if not side.row["episodes"]), None):
        raise InputError(f'{empty.controller} has no episodes on the arm "{empty.arm}". Name arms that have some.')
    bases = [basis_of(*pair) for pair in pairs]
    level, rows = 1 - confidence, []
    was_stopped = any(side.evidence.stops_early for side in pairs[0])
    by_betting = stops_early or was_stopped
    if by_betting and pairs[0][0].evidence.tasks != pairs[0][1].evidence.tasks:
        raise InputError("the betting test reads both sides seed by seed, so they need the same tasks. Run them alike.")
    # A t test does not hold on episodes that stopped because of how they went.
    metrics = [] if was_stopped else shared_metrics(pairs[0][0].evidence, pairs[0][1].evidence)
    firsts, seconds = (_arrays(sides, metrics) for sides in zip(*pairs, strict=True))
    joint_tail = level / 2 / max(1, bases.count("sampled"))
    for place, (pair, basis) in enumerate(zip(pairs, bases, strict=True)):
        won, alone, earned, is_open, is_part, is_cut_off, *values = (
            _in_common(pair, first[place], second[place], whole=not by_betting)
            for first, second in zip(firsts, seconds, strict=True)
        )
        reason, tail = why_unpaired(*pair), joint_tail if basis == "sampled" else None
        paired, parts = reason is None, sum(int(flags.sum()) for flags in is_part)
        known = None if paired else [basis_of(side) == "exact" for side in pair]
        returns = _partial_returns(*earned, parts) if parts else mean_difference(*earned, known, tail)
        rates = [
            rates_by_betting(flags, is_open, pair[0].evidence.tasks, tail)
            if by_betting and tail
            else _rates_either_way(flags, is_open, basis, known, tail)
            for flags in (won, alone)
        ]
        rows.append(
            {
                "sides": [side.described() for side in pair],
                "basis": basis,
                "paired": paired,
                "unpaired_because": reason and reason.value,
                **rates[0],
                "autonomous": rates[1],
                "return": None if was_stopped or any(side.row["error"] for side in pair) else returns,
                "discordant": _discordant(pair[0].evidence, *won, is_open[0] | is_open[1]) if paired else None,
            }
        )
        tasks = [side.evidence.tasks for side in pair]
        for name, own in zip(metrics, values, strict=True):
            rows[-1].setdefault("metrics", {})[name] = metric_difference(own, is_cut_off, tasks, known, tail)
    for measures in (rows, [row["autonomous"] for row in rows]):
        _judge(measures, bases, level, margin)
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

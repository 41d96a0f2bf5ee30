"""Each change's part in how far a metric's mean moved."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from situated.analysis.episodes import gather_episodes
from situated.analysis.sampling import sampling_of
from situated.analysis.stats.differences import Estimate, student
from situated.analysis.stats.repeated_looks import estimate_after_topping_up
from situated.analysis.stats.shapley import NOTHING, Design, Subset
from situated.analysis.stats.terms import Basis
from situated.core.arrays import Floats
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.reporting.elements import Element, Heading, Paragraph, Table
from situated.reporting.numbers import number, outward

_TAIL = 0.025


def metric_parts(
    evidence: Evidence, design: Design, arms: Mapping[Subset, str], names: Sequence[str], basis: Basis
) -> dict[str, Any]:
    """`arms` has the arm of each set of the changes, whose `names` are given. The intervals are for the seeds alone."""
    found: dict[str, Any] = {}
    sides = [(evidence.controllers[0], arm) for arm in arms.values()]
    growth = sampling_of(evidence, *sides[0]).growth[: len(evidence.seeds)]
    if evidence.keeps_its_old_answer:
        growth = np.ones(len(growth))
    for metric in evidence.study.metrics:
        values, is_cut_off = gather_episodes(evidence, sides, f"metrics.{metric}", f"is_cut_off.{metric}")
        if lacking := int((~np.isfinite(values) | is_cut_off).sum()):
            reason = f"{format_count(lacking, 'episode')} had no value, or did not run to the end"
            found[metric] = {"means": None, "changes": {}, "reason": reason}
            continue
        by_seed = dict(zip(arms, values.reshape(len(arms), evidence.tasks, -1).mean(axis=1), strict=True))
        changes = {}
        for index, name in enumerate(names):
            added = design.average_additions(index, by_seed)
            interval = _interval(added, growth) if basis == "sampled" else None
            changes[name] = {"shapley": float(added.mean()), "interval": interval}
        means = [float(by_seed[subset].mean()) for subset in (NOTHING, design.everything)]
        found[metric] = {"means": means, "changes": changes, "reason": None}
    return found


def _interval(by_seed: Floats, growth: Floats) -> list[float] | None:
    def at(reached: float, tail: float) -> Estimate:
        return student(by_seed[growth <= reached], tail)

    return estimate_after_topping_up(at, float(growth.max()), _TAIL).interval


def metric_tables(answer: Mapping[str, Any]) -> Iterator[Element]:
    for metric, found in answer.get("metrics", {}).items():
        if found["reason"]:
            yield Paragraph(f"The change in {metric} cannot be shared out, because {found['reason']}.")
            continue
        parts = sorted(found["changes"].items(), key=lambda item: -abs(item[1]["shapley"]))
        rows = [
            [
                name,
                number(part["shapley"]),
                " to ".join(outward(part["interval"], as_percent=False)) if part["interval"] else "",
            ]
            for name, part in parts
        ]
        before, after = map(number, found["means"])
        width = 3 if any(row[2] for row in rows) else 2
        table = Table(["change", "its part", "95% interval"][:width], [row[:width] for row in rows])
        yield [Heading(f"Mean {metric} goes from {before} to {after}"), table]

"""`blame`: which of an arm's changes its loss is due to."""

from typing import Any

import numpy as np

from situated.analysis.comparison import Side, basis_of
from situated.analysis.conditions import conditions
from situated.analysis.differences import mcnemar
from situated.analysis.episodes import gathered
from situated.analysis.requirements import Requirement, judged
from situated.analysis.shapley import Design, Subset, smallest
from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.experiments.rounds import Rounds
from situated.stages.base import Stage
from situated.study.arms import Arm
from situated.study.changes import apply, flatten, is_part
from situated.study.model import Declaration
from situated.study.values import key_of

MOST_CHANGES = 30


def changes_of(arm: Arm, reference: Arm) -> dict[str, dict[str, Any]]:
    """The arm's edits, gathered into changes that can each be made without the others: a stage, or a named value."""
    by_part: dict[str, dict[str, Any]] = {}
    for path, value in flatten(arm.changes):
        by_part.setdefault(path if is_part(path) else path.rpartition(".")[0], {})[path] = value
    if reference.stack.monitor is None and "monitor" in by_part:
        by_part["monitor"] |= by_part.pop("operator", {})
    changes: dict[str, dict[str, Any]] = {}
    for part, edits in by_part.items():
        keys = {path.rpartition(".")[2] for path in edits}
        is_list = part == "world.kwargs" or (
            part.endswith((".set", ".scale")) and not keys & {*Stage.study_keys(), "set", "scale"}
        )
        changes |= {path: {path: value} for path, value in edits.items()} if is_list else {part: edits}
    return {
        name: edits
        for name, edits in changes.items()
        if key_of(apply(reference.parts, list(edits.items()))) != key_of(reference.parts)
    }


def find_blame(study: Declaration, arm: Arm, asked: dict[str, Any], orders: int, rounds: Rounds) -> dict[str, Any]:
    """`study` has one controller and the reference. `asked` holds the keys of the requirement that a set may fail."""
    reference = study.arms[0]
    changes = changes_of(arm, reference)
    if not 1 <= len(changes) <= MOST_CHANGES:
        raise InputError(
            f'"{arm.name}" differs from the reference in {len(changes)} ways. Name an arm with 1 to {MOST_CHANGES}.'
        )
    names, design = list(changes), Design(len(changes), orders)
    arms = {subset: " + ".join(names[each] for each in sorted(subset)) or reference.name for subset in design.subsets}
    tables = {
        name: {path: value for each in sorted(subset) for path, value in changes[names[each]].items()}
        for subset, name in arms.items()
        if subset
    }
    evidence, summary = rounds.run(study.variant(None, arms=tables, separate_draws=False))
    controller = evidence.controllers[0]
    (won,) = gathered(
        evidence, [(controller, name) for name in arms.values()], "succeeded" if asked["assisted"] else "autonomous"
    )
    row_of = {subset: row for row, subset in enumerate(arms)}

    def losses(subset: Subset) -> Floats:
        return np.asarray(won[0], np.float64) - np.asarray(won[row_of[subset]], np.float64)

    basis = basis_of(*(Side(evidence, summary, controller, name) for name in arms.values()))
    sampled, loss = basis == "sampled", float(losses(design.everything).mean())
    whole = losses(design.everything)
    is_real = loss > 0 and (not sampled or mcnemar((whole > 0).sum(), (whole < 0).sum()) <= 0.05)
    shares: list[dict[str, Any]] = []
    for number, name in enumerate(names):
        value, interval = design.shapley(number, losses, sampled=sampled)
        alone = float(losses(frozenset([number])).mean())
        share = value / loss if is_real else None
        shares.append(
            {
                "change": name,
                "edits": changes[name],
                "alone": alone,
                "shapley": value,
                "interval": interval,
                "share": share,
            }
        )
    interactions: list[dict[str, Any]] = [
        each | {"changes": [names[number] for number in each["changes"]]}
        for each in design.interactions(losses, sampled=sampled)
    ]
    verdicts = {
        subset: judged(Requirement(arm=name, **asked), evidence, summary.rows[controller, name], errors_fail=False)[
            "verdict"
        ]
        for subset, name in arms.items()
    }
    failing = [subset for subset, verdict in verdicts.items() if verdict == "fail"]
    warnings = rounds.warnings()
    if verdicts[frozenset()] == "fail":
        failing = []
        warnings.append(
            "The reference itself fails the requirement, so no set of changes is to blame for that. Lower --at-least."
        )
    if arm.own_draws:
        warnings.append(f"{arm.name} has draws of its own in its study. Here its changes run on the reference's draws.")
    answer = {
        "name": study.name,
        "controller": controller,
        "arm": arm.name,
        "basis": basis,
        "orders": len(design.orders) or None,
        "assisted": asked["assisted"],
        "rates": [float(won[0].mean()), float(won[row_of[design.everything]].mean())],
        "loss": loss,
        "changes": shares,
        "interactions": interactions,
        "beyond_pairs": round(
            loss - sum(each["alone"] for each in shares) - sum(each["interaction"] for each in interactions), 12
        )
        + 0.0,
        "requirement": Requirement(arm=arm.name, **asked).demand(),
        "smallest_failing": [
            {"changes": [names[each] for each in sorted(subset)], "rate": float(won[row_of[subset]].mean())}
            for subset in smallest(failing)
        ],
        "warnings": warnings,
        **conditions(evidence, "profile: the same episodes are compared on every set of changes"),
    }
    return rounds.keep("blame", answer)

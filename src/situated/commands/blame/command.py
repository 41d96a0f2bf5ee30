"""`blame`: which of an arm's changes its loss is due to."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from situated.analysis.arms import ArmRow
from situated.analysis.conditions import state_conditions
from situated.analysis.episodes import gather_episodes
from situated.analysis.requirements import Requirement
from situated.analysis.sampling import sampling_of
from situated.analysis.sides import Side, basis_of
from situated.analysis.stats.shapley import NOTHING, Design, Outcomes, Subset, keep_minimal
from situated.analysis.stats.terms import Verdict
from situated.analysis.verdicts import judge
from situated.commands.arguments import declared_study, run_options
from situated.commands.asking import Asked, ask
from situated.commands.blame.answer import Blame, BlameKeys
from situated.analysis.blame_metrics import metric_parts
from situated.core.component import parse
from situated.core.errors import InputError
from situated.evidence.reader import Evidence
from situated.runs.rounds import Rounds
from situated.stages.base import Stage
from situated.study.arms import Arm
from situated.study.changes import apply_changes, flatten_changes, is_part
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import make_hashable_key, to_plain

MOST_CHANGES = 30
_LOSS_TAIL = 0.025
_MOST_PLAY = 0.05  # how far errors and unscored episodes may leave a share in doubt


def changes_of(arm: Arm, reference: Arm) -> dict[str, dict[str, Any]]:
    """The arm's edits, gathered into changes that can each be made without the others: a stage, or a named value."""
    by_part: dict[str, dict[str, Any]] = {}
    for path, value in flatten_changes(arm.changes):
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
        if make_hashable_key(apply_changes(reference.parts, list(edits.items()))) != make_hashable_key(reference.parts)
    }


def _verdicts(rows: Mapping[Subset, ArmRow], evidence: Evidence, asked: dict[str, Any]) -> dict[Subset, Verdict]:
    """Some of many sets would fail by chance, so a failure must survive Holm's correction."""
    requirement = Requirement(arm=rows[NOTHING].arm, **asked)
    verdicts = {subset: judge(requirement, evidence, row, errors_fail=False).verdict for subset, row in rows.items()}
    remaining = sum(bool(subset) and row.basis == "sampled" for subset, row in rows.items())
    doubtful = [subset for subset, row in rows.items() if subset and row.basis == "sampled"]
    doubtful = [subset for subset in doubtful if verdicts[subset] == "fail"]
    while doubtful:  # each failure that is upheld leaves more of the chance of error to the others
        strict = requirement.at_level((1 - requirement.confidence) / remaining)
        upheld = {
            subset for subset in doubtful if judge(strict, evidence, rows[subset], errors_fail=False).verdict == "fail"
        }
        if not upheld:
            break
        remaining -= len(upheld)
        doubtful = [subset for subset in doubtful if subset not in upheld]
    return verdicts | dict.fromkeys(doubtful, "inconclusive")


def find_blame(study: Declaration, arm: Arm, asked: dict[str, Any], orders: int, rounds: Rounds) -> dict[str, Any]:
    """`study` has one controller and the reference. `asked` holds the keys of the requirement that a set may fail."""
    reference = study.arms[0]
    changes = changes_of(arm, reference)
    if not 1 <= len(changes) <= MOST_CHANGES:
        raise InputError(
            f'"{arm.name}" differs from the reference in {len(changes)} ways. Name an arm with 1 to {MOST_CHANGES}.'
        )
    names, design = list(changes), Design(len(changes), orders)
    arms = {subset: " + ".join(names[index] for index in sorted(subset)) or reference.name for subset in design.subsets}
    tables = {
        name: {path: value for index in sorted(subset) for path, value in changes[names[index]].items()}
        for subset, name in arms.items()
        if subset
    }
    evidence, summary = rounds.run(study.variant(None, arms=tables, separate_draws=False)), rounds.summary
    controller = evidence.controllers[0]
    measure = "succeeded" if asked["assisted"] else "autonomous"
    won, is_open = gather_episodes(evidence, [(controller, name) for name in arms.values()], measure, "is_open")
    sampling = sampling_of(evidence, controller, reference.name)
    outcomes = Outcomes(
        dict(zip(arms, won, strict=True)), dict(zip(arms, is_open, strict=True)), sampling.units(), sampling.growth
    )
    basis = basis_of(*(Side(evidence, summary, controller, name) for name in arms.values()))
    sampled, loss = basis == "sampled", outcomes.mean_loss(design.everything)
    parts = [design.shapley(number, outcomes, sampled=sampled) for number in range(len(names))]
    is_shared = (
        basis != "repeated"
        and outcomes.shows_loss(NOTHING, design.everything, _LOSS_TAIL if sampled else None)
        and all(part.play <= _MOST_PLAY * loss for part in parts)
    )
    shares: list[dict[str, Any]] = [
        {
            "change": name,
            "edits": changes[name],
            "alone": outcomes.mean_loss(frozenset([number])),
            "shapley": part.value,
            "interval": part.interval,
            "share": part.value / loss if is_shared else None,
        }
        for number, (name, part) in enumerate(zip(names, parts, strict=True))
    ]
    interactions: list[dict[str, Any]] = [
        {
            "changes": [names[number] for number in pair.changes],
            "together": pair.together,
            "interaction": pair.excess,
            "interval": pair.interval,
            "kind": pair.kind,
        }
        for pair in design.interactions(outcomes, basis)
    ]
    verdicts = _verdicts({subset: summary.rows[controller, name] for subset, name in arms.items()}, evidence, asked)
    failing = [subset for subset, verdict in verdicts.items() if verdict == "fail"]
    warnings = rounds.warnings()
    if verdicts[NOTHING] == "fail":
        failing = []
        warnings.append(
            "The reference itself fails the requirement, so no set of changes is to blame for that. Lower --at-least."
        )
    if arm.own_draws:
        warnings.append(f"{arm.name} has draws of its own in its study. Here its changes run on the reference's draws.")
    stated = state_conditions(evidence, "profile: the same episodes are compared on every set of changes")
    answer: BlameKeys = {
        "name": study.name,
        "controller": controller,
        "arm": arm.name,
        "basis": basis,
        "orders": len(design.orders) or None,
        "assisted": asked["assisted"],
        "rates": [float(outcomes.won[end].mean()) for end in (NOTHING, design.everything)],
        "loss": loss,
        "changes": shares,
        "interactions": interactions,
        "beyond_pairs": round(
            loss - sum(change["alone"] for change in shares) - sum(pair["interaction"] for pair in interactions), 12
        )
        + 0.0,
        "requirement": Requirement(arm=arm.name, **asked).demand(),
        "smallest_failing": [
            {
                "changes": [names[index] for index in sorted(subset)],
                "rate": float(outcomes.won[subset].mean()),
                "smaller_pass": all(verdict == "pass" for other, verdict in verdicts.items() if other < subset),
            }
            for subset in keep_minimal(failing)
        ],
        "warnings": warnings,
        "conditions": stated.conditions,
        "does_not_establish": stated.does_not_establish,
    }
    metrics = metric_parts(evidence, design, arms, names, basis)
    return rounds.keep({**answer, "metrics": metrics} if metrics else answer)


def blame(
    study: Study | str | Path,
    arm: str,
    folder: str | Path | None = None,
    *,
    at_least: float = 0.95,
    assisted: bool = False,
    orders: int = 128,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Blame:
    """Share an arm's loss against the reference among its changes, by running sets of them on the same seeds."""
    asked = parse(Asked, to_plain({"at_least": at_least, "assisted": assisted, "orders": orders}), "")
    declared = declared_study(study, set)
    find = partial(find_blame, declared.variant(controller), declared.arm(arm), asked.requirement(), asked.orders)
    return ask(Blame, find, folder, run_options(workers, cluster, None, overwrite))

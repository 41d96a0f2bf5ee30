"""The function `blame`: its arguments, and the steps from a study to its stored answer."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from situated.analysis.blame import (
    ChangeSets,
    find_basis,
    gather_outcomes,
    loss_beyond_pairs,
    measure_interactions,
    share_loss,
    success_rate,
)
from situated.analysis.blame_failures import find_smallest_failing, judge_sets
from situated.analysis.blame_metrics import share_metrics
from situated.analysis.conditions import state_conditions
from situated.analysis.requirements import Requirement
from situated.analysis.stats.shapley import NOTHING
from situated.analysis.stats.terms import Verdict
from situated.commands.arguments import resolve_study, run_options
from situated.commands.asking import Asked, ask
from situated.commands.blame.answer import Blame
from situated.commands.blame.changes import split_into_changes
from situated.commands.blame.findings import BlameFindings
from situated.core.component import Table, parse
from situated.core.errors import InputError
from situated.core.records import Json
from situated.runs.rounds import Rounds
from situated.study.arms import Arm
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import to_plain

MOST_CHANGES = 30
_LENS = "profile: the same episodes are compared on every set of changes"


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
    """Find how much each of an arm's changes contributes to its loss of success against the reference.

    A change is one stage, or one named parameter of the world. Subsets of the changes are run on the same seeds. With
    up to 8 changes, every subset is run. With 9 to 30, it runs each change, each pair, and the subsets along some
    sampled permutations.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        arm: The arm whose loss is to be explained.
        folder: Where to keep the evidence. Without one, it is temporary.
        at_least: The share of episodes that must succeed for a set of changes to pass.
        assisted: Whether a success after an intervention counts.
        orders: How many permutations of the changes to sample, if there are more than 8.
        controller: Which controller to use, if the study has several.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        workers: How many worker processes to use, or 0 for none. By default a long run starts them by itself.
        cluster: The address of a Dask scheduler to run on, or a client.
        overwrite: Whether to replace what the folder holds.

    Returns:
        A `Blame`, with each change's Shapley value: what it adds to the fall in the success rate, on average over the
        orders in which the changes can be made.

    Example:
        >>> import situated
        >>> mirrors = situated.blame("line", "coordinated-mirror")
        >>> [(change["change"], change["alone"]) for change in mirrors["changes"]]
        [('sensor.recode', 1.0), ('actuator.recode', 1.0)]
        >>> mirrors["loss"], mirrors["interactions"][0]["kind"]
        (0.0, 'cancel')
    """
    asked = parse(Asked, to_plain({"at_least": at_least, "assisted": assisted, "orders": orders}), "")
    declared = resolve_study(study, set)
    reference_study = declared.variant(controller)
    requirement = Requirement(arm=reference_study.arms[0].name, **asked.requirement())
    find = partial(_find_blame, reference_study, declared.arm(arm), requirement, asked.orders)
    return ask(Blame, find, folder, run_options(workers, cluster, time_limit=None, overwrite=overwrite))


def _find_blame(study: Declaration, arm: Arm, requirement: Requirement, orders: int, rounds: Rounds) -> Json:
    """Run sets of an arm's changes, and store the answer. `study` has one controller and only the reference."""
    reference = study.arms[0]
    changes = split_into_changes(arm, reference)
    if not 1 <= len(changes) <= MOST_CHANGES:
        raise InputError(
            f'"{arm.name}" differs from the reference in {len(changes)} ways. Name an arm with 1 to {MOST_CHANGES}.'
        )
    sets = ChangeSets(list(changes), orders, reference.name)
    evidence = rounds.run(study.variant(None, arms=_declare_arms(sets, changes), separate_draws=False))

    outcomes = gather_outcomes(sets, evidence, assisted=requirement.assisted)
    basis = find_basis(sets, evidence, rounds.summary)
    loss = outcomes.mean_loss(sets.design.everything)
    shares = share_loss(sets, changes, outcomes, basis)
    interactions = measure_interactions(sets, outcomes, basis)
    verdicts = judge_sets(sets, requirement, evidence, rounds.summary)
    sampled_orders = len(sets.design.orders) if sets.design.orders else None
    findings = BlameFindings(
        name=study.name,
        controller=evidence.controllers[0],
        arm=arm.name,
        basis=basis,
        orders=sampled_orders,
        assisted=requirement.assisted,
        rates=[success_rate(outcomes, NOTHING), success_rate(outcomes, sets.design.everything)],
        loss=loss,
        changes=shares,
        interactions=interactions,
        beyond_pairs=loss_beyond_pairs(loss, shares, interactions),
        requirement=requirement.demand(),
        smallest_failing=find_smallest_failing(sets, verdicts, outcomes),
        warnings=_list_warnings(rounds, arm, verdicts[NOTHING]),
        stated=state_conditions(evidence, _LENS),
    )
    if metrics := share_metrics(sets, evidence, basis):
        findings = replace(findings, metrics=metrics)
    return rounds.keep(findings)


def _declare_arms(sets: ChangeSets, changes: Mapping[str, Table]) -> dict[str, Table]:
    """Give the edits of each set's arm by its name, apart from the reference, which has none."""
    arms = {}
    for subset, arm in sets.arms.items():
        if subset == NOTHING:
            continue
        edits: Table = {}
        for name in sets.list_names(subset):
            edits |= changes[name]
        arms[arm] = edits
    return arms


def _list_warnings(rounds: Rounds, arm: Arm, reference_verdict: Verdict) -> list[str]:
    warnings = rounds.collect_warnings()
    if reference_verdict == "fail":
        warnings.append(
            "The reference itself fails the requirement, so no set of changes is to blame for that. Lower --at-least."
        )
    if arm.own_draws:
        warnings.append(f"{arm.name} has draws of its own in its study. Here its changes run on the reference's draws.")
    return warnings

"""Running a calibrated monitor on fresh seeds: undisturbed, on the study's other arms, and at other thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from situated.analysis.arms import ArmRow
from situated.analysis.calibration import NuisanceRate, measure_nuisance
from situated.commands.calibrate.findings import (
    UNDISTURBED,
    WATCHED,
    CurvePoint,
    HeldOutCheck,
    WatchedArm,
    name_curve_arm,
)
from situated.core.component import Table
from situated.evidence.format import encode_seeds
from situated.runs.rounds import Rounds
from situated.study.arms import Arm
from situated.study.changes import Parts
from situated.study.declaration import Declaration

WATCHING: Parts = {"operator": {"kind": "watch"}}
"""The operator that records alarms, and does nothing about them."""


def list_disturbances(arm: Arm) -> list[str]:
    """List the parts of an arm's stack that are disturbances."""
    return [f"{named.slot}.{named.name}" for named in arm.stack.stages if named.stage.is_disturbance()]


def check_on_fresh_seeds(
    study: Declaration,
    rounds: Rounds,
    *,
    stack: Parts,
    arms: Sequence[Arm],
    seeds: range,
    thresholds: Mapping[float, float | None],
) -> HeldOutCheck:
    """Run each arm with its alarms only watched, and each disturbed arm at each threshold of the operating curve.

    Interventions change an episode, so each threshold is run, and not only compared with recorded scores.

    Args:
        study: The study, with one controller and only the reference.
        rounds: The side folder to run into.
        stack: The undisturbed stack, with the calibrated monitor.
        arms: The declared arms that have the reference's monitor.
        seeds: The fresh seeds.
        thresholds: The curve's thresholds, each with the false-alarm share that it stands for.
    """
    other_arms = _declare_other_arms(arms, stack)
    disturbed = {arm.name for arm in arms if list_disturbances(arm)}
    curve_arms: dict[str, Table] = {UNDISTURBED: {}}
    curve_arms |= {name: edits for name, edits in other_arms.items() if name in disturbed}

    arms_to_run = {name + WATCHED: edits | WATCHING for name, edits in other_arms.items()}
    for name, threshold in product(curve_arms, thresholds):
        arms_to_run[name_curve_arm(name, threshold)] = curve_arms[name] | {"monitor.threshold": threshold}
    evidence = rounds.run(
        study.variant(
            None, stack=stack, arms=arms_to_run, reference=UNDISTURBED, seeds=encode_seeds(seeds), record="episodes"
        )
    )

    nuisance = measure_nuisance(evidence, rounds.summary)
    curve = []
    for name, threshold in product(curve_arms, thresholds):
        row = rounds.summary.rows[evidence.controllers[0], name_curve_arm(name, threshold)]
        point = _read_curve_point(name, threshold, thresholds[threshold], row, nuisance[row.arm])
        if study.twins:
            point = replace(point, rescued=row.rescued, needless=row.needless, harmed=row.harmed, futile=row.futile)
        curve.append(point)
    return HeldOutCheck(
        held_out=nuisance[UNDISTURBED],
        other_arms=[WatchedArm(arm=name, nuisance=nuisance[name + WATCHED]) for name in other_arms],
        curve=curve,
        dt=evidence.world.dt,
    )


def _declare_other_arms(arms: Sequence[Arm], undisturbed: Parts) -> dict[str, Table]:
    """Give the edits that turn the undisturbed stack into each arm that differs from it, by the arm's name."""
    edits_by_arm = {}
    for arm in arms:
        name = arm.name
        if name == UNDISTURBED:
            name += " (as declared)"
        if edits := _find_edits(arm, undisturbed):
            edits_by_arm[name] = edits
    return edits_by_arm


def _find_edits(arm: Arm, undisturbed: Parts) -> Table:
    """Find the edits that turn the undisturbed stack into an arm's, apart from its monitor."""
    removed_parts = undisturbed.keys() - arm.parts.keys() - {"monitor"}
    edits: Table = dict.fromkeys(removed_parts, False)  # False removes a part.
    for part, table in arm.parts.items():
        if part != "monitor" and table != undisturbed.get(part):
            edits[part] = table
    return edits


def _read_curve_point(
    arm: str, threshold: float, nominal: float | None, row: ArmRow, nuisance: NuisanceRate
) -> CurvePoint:
    # Only an arm without episodes has no rates.
    assert row.autonomous_rate is not None
    assert row.success_rate is not None
    return CurvePoint(
        arm=arm,
        threshold=threshold,
        nominal=nominal,
        nuisance=nuisance,
        nuisance_per_episode=row.nuisance_per_episode,
        nuisance_per_hour=row.nuisance_per_hour,
        disturbances=row.disturbances,
        caught=row.caught,
        mean_detection_steps=row.mean_detection_steps,
        autonomous_rate=row.autonomous_rate,
        success_rate=row.success_rate,
    )

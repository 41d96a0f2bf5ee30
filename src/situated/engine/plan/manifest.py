"""What a plan says about itself in the evidence: the resolved study, fingerprints, conditions and warnings."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from situated.core.signals import Signal
from situated.core.text import spell
from situated.engine.loop.arm import BoundArm
from situated.engine.plan.plan import Plan
from situated.engine.plan.warnings import observations_per_seed, plan_warnings
from situated.evidence.format import Block
from situated.evidence.manifest import (
    ArmRecord,
    CodeRecord,
    Manifest,
    SignalRecord,
    StudyRecord,
    StudySource,
    WorldRecord,
)
from situated.evidence.origin import origin
from situated.study.arms import Arm
from situated.study.files import BUNDLED
from situated.study.values import key_of


def manifest_of(plan: Plan) -> Manifest:
    """As if all of its episodes were planned together."""
    study, block = plan.study, Block(0, tuple(arm.name for arm in plan.study.arms), plan.seeds, plan.keeps_all_steps)
    return Manifest(
        **origin(),
        source=StudySource(file=study.file, folder=None if study.folder == BUNDLED else str(study.folder)),
        study=StudyRecord(**study.resolved(plan.seeds)),
        world=_world(plan),
        controllers={
            name: CodeRecord(fingerprint=plan.controller_fingerprints[name], **asdict(plan.repeatability[name]))
            for name in study.controllers
        },
        success=CodeRecord(fingerprint=plan.rule_fingerprint),
        stack=CodeRecord(fingerprint=plan.stack_fingerprint),
        conditions=_conditions(plan),
        warnings=list(dict.fromkeys(plan_warnings(plan))),
        arms=list(_arms(plan)),
        all_steps=block.all_steps,
        blocks=[block.declared()],
    )


def _world(plan: Plan) -> WorldRecord:
    spec, specs = plan.spec, [world.spec for world in plan.worlds]
    signals = {"state": spec.state, "reading": spec.reading, "command": spec.command}
    return WorldRecord(
        implementation="; ".join(dict.fromkeys(other.implementation for other in specs)),
        task_family=spec.task_family,
        tasks=spec.tasks,
        horizon=max(other.horizon for other in specs),
        dt=spec.dt if all(other.dt == spec.dt for other in specs) else None,
        target_width=spec.target_width,
        output=None if spec.output_matrix is None else spec.output_matrix.tolist(),
        angles=list(spec.angles),
        seeded=spec.seeded,
        never_terminates=any(other.never_terminates for other in specs),
        never_ends=any(other.never_ends for other in specs),
        deterministic=spec.deterministic,
        signals={name: _signal(signal, plan.study.images or name == "command") for name, signal in signals.items()},
        fingerprint=plan.world_fingerprint,
        carried_outputs=spec.carried_outputs,
        free_base=spec.free_base and list(spec.free_base),
        outputs=list(spec.outputs.names) if spec.has_target else [],
        skeleton=spec.skeleton,
    )


def _signal(signal: Signal, whole: bool) -> SignalRecord:
    images = [] if whole else [(path, leaf) for path, leaf, _ in signal.parts if leaf.is_image]
    return SignalRecord(
        width=signal.width - sum(leaf.size for _, leaf in images),
        names=list(signal.names),
        symbols=dict(signal.symbols),
        parts={".".join(map(str, path)): leaf.size for path, leaf, _ in signal.parts if whole or not leaf.is_image},
        left_out=[".".join(map(str, path)) or "all of it" for path, _ in images],
    )


def _arms(plan: Plan) -> Iterator[ArmRecord]:
    bound_arms = {bound_arm.name: bound_arm for group in plan.groups for bound_arm in group.arms}
    horizons = {bound_arm.name: group.spec.horizon for group in plan.groups for bound_arm in group.arms}
    is_uneven = len(set(horizons.values())) > 1
    reference = _acting(plan.study.arms[0], bound_arms[plan.study.arms[0].name])
    for arm in plan.study.arms:
        record: ArmRecord = {
            "name": arm.name,
            "section": arm.section,
            "changes": arm.changes,
            "stack": arm.stack.parts,
            "own_draws": arm.own_draws,
            "sensor_delay": bound_arms[arm.name].sensor_delay,
            "quantities": [list(names) for names in bound_arms[arm.name].quantities],
            "repeats_reference": _acting(arm, bound_arms[arm.name]) == reference,
        }
        yield {**record, "horizon": horizons[arm.name]} if is_uneven else record


def _acting(arm: Arm, bound_arm: BoundArm) -> list[Any]:
    """Its stack without the stages that are at zero strength."""
    stages = [(bound.site.path, bound.stage) for bound in bound_arm.stages if bound.acts]
    return [
        stages,
        bound_arm.watch and (bound_arm.watch.monitor, bound_arm.watch.operator),
        key_of(arm.stack.world_kwargs),
        arm.own_draws,
    ]


def _conditions(plan: Plan) -> dict[str, list[str]]:
    conditions: dict[str, dict[str, None]] = {}
    for bound in plan.bound_stages():
        if bound.acts:
            for name, text in bound.stage.conditions(bound.site).items():
                conditions.setdefault(name, {})[text] = None
    for binder in plan.binders.values():
        for setpoint in binder.setpoints:
            conditions.setdefault("setpoint", {})[f"{spell(setpoint.tolist())}, from the success rule's target"] = None
    for watch in (watch for binder in plan.binders.values() for watch in binder.watches.values()):
        seen = ", ".join(watch.monitor.signals()).replace("sent", "the previous sent")
        conditions.setdefault("monitor_sees", {})[f"{watch.monitor.kind}: {seen}"] = None
        if watch.fallback:
            conditions.setdefault("fallback_sees", {})[f"the {watch.fallback_reads} reading"] = None
    if observations_per_seed(plan) < plan.spec.tasks:
        conditions["tasks"] = {"they share their reset seeds, so a seed's episodes count as one observation": None}
    return {name: list(texts) for name, texts in conditions.items()}

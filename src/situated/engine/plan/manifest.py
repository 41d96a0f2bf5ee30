"""What a plan says about itself in the evidence: the resolved study, fingerprints, conditions and warnings."""

from collections.abc import Iterator
from dataclasses import asdict

from situated.core.signals import Signal
from situated.core.text import format_value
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
from situated.evidence.origin import describe_origin
from situated.study.arms import Arm
from situated.study.files import BUNDLED
from situated.study.values import make_hashable_key


def manifest_of(plan: Plan) -> Manifest:
    """Describe a plan, as if all of its episodes were planned together."""
    study = plan.study
    block = Block(0, tuple(arm.name for arm in study.arms), plan.seeds, plan.keeps_all_steps)
    folder = None if study.folder == BUNDLED else str(study.folder)
    controllers = {
        name: CodeRecord(fingerprint=plan.controller_fingerprints[name], **asdict(plan.repeatability[name]))
        for name in study.controllers
    }
    return Manifest(
        **describe_origin(),
        source=StudySource(file=study.file, folder=folder),
        study=StudyRecord(**study.to_table(plan.seeds)),
        world=_world_record(plan),
        controllers=controllers,
        success=CodeRecord(fingerprint=plan.rule_fingerprint),
        stack=CodeRecord(fingerprint=plan.stack_fingerprint),
        conditions=_conditions(plan),
        warnings=list(dict.fromkeys(plan_warnings(plan))),
        arms=list(_arm_records(plan)),
        all_steps=block.all_steps,
        blocks=[block.declared()],
    )


def _world_record(plan: Plan) -> WorldRecord:
    """Describe the reference's world. Arms that change its arguments have worlds of their own, which may differ."""
    spec = plan.spec
    all_specs = [world.spec for world in plan.worlds]
    dt = spec.dt if all(other.dt == spec.dt for other in all_specs) else None
    output_matrix = None if spec.output_matrix is None else spec.output_matrix.tolist()
    output_names = list(spec.outputs.names) if spec.has_target else []
    free_base = list(spec.free_base) if spec.free_base else None
    record = WorldRecord(
        implementation="; ".join(dict.fromkeys(other.implementation for other in all_specs)),
        task_family=spec.task_family,
        tasks=spec.tasks,
        horizon=max(other.horizon for other in all_specs),
        dt=dt,
        target_width=spec.target_width,
        output=output_matrix,
        angles=list(spec.angles),
        seeded=spec.seeded,
        never_terminates=any(other.never_terminates for other in all_specs),
        never_ends=any(other.never_ends for other in all_specs),
        deterministic=spec.deterministic,
        signals={
            "state": _signal_record(spec.state, keeps_images=plan.study.images),
            "reading": _signal_record(spec.reading, keeps_images=plan.study.images),
            "command": _signal_record(spec.command, keeps_images=True),
        },
        fingerprint=plan.world_fingerprint,
        carried_outputs=spec.carried_outputs,
        free_base=free_base,
        outputs=output_names,
        skeleton=None,
    )
    if spec.robot is None:
        return record
    units = {sensor.key: sensor.unit for sensor in spec.robot.sensors}
    return record.model_copy(update={"skeleton": spec.robot.drawing.to_json(), "units": units})


def _signal_record(signal: Signal, *, keeps_images: bool) -> SignalRecord:
    stored_parts = {}
    left_out = []
    for path, leaf, _ in signal.parts:
        key = ".".join(map(str, path))
        if leaf.is_image and not keeps_images:
            left_out.append(key or "all of it")
        else:
            stored_parts[key] = leaf.size
    return SignalRecord(
        width=sum(leaf.size for _, leaf, _ in signal.parts if keeps_images or not leaf.is_image),
        names=list(signal.names),
        symbols=dict(signal.symbols),
        parts=stored_parts,
        left_out=left_out,
    )


def _arm_records(plan: Plan) -> Iterator[ArmRecord]:
    bound_arms = {bound_arm.name: bound_arm for group in plan.groups for bound_arm in group.arms}
    horizons = {bound_arm.name: group.spec.horizon for group in plan.groups for bound_arm in group.arms}
    do_horizons_differ = len(set(horizons.values())) > 1
    reference = plan.study.arms[0]
    effect_of_reference = _effect_of(reference, bound_arms[reference.name])
    for arm in plan.study.arms:
        bound_arm = bound_arms[arm.name]
        record = ArmRecord(
            name=arm.name,
            section=arm.section,
            changes=arm.changes,
            stack=arm.stack.parts,
            own_draws=arm.own_draws,
            sensor_delay=bound_arm.sensor_delay,
            quantities=[list(names) for names in bound_arm.quantities],
            repeats_reference=_effect_of(arm, bound_arm) == effect_of_reference,
        )
        if do_horizons_differ:
            record["horizon"] = horizons[arm.name]
        if bound_arm.drawings:
            record["drawn"] = {draw.path: draw.spacing for draw in bound_arm.draws}
        yield record


def _effect_of(arm: Arm, bound_arm: BoundArm) -> list[object]:
    """Give what decides an arm's episodes, for comparing with another's. Stages at zero strength are left out."""
    acting_stages = [(bound.site.path, bound.stage, bound.draws) for bound in bound_arm.stages if bound.acts]
    effect: list[object] = [acting_stages, make_hashable_key(arm.stack.world_kwargs), arm.own_draws]
    if watch := bound_arm.bound_monitor:
        effect += [watch.monitor, watch.operator, watch.drawing.draws if watch.drawing else ()]
    return effect


def _conditions(plan: Plan) -> dict[str, list[str]]:
    """Gather what the plan's results are conditional on, with each text once under its name."""
    conditions: dict[str, list[str]] = {}
    for name, text in dict.fromkeys(_each_condition(plan)):
        conditions.setdefault(name, []).append(text)
    return conditions


def _each_condition(plan: Plan) -> Iterator[tuple[str, str]]:
    for bound in plan.bound_stages():
        for variant in bound.variants:
            if variant.acts:
                yield from variant.stage.conditions(variant.site).items()
    for binder in plan.binders.values():
        for setpoint in binder.setpoints:
            yield "setpoint", f"{format_value(setpoint.tolist())}, from the success rule's target"
    for binder in plan.binders.values():
        for watch in binder.monitors.values():
            signals = ", ".join(watch.monitor.signals()).replace("sent", "the previous sent")
            yield "monitor_sees", f"{watch.monitor.kind}: {signals}"
            if watch.fallback:
                yield "fallback_sees", f"the {watch.fallback_reads} reading"
    if observations_per_seed(plan) < plan.spec.tasks:
        yield "tasks", "they share their reset seeds, so a seed's episodes count as one observation"

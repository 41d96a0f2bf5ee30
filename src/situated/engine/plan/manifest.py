"""What a plan says about itself in the evidence: the resolved study, fingerprints, conditions and warnings."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from situated.analysis.requirements import too_few_seeds
from situated.core.signals import Signal
from situated.core.text import counted
from situated.engine.loop.arm import BoundArm
from situated.engine.plan.plan import Plan
from situated.evidence.origin import origin
from situated.scoring.error import rule_warnings
from situated.study.arms import Arm, idle_operators, idle_removals
from situated.study.files import BUNDLED
from situated.study.values import key_of


def manifest_of(plan: Plan) -> dict[str, Any]:
    study, world = plan.study, plan.worlds[0]
    signals = {"state": world.state, "reading": world.reading, "command": world.command}
    return {
        **origin(),
        "source": {"file": study.file, "folder": None if study.folder == BUNDLED else str(study.folder)},
        "study": study.resolved(plan.seeds),
        "world": {
            "implementation": "; ".join(dict.fromkeys(each.implementation for each in plan.worlds)),
            "task_family": world.task_family,
            "tasks": world.tasks,
            "horizon": max(each.horizon for each in plan.worlds),
            "dt": world.dt if len({each.dt for each in plan.worlds}) == 1 else None,
            "target_width": world.goal.width if world.has_target and world.goal else 0,
            "output": None if world.output_matrix is None else world.output_matrix.tolist(),
            "angles": list(world.angles),
            "seeded": world.seeded,
            "never_terminates": any(each.never_terminates for each in plan.worlds),
            "deterministic": world.deterministic,
            "signals": {
                name: _described(signal, study.images or name == "command") for name, signal in signals.items()
            },
            "fingerprint": plan.world_fingerprint,
        },
        "controllers": {
            name: {"fingerprint": plan.controller_fingerprints[name], **asdict(plan.repeatability[name])}
            for name in study.controllers
        },
        "success": {"fingerprint": plan.rule_fingerprint},
        "stack": {"fingerprint": plan.stack_fingerprint},
        "conditions": _conditions(plan),
        "warnings": list(dict.fromkeys(_warnings(plan))),
        "arms": list(_arms(plan)),
    }


def _described(signal: Signal, whole: bool) -> dict[str, Any]:
    """The signal as it is stored."""
    images = [] if whole else [(path, leaf) for path, leaf, _ in signal.parts if leaf.is_image]
    return {
        "width": signal.width - sum(leaf.size for _, leaf in images),
        "names": list(signal.names),
        "symbols": dict(signal.symbols),
        "parts": {".".join(map(str, path)): leaf.size for path, leaf, _ in signal.parts if whole or not leaf.is_image},
        "left_out": [".".join(map(str, path)) or "all of it" for path, _ in images],
    }


def _arms(plan: Plan) -> Iterator[dict[str, Any]]:
    bound_arms = {bound_arm.name: bound_arm for group in plan.groups for bound_arm in group.arms}
    horizons = {bound_arm.name: group.world.horizon for group in plan.groups for bound_arm in group.arms}
    is_uneven = len(set(horizons.values())) > 1
    reference = _acting(plan.study.arms[0], bound_arms[plan.study.arms[0].name])
    for arm in plan.study.arms:
        yield {
            "name": arm.name,
            "section": arm.section,
            "changes": arm.changes,
            "stack": arm.parts,
            "own_draws": arm.own_draws,
            "sensor_delay": bound_arms[arm.name].sensor_delay,
            "quantities": [list(names) for names in bound_arms[arm.name].quantities],
            "repeats_reference": _acting(arm, bound_arms[arm.name]) == reference,
        } | ({"horizon": horizons[arm.name]} if is_uneven else {})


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
        for name, text in bound.stage.conditions(bound.site).items() if bound.acts else ():
            conditions.setdefault(name, {})[text] = None
    for watch in (watch for binder in plan.binders.values() for watch in binder.watches.values()):
        seen = ", ".join(watch.monitor.signals()).replace("sent", "the previous sent")
        conditions.setdefault("monitor_sees", {})[f"{watch.monitor.kind}: {seen}"] = None
        if watch.fallback:
            conditions.setdefault("fallback_sees", {})[f"the {watch.fallback_reads} reading"] = None
    return {name: list(texts) for name, texts in conditions.items()}


def _dry_chunks(plan: Plan) -> Iterator[str]:
    for group in plan.groups:
        chunk, execute = len(group.schedule.entries), group.schedule.execute
        stages = [bound for bound_arm in group.arms for bound in bound_arm.stages] if chunk > 1 else []
        late = max((bound.lateness[0] for bound in stages if bound.stage.kind == "inference"), default=0)
        if chunk > 1 and execute + late > chunk:
            yield (
                f"With execute = {execute} and an inference latency of {counted(int(late), 'step')}, a chunk of "
                f"{chunk} runs out before the next arrives. Its last command is then held."
            )


def hopeless_requirements(plan: Plan) -> Iterator[str]:
    """Warnings for requirements that so few seeds could not pass even without one failure."""
    for requirement in plan.study.requirements:
        groups = [group for group in plan.groups if requirement.controller in (None, group.controller)]
        is_random = any(
            bound_arm.random or not group.world.deterministic or plan.repeatability[group.controller].random
            for group in groups
            for bound_arm in group.arms
            if bound_arm.name == requirement.arm
        )
        if is_random:
            yield from too_few_seeds(requirement, plan.worlds[0].tasks, len(plan.seeds))


def _warnings(plan: Plan) -> Iterator[str]:
    study = plan.study
    for world in plan.worlds:
        yield from world.warnings
    for bound in plan.bound_stages():
        yield from bound.stage.warnings(bound.site)
    for binder in plan.binders.values():
        for watch in binder.watches.values():
            yield from watch.operator.warnings(binder.world.command)
    yield from _dry_chunks(plan)
    yield from hopeless_requirements(plan)
    for world in plan.worlds:
        yield from rule_warnings(study.rule, world)
    for group in plan.groups:
        for policy in group.policies:
            yield from policy.warnings
    yield from idle_removals(study.arms)
    yield from idle_operators(study.arms)
    for name, repeatability in plan.repeatability.items():
        yield from repeatability.warnings(name)

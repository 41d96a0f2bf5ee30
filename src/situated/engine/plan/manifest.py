"""What a plan says about itself in the evidence: the resolved study, fingerprints, conditions and warnings."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from situated.analysis.requirements import Requirement
from situated.core.signals import Signal
from situated.core.text import counted
from situated.engine.plan.binder import Wiring
from situated.engine.plan.plan import Plan
from situated.evidence.origin import origin
from situated.scoring.error import rule_warnings
from situated.study.arms import Arm, idle_operators, idle_removals
from situated.study.files import BUNDLED
from situated.study.values import key_of

HOPELESS = "cannot pass, however well they go"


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
            name: {"fingerprint": plan.controller_fingerprints[name], **asdict(plan.habits[name])}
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
    wirings = {wiring.name: wiring for rig in plan.rigs for wiring in rig.arms}
    horizons = {wiring.name: rig.world.horizon for rig in plan.rigs for wiring in rig.arms}
    is_uneven = len(set(horizons.values())) > 1
    reference = _acting(plan.study.arms[0], wirings[plan.study.arms[0].name])
    for arm in plan.study.arms:
        yield {
            "name": arm.name,
            "section": arm.section,
            "changes": arm.changes,
            "stack": arm.parts,
            "own_draws": arm.own_draws,
            "sensor_delay": wirings[arm.name].sensor_delay,
            "quantities": [list(names) for names in wirings[arm.name].quantities],
            "repeats_reference": _acting(arm, wirings[arm.name]) == reference,
        } | ({"horizon": horizons[arm.name]} if is_uneven else {})


def _acting(arm: Arm, wiring: Wiring) -> list[Any]:
    """Its stack without the stages that are at zero strength."""
    stages = [(placed.site.path, placed.stage) for placed in wiring.stages if placed.acts]
    return [
        stages,
        wiring.watch and (wiring.watch.monitor, wiring.watch.operator),
        key_of(arm.stack.world_kwargs),
        arm.own_draws,
    ]


def _conditions(plan: Plan) -> dict[str, list[str]]:
    conditions: dict[str, dict[str, None]] = {}
    for placed in plan.placed():
        for name, text in placed.stage.conditions(placed.site).items() if placed.acts else ():
            conditions.setdefault(name, {})[text] = None
    for watch in (watch for wirer in plan.wirers.values() for watch in wirer.watches.values()):
        seen = ", ".join(watch.monitor.signals()).replace("sent", "the previous sent")
        conditions.setdefault("monitor_sees", {})[f"{watch.monitor.kind}: {seen}"] = None
        if watch.fallback:
            conditions.setdefault("fallback_sees", {})[f"the {watch.fallback_reads} reading"] = None
    return {name: list(texts) for name, texts in conditions.items()}


def _dry_chunks(plan: Plan) -> Iterator[str]:
    for rig in plan.rigs:
        chunk, execute = len(rig.pace.entries), rig.pace.execute
        stages = [placed for wiring in rig.arms for placed in wiring.stages] if chunk > 1 else []
        late = max((placed.lateness[0] for placed in stages if placed.stage.kind == "inference"), default=0)
        if chunk > 1 and execute + late > chunk:
            yield (
                f"With execute = {execute} and an inference latency of {counted(int(late), 'step')}, a chunk of "
                f"{chunk} runs out before the next arrives. Its last command is then held."
            )


def hopeless_requirements(plan: Plan) -> Iterator[str]:
    """Warnings for requirements that so few seeds could not pass even without one failure."""
    for requirement in plan.study.requirements:
        rigs = [rig for rig in plan.rigs if requirement.controller in (None, rig.controller)]
        is_random = any(
            wiring.random or not rig.world.deterministic or plan.habits[rig.controller].random
            for rig in rigs
            for wiring in rig.arms
            if wiring.name == requirement.arm
        )
        if is_random:
            yield from too_few_seeds(requirement, plan.worlds[0].tasks, len(plan.seeds))


def too_few_seeds(requirement: Requirement, tasks: int, seeds: int) -> Iterator[str]:
    if (fewest := requirement.fewest_episodes()) > tasks * seeds:
        remedy = (
            "No sample shows that: ask for a little less"
            if math.isinf(fewest)
            else f"Use at least {math.ceil(fewest / tasks):,}"
        )
        yield f"With {counted(seeds, 'seed')}, {requirement.sentence()} {HOPELESS}. {remedy}."


def _warnings(plan: Plan) -> Iterator[str]:
    study = plan.study
    for world in plan.worlds:
        yield from world.warnings
    for placed in plan.placed():
        yield from placed.stage.warnings(placed.site)
    for wirer in plan.wirers.values():
        for watch in wirer.watches.values():
            yield from watch.operator.warnings(wirer.world.command)
    yield from _dry_chunks(plan)
    yield from hopeless_requirements(plan)
    for world in plan.worlds:
        yield from rule_warnings(study.rule, world)
    for rig in plan.rigs:
        for policy in rig.policies:
            yield from policy.warnings
    yield from idle_removals(study.arms)
    yield from idle_operators(study.arms)
    for name, habits in plan.habits.items():
        yield from habits.warnings(name)

"""What a plan says about itself in the evidence: the resolved study, fingerprints, conditions and warnings."""

import platform
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from situated.core.signals import Signal
from situated.engine.plan import Plan
from situated.study.arms import idle_removals
from situated.study.files import BUNDLED

_LIBRARIES = ("situated", "numpy", "numba", "polars", "scipy", "gymnasium")


def manifest_of(plan: Plan) -> dict[str, Any]:
    study, world = plan.study, plan.worlds[0]
    signals = {"state": world.state, "reading": world.reading, "command": world.command}
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "source": {"file": study.file, "folder": None if study.folder == BUNDLED else str(study.folder)},
        "libraries": _versions(),
        "platform": f"{platform.system()} {platform.machine()}",
        "study": study.resolved(plan.seeds),
        "world": {
            "implementation": "; ".join(dict.fromkeys(each.implementation for each in plan.worlds)),
            "task_family": world.task_family,
            "tasks": world.tasks,
            "horizon": max(each.horizon for each in plan.worlds),
            "dt": world.dt if len({each.dt for each in plan.worlds}) == 1 else None,
            "seeded": world.seeded,
            "deterministic": world.deterministic,
            "signals": {name: _described(signal) for name, signal in signals.items()},
            "fingerprint": plan.world_fingerprint,
        },
        "controllers": {
            name: {"fingerprint": plan.controller_fingerprints[name], **asdict(plan.habits[name])}
            for name in study.controllers
        },
        "success": {"fingerprint": plan.rule_fingerprint},
        "all_steps": plan.keeps_all_steps,
        "lanes": [plan.most_lanes(rig, keeps_steps=plan.keeps_all_steps) for rig in plan.rigs],
        "conditions": _conditions(plan),
        "warnings": list(dict.fromkeys(_warnings(plan))),
        "arms": [
            {"name": arm.name, "section": arm.section, "changes": arm.changes, "stack": arm.parts} for arm in study.arms
        ],
    }


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


def _described(signal: Signal) -> dict[str, Any]:
    return {"width": signal.width, "names": list(signal.names), "symbols": dict(signal.symbols)}


def _conditions(plan: Plan) -> dict[str, list[str]]:
    conditions: dict[str, dict[str, None]] = {}
    for wirer in plan.wirers.values():
        for placed in wirer.placed.values():
            for name, text in placed.stage.conditions(placed.site).items() if placed.acts else ():
                conditions.setdefault(name, {})[text] = None
    return {name: list(texts) for name, texts in conditions.items()}


def _warnings(plan: Plan) -> Iterator[str]:
    study = plan.study
    for wirer in plan.wirers.values():
        yield from wirer.world.warnings
        for placed in wirer.placed.values():
            yield from placed.stage.warnings(placed.site)
    if study.rule.needs().termination and any(world.never_terminates for world in plan.worlds):
        yield (
            f'This world never terminates an episode, so the rule "{study.rule.kind}" says nothing about the '
            "controller. Choose a rule on the state or the return."
        )
    for rig in plan.rigs:
        yield from rig.yardstick.warnings
    yield from idle_removals(study.arms)
    watched = any(arm.stack.monitor for arm in study.arms)
    for arm in study.arms:
        names_operator = any(path.startswith("operator") for path in arm.changes) and "monitor" not in arm.changes
        if arm.stack.monitor is None and (names_operator or ("operator" in arm.parts and not watched)):
            yield f"{arm.place if names_operator else '[stack]'} declares an operator and no monitor, so it never acts."
    for name, habits in plan.habits.items():
        yield from habits.warnings(name)

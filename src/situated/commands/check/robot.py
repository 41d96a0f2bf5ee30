"""What `check` adds for a wired controller and for a robot: the wiring as tables, and whether it tracks."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from situated.commands.check.answer import misses_its_commands
from situated.analysis.tracking import tracking_of
from situated.controllers.wired import Wired
from situated.engine.plan.plan import Plan
from situated.worlds.abilities import Jointed


def robot_facts(plan: Plan, controller: str) -> dict[str, Any]:
    group = next(group for group in plan.groups if group.controller == controller)
    facts: dict[str, Any] = {}
    wired = group.policy if isinstance(group.policy, Wired) else None
    if wired:
        facts["terms"] = wired.layout()
    if isinstance(group.world, Jointed):
        actions = wired.actions() if wired else {}
        facts["motors"] = [
            motor.to_json() | dict(zip(("output", "action_scale"), actions.get(channel, (None, None)), strict=True))
            for channel, motor in enumerate(group.world.motors())
        ]
    if group.spec.follows_speeds:
        facts["tracking"] = asdict(tracking_of(group, plan))
    return facts


def doubts_of(controller: Mapping[str, Any]) -> Iterator[str]:
    if misses_its_commands(controller):
        whose = "" if controller["controller"] == "controller" else f" under {controller['controller']}"
        yield (
            f"The robot does not track its command{whose}, with nothing disturbing it. Suspect the wiring before the "
            "policy: the order and scale of its terms, its history, the joints' order, the pose and the gains. A "
            "command below the speeds of training can also leave it standing. No margin means anything until it tracks."
        )

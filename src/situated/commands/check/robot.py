"""What `check` adds for a wired controller and for a robot: the wiring as tables, and one undisturbed episode."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from situated.controllers.wired import Wired
from situated.core.lanes import Lanes
from situated.engine.loop.batch import ArmGroup
from situated.engine.loop.step import Step
from situated.engine.plan.plan import Plan
from situated.engine.runner import run_episodes
from situated.worlds.abilities import Jointed

_SETTLED = 0.2
"""The share of the episode after which its speeds are judged."""
_SLACK, _RELATIVE_SLACK = 0.1, 0.3


def _tracking(group: ArmGroup, plan: Plan) -> dict[str, Any]:
    """On the bare robot, so that a failure can only be the policy's, the wiring's or the model's."""
    bare = replace(group.arms[0], stages=(), watch=None, sensor_delay=0, switches=(), tuned=())
    batch = replace(group.unscored(), arms=[bare]).batch(plan.seeds[:1], range(1), range(1))
    spec, total, count = group.spec, np.zeros((2, 3)), 0

    def listen(step: Step, lanes: Lanes) -> None:
        nonlocal count
        if lanes.step >= int(_SETTLED * spec.horizon) and lanes.live[0]:
            total[:], count = total + np.hstack([spec.output(step.next_state), step.target]).T, count + 1

    episode = run_episodes(
        batch, plan.repeatability[group.controller], np.zeros(1, np.bool_), listening=lambda *_: listen
    ).episodes
    (end, steps), (output, target) = episode.select("end", "steps").row(0), total / max(count, 1)
    is_whole = end in ("horizon", "arrived")
    speed = np.abs(target).max()
    slack = max(min(_SLACK, speed / 2) or _SLACK, _RELATIVE_SLACK * speed)  # standing still must never pass for walking
    return {
        "tracks": bool(is_whole and np.abs(output - target).max() <= slack),
        "end": end,
        "seconds": steps * (spec.dt or 1),
        "target": target.tolist() if is_whole else None,
        "output": output.tolist() if is_whole else None,
    }


def robot_facts(plan: Plan, controller: str) -> dict[str, Any]:
    group = next(group for group in plan.groups if group.controller == controller)
    facts: dict[str, Any] = {}
    wired = group.policy if isinstance(group.policy, Wired) else None
    if wired:
        facts["terms"] = wired.layout()
    if isinstance(group.world, Jointed):
        actions = wired.actions() if wired else {}
        facts["motors"] = [
            motor | dict(zip(("output", "action_scale"), actions.get(channel, (None, None)), strict=True))
            for channel, motor in enumerate(group.world.motors())
        ]
    if group.spec.free_base:
        facts["tracking"] = _tracking(group, plan)
    return facts


def doubts_of(controller: Mapping[str, Any]) -> Iterator[str]:
    if not controller.get("tracking", {}).get("tracks", True):
        whose = "" if controller["controller"] == "controller" else f" under {controller['controller']}"
        yield (
            f"The robot does not track its command{whose}, with nothing disturbing it. Suspect the wiring before the "
            "policy: the order and scale of its terms, its history, the joints' order, the pose and the gains. A "
            "command below the speeds of training can also leave it standing. No margin means anything until it tracks."
        )

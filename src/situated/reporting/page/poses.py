"""A robot's poses, for the viewer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from situated.evidence.derived import to_matrix
from situated.evidence.reader import Evidence
from situated.reporting.page.events import disturbances
from situated.reporting.page.signals import MOST_STEPS, _packed

_FRAME_SECONDS = 0.04


def _poses(steps: pl.DataFrame, episode: Mapping[str, Any], evidence: Evidence) -> dict[str, Any]:
    """A robot's qpos at about 25 frames a second and at the end, and each push's body and any known direction."""
    world, arm = evidence.world, evidence.declared_arms[episode["arm"]]
    assert world.drawing and world.dt
    steps, stride = steps.tail(MOST_STEPS), max(1, round(_FRAME_SECONDS / world.dt))
    states = pl.concat([steps["state"].gather_every(stride), steps["next_state"].tail(1)])
    bodies, pushes = [body.name for body in world.drawing.bodies], []
    for path, first, stop in disturbances(arm, episode):
        if (keys := arm["stack"][path]).get("kind", path.partition(".")[2]) == "push":
            force, direction = keys.get("force"), keys.get("direction")
            along = (
                force
                if direction is None
                else None
                if direction == "random"
                else np.multiply(force, direction).tolist()
            )
            body = bodies.index(keys["body"]) if keys.get("body") in bodies[1:] else world.drawing.first
            pushes.append({"first": first, "stop": stop, "body": body, "along": along})
    poses = _packed(to_matrix(states.list.head(world.drawing.positions)).T)
    return {"poses": poses, "stride": stride, "pushes": pushes, "fell": episode["end"] == "terminated"}

"""A robot's poses and the pushes on it, from which the viewer plays an episode."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from situated.analysis.stacks import StageTable
from situated.core.robot import Drawing
from situated.evidence.derived import to_matrix
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence
from situated.reporting.page.episodes import ChosenEpisode
from situated.reporting.page.events import find_disturbances
from situated.reporting.page.records import Motion, Push
from situated.reporting.page.signals import pack

_FRAME_SECONDS = 0.04
"""The time between poses, which gives about 25 frames a second."""


def describe_motion(evidence: Evidence, episode: ChosenEpisode, steps: pl.DataFrame) -> Motion:
    """Give a robot's poses over those `steps` of an episode that the page has and at their end, and its pushes."""
    world = evidence.world
    assert world.drawing
    assert world.dt
    stride = max(1, round(_FRAME_SECONDS / world.dt))
    states = pl.concat([steps["state"].gather_every(stride), steps["next_state"].tail(1)])
    positions = to_matrix(states.list.head(world.drawing.positions))  # The state is qpos and then qvel.
    pushes = _find_pushes(episode.arm, episode, world.drawing)
    return Motion(poses=pack(positions), stride=stride, pushes=list(pushes), fell=episode.end == "terminated")


def _find_pushes(arm: ArmRecord, episode: ChosenEpisode, drawing: Drawing) -> Iterator[Push]:
    for disturbance in find_disturbances(arm, episode):
        stage = arm["stack"][disturbance.path]
        if stage.get("kind", disturbance.path.partition(".")[2]) == "push":
            body = _find_pushed_body(stage, drawing)
            yield Push(first=disturbance.first, stop=disturbance.stop, body=body, along=_find_direction(stage))


def _find_pushed_body(push: StageTable, drawing: Drawing) -> int | None:
    """Give the index of the body that a push names, or else of the robot's first link. Body 0 is the world."""
    names = [body.name for body in drawing.bodies]
    if push.get("body") in names[1:]:
        return names.index(push["body"])
    return drawing.first


def _find_direction(push: StageTable) -> list[float] | None:
    """Give a vector along a push's force, or None if it has no force or its direction is drawn at random."""
    direction = push.get("direction")
    if direction is None:
        return push.get("force")
    if direction == "random":
        return None
    along: list[float] = np.multiply(push["force"], direction).tolist()
    return along

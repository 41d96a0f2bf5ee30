"""The steps that lenses look at, from the evidence or by running episodes again.

A lens is a way of telling whether two episodes are the same, and a side is one controller on one arm of a comparison.
"""

from collections.abc import Iterator

import numpy as np

from situated.analysis.sides import Side
from situated.analysis.step_lenses import EpisodeSteps
from situated.core.arrays import Ints
from situated.evidence.derived import split_steps
from situated.runs.rerun import complete_steps
from situated.study.declaration import Declaration

_STEPS_AT_ONCE = 250_000
"""The most steps that are held in memory, unless one episode has more."""


def stream_episode_steps(
    side: Side, places: Ints, study: Declaration | None, *, may_import: bool
) -> Iterator[EpisodeSteps]:
    """Yield the steps of some of a side's episodes, one episode at a time.

    Args:
        side: The controller and the arm.
        places: Which of its episodes, in rising order.
        study: The study to run again where steps are not stored. By default it is read from the evidence.
        may_import: Whether to import the code that the evidence names.

    Raises:
        InputError: If steps are not stored, and their episode cannot be run again.
    """
    if not len(places):
        return
    evidence = side.evidence
    positions = evidence.span(side.controller, side.arm).start + places
    episodes_per_page = max(1, _STEPS_AT_ONCE // evidence.world.horizon)
    page_starts = np.flatnonzero(np.diff(places // episodes_per_page)) + 1
    for page in np.split(positions, page_starts):
        span = range(page[0], page[-1] + 1)
        is_chosen = evidence.position().is_in(page.tolist())
        episodes = evidence.read_rows("episodes", span).filter(is_chosen)
        stored_steps = evidence.read_rows("steps", span).filter(is_chosen)
        steps = complete_steps(evidence, episodes, stored_steps, study, may_import=may_import)
        final_states = episodes["final_state"].to_list()
        for episode_steps, final_state in zip(split_steps(episodes, steps), final_states, strict=True):
            yield EpisodeSteps(episode_steps, final_state)

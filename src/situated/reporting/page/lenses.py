"""The page's section on which arms are the same, and under which lens.

A lens is one sense in which two arms can count as the same. A witness is the episode in which they first differ.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from situated.analysis.episodes import episode_at
from situated.analysis.lenses import (
    LENSES,
    TRACE_LENSES,
    LensValues,
    find_blind_lenses,
    group_by_lenses,
    read_lens_values,
)
from situated.analysis.sides import Side
from situated.analysis.step_lenses import EpisodeSteps, find_parting
from situated.analysis.summary import Summary
from situated.core.arrays import Ints
from situated.core.errors import InputError
from situated.core.text import format_count
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence
from situated.reporting.elements import ArmName, Box, Element, Heading, Note, Spans, Table

_MOST_EPISODES = 2_000_000
_MOST_CLASSES = 12
_MOST_MEMBERS = 4
_MOST_STEPS_READ = 200_000
"""A run that may have more steps than this is not searched for the step at which two arms diverge."""


def why_no_lenses(evidence: Evidence) -> str | None:
    """Give the reason why the page cannot say which arms are the same, or None if it can."""
    if not evidence.is_complete:
        return "the run is partial"
    if evidence.is_uneven or not evidence.is_paired or any(arm["own_draws"] for arm in evidence.manifest.arms):
        return "the arms do not share their seeds"
    if evidence.planned_episodes > _MOST_EPISODES:
        return f"there are more than {_MOST_EPISODES:,} episodes. `situated compare` gives them"
    return None


class _Witnesses:
    """Finds where each of a controller's arms first differs from the reference, which is the first side."""

    def __init__(self, evidence: Evidence, sides: Sequence[Side], values: LensValues) -> None:
        self._evidence = evidence
        self._sides = sides
        self._values = values
        self._places = {side.arm: place for place, side in enumerate(sides)}
        self._steps: pl.DataFrame | None = None
        most_steps = evidence.planned_episodes * evidence.world.horizon
        if evidence.manifest.all_steps and most_steps <= _MOST_STEPS_READ:
            columns = [*KEY_COLUMNS, "step", "stepped", "state", "next_state", "command"]
            self._steps = pl.concat(evidence.read_files("steps", columns))

    def describe(self, lens: str, arm: str) -> str:
        """Say where an arm first differs from the reference under a lens. It must differ somewhere."""
        place = self._places[arm]
        if lens == "aggregate":
            successes = self._values["profile"]
            return f"{int(successes[place].sum()):,} successes against {int(successes[0].sum()):,}"

        values = self._values[lens]
        first_difference = np.flatnonzero(values[place] != values[0])[:1]
        task, seed = episode_at(self._evidence, first_difference[0])
        words = f"task {task}, seed {seed}"
        if lens in TRACE_LENSES:
            pair = (self._sides[0], self._sides[place])
            with suppress(InputError):  # Without the steps, the episode alone is named.
                finding = find_parting(lens, pair, first_difference, self._read_steps, tolerance=0.0)
                if finding.witness:
                    words += f", step {finding.witness.step}"
        return words

    def _read_steps(self, side: Side, places: Ints) -> Iterator[EpisodeSteps]:
        """Give the steps of the one episode in `places`, or raise an `InputError` if they were not read."""
        if self._steps is not None:
            task, seed = episode_at(self._evidence, places[0])
            steps = self._steps.filter(controller=side.controller, arm=side.arm, task=task, seed=seed)
            if steps.height:
                return iter([EpisodeSteps(steps.sort("step"))])
        raise InputError("its steps are not at hand.")


def lens_tables(evidence: Evidence, summary: Summary, controller: str) -> Iterator[Element]:
    """Lay out a controller's classes of arms under each lens, folded away unless arms are physically the same."""
    sides = [Side(evidence, summary, controller, arm) for arm in evidence.arms]
    values = read_lens_values(sides)
    witnesses = _Witnesses(evidence, sides, values)
    blind_lenses = find_blind_lenses(evidence)
    for lens, classes in group_by_lenses(sides, values, user_digests={}).items():
        if lens in blind_lenses:  # The log lacks the signal that this lens reads.
            continue
        heading = Heading(f"{LENSES[lens].capitalize()}: {format_count(len(classes), 'group')}")
        title = Spans([heading, Note(f' (the lens "{lens}")')])
        content = _tabulate_classes(lens, classes, witnesses)
        if lens == "physical" and len(classes) < len(sides):
            yield Box("open details", content, title)
        else:
            yield Box("details", content, title)


def _tabulate_classes(lens: str, classes: Sequence[list[str]], witnesses: _Witnesses) -> list[Element]:
    """Make the table of the reference's class, which comes first, and of the largest of the others."""
    reference_class, *others = classes
    others.sort(key=len, reverse=True)
    rows = [_describe_class(reference_class, "this is the reference's group")]
    for members in others[: _MOST_CLASSES - 1]:
        rows.append(_describe_class(members, witnesses.describe(lens, members[0])))
    table = Table(["arms that are the same", "arms", "where the first differs from the reference"], rows, left=3)
    if len(rows) < len(classes):
        return [table, Note(f"These are the {len(rows)} largest.")]
    return [table]


def _describe_class(members: Sequence[str], difference: str) -> list[str | Element]:
    names: list[Element] = [ArmName(arm) for arm in members[:_MOST_MEMBERS]]
    if len(members) > _MOST_MEMBERS:
        names.append(Note("and more"))
    return [names, f"{len(members):,}", difference]

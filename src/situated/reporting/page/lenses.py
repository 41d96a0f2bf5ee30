"""The report's section on which arms are the same, and under which lens."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from situated.analysis.episodes import episode_at
from situated.analysis.lenses import LENSES, TRACE_LENSES, find_blind_lenses, group_by_lenses, read_lens_values
from situated.analysis.sides import Side
from situated.analysis.step_lenses import EpisodeSteps, find_parting
from situated.analysis.summary import Summary
from situated.core.arrays import Ints
from situated.core.errors import InputError
from situated.core.text import format_count
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence
from situated.reporting.elements import ArmName, Box, Element, Heading, Note, Spans, Table

MOST_EPISODES = 2_000_000
_MOST_CLASSES, _MOST_MEMBERS = 12, 4
_MOST_STEPS_READ = 200_000


def why_none(evidence: Evidence) -> str | None:
    if not evidence.is_complete:
        return "the run is partial"
    if evidence.is_uneven or not evidence.is_paired or any(arm["own_draws"] for arm in evidence.manifest.arms):
        return "the arms do not share their seeds"
    return (
        f"there are more than {MOST_EPISODES:,} episodes. `situated compare` gives them"
        if evidence.planned_episodes > MOST_EPISODES
        else None
    )


class _Witnesses:
    def __init__(self, evidence: Evidence, sides: Sequence[Side]) -> None:
        self._evidence, self._sides, self.values = evidence, sides, read_lens_values(sides)
        self._places = {side.arm: place for place, side in enumerate(sides)}
        is_small = (
            evidence.manifest.all_steps and evidence.planned_episodes * evidence.world.horizon <= _MOST_STEPS_READ
        )
        columns = [*KEY_COLUMNS, "step", "stepped", "state", "next_state", "command"]
        self._steps = pl.concat(evidence.read_files("steps", columns)) if is_small else None

    def _steps_of(self, side: Side, places: Ints) -> Iterator[EpisodeSteps]:
        if self._steps is not None:
            task, seed = episode_at(self._evidence, places[0])
            own = self._steps.filter(controller=side.controller, arm=side.arm, task=task, seed=seed)
            if own.height:
                return iter([EpisodeSteps(own.sort("step"))])
        raise InputError("its steps are not at hand.")

    def of(self, lens: str, arm: str) -> str:
        """Where the arm first differs from the reference."""
        values = self.values["profile" if lens == "aggregate" else lens]
        ours, theirs = values[self._places[arm]], values[0]
        if lens == "aggregate":
            return f"{int(ours.sum()):,} successes against {int(theirs.sum()):,}"
        place = np.flatnonzero(ours != theirs)[:1]
        task, seed = episode_at(self._evidence, place[0])
        words = f"task {task}, seed {seed}"
        if lens in TRACE_LENSES:
            with suppress(InputError):
                pair = self._sides[0], self._sides[self._places[arm]]
                if witness := find_parting(lens, pair, place, self._steps_of, 0.0).witness:
                    words += f", step {witness.step}"
        return words


def lens_tables(evidence: Evidence, summary: Summary, controller: str) -> Iterator[Element]:
    sides = [Side(evidence, summary, controller, arm) for arm in evidence.arms]
    witnesses = _Witnesses(evidence, sides)
    for lens, classes in group_by_lenses(sides, witnesses.values, {}).items():
        if lens in find_blind_lenses(evidence):
            continue
        listed = [classes[0], *sorted(classes[1:], key=len, reverse=True)][:_MOST_CLASSES]
        rows: list[list[str | Element]] = [
            [
                [*map(ArmName, members[:_MOST_MEMBERS]), Note("and more") if members[_MOST_MEMBERS:] else None],
                f"{len(members):,}",
                witnesses.of(lens, members[0]) if place else "this is the reference's group",
            ]
            for place, members in enumerate(listed)
        ]
        rest = Note(f"These are the {len(listed)} largest.") if len(listed) < len(classes) else None
        title = Spans(
            [
                Heading(f"{LENSES[lens].capitalize()}: {format_count(len(classes), 'group')}"),
                Note(f' (the lens "{lens}")'),
            ]
        )
        table = Table(["arms that are the same", "arms", "where the first differs from the reference"], rows, left=3)
        yield Box(
            "open details" if lens == "physical" and len(classes) < len(sides) else "details", [table, rest], title
        )

"""Checking evidence against itself, without running or importing anything.

This module checks that every planned episode is there once, and that the files are those of the ledger. What each
episode records is checked in `audit_episodes.py`.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.audit_episodes import EpisodeAudit
from situated.analysis.problems import Problems
from situated.core.errors import DamagedEvidence
from situated.core.times import is_time
from situated.evidence.derived import number_steps
from situated.evidence.format import CLOSING, FACTS, KEY_COLUMNS, LEDGER, PAGE, TABLES
from situated.evidence.ledger import is_page_of
from situated.evidence.lines import Holds, LedgerLine
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence


class Audit:
    """The audit of one folder of evidence, which is made as the object is.

    Attributes:
        problems: What was found wrong.
        episodes: How many episodes were checked.
        with_steps: How many of those were also checked against their stored steps.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.problems = Problems()
        self.episodes = 0
        self.with_steps = 0
        self._evidence = evidence
        self._position = evidence.position()
        self._episode_audit = EpisodeAudit(evidence, self.problems)
        places = evidence.planned_episodes if evidence.is_grown else len(evidence.span())
        self._is_present = np.zeros(places, np.bool_)
        """By position, or in a grown run by the place among its planned positions."""
        for name, line in evidence.parts.items():
            try:
                self._check_part(name, line)
            except DamagedEvidence as damage:
                self.problems.others.append(damage.fault)
        self.problems.others += self._check_arms()
        self.problems.others += self._check_ledger_and_page()
        self.problems.others += self._check_completeness()

    @cached_property
    def _closing_steps(self) -> pl.DataFrame:
        """The sampled steps, which are stored last and belong to episodes of any part."""
        return self._evidence.read_part(CLOSING, "steps")

    def _check_part(self, name: str, line: LedgerLine) -> None:
        evidence = self._evidence
        for file in line["files"]:
            evidence.read_checked(file)
        episode_files = [file for file in line["files"] if file.startswith("episodes/")]
        if not episode_files:
            return
        episodes = evidence.read(episode_files[0], [*FACTS, "outcome"])
        if not episodes.height:
            return
        episodes = self._check_planned(episodes)
        self.episodes += episodes.height
        if "holds" in line:
            self._check_holds(episodes, line["holds"])
        self._episode_audit.check_facts(episodes)
        self._check_steps(name, line, episodes)

    def _check_planned(self, episodes: pl.DataFrame) -> pl.DataFrame:
        """Note the episodes that were not planned or have come before, and give those that were planned."""
        evidence = self._evidence
        seeds = evidence.seeds
        if isinstance(seeds, range):
            has_seed = pl.col("seed").is_between(seeds[0], seeds[-1])
        else:
            has_seed = pl.col("seed").is_in(seeds)
        is_planned = (
            pl.col("controller").is_in(evidence.controllers)
            & pl.col("arm").is_in(evidence.arms)
            & pl.col("task").is_between(0, evidence.tasks - 1)
            & has_seed
        ).fill_null(False)
        self.problems.note(episodes, ~is_planned, "the study planned no such episode")

        episodes = episodes.filter(is_planned)
        places = episodes.select(self._position).to_series().to_numpy()
        if evidence.is_grown:
            planned = evidence.grown_positions
            positions = places
            places = np.searchsorted(planned, positions).clip(max=len(planned) - 1)
            is_on_its_arm = planned[places] == positions
            self.problems.note(episodes, pl.Series(~is_on_its_arm), "the study planned no such episode")
            episodes = episodes.filter(is_on_its_arm)
            places = places[is_on_its_arm]
        is_repeat = ~pl.Series(places).is_first_distinct() | pl.Series(self._is_present[places])
        self.problems.note(episodes, is_repeat, "the episode is there more than once")
        self._is_present[places] = True
        return episodes

    def _check_holds(self, episodes: pl.DataFrame, holds: Holds) -> None:
        """Check that the episodes lie within the extents that the ledger gives for their part."""
        positions = episodes.select(self._position).to_series().to_numpy()
        is_held = np.zeros(len(positions), np.bool_)
        if holds["controller"] in self._evidence.controllers:
            lows, highs = map(np.sort, self._evidence.extents_of(holds))
            # A position lies in an extent if more extents begin at or before it than end before it.
            is_held = np.searchsorted(lows, positions, side="right") > np.searchsorted(highs, positions)
        self.problems.note(episodes, pl.Series(~is_held), "the ledger does not say that its part holds the episode")

    def _check_steps(self, name: str, line: LedgerLine, episodes: pl.DataFrame) -> None:
        """Check that a part has the steps that it should, and that its episodes agree with them."""
        evidence = self._evidence
        distinct = episodes.unique(list(KEY_COLUMNS), maintain_order=True)
        part_steps = evidence.read_part(name, "steps")
        steps = number_steps(pl.concat([part_steps, self._closing_steps], how="diagonal"), distinct)

        strays = part_steps.join(episodes, on=list(KEY_COLUMNS), how="anti").unique(list(KEY_COLUMNS))
        self.problems.note(strays, pl.lit(True), "there are steps and no episode row")
        keeps_all_steps = evidence.manifest.all_steps
        if "holds" in line:
            keeps_all_steps = evidence.blocks[line["holds"]["block"]].all_steps
        stepless = episodes.join(steps, on=list(KEY_COLUMNS), how="anti")
        self.problems.note(stepless, (pl.col("steps") > 0) & keeps_all_steps, "the steps should be stored and are not")
        if steps.height:
            self.with_steps += steps["row"].n_unique()
            self._episode_audit.check_against_steps(distinct, steps)

    def _check_arms(self) -> Iterator[str]:
        for arm in self._evidence.declared_arms.values():
            for path, value in arm["changes"].items():
                if _contradicts_stack(arm, path, value):
                    yield f'The arm "{arm["name"]}" is said to change {path} to one value, and its stack has another.'

    def _check_ledger_and_page(self) -> Iterator[str]:
        evidence = self._evidence
        if evidence.unfinished_line:
            yield f"{LEDGER} ends in an unfinished line, which does not count. If a command was stopped, repeat it."
        page = evidence.folder / PAGE
        if evidence.seal and page.is_file() and not is_page_of(page.read_text("utf-8", "replace"), evidence.seal):
            yield f"{PAGE} is not the report of this evidence. `situated report` writes it anew."

    def _count_missing(self) -> int:
        evidence = self._evidence
        if evidence.is_grown:
            return int((~self._is_present).sum())
        present = self._is_present.reshape(len(evidence.sizes), -1).sum(axis=1, dtype=np.int64)
        return int(np.maximum(np.array(evidence.sizes) - present, 0).sum())

    def _check_completeness(self) -> Iterator[str]:
        """Check that the run is finished and, if it is, that it has no table which the ledger lacks."""
        evidence = self._evidence
        if missing := self._count_missing():
            words = f"{missing:,} of the {evidence.planned_episodes:,} planned episodes are not there."
            if evidence.recorded_episodes < evidence.planned_episodes:
                words += " The run is partial: repeat the command that started it."
            yield words
            return
        if not evidence.is_closed:
            yield "The last checks were not made. The run is partial: repeat the command that started it."
            return
        for table in TABLES:
            for path in (evidence.folder / table).rglob("*.parquet"):
                name = path.relative_to(evidence.folder).as_posix()
                if name not in evidence.checksums:
                    yield f"{name} is not in the ledger, and would mislead a program that reads every file."


def _contradicts_stack(arm: ArmRecord, path: str, value: Any) -> bool:
    """Say whether an arm's stack has another value than its change does. Tables and times are stored in other forms."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict) or is_time(item) for item in items):
        return False
    part, _, parameter = path.rpartition(".")
    return bool(arm["stack"].get(part, {}).get(parameter, value) != value)

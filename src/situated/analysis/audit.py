"""Checking evidence against itself, without running or importing anything."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.problems import Problems
from situated.core.errors import DamagedEvidence
from situated.core.limits import MOST_STEPS
from situated.core.times import is_time
from situated.evidence.derived import facts_of, matrix, numbered
from situated.evidence.format import CLOSING, ENDS, FACTS, KEY, LEDGER, PAGE, TABLES
from situated.evidence.ledger import is_page_of
from situated.evidence.reader import Evidence
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.kinds import OwnMetric
from situated.scoring.metrics.named import metric_value
from situated.scoring.metrics.step_response import RiseTime
from situated.scoring.metrics.stored import is_stored, measure_named, measure_steps, stored_sources
from situated.scoring.outcomes import rule_of, score
from situated.scoring.rescoring import errors, time_within

_REQUIRED = ("end", "steps", "alarms", "interventions", "helped_steps", "random")
_KINDS_OF_ALARM = ("explained_alarms", "nuisance_alarms")
"""Only a log may leave these unknown."""
_LEFT_BY_AN_ERROR = ("last_observed", "last_command", "final_state", "peak_score")


def differs(first: pl.Series, second: pl.Series, slack: float = 0.0) -> pl.Series:
    """Row by row, with a relative `slack` for numbers. A NaN equals a NaN, and a null a null."""
    if first.dtype not in (pl.Float64, pl.List(pl.Float64)):
        return first.ne_missing(second)
    a, b = (matrix(column) if column.dtype.is_nested() else column.to_numpy()[:, None] for column in (first, second))
    if a.shape != b.shape:
        return pl.Series(np.ones(len(first), np.bool_))
    return pl.Series(np.asarray(~np.isclose(a, b, rtol=slack, atol=slack * 1e-3, equal_nan=True).all(axis=1)))


class Audit:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._rule, self.problems = evidence, rule_of(evidence), Problems()
        self.episodes = self.with_steps = 0
        self._seen = np.zeros(len(evidence.span()), np.uint8)
        for name in evidence.parts:
            try:
                self._check_part(name)
            except DamagedEvidence as damage:
                self.problems.others.append(damage.what)
        self._check_whole()

    @cached_property
    def _measure(self) -> ErrorMeasure | None:
        world = self._evidence.world
        has_states = not world.signals["state"].left_out and not self._evidence.gives_errors
        measure = ErrorMeasure(self._rule.needs(), replace(world.spec(), horizon=MOST_STEPS)) if has_states else None
        return measure if measure and measure.has_target else None

    @cached_property
    def _closing_steps(self) -> pl.DataFrame:
        return self._evidence.part(CLOSING, "steps")

    def _check_part(self, name: str) -> None:
        evidence, part = self._evidence, self._evidence.parts[name]
        for file in part["files"]:
            evidence.checked(file)
        files = [file for file in part["files"] if file.startswith("episodes/")]
        episodes = evidence.read(files[0], [*FACTS, "outcome"]) if files else pl.DataFrame(schema=FACTS)
        if not episodes.height:
            return
        episodes = self._planned(episodes)
        self.episodes += episodes.height
        if "holds" in part:
            self._check_holds(episodes, part["holds"])
        self._check_facts(episodes)
        own = evidence.part(name, "steps")
        steps = numbered(
            pl.concat([own, self._closing_steps], how="diagonal"), episodes.unique(list(KEY), maintain_order=True)
        )
        self.problems.note(
            own.join(episodes, on=list(KEY), how="anti").unique(list(KEY)),
            pl.lit(True),
            "there are steps and no episode row",
        )
        must_have = (
            evidence.blocks[part["holds"]["block"]].all_steps if "holds" in part else evidence.manifest.all_steps
        )
        lacking = episodes.join(steps, on=list(KEY), how="anti")
        self.problems.note(lacking, (pl.col("steps") > 0) & must_have, "the steps should be stored and are not")
        if steps.height:
            self._check_steps(episodes.unique(list(KEY), maintain_order=True), steps)

    def _planned(self, episodes: pl.DataFrame) -> pl.DataFrame:
        evidence, seeds = self._evidence, self._evidence.seeds
        has_seed = (
            pl.col("seed").is_between(seeds[0], seeds[-1]) if isinstance(seeds, range) else pl.col("seed").is_in(seeds)
        )
        is_planned = (
            pl.col("controller").is_in(evidence.controllers)
            & pl.col("arm").is_in(evidence.arms)
            & pl.col("task").is_between(0, evidence.tasks - 1)
            & has_seed
        ).fill_null(False)
        self.problems.note(episodes, ~is_planned, "the study planned no such episode")
        episodes = episodes.filter(is_planned)
        position = episodes.select(evidence.position()).to_series()
        self.problems.note(
            episodes,
            ~position.is_first_distinct() | pl.Series(self._seen[position.to_numpy()] > 0),
            "the episode is there more than once",
        )
        self._seen[position.to_numpy()] = 1
        return episodes

    def _check_holds(self, episodes: pl.DataFrame, holds: dict[str, Any]) -> None:
        positions = episodes.select(self._evidence.position()).to_series().to_numpy()
        is_held = np.zeros(len(positions), np.bool_)
        if holds["controller"] in self._evidence.controllers:
            lows, highs = map(np.sort, self._evidence.extents_of(holds))
            is_held = np.searchsorted(lows, positions, side="right") > np.searchsorted(highs, positions)
        self.problems.note(episodes, pl.Series(~is_held), "the ledger does not say that its part holds the episode")

    def _check_facts(self, episodes: pl.DataFrame) -> None:
        note, column, world = self.problems.note, pl.col, self._evidence.world
        required = _REQUIRED if self._evidence.log else (*_REQUIRED, *_KINDS_OF_ALARM)
        note(
            episodes,
            pl.any_horizontal(column(required).is_null()) | ~column("end").is_in(ENDS),
            "a fact is missing or has no meaning",
        )
        note(
            episodes,
            score(episodes, self._rule)["outcome"].ne_missing(episodes["outcome"]),
            "the outcome does not follow from the facts",
        )
        adds_up = (column("explained_alarms") + column("nuisance_alarms") == column("alarms")) & (
            column("interventions") <= column("helped_steps")
        )
        adds_up &= ((column("interventions") > 0) == (column("helped_steps") > 0)) & column("steps").is_between(
            0, world.horizon
        )
        adds_up &= (
            column("caught").is_between(0, column("disturbances"))
            & ((column("caught") == 0) | (column("explained_alarms") > 0))
        ).fill_null(True)
        note(episodes, ~adds_up, "the counts do not add up")
        has_twin = (column("interventions") > 0) & self._evidence.study.twins
        note(episodes, has_twin != column("twin_end").is_not_null(), "a twin is missing, or is there for no reason")
        if not self._evidence.log:
            prompt = [
                name
                for name, arm in self._evidence.declared_arms.items()
                if not arm["stack"].get("operator", {}).keys() - {"command"} and "monitor" in arm["stack"]
            ]
            note(
                episodes,
                column("arm").is_in(prompt) & (column("interventions") != column("alarms")),
                "an alarm has no intervention, though the operator answers each one",
            )
            note(
                episodes,
                (column("end") == "horizon") & (column("steps") < world.horizon) & (not world.seeded),
                "it is said to have reached the horizon, in fewer steps",
            )
        if self._measure:
            measured = pl.Series(errors(episodes, "final_state", self._measure)).replace(np.inf, np.nan)
            note(
                episodes,
                differs(measured, episodes["final_error"], 1e-12),
                "the final error is not that of the final state",
            )

    def _check_steps(self, episodes: pl.DataFrame, steps: pl.DataFrame) -> None:
        note, needs, column = self.problems.note, self._rule.needs(), pl.col
        derived = facts_of(steps)
        stored = episodes[derived["row"]]
        self.with_steps += derived.height
        more = steps.group_by("row", maintain_order=True).agg(
            in_order=(column("step") == pl.int_range(pl.len())).all(),
            terminated=column("terminated").last(),
            stepped=column("stepped").last(),
            final_error=column("error").last(),
        )
        note(stored, ~more["in_order"], "a step is missing or is there twice")
        if self._measure:
            errors_now = pl.Series(errors(steps, "next_state", self._measure)).replace(np.inf, np.nan)
            wrong = steps.filter(differs(errors_now, steps["error"].replace(np.inf, np.nan), 1e-12))["row"]
            note(stored, derived["row"].is_in(wrong.to_list()), "a step's error is not that of its state")
        is_whole = (stored["end"] != "error") & stored["undecided"].is_null()
        names = [name for name in derived.columns if name != "row"]
        if self._evidence.world.signals["state"].left_out:
            names.remove("physical_digest")
        for name in names:
            holds = is_whole if name in _LEFT_BY_AN_ERROR else True
            note(
                stored,
                differs(derived[name], stored[name], 1e-12 * (name == "return")) & holds,
                f"{name} does not agree with the stored steps",
            )
        measured = (
            measure_steps(steps, self._rule.metrics(stored_sources(self._evidence, None)), needs.info_key)
            .drop("row")
            .to_dict()
        )
        if self._evidence.log:  # whose first row has a flag too, and is no step
            measured.pop("info_any", None)
            if self._evidence.log.settles_by_time and needs.tolerance is not None:
                measured["steps_within"] = time_within(steps, needs.tolerance, self._evidence.world.dt or 1)[
                    "steps_within"
                ]
        if needs.measures_error:
            measured["final_error"] = more["final_error"].replace(np.inf, np.nan)
        for name, found in measured.items():
            note(stored, differs(found, stored[name], 1e-12) & is_whole, f"{name} does not agree with the stored steps")
        self._check_metrics(stored, steps, is_whole & (stored["end"] != "diverged"))
        end = stored["end"]
        wrong_end = ((end == "terminated") != more["terminated"]) & ~end.is_in(["aborted", "diverged", "halted"])
        wrong_end |= (end.is_in(["aborted", "halted"]) == more["stepped"]) & (not self._evidence.log)
        note(stored, wrong_end & is_whole, "end does not agree with the stored steps")

    def _check_metrics(self, stored: pl.DataFrame, steps: pl.DataFrame, is_whole: pl.Series) -> None:
        evidence, rule = self._evidence, self._rule
        named = {
            name: metric
            for name, metric in rule.named_metrics.items()
            if is_stored(metric, evidence) and not isinstance(metric, OwnMetric)
        }
        if not named:
            return
        measure = (
            None
            if evidence.gives_errors
            else ErrorMeasure(rule.needs(), replace(evidence.world.spec(), horizon=MOST_STEPS))
        )
        measured = measure_named(steps, named, stored_sources(evidence, measure))
        for index, (name, metric) in enumerate(named.items()):
            found, said = (
                measured.select(metric_value(index)).to_series(),
                stored.select(rule.value_of(name)).to_series(),
            )
            is_wrong = differs(found, said, 1e-9) | (found.is_null() != said.is_null())
            if isinstance(metric, RiseTime):  # the loop gives none where an early end left a moving target short
                is_wrong &= said.is_not_null() | (stored["end"] == "horizon")
            self.problems.note(stored, is_wrong & is_whole, f"the metric {name} does not agree with the stored steps")

    def _check_whole(self) -> None:
        evidence = self._evidence
        self.problems.others += [
            f'The arm "{arm["name"]}" is said to change {path} to one value, and its stack has another.'
            for arm in evidence.declared_arms.values()
            for path, value in arm["changes"].items()
            if not isinstance(value, dict)
            and not any(map(is_time, value if isinstance(value, list) else [value]))
            and arm["stack"].get(path.rpartition(".")[0], {}).get(path.rpartition(".")[2], value) != value
        ]
        if evidence.unfinished_line:
            self.problems.others.append(
                f"{LEDGER} ends in an unfinished line, which does not count. If a command was stopped, repeat it."
            )
        page = evidence.folder / PAGE
        if evidence.seal and page.is_file() and not is_page_of(page.read_text("utf-8", "replace"), evidence.seal):
            self.problems.others.append(f"{PAGE} is not the report of this evidence. `situated report` writes it anew.")
        present = self._seen.reshape(len(evidence.sizes), -1).sum(axis=1, dtype=np.int64)
        if missing := int(np.maximum(np.array(evidence.sizes) - present, 0).sum()):
            cause = (
                ". The run is partial: repeat the command that started it"
                if evidence.recorded < evidence.planned
                else ""
            )
            self.problems.others.append(
                f"{missing:,} of the {evidence.planned:,} planned episodes are not there{cause}."
            )
        elif not evidence.is_closed:
            self.problems.others.append(
                "The last checks were not made. The run is partial: repeat the command that started it."
            )
        else:
            files = (
                path.relative_to(evidence.folder).as_posix()
                for table in TABLES
                for path in (evidence.folder / table).rglob("*.parquet")
            )
            self.problems.others += [
                f"{name} is not in the ledger, and would mislead a program that reads every file."
                for name in files
                if name not in evidence.checksums
            ]

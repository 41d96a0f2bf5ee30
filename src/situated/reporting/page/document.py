"""The page's sections, in the order in which a reader needs them."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from situated.analysis.overview import ArmResult, RunOverview
from situated.analysis.summary import Summary
from situated.analysis.warnings import describe_unanswered, describe_unfinished
from situated.core.errors import format_list
from situated.core.text import format_count, truncate
from situated.evidence.format import MANIFEST, holds_objects
from situated.evidence.reader import Evidence
from situated.reporting.alarms import alarm_tables
from situated.reporting.answer import StoredAnswer
from situated.reporting.arms import MOST_ARMS_LISTED, interval_of
from situated.reporting.changes import Changes
from situated.reporting.charts import run as run_charts
from situated.reporting.charts.drawing import OUTCOME_LOOKS
from situated.reporting.charts.grids import MOST_MAPS, too_wide_to_map
from situated.reporting.digest import arm_digest
from situated.reporting.elements import (
    ArmName,
    Box,
    Code,
    Element,
    Heading,
    Note,
    Paragraph,
    Table,
    conditions_table,
)
from situated.reporting.grouping import by_controller, of, picked
from situated.reporting.metrics import metric_spread, task_rates
from situated.reporting.numbers import number, percent
from situated.reporting.opening import opening, outdated, provisional, success_sentence
from situated.reporting.overview import worst_episodes
from situated.reporting.page import episodes, lenses
from situated.reporting.page.paths import path_sentences
from situated.reporting.page.shell import in_simulation, page_of, with_care
from situated.reporting.page.signals import MOST_STEPS
from situated.reporting.page.viewer import viewer_data
from situated.reporting.ranking import ranking_section
from situated.reporting.realised import realised_section
from situated.scoring.outcomes import read_rule

_MOST_ROWS, _ROWS_IN_SIGHT = 200, 12
_MOST_CURVES = 24
_MOST_FILES = 40


def _outcome_table(arms: Sequence[ArmResult]) -> list[Element]:
    outcomes = [name for index, name in enumerate(OUTCOME_LOOKS) if index < 3 or any(arm.count(name) for arm in arms)]
    columns = {
        "autonomous rate": [
            f"{percent(arm.autonomous_rate)} ({interval_of(arm, arm.autonomous_interval)})" for arm in arms
        ]
    }
    if any(arm.assisted for arm in arms):
        columns["with assisted"] = [f"{percent(arm.success_rate)} ({interval_of(arm, arm.interval)})" for arm in arms]
    columns |= {name: [f"{arm.count(name):,}" for arm in arms] for name in outcomes}
    columns["episodes"] = [f"{arm.episodes:,}" for arm in arms]
    if any(arm.mean_return is not None for arm in arms):
        columns["mean return"] = [number(arm.mean_return) for arm in arms]
    rows = list(zip((ArmName(truncate(arm.arm, 400)) for arm in arms), *columns.values(), strict=True))
    note = Note(
        "Rates are shares of all episodes, and in brackets are two-sided 95% intervals. A verdict rests on a one-sided "
        "bound, which is tighter, so an arm can pass at 95% while its interval here starts a little below that."
    )
    return [Table(["arm", *columns], rows), note if any(arm.interval for arm in arms) else None]


class Document:
    def __init__(
        self, evidence: Evidence, summary: Summary, overview: RunOverview, stored: StoredAnswer | None
    ) -> None:
        self._evidence, self._summary, self._overview, self._stored = evidence, summary, overview, stored
        self._groups = by_controller(overview.arms)
        self._changes, self._stamp = stored.changes if stored else Changes.of(evidence), provisional(evidence)
        self._left_out: list[str] = []
        self._viewer: dict[str, Any] | None = None

    def _outcomes(self) -> Iterator[Element]:
        for controller, arms in self._groups.items():
            listed = picked(arms, _MOST_ROWS)
            if len(listed) < len(arms):
                self._left_out.append(
                    f"The table{of(controller)} has {len(listed)} of the {len(arms):,} arms, evenly spaced "
                    "from the worst to the best."
                )
            yield Box("figures", [run_charts.outcomes(controller, arms, self._changes)])
            if len(arms) > MOST_ARMS_LISTED:
                yield list(arm_digest(arms))[1:]
            table = [*_outcome_table(listed), task_rates(listed)]
            yield (
                Box("details", table, Paragraph(f"The table of {len(listed)} arms"))
                if listed[_ROWS_IN_SIGHT:]
                else table
            )
        if measured := realised_section(self._overview.arms):
            yield Box("details", [measured], Paragraph("What each fault was measured to do"))

    def _varied(self) -> Iterator[Element]:
        charts = list(run_charts.varied(self._evidence, self._overview))
        if charts[_MOST_CURVES:]:
            self._left_out.append(f"{format_count(len(charts) - _MOST_CURVES, 'more figure')} of sweeps and grids.")
        if len(self._evidence.study.grid) > MOST_MAPS:
            self._left_out.append(
                f"The grid is mapped over only the {MOST_MAPS} pairs of paths with the fewest values."
            )
        if wide := too_wide_to_map(self._evidence):
            self._left_out.append(
                f"Maps over {format_list(wide)}, with too many values. A curve pools the other paths."
            )
        yield from path_sentences(self._evidence, self._overview)
        yield Box("figures", charts[:_MOST_CURVES]) if charts else None

    def _failures(self) -> Iterator[Element]:
        yield worst_episodes(self._overview.failures, _ROWS_IN_SIGHT, self._evidence.world.signals, self._changes)

    def _metrics(self) -> Iterator[Element]:
        rule = read_rule(self._evidence)
        for name, metric in rule.named_metrics.items():
            limit = f" To succeed, it must be {rule.bounds[name].describe()}." if name in rule.bounds else ""
            yield [Heading(name), Paragraph(f"This is {metric.sentence(self._evidence.world.dt)}.{limit}")]
            yield Box("figures", list(run_charts.metric_charts(self._evidence, self._overview, name)))
            for controller, arms in self._groups.items():
                table = metric_spread(name, picked(arms, _MOST_ROWS))
                yield Box("details", [table], Paragraph(f"The table of {name}{of(controller)}"))

    def _alarms(self) -> Iterator[Element]:
        for controller, arms in self._groups.items():
            watched = [arm for arm in arms if arm.has_monitor]
            if watched[MOST_ARMS_LISTED:]:
                self._left_out.append(f"The alarms of all but the first {MOST_ARMS_LISTED} monitored arms.")
            if watched:
                yield Heading(controller) if len(self._groups) > 1 else None
                yield Box("figures", list(run_charts.twins(controller, arms, self._changes)))
                yield from alarm_tables(watched[:MOST_ARMS_LISTED], self._overview.dt)

    def _lenses(self) -> Iterator[Element]:
        if len(self._evidence.arms) == 1:
            return
        if reason := lenses.why_none(self._evidence):
            self._left_out.append(f"Which arms are the same is not shown, because {reason}.")
            return
        for controller in self._groups:
            yield Heading(controller) if len(self._groups) > 1 else None
            yield from lenses.lens_tables(self._evidence, self._summary, controller)

    def _episodes(self) -> Iterator[Element]:
        evidence, most = self._evidence, max(3, episodes.MOST_ARMS // len(self._groups))
        shown = [(arm.controller, arm.arm) for arms in self._groups.values() for arm in picked(arms, most)]
        if featured := self._stored and self._stored.featured_arms(evidence.arms[0]):
            shown = [(evidence.controllers[0], arm) for arm in featured]
        self._viewer = viewer_data(evidence, self._summary, shown)
        if self._viewer is None:
            remedy = ' Run with record = "auto" to have it.' if evidence.study.record == "episodes" else ""
            self._left_out.append(f"The episode viewer, since no steps are stored.{remedy}")
            return
        self._viewer["opens_on"] = featured[1] if featured and featured[1:] else None
        if (count := len(self._viewer["episodes"])) < evidence.recorded_episodes:
            self._left_out.append(
                f"The viewer has {count:,} of the {evidence.recorded_episodes:,} episodes: each arm's worst and first, "
                "and their partners. They are no fair sample."
            )
        if any(episode["first"] for episode in self._viewer["episodes"]):
            self._left_out.append(f"The viewer has only the last {MOST_STEPS:,} steps of an episode.")
        if any(signal.width > self._viewer["channels"] for signal in evidence.world.signals.values()):
            self._left_out.append(f"The viewer has only the first {self._viewer['channels']} channels of a signal.")
        yield Box("viewer")

    def _conditions(self) -> Iterator[Element]:
        evidence, manifest = self._evidence, self._evidence.manifest
        stated = (self._stored or self._overview).stated
        yield conditions_table(stated)
        hashes = [
            (f"{owner}: {name}", value)
            for owner, code in manifest.fingerprints().items()
            for name, value in code.items()
        ]
        hashes += [(f"log: {name}", value) for name, value in (evidence.log.files if evidence.log else ())]
        if hashes[_MOST_FILES:]:
            self._left_out.append(
                f"{format_count(len(hashes) - _MOST_FILES, 'more fingerprint')}, which the manifest has."
            )
        rows = [
            (name, Code(value))
            for name, value in (*hashes[:_MOST_FILES], ("the manifest", evidence.checksums[MANIFEST]))
        ]
        versions = ", ".join(f"{name} {version}" for name, version in manifest.libraries.items())
        made = f"{manifest.created}, on {manifest.platform}, with {versions}"
        yield [Heading("Fingerprints"), Table((), [*rows, ("made", made)], left=2)]
        rerun = " --rerun 0.1" if evidence.origin == "run" and not holds_objects(evidence.study.stored()) else ""
        yield [Heading("To check it"), Paragraph("Anyone can edit this page. With the evidence folder, run:")]
        yield Code(f"situated verify {shlex.quote(evidence.folder.resolve().name)}{rerun}")
        if len(evidence.controllers) > len(self._groups):
            ranked = " They are still in the rankings." if self._overview.rankings else ""
            self._left_out.append(f"The controllers other than {format_list(self._groups)}.{ranked}")
        if self._left_out:
            yield [Heading("Left out of this page"), Box("bullets", self._left_out)]
        yield [Heading("What this does not establish"), Paragraph(stated.does_not_establish)]

    def _sections(self) -> Iterator[tuple[str, Iterable[Element]]]:
        stored = self._stored
        if stored is None:
            first = opening(self._evidence, self._overview, self._changes)
        else:
            first = [outdated(self._evidence, self._overview.warnings), *stored.headline()]
        warnings = stored["warnings"] if stored else self._overview.warnings
        said = [*describe_unfinished(self._evidence), *describe_unanswered(self._evidence)]
        rule = Note(success_sentence(self._evidence)) if stored and stored.shows_episodes else None
        yield (
            "The answer",
            [*first, rule, with_care([each for each in warnings if each not in said])],
        )
        if stored:
            yield stored.title, [Box("figures", list(stored.charts())), *stored.page_elements()]
        if not stored or stored.shows_episodes:
            yield "Outcomes", self._outcomes() if not stored or stored.shows_outcomes else ()
            yield "Failures", () if stored else self._failures()
            yield "As each fault grows", () if stored else self._varied()
            yield "Metrics", () if stored else self._metrics()
            is_short = len(self._evidence.arms) <= _MOST_ROWS
            yield "Rankings", [ranking_section(self._overview, self._changes, every_arm=is_short)]
            yield "Alarms", () if stored else self._alarms()
            yield "Setups that behave alike", () if stored else self._lenses()
            yield "Episodes", self._episodes()
        yield "Conditions", self._conditions()

    def html(self) -> str:
        evidence = self._evidence
        size = (self._stored and self._stored.size()) or format_count(evidence.recorded_episodes, "episode")
        size = f"{size} so far" if self._stamp else size
        return page_of(
            (self._stored and self._stored.heading()) or self._overview.name,
            f"{size}, imported from a log" if evidence.log else f"{size}, {in_simulation(self._overview.stated)}",
            evidence.manifest.created[:10],
            self._sections(),
            self._changes,
            " ".join(filter(None, [self._stored.caveat() if self._stored else None, success_sentence(evidence)])),
            stamp=self._stamp,
            viewer=lambda: self._viewer,
            scripts=[*(["robot.js"] if evidence.world.is_robot else []), "timeline.js", "viewer.js"],
        )

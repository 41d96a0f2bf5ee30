"""The page of some evidence: its sections, in the order in which a reader needs them."""

from collections.abc import Iterator

from situated.analysis.arms import ArmKey
from situated.analysis.conditions import StatedConditions
from situated.analysis.overview import RunOverview
from situated.analysis.summary import Summary
from situated.analysis.warnings import describe_unanswered, describe_unfinished
from situated.core.errors import format_list
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.reporting.alarms import alarm_tables
from situated.reporting.answer import StoredAnswer
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.changes import Changes
from situated.reporting.charts.grids import MOST_MAPS, find_paths_too_wide_to_map
from situated.reporting.charts.run import metric_charts, outcomes_chart, sweep_and_grid_charts, twin_charts
from situated.reporting.digest import digest_arms
from situated.reporting.elements import Box, Element, Heading, Note, Paragraph, Section, tabulate_conditions
from situated.reporting.grouping import controller_suffix, group_first_controllers, pick_arms
from situated.reporting.metrics import tabulate_metric_spread, tabulate_task_rates
from situated.reporting.opening import describe_provisional, describe_success, lay_out_opening, warn_if_outdated
from situated.reporting.overview import worst_episodes_section
from situated.reporting.page import provenance
from situated.reporting.page.episodes import MOST_ARMS, MOST_STEPS
from situated.reporting.page.lenses import lens_tables, why_no_lenses
from situated.reporting.page.outcomes import tabulate_outcomes_in_full
from situated.reporting.page.paths import describe_paths
from situated.reporting.page.records import ViewerData
from situated.reporting.page.shell import render_page, warnings_aside
from situated.reporting.page.viewer import build_viewer
from situated.reporting.ranking import ranking_section
from situated.reporting.realised import realised_section
from situated.scoring.outcomes import read_rule

_MOST_ROWS = 200
_ROWS_IN_SIGHT = 12
"""A longer table of outcomes is folded away."""
_MOST_FAILURES = 12
_MOST_CURVES = 24
_MOST_FINGERPRINTS = 40
_FEWEST_ARMS_IN_THE_VIEWER = 3
"""The viewer has at least each controller's reference, its worst arm and its best."""


class Document:
    """The page of a run, or of the experiment whose answer is `stored` in the evidence. Call `html` once.

    Each section notes what it had no room for, and the last one lists all of that. So they are laid out in order.
    """

    def __init__(
        self, evidence: Evidence, summary: Summary, overview: RunOverview, stored: StoredAnswer | None
    ) -> None:
        self._evidence = evidence
        self._summary = summary
        self._overview = overview
        self._stored = stored
        self._groups = group_first_controllers(overview.arms)
        self._changes = stored.changes if stored else Changes.of(evidence)
        self._left_out: list[str] = []
        self._viewer: ViewerData | None = None

    def html(self) -> str:
        """Give the whole page."""
        name = self._overview.name
        size = format_count(self._evidence.recorded_episodes, "episode")
        caveats = [describe_success(self._evidence)]
        if self._stored is None:
            sections = self._run_sections()
        else:
            sections = self._experiment_sections(self._stored)
            name = self._stored.heading() or name
            size = self._stored.describe_size() or size
            if caveat := self._stored.caveat():
                caveats.insert(0, caveat)
        stamp = describe_provisional(self._evidence)
        if stamp:
            size += " so far"
        return render_page(
            name=name,
            size=f"{size}, {provenance.describe_source(self._evidence, self._overview.stated)}",
            created=self._evidence.manifest.created[: len("YYYY-MM-DD")],
            sections=sections,
            changes=self._changes,
            caveat=" ".join(caveats),
            stamp=stamp,
            viewer=self._viewer,
        )

    def _run_sections(self) -> list[Section]:
        """Lay out the sections of a run or a log."""
        evidence = self._evidence
        overview = self._overview
        return [
            ("The answer", [*lay_out_opening(evidence, overview, self._changes), self._warnings(overview.warnings)]),
            ("Outcomes", list(self._outcomes())),
            (
                "Failures",
                [worst_episodes_section(overview.failures, _MOST_FAILURES, evidence.world.signals, self._changes)],
            ),
            ("As each fault grows", list(self._sweeps_and_grid())),
            ("Metrics", list(self._metrics())),
            ("Rankings", [self._rankings()]),
            ("Alarms", list(self._alarms())),
            ("Setups that behave alike", list(self._lenses())),
            ("Episodes", [self._episodes(featured_arms=[])]),
            ("Conditions", list(self._conditions(overview.stated))),
        ]

    def _experiment_sections(self, stored: StoredAnswer) -> list[Section]:
        """Lay out the sections of an experiment: its answer, and whichever of a run's sections it asks for."""
        answer = [warn_if_outdated(self._evidence, self._overview.warnings), *stored.headline()]
        if stored.shows_episodes:
            answer.append(Note(describe_success(self._evidence)))
        answer.append(self._warnings(stored.warnings))
        sections: list[Section] = [
            ("The answer", answer),
            (stored.title, [Box("figures", list(stored.charts())), *stored.page_elements()]),
        ]
        if stored.shows_episodes:
            if stored.shows_outcomes:
                sections.append(("Outcomes", list(self._outcomes())))
            sections.append(("Rankings", [self._rankings()]))
            sections.append(("Episodes", [self._episodes(stored.featured_arms(self._evidence.arms[0]))]))
        sections.append(("Conditions", list(self._conditions(stored.stated))))
        return sections

    def _warnings(self, warnings: list[str]) -> Element:
        """Lay out the warnings, except those about unfinished evidence, which the verdict already gives."""
        in_verdict = [*describe_unfinished(self._evidence), *describe_unanswered(self._evidence)]
        return warnings_aside([warning for warning in warnings if warning not in in_verdict])

    def _controller_heading(self, controller: str) -> Element:
        if len(self._groups) == 1:
            return None
        return Heading(controller)

    def _outcomes(self) -> Iterator[Element]:
        """Lay out each controller's outcomes as a figure and a table, and then what the faults were measured to do."""
        for controller, arms in self._groups.items():
            yield Box("figures", [outcomes_chart(controller, arms, self._changes)])
            if len(arms) > MOST_ARMS_LISTED:
                _reference_outcomes, *digest = digest_arms(arms)  # The table below has the reference.
                yield digest

            listed = pick_arms(arms, _MOST_ROWS)
            if len(listed) < len(arms):
                self._left_out.append(
                    f"The table{controller_suffix(controller)} has {len(listed)} of the {len(arms):,} arms, "
                    "evenly spaced from the worst to the best."
                )
            tables = [*tabulate_outcomes_in_full(listed), tabulate_task_rates(listed)]
            if len(listed) > _ROWS_IN_SIGHT:
                yield Box("details", tables, Paragraph(f"The table of {len(listed)} arms"))
            else:
                yield tables
        if realised := realised_section(self._overview.arms):
            yield Box("details", [realised], Paragraph("What each fault was measured to do"))

    def _sweeps_and_grid(self) -> Iterator[Element]:
        """Lay out how success goes along each path that is varied, in words and in figures."""
        charts = list(sweep_and_grid_charts(self._evidence, self._overview))
        if len(charts) > _MOST_CURVES:
            self._left_out.append(f"{format_count(len(charts) - _MOST_CURVES, 'more figure')} of sweeps and grids.")
        if len(self._evidence.study.grid) > MOST_MAPS:
            self._left_out.append(
                f"The grid is mapped over only the {MOST_MAPS} pairs of paths with the fewest values."
            )
        if wide_paths := find_paths_too_wide_to_map(self._evidence):
            self._left_out.append(
                f"Maps over {format_list(wide_paths)}, with too many values. A curve pools the other paths."
            )
        yield from describe_paths(self._evidence, self._overview)
        if charts:
            yield Box("figures", charts[:_MOST_CURVES])

    def _metrics(self) -> Iterator[Element]:
        """Lay out each metric's definition, its figures and its tables."""
        rule = read_rule(self._evidence)
        for name, metric in rule.named_metrics.items():
            definition = f"This is {metric.sentence(self._evidence.world.dt)}."
            if name in rule.bounds:
                definition += f" To succeed, it must be {rule.bounds[name].describe()}."
            yield [Heading(name), Paragraph(definition)]
            yield Box("figures", list(metric_charts(self._evidence, self._overview, name)))
            for controller, arms in self._groups.items():
                table = tabulate_metric_spread(name, pick_arms(arms, _MOST_ROWS))
                yield Box("details", [table], Paragraph(f"The table of {name}{controller_suffix(controller)}"))

    def _rankings(self) -> Element:
        return ranking_section(self._overview, self._changes, every_arm=len(self._evidence.arms) <= _MOST_ROWS)

    def _alarms(self) -> Iterator[Element]:
        """Lay out the twins and the alarms of each controller that has a monitor."""
        for controller, arms in self._groups.items():
            monitored = [arm for arm in arms if arm.has_monitor]
            if not monitored:
                continue
            if len(monitored) > MOST_ARMS_LISTED:
                self._left_out.append(f"The alarms of all but the first {MOST_ARMS_LISTED} monitored arms.")
            yield self._controller_heading(controller)
            yield Box("figures", twin_charts(controller, arms, self._changes))
            yield from alarm_tables(monitored[:MOST_ARMS_LISTED], self._overview.dt)

    def _lenses(self) -> Iterator[Element]:
        """Lay out which arms are the same, for each controller."""
        if len(self._evidence.arms) == 1:
            return
        if reason := why_no_lenses(self._evidence):
            self._left_out.append(f"Which arms are the same is not shown, because {reason}.")
            return
        for controller in self._groups:
            yield self._controller_heading(controller)
            yield from lens_tables(self._evidence, self._summary, controller)

    def _episodes(self, featured_arms: list[str]) -> Element:
        """Build the viewer's data, and give the viewer's place on the page. With no stored steps, give None."""
        evidence = self._evidence
        opens_on = featured_arms[1] if len(featured_arms) > 1 else None
        self._viewer = build_viewer(evidence, self._summary, self._arms_to_view(featured_arms), opens_on)
        if self._viewer is None:
            omission = "The episode viewer, since no steps are stored."
            if evidence.study.record == "episodes":
                omission += ' Run with record = "auto" to have it.'
            self._left_out.append(omission)
            return None

        episodes = self._viewer.episodes
        channels = self._viewer.channels
        if len(episodes) < evidence.recorded_episodes:
            self._left_out.append(
                f"The viewer has {len(episodes):,} of the {evidence.recorded_episodes:,} episodes: each arm's worst "
                "and first, and their partners. They are no fair sample."
            )
        if any(episode.timeline.first > 0 for episode in episodes):
            self._left_out.append(f"The viewer has only the last {MOST_STEPS:,} steps of an episode.")
        if any(signal.width > channels for signal in evidence.world.signals.values()):
            self._left_out.append(f"The viewer has only the first {channels} channels of a signal.")
        return Box("viewer")

    def _arms_to_view(self, featured_arms: list[str]) -> list[ArmKey]:
        """Choose the viewer's arms: any that an experiment features, or else an equal number for each controller."""
        if featured_arms:
            return [(self._evidence.controllers[0], arm) for arm in featured_arms]
        most = max(_FEWEST_ARMS_IN_THE_VIEWER, MOST_ARMS // len(self._groups))
        return [(arm.controller, arm.arm) for arms in self._groups.values() for arm in pick_arms(arms, most)]

    def _conditions(self, stated: StatedConditions) -> Iterator[Element]:
        """Lay out the conditions, the evidence's provenance, all that was left out, and what is not established."""
        evidence = self._evidence
        fingerprints = provenance.list_fingerprints(evidence)
        if len(fingerprints) > _MOST_FINGERPRINTS:
            left_over = format_count(len(fingerprints) - _MOST_FINGERPRINTS, "more fingerprint")
            self._left_out.append(f"{left_over}, which the manifest has.")
        if len(evidence.controllers) > len(self._groups):
            omission = f"The controllers other than {format_list(self._groups)}."
            if self._overview.rankings:
                omission += " They are still in the rankings."
            self._left_out.append(omission)

        yield tabulate_conditions(stated)
        yield provenance.tabulate_fingerprints(evidence, fingerprints[:_MOST_FINGERPRINTS])
        yield provenance.explain_how_to_check(evidence)
        if self._left_out:
            yield [Heading("Left out of this page"), Box("bullets", self._left_out)]
        yield [Heading("What this does not establish"), Paragraph(stated.does_not_establish)]

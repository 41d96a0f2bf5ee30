"""`Result` and `load`: scored evidence, as Python callers get it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.failures import tabulate_failures
from situated.analysis.overview import RunOverview, build_overview
from situated.analysis.summary import Summary, summarise
from situated.analysis.tables import read_episode_pages, read_scored_pages, tabulate_arms
from situated.analysis.verdicts import judge_requirements
from situated.analysis.warnings import collect_warnings, describe_unanswered
from situated.commands.compare.request import DEFAULT_CONFIDENCE, Request
from situated.commands.run.answer import Overview, Shown
from situated.commands.stored import open_stored_answer
from situated.core.errors import InputError
from situated.core.paths import resolve_user_path
from situated.core.records import Json
from situated.evidence.format import PAGE
from situated.evidence.ledger import seal_page
from situated.evidence.outputs import drafting_output
from situated.evidence.own_files import JUNIT_FILE, PAGE_FILE
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer
from situated.reporting.charts.drawing import Chart
from situated.reporting.charts.notebook import to_plotly_figures
from situated.reporting.charts.run import run_charts
from situated.reporting.junit import format_junit
from situated.reporting.opening import describe_provisional
from situated.reporting.page.document import Document
from situated.runs.rerun import Selection, read_episodes_with_steps
from situated.study.declaration import Declaration
from situated.usercode.lenses import LensEntries

if TYPE_CHECKING:
    from situated.commands.compare.answer import Comparison


class Result:
    """The scored episodes of a run or a log, as tables, verdicts and figures.

    `run`, `score` and `load` return it. It prints as `situated show` does, and a notebook shows that report. Its tables
    are Polars frames, which are read from the evidence when they are first used.

    An episode's `outcome` is "autonomous" or "assisted" for a success without help or with it. Otherwise it is
    "failure", "aborted", "error" or "unscored". An arm's `success_rate` counts both kinds of success among all its
    episodes, and its `autonomous_rate` only the first. An `interval` is a 95% confidence interval, and is null unless
    the episodes are a random sample.

    Attributes:
        arms: A row for each controller and arm, with its counts of outcomes, rates, intervals and means. Each changed
            path has a column.
        episodes: A row for each episode, with its `task`, `seed`, `outcome`, `return` and metrics. Each changed path
            has a column, and each drawn value one called `drawn.PATH`.
        failures: A row for each episode that failed, was aborted or ended in error, with `why` in words.
        requirements: A dict for each requirement on each of its arms, with its `verdict` of "pass", "fail" or
            "inconclusive", and its `value` and `bounds`.
        warnings: Sentences on what may make the results misleading, such as an arm whose change had no effect.
        figures: The report's Plotly figures, by title.
        folder: The path of the evidence. A temporary folder lasts only as long as the result.

    Example:
        >>> import situated
        >>> result = situated.run("tracker")
        >>> result.arms.select("arm", "success_rate", "autonomous_rate").row(0)
        ('no-delay', 1.0, 1.0)
        >>> result.episodes.filter(arm="pushed")["outcome"].to_list()
        ['assisted']
    """

    def __init__(self, evidence: Evidence, summary: Summary | None = None, study: Declaration | None = None) -> None:
        """Wrap some evidence, with its `summary` and its `study` if the run that made it has them at hand."""
        self._evidence = evidence
        self._study = study
        self._known_summary = summary
        self.folder = evidence.folder

    @cached_property
    def arms(self) -> pl.DataFrame:
        """A row for each controller and arm, with a column for each changed path."""
        return tabulate_arms(self._evidence, self._summary)

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """A row for each episode, with a column for each changed path."""
        return pl.concat(read_episode_pages(self._evidence), rechunk=True)

    @cached_property
    def failures(self) -> pl.DataFrame:
        """A row for each episode that failed, was aborted or ended in error, with `why` in words."""
        pages = (tabulate_failures(page, self._evidence) for page in read_scored_pages(self._evidence))
        return pl.concat(pages, rechunk=True)

    @cached_property
    def requirements(self) -> list[Json]:
        """Each requirement's verdict and its grounds."""
        return [judgement.to_json() for judgement in judge_requirements(self._evidence, self._summary)]

    @cached_property
    def warnings(self) -> list[str]:
        """Sentences on what may make the results misleading."""
        idle_arms = find_arms_without_effect(self._evidence, self._summary)
        return [*collect_warnings(self._evidence, self._summary, idle_arms), *describe_unanswered(self._evidence)]

    @property
    def figures(self) -> dict[str, Any]:
        """The report's Plotly figures by title: those of any stored answer, and then those of the arms."""
        charts: list[Chart] = []
        if self._stored:
            charts += self._stored.charts()
        charts += run_charts(self._evidence, self._overview())
        return to_plotly_figures(charts, describe_provisional(self._evidence))

    def steps(
        self,
        arm: str | None = None,
        seed: int | None = None,
        *,
        task: int | str | None = None,
        controller: str | None = None,
    ) -> pl.DataFrame:
        """Give every step of some episodes.

        Episodes whose steps are not stored are run again, up to a million steps, and must come out as recorded. Loaded
        evidence never imports the code that it names, so use `replay` for an episode that needs such code.

        Args:
            arm: The episodes' arm. By default it is every arm.
            seed: The episodes' seed. By default it is every seed.
            task: The episodes' task, by name or number. By default it is every task.
            controller: The episodes' controller. By default it is every controller.

        Returns:
            A Polars frame with a row for each step. A signal, such as `state` or `command`, is a list of its channels.

        Raises:
            InputError: If there is no such episode, or its steps are not stored and it cannot be run again.

        Example:
            >>> import situated
            >>> steps = situated.run("tracker").steps("no-delay", seed=7)
            >>> steps.select("step", "state").row(0)
            (0, [1.0])
        """
        evidence = self._evidence
        task_number = None
        if task is not None:
            task_number = evidence.resolve_episode(evidence.controllers[0], arm=None, task=task, seed=None).task
        selection = Selection(controller, arm, task_number, seed)
        _, steps, _ = read_episodes_with_steps(evidence, selection, self._study, may_import=False)
        return steps

    def compare(
        self,
        first: str | None = None,
        second: str | None = None,
        *,
        controller: str | None = None,
        versus: str | None = None,
        against: "Result | StoredAnswer | str | Path | None" = None,
        margin: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
        tolerance: float | None = None,
        lenses: LensEntries | None = None,
        replay: bool = False,
        stop_early: bool = False,
        fail_if: str | None = None,
    ) -> "Comparison":
        """Compare arms, controllers, runs or scans, as `situated.compare` does with this result as its evidence.

        With two arms named, it tests their difference and compares them under each lens. With one, every other arm is
        compared with it. With none, all arms are sorted into equivalence classes. With `versus` or `against`, the named
        arm, or else each arm, is compared with itself on the other side.

        Args:
            first: The arm of the first side. A folder of evidence that is given here alone is treated as `against`.
            second: The arm of the second side. With `versus` or `against`, it defaults to the first side's.
            controller: Which controller to use, if the study has several.
            versus: The controller of the second side.
            against: The evidence of the second side, as a `Result`, a folder or an answer that has one.
            margin: The largest difference in a rate, or share of a scan's margin, that counts as equivalent. For a gate
                it defaults to 0.05, or to 0.2 for scans.
            confidence: The confidence of the intervals and the tests, from 0.5 to 0.999999.
            tolerance: For one pair, also ask whether the states and the commands stay within this distance on every
                channel and step.
            lenses: Lenses of your own, by name or in a list. Each is a function of an episode's step rows, or an entry
                such as "file.py:name".
            replay: Whether loaded evidence may import its study's code, to run episodes again whose steps are needed.
            stop_early: Whether to read the seeds in order, and only until the difference in rates is decided.
            fail_if: "worse" adds a `gate`, which passes only if the second side is shown to lose no more than the
                margin.

        Returns:
            A `Comparison`, whose verdicts are about the second side.

        Example:
            >>> import situated
            >>> result = situated.run("tracker-gains")
            >>> result.compare("no-delay", "sensor.delay.steps=1", controller="high-gain")["verdict"]
            'worse'
        """
        # A plain run does not need the comparisons, so it is spared importing them.
        from situated.commands.compare.sides import Source, compare_sources, names_other_evidence

        if against is None and second is None and names_other_evidence(first, self._evidence):
            against = first
            first = None
        request = Request(
            first=first,
            second=second,
            controller=controller,
            versus=versus,
            margin=margin,
            confidence=confidence,
            tolerance=tolerance,
            lenses=lenses,
            replay=replay,
            stop_early=stop_early,
            fail_if=fail_if,
        )
        other_source = None
        if against is not None:
            other = as_result(against)
            other_source = Source(other._evidence, other._summary, other._study)
        return compare_sources(Source(self._evidence, self._summary, self._study), other_source, request)

    def to_dict(self, controller: str | None = None) -> Json:
        """Give the outcomes and verdicts as plain lists and dicts.

        Args:
            controller: The only controller whose results to give. The rankings still include every controller.

        Returns:
            The JSON of `situated run`, with `arms`, `failures`, `requirements`, `rankings`, `warnings` and the
            `conditions` under which they hold.

        Example:
            >>> import situated
            >>> [arm["arm"] for arm in situated.run("tracker").to_dict()["arms"]]
            ['no-delay', 'three-steps-late', 'tight-monitor', 'pushed']
        """
        return self._overview(controller).to_json()

    def write_junit(self, file: str | Path) -> None:
        """Write the requirements' verdicts as JUnit XML, which a CI service can show as tests.

        Args:
            file: Where to write it. It replaces only an earlier JUnit file from situated, or an empty file.

        Example:
            >>> import situated
            >>> result = situated.run("line", set={"require": [{"arm": "canonical", "success_at_least": 0.9}]})
            >>> result.write_junit("verdicts.xml")
        """
        with drafting_output(resolve_user_path(file), JUNIT_FILE) as draft:
            draft.write_bytes(format_junit(self._overview()))

    def __repr__(self) -> str:
        return repr(self._answer())

    def _repr_html_(self) -> str:
        return self._answer()._repr_html_()

    @cached_property
    def _summary(self) -> Summary:
        if self._known_summary is None:
            return summarise(self._evidence)
        return self._known_summary

    @cached_property
    def _stored(self) -> StoredAnswer | None:
        """The answer of the experiment that made the evidence, if one did, checked against the episodes."""
        answer, _ = open_stored_answer(self._evidence, self._summary)
        return answer

    def _overview(self, controller: str | None = None) -> RunOverview:
        return build_overview(self._evidence, self._summary, self.warnings, controller)

    def _answer(self, controller: str | None = None) -> Overview:
        """Give what `show` prints: the stored answer if there is one, and otherwise the run's outcomes."""
        if self._stored:
            return Shown.with_answer(self._overview(controller), self._evidence, self._stored)
        return Overview.of(self._overview(controller), self._evidence)

    def _write_report(self, file: str | Path | None = None, overview: RunOverview | None = None) -> Path:
        """Write the page, by default into the evidence folder, and give its path.

        Pass an `overview` to save building it again, or to report on only one controller.
        """
        path = self.folder / PAGE if file is None else resolve_user_path(file)
        if overview is None:
            overview = self._overview()
        page = Document(self._evidence, self._summary, overview, self._stored).html()
        with drafting_output(path, PAGE_FILE, of=self.folder) as draft:
            draft.write_text(seal_page(page, self._evidence.seal), encoding="utf-8", errors="replace")
        return path


def load(folder: str | Path) -> Result:
    """Open the evidence that a run, a scored log or an experiment has stored.

    It runs no episode, and imports none of the code that the evidence names.

    Args:
        folder: The folder that holds the evidence.

    Returns:
        A `Result`, which reads from that folder.

    Raises:
        InputError: If the folder holds no evidence, or the evidence is damaged.

    Example:
        >>> import situated
        >>> result = situated.run("tracker", "evidence")
        >>> situated.load("evidence").arms.equals(result.arms)
        True
    """
    return Result(Evidence(resolve_user_path(folder)))


def as_result(evidence: Result | StoredAnswer | str | Path) -> Result:
    """Give the result of an `evidence` argument, in any of the forms that the public functions take."""
    if isinstance(evidence, Result):
        return evidence
    if not isinstance(evidence, StoredAnswer):
        return load(evidence)
    if evidence.folder is None:
        raise InputError("this answer kept no evidence. Ask for it again, with a folder.")
    return load(evidence.folder)

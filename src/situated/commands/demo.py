"""The demo: the bundled studies, run and set beside the figures that were published for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from situated.analysis.overview import RunOverview
from situated.commands.result import Result
from situated.commands.run.answer import Overview
from situated.core.errors import FAILED, InputError
from situated.core.paths import format_path, resolve_user_path
from situated.core.records import Record
from situated.evidence.folders import holds_evidence
from situated.evidence.reader import Evidence
from situated.reporting.answer import Answer
from situated.reporting.elements import Divider, Element, Heading, Paragraph, Spans, Table, Verdict, conditions_section
from situated.reporting.numbers import format_number
from situated.reporting.overview import outcome_sections
from situated.reporting.progress import progress_bar
from situated.runs.running import RunOptions, run_study
from situated.study.files import BUNDLED
from situated.study.model import Study, declaration_of

_INTRODUCTIONS = {
    "line": "One controller under nine stacks. The score is the stack's as much as the controller's.",
    "tracker": "One seed of a noisy tracker: latency alone, a monitor tightened past the noise, and a real push.",
    "tracker-thresholds": "Nothing is disturbed here, so whatever a tighter threshold adds is a nuisance.",
    "tracker-arrive": (
        "What the published rule hides. At gain 0.55 this loop is unstable from 3 steps of delay on. "
        "An episode that is stopped on arrival still succeeds whenever its swing passes through the target."
    ),
    "tracker-settle": "The same seeds and delays, when success means staying near the target.",
    "tracker-gains": "Which controller is better? The stack decides.",
    "cartpole": "The same question for a Python controller on Gymnasium: how much latency does it survive?",
    "cartpole-monitor": "A calibrated monitor and an operator. Only unmonitored twins show if the help helped.",
}
"""The bundled studies that the demo runs, in order, each with the words that introduce it."""
_ROBOT = {"quadruped": "A robot's MJCF and its exported policy. Staying up is not enough: it must follow its commands."}
"""The name and the introduction of the study that is run only if the `_ROBOT_PACKAGES` are installed."""
_ROBOT_PACKAGES = ("mujoco", "onnx", "onnxruntime")

_PUBLISHED_LENSES = ("aggregate", "profile", "physical", "tokens")
_MIRROR_ARMS = ("canonical", "coordinated-mirror")
_COARSE_ARMS = ("coarse-sensor", "right-only-body")


@dataclass(frozen=True, kw_only=True)
class FigureCheck(Record):
    """A published figure, beside the same figure as it has just been measured. Both are in words."""

    figure: str
    """The figure's name."""
    published: str
    measured: str
    agrees: bool

    @classmethod
    def of(cls, figure: str, *, published: str, measured: str) -> Self:
        """Check a figure. It agrees only if the words are the same."""
        return cls(figure=figure, published=published, measured=measured, agrees=published == measured)


@dataclass(frozen=True, kw_only=True)
class DemoFindings(Record):
    """What the demo found."""

    reproduced: bool
    """Whether every figure agrees."""
    checks: list[FigureCheck]
    studies: dict[str, RunOverview]
    """Each run's overview, by the study's name."""


class Demonstration(Answer[DemoFindings]):
    """The answer of `demo`: a chapter for each study, and then the published figures beside the measured ones."""

    findings_type = DemoFindings
    _chapters: list[Element]
    _folder: Path

    @classmethod
    def of(cls, findings: DemoFindings, chapters: list[Element], folder: Path) -> Self:
        """Make it from the findings, the studies' chapters and the folder that holds their evidence."""
        answer = cls.from_findings(findings)
        answer._chapters = chapters
        answer._folder = folder
        return answer

    def elements(self, everything: bool = False) -> list[Element]:
        rows = [[check.figure, check.published, check.measured] for check in self.findings.checks]
        if self.findings.reproduced:
            verdict = "Both published experiments are reproduced."
        else:
            verdict = "SOME FIGURES DO NOT AGREE."
        next_step = f"The evidence is in {format_path(self._folder)}. For a study of your own: situated init"
        return [
            *self._chapters,
            Divider("published and measured"),
            Table(["figure", "published", "measured"], rows, left=3),
            [Heading(verdict), Paragraph(next_step)],
        ]

    def exit_code(self) -> int:
        return 0 if self.findings.reproduced else FAILED


def demo(folder: str | Path = "runs/demo") -> dict[str, Any]:
    """Run the bundled studies, print their reports, and check them against the published figures.

    The figures are those of two published experiments, the line and the tracker. The quadruped is run only if MuJoCo,
    ONNX and ONNX Runtime are installed.

    Args:
        folder: Where to keep the evidence, in a folder for each study. An earlier demo's evidence is replaced.

    Returns:
        The JSON of `situated demo`, as a dict. `"checks"` has each figure as published and as measured,
        `"reproduced"` says whether all agree, and `"studies"` has the JSON of each run.

    Raises:
        InputError: If a study's folder holds evidence that the demo did not write.

    Example:
        >>> import contextlib, io
        >>> import situated
        >>> with contextlib.redirect_stdout(io.StringIO()):  # The reports are long.
        ...     answer = situated.demo()
        >>> answer["reproduced"]
        True
        >>> answer["checks"][0]["measured"]
        '12 12 0 0 6 6 5 4 0'
    """
    answer = demonstrate(folder)
    print(answer)
    return dict(answer)


def demonstrate(folder: str | Path) -> Demonstration:
    """Run the bundled studies into a folder, and give the demo's answer."""
    folder = resolve_user_path(folder)
    introductions = dict(_INTRODUCTIONS)
    if all(map(find_spec, _ROBOT_PACKAGES)):
        introductions |= _ROBOT
    for name in introductions:
        _check_replaceable(folder / name)
    results = {name: _run_bundled(name, folder / name) for name in introductions}

    line = results["line"]
    tracker = results["tracker"]
    lens_rows = {arms: _compare_under_lenses(line, arms) for arms in (_MIRROR_ARMS, _COARSE_ARMS)}
    checks = [*_check_line(line, lens_rows), *_check_tracker(tracker)]
    overviews = {name: result._answer() for name, result in results.items()}
    findings = DemoFindings(
        reproduced=all(check.agrees for check in checks),
        checks=checks,
        studies={name: overview.findings for name, overview in overviews.items()},
    )

    details = {"line": _tabulate_lenses(lens_rows), "tracker": _tabulate_episodes(tracker)}
    chapters: list[Element] = []
    for name, overview in overviews.items():
        chapters += _write_chapter(name, introductions[name], overview, details.get(name))
    return Demonstration.of(findings, chapters, folder)


def _check_replaceable(folder: Path) -> None:
    """Refuse a study's folder if it holds evidence other than an earlier demo's."""
    if holds_evidence(folder) and not _is_from_demo(Evidence(folder), folder.name):
        raise InputError(
            f"{format_path(folder)} holds evidence that the demo did not write. Choose another folder with -o."
        )


def _is_from_demo(evidence: Evidence, name: str) -> bool:
    """Tell whether some evidence is the demo's run of the bundled study of this name."""
    source = evidence.manifest.source
    if source is None or source.folder is not None or source.file is None:
        return False
    # The demo names a bundled study by its file, and a user's own run names it without the ending.
    if Path(source.file).name != f"{name}.toml":
        return False
    return not evidence.is_of_a_question and evidence.origin == "run"


def _run_bundled(name: str, folder: Path) -> Result:
    """Run a bundled study in this process, in place of what the folder holds."""
    study = declaration_of(Study.load(BUNDLED / f"{name}.toml"))
    with progress_bar() as show_progress:
        ran = run_study(study, folder, RunOptions(overwrite=True, watcher=show_progress))
        return Result(ran.evidence, ran.summary, study)


def _compare_under_lenses(line: Result, arms: tuple[str, str]) -> list[str]:
    """Say "yes" or "no" for each of the `_PUBLISHED_LENSES`: are the two arms equal under it?"""
    lenses = line.compare(*arms)["lenses"]
    return [_yes_or_no(lenses[name]["equal"]) for name in _PUBLISHED_LENSES]


def _yes_or_no(is_so: bool | None) -> str:
    return "yes" if is_so else "no"


def _check_line(line: Result, lens_rows: Mapping[tuple[str, str], list[str]]) -> list[FigureCheck]:
    """Check the line's successes on each arm, and its two rows of lenses."""
    successes = " ".join(map(str, line.arms["autonomous"]))
    return [
        FigureCheck.of("line: successes of 12", published="12 12 0 0 6 6 5 4 0", measured=successes),
        FigureCheck.of("line: mirror's lenses", published="yes yes yes no", measured=" ".join(lens_rows[_MIRROR_ARMS])),
        FigureCheck.of("line: coarse's lenses", published="yes yes no no", measured=" ".join(lens_rows[_COARSE_ARMS])),
    ]


def _check_tracker(tracker: Result) -> list[FigureCheck]:
    """Check the one episode of each of the tracker's four arms."""
    prompt, late, tight, pushed = tracker.episodes.to_dicts()
    push_outcome = "caught" if pushed["explained_alarms"] else "missed"
    return [
        FigureCheck.of(
            "tracker: no delay",
            published="autonomous, 4 steps",
            measured=f"{prompt['outcome']}, {prompt['steps']} steps",
        ),
        FigureCheck.of(
            "tracker: 3 steps late",
            published="failure, error 5.0",
            measured=f"{late['outcome']}, error {late['final_error']:.1f}",
        ),
        FigureCheck.of(
            "tracker: tight monitor",
            published="assisted, 14 nuisance",
            measured=f"{tight['outcome']}, {tight['nuisance_alarms']} nuisance",
        ),
        FigureCheck.of("tracker: push", published="caught", measured=push_outcome),
    ]


def _tabulate_lenses(lens_rows: Mapping[tuple[str, str], list[str]]) -> Element:
    rows = [[" and ".join(arms), *cells] for arms, cells in lens_rows.items()]
    return Table(["equal under the lens?", *_PUBLISHED_LENSES], rows)


def _tabulate_episodes(tracker: Result) -> Element:
    rows = [
        [
            episode["arm"],
            episode["outcome"],
            str(episode["steps"]),
            format_number(episode["final_error"]),
            format_number(episode["last_observed"][0]),
            format_number(episode["last_command"][0]),
        ]
        for episode in tracker.episodes.to_dicts()
    ]
    return Table(["arm", "outcome", "steps", "final error", "last seen", "last command"], rows, left=2)


def _write_chapter(name: str, introduction: str, overview: Overview, detail: Element) -> list[Element]:
    """Lay out one study's outcomes, any further table of its own, its warnings and its conditions."""
    findings = overview.findings
    warnings = [Spans([Verdict("warning: ", "inconclusive"), Paragraph(warning)]) for warning in findings.warnings]
    return [
        [Divider(f"situated run {name}"), Paragraph(introduction)],
        *outcome_sections(findings, overview.changes),
        detail,
        *warnings,
        conditions_section(findings.stated),
    ]

"""The demo: the bundled studies, run and set beside the figures that were published for them."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from situated.commands.result import Result
from situated.core.errors import FAILED, InputError
from situated.core.paths import format_path, resolve_user_path
from situated.evidence.folders import holds_evidence
from situated.evidence.reader import Evidence
from situated.reporting.answer import Answer
from situated.reporting.elements import Divider, Element, Heading, Paragraph, Spans, Table, Verdict, stated_conditions
from situated.reporting.numbers import number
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
_ROBOT = {"quadruped": "A robot's MJCF and its exported policy. Staying up is not enough: it must also keep its speed."}
_PUBLISHED_LENSES = ("aggregate", "profile", "physical", "tokens")
_LENS_ROWS = (("canonical", "coordinated-mirror"), ("coarse-sensor", "right-only-body"))


def demo(folder: str | Path = "runs/demo") -> dict[str, Any]:
    """Run the bundled studies into `folder`, print their reports, and return the JSON of `situated demo`."""
    print(answer := demonstrate(folder))
    return dict(answer)


class Demonstration(Answer):
    chapters: list[Element]

    def elements(self, everything: bool = False) -> list[Element]:
        return self.chapters

    def exit_code(self) -> int:
        return 0 if self["reproduced"] else FAILED


def _check_replaceable(folder: Path) -> None:
    """The demo names a bundled study by its file, and a user's own run names it without the ending."""
    if not holds_evidence(folder):
        return
    stored = Evidence(folder)
    source = stored.manifest.source
    is_demo = source and source.folder is None and Path(source.file or "").name == f"{folder.name}.toml"
    if not is_demo or stored.is_of_a_question or stored.origin != "run":
        raise InputError(
            f"{format_path(folder)} holds evidence that the demo did not write. Choose another folder with -o."
        )


def demonstrate(place: str | Path) -> Demonstration:
    folder, results = resolve_user_path(place), {}
    has_robots = all(map(find_spec, ("mujoco", "onnx", "onnxruntime")))
    names = _INTRODUCTIONS | (_ROBOT if has_robots else {})
    for name in names:
        _check_replaceable(folder / name)
    for name in names:
        study = declaration_of(Study.load(BUNDLED / f"{name}.toml"))
        with progress_bar() as watcher:
            ran = run_study(study, folder / name, RunOptions(True, watcher))
            results[name] = Result(ran.evidence, ran.summary, study)
    checks = [
        {"figure": figure, "published": published, "measured": measured, "agrees": published == measured}
        for figure, published, measured in _checks(results["line"], results["tracker"])
    ]
    studies = {name: result.to_dict() for name, result in results.items()}
    answer = Demonstration(reproduced=all(check["agrees"] for check in checks), checks=checks, studies=studies)
    details = {"line": _lens_table(results["line"]), "tracker": _episode_table(results["tracker"])}
    chapters = [part for name, result in results.items() for part in _chapter(name, result, details.get(name))]
    answer.chapters = [*chapters, *_closing(answer, folder)]
    return answer


def _lens_row(line: Result, pair: tuple[str, str]) -> list[str]:
    return ["yes" if lens["equal"] else "no" for lens in map(line.compare(*pair)["lenses"].get, _PUBLISHED_LENSES)]


def _checks(line: Result, tracker: Result) -> Iterator[tuple[str, str, str]]:
    """Each figure's name, as it was published, and as it has just been measured."""
    yield "line: successes of 12", "12 12 0 0 6 6 5 4 0", " ".join(map(str, line.arms["autonomous"]))
    yield "line: mirror's lenses", "yes yes yes no", " ".join(_lens_row(line, _LENS_ROWS[0]))
    yield "line: coarse's lenses", "yes yes no no", " ".join(_lens_row(line, _LENS_ROWS[1]))
    prompt, late, tight, pushed = tracker.episodes.to_dicts()
    yield "tracker: no delay", "autonomous, 4 steps", f"{prompt['outcome']}, {prompt['steps']} steps"
    yield "tracker: 3 steps late", "failure, error 5.0", f"{late['outcome']}, error {late['final_error']:.1f}"
    yield "tracker: tight monitor", "assisted, 14 nuisance", f"{tight['outcome']}, {tight['nuisance_alarms']} nuisance"
    yield "tracker: push", "caught", "caught" if pushed["explained_alarms"] else "missed"


def _lens_table(line: Result) -> Element:
    rows = [[" and ".join(pair), *_lens_row(line, pair)] for pair in _LENS_ROWS]
    return Table(["equal under the lens?", *_PUBLISHED_LENSES], rows)


def _episode_table(tracker: Result) -> Element:
    rows = [
        [
            row["arm"],
            row["outcome"],
            str(row["steps"]),
            number(row["final_error"]),
            number(row["last_observed"][0]),
            number(row["last_command"][0]),
        ]
        for row in tracker.episodes.to_dicts()
    ]
    return Table(["arm", "outcome", "steps", "final error", "last seen", "last command"], rows, left=2)


def _chapter(name: str, result: Result, detail: Element) -> list[Element]:
    answer = result._answer()
    return [
        [Divider(f"situated run {name}"), Paragraph((_INTRODUCTIONS | _ROBOT)[name])],
        *outcome_sections(answer.findings, answer.changes),
        detail,
        *(Spans([Verdict("warning: ", "inconclusive"), Paragraph(warning)]) for warning in answer.findings.warnings),
        stated_conditions(answer.findings.stated),
    ]


def _closing(answer: dict[str, Any], folder: Path) -> list[Element]:
    rows = [[check["figure"], check["published"], check["measured"]] for check in answer["checks"]]
    verdict = "Both published experiments are reproduced." if answer["reproduced"] else "SOME FIGURES DO NOT AGREE."
    return [
        Divider("published and measured"),
        Table(["figure", "published", "measured"], rows, left=3),
        [
            Heading(verdict),
            Paragraph(f"The evidence is in {format_path(folder)}. For a study of your own: situated init"),
        ],
    ]

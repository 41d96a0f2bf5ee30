"""The commands that answer one question."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from situated.cli.options import (
    Changes,
    Cluster,
    Confidence,
    Controller,
    Everything,
    Folder,
    Json,
    NoReport,
    Output,
    Overwrite,
    Source,
    Workers,
    loaded,
)
from situated.cli.output import (
    UNDECIDED_EPISODES,
    command,
    page_from,
    print_json,
    print_report,
    whereabouts,
)
from situated.core.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

AtLeast = Annotated[float, Option(metavar="P", help="The success rate that is required.")]
Assisted = Annotated[bool, Option("--assisted", help="Count assisted successes too.")]


def present(answer: dict[str, Any], report: "RenderableType", *, json: bool, no_report: bool) -> None:
    from situated.commands import arguments as api
    from situated.reporting.console import sections

    page = None if no_report else page_from(lambda: api.report(answer["folder"]))
    print_json(answer) if json else print_report(sections(report, whereabouts(answer["folder"], page)))
    if answer["undecided_episodes"]:
        raise typer.Exit(UNDECIDED_EPISODES)


def compare(
    folder: Folder,
    first: Annotated[str | None, Argument(metavar="ARM", show_default=False)] = None,
    second: Annotated[str | None, Argument(metavar="ARM", show_default=False)] = None,
    controller: Controller = None,
    versus: Annotated[str | None, Option(metavar="NAME", help="The second side's controller.")] = None,
    against: Annotated[Path | None, Option(metavar="DIR", help="The second side's evidence.")] = None,
    margin: Annotated[float | None, Option(metavar="M", help="Rates within M, such as 0.02, are equivalent.")] = None,
    confidence: Confidence = 0.95,
    tolerance: Annotated[float | None, Option(metavar="T", help="Also compare the traces within T.")] = None,
    lens: Annotated[list[str] | None, Option(metavar="FILE.py:NAME", help="A lens of your own.")] = None,
    replay: Annotated[bool, Option("--replay", help="Run the study's code where steps are not stored.")] = False,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Compare arms, controllers or runs.

    Two arms get a verdict and the lenses. One arm is set against every other. With none, all arms are sorted into
    classes. With --versus or --against, the named arm, or each arm, is compared with itself on the other side.
    """
    with command(json=json):
        from situated.commands import arguments as api
        from situated.commands.compare.answer import comparison_report

        answer = api.compare(
            folder, first, second, controller=controller, versus=versus, against=against, margin=margin,
            confidence=confidence, tolerance=tolerance, lenses=lens, replay=replay,
        )  # fmt: skip
        api.warn(answer["warnings"])
        print_json(answer) if json else print_report(comparison_report(answer, everything=everything))


def margin(
    study: Source,
    vary: Annotated[list[str], Option(metavar="PATH", help="A number of the stack. Give two for a map.")],
    first: Annotated[list[float], Option("--from", metavar="A", help="Where it starts, for each path.")],
    last: Annotated[list[float], Option("--to", metavar="B", help="Where it ends, for each path.")],
    output: Output = None,
    at_least: AtLeast = 0.95,
    assisted: Assisted = False,
    confidence: Confidence = 0.95,
    points: Annotated[int | None, Option(metavar="N", help="Values in the first scan of a continuous path.")] = None,
    step: Annotated[float | None, Option(metavar="S", help="Try every multiple of S, and nothing between.")] = None,
    controller: Controller = None,
    changes: Changes = None,
    workers: Workers = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
    no_report: NoReport = False,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Find how far a number can go before it breaks."""
    with command(json=json):
        from situated.commands import arguments as api
        from situated.commands import questions
        from situated.commands.margin.answer import margin_report

        if not len(set(vary)) == len(vary) == len(first) == len(last):
            raise InputError("each --vary takes a path of its own, with one --from and one --to.")
        declared = loaded(study, changes)
        answer = questions.margin(
            declared, dict(zip(vary, zip(first, last, strict=True), strict=True)),
            output or api.default_folder(declared.name, "margin"), at_least=at_least, assisted=assisted,
            confidence=confidence, points=points, step=step, controller=controller, workers=workers,
            cluster=cluster, overwrite=overwrite,
        )  # fmt: skip
        present(answer, margin_report(answer, every_value=everything), json=json, no_report=no_report)


def blame(
    study: Source,
    arm: Annotated[str, Option("--arm", metavar="ARM", help="The arm whose loss is to be explained.")],
    output: Output = None,
    at_least: AtLeast = 0.95,
    assisted: Assisted = False,
    orders: Annotated[int, Option(metavar="N", help="Orders to sample, beyond 8 changes.")] = 128,
    controller: Controller = None,
    changes: Changes = None,
    workers: Workers = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
    no_report: NoReport = False,
    json: Json = False,
) -> None:
    """Find which of an arm's changes broke it."""
    with command(json=json):
        from situated.commands import arguments as api
        from situated.commands import questions
        from situated.commands.blame.answer import blame_report

        declared = loaded(study, changes)
        answer = questions.blame(
            declared, arm, output or api.default_folder(declared.name, f"blame {arm}"), at_least=at_least,
            assisted=assisted, orders=orders, controller=controller, workers=workers, cluster=cluster,
            overwrite=overwrite,
        )  # fmt: skip
        present(answer, blame_report(answer), json=json, no_report=no_report)


def calibrate(
    study: Source,
    false_alarms: Annotated[float, Option(metavar="P", help="The share of undisturbed episodes that may alarm.")],
    output: Output = None,
    controller: Controller = None,
    changes: Changes = None,
    workers: Workers = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
    no_report: NoReport = False,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Set a monitor's threshold, and see what it buys."""
    with command(json=json):
        from situated.commands import arguments as api
        from situated.commands import questions
        from situated.commands.calibrate.answer import calibration_report

        declared = loaded(study, changes)
        folder = output or api.default_folder(declared.name, "calibration")
        answer = questions.calibrate(
            declared,
            false_alarms,
            folder,
            controller=controller,
            workers=workers,
            cluster=cluster,
            overwrite=overwrite,
        )
        present(answer, calibration_report(answer, everything=everything), json=json, no_report=no_report)


def transfer(
    study: Source,
    output: Output = None,
    controller: Controller = None,
    changes: Changes = None,
    workers: Workers = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
    no_report: NoReport = False,
    json: Json = False,
) -> None:
    """Run the transfer experiment on a population."""
    with command(json=json):
        from situated.commands import arguments as api
        from situated.commands import questions
        from situated.commands.transfer.answer import transfer_report

        declared = loaded(study, changes)
        folder = output or api.default_folder(declared.name, "transfer")
        answer = questions.transfer(
            declared, folder, controller=controller, workers=workers, cluster=cluster, overwrite=overwrite
        )
        present(answer, transfer_report(answer), json=json, no_report=no_report)


def predict(
    population: Annotated[Path, Argument(metavar="DIR", help="A population's evidence, as transfer leaves it.")],
    probes: Annotated[Path, Argument(metavar="PROBES", help="The new stack's evidence, or a log with --study.")],
    study: Annotated[str | None, Option("--study", metavar="STUDY", help="The log's [log] and [success].")] = None,
    arm: Annotated[str | None, Option("--arm", metavar="ARM", help="Default: every arm of the probes.")] = None,
    controller: Controller = None,
    confidence: Confidence = 0.9,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Predict a new stack's success from a few probes."""
    with command(json=json):
        from situated.commands import questions
        from situated.commands.score import scoring as records
        from situated.commands.transfer.answer import prediction_report

        new = probes if study is None and not probes.is_file() else records.score(probes, study)
        answer = questions.predict(population, new, arm=arm, controller=controller, confidence=confidence)
        print_json(answer) if json else print_report(prediction_report(answer, every_arm=everything))

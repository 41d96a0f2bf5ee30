"""The commands that answer one question."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import situated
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
    Page,
    Source,
    Workers,
    default_folder,
    load_study,
)
from situated.cli.output import command, describe_evidence, describe_page, present, try_writing_page
from situated.core.errors import InputError
from situated.core.notices import warn

if TYPE_CHECKING:
    from situated.reporting.answer import Charted, StoredAnswer

AtLeast = Annotated[float, Option(metavar="P", help="The success rate that is required.")]
Assisted = Annotated[bool, Option("--assisted", help="Count assisted successes too.")]


def _present_stored(answer: "StoredAnswer", *, json: bool, no_report: bool, everything: bool = False) -> None:
    """Write the page of an answer that is kept in evidence, unless none is wanted, and present the answer."""
    assert answer.folder is not None  # The command line always gives a folder.
    closing = [describe_evidence(answer.folder)]
    if not no_report:
        closing += try_writing_page(partial(situated.report, answer))
    present(answer, json=json, everything=everything, closing=closing)


def _present_charted(answer: "Charted", page: Path | None, *, json: bool, everything: bool) -> None:
    """Write the page of an answer that has no evidence, if `--report` names a file, and present the answer."""
    closing = None
    if page is not None:
        closing = describe_page(situated.report(answer, page))
    present(answer, json=json, everything=everything, closing=closing)


def _pair_ranges(paths: list[str], starts: list[float], ends: list[float]) -> dict[str, tuple[float, float]]:
    """Give each `--vary` its `--from` and its `--to`."""
    are_distinct = len(set(paths)) == len(paths)
    are_paired = len(paths) == len(starts) == len(ends)
    if not (are_distinct and are_paired):
        raise InputError("each --vary takes a path of its own, with one --from and one --to.")
    return {path: (start, end) for path, start, end in zip(paths, starts, ends, strict=True)}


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
    stop_early: Annotated[bool, Option("--stop-early", help="Read seeds in order, only until it is decided.")] = False,
    fail_if: Annotated[str | None, Option(metavar="worse", help="Exit with 1 if the second side is worse.")] = None,
    page: Page = None,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Compare arms, controllers, runs or scans.

    Two arms get a verdict and the lenses. One arm is set against every other. With none, all arms are sorted into
    classes. With --versus or --against, the named arm, or each arm, is compared with itself on the other side.
    """
    with command(json=json):
        answer = situated.compare(
            folder,
            first,
            second,
            controller=controller,
            versus=versus,
            against=against,
            margin=margin,
            confidence=confidence,
            tolerance=tolerance,
            lenses=lens,
            replay=replay,
            stop_early=stop_early,
            fail_if=fail_if,
        )
        warn(answer.warnings)
        _present_charted(answer, page, json=json, everything=everything)


def scan(
    study: Source,
    output: Output = None,
    at_least: Annotated[
        float | None, Option(metavar="P", help="The success rate that is required.", show_default="0.95")
    ] = None,
    only: Annotated[list[str] | None, Option(metavar="NAME", help="Scan only this fault. Repeat it for more.")] = None,
    prove: Annotated[str, Option(metavar="all", help="Prove every last pass.", show_default=False)] = "weakest",
    loss: Annotated[
        float | None, Option(metavar="SHARE", help="What a weak reference may lose of its rate.", show_default="0.1")
    ] = None,
    fail_if: Annotated[str | None, Option(metavar="unfit", help="Exit with 1 if it is not fit for service.")] = None,
    against: Annotated[Path | None, Option(metavar="DIR", help="Hold it to the margins of this old scan.")] = None,
    margin: Annotated[
        float | None, Option(metavar="SHARE", help="What --against lets a margin lose.", show_default="0.2")
    ] = None,
    assisted: Assisted = False,
    confidence: Annotated[
        float | None, Option(metavar="C", help="The confidence of each claim.", show_default="0.95")
    ] = None,
    controller: Controller = None,
    changes: Changes = None,
    workers: Workers = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
    no_report: NoReport = False,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Decide whether the controller is fit for service, say why not, and find its margins."""
    with command(json=json):
        declared = load_study(study, changes)
        folder = output or default_folder(declared.name, "scan" if against is None else "gate")
        answer = situated.scan(
            declared,
            folder,
            at_least=at_least,
            only=only,
            prove=prove,
            loss=loss,
            fail_if=fail_if,
            against=against,
            margin=margin,
            assisted=assisted,
            confidence=confidence,
            controller=controller,
            workers=workers,
            cluster=cluster,
            overwrite=overwrite,
        )
        _present_stored(answer, everything=everything, json=json, no_report=no_report)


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
    around: Annotated[float | None, Option(metavar="V", help="Search from V towards both ends.")] = None,
    stop_early: Annotated[bool, Option("--stop-early", help="Run each value only until it is decided.")] = False,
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
        ranges = _pair_ranges(vary, first, last)
        declared = load_study(study, changes)
        folder = output or default_folder(declared.name, "margin")
        answer = situated.margin(
            declared,
            ranges,
            folder,
            at_least=at_least,
            assisted=assisted,
            confidence=confidence,
            points=points,
            step=step,
            controller=controller,
            workers=workers,
            cluster=cluster,
            overwrite=overwrite,
            around=around,
            stop_early=stop_early,
        )
        _present_stored(answer, everything=everything, json=json, no_report=no_report)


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
        declared = load_study(study, changes)
        folder = output or default_folder(declared.name, f"blame {arm}")
        answer = situated.blame(
            declared,
            arm,
            folder,
            at_least=at_least,
            assisted=assisted,
            orders=orders,
            controller=controller,
            workers=workers,
            cluster=cluster,
            overwrite=overwrite,
        )
        _present_stored(answer, json=json, no_report=no_report)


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
        declared = load_study(study, changes)
        folder = output or default_folder(declared.name, "calibration")
        answer = situated.calibrate(
            declared,
            false_alarms,
            folder,
            controller=controller,
            workers=workers,
            cluster=cluster,
            overwrite=overwrite,
        )
        _present_stored(answer, everything=everything, json=json, no_report=no_report)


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
        declared = load_study(study, changes)
        folder = output or default_folder(declared.name, "transfer")
        answer = situated.transfer(
            declared, folder, controller=controller, workers=workers, cluster=cluster, overwrite=overwrite
        )
        _present_stored(answer, json=json, no_report=no_report)


def predict(
    population: Annotated[Path, Argument(metavar="DIR", help="A population's evidence, as transfer leaves it.")],
    probes: Annotated[Path, Argument(metavar="PROBES", help="The new stack's evidence, or a log with --study.")],
    study: Annotated[str | None, Option("--study", metavar="STUDY", help="The log's [log] and [success].")] = None,
    arm: Annotated[str | None, Option("--arm", metavar="ARM", help="Default: every arm of the probes.")] = None,
    controller: Controller = None,
    confidence: Confidence = 0.9,
    page: Page = None,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Predict a new stack's success from a few probes."""
    with command(json=json):
        probe_evidence: Path | situated.Result = probes
        is_log = study is not None or probes.is_file()
        if is_log:
            probe_evidence = situated.score(probes, study)
        answer = situated.predict(population, probe_evidence, arm=arm, controller=controller, confidence=confidence)
        _present_charted(answer, page, json=json, everything=everything)

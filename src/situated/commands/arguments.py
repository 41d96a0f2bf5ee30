"""A function for each command."""

import logging
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Annotated, Any

import polars as pl

from situated.analysis.overview import episode_pages, step_pages
from situated.analysis.warnings import partial
from situated.commands.answers import Blame, Calibration, Check, Comparison, Margin, Transfer
from situated.commands.check.trial import check_study
from situated.commands.replay.video import film
from situated.commands.result import Replay, Result
from situated.core.component import Component, numeric, parse
from situated.core.errors import InputError, listing, unknown
from situated.core.interrupts import heed_interrupts
from situated.core.limits import MOST_WORKERS
from situated.core.paths import shown, user_path
from situated.core.text import counted
from situated.core.writing import drafting, unwritten, writing_scratch
from situated.evidence.reader import Evidence
from situated.executors.automatic import Automatic
from situated.executors.base import InProcess
from situated.executors.cluster import Cluster, connected
from situated.executors.workers import Workers
from situated.reporting.console import printable
from situated.reporting.export import FORMATS, write_rows
from situated.reporting.progress import progress_bar
from situated.runs.rerun import Selection, steps_of
from situated.runs.running import RunOptions, run_study
from situated.study.model import Study, declaration_of
from situated.study.values import plain

_TIME_LIMIT = 60.0
_temporary: weakref.WeakSet[Evidence] = weakref.WeakSet()
_STARTER = Path(__file__).parents[1] / "study" / "starter"

log = logging.getLogger("situated")


def as_study(study: Study | str | Path, changes: Mapping[str, Any] | None = None) -> Study:
    if isinstance(study, Study):
        return study.with_changes(changes) if changes else study
    if not isinstance(study, str | Path):
        raise InputError(f"got a {type(study).__name__} for a study. Pass a Study, a file's path or a bundled name.")
    return Study.load(study, changes)


def as_result(evidence: Result | Margin | Blame | Calibration | Transfer | str | Path) -> Result:
    if isinstance(evidence, Margin | Blame | Calibration | Transfer):
        if evidence["folder"] is None:
            raise InputError("this answer kept no evidence. Ask for it again, with a folder.")
        return load(evidence["folder"])
    return evidence if isinstance(evidence, Result) else load(evidence)


def default_folder(name: str, purpose: str = "") -> Path:
    """`runs/` plus the study's name, without the characters that would make the name a path."""
    name = "-".join([name[:60], *purpose[:60].split()])
    return Path("runs", re.sub(r'[\x00-\x1f\x7f/\\:*?"<>|]', "-", name).strip(". ") or "study")


class _Processes(Component):
    workers: Annotated[int, numeric(whole=True, least=0, most=MOST_WORKERS)] | None
    time_limit: Annotated[float, numeric(least=0.5, infinite=True)] | None


@contextmanager
def run_options(workers: int | None, time_limit: float | None, cluster: Any) -> Iterator[RunOptions]:
    """A time limit needs a worker to stop, so it brings one."""
    asked = parse(_Processes, plain({"workers": workers, "time_limit": time_limit}), "")
    if cluster is not None and asked.workers is not None:
        raise InputError("give workers or a cluster, and not both.")
    if asked.time_limit and asked.workers == 0:
        raise InputError("a time limit needs a worker to stop. Give at least one.")
    limit = asked.time_limit or _TIME_LIMIT
    with progress_bar() as show_progress:

        def watcher(done: float, planned: int) -> None:
            heed_interrupts()
            show_progress(done, planned)

        if cluster is not None:
            with connected(cluster) as client:
                yield RunOptions(watcher, lambda plan: Cluster(plan, client, limit))
        elif asked.workers or asked.time_limit:
            yield RunOptions(watcher, lambda plan: Workers(plan, asked.workers or 1, limit))
        else:
            yield RunOptions(watcher, InProcess if asked.workers == 0 else Automatic)


@contextmanager
def place_for(folder: str | Path | None) -> Iterator[tuple[Path, Callable[[Evidence], object]]]:
    """The folder, or a temporary one, and a function that makes a temporary one last as long as its evidence."""
    if folder is not None:
        yield user_path(folder), lambda evidence: None
        return
    with writing_scratch():
        place = Path(tempfile.mkdtemp(prefix="situated-"))

    def tie(evidence: Evidence) -> None:
        _temporary.add(evidence)
        weakref.finalize(evidence, shutil.rmtree, place, ignore_errors=True)

    try:
        yield place, tie
    except BaseException:
        shutil.rmtree(place, ignore_errors=True)
        raise


def run(
    study: Study | str | Path,
    folder: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    time_limit: float | None = None,
    overwrite: bool = False,
    retry_errors: bool = False,
) -> Result:
    """Run a study, and score it. Without a `folder`, the evidence lasts as long as the result does."""
    declaration = declaration_of(as_study(study, set))
    with place_for(folder) as (place, tied), run_options(workers, time_limit, cluster) as options:
        evidence, summary = run_study(declaration, place, options, overwrite=overwrite, retry_errors=retry_errors)
        tied(evidence)
    result = Result(evidence, summary, declaration)
    warn([text for text in result.warnings if HOPELESS not in text])  # those were given before the run
    return result


def check(study: Study | str | Path, *, set: Mapping[str, Any] | None = None) -> Check:
    """Try a few episodes of a study, and say how it is wired, what is amiss, and what the run would cost."""
    answer = Check(check_study(declaration_of(as_study(study, set))))
    warn(answer["warnings"])
    return answer


def warn(warnings: list[str], most: int = 12) -> None:
    """Send warnings to the `situated` logger, which writes to standard error unless told otherwise."""
    errors = [warning for warning in warnings if "ended in error: " in warning]
    for warning in warnings:
        if warning not in errors[most:]:
            log.warning("%s", printable(warning))
    if errors[most:]:
        log.warning("There are more reasons for errors. The JSON's warnings and the reason column have them.")


def load(folder: str | Path) -> Result:
    """Open stored evidence. Nothing that it names is imported."""
    return Result(Evidence(user_path(folder)))


def show(evidence: Result | str | Path) -> None:
    """Print the report of a result or of an evidence folder."""
    result = as_result(evidence)
    print(result)
    warn(result.warnings)


def report(
    evidence: Result | Margin | Blame | Calibration | Transfer | str | Path, file: str | Path | None = None
) -> Path:
    """Write the HTML report, by default as report.html in the evidence folder, and return its path."""
    result = as_result(evidence)
    if file is None and result._evidence in _temporary:
        raise InputError('this result has no folder of its own. Name a file, as in report(result, "report.html").')
    return result._write_report(file)


def compare(
    evidence: Result | str | Path, first: str | None = None, second: str | None = None, **options: Any
) -> Comparison:
    """See `Result.compare`, which takes the same options."""
    return as_result(evidence).compare(first, second, **options)


def replay(
    evidence: Result | str | Path,
    arm: str | None = None,
    seed: int | None = None,
    *,
    task: int | None = None,
    controller: str | None = None,
    study: Study | str | Path | None = None,
    video: str | Path | None = None,
) -> Replay:
    """One episode with its steps. If they are not stored it is run again, which imports the study's code.

    Give `study` if it has moved, or if it was built from Python objects. `video` is an .mp4 or .gif to draw it into.
    """
    result = as_result(evidence)
    declaration = result._study if study is None else declaration_of(as_study(study))
    selection = Selection(*result._evidence.key(controller, arm, task, seed))
    episode, steps, was_rerun = steps_of(result._evidence, selection, declaration, may_import=True)
    if video is not None:
        film(result._evidence, episode, declaration, user_path(video))
    return Replay(result._evidence, episode, steps, was_rerun)


def export(
    evidence: Result | str | Path,
    file: str | Path | IO[bytes],
    *,
    format: str | None = None,
    steps: bool = False,
    controller: str | None = None,
) -> None:
    """Write the episode rows, or the stored step rows. The default format is the file's ending, or jsonl."""
    source = as_result(evidence)._evidence
    path = user_path(file) if isinstance(file, str | Path) else None
    ending = path.suffix[1:].lower() if path else "jsonl"
    if path and (path.is_dir() or (format is None and ending not in FORMATS)):
        raise InputError(
            f"{file} is not a .jsonl, .csv or .parquet file. Name one, or give --format for another ending."
        )
    format = (format or ending).lower()
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    span = source.span(None if controller is None else source.controller(controller))
    warn(list(partial(source)))
    if steps and not source.manifest.all_steps:
        remedy = 'Run the study with record = "steps" to keep all, or replay one episode.'
        if not source.has_steps:
            raise InputError(f"{shown(source.folder)} holds no steps. {remedy}")
        warn([f"Only some episodes have their steps stored: a sample, and the worst. {remedy}"])

    if steps and (stepless := sum(block.filter(steps=0).height for block in source.scan(["steps"]))):
        warn([f"There is no row for {counted(stepless, 'episode')} that ended before the first step."])

    def pages() -> Iterator[pl.DataFrame]:
        return step_pages(source, span) if steps else episode_pages(source, span)

    if not isinstance(file, str | Path):
        write_rows(pages, format, file)
        return
    assert path is not None
    with drafting(source.outside(path)) as draft, draft.open("wb") as target:
        write_rows(pages, format, target)


def init(folder: str | Path = ".", *, overwrite: bool = False) -> list[Path]:
    """Write a starter study and its controller, and return their paths."""
    targets = [user_path(folder) / name for name in ("study.toml", "controller.py")]
    if (taken := [path for path in targets if path.exists()]) and not overwrite:
        raise InputError(
            f"there is already {listing(map(shown, taken))}. Name another folder, or replace with --overwrite."
        )
    try:
        targets[0].parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritten(f"to {folder}", error, "Name another folder") from None
    with ExitStack() as drafts:  # neither takes its place until both are whole
        for target in targets:
            shutil.copyfile(_STARTER / target.name, drafts.enter_context(drafting(target)))
    return targets

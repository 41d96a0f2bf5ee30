"""What the public functions do with the arguments that they share."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from situated.core.component import Component, parse
from situated.core.errors import InputError
from situated.core.fields import numeric
from situated.core.interrupts import raise_if_interrupted
from situated.core.limits import MOST_WORKERS
from situated.core.paths import resolve_user_path
from situated.core.writing import writing_scratch
from situated.engine.plan.plan import Plan
from situated.evidence.reader import Evidence
from situated.executors.automatic import Automatic
from situated.executors.base import Executor, InProcess
from situated.executors.cluster import Cluster, connected
from situated.executors.process import Crew
from situated.executors.workers import Workers
from situated.reporting.progress import progress_bar
from situated.runs.running import RunOptions
from situated.study.declaration import Declaration
from situated.study.model import Study, declaration_of
from situated.study.values import to_plain

_DEFAULT_TIME_LIMIT = 60.0
"""The seconds that one step may take in a worker."""

_temporary_evidence: weakref.WeakSet[Evidence] = weakref.WeakSet()


def resolve_study(study: Study | str | Path, changes: Mapping[str, Any] | None = None) -> Declaration:
    """Give the declaration of a `study` argument, with the changes of a `set` argument."""
    if isinstance(study, str | Path):
        return declaration_of(Study.load(study, changes))
    if not isinstance(study, Study):
        raise InputError(f"got a {type(study).__name__} for a study. Pass a Study, a file's path or a bundled name.")
    if changes:
        study = study.with_changes(changes)
    return declaration_of(study)


@contextmanager
def evidence_folder(folder: str | Path | None) -> Iterator[tuple[Path, Callable[[Evidence], object]]]:
    """Give the folder that a `folder` argument names, or a temporary one if it is None.

    Yields:
        The folder, and a function to call with the evidence that has been written there. A temporary folder then
        lasts as long as that object does. It is also removed if the block raises.
    """
    if folder is not None:
        yield resolve_user_path(folder), lambda evidence: None
        return
    with writing_scratch():
        temporary_folder = Path(tempfile.mkdtemp(prefix="situated-"))

    def remove_with(evidence: Evidence) -> None:
        _temporary_evidence.add(evidence)
        weakref.finalize(evidence, shutil.rmtree, temporary_folder, ignore_errors=True)

    try:
        yield temporary_folder, remove_with
    except BaseException:
        shutil.rmtree(temporary_folder, ignore_errors=True)
        raise


def is_temporary(evidence: Evidence) -> bool:
    """Tell whether some evidence is in a temporary folder of `evidence_folder`."""
    return evidence in _temporary_evidence


class _Processes(Component):
    """The arguments `workers` and `time_limit`, once validated."""

    workers: Annotated[int, numeric(whole=True, least=0, most=MOST_WORKERS)] | None
    time_limit: Annotated[float, numeric(least=0.5, infinite=True)] | None


@contextmanager
def run_options(workers: int | None, cluster: Any, time_limit: float | None, overwrite: bool) -> Iterator[RunOptions]:
    """Give the options for a run. Its progress bar, its workers and its link to a cluster last as long as the block.

    Args:
        workers: How many worker processes to use, 0 for none, or None to leave it to the run.
        cluster: The address of a Dask scheduler, a client, or None.
        time_limit: The seconds that one step may take. Only a worker can be stopped, so a limit starts at least one.
        overwrite: Whether to replace what the folder holds.
    """
    processes = parse(_Processes, to_plain({"workers": workers, "time_limit": time_limit}), "")
    if cluster is not None and processes.workers is not None:
        raise InputError("give workers or a cluster, and not both.")
    if processes.time_limit and processes.workers == 0:
        raise InputError("a time limit needs a worker to stop. Give at least one.")

    with ExitStack() as cleanup:
        show_progress = cleanup.enter_context(progress_bar())
        client = None
        if cluster is not None:
            client = cleanup.enter_context(connected(cluster))
        crew = cleanup.enter_context(Crew())

        def watch_progress(done: float, planned: int, what: str = "") -> None:
            raise_if_interrupted()
            show_progress(done, planned, what)

        yield RunOptions(overwrite, watch_progress, _choose_executor(processes, client, crew))


def _choose_executor(processes: _Processes, client: Any, crew: Crew) -> Callable[[Plan], Executor]:
    """Give the function that makes the executor for a plan. The `client` is Dask's, or None without a cluster."""
    time_limit = processes.time_limit or _DEFAULT_TIME_LIMIT
    if client is not None:
        return lambda plan: Cluster(plan, client, time_limit, crew)
    if processes.workers or processes.time_limit:
        count = processes.workers or 1
        return lambda plan: Workers(plan, count, time_limit, crew)
    if processes.workers == 0:
        return InProcess
    return partial(Automatic, crew=crew)

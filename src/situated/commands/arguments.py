"""What the public functions do with the arguments that they share."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
from situated.evidence.reader import Evidence
from situated.executors.automatic import Automatic
from situated.executors.base import InProcess
from situated.executors.cluster import Cluster, connected
from situated.executors.process import Crew
from situated.executors.workers import Workers
from situated.reporting.progress import progress_bar
from situated.runs.running import RunOptions
from situated.study.declaration import Declaration
from situated.study.model import Study, declaration_of
from situated.study.values import to_plain

_TIME_LIMIT = 60.0
TEMPORARY: weakref.WeakSet[Evidence] = weakref.WeakSet()


def declared_study(study: Study | str | Path, changes: Mapping[str, Any] | None = None) -> Declaration:
    if isinstance(study, Study):
        return declaration_of(study.with_changes(changes) if changes else study)
    if not isinstance(study, str | Path):
        raise InputError(f"got a {type(study).__name__} for a study. Pass a Study, a file's path or a bundled name.")
    return declaration_of(Study.load(study, changes))


@contextmanager
def place_for(folder: str | Path | None) -> Iterator[tuple[Path, Callable[[Evidence], object]]]:
    """The folder, or a temporary one, and a function that makes a temporary one last as long as its evidence."""
    if folder is not None:
        yield resolve_user_path(folder), lambda evidence: None
        return
    with writing_scratch():
        place = Path(tempfile.mkdtemp(prefix="situated-"))

    def tie(evidence: Evidence) -> None:
        TEMPORARY.add(evidence)
        weakref.finalize(evidence, shutil.rmtree, place, ignore_errors=True)

    try:
        yield place, tie
    except BaseException:
        shutil.rmtree(place, ignore_errors=True)
        raise


class _Processes(Component):
    workers: Annotated[int, numeric(whole=True, least=0, most=MOST_WORKERS)] | None
    time_limit: Annotated[float, numeric(least=0.5, infinite=True)] | None


@contextmanager
def run_options(workers: int | None, cluster: Any, time_limit: float | None, overwrite: bool) -> Iterator[RunOptions]:
    """A time limit needs a worker to stop, so it brings one."""
    asked = parse(_Processes, to_plain({"workers": workers, "time_limit": time_limit}), "")
    if cluster is not None and asked.workers is not None:
        raise InputError("give workers or a cluster, and not both.")
    if asked.time_limit and asked.workers == 0:
        raise InputError("a time limit needs a worker to stop. Give at least one.")
    limit = asked.time_limit or _TIME_LIMIT
    with progress_bar() as show_progress:

        def watcher(done: float, planned: int, what: str = "") -> None:
            raise_if_interrupted()
            show_progress(done, planned, what)

        if cluster is not None:
            with connected(cluster) as client, Crew() as crew:
                yield RunOptions(overwrite, watcher, lambda plan: Cluster(plan, client, limit, crew))
        elif asked.workers or asked.time_limit:
            with Crew() as crew:
                yield RunOptions(overwrite, watcher, lambda plan: Workers(plan, asked.workers or 1, limit, crew))
        else:
            with Crew() as crew:
                yield RunOptions(overwrite, watcher, InProcess if asked.workers == 0 else partial(Automatic, crew=crew))

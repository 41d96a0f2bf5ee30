"""Jobs on a Dask cluster. The checks before and after a run stay on this machine, which alone has the evidence."""

import math
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, Queue
from typing import Any

from situated.core.errors import InputError, format_list, needs_extra
from situated.core.notices import send_warning
from situated.engine.plan.plan import Plan
from situated.engine.runner import Records
from situated.evidence.origin import describe_environment, list_environment_differences
from situated.executors.base import Executor, InProcess, Job, Progress, WorkerLost
from situated.executors.cluster_worker import Order, fulfil, release
from situated.executors.process import Crew
from situated.executors.shipping import StudyBundle
from situated.executors.workers import Pool, Task, Workers
from situated.usercode.faults import describe_error

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_COUNTS = 2
_SECONDS_BETWEEN_POLLS = 0.02
_SIMULATORS = {"gymnasium": ("gymnasium", "mujoco"), "mujoco": ("mujoco",)}
"""By kind of world, the libraries whose version may decide its physics."""
_RESUME = "What was committed is kept: repeat the command to go on"


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """Give a Dask client for a `with` block. `cluster` is a client already, or an address to connect to."""
    with needs_extra("dask", "distributed"):
        from distributed import Client

    if isinstance(cluster, Client):
        yield cluster
        return
    if not isinstance(cluster, str) or not cluster.strip():
        raise InputError("cluster must be a Dask scheduler's address, such as tcp://HOST:8786, or a Client.")
    opened: Queue[Any] = Queue()

    def open_client() -> None:
        try:
            opened.put(Client(cluster, timeout=_SECONDS_TO_CONNECT, set_as_default=False))
        except Exception as error:
            opened.put(describe_error(error))

    threading.Thread(target=open_client, daemon=True).start()  # Dask waits for ever on a port that only listens.
    try:
        client = opened.get(timeout=_SECONDS_TO_CONNECT + 2)
    except Empty:
        client = "it stayed silent"
    if isinstance(client, str):
        raise InputError(
            f"no Dask scheduler answered at {cluster} within {_SECONDS_TO_CONNECT} s ({client}). Check the address, "
            "and that it is running."
        )
    try:
        yield client
    finally:
        with suppress(Exception):
            client.close(timeout=3)


def _same(bundle: StudyBundle) -> StudyBundle:
    """Give the bundle back. As a task's result, and unlike scattered data, it outlives the worker that has it."""
    return bundle


def _check_simulators(plan: Plan, worker_libraries: dict[str, str]) -> None:
    """Refuse a worker with another version of the simulator. Arms would differ by that, and the manifest names one."""
    local_libraries = describe_environment()["libraries"]
    for name in _SIMULATORS.get(plan.study.world.kind, ()):
        worker_version = worker_libraries.get(name)
        local_version = local_libraries.get(name)
        if name in sys.modules and worker_version not in (None, local_version):
            raise InputError(
                f"a worker has {name} {worker_version}, and this machine {local_version}, so their physics may differ. "
                "Install the same on both."
            )


class Cluster(Pool):
    """Runs jobs through a Dask client. A `call` runs on this machine."""

    def __init__(self, plan: Plan, client: Any, time_limit: float, crew: Crew) -> None:
        super().__init__(plan)
        self._client = client
        self._time_limit = time_limit
        self._crew = crew
        self._run_id = ""
        self._bundled_files = 0
        self._local: Executor = InProcess(plan)
        self._task_of_future: dict[Any, Task] = {}
        self._bundle_future: Any = None
        self._thread_count = -1
        self._counted_at = -math.inf

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        # The user's code must not share a process with Dask's client. An arm that is added may be the first with any.
        has_code = any(group.runs_user_code for group in self.plan.groups)
        if has_code and not isinstance(self._local, Workers):
            self._local = Workers(self.plan, 1, self._time_limit, self._crew)
        return self._local.call(function, *arguments, **keywords)

    def _has_room(self) -> bool:
        """Say whether to submit another job: enough to keep every worker busy, but few enough to fit in memory."""
        if time.monotonic() > self._counted_at + _SECONDS_BETWEEN_COUNTS:
            thread_count = sum(self._client.nthreads().values())
            if thread_count == 0 and self._thread_count != 0:
                send_warning("The cluster has no workers. Waiting for some to join.", at_once=True)
            self._thread_count = thread_count
            self._counted_at = time.monotonic()
        return len(self._task_of_future) < 2 * self._thread_count + 2

    def _hand_out(self, task: Task) -> None:
        named_files = len(self.plan.code.named_files)
        if self._bundle_future is None or named_files > self._bundled_files:  # An arm that is added may name a file.
            self._run_id = uuid.uuid4().hex
            self._bundled_files = named_files
            bundle = StudyBundle.of(self.plan)
            with warnings.catch_warnings(action="ignore"):  # Dask warns of the bundle's size.
                self._bundle_future = self._client.submit(partial(_same, bundle), key=f"situated-study-{self._run_id}")
        if not self._crew.is_on_cluster:
            self._crew.is_on_cluster = True
            self._crew.callback(_release_crew, self._client, self._crew.name)
        version = describe_environment()["libraries"]["situated"]
        order = Order(self._crew.name, self._run_id, version, self._known, task.piece.address, self._time_limit)
        future = self._client.submit(partial(fulfil, order=order), self._bundle_future, pure=False)
        self._task_of_future[future] = task

    def _collect(self) -> Iterator[tuple[Task, Records | WorkerLost]]:
        if self._client.status != "running":
            raise ConnectionError("its connection has closed")
        finished = [future for future in self._task_of_future if future.done()]
        if not finished:
            time.sleep(_SECONDS_BETWEEN_POLLS)
        for future in finished:
            answer, worker_environment = future.result()
            _check_simulators(self.plan, worker_environment["libraries"])
            if mismatches := list_environment_differences(worker_environment):
                warning = f"A worker differs from this machine, so last bits may differ too: {format_list(mismatches)}."
                if warning not in self.warnings:
                    self.warnings.append(warning)
            outcome = answer if isinstance(answer, WorkerLost) else self._unwrap(answer)
            yield self._task_of_future.pop(future), outcome

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        with _explaining_failures():
            yield from super().run(jobs, progress)

    def close(self) -> None:
        self._local.close()
        self._task_of_future.clear()


def _release_crew(client: Any, crew: str) -> None:
    """Ask the cluster's workers to stop the processes that they keep for a crew, if they can still be reached."""
    if client.status == "running":
        with suppress(Exception):
            client.run(release, crew, on_error="ignore", callback_timeout=5)


@contextmanager
def _explaining_failures() -> Iterator[None]:
    """Turn any failure on the cluster into an `InputError` that says what to do."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        yield
    except InputError as error:
        raise InputError(f"on the cluster, {error}") from None
    except KilledWorker:
        raise InputError(f"several workers died on the same episodes, perhaps for lack of memory. {_RESUME}.") from None
    except (CancelledError, OSError) as error:
        raise InputError(f"the cluster was lost ({describe_error(error)}). {_RESUME}.") from None
    except Exception as error:
        raise InputError(
            f"the cluster could not run the study: {describe_error(error)}. Its scheduler and workers need situated, "
            f"and the versions of Python and Dask that this machine has. {_RESUME}."
        ) from None

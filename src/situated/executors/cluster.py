"""Jobs on a Dask cluster. The trial and the last checks stay on this machine, which alone has the evidence."""

import logging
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

from situated.core.errors import InputError, listing, needs_extra
from situated.engine.plan.plan import Plan
from situated.engine.runner import Records
from situated.evidence.origin import differences, environment
from situated.executors.base import InProcess, Job, Lost, Progress
from situated.executors.cluster_worker import Order, fulfil, release
from situated.executors.process import Crew
from situated.executors.shipping import StudyBundle
from situated.executors.workers import Pool, Workers
from situated.usercode.faults import describe

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_COUNTS = 2
_SIMULATORS = {"gymnasium": ("gymnasium", "mujoco"), "mujoco": ("mujoco",)}
"""By kind of world, the libraries whose version may decide its physics."""
_RESUME = "What was committed is kept: repeat the command to go on"

log = logging.getLogger("situated")


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """The client that was given, or one of our own for an address."""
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
            opened.put(describe(error))

    threading.Thread(target=open_client, daemon=True).start()  # Dask waits for ever on a port that only listens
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
    return bundle


def _check_simulators(plan: Plan, there: dict[str, Any]) -> None:
    """Arms that ran on two versions of a simulator would differ by that, and the manifest would name only one."""
    ours = environment()["libraries"]
    for name in filter(sys.modules.__contains__, _SIMULATORS.get(plan.study.world.kind, ())):
        if (theirs := there["libraries"].get(name)) not in (None, ours.get(name)):
            raise InputError(
                f"a worker has {name} {theirs}, and this machine {ours.get(name)}, so their physics may differ. "
                "Install the same on both."
            )


class Cluster(Pool):
    def __init__(self, plan: Plan, client: Any, time_limit: float, crew: Crew) -> None:
        super().__init__(plan)
        self._client, self._run, self._time_limit, self._crew = client, uuid.uuid4().hex, time_limit, crew
        # The user's code must not share a process with Dask's client.
        has_code = any(group.runs_user_code for group in plan.groups)
        self._here = Workers(plan, 1, time_limit, crew) if has_code else InProcess(plan)
        self._flying: dict[Any, Any] = {}
        self._parcel: Any = None
        self._threads, self._counted = -1, -math.inf

    def call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        return self._here.call(function, *arguments, **keywords)

    def _has_room(self) -> bool:
        """Enough jobs are out to keep every worker busy, and few enough that their records fit in memory."""
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:
            threads = sum(self._client.nthreads().values())
            if not threads and self._threads:
                log.warning("The cluster has no workers. Waiting for some to join.", extra={"at_once": True})
            self._threads, self._counted = threads, time.monotonic()
        return len(self._flying) < 2 * self._threads + 2

    def _hand_out(self, task: Any, job: Job) -> None:
        if self._parcel is None:
            bundle = StudyBundle.of(self.plan)
            with warnings.catch_warnings(action="ignore"):  # of its size. As a task, it outlives the worker that has it
                self._parcel = self._client.submit(partial(_same, bundle), key=f"situated-study-{self._run}")
        if not self._crew.is_abroad:
            self._crew.is_abroad = True
            self._crew.callback(_release, self._client, self._crew.name)
        version = environment()["libraries"]["situated"]
        order = Order(self._crew.name, self._run, version, self._known, job.address, self._time_limit)
        self._flying[self._client.submit(partial(fulfil, order=order), self._parcel, pure=False)] = task

    def _finished(self) -> Iterator[tuple[Any, Any]]:
        if self._client.status != "running":
            raise ConnectionError("its connection has closed")
        if not (done := [future for future in self._flying if future.done()]):
            time.sleep(0.02)
        for future in done:
            answer, there = future.result()
            _check_simulators(self.plan, there)
            if found := differences(there):
                warning = f"A worker differs from this machine, so last bits may differ too: {listing(found)}."
                self.warnings += [] if warning in self.warnings else [warning]
            yield self._flying.pop(future), answer if isinstance(answer, Lost) else self._taken_in(answer)

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        with _explained():
            yield from super().run(jobs, progress)

    def close(self) -> None:
        self._here.close()
        self._flying.clear()


def _release(client: Any, crew: str) -> None:
    if client.status == "running":
        with suppress(Exception):
            client.run(release, crew, on_error="ignore", callback_timeout=5)


@contextmanager
def _explained() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        yield
    except InputError as error:
        raise InputError(f"on the cluster, {error}") from None
    except KilledWorker:
        raise InputError(f"several workers died on the same episodes, perhaps for lack of memory. {_RESUME}.") from None
    except (CancelledError, OSError) as error:
        raise InputError(f"the cluster was lost ({describe(error)}). {_RESUME}.") from None
    except Exception as error:
        raise InputError(
            f"the cluster could not run the study: {describe(error)}. Its scheduler and workers need situated, and "
            f"the versions of Python and Dask that this machine has. {_RESUME}."
        ) from None

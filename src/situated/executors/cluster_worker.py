"""What runs on a Dask worker.

It hands each job to a process of its own, since Dask's threads draw from the same global generators as the user's code.

A crew stands for one command: the child processes that are started for it are reused until it releases them.
"""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from situated.core.errors import InputError
from situated.evidence.origin import Environment, describe_environment
from situated.executors.base import JobAddress, WorkerLost
from situated.executors.messages import Answer, Known
from situated.executors.process import Process
from situated.executors.shipping import StudyBundle, pickle_for_workers
from situated.executors.workers import SECONDS_BETWEEN_POLLS


class Order(NamedTuple):
    """A job for a Dask worker, with the ids of its command's crew and its run, and the sender's release of situated."""

    crew: str
    run: str
    release: str
    known: Known
    address: JobAddress
    time_limit: float


class _Child:
    """A command's files, and a process that has planned its latest run."""

    def __init__(self, order: Order) -> None:
        self.crew = order.crew
        self._folder = TemporaryDirectory(prefix="situated-", ignore_cleanup_errors=True)
        self.process = Process(order.time_limit)
        self._run = ""
        self._opener = b""

    def send(self, bundle: StudyBundle, order: Order) -> None:
        if order.run != self._run:
            self._opener = pickle_for_workers(bundle.unpack(Path(self._folder.name)))
            self._run = order.run
        self.process.send(self._opener, order.known, order.address)

    def stop(self) -> None:
        self.process.stop()
        self._folder.cleanup()


_lock = threading.Lock()
_idle: list[_Child] = []


def _take_idle_child(crew: str | None) -> _Child | None:
    """Take an idle child of that crew, or of any crew if it is None."""
    with _lock:
        for child in _idle:
            if crew in (None, child.crew):
                _idle.remove(child)
                return child
    return None


def fulfil(bundle: StudyBundle, order: Order) -> tuple[Answer | WorkerLost, Environment]:
    """Run a job, and give its answer or how it was lost, with a description of this machine."""
    version = describe_environment()["libraries"]["situated"]
    if version != order.release:
        raise InputError(f"it has situated {version}, and this machine {order.release}. Install the same on both.")
    child = _take_idle_child(order.crew)
    if child is None:
        if child_of_other_crew := _take_idle_child(None):
            child_of_other_crew.stop()
        child = _Child(order)
    try:
        child.send(bundle, order)
        while not (answer := child.process.poll()):
            child.process.pipe.poll(SECONDS_BETWEEN_POLLS)
    except BaseException as error:
        child.stop()
        if isinstance(error, WorkerLost):
            return error, describe_environment()
        raise
    with _lock:
        _idle.append(child)
    return answer, describe_environment()


def release(crew: str) -> None:
    """Stop the idle processes that this worker keeps for a crew."""
    while child := _take_idle_child(crew):
        child.stop()

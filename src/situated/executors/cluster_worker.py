"""What runs on a Dask worker.

It hands each job to a process of its own, since Dask's threads draw from the same global generators as the user's code.
"""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from situated.core.errors import InputError
from situated.evidence.origin import environment
from situated.executors.base import Lost
from situated.executors.process import Answer, Known, Process
from situated.executors.shipping import StudyBundle, pickled


class Order(NamedTuple):
    crew: str
    run: str
    release: str
    known: Known
    address: tuple[Any, ...]
    time_limit: float


class _Child:
    """A command's files, and a process that has planned its latest run."""

    def __init__(self, order: Order) -> None:
        self.crew, self._folder = order.crew, TemporaryDirectory(prefix="situated-", ignore_cleanup_errors=True)
        self.process, self._run, self._opener = Process(order.time_limit), "", b""

    def send(self, bundle: StudyBundle, order: Order) -> None:
        if order.run != self._run:
            self._run, self._opener = order.run, pickled(bundle.unpack(Path(self._folder.name)))
        self.process.send(self._opener, order.known, None, order.address)

    def leave(self) -> None:
        self.process.stop()
        self._folder.cleanup()


_lock = threading.Lock()
_idle: list[_Child] = []


def _idle_one(crew: str | None) -> _Child | None:
    with _lock:
        child = next((worker for worker in _idle if crew in (None, worker.crew)), None)
        if child:
            _idle.remove(child)
        return child


def fulfil(bundle: StudyBundle, order: Order) -> tuple[Answer | Lost, dict[str, Any]]:
    """The job's answer, and where it was made."""
    if (own := environment()["libraries"]["situated"]) != order.release:
        raise InputError(f"it has situated {own}, and this machine {order.release}. Install the same on both.")
    if not (child := _idle_one(order.crew)):
        if stranger := _idle_one(None):
            stranger.leave()
        child = _Child(order)
    try:
        child.send(bundle, order)
        while not (answer := child.process.poll()):
            child.process.pipe.poll(0.2)
    except BaseException as error:
        child.leave()
        if isinstance(error, Lost):
            return error, environment()
        raise
    with _lock:
        _idle.append(child)
    return answer, environment()


def release(crew: str) -> None:
    while child := _idle_one(crew):
        child.leave()

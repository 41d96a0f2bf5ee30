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
    run: str
    release: str
    known: Known
    address: tuple[Any, ...]
    time_limit: float


class _Child:
    """A run's files, and a process that has planned it."""

    def __init__(self, bundle: StudyBundle, order: Order) -> None:
        self.run, self._folder = order.run, TemporaryDirectory(prefix="situated-", ignore_cleanup_errors=True)
        self.process = Process(pickled(bundle.unpack(Path(self._folder.name))), order.time_limit)

    def leave(self) -> None:
        self.process.stop()
        self._folder.cleanup()


_lock = threading.Lock()
_idle: list[_Child] = []


def _idle_one(run: str | None) -> _Child | None:
    with _lock:
        child = next((worker for worker in _idle if run in (None, worker.run)), None)
        if child:
            _idle.remove(child)
        return child


def fulfil(bundle: StudyBundle, order: Order) -> tuple[Answer | Lost, dict[str, Any]]:
    """The job's answer, and where it was made."""
    if (own := environment()["libraries"]["situated"]) != order.release:
        raise InputError(f"it has situated {own}, and this machine {order.release}. Install the same on both.")
    if not (child := _idle_one(order.run)):
        if stranger := _idle_one(None):
            stranger.leave()
        child = _Child(bundle, order)
    try:
        child.process.send(order.known, None, order.address)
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


def release(run: str) -> None:
    while child := _idle_one(run):
        child.leave()

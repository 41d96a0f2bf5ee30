"""What runs inside a worker process: the study is planned again there, and jobs are done as they come."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from situated.core.errors import InputError
from situated.engine.loop.batch import Hooks
from situated.executors.base import WorkerPlan

_SECONDS_BETWEEN_BEATS = 0.1


class _Pulse:
    """Tells the owner that the loop is still turning. Compiling a kernel is no hang, however long it takes."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._due, self.done = pipe, 0.0, 0.0
        self.is_planned = False
        """Until then no time limit holds, so there is nothing to tell."""

    def watch_compiling(self) -> None:
        from numba.core import event

        methods = {"on_start": lambda *_: self._tell("busy", None), "on_end": lambda *_: self._tell("beat", self.done)}
        event.register("numba:compiler_lock", type("Compiling", (event.Listener,), methods)())

    def _tell(self, kind: str, done: float | None) -> None:
        if self.is_planned:
            self._pipe.send((kind, done))

    def beat(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _SECONDS_BETWEEN_BEATS
            self._pipe.send(("beat", self.done))

    def progress(self, done: float) -> None:
        self.done = done


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve(pipe: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the owner decides what Ctrl-C means
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    with suppress(EOFError, BrokenPipeError), may_have_children():
        try:
            with ExitStack() as planned:
                _answer(pipe, planned)
        except InputError as error:
            pipe.send(("refused", str(error)))


def _answer(pipe: Connection, planned: ExitStack) -> None:
    pulse = _Pulse(pipe)
    pulse.watch_compiling()
    while True:
        opener, order = cloudpickle.loads(pipe.recv_bytes())
        if opener:
            pulse.is_planned = False
            planned.close()
            plan = planned.enter_context(cloudpickle.loads(opener)(Hooks(on_step=pulse.beat)))
            worker_plan, pulse.is_planned = WorkerPlan(plan), True
        function: Callable[..., Any] | None
        function, arguments, (plan.repeatability, plan.seeds) = cloudpickle.loads(order)
        pulse.done = 0.0
        pipe.send(("beat", 0.0))
        try:
            answer = function(plan, *arguments) if function else worker_plan.job(*arguments, progress=pulse.progress)
        except KeyboardInterrupt:  # raised by the user's code itself
            pipe.send(("interrupted", None))
            return
        pipe.send(("done", (answer, plan.repeatability)))


@contextmanager
def may_have_children() -> Iterator[None]:
    """Python denies them to a daemon, such as a Dask worker, lest they be orphaned. Ours die with their parent."""
    own = multiprocessing.current_process()
    config, was_daemon = vars(own)["_config"], own.daemon
    config["daemon"] = False
    try:
        yield
    finally:
        config["daemon"] = was_daemon

"""What runs inside a worker process: the study is planned again there, and jobs are done as they come."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from situated.core.errors import InputError
from situated.engine.loop import step as loop
from situated.executors.base import WorkerPlan
from situated.executors.process import may_have_children

_SECONDS_BETWEEN_BEATS = 0.1


class _Pulse:
    """Tells the owner that the loop is still turning. Compiling a kernel is no hang, however long it takes."""

    def __init__(self, pipe: Connection) -> None:
        from numba.core import event

        self._pipe, self._due, self.done = pipe, 0.0, 0.0
        methods = {
            "on_start": lambda *_: pipe.send(("busy", None)),
            "on_end": lambda *_: pipe.send(("beat", self.done)),
        }
        event.register("numba:compiler_lock", type("Compiling", (event.Listener,), methods)())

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


def serve(pipe: Connection, opener: bytes, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the owner decides what Ctrl-C means
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    with suppress(EOFError, BrokenPipeError), may_have_children():
        try:
            with cloudpickle.loads(opener)() as plan:
                _answer(pipe, WorkerPlan(plan))
        except InputError as error:
            pipe.send(("refused", str(error)))


def _answer(pipe: Connection, worker_plan: WorkerPlan) -> None:
    pulse, plan = _Pulse(pipe), worker_plan.plan
    loop.pulse = pulse.beat
    while True:
        function: Callable[..., Any] | None
        function, arguments, (plan.repeatability, plan.seeds) = cloudpickle.loads(pipe.recv_bytes())
        pulse.done = 0.0
        pipe.send(("beat", 0.0))
        try:
            answer = function(plan, *arguments) if function else worker_plan.job(*arguments, progress=pulse.progress)
        except KeyboardInterrupt:  # raised by the user's code itself
            pipe.send(("interrupted", None))
            return
        pipe.send(("done", (answer, plan.repeatability)))

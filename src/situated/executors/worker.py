"""What runs inside a worker process: the study is planned again there, and requests are met as they come.

The owner is the process that started the worker. An opener is a pickled function that gives the worker its plan.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection

import cloudpickle

from situated.core.errors import InputError
from situated.engine.loop.batch import Hooks
from situated.engine.plan.growth import add_arms
from situated.executors.base import WorkerPlan
from situated.executors.messages import Answer, Report, Request

_SECONDS_BETWEEN_BEATS = 0.1
_SECONDS_BETWEEN_PARENT_CHECKS = 1


class _Heartbeat:
    """Tells the owner that the loop is still turning, and how far it has got.

    Attributes:
        is_planned: Whether the worker has its plan. Until then no time limit holds, so there is nothing to tell.
    """

    def __init__(self, pipe: Connection) -> None:
        self.is_planned = False
        self._pipe = pipe
        self._next_beat_time = 0.0
        self._done = 0.0

    def watch_compiling(self) -> None:
        """Report each Numba compilation, which is no hang, however long it takes."""
        from numba.core import event

        methods = {
            "on_start": lambda *_: self._send_if_planned(Report("busy")),
            "on_end": lambda *_: self._send_if_planned(Report("beat", self._done)),
        }
        listener_class = type("CompilingListener", (event.Listener,), methods)
        event.register("numba:compiler_lock", listener_class())

    def _send_if_planned(self, report: Report) -> None:
        if self.is_planned:
            self._pipe.send(report)

    def begin_request(self) -> None:
        """Say that a request has begun, which starts the owner's time limit."""
        self._done = 0.0
        self._pipe.send(Report("beat", self._done))

    def beat(self) -> None:
        """Send a beat, unless one has just been sent. It is called on every step."""
        if time.monotonic() >= self._next_beat_time:
            self._next_beat_time = time.monotonic() + _SECONDS_BETWEEN_BEATS
            self._pipe.send(Report("beat", self._done))

    def note_progress(self, done: float) -> None:
        self._done = done


def serve(pipe: Connection, parent: int) -> None:
    """Be a worker of the process whose id is `parent`, until that closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The owner decides what Ctrl-C means.
    threading.Thread(target=_die_with_parent, args=[parent], daemon=True).start()
    with suppress(EOFError, BrokenPipeError), may_have_children():
        try:
            with ExitStack() as plan_context:
                _meet_requests(pipe, plan_context)
        except InputError as error:
            pipe.send(Report("refused", str(error)))


def _die_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_PARENT_CHECKS)
    os._exit(1)


def _meet_requests(pipe: Connection, plan_context: ExitStack) -> None:
    """Meet one request after another. The first comes with an opener, as does each that needs another plan."""
    heartbeat = _Heartbeat(pipe)
    heartbeat.watch_compiling()
    while True:
        pickled_opener, pickled_request = cloudpickle.loads(pipe.recv_bytes())
        if pickled_opener:
            heartbeat.is_planned = False
            plan_context.close()
            open_plan = cloudpickle.loads(pickled_opener)
            plan = plan_context.enter_context(open_plan(Hooks(on_step=heartbeat.beat)))
            worker_plan = WorkerPlan(plan)

        request: Request = cloudpickle.loads(pickled_request)
        plan.repeatability = request.known.repeatability
        plan.seeds = request.known.seeds
        heartbeat.is_planned = False  # A new arm may open a world, which has no time limit.
        add_arms(plan, request.known.added_arms)
        heartbeat.is_planned = True
        heartbeat.begin_request()
        try:
            if callable(request.work):
                value = request.work(plan)
            else:
                value = worker_plan.run(request.work, heartbeat.note_progress)
        except KeyboardInterrupt:  # The user's code itself has raised it.
            pipe.send(Report("interrupted"))
            return
        pipe.send(Report("done", Answer(value, plan.repeatability)))


@contextmanager
def may_have_children() -> Iterator[None]:
    """Let this process start others during the block.

    Python denies that to a daemon, such as a Dask worker, lest its children be orphaned. Ours die with their parent.
    """
    process = multiprocessing.current_process()
    config = vars(process)["_config"]
    was_daemon = process.daemon
    config["daemon"] = False
    try:
        yield
    finally:
        config["daemon"] = was_daemon

"""One worker process as its owner sees it, and the crew of them that a command keeps.

The owner is the process that runs the command and starts the workers.
"""

import os
import signal
import threading
import time
import uuid
from contextlib import ExitStack, suppress

from situated.core.errors import InputError
from situated.evidence.format import LOST_WORKER_REASON
from situated.executors.base import WorkerLost
from situated.executors.messages import Answer, Known, Report, Request, Work
from situated.executors.worker import may_have_children, serve

_SECONDS_TO_START = 600.0
"""How long a worker may take to plan the study, or to compile a Numba function."""
_SECONDS_TO_EXIT = 5
"""How long to wait for the exit status of a worker whose pipe has closed."""
_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""A worker's environment variables, where the user has not set them."""
_SIGNAL_OF_EXIT_CODE = {-number: number.name for number in signal.Signals}

_start_lock = threading.Lock()


class Process:
    """Starts a worker process, sends it one request at a time, and notices if it hangs or dies.

    Args:
        time_limit: The seconds that one step may take.

    Attributes:
        pipe: The owner's end of the pipe, which is ready when `poll` has something to read.
        done: How many episodes' worth of the current request is done.
    """

    def __init__(self, time_limit: float) -> None:
        from loky.backend import get_context

        context = get_context("loky")
        self.pipe, worker_end = context.Pipe()
        # It is a daemon, or its owner would wait for it before exiting.
        self._process = context.Process(
            target=serve, args=(worker_end, os.getpid()), env=_ONE_THREAD | dict(os.environ), daemon=True
        )
        with _start_lock, may_have_children():
            self._process.start()
        worker_end.close()

        self.done = 0.0
        self._time_limit = time_limit
        self._deadline = 0.0
        self._opener = b""
        self._has_plan = False

    def send(self, opener: bytes, known: Known, work: Work) -> None:
        """Ask for some work. The pickled `opener` gives the worker its plan, and is sent only when it is new."""
        import cloudpickle

        new_opener = None
        if opener is not self._opener:
            new_opener = opener
            self._opener = opener
            self._has_plan = False
        self.done = 0.0
        self._allow(max(_SECONDS_TO_START, self._time_limit))
        # The request is pickled by itself, so that the worker can open the plan before it unpickles that.
        with suppress(OSError):  # It has died, which `poll` will find.
            request = cloudpickle.dumps(Request(work, known))
            self.pipe.send_bytes(cloudpickle.dumps((new_opener, request)))

    def poll(self) -> Answer | None:
        """Read the worker's reports, and give its answer if that has come.

        Raises:
            WorkerLost: If no answer will come, because the worker has hung or died.
            InputError: If the worker cannot run the study.
        """
        try:
            while self.pipe.poll():
                if answer := self._take_in(self.pipe.recv()):
                    return answer
        except (EOFError, OSError):
            raise self._explain_death() from None
        if time.monotonic() > self._deadline:
            raise WorkerLost(f"{LOST_WORKER_REASON} was stopped, since one step took more than {self._time_limit:g} s")
        return None

    def _take_in(self, report: Report) -> Answer | None:
        """Act on one report. Give the worker's answer if the report holds it, and otherwise None."""
        if report.kind == "done":
            answer: Answer = report.content
            return answer
        if report.kind == "refused":
            raise InputError(f"in a worker, {report.content}")
        if report.kind == "interrupted":
            raise KeyboardInterrupt
        if report.kind == "busy":
            self._allow(max(_SECONDS_TO_START, self._time_limit))
            return None
        self._has_plan = True
        if report.content:
            self.done = report.content
        self._allow(self._time_limit)
        return None

    def _allow(self, seconds: float) -> None:
        """Give the worker this many seconds to report again."""
        self._deadline = time.monotonic() + seconds

    def _explain_death(self) -> Exception:
        """Make the error for a worker whose pipe has closed."""
        self._process.join(_SECONDS_TO_EXIT)
        exit_code = self._process.exitcode
        signal_name = _SIGNAL_OF_EXIT_CODE.get(exit_code)
        cause = f"exit status {exit_code}" if signal_name is None else signal_name
        if not self._has_plan and signal_name != "SIGKILL":
            return InputError(f"a worker could not load the study ({cause}). Leave workers out to see why.")
        return WorkerLost(f"{LOST_WORKER_REASON} died ({cause})", signal_name)

    def stop(self) -> None:
        """Kill the worker, and wait until it has gone."""
        if self._process.is_alive():
            os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))  # Windows has no SIGKILL.
        self._process.join()
        self.pipe.close()


class Crew(ExitStack):
    """The worker processes of one command. They are kept from one plan to the next, as between rounds.

    Attributes:
        name: What a cluster's workers know it by.
        idle: The local processes that wait for work. They are stopped when the crew is closed.
        is_trusted: Whether its workers have reproduced episodes of the owner's process, and so need no second check.
        is_on_cluster: Whether a cluster keeps processes for it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.name = uuid.uuid4().hex
        self.idle: list[Process] = []
        self.is_trusted = False
        self.is_on_cluster = False
        self.callback(self._stop_idle)

    def _stop_idle(self) -> None:
        while self.idle:
            self.idle.pop().stop()

"""One worker process, as its owner sees it."""

import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from situated.core.errors import InputError
from situated.evidence.format import LOST
from situated.evidence.repeatability import Repeatability
from situated.executors.base import Lost
from situated.executors.worker import may_have_children, serve

_SECONDS_TO_START = 600.0
_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_starting = threading.Lock()


class Known(NamedTuple):
    """What the owner has learnt since the plan was made."""

    repeatability: dict[str, Repeatability]
    seeds: Sequence[int]


class Answer(NamedTuple):
    value: Any
    repeatability: dict[str, Repeatability]


class Process:
    def __init__(self, time_limit: float) -> None:
        from loky.backend import get_context

        context = get_context("loky")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=serve, args=(theirs, os.getpid()), env=_ONE_THREAD | dict(os.environ), daemon=True
        )  # a daemon, or its owner would wait for it before exiting
        with _starting, may_have_children():
            self._process.start()
        theirs.close()
        self._time_limit, self._has_started, self.done, self.deadline = time_limit, False, 0.0, 0.0
        self._opener = b""

    def send(
        self, opener: bytes, known: Known, function: Callable[..., Any] | None, arguments: tuple[Any, ...]
    ) -> None:
        """The `opener` gives it its plan, and is sent only when it is new."""
        import cloudpickle

        is_new, self._opener = opener is not self._opener, opener
        self._has_started &= not is_new
        self.done, self.deadline = 0.0, time.monotonic() + max(_SECONDS_TO_START, self._time_limit)
        try:
            self.pipe.send_bytes(
                cloudpickle.dumps((opener if is_new else None, cloudpickle.dumps((function, arguments, known))))
            )
        except OSError:  # it has died, which `poll` will find
            return

    def poll(self) -> Answer | None:
        """Its answer, if that has come. Raises `Lost` if it never will."""
        try:
            while self.pipe.poll():
                kind, content = self.pipe.recv()
                if kind in ("refused", "interrupted"):
                    raise InputError(f"in a worker, {content}") if content else KeyboardInterrupt
                if kind == "done":
                    return Answer(*content)
                self._has_started |= kind == "beat"
                self.done = content or self.done
                self.deadline = time.monotonic() + max(self._time_limit, _SECONDS_TO_START * (kind == "busy"))
        except (EOFError, OSError):
            self._process.join(5)
            code = self._process.exitcode
            killer = {-known: known.name for known in signal.Signals}.get(code)
            how = killer or f"exit status {code}"
            if not self._has_started and killer != "SIGKILL":
                raise InputError(f"a worker could not load the study ({how}). Leave workers out to see why.") from None
            raise Lost(f"{LOST} died ({how})", killer) from None
        if time.monotonic() > self.deadline:
            raise Lost(f"{LOST} was stopped, since one step took more than {self._time_limit:g} s")
        return None

    def stop(self) -> None:
        if self._process.is_alive():
            os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._process.join()
        self.pipe.close()


class Crew(ExitStack):
    """The worker processes of one command. An experiment has a plan for each round, and they outlive those."""

    def __init__(self) -> None:
        super().__init__()
        self.name = uuid.uuid4().hex
        self.idle: list[Process] = []
        self.is_trusted = False
        """Whether its processes have been seen to repeat this one's episodes."""
        self.is_abroad = False
        """Whether a cluster keeps processes for it."""
        self.callback(self._dismiss)

    def _dismiss(self) -> None:
        while self.idle:
            self.idle.pop().stop()

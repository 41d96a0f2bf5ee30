"""Local worker processes. One that hangs or dies is replaced, and costs only the episodes that did it."""

import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import numpy as np

from situated.core.errors import InputError
from situated.core.usercode import USER_FAULTS, describe
from situated.engine.execution import Executor, Job, Lost, Progress
from situated.engine.plan import Plan
from situated.engine.runner import Records, joined
from situated.engine.tables import lost_rows
from situated.evidence.format import LOST

R = TypeVar("R")

_SECONDS_TO_START = 600.0
_PIECES, _FEW = 16, 256
_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def shipped(plan: Plan) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(plan.study.sources))
    except USER_FAULTS as error:
        raise InputError(
            f"the study's objects cannot be sent to workers: {describe(error)}. Name them in a file, or leave workers "
            "out."
        ) from error


class _Worker:
    def __init__(self, study: bytes, time_limit: float) -> None:
        from loky.backend import get_context

        from situated.engine.worker import serve

        context = get_context("loky")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=serve, args=(theirs, study, os.getpid()), env=_ONE_THREAD | dict(os.environ)
        )
        self._process.start()
        theirs.close()
        self._time_limit, self._has_started, self.done, self.deadline = time_limit, False, 0.0, 0.0

    def send(self, plan: Plan, function: Callable[..., Any] | None, arguments: tuple[Any, ...]) -> None:
        import cloudpickle

        self.done, self.deadline = 0.0, time.monotonic() + max(_SECONDS_TO_START, self._time_limit)
        try:
            self.pipe.send_bytes(cloudpickle.dumps((function, arguments, plan.habits, plan.seeds)))
        except OSError:  # it has died, which `poll` will find
            return

    def poll(self, plan: Plan) -> tuple[Any] | None:
        """Its answer, if that has come. Raises `Lost` if it never will."""
        try:
            while self.pipe.poll():
                kind, content = self.pipe.recv()
                if kind in ("refused", "interrupted"):
                    raise InputError(f"in a worker, {content}") if content else KeyboardInterrupt
                if kind == "done":
                    for name, habits in content[1].items():
                        plan.habits[name].learn(habits)
                    return (content[0],)
                self._has_started |= kind == "beat"
                self.done = content or self.done
                self.deadline = time.monotonic() + max(self._time_limit, _SECONDS_TO_START * (kind == "busy"))
        except (EOFError, OSError):
            self._process.join(5)
            code = self._process.exitcode
            how = signal.Signals(-code).name if code in [-each for each in signal.Signals] else f"exit status {code}"
            if not self._has_started and how != "SIGKILL":
                raise InputError(f"a worker could not load the study ({how}). Leave workers out to see why.") from None
            raise Lost(f"{LOST} died ({how})") from None
        if time.monotonic() > self.deadline:
            raise Lost(f"{LOST} was stopped, since one step took more than {self._time_limit:g} s")
        return None

    def stop(self) -> None:
        if self._process.is_alive():
            os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._process.join()
        self.pipe.close()


@dataclass(eq=False)
class _Whole:
    """A job, and the records of those of its pieces that are done, by their first place."""

    job: Job
    parts: dict[int, Records] = field(default_factory=dict)
    done: int = 0
    losses: int = 0


class Workers(Executor):
    def __init__(self, plan: Plan, count: int, time_limit: float) -> None:
        super().__init__(plan)
        self._count, self._start = count, partial(_Worker, shipped(plan), time_limit)
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, Any] = {}

    def _assign(self, task: Any, function: Callable[..., Any] | None, arguments: tuple[Any, ...]) -> None:
        worker = self._idle.pop(0) if self._idle else self._start()
        self._busy[worker] = task
        worker.send(self.plan, function, arguments)

    def _finished(self) -> Iterator[tuple[Any, Any]]:
        """Wait a little, and give each task that has ended with its answer, or with how it was lost."""
        pipes: list[Connection] = [worker.pipe for worker in self._busy]
        wait(pipes, timeout=0.2)
        for worker in list(self._busy):
            try:
                if answer := worker.poll(self.plan):
                    self._idle.insert(0, worker)
                    yield self._busy.pop(worker), answer[0]
            except Lost as loss:
                worker.stop()
                yield self._busy.pop(worker), loss

    def call(self, function: Callable[..., R], *arguments: Any, **keywords: Any) -> R:
        self._assign(None, partial(function, **keywords), arguments)
        while True:
            for _, answer in self._finished():
                if isinstance(answer, Lost):
                    raise answer
                return answer  # type: ignore[no-any-return]

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        waiting, done = deque((_Whole(job), job) for job in jobs), 0
        while waiting or self._busy:
            while waiting and len(self._busy) < self._count:
                _, piece = task = waiting.popleft()
                self._assign(task, None, (piece.chunk.block, piece.chunk.name, piece.places))
            for (whole, piece), answer in self._finished():
                if isinstance(answer, Lost) and (pieces := _retried(whole, piece, answer)):
                    waiting.extendleft((whole, each) for each in pieces[::-1])
                    continue
                first = 0 if piece.places is None else int(piece.places[0])
                whole.parts[first] = (
                    Records(*lost_rows(piece.batch(), str(answer))) if isinstance(answer, Lost) else answer
                )
                whole.done, done = whole.done + piece.size, done + piece.size
                if whole.done == whole.job.size:
                    yield whole.job, joined([whole.parts[place] for place in sorted(whole.parts)])
            if progress:
                progress(done + sum(worker.done for worker in self._busy))

    def close(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.stop()


def _retried(whole: _Whole, piece: Job, loss: Lost) -> list[Job]:
    """What to run in place of a lost piece. Nothing, once the fault is down to one episode."""
    whole.losses += 1
    if whole.losses == 1 and "SIGKILL" in str(loss):  # most likely from outside, and no episode's doing
        return [piece]
    places = np.arange(piece.size) if piece.places is None else piece.places
    count = len(places) if len(places) <= _FEW else _PIECES
    return [Job(piece.chunk, each) for each in np.array_split(places, count)] if count > 1 else []

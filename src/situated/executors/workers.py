"""Local worker processes. One that hangs or dies is replaced, and costs only the episodes that did it."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import numpy as np

from situated.engine.episode_table import lost_rows
from situated.engine.plan.plan import Plan
from situated.engine.runner import Records, joined
from situated.executors.base import Executor, Job, Lost, Progress
from situated.executors.process import Answer, Crew, Known, Process
from situated.executors.shipping import opener_here

R = TypeVar("R")

_PIECES, _FEW = 16, 256


@dataclass(eq=False)
class _Whole:
    """A job, and the records of those of its pieces that are done, by their first place."""

    job: Job
    parts: dict[int, Records] = field(default_factory=dict)
    done: int = 0
    losses: int = 0


class Pool(Executor):
    """Hands jobs out, and looks for the episodes at fault in one that is lost."""

    @abstractmethod
    def _has_room(self) -> bool: ...

    @abstractmethod
    def _hand_out(self, task: Any, job: Job) -> None: ...

    @abstractmethod
    def _finished(self) -> Iterator[tuple[Any, Any]]:
        """Wait a little, and give each task that has ended with its answer, or with how it was lost."""

    def _under_way(self) -> float:
        """How many episodes' worth of the jobs that are out is done."""
        return 0.0

    @property
    def _known(self) -> Known:
        return Known(self.plan.repeatability, self.plan.seeds)

    def _taken_in(self, answer: Answer) -> Any:
        self.plan.remember(answer.repeatability)
        return answer.value

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        waiting, done, total = deque((_Whole(job), job) for job in jobs), 0, sum(job.size for job in jobs)
        while done < total:
            while waiting and self._has_room():
                self._hand_out(task := waiting.popleft(), task[1])
            for (whole, piece), answer in self._finished():
                if isinstance(answer, Lost) and (pieces := _retried(whole, piece, answer)):
                    waiting.extendleft((whole, piece) for piece in pieces[::-1])
                    continue
                if waiting and self._has_room():  # so that it works while these records are being committed
                    self._hand_out(task := waiting.popleft(), task[1])
                first = 0 if piece.places is None else int(piece.places[0])
                whole.parts[first] = (
                    Records(*lost_rows(piece.batch(), str(answer))) if isinstance(answer, Lost) else answer
                )
                whole.done, done = whole.done + piece.size, done + piece.size
                if whole.done == whole.job.size:
                    yield whole.job, joined([whole.parts.pop(place) for place in sorted(whole.parts)])
            if progress:
                progress(done + self._under_way())


class Workers(Pool):
    def __init__(self, plan: Plan, count: int, time_limit: float, crew: Crew) -> None:
        super().__init__(plan)
        self._opener, self._count, self._time_limit, self._idle = opener_here(plan), count, time_limit, crew.idle
        self._busy: dict[Process, Any] = {}

    def _assign(self, task: Any, function: Callable[..., Any] | None, arguments: tuple[Any, ...]) -> None:
        worker = self._idle.pop(0) if self._idle else Process(self._time_limit)
        self._busy[worker] = task
        worker.send(self._opener, self._known, function, arguments)

    def _has_room(self) -> bool:
        return len(self._busy) < self._count

    def _hand_out(self, task: Any, job: Job) -> None:
        self._assign(task, None, job.address)

    def _under_way(self) -> float:
        return sum(worker.done for worker in self._busy)

    def _finished(self) -> Iterator[tuple[Any, Any]]:
        pipes: list[Connection] = [worker.pipe for worker in self._busy]
        wait(pipes, timeout=0.2)
        for worker in list(self._busy):
            try:
                if answer := worker.poll():
                    self._idle.insert(0, worker)
                    yield self._busy.pop(worker), self._taken_in(answer)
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

    def close(self) -> None:
        for worker in self._busy:
            worker.stop()


def _retried(whole: _Whole, piece: Job, loss: Lost) -> list[Job]:
    """What to run in place of a lost piece. Nothing, once the fault is down to one episode."""
    whole.losses += 1
    if whole.losses == 1 and loss.signal == "SIGKILL":  # most likely from outside, and no episode's doing
        return [piece]
    places = np.arange(piece.size) if piece.places is None else piece.places
    count = len(places) if len(places) <= _FEW else _PIECES
    return [Job(piece.chunk, each) for each in np.array_split(places, count)] if count > 1 else []

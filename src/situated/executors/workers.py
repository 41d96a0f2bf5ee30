"""Local worker processes. One that hangs or dies is replaced, and costs only the episodes at fault.

A piece is a job or a part of one. It is lost if its worker hangs or dies, and is then retried in smaller pieces.
"""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from situated.engine.episode_table import lost_rows
from situated.engine.plan.plan import Plan
from situated.engine.runner import Records, concatenate_records
from situated.evidence.format import STEPS
from situated.executors.base import Executor, Job, Progress, WorkerLost
from situated.executors.messages import Answer, Known, Work
from situated.executors.process import Crew, Process
from situated.executors.shipping import pickle_local_opener

R = TypeVar("R")

_MOST_RETRIED_SINGLY = 256
"""A lost piece of up to this many episodes is run again one episode at a time."""
_PIECES = 16
"""How many pieces a lost piece is cut into, if it is too large to be retried singly."""
SECONDS_BETWEEN_POLLS = 0.2
"""How long to wait for a worker's report before looking at whether it has hung."""


@dataclass(eq=False)
class _JobInProgress:
    """A job that may have been cut into pieces, and the records of those that are done."""

    job: Job
    records_by_first_place: dict[int, Records] = field(default_factory=dict)
    episodes_done: int = 0
    losses: int = 0

    def add(self, piece: Job, outcome: Records | WorkerLost) -> None:
        """Take in a piece's records. If it is lost for good, its episodes are recorded as errors."""
        if isinstance(outcome, WorkerLost):
            outcome = Records(lost_rows(piece.batch(), str(outcome)), pl.DataFrame(schema=STEPS))
        first_place = 0 if piece.places is None else int(piece.places[0])
        self.records_by_first_place[first_place] = outcome
        self.episodes_done += piece.size

    def take_records(self) -> Records:
        """Hand over the records of all its pieces, in the job's order."""
        first_places = sorted(self.records_by_first_place)
        return concatenate_records([self.records_by_first_place.pop(place) for place in first_places])

    def pieces_to_retry(self, piece: Job, loss: WorkerLost) -> list[Job]:
        """Note a loss, and choose what to run in place of that piece: nothing, once it is down to one episode."""
        self.losses += 1
        if self.losses == 1 and loss.signal == "SIGKILL":  # It is most likely from outside, and no episode's doing.
            return [piece]
        if piece.size <= 1:
            return []
        places = np.arange(piece.size) if piece.places is None else piece.places
        count = piece.size if piece.size <= _MOST_RETRIED_SINGLY else _PIECES
        return [Job(piece.chunk, fewer_places) for fewer_places in np.array_split(places, count)]


class Task(NamedTuple):
    """What is handed to one worker: a job, or a piece of one that was lost."""

    whole: _JobInProgress
    piece: Job


class Pool(Executor):
    """An executor that hands jobs out to other processes, and looks for the episodes at fault in one that is lost."""

    @abstractmethod
    def _has_room(self) -> bool:
        """Say whether another task can be handed out."""

    @abstractmethod
    def _hand_out(self, task: Task) -> None:
        """Start a task, without waiting for it."""

    @abstractmethod
    def _collect(self) -> Iterator[tuple[Task, Records | WorkerLost]]:
        """Wait a little, and give each task that has ended with its records, or with how it was lost."""

    def _episodes_under_way(self) -> float:
        """Count how many episodes' worth of the tasks that are out is done."""
        return 0.0

    @property
    def _known(self) -> Known:
        return Known(self.plan.repeatability, self.plan.seeds, self.plan.added_arms)

    def _unwrap(self, answer: Answer) -> Any:
        """Merge what a worker has learnt into the plan, and give the value of its answer."""
        self.plan.remember(answer.repeatability)
        return answer.value

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        waiting = deque(Task(_JobInProgress(job), job) for job in jobs)
        total = sum(job.size for job in jobs)
        done = 0
        while done < total:
            while waiting and self._has_room():
                self._hand_out(waiting.popleft())
            for (whole, piece), outcome in self._collect():
                if isinstance(outcome, WorkerLost):
                    retries = whole.pieces_to_retry(piece, outcome)
                    if retries:
                        # `extendleft` reverses its items, so this puts the retries first, in their own order.
                        waiting.extendleft(Task(whole, retry) for retry in reversed(retries))
                        continue
                if waiting and self._has_room():  # The worker can then work while these records are being committed.
                    self._hand_out(waiting.popleft())
                whole.add(piece, outcome)
                done += piece.size
                if whole.episodes_done == whole.job.size:
                    yield whole.job, whole.take_records()
            if progress:
                progress(done + self._episodes_under_way())


class Workers(Pool):
    """Runs jobs in processes on this machine.

    Args:
        plan: The plan, which each worker makes again.
        count: How many workers may be busy at once.
        time_limit: The seconds that one step may take before its worker is stopped.
        crew: Where workers wait between tasks.
    """

    def __init__(self, plan: Plan, count: int, time_limit: float, crew: Crew) -> None:
        super().__init__(plan)
        self._opener = pickle_local_opener(plan)
        self.count = count
        self._time_limit = time_limit
        self._idle = crew.idle
        self._busy: dict[Process, Any] = {}
        """Each busy worker's `Task`, or None if it is making a `call`."""

    def _assign(self, task: Task | None, work: Work) -> None:
        """Send work to an idle worker, or to a new one if there is none."""
        worker = self._idle.pop(0) if self._idle else Process(self._time_limit)
        self._busy[worker] = task
        worker.send(self._opener, self._known, work)

    def _has_room(self) -> bool:
        return len(self._busy) < self.count

    def _hand_out(self, task: Task) -> None:
        self._assign(task, task.piece.address)

    def _episodes_under_way(self) -> float:
        return sum(worker.done for worker in self._busy)

    def _collect(self) -> Iterator[tuple[Task, Any]]:
        pipes: list[Connection] = [worker.pipe for worker in self._busy]
        wait(pipes, timeout=SECONDS_BETWEEN_POLLS)
        for worker in list(self._busy):
            try:
                answer = worker.poll()
            except WorkerLost as loss:
                worker.stop()
                yield self._busy.pop(worker), loss
                continue
            if answer:
                self._idle.insert(0, worker)
                yield self._busy.pop(worker), self._unwrap(answer)

    def call(self, function: Callable[..., R], *arguments: Any, **keywords: Any) -> R:
        self._assign(None, partial(_call_with_plan, function, arguments, keywords))
        while True:
            for _, outcome in self._collect():
                if isinstance(outcome, WorkerLost):
                    raise outcome
                value: R = outcome
                return value

    def close(self) -> None:
        while self._busy:
            worker, _ = self._busy.popitem()
            worker.stop()


def _call_with_plan(function: Callable[..., R], arguments: Sequence[Any], keywords: dict[str, Any], plan: Plan) -> R:
    """Make a `call` in the worker, with that worker's own plan."""
    return function(plan, *arguments, **keywords)

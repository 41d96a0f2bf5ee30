"""Jobs, and the executors that run them: in this process, or in workers that are handed the same jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from situated.core.arrays import Ints
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.plan.chunks import Chunk, cut_into_chunks
from situated.engine.plan.plan import Plan
from situated.engine.runner import Records, make_progress_listener, run_episodes
from situated.engine.twins import add_twins
from situated.evidence.format import Block

P = ParamSpec("P")
R = TypeVar("R")

Progress = Callable[[float], None]
"""A function that is told how many episodes' worth of work has been done since the jobs were handed over."""

JobAddress = tuple[Block, str, Ints | None]
"""A job's block, its chunk's name and its places, by which another process finds it in its own plan.

It is a plain tuple, which a cluster's worker can unpickle whatever its release, and so go on to say that they differ.
"""


class WorkerLost(Exception):
    """The process that was running the user's code hung or died.

    Attributes:
        signal: The name of the signal that killed it, if one did.
    """

    def __init__(self, reason: str, signal: str | None = None) -> None:
        super().__init__(reason)
        self.signal = signal


class Job(NamedTuple):
    """A chunk to run, or a part of one."""

    chunk: Chunk
    places: Ints | None = None
    """The positions of some of the chunk's episodes. Default: all."""

    @property
    def size(self) -> int:
        """How many episodes it has."""
        if self.places is None:
            return len(self.chunk)
        return len(self.places)

    @property
    def address(self) -> JobAddress:
        return self.chunk.block, self.chunk.name, self.places

    def batch(self) -> EpisodeBatch:
        """Make a batch of its episodes."""
        whole_chunk = self.chunk.batch()
        if self.places is None:
            return whole_chunk
        return whole_chunk[self.places]


def close_other_worlds(plan: Plan, job: Job) -> None:
    """Close every world but a job's, so that only one keeps a full pool of environments in memory."""
    for world in plan.worlds:
        if world is not job.chunk.group.world:
            world.close()


def run_job(plan: Plan, job: Job, progress: Progress | None) -> Records:
    """Run a job in this process, with its twins if the study asks for them."""
    chunk = job.chunk
    batch = job.batch()
    close_other_worlds(plan, job)
    repeatability = plan.repeatability[chunk.group.controller]
    keep_steps = np.full(len(batch), chunk.block.all_steps)
    make_listener = partial(make_progress_listener, progress) if progress else None
    records = run_episodes(batch, repeatability, keep_steps, most_lanes=chunk.lanes, listening=make_listener)
    if not plan.study.twins:
        return records
    episodes = add_twins(batch, records.episodes, repeatability, chunk.lanes)
    return Records(episodes, records.steps)


def offset_progress(progress: Progress | None, done: int) -> Progress | None:
    """Wrap `progress` for work that comes after `done` episodes, and counts its own from zero."""
    if progress is None:
        return None
    return lambda more: progress(done + more)


class WorkerPlan:
    """A plan in another process than the one that owns the run, which is told of jobs by their addresses."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._chunks_by_block: dict[Hashable, dict[str, Chunk]] = {}

    def run(self, address: JobAddress, progress: Progress | None) -> Records:
        """Find a job in the plan, and run it."""
        block, chunk_name, places = address
        key = block.number, len(block.arms), len(block.seeds), block.all_steps
        if key not in self._chunks_by_block:
            self._chunks_by_block[key] = {chunk.name: chunk for chunk in cut_into_chunks(self.plan, block)}
        chunk = self._chunks_by_block[key][chunk_name]
        return run_job(self.plan, Job(chunk, places), progress)


class Executor(ABC):
    """Runs a plan's episodes somewhere.

    Attributes:
        plan: The plan, in the process that owns the run.
        warnings: What the user should know of where the episodes ran.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.warnings: list[str] = []

    @abstractmethod
    def call(self, function: Callable[Concatenate[Plan, P], R], *arguments: P.args, **keywords: P.kwargs) -> R:
        """Call a function of the plan where the user's code may run. What it learns of repeatability comes back too."""

    @abstractmethod
    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        """Run the jobs, and give each with its records, in any order."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever it has started."""


class InProcess(Executor):
    """Runs jobs in this process, one after another."""

    def call(self, function: Callable[..., R], *arguments: Any, **keywords: Any) -> R:
        return function(self.plan, *arguments, **keywords)

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        done = 0
        for job in jobs:
            yield job, run_job(self.plan, job, offset_progress(progress, done))
            done += job.size

"""Where the user's episodes run: in this process, or in workers that are handed the same jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from situated.core.arrays import Ints
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.plan.chunks import Chunk, chunks_of
from situated.engine.plan.plan import Plan
from situated.engine.runner import Records, reporter, run_episodes
from situated.engine.twins import with_twins
from situated.evidence.format import Block

P = ParamSpec("P")
R = TypeVar("R")

Progress = Callable[[float], None]
"""Told how many more episodes' worth of work is done than when the jobs were handed over."""


class Lost(Exception):
    """The process that was running the user's code hung or died."""

    def __init__(self, reason: str, signal: str | None = None) -> None:
        super().__init__(reason)
        self.signal = signal


class Job(NamedTuple):
    chunk: Chunk
    places: Ints | None = None
    """Some of the chunk's episodes. Default: all."""

    @property
    def size(self) -> int:
        return len(self.chunk) if self.places is None else len(self.places)

    @property
    def address(self) -> tuple[Block, str, Ints | None]:
        """What a `WorkerPlan` finds it by."""
        return self.chunk.block, self.chunk.name, self.places

    def batch(self) -> EpisodeBatch:
        whole = self.chunk.batch()
        return whole if self.places is None else whole[self.places]


def run_job(plan: Plan, job: Job, progress: Progress | None) -> Records:
    chunk, batch = job.chunk, job.batch()
    for world in plan.worlds:  # only one world keeps a full pool of environments
        if world is not chunk.group.world:
            world.close()
    repeatability, keep = plan.repeatability[chunk.group.controller], np.full(len(batch), chunk.block.all_steps)
    records = run_episodes(
        batch, repeatability, keep, most_lanes=chunk.lanes, listening=progress and partial(reporter, progress)
    )
    return (
        records._replace(episodes=with_twins(batch, records.episodes, repeatability, chunk.lanes))
        if plan.study.twins
        else records
    )


class WorkerPlan:
    """A plan in another process than the one that owns the run."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._chunks: dict[tuple[Any, ...], dict[str, Chunk]] = {}

    def job(self, block: Block, name: str, places: Ints | None, *, progress: Progress | None) -> Records:
        key = block.number, len(block.arms), len(block.seeds), block.all_steps
        if key not in self._chunks:
            self._chunks[key] = {chunk.name: chunk for chunk in chunks_of(self.plan, block)}
        return run_job(self.plan, Job(self._chunks[key][name], places), progress)


class Executor(ABC):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.warnings: list[str] = []

    @abstractmethod
    def call(self, function: Callable[Concatenate[Plan, P], R], *arguments: P.args, **keywords: P.kwargs) -> R:
        """`function` of the plan, wherever episodes run. What it learns of habits reaches this plan too."""

    @abstractmethod
    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        """Each job's records, in any order."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever it has started."""


class InProcess(Executor):
    def call(self, function: Callable[..., R], *arguments: Any, **keywords: Any) -> R:
        return function(self.plan, *arguments, **keywords)

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        done = 0
        for job in jobs:
            yield job, run_job(self.plan, job, progress and partial(after, progress, done))
            done += job.size


def after(progress: Progress, done: int, more: float) -> None:
    progress(done + more)

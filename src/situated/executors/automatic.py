"""The default executor: jobs run in this process, until those that are left would gain from workers.

A job is a chunk of episodes, or a part of one. A probe is a small job that both this process and a worker run, to check
that they get the same episodes. `Workers` is the executor that uses worker processes for one plan, and the `Crew` keeps
those processes alive for the whole command. A round is one call of `run`.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np

from situated.core.arrays import pick_evenly
from situated.core.errors import InputError
from situated.core.notices import send_note
from situated.engine.plan.plan import Plan
from situated.engine.plan.rerun import compute_signatures, rerun_batch
from situated.engine.runner import Records
from situated.executors.base import InProcess, Job, Progress, close_other_worlds, offset_progress, run_job
from situated.executors.process import Crew
from situated.executors.workers import Workers

# These limits are rules of thumb.
_MOST_PROBES = 8
"""How many policies are probed at most, with one probe each."""
_PROBED_EPISODES = 4
"""How many episodes a probe has at most."""
_SECONDS_TO_JUDGE = 1.0
"""For how long jobs must have run in this process before their speed is used to predict the rest."""
_LONE_JOB_FACTOR = 3
"""The factor on `_SECONDS_TO_JUDGE` after only one job, since the first also loads the compiled Numba functions."""
_SECONDS_FOR_EACH_WORKER = 6.0
"""The seconds of work that must be left for each worker that is started. A worker takes about three to start."""
_NO_TIME_LIMIT = math.inf
"""A step has no time limit in these workers, as it has none in this process."""


@dataclass
class _Pace:
    """How fast the jobs that ran in this process went."""

    jobs: int = 0
    seconds: float = 0.0
    seconds_per_episode: float = math.inf
    """The lowest time per episode of any job so far. A mean would include the warm-up of the first job."""
    shareable_seconds: float = 0.0
    """How long the earlier rounds took that had several jobs, but for the very first job. As much again may come."""

    def add(self, job: Job, seconds: float) -> None:
        self.jobs += 1
        self.seconds += seconds
        self.seconds_per_episode = min(self.seconds_per_episode, seconds / job.size)

    @property
    def is_known(self) -> bool:
        if self.jobs > 1:
            return self.seconds > _SECONDS_TO_JUDGE
        return self.seconds > _SECONDS_TO_JUDGE * _LONE_JOB_FACTOR


class Automatic(InProcess):
    """Runs jobs in this process, and hands the rest to workers once that is worth their start."""

    def __init__(self, plan: Plan, crew: Crew) -> None:
        super().__init__(plan)
        self._crew = crew
        self._pace = _Pace()
        self._workers: Workers | None = None
        self._have_workers_failed = False

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        waiting = {id(job): job for job in jobs}
        total = sum(job.size for job in jobs)
        done = 0
        pace = self._pace
        warm_seconds = 0.0
        while waiting:
            progress_from_here = offset_progress(progress, done)
            worker_count = 0
            if self._may_hand_over():
                worker_count = self._count_useful_workers(pace, jobs_left=len(waiting), episodes_left=total - done)

            if worker_count > 1:
                with suppress(InputError):  # If workers cannot run the study, this process still can.
                    for job, records in self._run_in_workers(worker_count, list(waiting.values()), progress_from_here):
                        del waiting[id(job)]
                        done += job.size
                        yield job, records
                self._have_workers_failed = bool(waiting)  # What they leave undone is run here, as is all that follows.
            else:
                job = waiting.pop(next(iter(waiting)))
                # The time spans the `yield`, so it includes the caller's handling of the records.
                started = time.monotonic()
                yield job, run_job(self.plan, job, progress_from_here)
                seconds = time.monotonic() - started
                if pace.jobs:
                    warm_seconds += seconds
                pace.add(job, seconds)
                done += job.size
        if len(jobs) > 1:
            pace.shareable_seconds += warm_seconds

    def _may_hand_over(self) -> bool:
        """Say whether workers may be used. Any of these keeps the run in this process.

        - Workers have been tried, and could not run the study or did not agree with this process.
        - The study sets `lanes`, which limits the episodes in flight. Each worker would run that many of its own.
        - A controller is not `repeatable`, so no probe could show that a worker agrees with this process.
        - A controller is `remote`: a server that takes no seed and no reset, which all the workers would share.
        - A controller must run `one_at_a_time`, since its episodes share state. Each worker would have its own copy.
        """
        if self._have_workers_failed or self.plan.study.lanes:
            return False
        return all(
            repeatability.repeatable and not repeatability.remote and not repeatability.one_at_a_time
            for repeatability in self.plan.repeatability.values()
        )

    def _count_useful_workers(self, pace: _Pace, jobs_left: int, episodes_left: int) -> int:
        """Work out how many workers the jobs that are left would pay for, and the machine has room for."""
        if self._crew.is_trusted:  # Its workers passed the probes earlier, so there is no start-up to pay for.
            count = jobs_left
        elif pace.is_known:
            seconds_left = pace.seconds_per_episode * episodes_left + pace.shareable_seconds
            count = min(jobs_left, int(seconds_left / _SECONDS_FOR_EACH_WORKER))
        else:
            return 0
        if count <= 1:
            return count
        return min(count, _room_for_workers())

    def _run_in_workers(self, count: int, jobs: list[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        """Run jobs in workers, and hold back their records until the workers have passed the probes.

        The user's script may have monkey-patched a library, which workers would import unpatched. If a probe differs,
        this yields nothing, and `run` then runs all of the jobs in this process. A trusted crew is not probed again.
        """
        probes = [] if self._crew.is_trusted else _choose_probes(jobs)
        expected = {id(probe): self._run_probe(probe) for probe in probes}
        held_back: list[tuple[Job, Records]] = []
        if self._workers is None:  # It is kept, since workers plan the study again for each new one.
            self._workers = Workers(self.plan, count, _NO_TIME_LIMIT, self._crew)
        self._workers.count = count
        with closing(self._workers) as workers:
            for job, records in workers.run([*probes, *jobs], progress):
                if id(job) not in expected:
                    held_back.append((job, records))
                elif compute_signatures(records.episodes) != expected.pop(id(job)):
                    send_note("Workers did not repeat this process's episodes, so the run stayed in this one.")
                    return
                while held_back and not expected:
                    yield held_back.pop(0)
        self._crew.is_trusted = True

    def _run_probe(self, probe: Job) -> list[str]:
        """Run a probe in this process, and give its episodes' signatures, which are equal for equal records."""
        close_other_worlds(self.plan, probe)
        # The limit on lanes depends on whether steps are kept, and the batches must be those that a worker makes.
        records = rerun_batch(self.plan, probe.batch(), keeps_steps=probe.chunk.block.all_steps)
        return compute_signatures(records.episodes)


def _choose_probes(jobs: Sequence[Job]) -> list[Job]:
    """Make a probe from each policy's first chunk. Beyond `_MOST_PROBES` policies, the rest are not probed."""
    # A dict keeps the last value for a key, so going backwards leaves each policy's first chunk.
    first_chunks = {id(job.chunk.group.policy): job.chunk for job in reversed(jobs)}
    chunks = list(first_chunks.values())[:_MOST_PROBES]
    return [Job(chunk, np.array(pick_evenly(len(chunk), _PROBED_EPISODES))) for chunk in chunks]


def _room_for_workers() -> int:
    """Count the workers that fit: one for each core, within half of the free memory if each is the size of this one."""
    import psutil
    from loky import cpu_count

    spare_bytes = psutil.virtual_memory().available // 2
    process_bytes = psutil.Process().memory_info().rss
    return int(min(cpu_count(), spare_bytes // process_bytes))

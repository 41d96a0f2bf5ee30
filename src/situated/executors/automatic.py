"""The default: jobs run in this process, until those that are left would gain from workers."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

import numpy as np

from situated.core.arrays import evenly
from situated.core.errors import InputError
from situated.engine.plan.plan import Plan
from situated.engine.plan.repeatability import signatures
from situated.engine.runner import Records
from situated.executors.base import InProcess, Job, Progress, after, run_job
from situated.executors.process import Crew
from situated.executors.workers import Workers

log = logging.getLogger("situated")

_MOST_PROBES, _PROBED_EPISODES = 8, 4
_SECONDS_TO_JUDGE = 1.0
_SECONDS_FOR_EACH_WORKER = 6.0
"""A worker takes about three to start."""


def _room_for_workers() -> int:
    """One for each core, within half of the memory if each is as large as this process."""
    import psutil
    from loky import cpu_count

    return int(min(cpu_count(), psutil.virtual_memory().available // 2 // psutil.Process().memory_info().rss))


class Automatic(InProcess):
    def __init__(self, plan: Plan, crew: Crew) -> None:
        super().__init__(plan)
        self._crew = crew

    def _may_hand_over(self) -> bool:
        """A server, code that remembers, or a cap on the episodes in flight, is a reason to stay in one process."""
        plan = self.plan
        return not (
            plan.study.lanes
            or any(found.remote or found.one_at_a_time or not found.repeatable for found in plan.repeatability.values())
        )

    def _in_workers(self, count: int, jobs: list[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        """Nothing of theirs is taken before they repeat a few of our episodes. A script may have changed a library."""
        firsts = {id(job.chunk.group.policy): job.chunk for job in jobs[::-1] if not self._crew.is_trusted}
        probes = [
            Job(chunk, np.array(evenly(len(chunk), _PROBED_EPISODES))) for chunk in list(firsts.values())[:_MOST_PROBES]
        ]
        expected = {id(probe): signatures(run_job(self.plan, probe, None).episodes) for probe in probes}
        held: list[tuple[Job, Records]] = []
        with closing(Workers(self.plan, count, math.inf, self._crew)) as workers:
            for job, records in workers.run([*probes, *jobs], progress):
                if id(job) not in expected:
                    held.append((job, records))
                elif signatures(records.episodes) != expected.pop(id(job)):
                    log.info("Workers did not repeat this process's episodes, so the run stayed in this one.")
                    return
                while held and not expected:
                    yield held.pop(0)
        self._crew.is_trusted = True

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        left, total = {id(job): job for job in jobs}, sum(job.size for job in jobs)
        done, seconds, quickest, is_open = 0, 0.0, math.inf, self._may_hand_over()
        while left:
            # The quickest job so far sets the pace, since the first also loads the kernels.
            count = min(len(left), int(quickest * (total - done) / _SECONDS_FOR_EACH_WORKER)) if seconds else 0
            is_sure = seconds > _SECONDS_TO_JUDGE * (1 if len(left) < len(jobs) - 1 else 3)
            if self._crew.is_trusted:  # they are running already
                count, is_sure = len(left), True
            if is_open and is_sure and count > 1 and (count := min(count, _room_for_workers())) > 1:
                is_open = False
                with suppress(InputError):  # if workers cannot run the study, this process still can
                    watcher = progress and partial(after, progress, done)
                    for job, records in self._in_workers(count, list(left.values()), watcher):
                        done += left.pop(id(job)).size
                        yield job, records
                continue
            started, job = time.monotonic(), left.pop(next(iter(left)))
            yield from super().run([job], progress and partial(after, progress, done))
            took = time.monotonic() - started
            done, seconds, quickest = done + job.size, seconds + took, min(quickest, took / job.size)

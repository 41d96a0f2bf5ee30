"""The default: jobs run in this process, until those that are left would gain from workers."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

from situated.core.errors import InputError
from situated.engine.execution import InProcess, Job, Progress, after
from situated.engine.runner import Records
from situated.engine.workers import Workers

_SECONDS_TO_JUDGE = 1.0
_SECONDS_FOR_EACH_WORKER = 6.0
"""A worker takes about three to start."""


def _room_for_workers() -> int:
    """One for each core, within half of the memory if each is as large as this process."""
    import psutil
    from loky import cpu_count

    return int(min(cpu_count(), psutil.virtual_memory().available // 2 // psutil.Process().memory_info().rss))


class Automatic(InProcess):
    def _may_hand_over(self) -> bool:
        """A server, or a cap on the episodes in flight, is a reason to stay in one process."""
        plan = self.plan
        return not (plan.study.lanes or any(each.remote or not each.repeatable for each in plan.habits.values()))

    def run(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[tuple[Job, Records]]:
        left, total = {id(job): job for job in jobs}, sum(job.size for job in jobs)
        done, seconds, quickest, is_open = 0, 0.0, math.inf, self._may_hand_over()
        while left:
            # The quickest job so far sets the pace, since the first also loads the kernels.
            count = min(len(left), int(quickest * (total - done) / _SECONDS_FOR_EACH_WORKER)) if done else 0
            is_sure = seconds > _SECONDS_TO_JUDGE * (1 if len(left) < len(jobs) - 1 else 3)
            if is_open and is_sure and count > 1 and (count := min(count, _room_for_workers())) > 1:
                is_open = False
                # If workers cannot load the study, this process still can.
                with suppress(InputError), closing(Workers(self.plan, count, math.inf)) as workers:
                    for job, records in workers.run(list(left.values()), progress and partial(after, progress, done)):
                        done += left.pop(id(job)).size
                        yield job, records
                continue
            started, job = time.monotonic(), left.pop(next(iter(left)))
            yield from super().run([job], progress and partial(after, progress, done))
            took = time.monotonic() - started
            done, seconds, quickest = done + job.size, seconds + took, min(quickest, took / job.size)

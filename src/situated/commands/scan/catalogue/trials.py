"""The few episodes that are run to choose a scan's faults. They are not recorded, and support no claim."""

import math
from dataclasses import replace
from functools import cached_property

import polars as pl

from situated.core.component import StackChanges
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.plan.plan import Plan
from situated.engine.plan.repeatability import probe_repeatability
from situated.engine.plan.rerun import rerun_batch
from situated.engine.plan.values import explain_refusal
from situated.engine.runner import ListenerFactory


class TrialEpisodes:
    """Runs the reference's controller under changes to its stack.

    The seeds count from zero whatever the study's own are, so that other seeds give a scan the same faults.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @cached_property
    def _seed_matters(self) -> bool:
        """Whether the world or the user's code is random. Finding out also shows whether episodes can share a batch."""
        plan = self.plan
        seeds = plan.seeds
        probe_repeatability(plan)
        plan.seeds = seeds  # The probe also chooses the seeds of a run, which is not a trial's to do.
        return not plan.spec.deterministic or plan.repeatability[plan.groups[0].controller].random

    def bind(self, changes: StackChanges) -> ArmGroup:
        """Make a group of one arm, which is the reference with these changes and with the same draws.

        Raises:
            InputError: If the world refuses the changes.
        """
        plan = self.plan
        reference = plan.groups[0]
        if not changes:
            return replace(reference, arms=reference.arms[:1])
        grid = {path: [value] for path, value in changes.items()}
        arm = plan.convert_to_steps(plan.study.variant(None, grid=grid, separate_draws=False)).arms[1]
        return replace(reference, arms=[plan.binder(arm).bind(arm)])

    def accepts(self, changes: StackChanges) -> bool:
        """Say whether the reference can be run with these changes."""
        return explain_refusal(self.plan, changes) is None

    def pick_episodes(self, group: ArmGroup, count: int, least_seeds: int = 1) -> EpisodeBatch:
        """Pick about `count` episodes, on the same seeds in each task. If nothing is random, each task has one."""
        tasks = group.spec.tasks
        seeds = 1
        if self._seed_matters or group.arms[0].random:
            seeds = max(least_seeds, math.ceil(count / tasks))
        return group.batch(range(seeds), range(1), range(tasks * seeds))

    def run(self, batch: EpisodeBatch, make_listener: ListenerFactory, horizon: int | None = None) -> pl.DataFrame:
        """Run some episodes, and give their rows. With a `horizon` of their own, those cannot be scored."""
        return rerun_batch(self.plan, batch, make_listener=make_listener, horizon=horizon).episodes

"""Reading the arms of a scan of release 0.2, each of which was run on the first seeds of its folder."""

from collections.abc import Mapping

import numpy as np

from situated.analysis.episodes import gather_episodes
from situated.analysis.older import allowances
from situated.analysis.repeats import repeats_a_stretch
from situated.analysis.scans.looks import Look
from situated.evidence.format import START_DIGEST
from situated.evidence.reader import Evidence


def read_looks(evidence: Evidence, seeds: Mapping[str, int], *, assisted: bool) -> dict[str, Look]:
    """Read a look at each of some arms.

    Args:
        evidence: A folder of a scan, which has one controller.
        seeds: How many seeds to read of each arm. Any others came after the look, and are left out.
        assisted: Whether a success after an intervention counts.
    """
    controller = evidence.controllers[0]
    success = "succeeded" if assisted else "autonomous"
    arms = [(controller, arm) for arm in seeds]
    columns = gather_episodes(
        evidence, arms, success, "is_open", "is_untried", "physical_digest", START_DIGEST, "random"
    )
    may_replay = not evidence.repeatability[controller].repeatable and allowances.discounts_repeated_draws(evidence)

    looks = {}
    for row, (arm, count) in enumerate(seeds.items()):
        episodes = evidence.tasks * evidence.count_seeds(arm)
        by_task_and_seed = [column[row, :episodes].reshape(evidence.tasks, -1)[:, :count] for column in columns]
        won, is_open, is_untried, traces, starts, is_random = by_task_and_seed
        are_seeds_alike = (traces == traces[:, :1]).all() and (won == won[:, :1]).all()
        if may_replay and any(map(repeats_a_stretch, (*traces, *starts))):  # Replayed episodes are no sample.
            is_open = np.ones_like(won)
            is_untried = np.ones_like(won)
        looks[arm] = Look(
            low=(won & ~is_untried).mean(axis=0),
            high=(won | is_open).mean(axis=0),
            traces=traces,
            is_exact=bool(are_seeds_alike and not is_random.any()),
            counted=won.mean(axis=0),
        )
    return looks

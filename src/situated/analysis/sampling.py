"""How an arm's episodes were sampled: in which tasks, on which seeds, and which of them were added later.

A unit is one independent observation. To top up a run is to add seeds to it after it could first have been judged.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.reader import Evidence

PICKED = (
    "a search chose its seeds, so they need be no fair sample. Declare its changes as an arm of a study, and run that"
)
"""Why an arm whose basis is `picked` gets no test."""


@dataclass(frozen=True)
class Sampling:
    """Where an arm's episodes came from. Each array has a value for each episode, in the order of results."""

    tasks: Ints
    seeds: Ints
    growth: Floats
    """How large the sample was when the episode joined it, as a multiple of the first run."""
    shares_seeds: bool
    """Whether episodes with one seed may go alike, so that together they are one observation."""

    def __getitem__(self, chosen: Mask | Ints) -> Self:
        return type(self)(self.tasks[chosen], self.seeds[chosen], self.growth[chosen], self.shares_seeds)

    def units(self) -> Ints:
        """Number the independent observation that each episode belongs to."""
        if not self.shares_seeds:
            return np.arange(len(self.seeds))
        return np.unique(self.seeds, return_inverse=True)[1]

    def occurrences(self) -> Ints:
        """Count for each episode the earlier ones with the same task and seed, which only a log can give twice."""
        rows = pl.DataFrame({"task": self.tasks, "seed": self.seeds})
        return rows.select(pl.int_range(pl.len()).over("task", "seed")).to_series().to_numpy()


def shares_seeds(evidence: Evidence) -> bool:
    """Say whether several episodes of an arm may follow from one seed.

    The product's own draws are keyed by the task too, so only what is handed the bare seed ties tasks together.
    """
    if evidence.log:
        if evidence.study.log and evidence.study.log.get("independent"):
            return False
        return evidence.tasks > 1 or bool(evidence.log.trials and evidence.log.trials.seeds)
    world = evidence.world
    is_fixed = world.deterministic and not any(habit.seed_matters for habit in evidence.repeatability.values())
    world_draws_by_seed = world.seeded and not is_fixed
    return evidence.tasks > 1 and (world_draws_by_seed or evidence.draws_by_seed_alone)


def units_per_seed(evidence: Evidence) -> int:
    """Count the independent observations that one seed gives, over all tasks."""
    return 1 if shares_seeds(evidence) else evidence.tasks


def is_topped_up(evidence: Evidence, arm: str) -> bool:
    """Say whether seeds were added after a first verdict on the arm could have been seen."""
    return evidence.was_topped_up(_first_judged_with(evidence, arm))


def _first_judged_with(evidence: Evidence, arm: str) -> str:
    """Name the arm whose first seeds count as this arm's first look.

    The values that a search adds belong to the same question as the old ones, so they get no new first look.
    """
    command = evidence.unanswered_command
    if not command and evidence.stored_answer:
        command = evidence.stored_answer[0]
    if command == "margin":
        return evidence.arms[0]
    return arm


def _growth_of_seeds(evidence: Evidence, arm: str, seed_count: int) -> Floats:
    """Give the growth of the sample at which each seed joined it, in the order of the seeds' values."""
    if not is_topped_up(evidence, arm):
        return np.ones(seed_count)
    judged = _first_judged_with(evidence, arm)
    seeds_by_block = [block.seeds for block in evidence.blocks if judged in block.places]
    arrival_places = np.argsort(np.concatenate(seeds_by_block))
    return np.maximum(1.0, (arrival_places + 1) / len(seeds_by_block[0]))


def sampling_of(evidence: Evidence, controller: str, arm: str) -> Sampling:
    """Describe how the episodes of one controller on one arm were sampled."""
    row = evidence.span(controller, arm).start // evidence.per_arm
    size = evidence.sizes[row]
    if evidence.log and evidence.log.trials:
        trials = evidence.log.trials
        first = sum(evidence.sizes[:row])
        tasks = np.array(trials.tasks[first : first + size], np.int64)
        seeds = np.arange(size)
        if trials.seeds:
            seeds = np.array(trials.seeds[first : first + size], np.int64)
        return Sampling(tasks, seeds, np.ones(size), shares_seeds(evidence))
    seeds = np.array(evidence.seeds[: size // evidence.tasks], np.int64)
    if evidence.is_grown:  # An arm's seeds need not be the first.
        seeds = evidence.seeds_of(arm)
    return Sampling(
        tasks=np.repeat(np.arange(evidence.tasks), len(seeds)),
        seeds=np.tile(seeds, evidence.tasks),
        growth=np.tile(_growth_of_seeds(evidence, arm, len(seeds)), evidence.tasks),
        shares_seeds=shares_seeds(evidence),
    )


def mean_by_unit(values: Floats | Mask, units: Ints) -> Floats:
    """Average the episodes of each independent observation."""
    return np.asarray(np.bincount(units, values) / np.bincount(units))

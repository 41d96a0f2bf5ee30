"""How an arm's episodes were sampled: in which tasks, on which seeds, and which of them were added later."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.reader import Evidence


@dataclass(frozen=True)
class Sampling:
    """A value for each of an arm's episodes, in the order of results."""

    tasks: Ints
    seeds: Ints
    growth: Floats
    """How large the sample was when the episode joined it, as a multiple of the first run."""
    shares_seeds: bool
    """Whether episodes with one seed may go alike, so that together they are one observation."""

    def __getitem__(self, chosen: Mask | Ints) -> Self:
        return type(self)(self.tasks[chosen], self.seeds[chosen], self.growth[chosen], self.shares_seeds)

    def units(self) -> Ints:
        """The number of the independent observation that each episode belongs to."""
        if not self.shares_seeds:
            return np.arange(len(self.seeds))
        return np.unique(self.seeds, return_inverse=True)[1]

    def occurrences(self) -> Ints:
        """How many earlier episodes have the same task and seed, which only a log can give twice."""
        rows = pl.DataFrame({"task": self.tasks, "seed": self.seeds})
        return rows.select(pl.int_range(pl.len()).over("task", "seed")).to_series().to_numpy()


def shares_seeds(evidence: Evidence) -> bool:
    """Whether several episodes of an arm may follow from one seed.

    The product's own draws are keyed by the task too, so only what is handed the bare seed ties tasks together.
    """
    if evidence.log:
        if (evidence.study.log or {}).get("independent"):
            return False
        return evidence.tasks > 1 or bool(evidence.log.trials and evidence.log.trials.seeds)
    world = evidence.world
    is_fixed = world.deterministic and not any(found.seed_matters for found in evidence.repeatability.values())
    return evidence.tasks > 1 and ((world.seeded and not is_fixed) or evidence.draws_by_seed_alone)


def units_per_seed(evidence: Evidence) -> int:
    """How many independent observations one seed gives, over all tasks."""
    return 1 if shares_seeds(evidence) else evidence.tasks


def is_topped_up(evidence: Evidence, arm: str) -> bool:
    """Whether seeds were added after a first verdict on the arm could have been seen."""
    return evidence.was_topped_up(_first_judged_with(evidence, arm))


def _first_judged_with(evidence: Evidence, arm: str) -> str:
    """The values that a search adds belong to the same question as the old ones, so they get no new first look."""
    command = evidence.unanswered or (evidence.question and evidence.question[0])
    return evidence.arms[0] if command == "margin" else arm


def _growth_of_seeds(evidence: Evidence, arm: str, seeds: Ints) -> Floats:
    if not is_topped_up(evidence, arm):
        return np.ones(len(seeds))
    judged = _first_judged_with(evidence, arm)
    blocks = [block.seeds for block in evidence.blocks if judged in block.places]
    places = np.argsort(np.concatenate(blocks))
    return np.maximum(1.0, (places + 1) / len(blocks[0]))


def sampling_of(evidence: Evidence, controller: str, arm: str) -> Sampling:
    row = evidence.span(controller, arm).start // evidence.per_arm
    size = evidence.sizes[row]
    if evidence.log and (trials := evidence.log.trials):
        first = sum(evidence.sizes[:row])
        tasks = np.array(trials.tasks[first : first + size], np.int64)
        seeds = np.array(trials.seeds[first : first + size], np.int64) if trials.seeds else np.arange(size)
        return Sampling(tasks, seeds, np.ones(size), shares_seeds(evidence))
    seeds = np.array(evidence.seeds[: size // evidence.tasks], np.int64)
    return Sampling(
        np.repeat(np.arange(evidence.tasks), len(seeds)),
        np.tile(seeds, evidence.tasks),
        np.tile(_growth_of_seeds(evidence, arm, seeds), evidence.tasks),
        shares_seeds(evidence),
    )


def by_unit(values: Floats | Mask, units: Ints) -> Floats:
    """The mean of each independent observation's episodes."""
    return np.asarray(np.bincount(units, values) / np.bincount(units))

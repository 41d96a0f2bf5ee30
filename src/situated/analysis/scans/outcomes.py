"""How one arm's episodes went on some seeds, episode by episode."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from situated.analysis.repeats import repeats_a_stretch
from situated.analysis.scans.looks import Look
from situated.core.arrays import Bits, Floats, Ints, Mask

TERMINATED = "terminated"
"""The way in which an episode fails if the world ends it, as when a robot falls."""


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """One arm on some seeds. Its length is their number, and every other array has the shape (tasks, seeds)."""

    seeds: Ints
    won: Mask
    """Whether each episode was scored as a success."""
    is_open: Mask
    """Whether it ended in error, was not scored or never met its fault, so that it may have gone either way."""
    is_untried: Mask
    """Whether it ran its course before one of its faults began."""
    ways: NDArray[np.object_]
    """How it failed: `TERMINATED`, the name of a limit, or another word for its outcome. It is "" for a success."""
    traces: Bits
    """The digest of its true states."""
    starts: Bits
    """The digest of its first state, or 0 if the code repeats."""
    is_random: Mask
    """Whether anything in it was drawn at random."""
    drawn: Mapping[str, Floats] = field(default_factory=dict)
    """Its drawn values, by path."""
    may_replay: bool = False
    """Whether the code does not repeat, so that its episodes may be a replay and no sample."""
    stride: int = 1
    """How many of its columns in a row come from one seed. It is 1 unless the tasks were unfolded."""

    def __len__(self) -> int:
        return len(self.seeds)

    @property
    def fell(self) -> Mask:
        """Whether each episode failed because the world ended it."""
        return np.asarray(self.ways == TERMINATED, np.bool_)

    @cached_property
    def look(self) -> Look:
        """What the tests of a rate read of it, in which a seed is one observation."""
        is_open = self.is_open
        is_untried = self.is_untried
        if self.may_replay and any(map(repeats_a_stretch, (*self.traces, *self.starts))):
            is_open = np.ones_like(self.won)
            is_untried = np.ones_like(self.won)
        are_seeds_alike = (self.traces == self.traces[:, :1]).all() and (self.won == self.won[:, :1]).all()
        return Look(
            low=(self.won & ~is_untried).mean(axis=0),
            high=(self.won | is_open).mean(axis=0),
            traces=self.traces,
            is_exact=bool(are_seeds_alike and not self.is_random.any()),
            counted=self.won.mean(axis=0),
            stride=self.stride,
        )


def count_ways(outcomes: Outcomes) -> dict[str, int]:
    """Count the episodes that did not succeed by how they failed, the commonest first."""
    return dict(Counter(outcomes.ways[~outcomes.won].tolist()).most_common())


def find_way_of_failing(outcomes: Outcomes) -> str | None:
    """Name the commonest way in which some episodes failed, or give None if none did."""
    return next(iter(count_ways(outcomes)), None)


_BY_EPISODE = ("won", "is_open", "is_untried", "ways", "traces", "starts", "is_random")


def join_outcomes(parts: Sequence[Outcomes]) -> Outcomes:
    """Put one arm's outcomes on several sets of seeds together, in order."""
    arrays = {name: np.hstack([getattr(part, name) for part in parts]) for name in _BY_EPISODE}
    return Outcomes(
        seeds=np.concatenate([part.seeds for part in parts]),
        drawn={path: np.hstack([part.drawn[path] for part in parts]) for path in parts[0].drawn},
        may_replay=parts[0].may_replay,
        stride=parts[0].stride,
        **arrays,
    )


def unfold_tasks(outcomes: Outcomes) -> Outcomes:
    """Make each episode an observation of its own, seed by seed. The tasks of a seed must be independent."""
    tasks = len(outcomes.won)
    arrays = {name: getattr(outcomes, name).T.reshape(1, -1) for name in _BY_EPISODE}
    return Outcomes(seeds=outcomes.seeds.repeat(tasks), may_replay=outcomes.may_replay, stride=tasks, **arrays)

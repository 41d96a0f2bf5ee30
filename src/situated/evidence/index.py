"""Which episodes a folder's evidence plans, what they are called, and where each stands in the order of results.

That order is by controller, arm, task and seed. An episode's **position** is its number in it, as if every arm had all
of the seeds. A **span** is a range of positions. In a **grown** run each arm has any seeds of its own, so most
positions stand for no episode.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from situated.core.arrays import Ints
from situated.core.errors import InputError, format_list, unknown_name_error
from situated.evidence.format import LEDGER, MANIFEST, Block, EpisodeKey, count_seeds_by_arm, decode_seeds
from situated.evidence.ledger import find_miscounts
from situated.evidence.lines import Holds
from situated.evidence.store import Store


class EpisodeIndex(Store):
    """A store with the plan that its manifest states, checked against the ledger's counts. It reads no table."""

    def __init__(self, folder: Path, earlier: Store | None = None) -> None:
        super().__init__(folder, earlier)
        try:
            self._read_plan()
        except (LookupError, TypeError, ValueError, AttributeError):
            raise self.damage_error(f"{MANIFEST} lacks a part of the format") from None
        try:
            fault = next(self._find_miscounts(), None)
        except (LookupError, TypeError, ValueError):
            fault = f"{LEDGER} lacks a part of the format"
        if fault:
            raise self.damage_error(fault)

    def _read_plan(self) -> None:
        manifest = self.manifest
        self.study = manifest.study
        self.world = manifest.world
        self.log = manifest.imported
        """What is known of the log that it was scored from, if it was."""
        self.controllers = list(manifest.controllers)

        self.reference = manifest.arms[0]
        self.declared_arms = {arm["name"]: arm for arm in manifest.arms}
        self.arms = list(self.declared_arms)
        self._arm_places = {name: place for place, name in enumerate(self.arms)}
        stages = (stage for arm in manifest.arms for stage in arm["stack"].values())
        self.draws_by_seed_alone = any(stage.get("generator") == "mulberry32" for stage in stages)
        """Whether some stage uses the generator "mulberry32" in place of keyed draws."""

        self.tasks = self.world.tasks
        """How many tasks there are."""
        self.seeds = decode_seeds(self.study.seeds)
        self.per_arm = self.tasks * len(self.seeds)
        """How many positions each arm of each controller takes."""
        self.blocks = [Block.from_record(number, record) for number, record in enumerate(manifest.blocks)]
        self.is_grown = manifest.is_grown
        """Whether a search chose each arm's seeds, which need not be the first."""
        self.stops_early = self.study.stop_early or self.is_grown
        """Whether an arm may have only some seeds, because interim analyses decided how many it got."""
        self.sizes = self._count_planned_episodes()
        """How many episodes are planned for each controller and arm. In a log, some may have only the first seeds."""
        self.planned_episodes = sum(self.sizes)

    def _count_planned_episodes(self) -> list[int]:
        if self.log:
            return self.log.episodes
        if self.stops_early:
            seed_counts = count_seeds_by_arm(self.blocks)
            return [self.tasks * seed_counts[arm] for arm in self.arms] * len(self.controllers)
        return [self.per_arm] * (len(self.controllers) * len(self.arms))

    def _find_miscounts(self) -> Iterator[str]:
        blocks = None if self.log else self.blocks
        yield from find_miscounts(self.parts, blocks, self.tasks)
        if self.is_grown and not all(map(self._lies_within_study, self.blocks)):
            yield f"{MANIFEST} plans episodes on arms or seeds that its study lacks"
        if self.recorded_episodes > self.planned_episodes:
            yield f"{LEDGER} counts {self.recorded_episodes:,} episodes, and {self.planned_episodes:,} were planned"

    def _lies_within_study(self, block: Block) -> bool:
        ends = (block.seeds_of(arm)[end] for arm in block.arms for end in (0, -1))
        return all(arm in self.declared_arms for arm in block.arms) and all(seed in self.seeds for seed in ends)

    def was_topped_up(self, arm: str) -> bool:
        """Whether seeds were added to the arm after it had first been run."""
        return not self.stops_early and sum(arm in block.places for block in self.blocks) > 1

    def count_seeds(self, arm: str) -> int:
        """Count the seeds that are planned for an arm."""
        return self.sizes[self._arm_places[arm]] // self.tasks

    def seeds_of(self, arm: str) -> Ints:
        """Give the seeds that are planned for an arm of a run, in rising order."""
        if self.is_grown:
            return self._grown_seeds[arm]
        return np.array(self.seeds[: self.count_seeds(arm)], np.int64)

    @cached_property
    def _grown_seeds(self) -> dict[str, Ints]:
        seeds_by_arm: dict[str, list[int]] = {arm: [] for arm in self.arms}
        for block in self.blocks:
            for arm in block.arms:
                seeds_by_arm[arm].extend(block.seeds_of(arm))
        return {arm: np.sort(np.array(seeds, np.int64)) for arm, seeds in seeds_by_arm.items()}

    def has_first_seeds(self, arm: str) -> bool:
        """Whether an arm's seeds are the first of the study's. Any others may have been picked for how they go."""
        count = self.count_seeds(arm)
        return not self.is_grown or not count or int(self.seeds_of(arm)[-1]) == self.seeds[count - 1]

    @property
    def is_uneven(self) -> bool:
        """Whether some arm stopped before the last seed."""
        return self.stops_early and min(self.sizes) < self.per_arm

    # From what a user names to an episode. Each raises `InputError` for what the study does not have.

    def resolve_controller(self, name: str | None) -> str:
        """Give the controller meant by `name`, which may be left out if there is only one."""
        if name is None:
            if len(self.controllers) > 1:
                raise InputError(
                    "there are several controllers. Pick one (--controller, controller=): "
                    f"{format_list(self.controllers)}."
                )
            return self.controllers[0]
        if name not in self.controllers:
            raise unknown_name_error("controller", name, self.controllers)
        return name

    def resolve_arm(self, name: str | None) -> str:
        """Give the arm meant by `name`, which is the reference if it is left out."""
        if name is None:
            return self.arms[0]
        if name not in self.declared_arms:
            raise unknown_name_error("arm", name, self.arms)
        return name

    def resolve_episode(
        self, controller: str | None, arm: str | None, task: int | str | None, seed: int | None
    ) -> EpisodeKey:
        """Identify one episode. A task goes by its name or its number. It and the seed default to the arm's first."""
        task = self._resolve_task(task)
        key_seed = self._resolve_seed(seed)
        key = EpisodeKey(self.resolve_controller(controller), self.resolve_arm(arm), task, key_seed)
        if seed is None and self.is_grown and self.count_seeds(key.arm):
            return key._replace(seed=int(self.seeds_of(key.arm)[0]))
        return key

    def _resolve_task(self, task: int | str | None) -> int:
        if task is None:
            return 0
        if isinstance(task, str):
            names = list(self.study.tasks)
            if task in names:
                task = names.index(task)
            elif task.isdecimal():
                task = int(task)
            elif names:
                raise unknown_name_error("task", task, names)
        if task not in range(self.tasks):
            raise InputError(f"there is no task {task!r}. The tasks run from 0 to {self.tasks - 1}.")
        return int(task)

    def _resolve_seed(self, seed: int | None) -> int:
        if seed is None:
            return self.seeds[0]
        if isinstance(seed, str | float) or int(seed) not in self.seeds:
            raise InputError(f"seed {seed!r} was not run. The seeds lie from {self.seeds[0]} to {self.seeds[-1]}.")
        return int(seed)

    # Positions.

    def position(self) -> pl.Expr:
        """Give the expression for each row's position, from its controller, arm, task and seed."""
        controller = _place_among("controller", self.controllers)
        arm = _place_among("arm", self.arms)
        if isinstance(self.seeds, range):
            seed = pl.col("seed") - self.seeds.start
        else:
            seeds = pl.lit(pl.Series(self.seeds, dtype=pl.Int64))
            seed = seeds.search_sorted(pl.col("seed")).cast(pl.Int64)
        arm_start: pl.Expr = (controller * len(self.arms) + arm) * self.per_arm
        return arm_start + pl.col("task") * len(self.seeds) + seed

    @cached_property
    def grown_positions(self) -> Ints:
        """The position of each episode that a grown run plans, in rising order."""
        task_starts = len(self.seeds) * np.arange(self.tasks)[:, None]
        positions = []
        for controller in self.controllers:
            for arm in self.arms:
                first_position = self.span(controller, arm).start
                positions.append((first_position + task_starts + (self.seeds_of(arm) - self.seeds[0])).ravel())
        return np.concatenate(positions)

    def cut_into_pages(self, span: range, size: int) -> Iterator[range]:
        """Cut a span into spans that each have at most `size` episodes."""
        if not self.is_grown:
            for first in range(span.start, span.stop, size):
                yield range(first, min(first + size, span.stop))
            return
        first, stop = np.searchsorted(self.grown_positions, [span.start, span.stop]).tolist()
        for place in range(first, stop, size):
            positions = self.grown_positions[place : min(place + size, stop)]
            yield range(int(positions[0]), int(positions[-1]) + 1)

    def span(self, controller: str | None = None, arm: str | None = None) -> range:
        """Give the positions of all episodes, of one controller's, or of one arm's among those."""
        if controller is None:
            return range(len(self.sizes) * self.per_arm)
        first_arm = self.controllers.index(controller) * len(self.arms)
        if arm is None:
            return range(first_arm * self.per_arm, (first_arm + len(self.arms)) * self.per_arm)
        start = (first_arm + self._arm_places[arm]) * self.per_arm
        return range(start, start + self.per_arm)

    def span_of(self, key: EpisodeKey) -> range:
        """Give the span that holds one episode alone."""
        position = self.span(key.controller, key.arm).start + self._place_in_arm(key.task, key.seed)
        return range(position, position + 1)

    def extents_of(self, holds: Holds) -> tuple[Ints, Ints]:
        """Give the first and the last position on each arm of a chunk, from the `Holds` of its line in the ledger."""
        block = self.blocks[holds["block"]]
        arms = [block.arms[place] for place in holds["arms"]]
        arm_starts = np.array([self.span(holds["controller"], arm).start for arm in arms])
        if block.seeds_by_arm is not None:  # These are the extents of all that the block has on each arm.
            first_places = [self._place_in_arm(0, block.seeds_of(arm)[0]) for arm in arms]
            last_places = [self._place_in_arm(self.tasks - 1, block.seeds_of(arm)[-1]) for arm in arms]
            return arm_starts + first_places, arm_starts + last_places
        first, stop = holds["episodes"]
        first_place = self._place_of_block_episode(block, first)
        last_place = self._place_of_block_episode(block, stop - 1)
        return arm_starts + first_place, arm_starts + last_place

    def _place_of_block_episode(self, block: Block, episode: int) -> int:
        """Turn an episode's number within a block, which may have only some seeds, into its number within an arm."""
        task, seed_place = divmod(episode, len(block.seeds))
        return self._place_in_arm(task, block.seeds[seed_place])

    def _place_in_arm(self, task: int, seed: int) -> int:
        return task * len(self.seeds) + self.seeds.index(seed)


def _place_among(column: str, names: list[str]) -> pl.Expr:
    """Give the expression for the index in `names` of each value in a column."""
    return pl.col(column).cast(pl.Enum(names)).to_physical().cast(pl.Int64)

"""What each episode of an arm drew. It follows from the arm's record, and from the episode's task and world seed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints
from situated.core.draws import Draw, Keys, find_distributions, join_path, parse_source, put_values
from situated.core.text import format_value
from situated.evidence.format import DRAWN_DELAY
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

DRAWN_PREFIX = "drawn."
"""How the name begins of the column that holds a path's drawn values."""


def drawn_values(arm: ArmRecord, episodes: pl.DataFrame) -> dict[str, Floats]:
    """Give the numbers that some episodes of one arm drew, by path, each of shape (episodes,).

    Args:
        arm: The arm's record in the manifest.
        episodes: Rows of that arm, stored or fresh. They need the columns `task` and `world_seed`.
    """
    seeds, tasks = _keys_of(episodes)
    return {draw.path: np.array(draw.values(seeds, tasks), np.float64) for draw in list_draws(arm) if draw.is_numeric}


def list_draws(arm: ArmRecord) -> list[Draw]:
    """List what an arm draws for each episode, apart from a stage's `start = { uniform = [...] }`."""
    return [draw for _, _, draw in _locate_draws(arm)]


def _locate_draws(arm: ArmRecord) -> Iterator[tuple[str, Keys, Draw]]:
    """Give each of an arm's draws after its part, and its place in that part's table."""
    if "drawn" not in arm:
        return
    for part, table in arm["stack"].items():
        for keys, distribution in find_distributions(table).items():
            path = join_path(part, keys)
            if path in arm["drawn"]:
                yield part, keys, Draw(path, parse_source(distribution, path), arm["drawn"][path])


def _keys_of(episodes: pl.DataFrame) -> tuple[Ints, Ints]:
    return episodes["world_seed"].to_numpy(), episodes["task"].to_numpy()


def arms_as_drawn(arm: ArmRecord, episodes: pl.DataFrame) -> list[ArmRecord]:
    """Give the arm as each of some of its episodes had it, with values in place of its distributions."""
    seeds, tasks = _keys_of(episodes)
    stacks = [dict(arm["stack"]) for _ in seeds]
    for part, keys, draw in _locate_draws(arm):
        for stack, value in zip(stacks, draw.values(seeds, tasks), strict=True):
            stack[part] = put_values(stack[part], {keys: value})
    delays = episodes[DRAWN_DELAY].fill_null(arm["sensor_delay"])
    return [arm | {"stack": stack, "sensor_delay": delay} for stack, delay in zip(stacks, delays, strict=True)]


def _locate_starts(arm: ArmRecord) -> dict[str, int]:
    """Find where an episode's `realised` has each start that its stage drew by itself, by the start's path."""
    starts = {}
    for place, (stage, *names) in enumerate(arm["quantities"]):
        path = f"{stage}.start"
        if names == ["start"] and path not in arm.get("drawn", ()):
            starts[path] = 2 * place  # Each quantity has a total and a count.
    return starts


class DrawnColumns:
    """Makes the columns `drawn.PATH` of a run's episodes. One is null on an arm that does not draw its path."""

    def __init__(self, evidence: Evidence) -> None:
        self._arms = evidence.declared_arms
        self._dtypes: dict[str, type[pl.DataType]] = {}
        """A path's values are numbers, or else text if any arm chooses among something else."""
        for arm in self._arms.values():
            for draw in list_draws(arm):
                if not draw.is_numeric or draw.path not in self._dtypes:
                    self._dtypes[draw.path] = pl.Float64 if draw.is_numeric else pl.String
            for path in _locate_starts(arm):
                self._dtypes.setdefault(path, pl.Float64)

    def make(self, episodes: pl.DataFrame) -> list[pl.Series]:
        """Make the columns for some rows of facts."""
        if not self._dtypes:
            return []
        columns = {path: np.full(episodes.height, None) for path in self._dtypes}
        facts = episodes.select("arm", "task", "world_seed", "realised", row=pl.int_range(pl.len()))
        for (name,), rows in facts.partition_by("arm", as_dict=True).items():
            for path, values in self._values_by_path(self._arms[str(name)], rows):
                if self._dtypes[path] == pl.String:
                    values = [format_value(value, quote=False) for value in values]
                columns[path][rows["row"].to_numpy()] = values
        return [pl.Series(DRAWN_PREFIX + path, columns[path].tolist(), dtype) for path, dtype in self._dtypes.items()]

    def _values_by_path(self, arm: ArmRecord, rows: pl.DataFrame) -> Iterator[tuple[str, list[Any]]]:
        seeds, tasks = _keys_of(rows)
        for draw in list_draws(arm):
            yield draw.path, draw.values(seeds, tasks)
        for path, place in _locate_starts(arm).items():
            realised = pl.col("realised").list
            was_recorded = realised.get(place + 1, null_on_oob=True) > 0
            yield path, rows.select(pl.when(was_recorded).then(realised.get(place, null_on_oob=True)))[:, 0].to_list()

"""Some arms' episodes as arrays, side by side, for whatever pairs them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.analysis.metrics import FELL, is_cut_off, metric_columns
from situated.analysis.untried import is_untried
from situated.core.arrays import Ints
from situated.core.errors import InputError
from situated.evidence.format import SCALAR_FACTS, START_DIGEST
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import OUTCOMES, SUCCEEDED, is_cut_short, read_rule, score
from situated.scoring.rule import Rule

IS_OPEN = pl.col("outcome").is_in(["error", "unscored"])
"""Whether an episode may or may not have been a success. An abort is known not to be one."""
HAS_PART_MISSING = IS_OPEN | pl.col("end").is_in(["aborted", "diverged"])
"""Whether an episode was broken off or may have gaps, so that its return and its alarms are not a whole episode's."""

_COLUMNS = {
    "is_open": IS_OPEN,
    "is_unscored": pl.col("outcome") == "unscored",
    "fell": FELL,
    "had_nuisance": pl.col("nuisance_alarms") > 0,
    START_DIGEST: pl.col(START_DIGEST).fill_null(0),
    "succeeded": SUCCEEDED,
    "autonomous": pl.col("outcome") == "autonomous",
    "outcome": pl.col("outcome").cast(pl.Enum(OUTCOMES)).to_physical().cast(pl.UInt8),
    **{name: pl.col(name).fill_null(np.nan) for name in ("return", "peak_score", "final_error")},
}
"""The columns that are not gathered just as they are stored, and do not depend on the study."""

_NOT_ASKED_FOR = -1


class TaskAndSeed(NamedTuple):
    """What tells an arm's episodes apart."""

    task: int
    seed: int


def check_complete(evidence: Evidence) -> None:
    """Refuse to compare the arms of a partial run."""
    if not evidence.is_complete:
        raise InputError(f"{evidence.folder} is a partial run, so its arms cannot be compared. Finish the run first.")


def gather_episodes(evidence: Evidence, arms: Sequence[tuple[str, str]], *columns: str) -> list[NDArray[Any]]:
    """Gather columns of some arms' scored episodes into arrays.

    Args:
        evidence: The run.
        arms: Each a controller and an arm. One may come several times.
        columns: Each a stored fact, a name in `_COLUMNS`, `has_part_missing` or `is_untried`. A metric's column is
            `metrics.NAME`, with NaN where it has no value, and `is_cut_off.NAME` goes with it.

    Returns:
        For each column, an array with the shape (arms, episodes), whose episodes come by task and seed. An arm that has
        fewer episodes than the others has them first, and then zeros. So places pair the episodes only of arms that
        have the same seeds, and `sampling_of` says which seed each has.
    """
    distinct, distinct_of_asked = np.unique(_number_arms(evidence, arms), return_inverse=True)
    row_of_arm = np.full(len(evidence.controllers) * len(evidence.arms), _NOT_ASKED_FOR)
    row_of_arm[distinct] = np.arange(len(distinct))
    width = max(evidence.sizes) if evidence.stops_early else evidence.per_arm

    rule = read_rule(evidence)
    expressions = _derived_columns(evidence, rule)
    stored = list(SCALAR_FACTS)
    if "is_untried" in columns:  # It needs a column of lists, which is slow to read.
        expressions["is_untried"] = is_untried(evidence)
        stored.append("realised")

    arrays: list[NDArray[Any]] = []
    spans = [evidence.span(*arm) for arm in dict.fromkeys(arms)]
    for facts in evidence.stream_episodes(stored, spans):
        arm_numbers, places = _locate_rows(evidence, facts)
        rows = row_of_arm[arm_numbers]
        is_wanted = rows != _NOT_ASKED_FOR
        scored = score(facts.filter(is_wanted), rule)
        values = [scored.select(expressions.get(name, name)).to_series().to_numpy() for name in columns]
        if not arrays:
            arrays = [np.zeros((len(distinct), width), column.dtype) for column in values]
        for array, column in zip(arrays, values, strict=True):
            array[rows[is_wanted], places[is_wanted]] = column

    if np.array_equal(distinct_of_asked, np.arange(len(distinct_of_asked))):  # Save a copy.
        return arrays
    return [array[distinct_of_asked] for array in arrays]


def _number_arms(evidence: Evidence, arms: Sequence[tuple[str, str]]) -> list[int]:
    """Give the place of each controller and arm in the order of results."""
    controller_places = {name: place for place, name in enumerate(evidence.controllers)}
    arm_places = {name: place for place, name in enumerate(evidence.arms)}
    return [controller_places[controller] * len(arm_places) + arm_places[arm] for controller, arm in arms]


def _derived_columns(evidence: Evidence, rule: Rule) -> dict[str, pl.Expr]:
    expressions = dict(_COLUMNS)
    for column, value in metric_columns(rule).items():
        expressions[column] = value.fill_null(np.nan)
    for name in rule.named_metrics:
        expressions[f"is_cut_off.{name}"] = IS_OPEN | is_cut_off(evidence, rule, name)
    expressions["has_part_missing"] = HAS_PART_MISSING | is_cut_short(rule)
    return expressions


def _locate_rows(evidence: Evidence, facts: pl.DataFrame) -> tuple[Ints, Ints]:
    """Give each episode's arm, by its place in the order of results, and its own place among that arm's episodes."""
    positions = facts.select(evidence.position()).to_series().to_numpy()
    arm_numbers, places = np.divmod(positions, evidence.per_arm)
    if evidence.is_grown:
        planned = evidence.grown_positions
        places = np.searchsorted(planned, positions) - np.searchsorted(planned, arm_numbers * evidence.per_arm)
    elif evidence.stops_early:  # Close the gaps that are left by the seeds which an arm did not run.
        tasks, seed_places = np.divmod(places, len(evidence.seeds))
        seeds_run = np.array(evidence.sizes)[arm_numbers] // evidence.tasks
        places = tasks * seeds_run + seed_places
    return arm_numbers, places


def episode_at(evidence: Evidence, place: int) -> TaskAndSeed:
    """Name the episode at a place among those of an arm that has every seed."""
    task, seed_place = divmod(int(place), len(evidence.seeds))
    return TaskAndSeed(task, evidence.seeds[seed_place])


def task_name_column(evidence: Evidence) -> dict[str, pl.Expr]:
    """Give the expression for `task_name` in a dict, which is empty if the tasks have no names."""
    names = dict(enumerate(evidence.study.tasks))
    if not names:
        return {}
    return {"task_name": pl.col("task").replace_strict(names, return_dtype=pl.String)}

"""Some arms' episodes as arrays, side by side, for whatever pairs them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.analysis.metrics import FELL, is_cut_off, metric_columns
from situated.analysis.untried import is_untried
from situated.core.errors import InputError
from situated.evidence.format import SCALAR_FACTS, START_DIGEST
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import OUTCOMES, SUCCEEDED, is_cut_short, rule_of, score

IS_OPEN = pl.col("outcome").is_in(["error", "unscored"])
"""It may or may not have been a success. An abort is known not to be one."""
HAS_PART_MISSING = IS_OPEN | pl.col("end").is_in(["aborted", "diverged"])
"""It was broken off, or may have gaps, so what it earned and the alarms that it raised are not a whole episode's."""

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


def check_complete(evidence: Evidence) -> None:
    if not evidence.is_complete:
        raise InputError(f"{evidence.folder} is a partial run, so its arms cannot be compared. Finish the run first.")


def gathered(evidence: Evidence, arms: Sequence[tuple[str, str]], *columns: str) -> list[NDArray[Any]]:
    """For each column, an array with a row for each (controller, arm) and its episodes by task and seed.

    An arm that has fewer than the others has them first.
    A metric's column is `metrics.NAME`, with NaN where it has no value, and `is_cut_off.NAME` goes with it.
    """
    controllers = {name: place for place, name in enumerate(evidence.controllers)}
    names = {name: place for place, name in enumerate(evidence.arms)}
    distinct, rows = np.unique(
        [controllers[controller] * len(names) + names[arm] for controller, arm in arms], return_inverse=True
    )
    row_of = np.full(len(controllers) * len(names), -1)
    row_of[distinct] = np.arange(len(distinct))
    width = max(evidence.sizes) if evidence.stops_early else evidence.per_arm
    rule, arrays = rule_of(evidence), list[NDArray[Any]]()
    known = _COLUMNS | {name: value.fill_null(np.nan) for name, value in metric_columns(rule).items()}
    known |= {f"is_cut_off.{name}": IS_OPEN | is_cut_off(evidence, rule, name) for name in rule.named_metrics}
    known["has_part_missing"] = HAS_PART_MISSING | is_cut_short(rule)
    stored = list(SCALAR_FACTS)
    if "is_untried" in columns:
        known["is_untried"] = is_untried(evidence)
        stored.append("realised")
    for facts in evidence.scan(stored, [evidence.span(*arm) for arm in dict.fromkeys(arms)]):
        arm, episode = np.divmod(facts.select(evidence.position()).to_series().to_numpy(), evidence.per_arm)
        if evidence.stops_early:
            task, seed = np.divmod(episode, len(evidence.seeds))
            episode = task * (np.array(evidence.sizes)[arm] // evidence.tasks) + seed
        wanted = row_of[arm] >= 0
        scored = score(facts.filter(wanted), rule)
        values = [scored.select(known.get(name, name)).to_series().to_numpy() for name in columns]
        arrays = arrays or [np.zeros((len(distinct), width), column.dtype) for column in values]
        for array, column in zip(arrays, values, strict=True):
            array[row_of[arm[wanted]], episode[wanted]] = column
    return arrays if np.array_equal(rows, np.arange(len(rows))) else [array[rows] for array in arrays]


def episode_at(evidence: Evidence, place: int, seeds: int | None = None) -> dict[str, int]:
    """Among the episodes of its first so many `seeds`. Default: all."""
    task, seed = divmod(int(place), seeds or len(evidence.seeds))
    return {"task": task, "seed": evidence.seeds[seed]}


def task_name(evidence: Evidence) -> dict[str, pl.Expr]:
    """That column, where tasks have names."""
    names = dict(enumerate(evidence.study.tasks))
    return {"task_name": pl.col("task").replace_strict(names, return_dtype=pl.String)} if names else {}

"""What each arm's stages measured of their own effect: delays, losses, and parameters before and after.

An episode's column `realised` holds a total and a count for each of its arm's `quantities`, in turn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator

from situated.analysis.arms import ArmKey
from situated.analysis.stacks import acting_stages
from situated.core.draws import find_distributions
from situated.core.records import Record, inline, optional
from situated.evidence.format import ARM_COLUMNS
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

_PARAMETERS = "parameters"

StageMeans = dict[str, float | None]
"""The mean of each quantity that a stage measures, by the stage's name for it. None where it never measured one."""


@dataclass(frozen=True, kw_only=True)
class ParameterChange(Record):
    """The mean value of one of the world's parameters, before and after a stage changed it."""

    before: float | None
    after: float | None
    """None if it was never changed."""
    drawn: bool | None = optional()
    """True if the arm draws some of the world's parameters, so that its episodes may differ from these means."""


def _pick_stages(keys: Mapping[str, Any]) -> dict[str, StageMeans]:
    return {path: means for path, means in keys.items() if path != _PARAMETERS}


@dataclass(frozen=True, kw_only=True)
class Realised(Record):
    """What the stages of one arm were measured to do."""

    stages: Annotated[dict[str, StageMeans], BeforeValidator(_pick_stages)] = inline()
    """By the stage's path."""
    parameters: dict[str, ParameterChange] | None = optional()
    """By the parameter's name."""


NOTHING_REALISED = Realised(stages={})


def tally_realised(episodes: pl.DataFrame) -> pl.DataFrame:
    """Give each arm's sum of every number in `realised`, as columns named by position."""
    measured = episodes.filter(pl.col("steps") > 0).select(*ARM_COLUMNS, "realised")
    width = measured.select(pl.col("realised").list.len().max()).item()
    if not width:
        return measured.select(ARM_COLUMNS).clear()
    sums = [pl.col("realised").list.get(place, null_on_oob=True).sum().alias(str(place)) for place in range(width)]
    return measured.group_by(ARM_COLUMNS).agg(sums)


def average_realised(evidence: Evidence, tallies: list[pl.DataFrame]) -> dict[ArmKey, Realised]:
    """Turn the frames of `tally_realised` into means, for each controller and arm that measures anything."""
    arms = evidence.declared_arms
    totals = pl.concat(tallies, how="diagonal").group_by(ARM_COLUMNS).sum()
    realised = {}
    for controller, arm, *sums in totals.iter_rows():
        if arms[arm]["quantities"]:
            realised[controller, arm] = _average_quantities(arms[arm], sums, evidence.world.dt)
    return realised


def _draws_parameters(arm: ArmRecord) -> bool:
    stages = (stage for stage in acting_stages(arm) if stage.kind in ("set", "scale"))
    return "drawn" in arm and any(find_distributions(stage.table) for stage in stages)


def _average_quantities(arm: ArmRecord, sums: Sequence[float], dt: float | None) -> Realised:
    """Average one arm's quantities, each named as (path, quantity) or as ("parameters", name, "before" or "after")."""
    stages: dict[str, StageMeans] = {}
    parameters: dict[str, StageMeans] = {}
    for place, (*owner, name) in enumerate(arm["quantities"]):
        total = sums[2 * place]
        count = sums[2 * place + 1]
        owners = parameters if owner[0] == _PARAMETERS else stages
        means = owners.setdefault(owner[-1], {})
        means[name] = total / count if count else None
        if name == "steps" and dt:
            means["ms"] = 1000 * dt * total / count if count else None
    if not parameters:
        return Realised(stages=stages)
    drawn = _draws_parameters(arm) or None
    changes = {name: ParameterChange(**means, drawn=drawn) for name, means in parameters.items()}
    return Realised(stages=stages, parameters=changes)

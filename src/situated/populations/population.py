"""A population's evidence as arrays: each stack's probe traces and held-out outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.episodes import check_complete, gather_episodes
from situated.core.arrays import Floats, Ints
from situated.core.component import parse
from situated.core.errors import InputError
from situated.evidence.derived import number_steps, to_matrix
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence
from situated.populations.traces import Traces, moments, stacked, traced
from situated.runs.rerun import completed
from situated.scoring.outcomes import read_rule, score
from situated.study.declaration import Declaration
from situated.study.transfer import Design, TransferKeys, split_episodes
from situated.worlds import WORLDS
from situated.worlds.abilities import HasTasks

PROBES = "probes"
_STEPS_AT_ONCE = 1_000_000


def tasks_of(world: dict[str, Any]) -> list[tuple[float, float]]:
    kind = WORLDS.get(world["kind"])
    declared = parse(kind, world, "world") if kind and issubclass(kind, HasTasks) else None
    return declared.starts_and_targets() if isinstance(declared, HasTasks) else []


def design_in(evidence: Evidence) -> Design:
    keys = parse(TransferKeys, evidence.study.transfer, "transfer")
    return split_episodes(keys, evidence.seeds, tasks_of(evidence.study.world))


def trace_rows(
    evidence: Evidence, positions: Ints, horizon: int, study: Declaration | None, *, may_import: bool
) -> dict[str, Any]:
    """The traces of the episodes at these positions, in that order. Steps that are not stored are run again."""
    pieces, size = [], max(1, _STEPS_AT_ONCE // evidence.world.horizon)
    for group in np.array_split(positions, -(-len(positions) // size)):
        span, wanted = range(group.min(), group.max() + 1), pl.DataFrame({"position": group})
        episodes, stored = (
            wanted.join(
                pl.concat(
                    page.with_columns(position=evidence.position()).join(wanted, on="position", how="semi")
                    for page in evidence.read_pages(table, span)
                ),
                on="position",
                maintain_order="left",
            ).drop("position")
            for table in ("episodes", "steps")
        )
        episodes = score(episodes, read_rule(evidence))
        if (
            unusable := episodes.filter(pl.col("outcome").is_in(["error", "unscored"]) | (pl.col("steps") == 0))
        ).height:
            which = '"{}" on arm "{}", task {}, seed {}'.format(*unusable.select(*KEY_COLUMNS).row(0))
            raise InputError(f"a probe has no steps, is unscored or ended in error: {which}. Mend that first.")
        pieces.append(
            traced(
                episodes,
                number_steps(completed(evidence, episodes, stored, study, may_import=may_import), episodes),
                horizon,
            )
        )
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def as_table(traces: Traces, arms: Sequence[str]) -> pl.DataFrame:
    count = traces.succeeded.size
    columns = {
        name: pl.Series(array.reshape(count, -1).astype(np.float64)).cast(pl.List(pl.Float64))
        for name, array in vars(traces).items()
        if array.size
    }
    return pl.DataFrame({"arm": np.repeat(arms, count // len(arms)).tolist(), **columns})


def _stored(evidence: Evidence, probes: int) -> Traces:
    (name,) = evidence.parts[PROBES]["files"]
    table, count = pl.read_parquet(evidence.read_checked(name)), len(moments(evidence.world.horizon))
    rows = {
        name: to_matrix(table[name]) if name in table.columns else np.empty((table.height, 0))
        for name in Traces.__annotations__
    }
    shaped = {
        name: rows[name].reshape(table.height, length, rows[name].shape[1] // length)
        for name, length in (("states", count + 1), ("commands", count))
    }
    return stacked(rows | shaped | {"running": rows["running"] > 0, "succeeded": rows["succeeded"][:, 0] > 0}, probes)


@dataclass(frozen=True)
class Population:
    arms: list[str]
    design: Design
    traces: Traces
    outcomes: Floats
    """For each stack, 1 for each held-out episode that was an autonomous success."""


def population_of(evidence: Evidence, controller: str, study: Declaration | None = None) -> Population:
    check_complete(evidence)
    arms = [name for name, arm in evidence.declared_arms.items() if arm["section"] in ("grid", "sample")]
    if not arms:
        raise InputError(
            "that evidence has no population of stacks. Make one with [sample] or [grid], and `situated transfer`."
        )
    design, part = design_in(evidence), evidence.parts.get(PROBES, {})
    if (part.get("controller"), part.get("stacks"), part.get("seeds")) == (controller, len(arms), len(evidence.seeds)):
        traces = _stored(evidence, len(design.probes))
    else:
        positions = np.add.outer([evidence.span(controller, arm).start for arm in arms], design.probes).ravel()
        traces = stacked(
            trace_rows(evidence, positions, evidence.world.horizon, study, may_import=False),
            len(design.probes),
        )
    (won,) = gather_episodes(evidence, [(controller, arm) for arm in arms], "autonomous")
    return Population(arms, design, traces, 1.0 * won[:, design.held_out])

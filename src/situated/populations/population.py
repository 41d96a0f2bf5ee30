"""A population's evidence as arrays: each stack's probe traces and held-out outcomes."""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from situated.analysis.episodes import IS_OPEN, check_complete, gather_episodes
from situated.core.arrays import Floats, Ints
from situated.core.component import Table, parse
from situated.core.errors import InputError
from situated.evidence.derived import number_steps, to_matrix
from situated.evidence.format import KEY_COLUMNS, encode
from situated.evidence.reader import Evidence
from situated.evidence.writer import Writer
from situated.populations.traces import Traces, choose_moments, concatenate_traces, extract_traces
from situated.scoring.outcomes import read_rule, rule_keys, score
from situated.study.transfer import Design, TransferKeys, split_episodes
from situated.worlds import WORLDS
from situated.worlds.abilities import HasTasks

_PROBES_PART = "probes"
"""The part of the evidence that keeps the traces, so that the probes need not be run again."""
_STEPS_AT_ONCE = 1_000_000

Task = tuple[float, float]
"""A task's start and target."""

CompleteSteps = Callable[[Evidence, pl.DataFrame, pl.DataFrame], pl.DataFrame]
"""Takes evidence, some of its episodes and their stored steps, and gives all of their steps by running any again."""


@dataclass(frozen=True)
class Population:
    """The stacks of a study's `[sample]` or `[grid]`, under one controller."""

    controller: str
    arms: list[str]
    """Each stack's arm."""
    design: Design
    horizon: int
    traces: Traces
    outcomes: Floats
    """1 for each held-out episode that was an autonomous success, and otherwise 0. Shape (stacks, episodes)."""

    @property
    def success_rates(self) -> Floats:
        """The share of each stack's held-out episodes that succeeded. Shape (stacks,)."""
        rates: Floats = self.outcomes.mean(axis=1)
        return rates


def list_tasks(world: Table) -> list[Task]:
    """List the tasks of the world that a table declares. Most worlds have only one, and list none."""
    kind = WORLDS.get(world["kind"])
    if kind is None or not issubclass(kind, HasTasks):
        return []
    return parse(kind, world, "world").starts_and_targets()


def hash_design(evidence: Evidence, design: Design) -> str:
    """Hash what is the same for every stack: the world, the horizon, the success rule and the episodes' roles."""
    fixed = [
        evidence.study.world,
        evidence.world.horizon,
        rule_keys(evidence),
        design.probes.tolist(),
        design.held_out.tolist(),
    ]
    text = json.dumps(encode(fixed), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _read_rows_at(evidence: Evidence, table: str, positions: Ints) -> pl.DataFrame:
    """Read a table's rows for the episodes at some positions, in the order of those."""
    span = range(positions.min(), positions.max() + 1)
    wanted = pl.DataFrame({"position": positions})
    pages = []
    for page in evidence.read_pages(table, span):
        positioned = page.with_columns(position=evidence.position())
        pages.append(positioned.join(wanted, on="position", how="semi"))
    return wanted.join(pl.concat(pages), on="position", maintain_order="left").drop("position")


def _check_usable(episodes: pl.DataFrame) -> None:
    """Refuse scored probes of which any has no steps or no known outcome."""
    unusable = episodes.filter(IS_OPEN | (pl.col("steps") == 0))
    if unusable.height:
        controller, arm, task, seed = unusable.select(*KEY_COLUMNS).row(0)
        raise InputError(
            "a probe has no steps, is unscored or ended in error: "
            f'"{controller}" on arm "{arm}", task {task}, seed {seed}. Mend that first.'
        )


def read_traces(evidence: Evidence, positions: Ints, horizon: int, complete_steps: CompleteSteps) -> Traces:
    """Read the traces of some episodes.

    Args:
        evidence: A run, or a scored log.
        positions: Where the episodes stand in the evidence. Shape (stacks, probes).
        horizon: The population's horizon, which sets the steps at which a trace is sampled.
        complete_steps: Supplies the steps that are not stored.
    """
    episodes_at_once = max(1, _STEPS_AT_ONCE // evidence.world.horizon)
    batch_count = math.ceil(positions.size / episodes_at_once)
    pieces = []
    for batch in np.array_split(positions.ravel(), batch_count):
        facts = _read_rows_at(evidence, "episodes", batch)
        stored_steps = _read_rows_at(evidence, "steps", batch)
        episodes = score(facts, read_rule(evidence))
        _check_usable(episodes)
        steps = number_steps(complete_steps(evidence, episodes, stored_steps), episodes)
        pieces.append(extract_traces(episodes, steps, horizon))
    return concatenate_traces(pieces).regroup(positions.shape[1])


def _tabulate_traces(traces: Traces, arms: Sequence[str]) -> pl.DataFrame:
    """Give a row for each probe of each stack. Each array that is not empty becomes a column of flat lists."""
    row_count = traces.stack_count * traces.probe_count
    columns = {"arm": pl.Series(np.repeat(arms, traces.probe_count).tolist())}
    for name, array in traces.arrays().items():
        if array.size:
            rows = array.reshape(row_count, -1).astype(np.float64)
            columns[name] = pl.Series(rows).cast(pl.List(pl.Float64))
    return pl.DataFrame(columns)


def store_traces(writer: Writer, evidence: Evidence, population: Population) -> None:
    """Keep a population's traces in its evidence, unless that has them for as many stacks and seeds."""
    stack_count = len(population.arms)
    seed_count = len(evidence.seeds)
    part = evidence.parts.get(_PROBES_PART, {})
    if part.get("stacks") == stack_count and part["seeds"] == seed_count:
        return
    table = _tabulate_traces(population.traces, population.arms)
    writer.commit(_PROBES_PART, probes=table, controller=population.controller, stacks=stack_count, seeds=seed_count)


def _has_stored_traces(evidence: Evidence, controller: str, stack_count: int) -> bool:
    part = evidence.parts.get(_PROBES_PART, {})
    stored_for = (part.get("controller"), part.get("stacks"), part.get("seeds"))
    return stored_for == (controller, stack_count, len(evidence.seeds))


def _read_stored_traces(evidence: Evidence, probe_count: int) -> Traces:
    """Read back what `store_traces` kept."""
    (file,) = evidence.parts[_PROBES_PART]["files"]
    table = pl.read_parquet(evidence.read_checked(file))
    stack_count = table.height // probe_count
    moment_count = len(choose_moments(evidence.world.horizon))

    def read_column(name: str) -> Floats:
        if name not in table.columns:
            return np.empty((stack_count, probe_count, 0))
        rows = to_matrix(table[name])
        return rows.reshape(stack_count, probe_count, rows.shape[1])

    def read_signal(name: str, length: int) -> Floats:
        flat = read_column(name)
        return flat.reshape(stack_count, probe_count, length, flat.shape[2] // length)

    return Traces(
        states=read_signal("states", moment_count + 1),
        commands=read_signal("commands", moment_count),
        running=read_column("running") > 0,
        targets=read_column("targets"),
        summaries=read_column("summaries"),
        succeeded=read_column("succeeded")[..., 0] > 0,
    )


def read_population(evidence: Evidence, controller: str, complete_steps: CompleteSteps) -> Population:
    """Read one controller's population from a whole run.

    Raises:
        InputError: If the run is partial or has no population, or if a probe cannot be used.
    """
    check_complete(evidence)
    arms = [name for name, arm in evidence.declared_arms.items() if arm["section"] in ("grid", "sample")]
    if not arms:
        raise InputError(
            "that evidence has no population of stacks. Make one with [sample] or [grid], and `situated transfer`."
        )
    keys = parse(TransferKeys, evidence.study.transfer, "transfer")
    design = split_episodes(keys, evidence.seeds, list_tasks(evidence.study.world))
    horizon = evidence.world.horizon

    if _has_stored_traces(evidence, controller, len(arms)):
        traces = _read_stored_traces(evidence, len(design.probes))
    else:
        arm_starts = [evidence.span(controller, arm).start for arm in arms]
        traces = read_traces(evidence, np.add.outer(arm_starts, design.probes), horizon, complete_steps)
    (succeeded,) = gather_episodes(evidence, [(controller, arm) for arm in arms], "autonomous")
    outcomes = 1.0 * succeeded[:, design.held_out]
    return Population(
        controller=controller, arms=arms, design=design, horizon=horizon, traces=traces, outcomes=outcomes
    )

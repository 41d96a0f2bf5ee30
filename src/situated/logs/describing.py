"""The manifest of an imported log: its arms, the order of its episodes, its period and its signals."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from situated.analysis.requirements import Requirement
from situated.core.errors import InputError, listing, unknown
from situated.evidence.format import declared_seeds
from situated.evidence.manifest import (
    ArmRecord,
    BlockRecord,
    CodeRecord,
    LogSource,
    Manifest,
    SignalRecord,
    StudyRecord,
    Trials,
    WorldRecord,
)
from situated.evidence.origin import origin
from situated.logs.finding import Logs
from situated.logs.layout import Layout
from situated.logs.spool import Spool
from situated.scoring.rescoring import OwnRule
from situated.scoring.rule import Rule

_SPLIT = "episodes that are cut from one recording are not independent, and the intervals take them to be"


class LogStudy(NamedTuple):
    name: str
    reference: str | None
    layout: Layout
    rule: Rule
    requirements: list[Requirement]
    settles_by_time: bool = False
    """Whether the rule gave its steps as a time."""


class Order(NamedTuple):
    """How a log's episodes are laid out."""

    controllers: list[str]
    arms: list[str]
    seeds: Sequence[int]
    tasks: int
    paired: bool


def _natural(name: str) -> list[tuple[int, str]]:
    """So that trial 2 comes before trial 10."""
    return [(len(part), part) if part.isdecimal() else (0, part) for part in re.split(r"(\d+)", name)]


def _in_order(names: pl.Series, first: str | None) -> list[str]:
    return sorted(names.unique().to_list(), key=lambda name: (name != first, _natural(name)))


def _keyed(
    spool: Spool, layout: Layout, controllers: list[str], arms: list[str]
) -> tuple[pl.DataFrame, Sequence[int], int, bool]:
    """The episodes in order with their tasks and seeds, all seeds, the number of tasks, and whether they are paired."""
    episodes, given = spool.episodes, ["given_task", "given_seed"]
    padded = pl.col("episode").str.replace_all(r"\d+", "0" * 20 + "$0").str.replace_all(r"0*(\d{21})", "$1")
    order = [
        pl.col("controller").cast(pl.Enum(controllers)),
        pl.col("arm").cast(pl.Enum(arms)),
        *given,
        padded,
        "episode",
    ]
    episodes = episodes.sort(order)
    seeds, tasks = episodes["given_seed"].unique().sort(), episodes["given_task"].n_unique()
    is_full = (
        episodes.height
        == episodes.n_unique(["controller", "arm", *given])
        == len(controllers) * len(arms) * tasks * len(seeds)
    )
    name = (
        pl.when(pl.col("episode") == "").then(pl.format("task {}, seed {}", *given)).otherwise("episode").alias("name")
    )
    if layout.seed and is_full and episodes["given_task"].max() == tasks - 1:
        return episodes.with_columns(name, task="given_task", seed="given_seed"), seeds.to_list(), tasks, True
    episodes = episodes.with_columns(
        name, task=pl.lit(0, pl.Int64), seed=pl.int_range(pl.len()).over("controller", "arm")
    )
    return episodes, range(episodes["seed"].n_unique()), 1, False


def _trials(episodes: pl.DataFrame, layout: Layout) -> Trials | None:
    if not (layout.task or layout.seed):
        return None
    return Trials(tasks=episodes["given_task"].to_list(), seeds=episodes["given_seed"].to_list() if layout.seed else [])


def usual_period(spool: Spool, layout: Layout) -> float | None:
    """Seconds from one row to the next: as declared, or else the median."""
    if layout.dt or not layout.time:
        return layout.dt
    stride = pl.col("moment").diff().filter(pl.col("row").diff() == 0).cast(pl.Float32)
    pooled = np.concatenate(
        [rows.select(stride).to_series().to_numpy() for _, rows in spool.buckets(moments_only=True)]
    )
    return (float(f"{np.median(pooled):.4g}") or None) if len(pooled) else None


def _world(spool: Spool, layout: Layout, tasks: int, dt: float | None, rule_has_target: bool) -> WorldRecord:
    widths = {
        "state": spool.width("next_state") or spool.width("state"),
        "reading": spool.width("observed"),
        "command": spool.width("command"),
    }
    columns = {"state": layout.state or layout.next_state, "reading": layout.observed, "command": layout.command}
    target = 0 if rule_has_target else len(layout.fixed_target or ()) or spool.width("target")
    if not layout.error and target not in (0, widths["state"]) and widths["state"]:
        raise InputError(f"log.state has {widths['state']} numbers, and log.target {target}. Give one target for each.")
    names = {name: list(columns[name] or ()) if len(columns[name] or ()) == widths[name] else [] for name in widths}
    return WorldRecord(
        implementation=f"imported from {listing((path.name for path in spool.files), 3)}",
        task_family="a log's episodes",
        tasks=tasks,
        horizon=max(1, spool.episodes["rows"].to_numpy().max().item() - (not layout.next_state)),
        dt=dt,
        target_width=target,
        output=None,
        angles=[],
        seeded=False,
        deterministic=False,
        fingerprint={},
        signals={
            name: SignalRecord(width=width, names=names[name], symbols={}, parts={"": width}, left_out=[])
            for name, width in widths.items()
        },
    )


def sort_episodes(spool: Spool, study: LogStudy) -> Order:
    """Put the spool's episodes in order."""
    controllers = _in_order(spool.episodes["controller"], None)
    arms = _in_order(spool.episodes["arm"], study.reference or "reference")
    if study.reference not in (None, *arms):
        raise unknown("reference arm", study.reference, arms)
    episodes, seeds, tasks, paired = _keyed(spool, study.layout, controllers, arms)
    spool.sort(episodes)
    return Order(controllers, arms, seeds, tasks, paired)


def make_manifest(
    spool: Spool, order: Order, study: LogStudy, dt: float | None, own_rule: OwnRule, logs: Logs, hashes: list[str]
) -> Manifest:
    layout, needs, episodes = study.layout, study.rule.needs(), spool.episodes
    controllers, arms, seeds, tasks, paired = order
    if layout.target and needs.target is not None and not layout.error:
        raise InputError("the target is given both under [log] and under [success]. Keep one.")
    sizes = Counter(episodes.select("controller", "arm").rows())
    warnings = [*logs.warnings, *spool.warnings]
    conditions = {"help": ["declared impossible"]} if layout.unattended else {}
    conditions |= {"split": [_SPLIT]} if layout.split else {}
    stack: dict[str, Any] = {"monitor": {}} if layout.alarm else {}
    return Manifest(
        **origin(),
        imported=LogSource(
            files=[[path.name, digest] for path, digest in zip(logs.files, hashes, strict=True)],
            paired=paired,
            trials=None if paired else _trials(episodes, layout),
            gives_errors=bool(layout.error),
            timed=bool(layout.time),
            averages_by_time=bool(layout.time),
            settles_by_time=bool(study.settles_by_time and layout.time),
            episodes=[sizes[pair] for pair in product(controllers, arms)],
        ),
        study=StudyRecord(
            name=study.name,
            seeds=declared_seeds(seeds),
            world={"kind": "log"},
            log=layout.declared(),
            sweep={},
            require=[wanted.declared() for wanted in study.requirements],
            twins=False,
            **study.rule.tables(),
        ),
        world=_world(spool, layout, tasks, dt, needs.target is not None),
        controllers={name: CodeRecord(fingerprint={}) for name in controllers},
        success=CodeRecord(fingerprint=own_rule.fingerprint),
        conditions={"delay_fill": ["not known"], **conditions},
        warnings=warnings,
        arms=[
            ArmRecord(
                name=name,
                section="arms",
                changes={},
                stack=stack,
                own_draws=None,
                sensor_delay=0,
                quantities=layout.quantities,
                repeats_reference=False,
            )
            for name in arms
        ],
        all_steps=True,
        blocks=[BlockRecord(arms=arms, seeds=declared_seeds(seeds), all_steps=True)],
    )

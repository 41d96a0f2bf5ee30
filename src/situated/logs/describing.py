"""The manifest of an imported log: its arms, the order of its episodes, its period and its signals."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from situated.analysis.requirements import Requirement
from situated.core.errors import InputError, format_list, unknown_name_error
from situated.core.rounding import round_to_digits
from situated.evidence.format import encode_seeds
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
from situated.evidence.origin import describe_origin
from situated.logs.finding import Logs
from situated.logs.layout import Layout
from situated.logs.spool import Spool
from situated.scoring.rescoring import UserFunctions
from situated.scoring.rule import Rule

_NOT_INDEPENDENT = "episodes that are cut from one recording are not independent, and the intervals take them to be"
_PADDED_DIGITS = 21
"""The numbers in episodes' names are padded to this many digits, so that they sort by their values."""


class LogStudy(NamedTuple):
    """What a study asks of a log."""

    name: str
    reference: str | None
    """The arm that the others are compared with, if the study names one."""
    layout: Layout
    rule: Rule
    requirements: list[Requirement]
    settles_by_time: bool = False
    """Whether the rule gave its steps as a time."""

    @property
    def settles_by_the_clock(self) -> bool:
        """Whether the rule gave a time, and the log has a clock by which to measure it."""
        return bool(self.settles_by_time and self.layout.time)


class EpisodeOrder(NamedTuple):
    """How a log's episodes are laid out."""

    controllers: list[str]
    arms: list[str]
    seeds: Sequence[int]
    tasks: int
    paired: bool
    """Whether every arm and controller has each of the log's tasks and seeds once. If not, seeds only number them."""


def _natural_key(name: str) -> list[tuple[int, str]]:
    """Give a key by which trial 2 comes before trial 10."""
    key = []
    for part in re.split(r"(\d+)", name):
        digits = len(part) if part.isdecimal() else 0
        key.append((digits, part))
    return key


def _sort_names(names: pl.Series, first: str | None = None) -> list[str]:
    return sorted(names.unique().to_list(), key=lambda name: (name != first, _natural_key(name)))


def _sort_by_identity(episodes: pl.DataFrame, controllers: list[str], arms: list[str]) -> pl.DataFrame:
    # Put zeros before every run of digits, and then cut each run back to `_PADDED_DIGITS`.
    overpadded_name = pl.col("episode").str.replace_all(r"\d+", "0" * (_PADDED_DIGITS - 1) + "$0")
    padded_name = overpadded_name.str.replace_all(rf"0*(\d{{{_PADDED_DIGITS}}})", "$1")
    return episodes.sort(
        pl.col("controller").cast(pl.Enum(controllers)),
        pl.col("arm").cast(pl.Enum(arms)),
        "given_task",
        "given_seed",
        padded_name,
        "episode",
    )


def _is_a_full_grid(episodes: pl.DataFrame) -> bool:
    """Whether each controller, arm, task and seed has exactly one episode, and the tasks are numbered from 0."""
    axes = ["controller", "arm", "given_task", "given_seed"]
    combinations = math.prod(episodes[axis].n_unique() for axis in axes)
    has_each_once = episodes.height == episodes.n_unique(axes) == combinations
    return has_each_once and episodes["given_task"].max() == episodes["given_task"].n_unique() - 1


def sort_episodes(spool: Spool, study: LogStudy) -> EpisodeOrder:
    """Put the spool's episodes in order, and give each the `task`, `seed` and `name` that it has in the evidence."""
    controllers = _sort_names(spool.episodes["controller"])
    arms = _sort_names(spool.episodes["arm"], first=study.reference or "reference")
    if study.reference is not None and study.reference not in arms:
        raise unknown_name_error("reference arm", study.reference, arms)

    episodes = _sort_by_identity(spool.episodes, controllers, arms)
    by_numbers = pl.format("task {}, seed {}", "given_task", "given_seed")
    episodes = episodes.with_columns(name=pl.when(pl.col("episode") == "").then(by_numbers).otherwise("episode"))
    if study.layout.seed and _is_a_full_grid(episodes):
        episodes = episodes.with_columns(task="given_task", seed="given_seed")
        seeds = episodes["seed"].unique().sort().to_list()
        order = EpisodeOrder(controllers, arms, seeds, tasks=episodes["task"].n_unique(), paired=True)
    else:
        place_in_arm = pl.int_range(pl.len()).over("controller", "arm")
        episodes = episodes.with_columns(task=pl.lit(0, pl.Int64), seed=place_in_arm)
        order = EpisodeOrder(controllers, arms, range(episodes["seed"].n_unique()), tasks=1, paired=False)
    spool.sort(episodes)
    return order


def find_period(spool: Spool, layout: Layout) -> float | None:
    """Give the seconds from one row to the next: as declared, or else the median to four digits, if there is one."""
    if layout.dt or not layout.time:
        return layout.dt
    stride = pl.col("moment").diff().filter(pl.col("row").diff() == 0).cast(pl.Float32)
    strides = np.concatenate([rows.select(stride).to_series().to_numpy() for rows in spool.read_moments()])
    if not len(strides):
        return None
    period = round_to_digits(np.median(strides), 4)
    if period == 0:
        return None
    return period


def _describe_signal(columns: Sequence[str], width: int) -> SignalRecord:
    """Describe a signal, whose channels have the names of its columns if it has one column for each."""
    names = list(columns) if len(columns) == width else []
    return SignalRecord(width=width, names=names, symbols={}, parts={"": width}, left_out=[])


def _count_target_channels(spool: Spool, study: LogStudy) -> int:
    """Count the channels of the log's own target. It has none where the rule gives the target."""
    if study.rule.needs().target is not None:
        return 0
    if study.layout.fixed_target:
        return len(study.layout.fixed_target)
    return spool.width("target")


def _describe_world(spool: Spool, study: LogStudy, tasks: int, dt: float | None) -> WorldRecord:
    layout = study.layout
    state_width = spool.width("next_state") or spool.width("state")
    target_width = _count_target_channels(spool, study)
    if not layout.error and state_width and target_width not in (0, state_width):
        raise InputError(
            f"log.state has {state_width} numbers, and log.target {target_width}. Give one target for each."
        )
    most_steps = spool.episodes["rows"].to_numpy().max().item()
    if not layout.next_state:  # a step leads from one row to the next
        most_steps -= 1
    return WorldRecord(
        implementation=f"imported from {format_list((path.name for path in spool.files), 3)}",
        task_family="a log's episodes",
        tasks=tasks,
        horizon=max(1, most_steps),
        dt=dt,
        target_width=target_width,
        output=None,
        angles=[],
        seeded=False,
        deterministic=False,
        fingerprint={},
        signals={
            "state": _describe_signal(layout.state_columns, state_width),
            "reading": _describe_signal(layout.columns_of("observed"), spool.width("observed")),
            "command": _describe_signal(layout.columns_of("command"), spool.width("command")),
        },
    )


def _describe_trials(episodes: pl.DataFrame, order: EpisodeOrder, layout: Layout) -> Trials | None:
    """Keep the log's own tasks and seeds, where it has them and the evidence numbers its episodes otherwise."""
    if order.paired or not (layout.task or layout.seed):
        return None
    seeds = episodes["given_seed"].to_list() if layout.seed else []
    return Trials(tasks=episodes["given_task"].to_list(), seeds=seeds)


def _describe_source(spool: Spool, order: EpisodeOrder, study: LogStudy, hashes: Sequence[str]) -> LogSource:
    layout = study.layout
    sizes = Counter(spool.episodes.select("controller", "arm").rows())
    return LogSource(
        files=[[path.name, digest] for path, digest in zip(spool.files, hashes, strict=True)],
        paired=order.paired,
        trials=_describe_trials(spool.episodes, order, layout),
        gives_errors=bool(layout.error),
        timed=bool(layout.time),
        averages_by_time=bool(layout.time),
        settles_by_time=study.settles_by_the_clock,
        episodes=[sizes[pair] for pair in product(order.controllers, order.arms)],
    )


def _describe_arm(name: str, layout: Layout) -> ArmRecord:
    stack: dict[str, Any] = {"monitor": {}} if layout.alarm else {}
    return ArmRecord(
        name=name,
        section="arms",
        changes={},
        stack=stack,
        own_draws=None,
        sensor_delay=0,
        quantities=layout.quantities,
        repeats_reference=False,
    )


def _list_conditions(layout: Layout) -> dict[str, list[str]]:
    conditions = {"delay_fill": ["not known"]}
    if layout.unattended:
        conditions["help"] = ["declared impossible"]
    if layout.split:
        conditions["split"] = [_NOT_INDEPENDENT]
    return conditions


def make_manifest(
    *,
    logs: Logs,
    hashes: Sequence[str],
    spool: Spool,
    order: EpisodeOrder,
    study: LogStudy,
    dt: float | None,
    own_rule: UserFunctions,
) -> Manifest:
    """Describe a log as the evidence of a study.

    Args:
        logs: The logs that were read.
        hashes: The hash of each of their files.
        spool: Their rows, with the episodes sorted.
        order: How that sorting laid the episodes out.
        study: What is asked of them.
        dt: Their period in seconds, if they have one.
        own_rule: Any code of the user's that the rule calls.

    Raises:
        InputError: If the target is given twice, or is not as wide as the state.
    """
    layout = study.layout
    if layout.target and study.rule.needs().target is not None and not layout.error:
        raise InputError("the target is given both under [log] and under [success]. Keep one.")
    return Manifest(
        **describe_origin(),
        imported=_describe_source(spool, order, study, hashes),
        study=StudyRecord(
            name=study.name,
            seeds=encode_seeds(order.seeds),
            world={"kind": "log"},
            log=layout.to_table(),
            sweep={},
            require=[requirement.to_table() for requirement in study.requirements],
            twins=False,
            **study.rule.tables(),
        ),
        world=_describe_world(spool, study, order.tasks, dt),
        controllers={name: CodeRecord(fingerprint={}) for name in order.controllers},
        success=CodeRecord(fingerprint=own_rule.fingerprint),
        conditions=_list_conditions(layout),
        warnings=[*logs.warnings, *spool.warnings],
        arms=[_describe_arm(name, layout) for name in order.arms],
        all_steps=True,
        blocks=[BlockRecord(arms=order.arms, seeds=encode_seeds(order.seeds), all_steps=True)],
    )

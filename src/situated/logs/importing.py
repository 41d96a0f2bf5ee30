"""A user's log as ordinary evidence, marked as imported."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from situated.analysis.requirements import Requirement, check_requirements
from situated.core.errors import InputError, listing, unknown
from situated.core.times import Clock, ProvisionalClock
from situated.core.writing import scratch_folder
from situated.evidence.format import CLOSING, FACTS, as_stored, declared_seeds, fill_columns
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
from situated.evidence.writer import Writer
from situated.logs import trials
from situated.logs.doubts import Doubts
from situated.logs.episodes import BLANK, Converter
from situated.logs.finding import Logs
from situated.logs.gaps import with_gaps
from situated.logs.layout import Layout
from situated.logs.spool import Spool, store
from situated.scoring import rescoring
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.sources import Sources
from situated.scoring.outcomes import score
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


class _Order(NamedTuple):
    controllers: list[str]
    arms: list[str]
    seeds: Sequence[int]
    tasks: int
    paired: bool


class _Part(NamedTuple):
    """Some episodes, each scored on its own."""

    episodes: pl.DataFrame
    outlines: pl.DataFrame
    steps: Path
    """A scratch file."""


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


def _period(spool: Spool, layout: Layout) -> float | None:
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
        dt=dt, target_width=target, output=None, angles=[], seeded=False, deterministic=False, fingerprint={},
        signals={
            name: SignalRecord(width=width, names=names[name], symbols={}, parts={"": width}, left_out=[])
            for name, width in widths.items()
        },
    )  # fmt: skip


def _sort_out(spool: Spool, study: LogStudy) -> _Order:
    """Put the spool's episodes in order."""
    controllers = _in_order(spool.episodes["controller"], None)
    arms = _in_order(spool.episodes["arm"], study.reference or "reference")
    if study.reference not in (None, *arms):
        raise unknown("reference arm", study.reference, arms)
    episodes, seeds, tasks, paired = _keyed(spool, study.layout, controllers, arms)
    spool.sort(episodes)
    return _Order(controllers, arms, seeds, tasks, paired)


def _manifest(
    spool: Spool, order: _Order, study: LogStudy, dt: float | None, own_rule: OwnRule, logs: Logs, hashes: list[str]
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
            files=[[path.name, own] for path, own in zip(logs.files, hashes, strict=True)],
            paired=paired,
            trials=None if paired else _trials(episodes, layout),
            gives_errors=bool(layout.error),
            timed=bool(layout.time),
            averages_by_time=bool(layout.time),
            settles_by_time=bool(study.settles_by_time and layout.time),
            episodes=[sizes[pair] for pair in product(controllers, arms)],
        ),
        study=StudyRecord(
            name=study.name, seeds=declared_seeds(seeds), world={"kind": "log"}, log=layout.declared(), sweep={},
            require=[wanted.declared() for wanted in study.requirements], twins=False, **study.rule.tables(),
        ),
        world=_world(spool, layout, tasks, dt, needs.target is not None),
        controllers={name: CodeRecord(fingerprint={}) for name in controllers},
        success=CodeRecord(fingerprint=own_rule.fingerprint),
        conditions={"delay_fill": ["not known"], **conditions},
        warnings=warnings,
        arms=[
            ArmRecord(
                name=name, section="arms", changes={}, stack=stack, own_draws=None, sensor_delay=0,
                quantities=layout.quantities, repeats_reference=False,
            )
            for name in arms
        ],
        all_steps=True,
        blocks=[BlockRecord(arms=arms, seeds=declared_seeds(seeds), all_steps=True)],
    )  # fmt: skip


def import_log(
    logs: Logs, study_by: Callable[[Clock], LogStudy], load: Callable[[Rule], OwnRule], writer: Writer
) -> None:
    """The study's times can be turned into steps only once the log has shown its period."""

    def settled(clock: Clock) -> LogStudy:
        return (own := study_by(clock))._replace(layout=logs.settled(own.layout))

    study, files, hashes = settled(ProvisionalClock()), logs.files, logs.hashing()
    with scratch_folder() as scratch:
        spool = Spool(logs, study.layout, study.layout.wanted(study.rule), Path(scratch))
        _count_in_the_lost(spool, logs, study.layout)
        order = _sort_out(spool, study)
        dt = _period(spool, study.layout)
        study = settled(
            Clock(dt, "the log has no times. Declare log.dt, or give steps instead", rounds=bool(study.layout.time))
        )
        layout, rule, needs, own_rule = study.layout, study.rule, study.rule.needs(), load(study.rule)
        manifest = _manifest(spool, order, study, dt, own_rule, logs, hashes.result())
        world = manifest.world
        has_states = not layout.error and (
            needs.measures_error or (world.target_width and world.signals["state"].width)
        )
        spec = replace(world.spec(), horizon=10**9, has_rewards=bool(layout.reward))
        measure = ErrorMeasure(needs, spec) if has_states or (needs.channels and not layout.error) else None
        sources = Sources(spec, measure, is_log=True, settles_by_time=bool(study.settles_by_time and layout.time))
        check_requirements(study.requirements, manifest, rule)
        converter = Converter(layout, files, dt or 0.0)
        doubts, delays = Doubts(layout, rule, world.dt, files), {arm["name"]: 0 for arm in manifest.arms}
        parts = []
        for number, (episodes, rows) in enumerate(spool.buckets()):
            _refuse_a_sample(rows)
            rows = with_gaps(rows, layout, dt or 0.0)
            facts, steps, blank_ends = converter.convert(episodes.with_columns(episode="name"), rows)
            if measure:
                facts, steps = rescoring.remeasured(facts, steps, measure)
            was_stopped = pl.lit(facts["end"] == "arrived")
            if needs.stops_on_arrival and not layout.end:  # a log that says how episodes ended was stopped already
                facts, steps = rescoring.stopped_on_arrival(
                    facts, steps, needs.tolerance or 0.0, delays, from_a_log=True
                )
            if needs.tolerance is not None:
                facts = facts.with_columns(steps_within=pl.lit(0, pl.Int64))
            if layout.end or not needs.info_key:  # otherwise the flags are those of its rows, the first included
                facts = rescoring.from_steps(facts, steps, rule, sources)
            facts = rescoring.with_metrics(facts, steps, rule, sources)
            facts = rescoring.after_an_early_stop(own_rule.answer(facts, steps), rule, was_stopped)
            scored = score(fill_columns(_mark_undecided(facts, steps, blank_ends, study), FACTS), rule)
            doubts.note(scored, rows)
            store(as_stored(steps), stored_steps := Path(scratch, f"steps-{number}"), is_packed=True)
            parts.append(_Part(scored, trials.outlines(rows).hstack(episodes.select("given_task")), stored_steps))
        _write(writer, manifest, parts, study, doubts)


def _count_in_the_lost(spool: Spool, logs: Logs, layout: Layout) -> None:
    if spool.shortfalls and not layout.complete:
        raise InputError(
            f"{spool.shortfalls[0]}, so trials or their ends are missing. Get it whole, or if those that it holds are "
            "all that count, declare log.complete = true."
        )
    lost = [*spool.lost, *logs.unread(layout)]
    if empty := [trial.place for trial in lost if trial.is_empty]:
        spool.warnings.append(f"These have no rows, and each counts as an unscored trial: {listing(empty, 8)}.")
    spool.count_in(lost)


def _refuse_a_sample(rows: pl.DataFrame) -> None:
    if "sampled" in rows.columns and rows["sampled"].any():
        raise InputError(
            "these steps are of only some of their episodes, such as a sample that favours the worst, so no rate "
            'follows from them. Score the evidence\'s own folder, or run the study with record = "steps".'
        )


def _write(writer: Writer, manifest: Manifest, parts: Sequence[_Part], study: LogStudy, doubts: Doubts) -> None:
    """Whether an episode is a whole trial shows only beside all of the others."""
    layout, rule = study.layout, study.rule
    outlines = pl.concat(part.outlines for part in parts)
    episodes = pl.concat(part.episodes for part in parts)
    reasons = trials.reasons(episodes.hstack(outlines), layout)
    episodes = episodes.with_columns(undecided=pl.coalesce(reasons, "undecided"))
    episodes = score(rescoring.without_metrics(episodes, rule, pl.lit(reasons.is_not_null())), rule)
    short = trials.short_episodes(episodes.hstack(outlines), layout, rule)
    episodes = score(rescoring.without_short_successes(episodes, rule, short), rule)
    has_one_rate = not layout.time or trials.has_one_rate(outlines, manifest.world.dt)
    assert manifest.imported
    source = manifest.imported.model_copy(update={"short": short, "has_one_rate": has_one_rate})
    writer.begin(manifest.model_copy(update={"imported": source}))
    first = 0
    for number, part in enumerate(parts):
        steps = pl.read_ipc(part.steps.read_bytes())
        part.steps.unlink()
        writer.commit(f"log-{number:06d}", episodes=episodes.slice(first, part.episodes.height), steps=steps)
        first += part.episodes.height
    warnings = doubts.sentences(episodes.hstack(outlines), has_one_rate=has_one_rate)
    writer.commit(CLOSING, warnings=list(warnings))


def _mark_undecided(facts: pl.DataFrame, steps: pl.DataFrame, blank_ends: pl.Series, study: LogStudy) -> pl.DataFrame:
    rule, needs = study.rule, study.rule.needs()
    facts = rescoring.undecided(facts, pl.lit(blank_ends) & needs.termination, BLANK)
    is_bare = (pl.col("steps") == 0) & (pl.col("end") == "logged") & needs.termination
    facts = rescoring.undecided(facts, is_bare, "it has one row, and so no step to survive")
    is_open = rule.has_unknown_metric() | (rule.succeeded().is_null() & (needs.entry is None))
    is_open &= pl.col("end") != "diverged"
    facts = rescoring.undecided(facts, is_open, rescoring.MISSING)
    why = rescoring.BLANK_HELP if study.layout.intervened else rescoring.UNSAID
    return rescoring.with_open_help(facts, steps, rule, why)

"""A user's log as ordinary evidence, marked as imported."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.commands.score.again import answered, rule_function
from situated.core.errors import InputError, listing, unknown
from situated.core.fingerprint import file_hash
from situated.core.writing import scratch_folder
from situated.evidence import writer
from situated.evidence.format import CLOSING, FACTS, STEPS, declared_seeds, fill_columns
from situated.evidence.origin import origin
from situated.logs.doubts import Doubts
from situated.logs.episodes import BLANK, Converter
from situated.logs.layout import Layout
from situated.logs.spool import Spool
from situated.scoring import rescoring
from situated.scoring.error import ErrorMeasure, RecordedWorld
from situated.scoring.outcomes import score
from situated.study.scoring import Scoring
from situated.usercode.loading import UserCode

_GAP_IN_PERIODS = 1.75  # one lost row makes 2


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


def _period(spool: Spool, layout: Layout) -> float | None:
    """Seconds from one row to the next: as declared, or else the median."""
    if layout.dt or not layout.time:
        return layout.dt
    stride = pl.col("moment").diff().filter(~pl.col("row").is_first_distinct()).cast(pl.Float32)
    pooled = np.concatenate([rows.select(stride).to_series().to_numpy() for _, rows in spool.buckets()])
    return (float(f"{np.median(pooled):.4g}") or None) if len(pooled) else None


def _world(spool: Spool, layout: Layout, tasks: int, dt: float | None, rule_has_target: bool) -> dict[str, Any]:
    widths = {
        "state": spool.width("next_state") or spool.width("state"),
        "reading": spool.width("observed"),
        "command": spool.width("command"),
    }
    columns = {"state": layout.state or layout.next_state, "reading": layout.observed, "command": layout.command}
    target = 0 if rule_has_target else len(layout.fixed_target or ()) or spool.width("target")
    if not layout.error and target not in (0, widths["state"]) and widths["state"]:
        raise InputError(f"log.state has {widths['state']} numbers, and log.target {target}. Give one target for each.")
    signals = {
        name: {
            "width": width,
            "names": list(names) if len(names := columns[name] or ()) == width else [],
            "symbols": {},
            "parts": {"": width},
            "left_out": [],
        }
        for name, width in widths.items()
    }
    return {
        "implementation": f"imported from {listing((path.name for path in spool.files), 3)}",
        "task_family": "a log's episodes",
        "tasks": tasks,
        "horizon": max(1, spool.episodes["rows"].to_numpy().max().item() - (not layout.next_state)),
        "dt": dt,
        "target_width": target,
        **{"output": None, "angles": [], "seeded": False, "deterministic": False, "fingerprint": {}},
        "signals": signals,
    }


def identity_of(files: Sequence[Path]) -> list[list[str]]:
    return [[path.name, file_hash(path)] for path in files]


def import_log(files: Sequence[Path], study: Scoring, folder: Path, warnings: Sequence[str]) -> None:
    layout, rule, needs = study.layout, study.rule, study.rule.needs()
    assert layout is not None
    with scratch_folder() as scratch, UserCode(study.folder) as code:
        function, fingerprint = rule_function(study, code)
        spool = Spool(files, layout, layout.wanted(rule), Path(scratch))
        controllers, arms = (
            _in_order(spool.episodes["controller"], None),
            _in_order(spool.episodes["arm"], study.reference or "reference"),
        )
        if study.reference not in (None, *arms):
            raise unknown("reference arm", study.reference, arms)
        episodes, seeds, tasks, paired = _keyed(spool, layout, controllers, arms)
        spool.sort(episodes)
        dt, sizes = (
            _period(spool, layout),
            {(each[0], each[1]): each[2] for each in episodes.group_by("controller", "arm").len().rows()},
        )
        if layout.target and needs.target is not None and not layout.error:
            raise InputError("the target is given both under [log] and under [success]. Keep one.")
        world = _world(spool, layout, tasks, dt, needs.target is not None)
        measure = (
            None
            if layout.error
            or not (needs.measures_error or (world["target_width"] and world["signals"]["state"]["width"]))
            else ErrorMeasure(needs, RecordedWorld.of(world | {"horizon": 10**9}))
        )
        declared: dict[str, dict[str, Any]] = {
            name: {"name": name, "section": "arms", "changes": {}, "stack": {"monitor": {}} if layout.alarm else {}}
            | {"own_draws": None, "sensor_delay": 0, "quantities": layout.quantities, "repeats_reference": False}
            for name in arms
        }
        study.check_requirements(controllers, declared)
        keys = {
            "name": study.name,
            "seeds": declared_seeds(seeds),
            "world": {"kind": "log"},
            "log": layout.declared(),
            "success": rule.declared(),
        }
        keys |= {"require": [each.declared() for each in study.requirements], "sweep": {}, "twins": False}
        unpaired = [
            "Not every arm and controller has each seed and task exactly once, so episodes are numbered anew and are "
            "not paired."
        ]
        writer.begin(
            folder,
            {
                **origin(),
                "imported": {
                    "files": identity_of(files),
                    "paired": paired,
                    "gives_errors": bool(layout.error),
                    "episodes": [sizes.get((each, arm), 0) for each in controllers for arm in arms],
                },
                "study": keys,
                "world": world,
                "controllers": {name: {"fingerprint": {}} for name in controllers},
                "success": {"fingerprint": fingerprint},
                "conditions": {
                    "delay_fill": ["not known"],
                    **({"help": ["declared impossible"]} if layout.unattended else {}),
                },
                "warnings": [*warnings, *(unpaired if layout.seed and not paired else [])],
                "arms": list(declared.values()),
                "all_steps": True,
                "blocks": [{"arms": arms, "seeds": keys["seeds"], "all_steps": True}],
            },
        )
        converter = Converter(layout, files, layout.max_gap or _GAP_IN_PERIODS * (dt or 0.0))
        doubts = Doubts(layout, rule, dt)
        for number, (own, rows) in enumerate(spool.buckets()):
            facts, steps, blank_ends = converter.convert(own.with_columns(episode="name"), rows)
            rows = rows.select("row", "moment", "^sampled$")
            if measure:
                facts, steps = rescoring.remeasured(facts, steps, measure)
            was_stopped = pl.lit(facts["end"] == "arrived")
            if needs.stops_on_arrival and not layout.end:  # a log that says how episodes ended was stopped already
                facts, steps = rescoring.stopped_on_arrival(
                    facts, steps, needs.tolerance or 0.0, dict.fromkeys(arms, 0), from_a_log=True
                )
            if needs.stops_on_arrival and measure:
                facts = rescoring.with_moves(facts, steps, measure)
            scored = score(fill_columns(_judged(facts, steps, blank_ends, study, was_stopped, function), FACTS), rule)
            doubts.note(scored, rows)
            writer.commit(folder, f"log-{number:06d}", episodes=scored, steps=fill_columns(steps, STEPS))
        writer.commit(folder, CLOSING, warnings=list(doubts))


def _judged(
    facts: pl.DataFrame, steps: pl.DataFrame, blank_ends: pl.Series, study: Scoring, was_stopped: pl.Expr, function: Any
) -> pl.DataFrame:
    """With what the rule reads, and why an episode cannot be decided."""
    layout, rule, needs = study.layout, study.rule, study.rule.needs()
    assert layout is not None
    facts = facts.with_columns(steps_within=pl.lit(0, pl.Int64)) if needs.tolerance is not None else facts
    facts = facts if needs.info_key and not layout.end else rescoring.from_steps(facts, steps, rule)
    facts = rescoring.after_an_early_stop(answered(facts, steps, function) if function else facts, rule, was_stopped)
    facts = rescoring.undecided(facts, pl.lit(blank_ends) & needs.termination, BLANK)
    is_bare = (pl.col("steps") == 0) & (pl.col("end") == "logged") & needs.termination
    facts = rescoring.undecided(facts, is_bare, "it has one row, and so no step to survive")
    is_open = rule.succeeded().is_null() & (pl.col("end") != "diverged") & (function is None)
    facts = rescoring.undecided(facts, is_open, rescoring.MISSING)
    return rescoring.with_open_help(facts, steps, rule, rescoring.BLANK_HELP if layout.intervened else rescoring.UNSAID)

"""`check`: a few episodes of a study, tried before the long run."""

import io
import time
from collections.abc import Mapping
from copy import copy
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.overview import list_arm_results
from situated.analysis.warnings import collect_warnings
from situated.commands.arguments import declared_study
from situated.commands.check.answer import Check, misses_its_commands
from situated.commands.check.robot import doubts_of, robot_facts
from situated.core.arrays import pick_evenly
from situated.core.notices import warn
from situated.core.signals import Signal
from situated.core.writing import scratch_folder
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.plan.manifest import manifest_of
from situated.engine.plan.plan import Plan, planning
from situated.engine.plan.repeatability import probe_repeatability
from situated.engine.runner import run_episodes
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence
from situated.runs.closing import MOST_SAMPLED_EPISODES, SAMPLE_BYTES
from situated.runs.running import RunOptions, run_study
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.worlds.abilities import Forceable, Tunable

_SEEDS = 3
_ARMS = 32
_GROUPS_TIMED = 8
_SECONDS_TIMED = 0.25
_FINDINGS = ("repeatable", "batch_dependent", "one_at_a_time", "draws_globally", "remote")


def check_study(study: Declaration) -> dict[str, Any]:
    with planning(study) as plan:
        plan.check_rule()
        probe_repeatability(plan)
        manifest, wiring, (seconds, episode_bytes) = manifest_of(plan), _wiring(plan), _cost(plan)
        robots = {name: robot_facts(plan, name) for name in study.controllers}
        is_mujoco = isinstance(plan.worlds[0], Forceable)
        episodes, keeps_all_steps = plan.episodes, plan.keeps_all_steps
    small = copy(study)
    small.seeds, small.record, small.requirements = plan.seeds[:_SEEDS], "auto", []
    small.arms = [study.arms[place] for place in pick_evenly(len(study.arms), _ARMS)]
    with scratch_folder() as folder:
        ran = run_study(small, Path(folder), RunOptions(overwrite=True))
        evidence, summary = ran.evidence, ran.summary
        idle = find_arms_without_effect(evidence, summary)
        warnings = [*manifest.warnings, *collect_warnings(evidence, summary, idle)]
        sampled = min(episodes, MOST_SAMPLED_EPISODES) * (study.record == "auto")
        stored = _step_bytes_per_episode(evidence)
        step_bytes = episodes * stored if keeps_all_steps else min(sampled * stored, SAMPLE_BYTES)
    found = evidence.repeatability
    controllers = [
        {"controller": name} | {finding: getattr(found[name], finding) for finding in _FINDINGS} | robots[name]
        for name in study.controllers
    ]
    warnings += chain.from_iterable(map(doubts_of, controllers))
    undecided = (summary.arms["error"] + summary.arms["unscored"]).sum()
    blew_up = int(summary.arms["diverged"].sum()) if is_mujoco else 0
    return {
        "name": study.name,
        "ok": not (undecided or blew_up or any(map(misses_its_commands, controllers))),
        "blew_up": blew_up,
        "wiring": wiring,
        "controllers": controllers,
        "tried": [arm.to_json() for arm in list_arm_results(evidence, summary)],
        "without_effect": idle.to_dicts(),
        "expected": {
            "arms": len(study.arms),
            "episodes": episodes,
            "seconds": seconds,
            "bytes": round(episode_bytes + step_bytes),
        },
        "warnings": list(dict.fromkeys(warnings)),
    }


def _wiring(plan: Plan) -> dict[str, Any]:
    world = plan.spec
    signals = {"state": world.state, "goal": world.goal, "reading": world.reading, "command": world.command}
    stages = dict.fromkeys(bound.site.path for group in plan.groups for bound in group.arms[0].stages)
    return {
        "world": f"{world.task_family} ({world.implementation})",
        "horizon": world.horizon,
        "dt": world.dt,
        "signals": {name: _arrays(signal) for name, signal in signals.items() if signal},
        "parameters": dict(plan.worlds[0].physics) if isinstance(plan.worlds[0], Tunable) else {},
        "stages": list(stages),
    }


def _arrays(signal: Signal) -> list[dict[str, Any]]:
    return [
        {
            "key": ".".join(map(str, path)),
            "shape": list(leaf.shape),
            "dtype": leaf.dtype.name,
            "names": list(signal.names[span]),
        }
        for path, leaf, span in signal.parts
    ]


def _cost(plan: Plan) -> tuple[float, float]:
    """The seconds that all episodes would take, and the bytes of their rows."""
    total = np.zeros(2)
    for name in plan.study.controllers:
        groups = [group for group in plan.groups if group.controller == name]
        timed = [groups[place] for place in pick_evenly(len(groups), _GROUPS_TIMED)]
        each = np.average([_cost_per_episode(plan, group) for group in timed], 0, [len(group.arms) for group in timed])
        total += each * sum(map(plan.count_episodes, groups))
    return float(total[0]), float(total[1])


def _cost_per_episode(plan: Plan, group: ArmGroup) -> tuple[float, float]:
    """Batches grow until one is as large as the run's, or slow enough that its size no longer matters much."""
    most = min(plan.count_episodes(group), plan.most_lanes(group, keeps_steps=plan.keeps_all_steps))
    repeatability, size, is_warm = plan.repeatability[group.controller], 1, False
    while True:
        places = np.arange(size)
        seeds = np.array([plan.seeds[place % len(plan.seeds)] for place in range(size)])
        batch = EpisodeBatch(group, (2 * places + 1) * len(group.arms) // (2 * size), places % group.spec.tasks, seeds)
        started = time.perf_counter()
        rows = run_episodes(batch, repeatability, np.full(size, plan.keeps_all_steps)).episodes
        seconds = time.perf_counter() - started
        if is_warm and (size == most or seconds > _SECONDS_TIMED * (1 if group.spec.runs_user_code else 8)):
            return seconds / size, (_parquet_bytes(rows) - _parquet_bytes(rows.head(1))) / max(1, size - 1)
        size, is_warm = min(most, 8 * size), True


def _parquet_bytes(rows: pl.DataFrame) -> int:
    rows.write_parquet(buffer := io.BytesIO(), compression="lz4")
    return buffer.tell()


def _step_bytes_per_episode(evidence: Evidence) -> float:
    stored = sum(rows.n_unique() for rows in evidence.read_files("steps", list(KEY_COLUMNS)))
    return sum(file.stat().st_size for file in evidence.folder.glob("steps/*")) / max(1, stored)


def check(study: Study | str | Path, *, set: Mapping[str, Any] | None = None) -> Check:
    """Try a few episodes of a study, and say how it is wired, what is amiss, and what the run would cost."""
    answer = Check(check_study(declared_study(study, set)))
    warn(answer["warnings"])
    return answer

"""Running a study into an evidence folder."""

import json
import logging
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.summary import Summary, summarise
from situated.core.errors import InputError, listing
from situated.core.paths import shown
from situated.engine.manifest import manifest_of
from situated.engine.plan import Plan, planning
from situated.engine.runner import run_episodes
from situated.evidence import writer
from situated.evidence.format import encode
from situated.evidence.reader import Evidence
from situated.experiments.checks import can_run_again, recheck_habits, sample_steps, spread_over
from situated.experiments.replay import rerun
from situated.scoring.outcomes import score
from situated.study.model import Declaration

_LAST_PART = "sample"
_RECHECKED_EPISODES = 24
_REMEDY = "Choose another folder with -o, or replace it with --overwrite (from Python, overwrite=True)."

log = logging.getLogger("situated")

Watcher = Callable[[float, int], None]
"""Told how many episodes are done, and of how many."""


def run_study(
    study: Declaration, folder: Path, *, overwrite: bool, watcher: Watcher | None = None
) -> tuple[Evidence, Summary]:
    writer.check_folder(folder)
    with planning(study) as plan:
        stored = Evidence(folder) if writer.holds_evidence(folder) and not overwrite else None
        plan.try_out(stored.manifest["controllers"] if stored else {})
        while True:
            manifest = manifest_of(plan)
            if stored is None:
                writer.begin(folder, manifest)
            committed = _reusable_parts(stored, plan, manifest) if stored else set()
            _run_chunks(plan, folder, committed, watcher)
            evidence = Evidence(folder)
            summary = summarise(evidence)
            if _LAST_PART in committed or _finish(plan, evidence, summary):
                return Evidence(folder), summary
            log.info("Whole episodes showed that the first run could not be trusted, so the study was run again.")
            stored = None


def _finish(plan: Plan, evidence: Evidence, summary: Summary) -> bool:
    """Check the run and commit its last part. False if what the check found makes its records wrong."""
    before = deepcopy(plan.habits)
    sampled = sample_steps(plan, summary) if plan.study.record == "auto" and not plan.keeps_all_steps else None
    recheck_habits(plan, summary, sampled)
    plan.choose_seeds()
    for name, habits in plan.habits.items():
        called_exact = not summary.arms.filter(controller=name, basis="exact").is_empty()
        newly_random = habits.undeclared_randomness > before[name].undeclared_randomness
        if habits.one_at_a_time > before[name].one_at_a_time or (called_exact and newly_random):
            return False
    if len(plan.seeds) != len(evidence.seeds):
        return False
    news = [
        text for name, habits in plan.habits.items() for text in habits.warnings(name) if text not in evidence.warnings
    ]
    if sampled and sampled[1].strays and not news and all(habits.repeatable for habits in plan.habits.values()):
        news.append("Some episodes came out differently when they were run again, so their steps are not stored.")
    found = {name: asdict(habits) for name, habits in plan.habits.items()}
    writer.commit(evidence.folder, _LAST_PART, steps=sampled[1].steps if sampled else None, warnings=news, habits=found)
    if any(habits.draws_globally for habits in plan.habits.values()):
        log.info(
            "The code draws from a global random generator, so episodes ran one at a time, each with its own seed."
        )
    return True


def _run_chunks(plan: Plan, folder: Path, committed: set[str], watcher: Watcher | None) -> None:
    done, planned, keeps_steps = 0, plan.episodes, plan.keeps_all_steps
    world = plan.worlds[0]

    def progress(more: float) -> None:
        assert watcher is not None
        watcher(done + more, planned)

    for chunk in plan.chunks():
        if chunk.rig.world is not world:
            world.close()  # only one world keeps a full pool of environments
            world = chunk.rig.world
        if chunk.name not in committed:
            batch, habits = chunk.rig.batch(plan.seeds, chunk.arms, chunk.episodes), plan.habits[chunk.rig.controller]
            keep = np.full(len(batch), keeps_steps)
            records = run_episodes(batch, habits, keep, most_lanes=chunk.lanes, progress=progress if watcher else None)
            writer.commit(folder, chunk.name, episodes=score(records.episodes, plan.study.rule), steps=records.steps)
        done += len(chunk)


def _identity(manifest: dict[str, Any]) -> dict[str, str]:
    """All that must be equal for stored episodes to be this run's episodes, by the name a user knows it under."""
    facts = manifest["study"] | {
        "the controller's code or files": [each["fingerprint"] for each in manifest["controllers"].values()],
        "the world's code": manifest["world"],
        "the success rule's code": manifest["success"],
        "the code of its stages": manifest["stack"],
        "the size of its chunks": [manifest["lanes"], manifest["all_steps"]],
        "the order of its arms": [arm["name"] for arm in manifest["arms"]],
    }
    return {name: json.dumps(encode(value), sort_keys=True) for name, value in facts.items()}


def _reusable_parts(evidence: Evidence, plan: Plan, manifest: dict[str, Any]) -> set[str]:
    place, stored = shown(evidence.folder), _identity(evidence.manifest)
    differing = [name for name, value in _identity(manifest).items() if stored.get(name) != value]
    if differing:
        causes = [name for name in differing if name in manifest["study"]] or differing
        raise InputError(f"{place} holds evidence of another study: it differs in {listing(causes)}. {_REMEDY}")
    samples = [spread_over(can_run_again(plan, block), _RECHECKED_EPISODES) for block in evidence.blocks()]
    sample = spread_over(pl.concat(samples), _RECHECKED_EPISODES)
    if rerun(plan, sample).strays:
        raise InputError(
            f"{place} holds this study, but its episodes no longer come out as recorded. Weights, a library "
            f"or something unseeded has changed them. {_REMEDY}"
        )
    if evidence.recorded:
        log.info(
            f"{place} already holds {evidence.recorded:,} episodes of this study. They are kept, since the "
            f"{sample.height} that were run again came out the same. --overwrite runs them all again."
        )
    return {part["part"] for part in evidence.parts}

"""Running a study into an evidence folder."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.summary import Summary, summarise
from situated.core.errors import InputError, listing
from situated.engine.manifest import manifest_of
from situated.engine.plan import Plan, episode_bytes, planning
from situated.engine.runner import run_episodes
from situated.evidence import writer
from situated.evidence.format import KEY, encode
from situated.evidence.reader import Evidence
from situated.experiments.replay import rerun
from situated.scoring.outcomes import score
from situated.study.model import Declaration

_SAMPLE = "sample"
_SAMPLED_ARMS = 100
_SAMPLE_BYTES = 32 * 2**20
_RECHECKED_EPISODES = 8

Watcher = Callable[[float, int], None]
"""Told how many episodes are done, and of how many."""


def run_study(
    study: Declaration, folder: Path, *, overwrite: bool, watcher: Watcher | None = None
) -> tuple[Evidence, Summary]:
    writer.check_folder(folder)
    with planning(study) as plan:
        plan.try_out()
        manifest = manifest_of(plan)
        if overwrite or not writer.holds_evidence(folder):
            writer.begin(folder, manifest)
            committed = set()
        else:
            committed = _reusable_parts(Evidence(folder), plan, manifest)
        _run_chunks(plan, folder, committed, watcher)
        evidence = Evidence(folder)
        summary = summarise(evidence)
        if study.record == "auto" and not plan.keeps_all_steps and _SAMPLE not in committed:
            _keep_sample(plan, evidence, summary)
            evidence = Evidence(folder)
    return evidence, summary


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
        "the size of its chunks": [manifest["lanes"], manifest["all_steps"]],
        "the order of its arms": [arm["name"] for arm in manifest["arms"]],
    }
    return {name: json.dumps(encode(value), sort_keys=True) for name, value in facts.items()}


def _reusable_parts(evidence: Evidence, plan: Plan, manifest: dict[str, Any]) -> set[str]:
    remedy = "Choose another folder with -o, or replace it with --overwrite (from Python, overwrite=True)."
    stored = _identity(evidence.manifest)
    differing = [name for name, value in _identity(manifest).items() if stored.get(name) != value]
    if differing:
        causes = [name for name in differing if name in manifest["study"]] or differing
        raise InputError(
            f"{evidence.folder} holds evidence of another study: it differs in {listing(causes)}. {remedy}"
        )
    samples = [block.gather_every(len(block) // _RECHECKED_EPISODES + 1) for block in evidence.blocks()]
    sample = pl.concat(samples).gather_every(len(samples))
    if rerun(plan, sample).strays:
        raise InputError(
            f"{evidence.folder} holds this study, but its episodes no longer come out as recorded. Weights, a library "
            f"or something unseeded has changed them. {remedy}"
        )
    if evidence.recorded:
        logging.getLogger("situated").info(
            f"{evidence.folder} already holds {evidence.recorded:,} episodes of this study. They are kept, since the "
            f"{sample.height} that were run again came out the same. --overwrite runs them all again."
        )
    return {part["part"] for part in evidence.parts}


def _keep_sample(plan: Plan, evidence: Evidence, summary: Summary) -> None:
    """Run the worst and the first episode of each arm again, this time keeping their steps."""
    worst = summary.worst.gather_every((summary.worst.height - 1) // _SAMPLED_ARMS + 1)
    firsts = summary.firsts.join(worst, on=["controller", "arm"], how="semi", maintain_order="left")
    sample = pl.concat([worst, firsts]).unique(list(KEY), keep="first", maintain_order=True)
    sample = sample.head(max(1, _SAMPLE_BYTES // max(map(episode_bytes, plan.rigs))))
    again = rerun(plan, sample)
    warnings = []
    if strays := [key for key in again.strays if plan.habits[key.controller].repeatable]:  # the others are known
        warnings.append(
            f"{len(strays)} of {sample.height} episodes came out differently when they were run again, one of them "
            f'arm "{strays[0].arm}", seed {strays[0].seed}, so their steps are not stored. The controller or the '
            "world is not repeatable, or depends on the other episodes in its batch."
        )
    writer.commit(evidence.folder, _SAMPLE, steps=again.steps, warnings=warnings)

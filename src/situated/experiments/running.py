"""Running a study into an evidence folder."""

import logging
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from situated.analysis.summary import Summary, summarise
from situated.core.errors import InputError
from situated.core.paths import shown
from situated.engine.chunks import Chunk, chunks_of
from situated.engine.manifest import hopeless_requirements, manifest_of
from situated.engine.plan import Plan, planning
from situated.engine.runner import reporter, run_episodes
from situated.engine.twins import with_twins
from situated.evidence import writer
from situated.evidence.format import CLOSING, Block
from situated.evidence.reader import Evidence
from situated.experiments.checks import acted_unseen, can_run_again, recheck_habits, sample_steps, spread_over
from situated.experiments.replay import rerun
from situated.experiments.reuse import REMEDY, blocks_of
from situated.scoring.outcomes import score
from situated.study.model import Declaration

_RECHECKED_EPISODES = 24

log = logging.getLogger("situated")

Watcher = Callable[[float, int], None]
"""Told how many episodes are done, and of how many."""


def run_study(
    study: Declaration,
    folder: Path,
    *,
    overwrite: bool,
    watcher: Watcher | None = None,
    goes_on: bool = False,
    closes: bool = True,
) -> tuple[Evidence, Summary]:
    """An experiment that adds arms in rounds `goes_on` without checking its own evidence, and `closes` only once."""
    writer.check_folder(folder)
    with planning(study) as plan:
        stored = Evidence(folder) if writer.holds_evidence(folder) and not overwrite else None
        plan.try_out(stored.habits if stored else {})
        for warning in () if goes_on else hopeless_requirements(plan):
            log.warning("%s", warning, extra={"at_once": True})
        while True:
            blocks = _lay_out(plan, folder, stored, checks=not goes_on)
            _run_chunks(plan, folder, list(_missing(plan, blocks, stored)), watcher)
            evidence = Evidence(folder)
            summary = summarise(evidence)
            if evidence.is_closed or not closes or _close(plan, evidence, summary):
                evidence = Evidence(folder)
                writer.tidy(folder, evidence.checksums)
                return evidence, summary
            log.info("Whole episodes showed that the first run could not be trusted, so the study was run again.")
            stored = None


def _lay_out(plan: Plan, folder: Path, stored: Evidence | None, *, checks: bool) -> list[Block]:
    """Begin the evidence, or extend it by what the study adds."""
    manifest = manifest_of(plan)
    blocks = blocks_of(plan, manifest, stored)
    manifest |= {
        "all_steps": all(block.all_steps for block in blocks),
        "blocks": [block.declared() for block in blocks],
    }
    if stored is None:
        writer.begin(folder, manifest)
        return blocks
    if checks:
        _check_stored(plan, stored)
    if len(blocks) > len(stored.layout) or stored.stopped_extending:
        writer.extend(folder, manifest)
    return blocks


def _check_stored(plan: Plan, stored: Evidence) -> None:
    """Weights can change behind a fingerprint."""
    samples = [spread_over(can_run_again(plan, block), _RECHECKED_EPISODES) for block in stored.blocks()]
    sample, place = spread_over(pl.concat(samples), _RECHECKED_EPISODES), shown(stored.folder)
    if rerun(plan, stored.layout, sample).strays:
        raise InputError(
            f"{place} holds this study, but its episodes no longer come out as recorded. Weights, a library "
            f"or something unseeded has changed them. {REMEDY}"
        )
    if stored.recorded:
        why = f", since the {sample.height} that were run again came out the same" if sample.height else ""
        log.info(
            f"{place} already holds {stored.recorded:,} episodes of this study. They are kept{why}. --overwrite runs "
            "them all again."
        )


def _missing(plan: Plan, blocks: list[Block], stored: Evidence | None) -> Iterator[Chunk]:
    for block in blocks:
        parts = stored.parts.items() if stored else ()
        done = {name: part for name, part in parts if name.startswith(f"{block.number}-")}
        size = len(plan.study.controllers) * len(block.arms) * plan.worlds[0].tasks * len(block.seeds)
        if sum(part["episodes"] for part in done.values()) < size:
            chunks = list(chunks_of(plan, block))
            planned = {chunk.name: chunk.holds for chunk in chunks}
            if any(part["holds"] != planned.get(name) for name, part in done.items()):
                raise InputError(f"another release began this run, and cut it into other chunks. {REMEDY}")
            yield from (chunk for chunk in chunks if chunk.name not in done)


def _run_chunks(plan: Plan, folder: Path, chunks: list[Chunk], watcher: Watcher | None) -> None:
    done, world = plan.episodes - sum(map(len, chunks)), plan.worlds[0]

    def progress(more: float) -> None:
        assert watcher is not None
        watcher(done + more, plan.episodes)

    for chunk in chunks:
        if chunk.rig.world is not world:
            world.close()  # only one world keeps a full pool of environments
            world = chunk.rig.world
        batch = chunk.batch()
        habits, keep = plan.habits[chunk.rig.controller], np.full(len(chunk), chunk.block.all_steps)
        records = run_episodes(
            batch,
            habits,
            keep,
            most_lanes=chunk.lanes,
            listening=partial(reporter, progress) if watcher else None,
        )
        facts = with_twins(batch, records.episodes, habits, chunk.lanes) if plan.study.twins else records.episodes
        episodes = score(facts, plan.study.rule)
        writer.commit(folder, chunk.name, episodes=episodes, steps=records.steps, holds=chunk.holds)
        done += len(chunk)


def _close(plan: Plan, evidence: Evidence, summary: Summary) -> bool:
    """Check the run and commit its last part. False if what the check found makes its records wrong."""
    before = deepcopy(plan.habits)
    samples = plan.study.record == "auto" and not evidence.manifest["all_steps"]
    sampled = sample_steps(plan, evidence, summary) if samples else None
    recheck_habits(plan, summary, sampled)
    plan.choose_seeds()
    for name, habits in plan.habits.items():
        called_exact = not summary.arms.filter(controller=name, basis="exact").is_empty()
        newly_random = habits.undeclared_randomness > before[name].undeclared_randomness
        if habits.one_at_a_time > before[name].one_at_a_time or (called_exact and newly_random):
            return False
    if len(plan.seeds) != len(evidence.seeds):
        return False
    known = evidence.manifest["warnings"]
    news = [text for name, habits in plan.habits.items() for text in habits.warnings(name) if text not in known]
    if sampled and sampled[1].strays and not news and all(habits.repeatable for habits in plan.habits.values()):
        news.append("Some episodes came out differently when they were run again, so their steps are not stored.")
    found = {name: asdict(habits) for name, habits in plan.habits.items()}
    writer.commit(
        evidence.folder,
        CLOSING,
        steps=sampled[1].steps if sampled else None,
        warnings=news,
        habits=found,
        acted=acted_unseen(plan, evidence, summary),
    )
    if any(habits.draws_globally for habits in plan.habits.values()):
        log.info(
            "The code draws from a global random generator, so episodes ran one at a time, each with its own seed."
        )
    return True

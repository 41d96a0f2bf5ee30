"""A user's log as ordinary evidence, marked as imported."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.analysis.requirements import check_requirements
from situated.core.errors import InputError, listing
from situated.core.times import Clock, ProvisionalClock
from situated.core.writing import scratch_folder
from situated.evidence.format import CLOSING, FACTS, as_stored, fill_columns
from situated.evidence.manifest import (
    Manifest,
)
from situated.evidence.writer import Writer
from situated.logs import trials
from situated.logs.describing import LogStudy, make_manifest, sort_episodes, usual_period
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


class _Part(NamedTuple):
    """Some episodes, each scored on its own."""

    episodes: pl.DataFrame
    outlines: pl.DataFrame
    steps: Path
    """A scratch file."""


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
        order = sort_episodes(spool, study)
        dt = usual_period(spool, study.layout)
        study = settled(
            Clock(dt, "the log has no times. Declare log.dt, or give steps instead", rounds=bool(study.layout.time))
        )
        layout, rule, needs, own_rule = study.layout, study.rule, study.rule.needs(), load(study.rule)
        manifest = make_manifest(spool, order, study, dt, own_rule, logs, hashes.result())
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

"""A user's log as ordinary evidence, marked as imported.

Episodes are scored a bucket at a time, which is as many as fit in memory. Each leaves an outline, a summary of one row.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.analysis.requirements import check_requirements
from situated.core.errors import InputError, format_list
from situated.core.times import Clock, ProvisionalClock
from situated.core.writing import scratch_folder
from situated.evidence.format import CLOSING, FACTS, fill_columns, to_stored_steps
from situated.evidence.manifest import Manifest, WorldRecord
from situated.evidence.writer import Writer
from situated.logs import trials
from situated.logs.buckets import write_scratch_file
from situated.logs.describing import LogStudy, find_period, make_manifest, sort_episodes
from situated.logs.doubts import Doubts
from situated.logs.episodes import BLANK_FLAG, Converted, convert_bucket, why_help_is_unknown
from situated.logs.finding import Logs
from situated.logs.gaps import with_gaps
from situated.logs.layout import Layout
from situated.logs.spool import Spool
from situated.scoring import reasons, rescoring
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.sources import Sources
from situated.scoring.outcomes import score
from situated.scoring.rescoring import UserFunctions
from situated.scoring.rule import Rule
from situated.scoring.stored_steps import StepScoring, score_stored_steps
from situated.scoring.targets import check_logged_holds

_NO_HORIZON = 10**9
"""More steps than any episode of a log has."""
_WHY_NO_PERIOD = "the log has no times. Declare log.dt, or give steps instead"


class _ScoredBucket(NamedTuple):
    """Some episodes, each scored on its own."""

    episodes: pl.DataFrame
    outlines: pl.DataFrame
    steps_file: Path
    """A scratch file."""


def import_log(
    logs: Logs, study_by: Callable[[Clock], LogStudy], load: Callable[[Rule], UserFunctions], writer: Writer
) -> None:
    """Score some logs, and write them as evidence.

    Args:
        logs: The logs.
        study_by: Gives the study, with its times turned into steps by a clock. It is called again once the log has
            shown its period.
        load: Loads any code of the user's that a rule calls.
        writer: Writes the evidence.
    """
    study = _complete_study(study_by(ProvisionalClock()), logs)
    hashes = logs.start_hashing()
    with scratch_folder() as scratch:
        spool = Spool(logs, study.layout, study.layout.wanted_columns(study.rule), Path(scratch))
        _count_in_lost_trials(spool, logs, study.layout)
        order = sort_episodes(spool, study)
        dt = find_period(spool, study.layout)

        clock = Clock(dt, _WHY_NO_PERIOD, rounds=bool(study.layout.time))
        study = _complete_study(study_by(clock), logs)
        user_functions = load(study.rule)
        manifest = make_manifest(
            logs=logs, hashes=hashes.result(), spool=spool, order=order, study=study, dt=dt, own_rule=user_functions
        )
        scorer = _Scorer(study, user_functions, manifest)
        check_requirements(study.requirements, manifest, study.rule)

        doubts = Doubts(study.layout, study.rule, dt, logs.files)
        buckets = _score_buckets(spool, scorer, doubts, study.layout, dt or 0.0, Path(scratch))
        _write_evidence(writer, manifest, buckets, study, doubts)


def _complete_study(study: LogStudy, logs: Logs) -> LogStudy:
    return study._replace(layout=logs.complete_layout(study.layout))


def _count_in_lost_trials(spool: Spool, logs: Logs, layout: Layout) -> None:
    """Give an episode to each trial that left no rows, and refuse a log that lacks an unknown number of them."""
    if spool.reader.shortfalls and not layout.complete:
        raise InputError(
            f"{spool.reader.shortfalls[0]}, so trials or their ends are missing. Get it whole, or if those that it "
            "holds are all that count, declare log.complete = true."
        )
    lost = [*spool.lost, *logs.find_unread_trials(layout)]
    if empty := [trial.place for trial in lost if trial.is_empty]:
        spool.warnings.append(f"These have no rows, and each counts as an unscored trial: {format_list(empty, 8)}.")
    spool.count_in(lost)


def _make_sources(study: LogStudy, world: WorldRecord) -> Sources:
    """Say what a rule's metrics can read. Errors are measured from the states, unless the log gives them itself."""
    layout = study.layout
    needs = study.rule.needs()
    spec = replace(world.spec(), horizon=_NO_HORIZON, has_rewards=bool(layout.reward))
    has_states_and_targets = world.target_width and world.signals["state"].width
    measure = None
    if not layout.error and (needs.measures_error or needs.channels or has_states_and_targets):
        measure = ErrorMeasure(needs, spec)
    return Sources(spec, measure, is_log=True, settles_by_time=study.settles_by_the_clock)


class _Scorer:
    """Scores a log's episodes by the study's rule, each on its own."""

    def __init__(self, study: LogStudy, user_functions: UserFunctions, manifest: Manifest) -> None:
        self._layout = study.layout
        self._rule = study.rule
        states_endings = bool(study.layout.end)
        self._scoring = StepScoring(
            rule=study.rule,
            user_functions=user_functions,
            sources=_make_sources(study, manifest.world),
            delays={arm["name"]: 0 for arm in manifest.arms},
            is_log=True,
            was_stopped_already=states_endings,
            # Unless the log says how episodes ended, an info's flags are those of its rows, the first included.
            has_rule_facts=bool(study.rule.needs().info_key) and not states_endings,
        )

    def score(self, bucket: Converted) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Give a bucket's scored episodes, and their steps as the rule leaves them."""
        facts, steps = score_stored_steps(bucket.facts, bucket.steps, self._scoring)
        facts = self._mark_undecided(facts, steps, bucket.is_termination_open)
        return score(fill_columns(facts, FACTS), self._rule), steps

    def _mark_undecided(self, facts: pl.DataFrame, steps: pl.DataFrame, is_termination_open: pl.Series) -> pl.DataFrame:
        """Give a reason to each episode of which the log does not say all that the rule needs."""
        rule = self._rule
        needs = rule.needs()
        facts = rescoring.mark_undecided(facts, pl.lit(is_termination_open) & needs.termination, BLANK_FLAG)
        has_no_step = (pl.col("steps") == 0) & (pl.col("end") == "logged")
        facts = rescoring.mark_undecided(
            facts, has_no_step & needs.termination, "it has one row, and so no step to survive"
        )
        lacks_a_value = rule.has_unknown_metric() | (rule.succeeded().is_null() & (needs.entry is None))
        facts = rescoring.mark_undecided(facts, lacks_a_value & (pl.col("end") != "diverged"), reasons.MISSING)
        return rescoring.with_open_help(facts, steps, rule, why_help_is_unknown(self._layout))


def _refuse_a_sample(rows: pl.DataFrame) -> None:
    if "sampled" in rows.columns and rows["sampled"].any():
        raise InputError(
            "these steps are of only some of their episodes, such as a sample that favours the worst, so no rate "
            'follows from them. Score the evidence\'s own folder, or run the study with record = "steps".'
        )


def _score_buckets(
    spool: Spool, scorer: _Scorer, doubts: Doubts, layout: Layout, dt: float, scratch: Path
) -> list[_ScoredBucket]:
    """Score a bucket at a time, and put its steps aside. `dt` is the log's period in seconds, or 0."""
    buckets = []
    for number, (episodes, rows) in enumerate(spool.read_buckets()):
        _refuse_a_sample(rows)
        rows = with_gaps(rows, layout, dt)
        episodes = episodes.with_columns(episode="name")
        scored, steps = scorer.score(convert_bucket(episodes, rows, layout, spool.files, dt))
        doubts.note(scored, rows)
        steps_file = scratch / f"steps-{number}"
        write_scratch_file(to_stored_steps(steps), steps_file, is_compressed=True)
        outlines = trials.outline_episodes(rows).hstack(episodes.select("given_task"))
        buckets.append(_ScoredBucket(scored, outlines, steps_file))
    return buckets


def _unscore_partial_trials(episodes: pl.DataFrame, outlines: pl.DataFrame, study: LogStudy) -> pl.DataFrame:
    """Take the outcome and the metrics from each episode that is no whole trial."""
    why_unscorable = trials.find_unscorable(episodes.hstack(outlines), study.layout)
    episodes = episodes.with_columns(undecided=pl.coalesce(why_unscorable, "undecided"))
    episodes = rescoring.without_metrics(episodes, study.rule, pl.lit(why_unscorable.is_not_null()))
    return score(episodes, study.rule)


def _write_evidence(
    writer: Writer, manifest: Manifest, buckets: Sequence[_ScoredBucket], study: LogStudy, doubts: Doubts
) -> None:
    """Compare the episodes with each other, which alone shows whether each is a whole trial, and write them."""
    outlines = pl.concat(bucket.outlines for bucket in buckets)
    episodes = pl.concat(bucket.episodes for bucket in buckets)
    episodes = _unscore_partial_trials(episodes, outlines, study)
    check_logged_holds(study.rule, episodes)
    short = trials.find_short_episodes(episodes.hstack(outlines), study.layout, study.rule)
    episodes = score(rescoring.without_short_successes(episodes, study.rule, short), study.rule)
    has_one_rate = not study.layout.time or trials.has_one_rate(outlines, manifest.world.dt)

    assert manifest.imported
    source = manifest.imported.model_copy(update={"short": short, "has_one_rate": has_one_rate})
    writer.begin(manifest.model_copy(update={"imported": source}))
    first = 0
    for number, bucket in enumerate(buckets):
        steps = pl.read_ipc(bucket.steps_file.read_bytes())
        bucket.steps_file.unlink()
        writer.commit(f"log-{number:06d}", episodes=episodes.slice(first, bucket.episodes.height), steps=steps)
        first += bucket.episodes.height
    warnings = doubts.list_warnings(episodes.hstack(outlines), has_one_rate=has_one_rate)
    writer.commit(CLOSING, warnings=list(warnings))

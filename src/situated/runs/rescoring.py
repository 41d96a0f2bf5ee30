"""Stored evidence under another success rule, without running anything again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from situated.analysis.episodes import check_complete
from situated.analysis.requirements import Requirement, check_requirements, parse_requirements, warn_of_too_few_seeds
from situated.analysis.sampling import units_per_seed
from situated.analysis.summary import summarise
from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.times import Clock
from situated.evidence.derived import number_steps, to_matrix
from situated.evidence.format import (
    CLOSING,
    FACTS,
    KEY_COLUMNS,
    MANIFEST,
    METRIC_VALUES,
    STEPS,
    TWIN_FACTS,
    fill_columns,
    to_stored_steps,
)
from situated.evidence.manifest import CodeRecord, Lineage
from situated.evidence.older import drop_outdated_warnings
from situated.evidence.origin import describe_origin
from situated.evidence.public import resolve_routes
from situated.evidence.reader import Evidence
from situated.evidence.writer import Writer
from situated.scoring import reasons, rescoring
from situated.scoring.error import ErrorMeasure, Needs
from situated.scoring.metrics.kinds import UserMetric
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.stored import is_stored, make_stored_sources
from situated.scoring.outcomes import TRUNCATED, read_rule, score
from situated.scoring.rescoring import UserFunctions
from situated.scoring.rule import Rule
from situated.scoring.targets import check_moving_targets, end_metrics_before_jumps
from situated.study.scoring import Scoring

_TWIN_COLUMNS = [f"twin_{name}" for name in TWIN_FACTS]
_OF_THE_RULE = [
    reasons.NO_STEPS,
    reasons.NO_STEPS_TO_MEASURE,
    reasons.STOPPED,
    reasons.MISSING,
    reasons.UNSAID,
    reasons.BLANK_HELP,
    TRUNCATED,
    reasons.SHORT,
]


def _cleared(episodes: pl.DataFrame, rule: Rule, old: Rule) -> pl.DataFrame:
    """Without what only the old rule could say."""
    gone = ["rule_answer", METRIC_VALUES, "last_move", "largest_move", *_TWIN_COLUMNS]
    gone += ["info_end", "info_any"] if rule.needs().info_key != old.needs().info_key else []
    is_of_the_rule = pl.col("undecided").is_in(_OF_THE_RULE) & ((pl.col("steps") > 0) | pl.col("episode").is_null())
    is_of_the_rule |= pl.col("blow_up").is_not_null()
    kept = episodes.drop(gone).with_columns(
        reason=pl.when(pl.col("end") == "error").then("reason"), undecided=pl.when(~is_of_the_rule).then("undecided")
    )
    return fill_columns(kept, FACTS)


def _measure(source: Evidence, needs: Needs, had: Needs) -> ErrorMeasure | None:
    """None where a log gave the errors itself."""
    gives_errors, state = source.gives_errors, source.world.signals["state"]
    measures_otherwise = (needs.channels, needs.target, needs.angles) != (None, None, None)
    if (source.log and (needs.termination, needs.info_key) not in ((False, None), (had.termination, had.info_key))) or (
        gives_errors and measures_otherwise
    ):
        raise InputError("the log was not read for this rule. Score the log itself again.")
    if gives_errors:
        return None
    if needs.measures_error and (state.left_out or not state.width):
        raise InputError("the true states are not stored whole, so their errors cannot be measured again.")
    return ErrorMeasure(needs, source.world.spec())


def _judged_again(
    source: Evidence, episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, sources: Sources, same_code: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The episodes and their numbered steps, with the facts that the rule reads."""
    needs, old, measure, before = rule.needs(), read_rule(source), sources.measure, episodes
    if rule == old and not rule.entries() and not (source.log and source.log.timed):
        return fill_columns(episodes.drop(_TWIN_COLUMNS), FACTS), steps
    delays = {name: arm["sensor_delay"] for name, arm in source.declared_arms.items()}
    episodes, was_stopped = _cleared(episodes, rule, old), pl.lit(episodes["end"] == "arrived")
    if needs.info_key != old.needs().info_key:
        steps = steps.with_columns(info=pl.lit(None, pl.Boolean))
    if measure:
        episodes, steps = rescoring.remeasure_errors(episodes, steps, measure)
    lacks = ~pl.int_range(pl.len()).is_in(steps["row"].unique().to_list()) & (not source.log)
    if needs.stops_on_arrival:
        episodes, steps = rescoring.stop_on_arrival(
            episodes, steps, needs.tolerance or 0.0, delays, from_a_log=bool(source.log)
        )
    if source.log and needs.tolerance is not None:
        episodes = episodes.with_columns(steps_within=pl.lit(0, pl.Int64))
    # Facts that an earlier scoring inferred were good for its own rule alone.
    had = Needs() if source.manifest.rescored else old.needs()
    episodes = rescoring.judge_without_steps(
        rescoring.after_an_early_stop(episodes, rule, was_stopped), lacks, rule, had, delays
    )
    unstored = [name for name, metric in rule.named_metrics.items() if not is_stored(metric, source)]
    episodes = rescoring.with_metrics(
        rescoring.with_rule_facts(episodes, steps, rule, sources), steps, rule, sources, unstored
    )
    return _with_known_metrics(episodes, before, rule, old, same_code), steps


def _old_name(name: str, rule: Rule, old: Rule) -> str | None:
    """The old rule's name for the same metric, if it has it."""
    metric, errors = rule.named_metrics[name], [(both.channels, both.target, both.angles) for both in (rule, old)]
    if errors[0] != errors[1] and metric.reads() in ("error", "goal", "output", "steps"):
        return None
    return next((known for known, other in old.named_metrics.items() if other == metric), None)


def _with_known_metrics(
    episodes: pl.DataFrame, before: pl.DataFrame, rule: Rule, old: Rule, same_code: bool
) -> pl.DataFrame:
    """A metric that the stored steps leave unknown keeps its old value, if the episode would have gone as it did."""
    if not rule.named_metrics:
        return episodes
    needs, had = rule.needs(), old.needs()
    stops_alike = not needs.stops_on_arrival or (had.stops_on_arrival and replace(had, entry=None) == needs)
    is_whole = pl.lit(episodes["steps"] == before["steps"]) & stops_alike
    values = []
    for name in rule.named_metrics:
        value, known = rule.value_of(name), _old_name(name, rule, old)
        known = known if same_code or not isinstance(rule.named_metrics[name], UserMetric) else None
        kept = value if known is None else pl.lit(before.select(old.value_of(known)).to_series())
        values.append(pl.when(value.is_nan() & is_whole).then(kept).otherwise(value))
    return episodes.with_columns(pl.concat_list(values).alias(METRIC_VALUES))


def _never_terminates(source: Evidence) -> bool:
    """The first release did not record this, but it follows from what that did record."""
    from situated.worlds.gymnasium.known import id_never_terminates

    if source.world.never_terminates is not None:
        return source.world.never_terminates
    if source.world.seeded:
        return id_never_terminates(source.study.world.get("id", ""))
    return all(facts["return"].is_null().all() for facts in source.stream_episodes(["return"]))


def _fitted(rule: Rule, source: Evidence) -> Rule:
    """As a run would have fitted it to the world, or refused it."""
    world = replace(source.world.spec(), never_terminates=_never_terminates(source))
    rule.check_world(world)
    rule = rule.with_angles_of(world)
    if source.study.world["kind"] not in ("plant", "mujoco"):
        return rule
    # The longest stored episode of each task shows how its target moves.
    steps = next(
        (page for page in source.read_pages("steps", columns=(*KEY_COLUMNS, "step", "target")) if page.height), None
    )
    if steps is None:
        return rule
    targets = steps.unique(["task", "step"]).sort("task").partition_by("step", as_dict=True)
    tasks = targets[(0,)].height
    horizon = sum(rows.height == tasks for rows in targets.values())

    def target_after(count: int) -> Floats:
        return to_matrix(targets[(max(count - 1, 0),)]["target"])

    rule = end_metrics_before_jumps(rule, target_after, horizon)
    check_moving_targets(rule, target_after, horizon)
    return rule


def _warnings(source: Evidence, new: Rule, required: Sequence[Requirement]) -> list[str]:
    """The run's own, with those about its rule and requirements replaced by those about the new ones."""
    if source.log:
        return drop_outdated_warnings(source.warnings)
    arms = summarise(source).arms
    world = source.world.spec()
    sampled = set(arms.filter(pl.col("random") > 0)["arm"])
    per_seed = units_per_seed(source)

    def about(rule: Rule, requirements: Sequence[Requirement]) -> Iterator[str]:
        yield from rule.warnings(world)
        for requirement in requirements:
            if requirement.arm in sampled:
                yield from warn_of_too_few_seeds(
                    requirement, per_seed, len(source.seeds), stops_early=source.stops_early
                )

    outdated = set(about(read_rule(source), parse_requirements(source.study.require)))
    return [*(text for text in source.warnings if text not in outdated), *about(new, required)]


def rescore(source: Evidence, study: Scoring, load: Callable[[Rule], UserFunctions], writer: Writer) -> None:
    check_complete(source)
    clock = Clock(
        source.world.dt, "the evidence has none. Give steps instead", rounds=bool(source.log and source.log.timed)
    )
    rule, old = study.rule_by(clock), read_rule(source)
    if not source.log:
        rule = _fitted(rule, source)
    own_rule, sources = load(rule), make_stored_sources(source, _measure(source, rule.needs(), old.needs()))
    is_as_long = sources.settles_by_time and rule.needs().fewest_steps == old.needs().fewest_steps
    sources.settles_by_time = clock.rounds and (study.settles_by_time or is_as_long)
    sources.averages_by_time = True
    for name, metric in rule.named_metrics.items():
        if not is_stored(metric, source) and _old_name(name, rule, old) is None:
            raise InputError(
                f"metrics.{name}: {metric.reads()} is not stored. Run the study, or score the log, with it."
            )
    check_requirements(study.requirements, source.manifest, rule)
    keys: dict[str, Any] = {"metrics": {}} if old.named_metrics else {}
    keys |= rule.tables() | {"require": [wanted.to_table() for wanted in study.requirements], "twins": False}
    changes = {
        "created": describe_origin()["created"],
        "study": source.study.model_copy(update=keys),
        "warnings": _warnings(source, rule, study.requirements),
        "success": CodeRecord(fingerprint=own_rule.fingerprint),
        "rescored": Lineage(manifest=source.checksums[MANIFEST], success=old.describe_in_full()),
    }
    if source.log and source.log.timed:
        timing = {"settles_by_time": sources.settles_by_time, "averages_by_time": True}
        changes["imported"] = source.log.model_copy(update=timing)
    if source.manifest.source:
        changes["source"] = resolve_routes(source.manifest.source, source.folder)
    writer.begin(source.manifest.model_copy(update=changes))
    sampled, kept_samples = source.read_part(CLOSING, "steps"), []
    for name, part in source.parts.items():
        if not part.get("episodes"):
            continue
        episodes, stored = source.read_part(name, "episodes"), source.read_part(name, "steps")
        episodes, steps = _judged_again(
            source,
            episodes,
            number_steps(pl.concat([stored, sampled], how="diagonal"), episodes),
            rule,
            sources,
            own_rule.fingerprint == source.manifest.success.fingerprint,
        )
        episodes = own_rule.answer(episodes, steps)
        lacks = ~pl.int_range(pl.len()).is_in(steps["row"].unique().to_list())
        episodes = rescoring.mark_undecided(episodes, lacks & rule.has_unknown_metric(), reasons.NO_STEPS_TO_MEASURE)
        if source.log:
            episodes = rescoring.without_short_successes(episodes, rule, source.log.short)
        if source.study.log is not None:
            why = reasons.BLANK_HELP if "intervened" in source.study.log else reasons.UNSAID
            episodes = rescoring.with_open_help(episodes, steps, rule, why)
        episodes, steps = fill_columns(episodes, FACTS), to_stored_steps(steps)
        kept_samples += [] if stored.height else [fill_columns(steps, STEPS)]
        holds = {key: part[key] for key in part.keys() & {"holds"}}
        writer.commit(name, episodes=score(episodes, rule), steps=steps if stored.height else None, **holds)
    closing = {key: value for key, value in source.parts.get(CLOSING, {}).items() if key in ("habits", "acted", "idle")}
    writer.commit(CLOSING, steps=pl.concat([sampled.clear(), *kept_samples]), **closing)

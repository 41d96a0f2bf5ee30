"""Stored evidence under another success rule, without running anything again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from situated.analysis.episodes import check_complete
from situated.analysis.older.reusing import infer_never_terminates
from situated.analysis.requirements import Requirement, check_requirements, parse_requirements, warn_of_too_few_seeds
from situated.analysis.sampling import units_per_seed
from situated.analysis.summary import summarise
from situated.core.arrays import Floats
from situated.core.component import Table
from situated.core.distributions import is_distribution
from situated.core.errors import InputError
from situated.core.spec import WorldSpec
from situated.core.times import Clock
from situated.evidence.derived import number_steps, to_matrix
from situated.evidence.format import (
    CLOSING,
    FACTS,
    KEY_COLUMNS,
    MANIFEST,
    METRIC_VALUES,
    STEPS,
    fill_columns,
    to_stored_steps,
)
from situated.evidence.manifest import CodeRecord, Lineage, Manifest
from situated.evidence.older import drop_outdated_warnings
from situated.evidence.origin import describe_origin
from situated.evidence.public import resolve_routes
from situated.evidence.reader import Evidence
from situated.evidence.writer import Writer
from situated.scoring import reasons, rescoring
from situated.scoring.earlier_rule import EarlierScoring, drop_twins, find_same_metric
from situated.scoring.error import ErrorMeasure, Needs
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.stored import is_stored, make_stored_sources
from situated.scoring.outcomes import read_rule, score
from situated.scoring.rescoring import UserFunctions
from situated.scoring.rule import Rule
from situated.scoring.stored_steps import StepScoring, lacks_steps, score_stored_steps
from situated.scoring.targets import (
    TargetAfter,
    check_drawn_targets,
    check_holds,
    check_logged_holds,
    check_moving_targets,
    end_metrics_before_jumps,
)
from situated.study.scoring import Scoring
from situated.worlds.drawn_targets import DrawnTarget, parse_drawn_target

_WORLDS_WITH_MOVING_TARGETS = ("plant", "mujoco")
_CLOSING_NOTES_KEPT = ("habits", "acted", "idle")
"""The findings of a run's last checks that hold under any rule."""


def rescore(source: Evidence, study: Scoring, load: Callable[[Rule], UserFunctions], writer: Writer) -> None:
    """Write a copy of some evidence, with each episode as a run under another rule would have recorded it.

    An episode is left unscored if its records cannot tell what that run would have recorded.

    Args:
        source: The evidence, which must be complete.
        study: The new rule, metrics and requirements.
        load: Loads any code of the user's that a rule calls.
        writer: Writes the new evidence.
    """
    check_complete(source)
    clock = Clock(source.world.dt, "the evidence has none. Give steps instead", rounds=_is_timed_log(source))
    rule = study.rule_by(clock)
    earlier_rule = read_rule(source)
    if not source.log:
        rule = _fit_rule_to_world(rule, source)
    user_functions = load(rule)
    sources = _make_sources(source, study, rule, earlier_rule)
    earlier = _describe_earlier_scoring(source, rule, earlier_rule, user_functions)
    check_requirements(study.requirements, source.manifest, rule)

    scoring = StepScoring(
        rule=rule,
        user_functions=user_functions,
        sources=sources,
        delays={name: arm["sensor_delay"] for name, arm in source.declared_arms.items()},
        is_log=source.log is not None,
        earlier=earlier,
    )
    writer.begin(_make_manifest(source, scoring, earlier_rule, study.requirements))
    # A timed log's averages may have been taken by rows, and the user's functions may have changed.
    has_same_facts = rule == earlier_rule and not rule.entries() and not _is_timed_log(source)
    _write_parts(source, scoring, writer, has_same_facts=has_same_facts)


def _is_timed_log(evidence: Evidence) -> bool:
    return bool(evidence.log and evidence.log.timed)


def _fit_rule_to_world(rule: Rule, source: Evidence) -> Rule:
    """Fit the rule to the evidence's world as a run would have, or refuse it as a run would have."""
    from situated.worlds.gymnasium.known import id_never_terminates

    world = replace(source.world.spec(), never_terminates=infer_never_terminates(source, id_never_terminates))
    rule.check_world(world)
    rule = rule.with_angles_of(world)
    if source.study.world["kind"] not in _WORLDS_WITH_MOVING_TARGETS:
        return rule
    drawn_targets = _read_drawn_targets(source, world)
    if drawn_targets:
        check_drawn_targets(rule)
    schedule = _read_target_schedule(source, drawn_targets)
    if schedule is None:
        return rule
    target_after, horizon = schedule
    rule = end_metrics_before_jumps(rule, target_after, horizon)
    check_moving_targets(rule, target_after, horizon)
    if horizon == world.horizon:
        check_holds(rule, target_after, world)
    return rule


def _read_drawn_targets(source: Evidence, world: WorldSpec) -> dict[int, DrawnTarget]:
    """Read from the stored study the targets that differ by seed, by the numbers of their tasks."""
    drawn_targets = {}
    for number, task in enumerate(list(source.study.tasks.values()) or [{}]):
        target: Any = task.get("target", source.study.world["target"])
        if is_distribution(target):
            assert world.dt
            drawn_targets[number] = parse_drawn_target(
                target, width=world.target_width, dt=world.dt, horizon=world.horizon
            )
    return drawn_targets


def _read_target_schedule(source: Evidence, drawn_targets: Mapping[int, DrawnTarget]) -> tuple[TargetAfter, int] | None:
    """Read how each task's target moves from the first page of stored steps, and for how many steps all are known.

    Gives None if no steps are stored.
    """
    pages = source.read_pages("steps", columns=(*KEY_COLUMNS, "step", "target"))
    steps = next((page for page in pages if page.height), None)
    if steps is None:
        return None
    # The longest stored episode of each task shows how its target moves.
    targets_by_step = steps.unique(["task", "step"]).sort("task").partition_by("step", as_dict=True)
    tasks = targets_by_step[(0,)].height
    horizon = sum(rows.height == tasks for rows in targets_by_step.values())

    def target_after(count: int) -> Floats:
        last_step = max(count - 1, 0)
        rows = targets_by_step[(last_step,)]
        targets = to_matrix(rows["target"]).T
        for column, task in enumerate(rows["task"]):
            if task in drawn_targets:
                targets[:, column] = drawn_targets[task].hold_after(count)
        return targets

    return target_after, horizon


def _make_sources(source: Evidence, study: Scoring, rule: Rule, earlier_rule: Rule) -> Sources:
    """Say what the new rule's metrics can read, and whether they go by a log's timestamps."""
    needs = rule.needs()
    earlier_needs = earlier_rule.needs()
    sources = make_stored_sources(source, _make_error_measure(source, needs, earlier_needs))
    # A stored rule has its time as a count of steps, so an unchanged count still stands for that time.
    still_settles_by_time = sources.settles_by_time and needs.fewest_steps == earlier_needs.fewest_steps
    sources.settles_by_time = _is_timed_log(source) and (study.settles_by_time or still_settles_by_time)
    sources.averages_by_time = True
    return sources


def _make_error_measure(source: Evidence, needs: Needs, earlier_needs: Needs) -> ErrorMeasure | None:
    """Make the measure of the new rule's errors, or give None where a log gave the errors itself.

    Raises:
        InputError: If the evidence lacks what the rule reads.
    """
    reads_flags = needs.termination or needs.info_key is not None
    reads_same_flags = needs.termination == earlier_needs.termination and needs.info_key == earlier_needs.info_key
    lacks_flags = source.log is not None and reads_flags and not reads_same_flags
    measures_otherwise = needs.channels is not None or needs.target is not None or needs.angles is not None
    if lacks_flags or (source.gives_errors and measures_otherwise):
        raise InputError("the log was not read for this rule. Score the log itself again.")
    if source.gives_errors:
        return None
    state = source.world.signals["state"]
    if needs.measures_error and (state.left_out or not state.width):
        raise InputError("the true states are not stored whole, so their errors cannot be measured again.")
    return ErrorMeasure(needs, source.world.spec())


def _describe_earlier_scoring(
    source: Evidence, rule: Rule, earlier_rule: Rule, user_functions: UserFunctions
) -> EarlierScoring:
    """Say what the earlier scoring leaves to the new rule, and refuse a metric that neither it nor the steps give."""
    unstored = [name for name, metric in rule.named_metrics.items() if not is_stored(metric, source)]
    for name in unstored:
        if find_same_metric(name, rule, earlier_rule) is None:
            signal = rule.named_metrics[name].reads()
            raise InputError(f"metrics.{name}: {signal} is not stored. Run the study, or score the log, with it.")
    # Facts that an earlier scoring inferred were good for its own rule alone.
    recorded_needs = Needs() if source.manifest.rescored else earlier_rule.needs()
    return EarlierScoring(
        rule=earlier_rule,
        recorded_needs=recorded_needs,
        has_same_code=user_functions.fingerprint == source.manifest.success.fingerprint,
        unstored_metrics=unstored,
    )


def _make_manifest(
    source: Evidence, scoring: StepScoring, earlier_rule: Rule, requirements: Sequence[Requirement]
) -> Manifest:
    """Give the source's manifest with the new rule and requirements, and with where it came from."""
    study_keys: Table = {}
    if earlier_rule.named_metrics:
        study_keys["metrics"] = {}
    study_keys |= scoring.rule.tables()
    study_keys["require"] = [requirement.to_table() for requirement in requirements]
    study_keys["twins"] = False

    changes: dict[str, Any] = {
        "created": describe_origin()["created"],
        "study": source.study.model_copy(update=study_keys),
        "warnings": _update_warnings(source, scoring.rule, earlier_rule, requirements),
        "success": CodeRecord(fingerprint=scoring.user_functions.fingerprint),
        "rescored": Lineage(manifest=source.checksums[MANIFEST], success=earlier_rule.describe_in_full()),
    }
    if source.log and source.log.timed:
        timing = {"settles_by_time": scoring.sources.settles_by_time, "averages_by_time": True}
        changes["imported"] = source.log.model_copy(update=timing)
    if source.manifest.source:
        changes["source"] = resolve_routes(source.manifest.source, source.folder)
    return source.manifest.model_copy(update=changes)


def _update_warnings(
    source: Evidence, new_rule: Rule, earlier_rule: Rule, new_requirements: Sequence[Requirement]
) -> list[str]:
    """Give the run's own warnings, with those about its rule and requirements replaced by those about the new ones."""
    if source.log:
        return drop_outdated_warnings(source.warnings)
    random_arms = set(summarise(source).arms.filter(pl.col("random") > 0)["arm"])
    world = source.world.spec()
    per_seed = units_per_seed(source)

    def warn_of(rule: Rule, requirements: Sequence[Requirement]) -> Iterator[str]:
        yield from rule.warnings(world)
        for requirement in requirements:
            if requirement.arm in random_arms:
                yield from warn_of_too_few_seeds(
                    requirement, per_seed, len(source.seeds), stops_early=source.stops_early
                )

    outdated = set(warn_of(earlier_rule, parse_requirements(source.study.require)))
    standing = [text for text in source.warnings if text not in outdated]
    return [*standing, *warn_of(new_rule, new_requirements)]


def _write_parts(source: Evidence, scoring: StepScoring, writer: Writer, *, has_same_facts: bool) -> None:
    """Score each part of the source that has episodes, commit it under its own name, and then close the evidence."""
    sampled_steps = source.read_part(CLOSING, "steps")
    new_sampled_steps = [sampled_steps.clear()]
    logged_metrics = []
    for name, line in source.parts.items():
        if not line.get("episodes"):
            continue
        episodes = source.read_part(name, "episodes")
        part_steps = source.read_part(name, "steps")
        steps = number_steps(pl.concat([part_steps, sampled_steps], how="diagonal"), episodes)
        if has_same_facts:
            episodes = drop_twins(episodes)
        else:
            episodes, steps = score_stored_steps(episodes, steps, scoring)
        episodes = _mark_undecided(source, episodes, steps, scoring.rule)
        episodes = score(fill_columns(episodes, FACTS), scoring.rule)
        if source.log:
            logged_metrics.append(episodes.select("end", METRIC_VALUES))

        # The steps go where they came from: to the part itself, or to the closing sample.
        notes = {key: value for key, value in line.items() if key == "holds"}
        if part_steps.height:
            writer.commit(name, episodes=episodes, steps=to_stored_steps(steps), **notes)
        else:
            writer.commit(name, episodes=episodes, **notes)
            new_sampled_steps.append(fill_columns(steps, STEPS))

    if logged_metrics:
        check_logged_holds(scoring.rule, pl.concat(logged_metrics))
    closing_notes = {key: value for key, value in source.parts.get(CLOSING, {}).items() if key in _CLOSING_NOTES_KEPT}
    writer.commit(CLOSING, steps=pl.concat(new_sampled_steps), **closing_notes)


def _mark_undecided(source: Evidence, episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    """Give a reason to each episode of which the evidence does not hold all that the rule needs."""
    is_unmeasured = lacks_steps(steps) & rule.has_unknown_metric()
    episodes = rescoring.mark_undecided(episodes, is_unmeasured, reasons.NO_STEPS_TO_MEASURE)
    if source.log:
        episodes = rescoring.without_short_successes(episodes, rule, source.log.short)
    if source.study.log is not None:
        why = reasons.BLANK_HELP if "intervened" in source.study.log else reasons.UNSAID
        episodes = rescoring.with_open_help(episodes, steps, rule, why)
    return episodes

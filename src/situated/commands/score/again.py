"""Stored evidence under another success rule, without running anything again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from situated.analysis.episodes import check_complete
from situated.analysis.requirements import Requirement, check_requirements, parse_requirements, too_few_seeds
from situated.analysis.summary import summarise
from situated.core.errors import InputError
from situated.evidence import writer
from situated.evidence.derived import numbered
from situated.evidence.format import CLOSING, FACTS, MANIFEST, STEPS, TWIN_FACTS, fill_columns
from situated.evidence.manifest import CodeRecord, Lineage
from situated.evidence.origin import origin
from situated.evidence.reader import Evidence
from situated.scoring import rescoring
from situated.scoring.error import ErrorMeasure, Needs
from situated.scoring.outcomes import rule_of, score
from situated.scoring.rescoring import OwnRule
from situated.scoring.rule import Rule
from situated.study.scoring import Scoring

_TWIN_COLUMNS = [f"twin_{name}" for name in TWIN_FACTS]
_OF_THE_RULE = [rescoring.NO_STEPS, rescoring.STOPPED, rescoring.MISSING, rescoring.UNSAID, rescoring.BLANK_HELP]


def _cleared(episodes: pl.DataFrame, rule: Rule, old: Rule) -> pl.DataFrame:
    """Without what only the old rule could say."""
    gone = ["rule_answer", "last_move", "largest_move", *_TWIN_COLUMNS]
    gone += ["info_end", "info_any"] if rule.needs().info_key != old.needs().info_key else []
    is_of_the_rule = pl.col("undecided").is_in(_OF_THE_RULE) & ((pl.col("steps") > 0) | pl.col("episode").is_null())
    kept = episodes.drop(gone).with_columns(
        reason=pl.when(pl.col("end") == "error").then("reason"), undecided=pl.when(~is_of_the_rule).then("undecided")
    )
    return fill_columns(kept, FACTS)


def _measure(source: Evidence, needs: Needs, had: Needs) -> ErrorMeasure | None:
    """None where a log gave the errors itself."""
    gives_errors, state = source.gives_errors, source.world.signals["state"]
    measures_otherwise = (needs.channels, needs.target, needs.angles) != (None, None, None)
    if (source.log and (needs.termination or needs.info_key) and needs != had) or (gives_errors and measures_otherwise):
        raise InputError("the log was not read for this rule. Score the log itself again.")
    if gives_errors:
        return None
    if needs.measures_error and (state.left_out or not state.width):
        raise InputError("the true states are not stored whole, so their errors cannot be measured again.")
    return ErrorMeasure(needs, source.world.spec())


def _judged_again(
    source: Evidence, episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, measure: ErrorMeasure | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The episodes and their `numbered` steps, with the facts that the rule reads."""
    needs, old = rule.needs(), rule_of(source)
    if rule == old and not needs.entry:
        return fill_columns(episodes.drop(_TWIN_COLUMNS), FACTS), steps
    delays = {name: arm["sensor_delay"] for name, arm in source.declared_arms.items()}
    episodes, was_stopped = _cleared(episodes, rule, old), pl.lit(episodes["end"] == "arrived")
    if needs.info_key != old.needs().info_key:
        steps = steps.with_columns(info=pl.lit(None, pl.Boolean))
    if measure:
        episodes, steps = rescoring.remeasured(episodes, steps, measure)
    lacks = ~pl.int_range(pl.len()).is_in(steps["row"].unique().to_list()) & (not source.log)
    if needs.stops_on_arrival:
        episodes, steps = rescoring.stopped_on_arrival(
            episodes, steps, needs.tolerance or 0.0, delays, from_a_log=bool(source.log)
        )
    if source.log and needs.tolerance is not None:
        episodes = episodes.with_columns(steps_within=pl.lit(0, pl.Int64))
    # Facts that an earlier scoring inferred were good for its own rule alone.
    had = Needs() if source.manifest.rescored else old.needs()
    episodes = rescoring.without_steps(
        rescoring.after_an_early_stop(episodes, rule, was_stopped), lacks, rule, had, delays
    )
    return rescoring.from_steps(episodes, steps, rule, measure), steps


def _never_terminates(source: Evidence, has_rewards: bool) -> bool:
    """The first release did not record this, but it follows from what that did record."""
    from situated.worlds.gymnasium.known import id_never_terminates

    if source.world.never_terminates is not None:
        return source.world.never_terminates
    return id_never_terminates(source.study.world.get("id", "")) if source.world.seeded else not has_rewards


def _warnings(source: Evidence, study: Scoring) -> list[str]:
    """The run's own, with those about its rule and requirements replaced by those about the new ones."""
    if source.log:
        return source.warnings
    arms = summarise(source).arms
    never_terminates = _never_terminates(source, arms["mean_return"].is_not_null().any())
    world = replace(source.world.spec(), never_terminates=never_terminates)
    sampled = set(arms.filter(pl.col("random") > 0)["arm"])

    def about(rule: Rule, requirements: Sequence[Requirement]) -> Iterator[str]:
        yield from rule.warnings(world)
        for requirement in requirements:
            if requirement.arm in sampled:
                yield from too_few_seeds(requirement, source.tasks, len(source.seeds))

    outdated = set(about(rule_of(source), parse_requirements(source.study.require)))
    return [*(text for text in source.warnings if text not in outdated), *about(study.rule, study.requirements)]


def rescore(source: Evidence, study: Scoring, own_rule: OwnRule, folder: Path) -> None:
    check_complete(source)
    rule, old = study.rule, rule_of(source)
    measure = _measure(source, rule.needs(), old.needs())
    check_requirements(study.requirements, source.controllers, source.manifest.arms)
    keys = {"success": rule.declared(), "require": [wanted.declared() for wanted in study.requirements], "twins": False}
    changes = {
        "created": origin()["created"],
        "study": source.study.model_copy(update=keys),
        "warnings": _warnings(source, study),
        "success": CodeRecord(fingerprint=own_rule.fingerprint),
        "rescored": Lineage(manifest=source.checksums[MANIFEST], success=old.sentence()),
    }
    writer.begin(folder, source.manifest.model_copy(update=changes))
    sampled, kept_samples = source.part(CLOSING, "steps"), []
    for name, part in source.parts.items():
        if not part.get("episodes"):
            continue
        episodes, stored = source.part(name, "episodes"), source.part(name, "steps")
        episodes, steps = _judged_again(
            source, episodes, numbered(pl.concat([stored, sampled]), episodes), rule, measure
        )
        episodes = own_rule.answer(episodes, steps)
        if source.study.log is not None:
            why = rescoring.BLANK_HELP if "intervened" in source.study.log else rescoring.UNSAID
            episodes = rescoring.with_open_help(episodes, steps, rule, why)
        episodes, steps = fill_columns(episodes, FACTS), fill_columns(steps, STEPS)
        kept_samples += [] if stored.height else [steps]
        holds = {key: part[key] for key in part.keys() & {"holds"}}
        writer.commit(folder, name, episodes=score(episodes, rule), steps=steps if stored.height else None, **holds)
    closing = {key: value for key, value in source.parts.get(CLOSING, {}).items() if key in ("habits", "acted")}
    writer.commit(folder, CLOSING, steps=pl.concat([sampled.clear(), *kept_samples]), **closing)

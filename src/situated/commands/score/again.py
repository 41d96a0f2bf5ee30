"""Stored evidence under another success rule, without running anything again."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.analysis.episodes import check_complete
from situated.analysis.requirements import Requirement, parse_requirements, too_few_seeds
from situated.analysis.summary import summarise
from situated.core.errors import InputError
from situated.engine.runner import Records, with_answers
from situated.evidence import writer
from situated.evidence.derived import numbered, overlaid
from situated.evidence.format import CLOSING, FACTS, MANIFEST, STEPS, TWIN_FACTS, fill_columns
from situated.evidence.origin import origin
from situated.evidence.reader import Evidence
from situated.scoring import rescoring
from situated.scoring.error import ErrorMeasure, RecordedWorld, rule_warnings
from situated.scoring.outcomes import rule_of, score
from situated.scoring.rules import Needs, Rule
from situated.study.scoring import Scoring
from situated.usercode.loading import UserCode


def answered(episodes: pl.DataFrame, steps: pl.DataFrame, function: Callable[[pl.DataFrame], Any]) -> pl.DataFrame:
    """With the user's rule's answer for each episode that has `numbered` steps."""
    rows = steps["row"].unique(maintain_order=True)
    asked = with_answers(Records(episodes[rows], fill_columns(steps, STEPS)), function)
    return overlaid(episodes, asked.select("rule_answer", "reason", row=rows))


def rule_function(study: Scoring, code: UserCode) -> tuple[Callable[[pl.DataFrame], Any] | None, dict[str, str]]:
    """The user's own rule, if it is one, and its fingerprint."""
    if (entry := study.rule.needs().entry) is None:
        return None, {}
    if not callable(function := code.load(entry)):
        raise InputError("success.entry must name a function of an episode's steps.")
    return function, code.fingerprint(entry)


_TWIN_COLUMNS = [f"twin_{name}" for name in TWIN_FACTS]
_OF_THE_RULE = [rescoring.NO_STEPS, rescoring.STOPPED, rescoring.MISSING, rescoring.UNSAID, rescoring.BLANK_HELP]


def _cleared(episodes: pl.DataFrame, rule: Rule, old: Rule) -> pl.DataFrame:
    """Without what only the old rule could say."""
    gone = ["rule_answer", "last_move", "largest_move", *_TWIN_COLUMNS]
    gone += ["info_end", "info_any"] * (rule.needs().info_key != old.needs().info_key)
    is_of_the_rule = pl.col("undecided").is_in(_OF_THE_RULE) & ((pl.col("steps") > 0) | pl.col("episode").is_null())
    kept = episodes.drop(gone).with_columns(
        reason=pl.when(pl.col("end") == "error").then("reason"), undecided=pl.when(~is_of_the_rule).then("undecided")
    )
    return fill_columns(kept, FACTS)


def _measure(source: Evidence, needs: Needs, had: Needs) -> ErrorMeasure | None:
    """None where a log gave the errors itself."""
    world, imported = source.manifest["world"], source.imported or {}
    gives_errors, state = imported.get("gives_errors"), world["signals"]["state"]
    measures_otherwise = (needs.channels, needs.target, needs.angles) != (None, None, None)
    if (imported and (needs.termination or needs.info_key) and needs != had) or (gives_errors and measures_otherwise):
        raise InputError("the log was not read for this rule. Score the log itself again.")
    if gives_errors:
        return None
    if needs.measures_error and (state["left_out"] or not state["width"]):
        raise InputError("the true states are not stored whole, so their errors cannot be measured again.")
    return ErrorMeasure(needs, RecordedWorld.of(world))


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
    lacks = ~pl.int_range(pl.len()).is_in(steps["row"].unique().to_list()) & (not source.imported)
    if needs.stops_on_arrival:
        episodes, steps = rescoring.stopped_on_arrival(
            episodes, steps, needs.tolerance or 0.0, delays, from_a_log=bool(source.imported)
        )
        episodes = rescoring.with_moves(episodes, steps, measure) if measure else episodes
    if source.imported and needs.tolerance is not None:
        episodes = episodes.with_columns(steps_within=pl.lit(0, pl.Int64))
    # Facts that an earlier scoring inferred were good for its own rule alone.
    had = Needs() if source.manifest.get("rescored") else old.needs()
    episodes = rescoring.without_steps(
        rescoring.after_an_early_stop(episodes, rule, was_stopped), lacks, rule, had, delays
    )
    return rescoring.from_steps(episodes, steps, rule), steps


def _never_terminates(source: Evidence, has_rewards: bool) -> bool:
    """The first release did not record this, but it follows from what that did record."""
    from situated.worlds.gymnasium.known import id_never_terminates

    world, declared = source.manifest["world"], source.study["world"]
    inferred = id_never_terminates(declared.get("id", "")) if world["seeded"] else not has_rewards
    return bool(world.get("never_terminates", inferred))


def _warnings(source: Evidence, study: Scoring) -> list[str]:
    """The run's own, with those about its rule and requirements replaced by those about the new ones."""
    if source.imported:
        return source.warnings
    arms, world = summarise(source).arms, RecordedWorld.of(source.manifest["world"])
    world.never_terminates = _never_terminates(source, arms["mean_return"].is_not_null().any())
    sampled = set(arms.filter(pl.col("random") > 0)["arm"])

    def about(rule: Rule, requirements: Sequence[Requirement]) -> Iterator[str]:
        yield from rule_warnings(rule, world)
        for requirement in requirements:
            if requirement.arm in sampled:
                yield from too_few_seeds(requirement, source.manifest["world"]["tasks"], len(source.seeds))

    outdated = set(about(rule_of(source), parse_requirements(source.study["require"])))
    return [*(text for text in source.warnings if text not in outdated), *about(study.rule, study.requirements)]


def rescore(source: Evidence, study: Scoring, folder: Path) -> None:
    check_complete(source)
    rule, old = study.rule, rule_of(source)
    measure = _measure(source, rule.needs(), old.needs())
    study.check_requirements(source.controllers, source.declared_arms)
    with UserCode(study.folder) as code:
        function, fingerprint = rule_function(study, code)
        keys = source.study | {
            "success": rule.declared(),
            "require": [each.declared() for each in study.requirements],
            "twins": False,
        }
        lineage = {"manifest": source.checksums[MANIFEST], "success": old.sentence()}
        notes = {
            "warnings": _warnings(source, study),
            "success": {"fingerprint": fingerprint},
            "rescored": lineage,
        }
        writer.begin(folder, source.manifest | {"created": origin()["created"], "study": keys} | notes)
        sampled, kept_samples = source.part(CLOSING, "steps"), []
        for name, part in source.parts.items():
            if not part.get("episodes"):
                continue
            episodes, own = source.part(name, "episodes"), source.part(name, "steps")
            episodes, steps = _judged_again(
                source, episodes, numbered(pl.concat([own, sampled]), episodes), rule, measure
            )
            episodes = answered(episodes, steps, function) if function else episodes
            if source.imported:
                why = rescoring.BLANK_HELP if "intervened" in source.study["log"] else rescoring.UNSAID
                episodes = rescoring.with_open_help(episodes, steps, rule, why)
            episodes, steps = fill_columns(episodes, FACTS), fill_columns(steps, STEPS)
            kept_samples += [] if own.height else [steps]
            holds = {key: part[key] for key in part.keys() & {"holds"}}
            writer.commit(folder, name, episodes=score(episodes, rule), steps=steps if own.height else None, **holds)
        closing = {key: value for key, value in source.parts.get(CLOSING, {}).items() if key in ("habits", "acted")}
        writer.commit(folder, CLOSING, steps=pl.concat([sampled.clear(), *kept_samples]), **closing)

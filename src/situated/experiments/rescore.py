"""Stored evidence under another success rule, without running anything again."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from situated.analysis.episodes import check_complete
from situated.core.errors import InputError
from situated.core.usercode import UserCode
from situated.engine.runner import Records, with_answers
from situated.evidence import writer
from situated.evidence.derived import numbered, overlaid
from situated.evidence.format import CLOSING, FACTS, MANIFEST, STEPS, TWIN_FACTS, filled
from situated.evidence.origin import origin
from situated.evidence.reader import Evidence
from situated.scoring import rescoring
from situated.scoring.outcomes import rule_of, score
from situated.scoring.rules import Rule
from situated.scoring.yardstick import RecordedWorld, Yardstick
from situated.study.scoring import Scoring


def answered(episodes: pl.DataFrame, steps: pl.DataFrame, function: Callable[[pl.DataFrame], Any]) -> pl.DataFrame:
    """With the user's rule's answer for each episode that has `numbered` steps."""
    rows = steps["row"].unique(maintain_order=True)
    asked = with_answers(Records(episodes[rows], filled(steps, STEPS)), function)
    return overlaid(episodes, asked.select("rule_answer", "reason", row=rows))


def rule_function(study: Scoring, code: UserCode) -> tuple[Callable[[pl.DataFrame], Any] | None, dict[str, str]]:
    """The user's own rule, if it is one, and its fingerprint."""
    if (entry := study.rule.needs().entry) is None:
        return None, {}
    if not callable(function := code.load(entry)):
        raise InputError("success.entry must name a function of an episode's steps.")
    return function, code.fingerprint(entry)


def _cleared(episodes: pl.DataFrame, rule: Rule, old: Rule) -> pl.DataFrame:
    """Without what only the old rule could say."""
    gone = ["rule_answer", "last_move", "largest_move", *(f"twin_{name}" for name in TWIN_FACTS)]
    gone += ["info_end", "info_any"] * (rule.needs().info_key != old.needs().info_key)
    is_of_the_rule = pl.col("undecided").is_in([rescoring.NO_STEPS, rescoring.STOPPED, rescoring.MISSING])
    kept = episodes.drop(gone).with_columns(
        reason=pl.when(pl.col("end") == "error").then("reason"), undecided=pl.when(~is_of_the_rule).then("undecided")
    )
    return filled(kept, FACTS)


def rescore(source: Evidence, study: Scoring, folder: Path) -> None:
    check_complete(source)
    rule, old, world = study.rule, rule_of(source), source.manifest["world"]
    needs, delays = rule.needs(), {name: arm["sensor_delay"] for name, arm in source.declared_arms.items()}
    if needs.measures_error and (world["signals"]["state"]["left_out"] or not world["signals"]["state"]["width"]):
        raise InputError("the true states are not stored whole, so their errors cannot be measured again.")
    if source.imported and (needs.termination or needs.info_key) and needs != old.needs():
        raise InputError("the log was not read for this rule. Score the log itself again.")
    yardstick = Yardstick(needs, RecordedWorld.of(world))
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
            "warnings": [*source.warnings, *yardstick.warnings],
            "success": {"fingerprint": fingerprint},
            "rescored": lineage,
        }
        writer.begin(folder, source.manifest | {"created": origin()["created"], "study": keys} | notes)
        sampled, kept_samples = source.part(CLOSING, "steps"), []
        for name, part in source.parts.items():
            if not part.get("episodes"):
                continue
            episodes, own = _cleared(source.part(name, "episodes"), rule, old), source.part(name, "steps")
            was_stopped = pl.lit(episodes["end"] == "arrived")
            steps = numbered(pl.concat([own, sampled]), episodes)
            steps = (
                steps if needs.info_key == old.needs().info_key else steps.with_columns(info=pl.lit(None, pl.Boolean))
            )
            episodes, steps = rescoring.remeasured(episodes, steps, yardstick)
            lacks = ~pl.int_range(pl.len()).is_in(steps["row"].unique().to_list())
            if needs.stops_on_arrival:
                episodes, steps = rescoring.stopped_on_arrival(episodes, steps, needs.tolerance or 0.0, delays)
                episodes = rescoring.with_moves(episodes, steps, yardstick)
            episodes = rescoring.after_an_early_stop(episodes, rule, was_stopped)
            episodes = rescoring.from_steps(rescoring.without_steps(episodes, lacks, rule, old, delays), steps, rule)
            episodes, steps = (
                filled(answered(episodes, steps, function) if function else episodes, FACTS),
                filled(steps, STEPS),
            )
            kept_samples += [] if own.height else [steps]
            holds = {key: part[key] for key in part.keys() & {"holds"}}
            writer.commit(folder, name, episodes=score(episodes, rule), steps=steps if own.height else None, **holds)
        closing = {key: value for key, value in source.parts.get(CLOSING, {}).items() if key in ("habits", "acted")}
        writer.commit(folder, CLOSING, steps=pl.concat([sampled.clear(), *kept_samples]), **closing)

"""What a reader must know before trusting a summary. All of it follows from the evidence."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from situated.analysis.older.corrections import corrections
from situated.analysis.summary import Summary
from situated.analysis.untried import TOO_LATE
from situated.core.errors import listing
from situated.core.notices import Notice
from situated.core.text import counted
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_of

_MOST_REASONS = 100
_MOST_ARMS_NAMED = 6
_MOST_DISPUTES = 20
_UNRANKED = (
    "The controllers are not ranked, because arms stopped early and a ranking needs a fixed number of seeds. Leave "
    "stop_early out, or use `situated compare --stop-early`."
)


def warnings_of(evidence: Evidence, summary: Summary, idle: pl.DataFrame) -> list[str]:
    """`idle` holds the arms whose changes had no effect."""
    return [
        *unfinished(evidence),
        *corrections(evidence, summary),
        *evidence.warnings,
        *_errors(summary),
        *_disputes(summary),
        *([_UNRANKED] if len(evidence.controllers) > 1 and evidence.is_uneven else []),
        *_doubts(evidence, summary, idle),
    ]


def unfinished(evidence: Evidence) -> Iterator[str]:
    if evidence.recorded < evidence.planned:
        yield (
            f"This run is partial: {evidence.recorded:,} of {evidence.planned:,} episodes are recorded. "
            "Repeat the command that started it to finish it."
        )
    elif not evidence.is_complete:
        yield "This run is partial: it stopped before its last checks. Repeat the command that started it to finish it."


def _where(row: Mapping[str, Any]) -> str:
    return f'arm "{row["arm"]}", ' + (
        f'episode "{row["episode"]}"' if row["episode"] else f"task {row['task']}, seed {row['seed']}"
    )


def _example(row: Mapping[str, Any]) -> str:
    return f"{'One' if row['count'] > 1 else 'It'} is {_where(row)}."


def _disputes(summary: Summary) -> Iterator[str]:
    for row in summary.disputed.head(_MOST_DISPUTES).iter_rows(named=True):
        yield f'The claim "{row["claimed"]}" is not supported for {_where(row)}: its outcome is {row["outcome"]}.'
    if summary.disputed.height > _MOST_DISPUTES:
        yield (
            f"{summary.disputed.height - _MOST_DISPUTES:,} more claims are not supported. The JSON's disputed_claims "
            "lists them all."
        )


def _errors(summary: Summary) -> Iterator[str]:
    for row in summary.reasons.head(_MOST_REASONS).iter_rows(named=True):
        yield Notice.of("error", f"{counted(row['count'], 'episode')} ended in error: {row['reason']}. {_example(row)}")
    rest = summary.reasons.slice(_MOST_REASONS)
    if rest.height:
        yield (
            f"{rest['count'].sum():,} more episodes ended in error, for {rest.height:,} other reasons. "
            "The episodes' reason column has them."
        )


def _doubts(evidence: Evidence, summary: Summary, idle: pl.DataFrame) -> Iterator[str]:
    arms, world = summary.arms, evidence.world
    name = pl.format("{} on {}", "controller", "arm") if len(evidence.controllers) > 1 else pl.col("arm")

    def named(rows: pl.DataFrame, label: pl.Expr = name) -> str:
        return listing(rows.select(label).to_series(), _MOST_ARMS_NAMED)

    if idle.height:
        yield (
            f"What is changed on {named(idle)} had no effect: every episode was recorded exactly as on the "
            "reference. Check the change's size, its channels and its start."
        )
    if 0 < arms["cut_short"].sum() == arms["episodes"].sum() and rule_of(evidence).truncation is None:
        yield (
            f"The environment truncated every episode before the horizon of {world.horizon:,} steps, the shortest "
            f"after {arms['shortest_cut'].to_numpy().min():,}. If it has a time limit of its own, set that in "
            "world.kwargs."
        )
    unwired = [controller for controller, keys in evidence.study.controllers.items() if "wiring" not in keys]
    references = arms.filter(~pl.col("controller").is_in(unwired), pl.col("episodes") > 0, arm=evidence.arms[0])
    if world.is_robot and references.filter(pl.col("failure") == pl.col("episodes")).height:
        yield (
            "The reference failed in every episode. A wrong wiring looks like that too, so see whether the robot "
            "tracks its command, with `situated check`, before you blame the policy."
        )
    if twins := int(arms["undecided_twins"].sum()):
        yield f"{counted(twins, 'twin')} ended in error or could not be scored, and count as not succeeding."
    if retried := int(arms["retried"].sum()):
        yield (
            f"{counted(retried, 'episode')} ended in error at first, and then ran again. The column first_reason says "
            "why."
        )
    for row in summary.undecided.head(_MOST_REASONS).iter_rows(named=True):
        yield f"{counted(row['count'], 'episode')} could not be scored: {row['reason']}. {_example(row)}"
    if unscored := int(arms["unscored"].sum()) - int(summary.undecided["count"].sum()):
        lack = rule_of(evidence).lack(listing(summary.info_keys, 32))
        if summary.unknown_metrics:
            lack = f"a value that {listing(summary.unknown_metrics)} needs is missing or NaN. Check its signal"
        yield f"{counted(unscored, 'episode')} could not be scored, and count as neither success nor failure: {lack}."
    if (broken := arms.filter(pl.col("broken_off") > 0, pl.col("returns") > 0)).height:
        yield f"There is no mean return on {named(broken)}, where episodes were broken off with only a part of theirs."
    if (untried := arms.filter(pl.col("untried") > 0)).height:
        yield f"On {named(untried)}, {counted(int(untried['untried'].sum()), 'episode')} {TOO_LATE}."
    for (reason,), replayed in arms.drop_nulls("why_repeated").group_by("why_repeated", maintain_order=True):
        yield f"There is no interval and no verdict on {named(replayed)}, because {reason}."
    one_trace = arms.filter(pl.col("error") < pl.col("episodes"), pl.col("why_repeated").is_null(), basis="repeated")
    if (repeated := one_trace).height:
        remedy = " Check that the environment uses the seed given to reset(), or else set world.deterministic = true."
        yield (
            f"Every seed gave one and the same trace on {named(repeated)}. That is one episode, not "
            f"{evidence.seeds_of(repeated['arm'][0]) if evidence.stops_early else len(evidence.seeds):,}, so it gets "
            f"no interval.{'' if world.deterministic else remedy}"
        )
    if (surprising := arms.filter(pl.col("varies") & (pl.col("random") == 0))).height:
        remedy = "Remove world.deterministic." if world.seeded else "Look for something unseeded in the controller."
        yield f"Nothing is declared random, yet seeds gave different traces on {named(surprising)}. {remedy}"
    if (fast := arms.filter(pl.col("fast_arrivals") > 0)).height:
        successes = pl.col("autonomous") + pl.col("assisted")
        fast = fast.sort(pl.col("fast_arrivals") / successes, "fast_arrivals", descending=True, maintain_order=True)
        yield (
            'The rule "arrive" counted arrivals that were still moving fast: '
            f"{named(fast, pl.format('{} of {} on {}', 'fast_arrivals', successes, name))}. They may only "
            'have been swinging through the target. The rule "settle" shows whether they stay.'
        )


def unanswered(evidence: Evidence) -> Iterator[str]:
    if evidence.unanswered:
        yield f"`situated {evidence.unanswered}` began here, and its answer is not stored. Repeat that command."

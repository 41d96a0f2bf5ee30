"""What a reader must know before trusting a summary. All of it follows from the evidence."""

from collections.abc import Iterator

import polars as pl

from situated.analysis.older.corrections import list_corrections
from situated.analysis.summary import DisputedClaim, NamedEpisode, SharedReason, Summary
from situated.analysis.untried import TOO_LATE
from situated.core.errors import format_list
from situated.core.notices import Notice
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import read_rule

_MOST_REASONS = 100
_MOST_ARMS_NAMED = 6
_MOST_DISPUTES = 20
_MOST_INFO_KEYS = 32


def collect_warnings(evidence: Evidence, summary: Summary, idle: pl.DataFrame) -> list[str]:
    """Give every warning about a run. `idle` holds the controller and arm of each row whose changes had no effect."""
    arms = summary.arms
    return [
        *describe_unfinished(evidence),
        *list_corrections(evidence, summary),
        *evidence.warnings,
        *_describe_errors(summary),
        *_describe_disputes(summary),
        *_describe_unranked(evidence),
        *_describe_doubtful_setup(evidence, arms, idle),
        *_describe_second_runs(arms),
        *_describe_unscored(evidence, summary),
        *_describe_short_episodes(evidence, arms),
        *_describe_doubtful_randomness(evidence, arms),
        *_describe_fast_arrivals(evidence, arms),
    ]


def describe_unfinished(evidence: Evidence) -> Iterator[str]:
    """Give a warning if the run is partial."""
    if evidence.recorded_episodes < evidence.planned_episodes:
        yield (
            f"This run is partial: {evidence.recorded_episodes:,} of {evidence.planned_episodes:,} episodes are "
            "recorded. Repeat the command that started it to finish it."
        )
    elif not evidence.is_complete:
        yield "This run is partial: it stopped before its last checks. Repeat the command that started it to finish it."


def describe_unanswered(evidence: Evidence) -> Iterator[str]:
    """Give a warning if an experiment began in the folder and did not store its answer."""
    if evidence.unanswered_command:
        yield f"`situated {evidence.unanswered_command}` began here, and its answer is not stored. Repeat that command."


def _name_episode(episode: NamedEpisode) -> str:
    if episode.episode:
        return f'arm "{episode.arm}", episode "{episode.episode}"'
    return f'arm "{episode.arm}", task {episode.task}, seed {episode.seed}'


def _arm_label(evidence: Evidence) -> pl.Expr:
    """Name a row of the summary, with its controller if there are several."""
    if len(evidence.controllers) > 1:
        return pl.format("{} on {}", "controller", "arm")
    return pl.col("arm")


def _name_arms(evidence: Evidence, arms: pl.DataFrame) -> str:
    return format_list(arms.select(_arm_label(evidence)).to_series(), _MOST_ARMS_NAMED)


def _describe_reasons(reasons: pl.DataFrame, what_happened: str) -> Iterator[str]:
    """Give a sentence for each of the first reasons, with an episode that had it."""
    for row in reasons.head(_MOST_REASONS).iter_rows(named=True):
        shared = SharedReason(**row)
        subject = "One" if shared.count > 1 else "It"
        episodes = format_count(shared.count, "episode")
        yield f"{episodes} {what_happened}: {shared.reason}. {subject} is {_name_episode(shared)}."


def _describe_errors(summary: Summary) -> Iterator[str]:
    for words in _describe_reasons(summary.reasons, "ended in error"):
        yield Notice.of("error", words)
    rest = summary.reasons.slice(_MOST_REASONS)
    if rest.height:
        yield (
            f"{rest['count'].sum():,} more episodes ended in error, for {rest.height:,} other reasons. "
            "The episodes' reason column has them."
        )


def _describe_disputes(summary: Summary) -> Iterator[str]:
    for row in summary.disputed.head(_MOST_DISPUTES).iter_rows(named=True):
        claim = DisputedClaim(**row)
        episode = _name_episode(claim)
        yield f'The claim "{claim.claimed}" is not supported for {episode}: its outcome is {claim.outcome}.'
    if summary.disputed.height > _MOST_DISPUTES:
        yield (
            f"{summary.disputed.height - _MOST_DISPUTES:,} more claims are not supported. The JSON's disputed_claims "
            "lists them all."
        )


def _describe_unranked(evidence: Evidence) -> Iterator[str]:
    if len(evidence.controllers) > 1 and evidence.is_uneven:
        yield (
            "The controllers are not ranked, because arms stopped early and a ranking needs a fixed number of seeds. "
            "Leave stop_early out, or use `situated compare --stop-early`."
        )


def _describe_doubtful_setup(evidence: Evidence, arms: pl.DataFrame, idle: pl.DataFrame) -> Iterator[str]:
    """Give the signs that the study does not do what its author meant."""
    if idle.height:
        yield (
            f"What is changed on {_name_arms(evidence, idle)} had no effect: every episode was recorded exactly as on "
            "the reference. Check the change's size, its channels and its start."
        )
    is_all_cut_short = 0 < arms["cut_short"].sum() == arms["episodes"].sum()
    if is_all_cut_short and read_rule(evidence).truncation is None:
        shortest = arms["shortest_cut"].drop_nulls().to_numpy().min()
        yield (
            f"The environment truncated every episode before the horizon of {evidence.world.horizon:,} steps, the "
            f"shortest after {shortest:,}. If it has a time limit of its own, set that in world.kwargs."
        )
    if evidence.world.is_robot and _has_wired_reference_that_always_fails(evidence, arms):
        yield (
            "The reference failed in every episode. A wrong wiring looks like that too, so see whether the robot "
            "tracks its command, with `situated check`, before you blame the policy."
        )


def _has_wired_reference_that_always_fails(evidence: Evidence, arms: pl.DataFrame) -> bool:
    unwired = [controller for controller, table in evidence.study.controllers.items() if "wiring" not in table]
    references = arms.filter(~pl.col("controller").is_in(unwired), pl.col("episodes") > 0, arm=evidence.arms[0])
    return bool((references["failure"] == references["episodes"]).any())


def _describe_second_runs(arms: pl.DataFrame) -> Iterator[str]:
    """Say what went wrong with twins, and which episodes were retried."""
    if twins := int(arms["undecided_twins"].sum()):
        yield f"{format_count(twins, 'twin')} ended in error or could not be scored, and count as not succeeding."
    if retried := int(arms["retried"].sum()):
        yield (
            f"{format_count(retried, 'episode')} ended in error at first, and then ran again. The column first_reason "
            "says why."
        )


def _describe_unscored(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Give the reasons that episodes record for being unscored, and then what the rule lacked in the others."""
    yield from _describe_reasons(summary.undecided, "could not be scored")
    unexplained = int(summary.arms["unscored"].sum()) - int(summary.undecided["count"].sum())
    if not unexplained:
        return
    if summary.unknown_metrics:
        lack = f"a value that {format_list(summary.unknown_metrics)} needs is missing or NaN. Check its signal"
    else:
        lack = read_rule(evidence).explain_unscored(format_list(summary.info_keys, _MOST_INFO_KEYS))
    yield (
        f"{format_count(unexplained, 'episode')} could not be scored, and count as neither success nor failure: {lack}."
    )


def _describe_short_episodes(evidence: Evidence, arms: pl.DataFrame) -> Iterator[str]:
    """Name the arms whose episodes ended too soon to have a whole return, or to meet a fault."""
    broken_off = arms.filter(pl.col("broken_off") > 0, pl.col("returns") > 0)
    if broken_off.height:
        names = _name_arms(evidence, broken_off)
        yield f"There is no mean return on {names}, where episodes were broken off with only a part of theirs."
    untried = arms.filter(pl.col("untried") > 0)
    if untried.height:
        yield (
            f"On {_name_arms(evidence, untried)}, {format_count(int(untried['untried'].sum()), 'episode')} {TOO_LATE}."
        )


def _describe_doubtful_randomness(evidence: Evidence, arms: pl.DataFrame) -> Iterator[str]:
    """Name the arms whose episodes are less random than the study declares, or more."""
    world = evidence.world
    for (reason,), repeated in arms.drop_nulls("why_repeated").group_by("why_repeated", maintain_order=True):
        yield f"There is no interval and no verdict on {_name_arms(evidence, repeated)}, because {reason}."

    one_trace = arms.filter(pl.col("error") < pl.col("episodes"), pl.col("why_repeated").is_null(), basis="repeated")
    if one_trace.height:
        seeds = len(evidence.seeds)
        if evidence.stops_early:
            seeds = evidence.count_seeds(one_trace["arm"][0])
        words = (
            f"Every seed gave one and the same trace on {_name_arms(evidence, one_trace)}. That is one episode, not "
            f"{seeds:,}, so it gets no interval."
        )
        if not world.deterministic:
            words += (
                " Check that the environment uses the seed given to reset(), or else set world.deterministic = true."
            )
        yield words

    undeclared = arms.filter(pl.col("varies") & (pl.col("random") == 0))
    if undeclared.height:
        remedy = "Look for something unseeded in the controller."
        if world.seeded:
            remedy = "Remove world.deterministic."
        names = _name_arms(evidence, undeclared)
        yield f"Nothing is declared random, yet seeds gave different traces on {names}. {remedy}"


def _describe_fast_arrivals(evidence: Evidence, arms: pl.DataFrame) -> Iterator[str]:
    """Name the arms with successes that may have been passing through the target, the largest share first."""
    fast = arms.filter(pl.col("fast_arrivals") > 0)
    if not fast.height:
        return
    successes = pl.col("autonomous") + pl.col("assisted")
    fast = fast.sort(pl.col("fast_arrivals") / successes, "fast_arrivals", descending=True, maintain_order=True)
    counts = fast.select(pl.format("{} of {} on {}", "fast_arrivals", successes, _arm_label(evidence))).to_series()
    yield (
        f'The rule "arrive" counted arrivals that were still moving fast: {format_list(counts, _MOST_ARMS_NAMED)}. '
        'They may only have been swinging through the target. The rule "settle" shows whether they stay.'
    )

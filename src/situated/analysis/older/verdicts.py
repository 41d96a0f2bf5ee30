"""Where the statistics of older evidence were worked out by a rule that has since been corrected."""

from collections.abc import Iterator

import polars as pl

from situated.analysis.sampling import is_topped_up, shares_seeds
from situated.analysis.stacks import disturbances_of
from situated.analysis.summary import Summary
from situated.evidence.older import lost_its_tasks
from situated.evidence.reader import Evidence


def _describe_remedy(evidence: Evidence) -> str:
    if evidence.keeps_its_old_answer:
        return "Its stored answer is shown as it was. Ask for it again, in a new folder."
    return "It is judged by the corrected rule here, so a verdict may differ from the one that it had."


def _has_sampled_arm(summary: Summary) -> bool:
    return bool((summary.arms["basis"] == "sampled").any())


def check_tasks(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if a log's tasks were lost, or if the tasks of one seed were taken for independent observations."""
    if lost_its_tasks(evidence.manifest):
        yield "The log's tasks were not kept, so its sides can be neither compared nor ranked. Score the log again."
    if shares_seeds(evidence) and not evidence.stops_early and _has_sampled_arm(summary):
        remedy = _describe_remedy(evidence)
        yield f"Tasks that share a seed were counted as independent, so intervals were too narrow. {remedy}"


def check_added_seeds(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if verdicts made no allowance for seeds that were added later."""
    has_verdicts = bool(evidence.study.require or evidence.stored_answer)
    if has_verdicts and is_topped_up(evidence, evidence.arms[0]) and _has_sampled_arm(summary):
        remedy = _describe_remedy(evidence)
        yield f"Seeds were added to it, and were judged as if they had been planned from the start. {remedy}"


def check_late_faults(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if episodes ended before a fault began."""
    starts = (disturbance.first for arm in evidence.manifest.arms for disturbance in disturbances_of(arm))
    if summary.arms["untried"].sum() or max(starts, default=0) >= evidence.world.horizon:
        yield f"An episode that ended before its fault began could count towards a pass. {_describe_remedy(evidence)}"


def check_repeated_draws(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if episodes repeated one another's draws."""
    has_same_draws = any(habit.same_draws for habit in evidence.repeatability.values())
    if has_same_draws or summary.arms["why_repeated"].is_not_null().any():
        yield f"Episodes that repeat one another's draws were counted as independent. {_describe_remedy(evidence)}"


def check_partial_returns(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if a mean return took in episodes that were broken off."""
    if summary.arms.filter(pl.col("broken_off") > 0, pl.col("returns") > 0).height:
        yield "Its mean returns counted broken-off episodes with what they had earned. They are withheld here."

"""Scoring stored steps, whether of a robot's log or of evidence that had another rule.

This is the one sequence in which the parts in `rescoring.py` are applied. The steps are numbered: the
column `row` of each is the index of its episode.
"""

from dataclasses import dataclass

import polars as pl

from situated.scoring import rescoring
from situated.scoring.earlier_rule import EarlierScoring
from situated.scoring.metrics.sources import Sources
from situated.scoring.rescoring import SensorDelays, UserFunctions
from situated.scoring.rule import Rule


@dataclass(frozen=True, kw_only=True)
class StepScoring:
    """A rule, and what it must know of the steps to which it is applied."""

    rule: Rule
    user_functions: UserFunctions
    sources: Sources
    """What the rule's metrics can read. Errors are measured again if it has a measure."""
    delays: SensorDelays
    is_log: bool
    """Whether the steps came from a log, even one that has been scored before."""
    was_stopped_already: bool = False
    """Whether the episodes are taken to have ended where the rule would have stopped them."""
    has_rule_facts: bool = False
    """Whether the episodes bring the facts that the rule's kind reads."""
    earlier: EarlierScoring | None = None
    """How the episodes were last scored, if they have been."""


def score_stored_steps(
    episodes: pl.DataFrame, steps: pl.DataFrame, scoring: StepScoring
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Work out from stored steps the facts by which a rule decides each episode's outcome.

    Args:
        episodes: A row of facts for each episode.
        steps: The numbered steps of those that have any.
        scoring: The rule, and where the steps came from.

    Returns:
        The episodes with the rule's facts and metrics, and a reason for any that these leave undecided. Then the
        steps, as far as the rule would have let each episode go.
    """
    rule = scoring.rule
    needs = rule.needs()
    earlier = scoring.earlier
    as_stored = episodes
    was_stopped = pl.lit(episodes["end"] == "arrived")

    if earlier:
        episodes, steps = earlier.clear(episodes, steps, rule)
    if scoring.sources.measure:
        episodes, steps = rescoring.remeasure_errors(episodes, steps, scoring.sources.measure)
    if needs.stops_on_arrival and not scoring.was_stopped_already:
        tolerance = 0.0 if needs.tolerance is None else needs.tolerance
        episodes, steps = rescoring.stop_on_arrival(
            episodes, steps, tolerance, scoring.delays, from_a_log=scoring.is_log
        )
    if scoring.is_log and needs.tolerance is not None:
        episodes = episodes.with_columns(steps_within=pl.lit(0, pl.Int64))

    # An episode keeps the first reason that it is given, so it matters when an early stop is noted.
    if earlier:
        episodes = rescoring.after_an_early_stop(episodes, rule, was_stopped)
        is_unstored = lacks_steps(steps) & (not scoring.is_log)
        episodes = rescoring.judge_without_steps(episodes, is_unstored, rule, earlier.recorded_needs, scoring.delays)
    episodes = _measure(episodes, steps, as_stored, scoring)
    if not earlier:
        episodes = rescoring.after_an_early_stop(episodes, rule, was_stopped)
    return episodes, steps


def lacks_steps(steps: pl.DataFrame) -> pl.Expr:
    """Say of each episode whether the numbered `steps` have none of it."""
    return ~pl.int_range(pl.len()).is_in(steps["row"].unique().to_list())


def _measure(
    episodes: pl.DataFrame, steps: pl.DataFrame, as_stored: pl.DataFrame, scoring: StepScoring
) -> pl.DataFrame:
    """Give the episodes the facts of the rule's kind, its metrics, and the answers of the user's functions."""
    rule = scoring.rule
    if not scoring.has_rule_facts:
        episodes = rescoring.with_rule_facts(episodes, steps, rule, scoring.sources)
    if earlier := scoring.earlier:
        episodes = rescoring.with_metrics(episodes, steps, rule, scoring.sources, earlier.unstored_metrics)
        episodes = earlier.keep_known_metrics(episodes, as_stored, rule)
    else:
        episodes = rescoring.with_metrics(episodes, steps, rule, scoring.sources)
    return scoring.user_functions.answer(episodes, steps)

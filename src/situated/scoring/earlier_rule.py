"""What episodes that were scored by an earlier rule keep, and what they lose, when they are scored by a new one.

An episode's twin is the same episode run again with no monitor.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from situated.evidence.format import FACTS, METRIC_VALUES, TWIN_FACTS, fill_columns
from situated.scoring import reasons
from situated.scoring.error import Needs
from situated.scoring.metrics.kinds import UserMetric
from situated.scoring.outcomes import TRUNCATED
from situated.scoring.rule import Rule

_TWIN_COLUMNS = [f"twin_{name}" for name in TWIN_FACTS]
_FACTS_OF_THE_RULE = ["rule_answer", METRIC_VALUES, "last_move", "largest_move"]
_REASONS_OF_THE_RULE = [
    reasons.NO_STEPS,
    reasons.NO_STEPS_TO_MEASURE,
    reasons.STOPPED,
    reasons.MISSING,
    reasons.UNSAID,
    reasons.BLANK_HELP,
    TRUNCATED,
    reasons.SHORT,
]
"""The reasons for being unscored that need not hold under another rule."""
_SIGNALS_OF_THE_RULE = ("error", "goal", "output", "steps")
"""What a metric may read that depends on the rule's channels, target and angles."""


def drop_twins(episodes: pl.DataFrame) -> pl.DataFrame:
    """Blank the episodes' twins. Their steps are never stored, so they cannot be scored again."""
    return fill_columns(episodes.drop(_TWIN_COLUMNS), FACTS)


@dataclass(frozen=True, kw_only=True)
class EarlierScoring:
    """How some stored episodes were last scored. In its methods, `new_rule` is the rule that replaces that one."""

    rule: Rule
    recorded_needs: Needs
    """The needs for which the facts were recorded, as opposed to inferred."""
    has_same_code: bool
    """Whether the user's functions are what they were."""
    unstored_metrics: Collection[str]
    """The new rule's metrics that read a signal that the stored steps lack."""

    def clear(self, episodes: pl.DataFrame, steps: pl.DataFrame, new_rule: Rule) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Give the episodes and the steps without what only the earlier rule could say."""
        dropped = [*_FACTS_OF_THE_RULE, *_TWIN_COLUMNS]
        if new_rule.needs().info_key != self.rule.needs().info_key:
            dropped += ["info_end", "info_any"]
            steps = steps.with_columns(info=pl.lit(None, pl.Boolean))

        # A logged episode without steps keeps its reason, since nothing is left from which to find it again.
        can_be_judged_again = (pl.col("steps") > 0) | pl.col("episode").is_null()
        is_outdated = pl.col("undecided").is_in(_REASONS_OF_THE_RULE) & can_be_judged_again
        is_outdated |= pl.col("blow_up").is_not_null()
        episodes = episodes.drop(dropped).with_columns(
            reason=pl.when(pl.col("end") == "error").then("reason"), undecided=pl.when(~is_outdated).then("undecided")
        )
        return fill_columns(episodes, FACTS), steps

    def keep_known_metrics(self, episodes: pl.DataFrame, as_stored: pl.DataFrame, new_rule: Rule) -> pl.DataFrame:
        """Give a metric that the steps leave unknown its value `as_stored`, if the episode would have gone the same."""
        if not new_rule.named_metrics:
            return episodes
        needs = new_rule.needs()
        earlier_needs = self.rule.needs()
        stopped_likewise = earlier_needs.stops_on_arrival and replace(earlier_needs, entry=None) == needs
        stops_alike = stopped_likewise or not needs.stops_on_arrival
        is_unchanged = pl.lit(episodes["steps"] == as_stored["steps"]) & stops_alike

        values = []
        for name, metric in new_rule.named_metrics.items():
            value = new_rule.value_of(name)
            earlier_name = find_same_metric(name, new_rule, self.rule)
            has_changed_code = isinstance(metric, UserMetric) and not self.has_same_code
            if earlier_name is not None and not has_changed_code:
                stored_value = pl.lit(as_stored.select(self.rule.value_of(earlier_name)).to_series())
                value = pl.when(value.is_nan() & is_unchanged).then(stored_value).otherwise(value)
            values.append(value)
        return episodes.with_columns(pl.concat_list(values).alias(METRIC_VALUES))


def find_same_metric(name: str, new_rule: Rule, earlier_rule: Rule) -> str | None:
    """Give the earlier rule's name for one of the new rule's metrics, or None if it has none that means the same."""
    metric = new_rule.named_metrics[name]
    measures_alike = (
        new_rule.channels == earlier_rule.channels
        and new_rule.target == earlier_rule.target
        and new_rule.angles == earlier_rule.angles
    )
    if not measures_alike and metric.reads() in _SIGNALS_OF_THE_RULE:
        return None
    for earlier_name, earlier_metric in earlier_rule.named_metrics.items():
        if earlier_metric == metric:
            return earlier_name
    return None

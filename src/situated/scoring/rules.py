"""The success rules that a study can name.

The two thresholds for a fast arrival are rules of thumb.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import polars as pl
from pydantic import model_validator

from situated.core.component import index_by_kind
from situated.core.errors import InputError
from situated.core.fields import Entry, NonNegative, Number, StepCount
from situated.core.limits import MOST_METRICS
from situated.core.text import format_value
from situated.core.times import Clock, parse_timed
from situated.scoring.error import Needs
from situated.scoring.metrics.base import Metric
from situated.scoring.metrics.info_flags import InfoFlags
from situated.scoring.metrics.kinds import METRICS
from situated.scoring.metrics.sources import Sources
from situated.scoring.rule import Inference, Rule

_SLOWING_FACTOR = 3
"""An arrival is fast unless the output's last move is this many times smaller than the episode's largest."""

_FAST_MOVE_IN_TOLERANCES = 4
"""An arrival is fast if the output's last move exceeds this many tolerances, which is twice the band's width."""


class Final(Rule):
    """An episode succeeds if it ends with its error within the tolerance."""

    measures_error = True

    kind: Literal["final", "arrive", "settle"] = "final"
    tolerance: NonNegative = 0.0

    def succeeded(self) -> pl.Expr:
        return self._ends_within()

    def sentence(self) -> str:
        return f"it ends with {self._describe_tolerance()}"

    def _describe_tolerance(self) -> str:
        subject = "state"
        if self.channels is not None:
            subject = f"state's channels {format_value(self.channels, quote=False)}"
        target = "the target" if self.target is None else format_value(self.target)
        words = f"the true {subject} within {self.tolerance:g} of {target}"
        if self.angles:
            words += f" ({format_value(self.angles, quote=False)} modulo 2 pi)"
        return words

    def _ends_within(self) -> pl.Expr:
        return pl.col("final_error") <= self.tolerance

    def _step_is_within(self) -> pl.Expr:
        """Over steps: whether each ends within the tolerance. It is null where the error is missing."""
        return pl.col("error").fill_nan(None) <= self.tolerance

    def _compare_tolerance(self, earlier: Needs) -> tuple[bool, bool]:
        """Say whether the tolerance is at least as wide as an earlier rule's, and whether it is at least as narrow.

        Both are false unless that rule watched the same error on each step.
        """
        is_same_error = (earlier.channels, earlier.target, earlier.angles) == (self.channels, self.target, self.angles)
        if earlier.tolerance is None or not is_same_error:
            return False, False
        return self.tolerance >= earlier.tolerance, self.tolerance <= earlier.tolerance


class Arrive(Final):
    """An episode succeeds, and is stopped, as soon as its error is within the tolerance."""

    kind: Literal["arrive"] = "arrive"
    tolerance: NonNegative

    def needs(self) -> Needs:
        return replace(super().needs(), tolerance=self.tolerance, stops_on_arrival=True)

    def sentence(self) -> str:
        return f"{super().sentence()}, and it is stopped at the first arrival"

    def is_moving_fast(self) -> pl.Expr:
        last_move = pl.col("last_move")
        has_not_slowed = (last_move > pl.col("largest_move") / _SLOWING_FACTOR) & (pl.col("steps") > 1)
        would_cross_the_band = last_move > _FAST_MOVE_IN_TOLERANCES * self.tolerance
        return has_not_slowed | would_cross_the_band

    def is_left_open(self) -> pl.Expr:
        is_within = self._step_is_within()
        has_arrived = is_within.last().fill_null(False)
        return ~has_arrived & is_within.has_nulls()

    def survives_early_stop(self) -> pl.Expr:
        return self.succeeded().fill_null(False)

    def infer_without_steps(self, earlier: Needs, sensor_delay: pl.Expr) -> Inference:
        is_as_wide, is_as_narrow = self._compare_tolerance(earlier)
        # The earlier rule would have stopped the episode at any arrival that counts for this one.
        would_have_stopped = is_as_narrow and earlier.stops_on_arrival
        is_same_rule = would_have_stopped and is_as_wide

        ends_within = self._ends_within()
        has_arrived = ends_within & (pl.col("interventions") == 0) & (pl.col("steps") > sensor_delay)
        # A divergence or a truncation would count against an episode that may have arrived before it.
        has_arrived &= pl.col("end") != "diverged"
        if self.truncation != "end":
            has_arrived &= pl.col("truncated_early").is_null()
        never_arrived = would_have_stopped & ~ends_within & (pl.col("end") != "arrived")
        return Inference(facts={}, is_decided=has_arrived | never_arrived | is_same_rule)


class Settle(Final):
    """An episode succeeds if each of its last `steps` steps ends with its error within the tolerance."""

    kind: Literal["settle"] = "settle"
    tolerance: NonNegative
    steps: StepCount

    def needs(self) -> Needs:
        return replace(super().needs(), tolerance=self.tolerance, fewest_steps=self.steps)

    def succeeded(self) -> pl.Expr:
        return pl.col("steps_within") >= self.steps

    def sentence(self) -> str:
        return f"each of its last {self.steps} steps ends with {self._describe_tolerance()}"

    def is_left_open(self) -> pl.Expr:
        has_settled = self._step_is_within().tail(self.steps).all(ignore_nulls=False)
        return (pl.len() >= self.steps) & has_settled.is_null()

    def infer_without_steps(self, earlier: Needs, sensor_delay: pl.Expr) -> Inference:
        is_as_wide, is_as_narrow = self._compare_tolerance(earlier)
        ends_within = self._ends_within()
        # The recorded count is of steps within the earlier rule's tolerance.
        settled_within_earlier = self.succeeded()
        succeeds = (is_as_wide & settled_within_earlier) | ((self.steps == 1) & ends_within)
        fails = ~ends_within | (pl.col("steps") < self.steps) | (is_as_narrow & ~settled_within_earlier)

        # The true count is not known, so one that gives the right verdict stands for it.
        steps_within = pl.when(succeeds).then(self.steps).when(fails).then(0)
        is_decided = steps_within.is_not_null() | (pl.col("end") == "diverged")
        return Inference(facts={"steps_within": steps_within}, is_decided=is_decided)


class Survive(Rule):
    """An episode succeeds unless the world terminates it."""

    kind: Literal["survive"] = "survive"

    def needs(self) -> Needs:
        return replace(super().needs(), termination=True)

    def succeeded(self) -> pl.Expr:
        return pl.col("end") != "terminated"

    def sentence(self) -> str:
        return "the world does not terminate it"


class Terminate(Rule):
    """An episode succeeds if the world terminates it."""

    kind: Literal["terminate"] = "terminate"

    def needs(self) -> Needs:
        return replace(super().needs(), termination=True)

    def succeeded(self) -> pl.Expr:
        return pl.col("end") == "terminated"

    def sentence(self) -> str:
        return "the world terminates it"


class Return(Rule):
    """An episode succeeds if its rewards sum to `at_least` or more."""

    kind: Literal["return"] = "return"
    at_least: Number

    def needs(self) -> Needs:
        return replace(super().needs(), rewards=True)

    def succeeded(self) -> pl.Expr:
        return pl.col("return").fill_nan(None) >= self.at_least  # Polars ranks NaN above every number

    def sentence(self) -> str:
        return f"its summed reward is at least {self.at_least:g}"

    def explain_unscored(self, info_keys: str) -> str:
        return "the world gave no rewards, or one that is not a number. Mend them, or choose another rule"


class Info(Rule):
    """An episode succeeds if the world's info is true under `key`, on the last step or on any."""

    needs_whole_episode = False  # the environment says both when it ends and whether it succeeded

    kind: Literal["info"] = "info"
    key: str
    when: Literal["end", "any"] = "end"

    def needs(self) -> Needs:
        return replace(super().needs(), info_key=self.key)

    def metrics(self, sources: Sources) -> list[Metric]:
        return [*super().metrics(sources), InfoFlags(self.key)]

    def succeeded(self) -> pl.Expr:
        return pl.col(f"info_{self.when}")

    def survives_early_stop(self) -> pl.Expr:
        return self.succeeded().fill_null(False) & (self.when == "any")

    def _describe_moment(self) -> str:
        return "its last step" if self.when == "end" else "any step"

    def sentence(self) -> str:
        return f"the world's info gives a true {format_value(self.key)} on {self._describe_moment()}"

    def explain_unscored(self, info_keys: str) -> str:
        if not info_keys:
            info_keys = "none"
        return (
            f"the world's info gave no true or false under {format_value(self.key)} on {self._describe_moment()}. "
            f"The keys that it gave: {info_keys}"
        )


class Python(Rule):
    """An episode succeeds if the user's function of its steps says so."""

    needs_whole_episode = False  # the function sees how many steps there were

    kind: Literal["python"] = "python"
    entry: Entry
    """A function of one episode's step rows, as a Polars frame, that returns True, False or None."""

    def needs(self) -> Needs:
        return replace(super().needs(), entry=self.entry)

    def succeeded(self) -> pl.Expr:
        return pl.col("rule_answer")

    def infer_without_steps(self, earlier: Needs, sensor_delay: pl.Expr) -> Inference:
        return Inference(facts={}, is_decided=pl.lit(False))

    def sentence(self) -> str:
        return f"{format_value(self.entry, quote=False)} said so during the run"

    def explain_unscored(self, info_keys: str) -> str:
        return f"{format_value(self.entry, quote=False)} returned None. Return True or False"


class Limits(Rule):
    """An episode succeeds if its metrics keep the limits."""

    kind: Literal["limits"] = "limits"

    @model_validator(mode="after")
    def _check_has_limits(self) -> Self:
        if not self.limits:
            raise ValueError("limits is missing. Give some, such as limits.overshoot.max = 0.05")
        return self

    def succeeded(self) -> pl.Expr:
        return pl.lit(True)

    def sentence(self) -> str:
        return ""


RULES: dict[str, type[Rule]] = index_by_kind(Final, Arrive, Settle, Survive, Terminate, Return, Info, Python, Limits)


def parse_rule(success: Any, metrics: Mapping[str, Any], clock: Clock) -> Rule:
    """Validate a study's `[success]` and `[metrics]` as one rule. The `clock` turns their times into steps."""
    rule = parse_timed(RULES, success, "success", clock)
    if len(metrics) > MOST_METRICS:
        raise InputError(f"there are {len(metrics):,} metrics, and the limit is {MOST_METRICS}. Use fewer.")
    named_metrics = {name: parse_timed(METRICS, table, f"metrics.{name}", clock) for name, table in metrics.items()}
    rule.attach_metrics(named_metrics)
    return rule

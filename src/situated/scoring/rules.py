"""The success rules that a study can name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import polars as pl
from pydantic import model_validator

from situated.core.component import Entry, NonNegative, Number, StepCount, by_kind
from situated.core.errors import InputError
from situated.core.limits import MOST_METRICS
from situated.core.text import spell
from situated.core.times import Clock, parse_timed
from situated.scoring.error import Needs
from situated.scoring.metrics.base import Metric
from situated.scoring.metrics.info_flags import InfoFlags
from situated.scoring.metrics.kinds import METRICS
from situated.scoring.metrics.sources import Sources
from situated.scoring.rule import Rule


class Final(Rule):
    measures_error = True
    kind: Literal["final", "arrive", "settle"] = "final"
    tolerance: NonNegative = 0.0

    def succeeded(self) -> pl.Expr:
        return pl.col("final_error") <= self.tolerance

    def _near(self) -> str:
        subject = "state" if self.channels is None else f"state's channels {spell(self.channels, quote=False)}"
        target = "the target" if self.target is None else spell(self.target)
        turns = f" ({spell(self.angles, quote=False)} modulo 2 pi)" if self.angles else ""
        return f"the true {subject} within {self.tolerance:g} of {target}{turns}"

    def sentence(self) -> str:
        return f"it ends with {self._near()}"

    def _within(self) -> pl.Expr:
        """For each step: true, false, or null where its error is missing."""
        return pl.col("error").fill_nan(None) <= self.tolerance

    def _against(self, had: Needs) -> tuple[bool, bool]:
        """Whether its tolerance is at least, and at most, that of a rule that watched the same error on each step."""
        if had.tolerance is None or (had.channels, had.target, had.angles) != (self.channels, self.target, self.angles):
            return False, False
        return self.tolerance >= had.tolerance, self.tolerance <= had.tolerance


class Arrive(Final):
    kind: Literal["arrive"] = "arrive"
    tolerance: NonNegative

    def needs(self) -> Needs:
        return replace(super().needs(), tolerance=self.tolerance, stops_on_arrival=True)

    def sentence(self) -> str:
        return f"{super().sentence()}, and it is stopped at the first arrival"

    def moving_fast(self) -> pl.Expr:
        """The last step had a third of the episode's top speed, or was twice as long as the tolerance band is wide."""
        last = pl.col("last_move")
        return ((last > pl.col("largest_move") / 3) & (pl.col("steps") > 1)) | (last > 4 * self.tolerance)

    def left_open(self) -> pl.Expr:
        return ~self._within().last().fill_null(False) & self._within().has_nulls()

    def outlives_a_stop(self) -> pl.Expr:
        return self.succeeded().fill_null(False)

    def without_steps(self, had: Needs, sensor_delay: pl.Expr) -> tuple[dict[str, pl.Expr], pl.Expr]:
        (wider, narrower), ends_within = self._against(had), self.succeeded()
        arrived = ends_within & (pl.col("interventions") == 0) & (pl.col("steps") > sensor_delay)
        never_near = (narrower and had.stops_on_arrival) & ~ends_within & (pl.col("end") != "arrived")
        return {}, arrived | never_near | (wider and narrower and had.stops_on_arrival)


class Settle(Final):
    kind: Literal["settle"] = "settle"
    tolerance: NonNegative
    steps: StepCount

    def needs(self) -> Needs:
        return replace(super().needs(), tolerance=self.tolerance, fewest_steps=self.steps)

    def succeeded(self) -> pl.Expr:
        return pl.col("steps_within") >= self.steps

    def sentence(self) -> str:
        return f"each of its last {self.steps} steps ends with {self._near()}"

    def left_open(self) -> pl.Expr:
        return (pl.len() >= self.steps) & self._within().tail(self.steps).all(ignore_nulls=False).is_null()

    def without_steps(self, had: Needs, sensor_delay: pl.Expr) -> tuple[dict[str, pl.Expr], pl.Expr]:
        (wider, narrower), ends_within, lasted = self._against(had), super().succeeded(), self.succeeded()
        succeeds = (wider & lasted) | ((self.steps == 1) & ends_within)
        fails = ~ends_within | (pl.col("steps") < self.steps) | (narrower & ~lasted)
        within = pl.when(succeeds).then(self.steps).when(fails).then(0)
        return {"steps_within": within}, within.is_not_null() | (pl.col("end") == "diverged")


class Survive(Rule):
    counts_truncation = True

    kind: Literal["survive"] = "survive"

    def needs(self) -> Needs:
        return replace(super().needs(), termination=True)

    def succeeded(self) -> pl.Expr:
        return pl.col("end") != "terminated"

    def sentence(self) -> str:
        return "the world does not terminate it"


class Terminate(Rule):
    kind: Literal["terminate"] = "terminate"

    def needs(self) -> Needs:
        return replace(super().needs(), termination=True)

    def succeeded(self) -> pl.Expr:
        return pl.col("end") == "terminated"

    def sentence(self) -> str:
        return "the world terminates it"


class Return(Rule):
    kind: Literal["return"] = "return"
    at_least: Number

    def needs(self) -> Needs:
        return replace(super().needs(), rewards=True)

    def succeeded(self) -> pl.Expr:
        return pl.col("return").fill_nan(None) >= self.at_least  # Polars ranks NaN above every number

    def sentence(self) -> str:
        return f"its summed reward is at least {self.at_least:g}"

    def lack(self, info_keys: str) -> str:
        return "the world gave no rewards, or one that is not a number. Mend them, or choose another rule"


class Info(Rule):
    needs_whole_episode = False  # the environment says both when it ends and whether it succeeded

    kind: Literal["info"] = "info"
    key: str
    when: Literal["end", "any"] = "end"

    def needs(self) -> Needs:
        return replace(super().needs(), info_key=self.key)

    def metrics(self, sources: Sources) -> list[Metric]:
        return [*super().metrics(sources), InfoFlags(self.key)]

    def outlives_a_stop(self) -> pl.Expr:
        return self.succeeded().fill_null(False) & (self.when == "any")

    def succeeded(self) -> pl.Expr:
        return pl.col(f"info_{self.when}")

    def _moment(self) -> str:
        return "its last step" if self.when == "end" else "any step"

    def sentence(self) -> str:
        return f"the world's info gives a true {spell(self.key)} on {self._moment()}"

    def lack(self, info_keys: str) -> str:
        return (
            f"the world's info gave no true or false under {spell(self.key)} on {self._moment()}. "
            f"The keys that it gave: {info_keys or 'none'}"
        )


class Python(Rule):
    needs_whole_episode = False  # the function sees how many steps there were

    kind: Literal["python"] = "python"
    entry: Entry
    """A function of one episode's step rows, as a Polars frame, that returns True, False or None."""

    def needs(self) -> Needs:
        return replace(super().needs(), entry=self.entry)

    def succeeded(self) -> pl.Expr:
        return pl.col("rule_answer")

    def without_steps(self, had: Needs, sensor_delay: pl.Expr) -> tuple[dict[str, pl.Expr], pl.Expr]:
        return {}, pl.lit(False)

    def sentence(self) -> str:
        return f"{spell(self.entry, quote=False)} said so during the run"

    def lack(self, info_keys: str) -> str:
        return f"{spell(self.entry, quote=False)} returned None. Return True or False"


class Limits(Rule):
    """The limits alone."""

    kind: Literal["limits"] = "limits"

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.limits:
            raise ValueError("limits is missing. Give some, such as limits.overshoot.max = 0.05")
        return self

    def succeeded(self) -> pl.Expr:
        return pl.lit(True)

    def sentence(self) -> str:
        return ""


RULES: dict[str, type[Rule]] = by_kind(Final, Arrive, Settle, Survive, Terminate, Return, Info, Python, Limits)


def parse_rule(success: Any, metrics: Mapping[str, Any], clock: Clock) -> Rule:
    """`[success]`, with the `[metrics]` that go with it."""
    rule = parse_timed(RULES, success, "success", clock)
    if len(metrics) > MOST_METRICS:
        raise InputError(f"there are {len(metrics):,} metrics, and the limit is {MOST_METRICS}. Use fewer.")
    rule.take_metrics({name: parse_timed(METRICS, table, f"metrics.{name}", clock) for name, table in metrics.items()})
    return rule

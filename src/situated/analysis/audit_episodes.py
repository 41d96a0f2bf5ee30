"""Checking that each episode's facts agree with one another, and with its stored steps."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from situated.analysis.problems import ROUNDING, Problems, differs
from situated.core.limits import MOST_STEPS
from situated.evidence.derived import derive_facts
from situated.evidence.format import ENDS
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.kinds import UserMetric
from situated.scoring.metrics.named import metric_value
from situated.scoring.metrics.step_response import RiseTime
from situated.scoring.metrics.stored import is_stored, make_stored_sources, measure_named, measure_steps
from situated.scoring.outcomes import read_rule, score
from situated.scoring.rescoring import compute_errors, count_periods_within

_REQUIRED = ("end", "steps", "alarms", "interventions", "helped_steps", "random")
_KINDS_OF_ALARM = ("explained_alarms", "nuisance_alarms")
"""The counts of alarms by kind, which only a log may leave unknown."""
_LEFT_BY_AN_ERROR = ("last_observed", "last_command", "final_state", "peak_score")
"""The facts that a step which went wrong may have changed, although that step is not stored."""
_METRIC_SLACK = 1e-9


class EpisodeAudit:
    """The checks on episodes of one folder of evidence, which note what they find in `problems`."""

    def __init__(self, evidence: Evidence, problems: Problems) -> None:
        self._evidence = evidence
        self._rule = read_rule(evidence)
        self._note = problems.note

    def _make_error_measure(self) -> ErrorMeasure:
        return ErrorMeasure(self._rule.needs(), replace(self._evidence.world.spec(), horizon=MOST_STEPS))

    @cached_property
    def _error_measure(self) -> ErrorMeasure | None:
        """What works out an error from a stored state, if the errors can be checked that way."""
        if self._evidence.world.signals["state"].left_out or self._evidence.gives_errors:
            return None
        measure = self._make_error_measure()
        return measure if measure.has_target else None

    def check_facts(self, episodes: pl.DataFrame) -> None:
        """Check what can be checked without steps."""
        evidence = self._evidence
        required = _REQUIRED if evidence.log else (*_REQUIRED, *_KINDS_OF_ALARM)
        is_meaningless = pl.any_horizontal(pl.col(required).is_null()) | ~pl.col("end").is_in(ENDS)
        self._note(episodes, is_meaningless, "a fact is missing or has no meaning")

        is_misjudged = score(episodes, self._rule)["outcome"].ne_missing(episodes["outcome"])
        self._note(episodes, is_misjudged, "the outcome does not follow from the facts")
        self._note(episodes, ~_counts_add_up(evidence.world.horizon), "the counts do not add up")

        needs_twin = (pl.col("interventions") > 0) & evidence.study.twins
        has_twin = pl.col("twin_end").is_not_null()
        self._note(episodes, needs_twin != has_twin, "a twin is missing, or is there for no reason")

        if not evidence.log:
            self._check_simulated(episodes)
        if self._error_measure:
            final_errors = _infinite_as_nan(pl.Series(compute_errors(episodes, "final_state", self._error_measure)))
            is_wrong = differs(final_errors, episodes["final_error"], ROUNDING)
            self._note(episodes, is_wrong, "the final error is not that of the final state")

    def _check_simulated(self, episodes: pl.DataFrame) -> None:
        """Check what the loop guarantees, and a log does not."""
        world = self._evidence.world
        always_answered = [name for name, arm in self._evidence.declared_arms.items() if _answers_every_alarm(arm)]
        is_unanswered = pl.col("arm").is_in(always_answered) & (pl.col("interventions") != pl.col("alarms"))
        self._note(episodes, is_unanswered, "an alarm has no intervention, though the operator answers each one")
        if not world.seeded:  # A seeded world is an environment, which may truncate an episode by itself.
            is_short = (pl.col("end") == "horizon") & (pl.col("steps") < world.horizon)
            self._note(episodes, is_short, "it is said to have reached the horizon, in fewer steps")

    def check_against_steps(self, episodes: pl.DataFrame, steps: pl.DataFrame) -> None:
        """Check the episodes that have steps. The steps' column `row` says which of the `episodes` each belongs to."""
        derived = derive_facts(steps)
        stored = episodes[derived["row"]]
        last_steps = steps.group_by("row", maintain_order=True).agg(
            pl.col("terminated", "stepped", "error").last(),
            in_order=(pl.col("step") == pl.int_range(pl.len())).all(),
        )
        self._note(stored, ~last_steps["in_order"], "a step is missing or is there twice")
        if self._error_measure:
            step_errors = _infinite_as_nan(pl.Series(compute_errors(steps, "next_state", self._error_measure)))
            wrong_rows = steps.filter(differs(step_errors, _infinite_as_nan(steps["error"]), ROUNDING))["row"]
            self._note(stored, derived["row"].is_in(wrong_rows.to_list()), "a step's error is not that of its state")

        is_whole = (stored["end"] != "error") & stored["undecided"].is_null()
        self._check_derived(stored, derived, is_whole)
        self._check_rule_facts(stored, steps, last_steps, is_whole)
        self._check_metrics(stored, steps, is_whole & (stored["end"] != "diverged"))
        self._check_end(stored, last_steps, is_whole)

    def _check_derived(self, stored: pl.DataFrame, derived: pl.DataFrame, is_whole: pl.Series) -> None:
        """Check the facts that follow from the steps under any rule."""
        names = [name for name in derived.columns if name != "row"]
        if self._evidence.world.signals["state"].left_out:
            names.remove("physical_digest")
        for name in names:
            slack = ROUNDING if name == "return" else 0.0
            is_wrong = differs(derived[name], stored[name], slack)
            if name in _LEFT_BY_AN_ERROR:
                is_wrong &= is_whole
            self._note(stored, is_wrong, f"{name} does not agree with the stored steps")

    def _check_rule_facts(
        self, stored: pl.DataFrame, steps: pl.DataFrame, last_steps: pl.DataFrame, is_whole: pl.Series
    ) -> None:
        """Check the facts that are recorded because the success rule reads them."""
        evidence = self._evidence
        needs = self._rule.needs()
        metrics = self._rule.metrics(make_stored_sources(evidence, None))
        measured = measure_steps(steps, metrics, needs.info_key).drop("row").to_dict()
        if evidence.log:
            measured.pop("info_any", None)  # A log's first row has a flag too, and is no step.
            if evidence.log.settles_by_time and needs.tolerance is not None:
                measured["steps_within"] = count_periods_within(steps, needs.tolerance, evidence.world.dt or 1)[
                    "steps_within"
                ]
        if needs.measures_error:
            measured["final_error"] = _infinite_as_nan(last_steps["error"])
        for name, values in measured.items():
            is_wrong = differs(values, stored[name], ROUNDING) & is_whole
            self._note(stored, is_wrong, f"{name} does not agree with the stored steps")

    def _check_metrics(self, stored: pl.DataFrame, steps: pl.DataFrame, is_whole: pl.Series) -> None:
        """Check the study's metrics, except those that need the user's code or a signal that is not stored."""
        evidence = self._evidence
        metrics = {
            name: metric
            for name, metric in self._rule.named_metrics.items()
            if is_stored(metric, evidence) and not isinstance(metric, UserMetric)
        }
        if not metrics:
            return
        error_measure = None if evidence.gives_errors else self._make_error_measure()
        measured = measure_named(steps, metrics, make_stored_sources(evidence, error_measure))
        for index, (name, metric) in enumerate(metrics.items()):
            from_steps = measured.select(metric_value(index)).to_series()
            recorded = stored.select(self._rule.value_of(name)).to_series()
            is_wrong = differs(from_steps, recorded, _METRIC_SLACK) | (from_steps.is_null() != recorded.is_null())
            if isinstance(metric, RiseTime):  # The loop gives none where an early end left a moving target short.
                is_wrong &= recorded.is_not_null() | (stored["end"] == "horizon")
            self._note(stored, is_wrong & is_whole, f"the metric {name} does not agree with the stored steps")

    def _check_end(self, stored: pl.DataFrame, last_steps: pl.DataFrame, is_whole: pl.Series) -> None:
        """Check how each episode is said to have ended against its last step."""
        end = stored["end"]
        was_broken_off = end.is_in(["aborted", "diverged", "halted"])
        is_wrong = ((end == "terminated") != last_steps["terminated"]) & ~was_broken_off
        if not self._evidence.log:  # Only an abort or a halt ends an episode before the world has stepped.
            is_wrong |= end.is_in(["aborted", "halted"]) == last_steps["stepped"]
        self._note(stored, is_wrong & is_whole, "end does not agree with the stored steps")


def _counts_add_up(horizon: int) -> pl.Expr:
    """Say whether an episode's counts of steps, alarms, interventions and disturbances are possible together."""
    interventions = pl.col("interventions")
    helped_steps = pl.col("helped_steps")
    caught = pl.col("caught")
    alarms_add_up = pl.col("explained_alarms") + pl.col("nuisance_alarms") == pl.col("alarms")
    help_adds_up = (interventions <= helped_steps) & ((interventions > 0) == (helped_steps > 0))
    catches_have_alarms = (caught == 0) | (pl.col("explained_alarms") > 0)
    catches_add_up = (caught.is_between(0, pl.col("disturbances")) & catches_have_alarms).fill_null(True)
    return alarms_add_up & help_adds_up & pl.col("steps").is_between(0, horizon) & catches_add_up


def _answers_every_alarm(arm: ArmRecord) -> bool:
    """Say whether an arm has a monitor and the default operator, whatever command that sends."""
    return "monitor" in arm["stack"] and arm["stack"].get("operator", {}).keys() <= {"command"}


def _infinite_as_nan(errors: pl.Series) -> pl.Series:
    return errors.replace(np.inf, np.nan)

"""How a gate's verdicts on its reference, its service and its margins follow from the rest of its findings.

Running a gate and checking a stored one both go through these.
"""

from typing import NamedTuple

from situated.analysis.scans.keeping import (
    RATE_MARGIN,
    MarginTrials,
    Ruling,
    Terms,
    follow_reference,
    judge_margin,
    judge_rate,
    judge_reference,
)
from situated.analysis.scans.pairs import RateChange
from situated.analysis.scans.rate_tests import is_within_level
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.findings import Service


class Judge(NamedTuple):
    """What is known once the new reference has been run."""

    terms: Terms
    baseline: Verdict
    is_weak: bool
    """Whether the old scan has the standard "loss"."""
    is_stopped: bool
    """Whether a scan of the new controller would stop at its reference."""
    misses_commands: bool
    """Whether that is because it is a robot that does not follow its commands."""

    @property
    def runs_margins(self) -> bool:
        """Whether the new controller has margins by the old scan's standard."""
        return not self.is_stopped and (self.is_weak or self.baseline != "fail")

    def rule_on_reference(self, change: RateChange, *, has_service: bool) -> Ruling:
        if self.misses_commands:
            return Ruling("worse", "commands")
        return judge_reference(
            change, self.baseline, self.terms, is_weak=self.is_weak, is_stopped=self.is_stopped, has_service=has_service
        )

    def rule_on_service(self, change: RateChange, service: Service) -> Ruling:
        """Judge the service. Its own verdict counts only if the pairs' lower bound has left it its chance of error."""
        assert service.test
        is_proved = service.verdict == "pass" and is_enough_to_keep(service.test.figure)
        has_room = is_within_level(change.levels[0] + service.test.level, self.terms.level)
        return judge_rate(change, self.terms, is_proved=is_proved and has_room)

    def rule_on_margin(self, trials: MarginTrials, reference: Ruling) -> Ruling:
        if self.runs_margins:
            return judge_margin(trials, self.terms)
        return follow_reference(trials.old, reference)


def is_enough_to_keep(rate: float) -> bool:
    """Say whether a rate is within what a gate allows of any rate at all."""
    return rate >= 1 - RATE_MARGIN

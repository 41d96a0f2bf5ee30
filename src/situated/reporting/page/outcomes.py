"""The page's table of outcomes, which has room for more than a terminal's."""

from collections.abc import Sequence

from situated.analysis.overview import ArmResult
from situated.analysis.stats.terms import Interval
from situated.core.text import truncate
from situated.reporting.arms import format_arm_interval, outcomes_to_show
from situated.reporting.elements import ArmName, Element, Note, Table
from situated.reporting.numbers import format_number, format_percent

_LONGEST_NAME = 400
_INTERVALS_EXPLAINED = (
    "Rates are shares of all episodes, and in brackets are two-sided 95% intervals. A verdict rests on a one-sided "
    "bound, which is tighter, so an arm can pass at 95% while its interval here starts a little below that."
)


def tabulate_outcomes_in_full(arms: Sequence[ArmResult]) -> list[Element]:
    """Lay out each arm's rates with their intervals, its count of each outcome and any mean return."""
    columns = {"autonomous rate": [_format_rate(arm, arm.autonomous_rate, arm.autonomous_interval) for arm in arms]}
    if any(arm.assisted for arm in arms):
        columns["with assisted"] = [_format_rate(arm, arm.success_rate, arm.interval) for arm in arms]
    for outcome in outcomes_to_show(arms):
        columns[outcome] = [f"{arm.count(outcome):,}" for arm in arms]
    columns["episodes"] = [f"{arm.episodes:,}" for arm in arms]
    if any(arm.mean_return is not None for arm in arms):
        columns["mean return"] = [format_number(arm.mean_return) for arm in arms]

    names = [ArmName(truncate(arm.arm, _LONGEST_NAME)) for arm in arms]
    table = Table(["arm", *columns], list(zip(names, *columns.values(), strict=True)))
    if any(arm.interval for arm in arms):
        return [table, Note(_INTERVALS_EXPLAINED)]
    return [table]


def _format_rate(arm: ArmResult, rate: float | None, interval: Interval | None) -> str:
    return f"{format_percent(rate)} ({format_arm_interval(arm, interval)})"

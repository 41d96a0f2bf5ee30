"""A scan's budget in words. The budget is the share of every margin that passes with all faults at once."""

from collections.abc import Iterator, Mapping

from situated.analysis.older.scan_blame import FaultGain
from situated.commands.scan.earlier.findings import Budget, BudgetBlame
from situated.commands.scan.fault_findings import FaultMargin
from situated.commands.scan.margin_sentences import format_level
from situated.core.text import format_count
from situated.reporting.numbers import format_percent
from situated.reporting.phrases import join_with_and

_NEARLY_ITS_SHARE = 0.9
"""A fault that is rounded down to less than this much of its share is named."""
_MOST_BLAMED = 4


def summarise_budget(budget: Budget, faults: Mapping[str, FaultMargin]) -> str:
    """Say how much holds at once, and whether that is as much as is expected. The budget must be informative."""
    if len(budget.values) == 1:
        (name,) = budget.values
        return f"A later look found that {name} also fails at {format_percent(budget.first_fail)} of that margin."

    sentences = [_describe_shares(budget)]
    if short := budget.list_short_of_expected(faults):
        sentences.append(f"That is less than is expected in service for {len(short)} of them.")
    else:
        sentences.append("One fault can hide another, so only some of them together may still fail.")
    if rounded_down := list(_list_rounded_down(budget, faults)):
        sentences.append(f"Whole steps are rounded down, so {join_with_and(rounded_down)}.")
    return " ".join(sentences)


def _describe_shares(budget: Budget) -> str:
    at_once = f"With {format_count(len(budget.values), 'fault')} at once"
    if not budget.share:
        return f"{at_once}, no share of their margins is shown to pass."
    words = f"{at_once}, it passes when each is at {format_percent(budget.share)} of its own margin"
    if budget.first_fail is not None:
        words += f", and fails when each is at {format_percent(budget.first_fail)}"
    return f"{words}."


def _list_rounded_down(budget: Budget, faults: Mapping[str, FaultMargin]) -> Iterator[str]:
    """Give a clause for each fault that moves in whole steps, and so gets much less than its share."""
    for name, value in budget.values.items():
        fault = faults[name]
        if not fault.step or fault.last_pass is None:
            continue
        if fault.distance(value) < _NEARLY_ITS_SHARE * budget.share * fault.distance(fault.last_pass):
            yield f"{name} is at only {format_level(value, fault.unit)}"


def explain_budget(budget: Budget) -> Iterator[str]:
    """Give the sentences that say what the budget is, what is to blame beyond it, and what it does not show."""
    yield (
        "The budget is the share of each margin that passes with all faults at once. Of a fault's two sides it has "
        "the weaker."
    )
    if budget.blame:
        yield from _explain_blame(budget.blame)
    yield (
        "Only that one combination was confirmed. One fault can hide another, so less of each, or only some of them, "
        "could still fail."
    )


def _explain_blame(blame: BudgetBlame) -> Iterator[str]:
    trial = f"a short trial of {format_count(blame.seeds, 'seed')}"
    yield f"At {format_percent(blame.share)}, {trial} had {format_percent(blame.rate)} success."

    likely = [row for row in blame.faults if row.gain > 0]
    shown = [row for row in likely if row.is_shown]
    if shown:
        yield f"It gains most from leaving out {_format_gains(shown)}."
    elif likely:
        yield f"It gained most from leaving out {_format_gains(likely)}, but that may be chance."
    else:
        yield "Leaving out any one fault did not help."

    if helpful := [row.fault for row in blame.faults if row.is_shown and row.gain < 0]:
        yield f"It does worse without {join_with_and(helpful)}, which therefore hides the harm of the others."


def _format_gains(rows: list[FaultGain]) -> str:
    return join_with_and([f"{row.fault} ({100 * row.gain:+.0f} points)" for row in rows[:_MOST_BLAMED]])

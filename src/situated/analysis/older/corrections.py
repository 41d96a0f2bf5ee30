"""The warnings for evidence that was made or judged by a rule that has since been corrected."""

from collections.abc import Callable, Iterable, Iterator

from situated.analysis.older import logs, records, robots, runs, verdicts
from situated.analysis.summary import Summary
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence

Correction = Callable[[Evidence, Summary], Iterator[str]]
"""Yields what was wrong and what to do, if the evidence shows that the old rule applied to it."""

_PREFACE = "An earlier release made this evidence, by a rule that has since been corrected."

_CORRECTIONS: list[Correction] = [
    runs.check_records,
    runs.check_endings,
    logs.check_averages,
    logs.check_trials,
    robots.check_efforts,
    robots.check_physics,
    verdicts.check_tasks,
    verdicts.check_added_seeds,
    verdicts.check_late_faults,
    verdicts.check_repeated_draws,
    verdicts.check_partial_returns,
    records.check_secrets,
    records.check_closing,
]


def list_corrections(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Give a warning for each corrected rule that applied to some evidence. Today's evidence gets none."""
    if not predates_corrections(evidence.manifest):
        return
    for correction in _CORRECTIONS:
        for sentence in correction(evidence, summary):
            yield f"{_PREFACE} {sentence}"


def reasons_to_run_again(evidence: Evidence, warnings: Iterable[str]) -> list[str]:
    """Pick the corrections from among a run's warnings, if its answer cannot be put right from its records.

    That is so where the answer is stored, or where the episodes themselves were run wrongly.
    """
    corrections = [warning for warning in warnings if warning.startswith(_PREFACE)]
    if corrections and (evidence.stored_answer or runs.list_run_faults(evidence)):
        return corrections
    return []

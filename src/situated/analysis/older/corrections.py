"""Where older evidence was made or judged by a rule that has since been corrected."""

from collections.abc import Callable, Iterable, Iterator

from situated.analysis.older import records, robots, runs, verdicts
from situated.analysis.older.logs import doubted_trials, means_by_row
from situated.analysis.summary import Summary
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence

Correction = Callable[[Evidence, Summary], Iterator[str]]
"""It yields what was wrong and what to do, if the evidence shows that the old rule applied to it."""

_PREFACE = "An earlier release made this evidence, by a rule that has since been corrected."

_CORRECTIONS: list[Correction] = [
    runs.wrong_records,
    runs.endings,
    means_by_row,
    doubted_trials,
    robots.efforts_at_one_instant,
    robots.doubted_physics,
    verdicts.pooled_tasks,
    verdicts.added_seeds,
    verdicts.faults_that_never_acted,
    verdicts.repeated_draws,
    verdicts.partial_means,
    records.stored_secrets,
    records.unchecked_run,
]


def corrections_among(warnings: Iterable[str]) -> list[str]:
    return [warning for warning in warnings if warning.startswith(_PREFACE)]


def corrections(evidence: Evidence, summary: Summary) -> Iterator[str]:
    if not predates_corrections(evidence.manifest):
        return
    for correction in _CORRECTIONS:
        for sentence in correction(evidence, summary):
            yield f"{_PREFACE} {sentence}"

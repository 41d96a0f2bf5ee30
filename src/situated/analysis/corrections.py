"""Where older evidence was made or judged by a rule that has since been corrected."""

from collections.abc import Callable, Iterable, Iterator

from situated.analysis import record_corrections, robot_corrections, run_corrections, verdict_corrections
from situated.analysis.log_corrections import doubted_trials, means_by_row
from situated.analysis.summary import Summary
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence

Correction = Callable[[Evidence, Summary], Iterator[str]]
"""It yields what was wrong and what to do, if the evidence shows that the old rule applied to it."""

_PREFACE = "An earlier release made this evidence, by a rule that has since been corrected."

_CORRECTIONS: list[Correction] = [
    run_corrections.wrong_records,
    run_corrections.endings,
    means_by_row,
    doubted_trials,
    robot_corrections.efforts_at_one_instant,
    robot_corrections.doubted_physics,
    verdict_corrections.pooled_tasks,
    verdict_corrections.added_seeds,
    verdict_corrections.faults_that_never_acted,
    verdict_corrections.repeated_draws,
    verdict_corrections.partial_means,
    record_corrections.stored_secrets,
    record_corrections.unchecked_run,
]


def corrections_among(warnings: Iterable[str]) -> list[str]:
    return [warning for warning in warnings if warning.startswith(_PREFACE)]


def corrections(evidence: Evidence, summary: Summary) -> Iterator[str]:
    if not predates_corrections(evidence.manifest):
        return
    for correction in _CORRECTIONS:
        for sentence in correction(evidence, summary):
            yield f"{_PREFACE} {sentence}"

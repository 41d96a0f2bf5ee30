"""Ending a run: its last checks are made, and what they found is committed."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from situated.analysis.summary import Summary
from situated.core.errors import InputError
from situated.core.text import format_count
from situated.evidence.format import CLOSING, LOST_WORKER_REASON
from situated.evidence.reader import Evidence
from situated.evidence.repeatability import Repeatability
from situated.evidence.writer import Writer
from situated.executors.base import Executor, WorkerLost
from situated.runs.closing import SAMPLE_BYTES, Findings, last_checks, recheck_repeatability

_ATTEMPTS = 2

log = logging.getLogger("situated")


def _findings(executor: Executor, evidence: Evidence, summary: Summary, featured: Sequence[str]) -> Findings:
    """The checks can show that the records are wrong, so a run that cannot have them gets no answer."""
    for _ in range(_ATTEMPTS):
        try:
            return executor.call(last_checks, evidence, summary, featured)
        except WorkerLost as error:
            loss = str(error)
    # Code that has been seen to crash may never get through the sample, but can through the few episodes of the check.
    if summary.reasons["reason"].str.starts_with(LOST_WORKER_REASON).any():
        for _ in range(_ATTEMPTS):
            with suppress(WorkerLost):
                executor.call(recheck_repeatability, evidence, summary, None)
                return Findings(None, [], [f"No sampled steps are stored, since running them again failed: {loss}."])
    raise InputError(
        f"the run's last checks could not be made, and its records cannot be trusted without them: {loss}. The "
        "episodes are kept. Mend the code, or raise --time-limit, and repeat the command."
    )


def close_run(
    executor: Executor,
    writer: Writer,
    evidence: Evidence,
    summary: Summary,
    before: dict[str, Repeatability],
    featured: Sequence[str],
) -> bool:
    """Check the run and commit its last part. False if what has been learned since `before` makes its records wrong."""
    plan = executor.plan
    found = _findings(executor, evidence, summary, featured)
    plan.choose_seeds()
    for name, repeatability in plan.repeatability.items():
        called_exact = not summary.arms.filter(controller=name, basis="exact").is_empty()
        newly_random = repeatability.undeclared_randomness > before[name].undeclared_randomness
        if repeatability.one_at_a_time > before[name].one_at_a_time or (called_exact and newly_random):
            return False
    if len(plan.seeds) != len(evidence.seeds):
        return False
    known = evidence.manifest.warnings
    news = [
        text
        for name, repeatability in plan.repeatability.items()
        for text in repeatability.warnings(name)
        if text not in known
    ]
    found_now = {name: asdict(repeatability) for name, repeatability in plan.repeatability.items()}
    writer.commit(
        CLOSING,
        steps=found.steps,
        probes=found.frames,
        warnings=[*(news or found.warnings), *executor.warnings],
        habits=found_now,
        acted=found.acted,
        idle=found.idle or {},
    )
    if found.too_long:
        log.info(
            f"The steps of {format_count(found.too_long, 'sampled episode')} are not stored, because each would take "
            "more "
            f'than the {SAMPLE_BYTES >> 20} MB that record = "auto" keeps. `situated replay` runs one again, and '
            'record = "steps" keeps them all.'
        )
    if any(repeatability.draws_globally for repeatability in plan.repeatability.values()):
        log.info(
            "The code draws from a global random generator, so episodes ran one at a time, each with its own seed."
        )
    return True

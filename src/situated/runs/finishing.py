"""Ending a run: its last checks are made, and what they found is committed.

The last checks run some episodes again, to store their steps, to see whether the user's code repeats, and to find idle
faults, which are those that never acted.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field

import polars as pl

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.summary import Summary
from situated.core.errors import InputError
from situated.core.notices import send_note
from situated.core.text import format_count
from situated.engine.plan.plan import Plan
from situated.engine.plan.repeatability import select_rerunnable
from situated.evidence.format import CLOSING, LOST_WORKER_REASON
from situated.evidence.reader import Evidence
from situated.evidence.repeatability import Repeatability
from situated.evidence.writer import Writer
from situated.executors.base import Executor, WorkerLost
from situated.runs.frames import capture_frames
from situated.runs.idle import ReasonsByArm, find_idle_faults, find_unrecorded_effects
from situated.runs.rechecking import recheck_repeatability
from situated.runs.sample import MOST_SAMPLED_ARMS, SAMPLE_BYTES, pick_worst_episodes, take_sample

_ATTEMPTS = 2
"""How often a check is tried if it crashes its process."""
_MOST_EPISODES_WITH_FRAMES = 8


@dataclass(kw_only=True)
class _LastChecks:
    """What a run's last checks found, beside what the plan has learned of repeatability."""

    steps: pl.DataFrame | None = None
    """The steps of the sampled episodes."""
    too_long: int = 0
    """How many episodes were left out of the sample because each alone would overfill it."""
    frames: pl.DataFrame | None = None
    acted: list[list[str]] = field(default_factory=list)
    """Each controller and arm that differs from the reference only in a signal that is not stored."""
    idle: dict[str, ReasonsByArm] = field(default_factory=dict)
    """By controller and arm, why a fault never acted."""
    warnings: list[str] = field(default_factory=list)


def close_run(
    executor: Executor,
    writer: Writer,
    evidence: Evidence,
    summary: Summary,
    known_at_start: Mapping[str, Repeatability],
    featured: Sequence[str],
) -> bool:
    """Make a run's last checks, and commit its closing part if they leave its records standing.

    Args:
        executor: Where the user's code may run.
        writer: The writer of the run's folder.
        evidence: The run's evidence, which has all of its episodes.
        summary: Its summary.
        known_at_start: What was known of each controller before the episodes ran.
        featured: The only arms whose sampled episodes are worth keeping, if there are such.

    Returns:
        Whether the run was closed. False means that the checks showed its records to be wrong, so it must run again.

    Raises:
        InputError: If the checks keep taking their process down.
    """
    plan = executor.plan
    checks = _attempt_last_checks(executor, evidence, summary, featured)
    plan.choose_seeds()
    if _undermines_records(plan, evidence, summary, known_at_start):
        return False

    warnings = _list_new_warnings(plan, evidence)
    if not warnings:
        warnings = checks.warnings
    writer.commit(
        CLOSING,
        steps=checks.steps,
        probes=checks.frames,
        warnings=[*warnings, *executor.warnings],
        habits={name: asdict(repeatability) for name, repeatability in plan.repeatability.items()},
        acted=checks.acted,
        idle=checks.idle,
    )
    _log_notes(plan, checks)
    return True


def _attempt_last_checks(
    executor: Executor, evidence: Evidence, summary: Summary, featured: Sequence[str]
) -> _LastChecks:
    """Have the last checks made. They can show that the records are wrong, so a run without them gets no answer."""
    for _ in range(_ATTEMPTS):
        try:
            return executor.call(_make_last_checks, evidence, summary, featured)
        except WorkerLost as error:
            loss = str(error)
    # Code that has been seen to crash may never get through the sample, but can through the few episodes of the check.
    if _has_lost_a_worker(summary):
        for _ in range(_ATTEMPTS):
            with suppress(WorkerLost):
                executor.call(recheck_repeatability, evidence, summary, None)
                return _LastChecks(warnings=[f"No sampled steps are stored, since running them again failed: {loss}."])
    raise InputError(
        f"the run's last checks could not be made, and its records cannot be trusted without them: {loss}. The "
        "episodes are kept. Mend the code, or raise --time-limit, and repeat the command."
    )


def _make_last_checks(plan: Plan, evidence: Evidence, summary: Summary, featured: Sequence[str]) -> _LastChecks:
    """Run some episodes again: for their steps and frames, to check the user's code, and to find idle faults."""
    checks = _LastChecks()
    sample = None
    if plan.study.record == "auto" and not evidence.manifest.all_steps:
        sample = take_sample(plan, evidence, summary, featured)
        checks.steps = sample.steps
        checks.too_long = sample.too_long

    recheck_repeatability(plan, evidence, summary, sample)
    is_repeatable = all(repeatability.repeatable for repeatability in plan.repeatability.values())
    if sample is not None and sample.strays and is_repeatable:
        checks.warnings.append(
            "Some episodes came out differently when they were run again, so their steps are not stored."
        )

    if plan.spec.reading.is_image.any() and plan.study.record != "episodes":
        checks.frames = capture_frames(plan, pick_worst_episodes(plan, summary, featured, _MOST_EPISODES_WITH_FRAMES))

    if not _has_lost_a_worker(summary):  # Otherwise an episode could take this process down too.
        without_effect = select_rerunnable(plan, find_arms_without_effect(evidence, summary))
        arms = without_effect.head(MOST_SAMPLED_ARMS).rows()
        checks.acted = find_unrecorded_effects(plan, evidence, arms)
        suspects = [arm for controller, arm in arms if [controller, arm] not in checks.acted]
        checks.idle = find_idle_faults(plan, evidence, suspects)
    return checks


def _has_lost_a_worker(summary: Summary) -> bool:
    """Say whether any of the run's episodes crashed its process."""
    return summary.reasons["reason"].str.starts_with(LOST_WORKER_REASON).any()


def _undermines_records(
    plan: Plan, evidence: Evidence, summary: Summary, known_at_start: Mapping[str, Repeatability]
) -> bool:
    """Say whether the run would have gone otherwise, had it known from its start what the plan knows now."""
    for name, repeatability in plan.repeatability.items():
        at_start = known_at_start[name]
        if repeatability.one_at_a_time and not at_start.one_at_a_time:
            return True
        has_exact_arms = not summary.arms.filter(controller=name, basis="exact").is_empty()
        if has_exact_arms and repeatability.undeclared_randomness and not at_start.undeclared_randomness:
            return True
        if evidence.is_grown and at_start.repeatable and not repeatability.repeatable:
            return True  # Its search has trusted episodes that may be a replay.
    return not evidence.is_grown and len(plan.seeds) != len(evidence.seeds)


def _list_new_warnings(plan: Plan, evidence: Evidence) -> list[str]:
    """List the warnings about repeatability that the manifest does not have."""
    warnings = []
    for name, repeatability in plan.repeatability.items():
        warnings += [text for text in repeatability.warnings(name) if text not in evidence.manifest.warnings]
    return warnings


def _log_notes(plan: Plan, checks: _LastChecks) -> None:
    """Tell the user what is worth knowing of a closed run, and is no doubt about its records."""
    if checks.too_long:
        send_note(
            f"The steps of {format_count(checks.too_long, 'sampled episode')} are not stored, because each would take "
            f'more than the {SAMPLE_BYTES // 2**20} MB that record = "auto" keeps. `situated replay` runs one again, '
            'and record = "steps" keeps them all.'
        )
    if any(repeatability.draws_globally for repeatability in plan.repeatability.values()):
        send_note(
            "The code draws from a global random generator, so episodes ran one at a time, each with its own seed."
        )

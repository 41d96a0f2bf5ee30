"""Where older evidence holds episodes that an earlier release ran or judged wrongly."""

from collections.abc import Iterator

from situated.analysis.older.stored_warnings import find_warned_faults, was_warned
from situated.analysis.summary import Summary
from situated.evidence.older import ENDING_SOURCES, derive_ending_fact, predates_corrections
from situated.evidence.reader import Evidence

_RUN_AGAIN = "Run the study again, in a new folder."
_WARNED_OF = {
    "as a plain number": "an angle was judged as a plain number",
    "is not told the rule's target": "the controller was not told the rule's target",
    "so ki and kd do not act as written": "the PID assumed another period than its own",
    "sends its fill of zero": "a delay began with a kick to zero",
    "and a task starts elsewhere": "a delay began with a kick to the world's pose",
    "On an alarm the operator sends zero": "the operator sent a zero that is outside the command's range",
    "The reading repeats the last command": "sensor faults reached the policy's own last action",
    "which is the output minus the target": "a sensor's fault acted on the error, and not on the output",
    "takes 0 for black": "an image faded to grey, and not to black",
    "If that is wrong, so is every time here": "the length of a step was in doubt",
    "so remove it unless the clock is wrong": "world.dt disagreed with MuJoCo's clock",
    "the trained policy's": "the policy's readings may not have been normalised as in training",
    "rescales the rewards": "a wrapper rescaled the rewards",
    "changes its statistics on every step": "a wrapper changed its statistics on every step",
    "measured against the new value": "a step's metric was measured against the next target",
    "so the metrics miss any overshoot": "metrics stopped on arrival",
}
"""What was wrong, keyed by a phrase of the warning that earlier releases stored."""


def _has_chunked_history(evidence: Evidence) -> bool:
    """Say whether a policy that reads a history of frames was asked only every few steps."""
    for controller in evidence.study.controllers.values():
        chunk = controller.get("chunk")
        if not chunk:
            continue
        steps_between_calls = int(controller.get("execute") or chunk)
        terms = controller.get("wiring", {}).get("terms", ())
        if steps_between_calls > 1 and any(term.get("history", 1) > 1 for term in terms):
            return True
    return False


def _has_ending(evidence: Evidence, fact: str) -> bool:
    """Say whether any episode ended in a way that earlier releases did not record, such as by a `blow_up`."""
    ending = derive_ending_fact(fact, evidence.manifest)
    return any(block.select(ending).to_series().count() for block in evidence.stream_episodes(ENDING_SOURCES))


def list_run_faults(evidence: Evidence) -> list[str]:
    """List the faults of an earlier release that only running the study again can put right."""
    if not predates_corrections(evidence.manifest) or evidence.log:
        return []
    faults = find_warned_faults(evidence, _WARNED_OF)
    if _has_chunked_history(evidence):
        faults.append("a chunked policy's history skipped frames")
    if evidence.keeps_its_old_answer:  # Elsewhere these three are put right as the records are read.
        if was_warned(evidence, "This world never terminates"):
            faults.append("no episode could fail its rule")
        if _has_ending(evidence, "truncated_early"):
            faults.append("episodes that were truncated early counted as whole ones")
        if _has_ending(evidence, "blow_up"):
            faults.append("the simulator's blow-ups counted as the controller's failures")
    return faults


def why_unreliable(evidence: Evidence) -> str | None:
    """Say why no requirement can be judged on these episodes, if an earlier release ran them wrongly.

    A stored answer of such a release is still checked by the verdicts that it had, so its evidence gets no reason.
    """
    if evidence.keeps_its_old_answer:
        return None
    if faults := list_run_faults(evidence):
        return f"an earlier release made this evidence, and {faults[0]}. Run the study again"
    return None


def check_records(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn of each fault that makes the episodes themselves wrong."""
    for fault in list_run_faults(evidence):
        yield f"Its figures cannot be relied on, because {fault}. {_RUN_AGAIN}"


def check_endings(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if episodes that were given an outcome are unscored today, because of how they ended."""
    if summary.arms["cut_short"].sum():
        yield "Episodes that were truncated early could count as successes. Those are unscored here."
    if summary.arms["blown_up"].sum():
        yield "The simulator's blow-ups counted as the controller's failures. They are unscored here."

"""Where older evidence holds episodes that an earlier release ran or judged wrongly."""

from collections.abc import Iterator

from situated.analysis.summary import Summary
from situated.evidence.older import ENDING_SOURCES, ending_fact, predates_corrections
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
"""By words of the warning that such a release stored, what was wrong."""


def _has_chunked_history(evidence: Evidence) -> bool:
    for controller in evidence.study.controllers.values():
        terms = controller.get("wiring", {}).get("terms", ())
        chunk = controller.get("chunk", 0)
        if chunk and int(controller.get("execute") or chunk) > 1 and any(term.get("history", 1) > 1 for term in terms):
            return True
    return False


def _count(evidence: Evidence, fact: str) -> int:
    blocks = evidence.scan(ENDING_SOURCES)
    return sum(block.select(ending_fact(fact, evidence.manifest)).to_series().count() for block in blocks)


def what_was_wrong(evidence: Evidence) -> list[str]:
    """The faults of an earlier release that only running the study again can put right."""
    if not predates_corrections(evidence.manifest) or evidence.log:
        return []
    stored = " ".join(evidence.warnings)
    faults = [fault for words, fault in _WARNED_OF.items() if words in stored]
    if _has_chunked_history(evidence):
        faults.append("a chunked policy's history skipped frames")
    if evidence.keeps_its_old_answer:
        if "This world never terminates" in stored:
            faults.append("no episode could fail its rule")
        if _count(evidence, "truncated_early"):
            faults.append("episodes that were truncated early counted as whole ones")
        if _count(evidence, "blow_up"):
            faults.append("the simulator's blow-ups counted as the controller's failures")
    return faults


def wrong_records(evidence: Evidence, summary: Summary) -> Iterator[str]:
    for fault in what_was_wrong(evidence):
        yield f"Its figures cannot be relied on, because {fault}. {_RUN_AGAIN}"


def endings(evidence: Evidence, summary: Summary) -> Iterator[str]:
    if summary.arms["cut_short"].sum():
        yield "Episodes that were truncated early could count as successes. Those are unscored here."
    if summary.arms["blown_up"].sum():
        yield "The simulator's blow-ups counted as the controller's failures. They are unscored here."

"""Which of today's rules apply to some evidence. The rest of the analysis asks here, and knows of no releases.

Evidence that holds an answer of an earlier release is judged by that release's rules, so that the stored answer can
still be checked against its episodes. Each `discounts_...` function names one rule that those releases lacked.
"""

from situated.evidence.older import lost_its_tasks
from situated.evidence.reader import Evidence


def discounts_cut_off_metrics(evidence: Evidence) -> bool:
    """Say whether a fall cuts off a metric's sum, and whether an arm with cut-off or missing values has no mean."""
    return not evidence.keeps_its_old_answer


def discounts_untried_episodes(evidence: Evidence) -> bool:
    """Say whether an episode that ended before its fault began is kept from counting towards a pass."""
    return not evidence.keeps_its_old_answer


def discounts_repeated_draws(evidence: Evidence) -> bool:
    """Say whether episodes that repeat one another's draws are kept from counting as a sample."""
    return not evidence.keeps_its_old_answer


def discounts_foregone_rules(evidence: Evidence) -> bool:
    """Say whether a success rule that gives every controller the same outcome is refused a verdict."""
    return not evidence.keeps_its_old_answer


def why_tasks_are_unknown(evidence: Evidence) -> str | None:
    """Say why the episodes cannot be compared or ranked within tasks, if their tasks were lost."""
    if lost_its_tasks(evidence.manifest):
        return "an earlier release did not keep this log's tasks. Score the log again"
    return None

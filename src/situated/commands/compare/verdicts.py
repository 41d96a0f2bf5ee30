"""The words for a comparison's verdicts, which are the same for rates and for margins."""

from collections import Counter
from collections.abc import Sequence

from situated.core.text import format_count
from situated.reporting.elements import Element, Lead
from situated.reporting.phrases import join_with_and

SENTENCE_OF_VERDICT = {
    "worse": "That is worse",
    "better": "That is better",
    "equivalent": "The two are equivalent",
    "undecided": "No difference is shown, which does not make them the same",
}
"""A sentence for each verdict, without its full stop. The order matters, since `rank_verdict` goes by it."""


def rank_verdict(verdict: str) -> int:
    """Give a verdict's place in a report's order, in which "worse" comes first."""
    return list(SENTENCE_OF_VERDICT).index(verdict)


def tally_verdicts(verdicts: Sequence[str], noun: str) -> Element:
    """Count several verdicts, as in "Of 3 margins, 1 is worse and 2 are better.". A single verdict gives None."""
    if len(verdicts) <= 1:
        return None
    counts = Counter(verdicts)
    clauses = []
    for verdict in sorted(counts, key=rank_verdict):
        verb = "is" if counts[verdict] == 1 else "are"
        clauses.append(f"{counts[verdict]:,} {verb} {verdict}")
    return Lead(f"Of {format_count(len(verdicts), noun)}, {join_with_and(clauses)}.")

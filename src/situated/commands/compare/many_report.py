"""The report on many pairs: a table for each measure, with a row for each arm."""

from collections import Counter
from collections.abc import Iterator, Sequence

from situated.analysis.pair_findings import MeanDifference, PairComparison
from situated.commands.compare.differences import Labels, format_difference, has_assisted_successes, label_sources
from situated.commands.compare.findings import ManyPairsFindings
from situated.commands.compare.method_notes import describe_methods, explain_equivalence
from situated.core.errors import format_list
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.elements import ArmName, Element, Heading, Note, Paragraph, Table

_TERMS = "Points are percentage points, and p is the chance of so large a difference if there were none."

_Row = list[str | Element]


def lay_out_many(findings: ManyPairsFindings, everything: bool) -> list[Element]:
    """Lay out what follows the headline. Without `everything`, only the largest of many differences are listed."""
    pairs = findings.comparisons
    listed = pairs
    if not everything and len(pairs) > MOST_ARMS_LISTED:
        listed = sorted(pairs, key=lambda pair: -abs(pair.success.difference))[:MOST_ARMS_LISTED]
    return [
        _tabulate_rates(findings, listed),
        _count_verdicts(findings, len(listed)),
        _tabulate_returns(findings, listed),
        *_tabulate_metrics(findings, listed),
        Note(" ".join([_TERMS, *describe_methods(pairs)])),
    ]


def _label_pairs(pairs: Sequence[PairComparison]) -> Labels:
    """Name what all the first sides have in common, and what all the second sides have."""
    if all(pair.sides[0].arm == pair.sides[1].arm for pair in pairs):
        return label_sources(pairs[0])
    return Labels(pairs[0].sides[0].arm, "each arm")


def _name_test_columns(findings: ManyPairsFindings) -> list[str]:
    """Give the headers of the interval and the p-value."""
    confidence = f"{100 * findings.confidence:g}%"
    if len(findings.comparisons) > 1:
        return [f"{confidence} for all", "corrected p"]
    return [f"{confidence} interval", "p"]


def _tabulate_rates(findings: ManyPairsFindings, listed: Sequence[PairComparison]) -> Element:
    shows_unaided = any(has_assisted_successes(pair) for pair in findings.comparisons)
    word_headers = ["arm", "verdict"]
    if shows_unaided:
        word_headers.append("unaided")
    rows = []
    for pair in listed:
        verdict, *figures = format_difference(pair.success)
        row: _Row = [ArmName(pair.sides[1].arm), verdict]
        if shows_unaided:
            row.append(pair.autonomous.verdict)
        rows.append([*row, *figures])
    labels = _label_pairs(findings.comparisons)
    return [
        Heading(f"Success rate of {labels.second}, minus that of {labels.first}"),
        Table([*word_headers, "points", *_name_test_columns(findings)], rows, left=len(word_headers)),
    ]


def _count_verdicts(findings: ManyPairsFindings, listed: int) -> Element:
    """Count the verdicts of all the pairs, of which the tables show only `listed`."""
    counts = Counter(pair.success.verdict for pair in findings.comparisons)
    tally = format_list(f"{count:,} {verdict}" for verdict, count in counts.items())
    sentences = [f"{tally}."]
    if listed < len(findings.comparisons):
        sentences.append(f"These are the {listed} largest differences; --all lists every arm.")
    sentences += explain_equivalence(findings.allowance.margin, counts)
    return Paragraph(" ".join(sentences))


def _tabulate_returns(findings: ManyPairsFindings, listed: Sequence[PairComparison]) -> Element:
    rows = [_format_mean(pair, pair.returns) for pair in listed if pair.returns]
    if not rows:
        return None
    return _tabulate_means(findings, "return", rows)


def _tabulate_metrics(findings: ManyPairsFindings, listed: Sequence[PairComparison]) -> Iterator[Element]:
    for name in findings.comparisons[0].metrics or ():
        rows = [_format_mean(pair, pair.metrics[name]) for pair in listed if pair.metrics]
        yield _tabulate_means(findings, name, rows)


def _format_mean(pair: PairComparison, mean: MeanDifference) -> _Row:
    return [ArmName(pair.sides[1].arm), *format_difference(mean)]


def _tabulate_means(findings: ManyPairsFindings, measure: str, rows: Sequence[_Row]) -> Element:
    headers = ["arm", "verdict", "by", *_name_test_columns(findings)]
    return [Heading(f"Mean {measure}, likewise"), Table(headers, rows, left=2)]

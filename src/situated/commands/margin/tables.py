"""The values that a margin's search tried, as tables."""

from collections.abc import Sequence
from itertools import groupby, takewhile

from situated.analysis.margins.records import Axis, TriedValue, Way
from situated.analysis.stats import terms
from situated.commands.margin.sentences import describe_map_confidence, format_levels
from situated.reporting.elements import Element, Note, Paragraph, Spans, Table, Verdict
from situated.reporting.numbers import format_percent

SIGNS: dict[terms.Verdict, str] = {"pass": "+", "inconclusive": "?", "fail": "x"}
"""What stands for each verdict in a cell of a map."""

_ROOM_FOR_COLUMNS = 66
"""The characters that a map's headers may take. A wider map has one column for all of a row's cells."""
_COLUMN_GAP = 2


def label_ticks(axis: Axis) -> list[str]:
    """Label each of a map's rows or columns with its value, and with that in milliseconds if it counts steps."""
    labels = []
    for level in axis.scanned:
        label = f"{level:.10g}"
        if axis.ms_per_unit:
            label += f" ({axis.ms_per_unit * level:.10g} ms)"
        labels.append(label)
    return labels


def arrange_verdicts(way: Way) -> list[list[terms.Verdict]]:
    """Arrange a map's verdicts with a row for each value of its first path, and a column for each of its second."""
    down, across = way.axes
    verdicts = way.verdicts
    return [[verdicts[row, column] for column in across.scanned] for row in down.scanned]


def tabulate_values(way: Way, *, every_value: bool) -> Table:
    """Tabulate a search along one path. Neighbours with one verdict and reason share a row, unless `every_value`."""
    if every_value:
        runs = [[tried] for tried in way.values]
    else:
        runs = [list(run) for _, run in groupby(way.values, lambda tried: (tried.verdict, tried.reason))]
    headers = ["values", "verdict", "values tried", "success"]
    has_reasons = any(tried.reason for tried in way.values)
    if has_reasons:
        headers.append("why")

    rows = []
    for run in runs:
        first = run[0]
        row: list[str | Element] = [
            format_levels(way.axis, first.level, run[-1].level),
            Verdict(first.verdict, first.verdict),
            str(len(run)),
            _format_rates(run),
        ]
        if has_reasons:
            reason = "" if first.reason is None else first.reason
            row.append(reason)
        rows.append(row)
    return Table(headers, rows, left=5)


def _format_rates(values: Sequence[TriedValue]) -> str:
    """Write the range of some values' success rates."""
    rates = [tried.rate for tried in values if tried.rate is not None]
    if not rates:
        return format_percent(None)
    ends = dict.fromkeys([min(rates), max(rates)])
    return " to ".join(map(format_percent, ends))


def tabulate_map(way: Way) -> list[Element]:
    """Give a map as a table of signs, with the words that explain it."""
    down, across = way.axes
    headers = label_ticks(across)
    row_labels = [Paragraph(label) for label in label_ticks(down)]
    signs = [[Verdict(SIGNS[verdict], verdict) for verdict in row] for row in arrange_verdicts(way)]
    if sum(len(header) + _COLUMN_GAP for header in headers) > _ROOM_FOR_COLUMNS:
        table = _tabulate_wide_map(across, row_labels, signs)
    else:
        table = Table(["", *headers], [[label, *row] for label, row in zip(row_labels, signs, strict=True)])
    return [
        [Paragraph(f"The rows are {down.path}, and the columns are {across.path}."), table],
        Note(f"+ passes, x fails, ? is inconclusive. {describe_map_confidence(way)}"),
    ]


def _tabulate_wide_map(across: Axis, row_labels: Sequence[Paragraph], signs: Sequence[Sequence[Verdict]]) -> Table:
    """Run each row's signs together, and add its last pass, since the columns have no room for headers."""
    rows: list[list[Element]] = []
    for label, row in zip(row_labels, signs, strict=True):
        passes = len(list(takewhile(lambda sign: sign.verdict == "pass", row)))
        last_pass = "-"
        if passes:
            last_pass = format_levels(across, across.scanned[passes - 1])
        rows.append([label, Spans(row), Paragraph(last_pass)])
    return Table(["", format_levels(across, across.start, across.end), "last pass"], rows, left=3)

"""The answer of `inspect`."""

from collections.abc import Sequence

import tomlkit

from situated.core.errors import format_list
from situated.core.text import format_count
from situated.logs.gaps import suggest_max_gap
from situated.logs.periods import GAP_IN_PERIODS
from situated.logs.survey.findings import Column, GuessedKeys, RecordingContents, Survey, TableContents, Timing, Topic
from situated.reporting.answer import Answer
from situated.reporting.elements import Code, Element, Heading, Note, Paragraph, Table
from situated.reporting.numbers import format_number

_FIELDS_LISTED = 12
"""The most fields that are listed for each topic, without `--all`."""
_COLUMNS_LISTED = 60
"""The most columns of each kind that are listed for a table, without `--all`."""
_LABEL_OF_KIND = {"time": "times", "number": "numbers", "flag": "flags", "text": "text"}


def _list_columns(columns: Sequence[Column], most: int, prefix: str = "") -> str:
    """List up to `most` columns, without a prefix that they share, and each with its width if that is not 1."""
    names = []
    for column in columns:
        name = column.name.removeprefix(prefix)
        if column.width > 1:
            name += f" ({column.width})"
        names.append(name)
    return format_list(names, most)


def _format_seconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 1:
        return f"{format_number(1000 * seconds, 3)} ms"
    return f"{format_number(seconds, 3)} s"


def _tabulate_rates(topics: Sequence[Topic]) -> Element:
    rows = []
    for topic in topics:
        latency_s = None if topic.latency_ms is None else topic.latency_ms / 1000
        rows.append(
            [
                topic.name,
                f"{topic.messages:,}",
                format_number(topic.timing.rate_hz, 3),
                f"{topic.timing.gaps:,}",
                _format_seconds(topic.timing.longest_gap_s),
                _format_seconds(latency_s),
            ]
        )
    note = (
        f"A gap is over {GAP_IN_PERIODS} times the usual interval. Latency is the median from a stamp to its receipt."
    )
    return [Table(["topic", "messages", "Hz", "gaps", "longest", "latency"], rows), Note(note)]


def _tabulate_fields(topics: Sequence[Topic], everything: bool) -> Element:
    rows = []
    is_cut_short = False
    for topic in topics:
        if topic.columns:
            most = len(topic.columns) if everything else _FIELDS_LISTED
            rows.append([topic.name, _list_columns(topic.columns, most, prefix=f"{topic.name}.")])
            is_cut_short |= len(topic.columns) > most
    if not rows:
        return None
    note = "A column is TOPIC.FIELD."
    if is_cut_short:
        note += " --all lists every field."
    return [Table(["topic", "fields"], rows, left=2), Note(note)]


def _describe_table(table: TableContents, everything: bool) -> list[Element]:
    most = len(table.columns) if everything else _COLUMNS_LISTED
    rows = []
    for kind, label in _LABEL_OF_KIND.items():
        if columns := [column for column in table.columns if column.kind == kind]:
            rows.append([label, _list_columns(columns, most)])
    elements: list[Element] = [Table((), rows, left=2)]

    timing = table.timing
    if timing.rate_hz:
        gaps = "no gaps"
        if timing.gaps:
            gaps = f"{format_count(timing.gaps, 'gap')}, of up to {_format_seconds(timing.longest_gap_s)}"
        elements.append(Paragraph(f"The rows come at {format_number(timing.rate_hz, 3)} Hz, with {gaps}."))
    return elements


def _write_log_table(keys: GuessedKeys, timing: Timing | None) -> str:
    """Write the guessed keys as TOML, with comments for the keys that only the user can decide."""
    table = tomlkit.table()
    for key, value in keys.to_json().items():
        item = tomlkit.item(value)
        if key == "target" and not keys.has_target_columns:
            item.comment("put in the real one")
            item.trivia.comment_ws = "  "
        table.add(key, item)
    if keys.command is None:
        table.add(tomlkit.comment('command = ["COLUMN"]  # for situated identify'))
    if timing and timing.gaps and timing.longest_gap_s:
        table.add(tomlkit.comment(f"max_gap = {suggest_max_gap(timing.longest_gap_s)}  # if its gaps do not matter"))
    table.add(tomlkit.comment("unattended = true  # if nobody could have intervened"))
    document = tomlkit.document()
    document.add("log", table)
    return document.as_string()


def _suggest_keys(contents: RecordingContents | TableContents) -> list[Element]:
    if not contents.is_usable:
        return [Paragraph("It has no numbers to score, or nothing that orders its rows.")]
    lines = _write_log_table(contents.log, contents.timing).removesuffix("\n").split("\n")
    return [
        Paragraph("This table is a guess from the names. Check it, and put it in a study beside [success]."),
        list(map(Code, lines)),
    ]


class Inspection(Answer[Survey]):
    """What a log holds, and a guess at the `[log]` table that would read it.

    `inspect` returns it. It prints as `situated inspect` does, and is a dict with the keys of that command's JSON:

    - `file`, `format` and `warnings`, and `other_files`, which counts the further logs in a folder.
    - `log`: the suggested table.
    - For a table: its number of `rows`, its `columns`, and its `rate_hz`, `gaps` and `longest_gap_s`.
    - For a recording: its `topics`. Each has a `name`, a `type`, a number of `messages`, a `latency_ms`, and its own
      `columns`, `rate_hz`, `gaps` and `longest_gap_s`.

    Each column has a `name`, a `kind` ("time", "number", "flag" or "text") and a `width`, which counts its values in a
    row.

    Example:
        >>> import situated
        >>> with open("cart.csv", "w") as file:
        ...     print("step,x,mode", "0,0.5,auto", "1,0.25,auto", sep="\\n", file=file)
        >>> [(column["name"], column["kind"]) for column in situated.inspect("cart.csv")["columns"]]
        [('step', 'number'), ('x', 'number'), ('mode', 'text')]
    """

    findings_type = Survey

    def elements(self, everything: bool = False) -> list[Element]:
        """Lay out the report.

        Args:
            everything: Whether to list every column, however many there are.

        Returns:
            A heading, the topics or the columns, and the suggested table.
        """
        survey = self.findings
        contents = survey.contents
        if isinstance(contents, RecordingContents):
            size = format_count(len(contents.topics), "topic")
            description = [_tabulate_rates(contents.topics), _tabulate_fields(contents.topics, everything)]
        else:
            size = format_count(contents.rows, "row")
            description = _describe_table(contents, everything)
        heading = f"{survey.file}: {survey.format}, with {size}"
        if survey.other_files:
            heading += f", and the folder has {format_count(survey.other_files, 'more log')}"
        return [Heading(heading), *description, *_suggest_keys(contents)]

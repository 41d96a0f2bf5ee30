"""The answer of `identify`."""

from situated.commands.identify.charts import draw_against_margin, draw_held_out
from situated.commands.identify.findings import ChannelFindings, FitQuality, IdentificationFindings, WorldFindings
from situated.commands.identify.words import format_estimate, state_verdict, summarise_channels, summarise_fit
from situated.core.errors import FAILED, INCONCLUSIVE, format_list
from situated.core.text import format_count
from situated.identification.against.edges import WORST_FIRST
from situated.reporting.answer import Charted
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Box, Element, Lead, Note, Paragraph, Table, Verdict, state_no_verdict
from situated.reporting.numbers import format_percent
from situated.reporting.page.shell import warnings_aside

_NOT_MEASURED = Verdict("None of the margins is in anything that was measured, so nothing is judged.", "inconclusive")
_HOW_TO_JUDGE = "To judge the robot, add --against with the folder of a scan or a margin."
_TABLE_NOTE = Note(
    "In brackets are 95% intervals. Noise is the standard deviation of what the fit leaves. Explained is the share of "
    "the state's variance that a fit to the first four fifths of the log gets right in the last."
)
_MOST_STATES_DRAWN = 12
_MOST_LOGS_LISTED = 3
_MOST_EXPLAINED = 0.999
"""A greater share is shown as this, so that rounding never makes a fit look perfect."""


def _format_explained(fit: FitQuality | None) -> str:
    """Write the share of the held-out rows' variance that a fit explains, to a tenth of a per cent."""
    if fit is None or fit.held_out.explained is None:
        return format_percent(None)
    return format_percent(min(round(fit.held_out.explained, 3), _MOST_EXPLAINED))


def _tabulate_channels(measured: ChannelFindings) -> Table:
    rows = [
        [
            channel.state,
            format_estimate(channel.delay_ms, channel.intervals.delay_ms),
            format_estimate(channel.lag_ms, channel.intervals.lag_ms),
            format_estimate(channel.gain, channel.intervals.gain),
            format_estimate(channel.noise_std, channel.intervals.noise_std),
            _format_explained(channel.fit),
        ]
        for channel in measured.channels
    ]
    return Table(["state", "delay (ms)", "lag (ms)", "gain", "noise", "explained"], rows)


def _tabulate_residuals(measured: WorldFindings) -> Table:
    rows = [
        [residual.state, format_estimate(residual.noise_std, residual.interval), _format_explained(residual.fit)]
        for residual in measured.residuals
    ]
    return Table(["state", "noise", "explained"], rows)


def _tabulate_states(findings: IdentificationFindings) -> Element:
    """Lay out each state's estimates, or give None if nothing could be fitted to any state."""
    if not findings.fits:
        return None
    if isinstance(findings.measured, ChannelFindings):
        return [_tabulate_channels(findings.measured), _TABLE_NOTE]
    return [_tabulate_residuals(findings.measured), _TABLE_NOTE]


def _state_verdicts(findings: IdentificationFindings) -> list[Element]:
    """Give the verdict against each margin, with the worst first."""
    margins = findings.margins
    if findings.against is None:
        return [state_no_verdict("No margin was given", _HOW_TO_JUDGE)]
    if not margins:
        return [_NOT_MEASURED]
    paths = sorted(margins, key=lambda path: WORST_FIRST.index(margins[path].verdict))
    return [state_verdict(path, margins[path], findings.against.name) for path in paths]


def _summarise(findings: IdentificationFindings) -> Element:
    """Say what was measured. The first sentence stands out if no verdict comes before it."""
    if isinstance(findings.measured, WorldFindings):
        first, *rest = summarise_fit(findings.measured.fitted)
    else:
        first, *rest = summarise_channels(findings.measured.channels)
    opening = Paragraph(first) if findings.margins else Lead(first)
    return [opening, *map(Paragraph, rest)]


def _point_to_files(findings: IdentificationFindings) -> Element:
    if not findings.folder:
        return None
    paragraphs: list[Element] = []
    if findings.file:
        paragraphs.append(Paragraph(f"The measured stack is in {findings.file}."))
    paragraphs.append(Paragraph(f"Report: {findings.folder}/report.html"))
    return paragraphs


def _draw_margins(findings: IdentificationFindings) -> list[Chart]:
    if findings.margins is None:
        return []
    return [draw_against_margin(path, judged_value) for path, judged_value in findings.margins.items()]


def _draw_fits(findings: IdentificationFindings) -> list[Chart]:
    fits = list(findings.fits.items())
    return [draw_held_out(state, fit.held_out) for state, fit in fits[:_MOST_STATES_DRAWN]]


class Identification(Charted[IdentificationFindings]):
    """What a log shows of a real robot's stack, and whether that is inside the margins found in simulation.

    `identify` returns it. It prints as `situated identify` does, and is a dict with the keys of that command's JSON:

    - `channels`, without a world: each `state` with its `command`, `delay_ms`, `lag_ms`, `gain` and `noise_std`, their
      95% `intervals`, and any `top_speed`, `backlash` or ringing `peak`.
    - `fitted`, with a world: each path's `value` and 95% `interval`. `residuals` has the noise left in each state.
    - `stack`: what was measured, as a study's `[stack]` by dotted path. `file` is where that was written.
    - `verdicts`, against a scan or a margin: "inside", "outside" or "unclear" for each path. `margins` has each one's
      `value`, the interval that was `judged`, and any `doubt` that made it unclear.
    - `warnings`: what to bear in mind about the log and the fit.

    A value that cannot be identified from the log is None, and `cannot_tell` beside it says why and what to record
    instead.

    Attributes:
        figures: Plotly figures by title: each value against its margin, and each fit on held-out rows.

    Example:
        >>> import numpy as np, polars as pl, situated
        >>> from scipy.signal import lfilter
        >>> random = np.random.default_rng(0)
        >>> u = random.uniform(-1, 1, 30).repeat(random.integers(10, 40, 30))
        >>> y = lfilter([0, 0, 0, 0, 0.2], [1, -0.8], u) + random.normal(0, 0.001, len(u))
        >>> log = pl.DataFrame({"t": 0.01 * np.arange(len(u)), "u": u, "y": y})
        >>> answer = situated.identify(log, {"log": {"time": "t", "command": "u", "state": "y"}})
        >>> round(answer["stack"]["actuator.delay.ms"])
        30
        >>> list(answer.figures)
        ['y, in the last fifth of the log']
    """

    findings_type = IdentificationFindings

    def heading(self) -> str:
        return self.findings.name

    def headline(self) -> list[Element]:
        return [*_state_verdicts(self.findings), _summarise(self.findings)]

    def elements(self, everything: bool = False) -> list[Element]:
        return [
            _tabulate_states(self.findings),
            Note(f"It read {self.describe_size()}. {self.caveat()}"),
            _point_to_files(self.findings),
        ]

    def exit_code(self) -> int:
        """Give 1 if a value is outside its margin, 3 if the robot could not be judged against one, and otherwise 0."""
        if self.findings.verdict == "outside":
            return FAILED
        if self.findings.verdict == "unclear":
            return INCONCLUSIVE
        return 0

    def describe_size(self) -> str:
        findings = self.findings
        logs = format_list(findings.logs, _MOST_LOGS_LISTED)
        return f"{format_count(findings.rows, 'sample')} from the log {logs}, {1000 * findings.dt:g} ms apart"

    def caveat(self) -> str:
        """Say what the figures do not establish."""
        findings = self.findings
        if isinstance(findings.measured, WorldFindings):
            sentences = ["The rest of the study's world and stack was taken as it is declared."]
        else:
            sentences = ["The delay is the whole way from the command's time to the state's."]
        sentences.append("The figures are those of this log, and of the motion in it.")
        if findings.against:
            sentences.append(f"Each margin holds for one fault at a time, with {findings.against.requirement}.")
        return " ".join(sentences)

    def charts(self) -> list[Chart]:
        return [*_draw_margins(self.findings), *_draw_fits(self.findings)]

    def sections(self) -> list[tuple[str, list[Element]]]:
        findings = self.findings
        fit_figures = Box("figures", _draw_fits(findings)) if findings.fits else None
        return [
            (
                "The answer",
                [*self.headline(), warnings_aside(findings.warnings), Box("figures", _draw_margins(findings))],
            ),
            ("The fit", [_tabulate_states(findings), fit_figures]),
            ("What this does not establish", [Paragraph(self.caveat())]),
        ]

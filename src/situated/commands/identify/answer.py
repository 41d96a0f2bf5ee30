"""The answer of `identify`."""

from collections.abc import Mapping
from typing import Any

from situated.commands.identify.charts import held_out_chart, margin_chart
from situated.commands.identify.words import WORST_FIRST, estimate, of_channels, of_fitted, verdict_on
from situated.core.errors import FAILED, INCONCLUSIVE, format_list
from situated.core.text import format_count
from situated.reporting.answer import Charted
from situated.reporting.charts.drawing import Chart
from situated.reporting.elements import Box, Element, Lead, Note, Paragraph, Table, Verdict, unjudged
from situated.reporting.numbers import percent
from situated.reporting.page.shell import with_care

_LABELS = {"delay_ms": "delay (ms)", "lag_ms": "lag (ms)", "gain": "gain", "noise_std": "noise"}
_NOT_MEASURED = Verdict("None of the margins is in anything that was measured, so nothing is judged.", "inconclusive")
_HOW_TO_JUDGE = "To judge the robot, add --against with the folder of a scan or a margin."
_MOST_CHARTS = 12


def _explained(fit: Mapping[str, Any] | None) -> str:
    share = fit["held_out"]["explained"] if fit else None
    return percent(share and min(round(share, 3), 0.999))


class Identification(Charted):
    def _fits(self) -> dict[str, Any]:
        return {row["state"]: row["fit"] for row in self.get("channels") or self["residuals"] if row["fit"]}

    def _verdicts(self) -> list[Element]:
        """The worst comes first."""
        if "against" not in self:
            return [unjudged("No margin was given", _HOW_TO_JUDGE)]
        margins = self["margins"]
        paths = sorted(margins, key=lambda path: WORST_FIRST.index(margins[path]["verdict"]))
        return [verdict_on(path, margins[path], self["against"]["name"]) for path in paths] or [_NOT_MEASURED]

    def headline(self) -> list[Element]:
        first, *rest = of_fitted(self["fitted"]) if "fitted" in self else of_channels(self["channels"])
        return [*self._verdicts(), [Paragraph(first) if self.get("margins") else Lead(first), *map(Paragraph, rest)]]

    def exit_code(self) -> int:
        if "against" not in self:
            return 0
        verdicts = set(self["verdicts"].values())
        if "outside" in verdicts:
            return FAILED
        return 0 if verdicts == {"inside"} else INCONCLUSIVE

    def heading(self) -> str:
        return str(self["name"])

    def caveat(self) -> str:
        return self._limits()

    def _table(self) -> Element:
        if "channels" in self:
            headers = list(_LABELS.values())
            rows = [
                [row["state"], *(estimate(row[key], row["intervals"][key]) for key in _LABELS), _explained(row["fit"])]
                for row in self["channels"]
            ]
        else:
            headers = ["noise"]
            rows = [
                [row["state"], estimate(row["noise_std"], row["interval"]), _explained(row["fit"])]
                for row in self["residuals"]
            ]
        note = (
            "In brackets are 95% intervals. Noise is the standard deviation of what the fit leaves. Explained is "
            "the share of the state's variance that a fit to the first four fifths of the log gets right in the last."
        )
        return [Table(["state", *headers, "explained"], rows), Note(note)] if self._fits() else None

    def _limits(self) -> str:
        whole = (
            "The rest of the study's world and stack was taken as it is declared. "
            if "fitted" in self
            else "The delay is the whole way from the command's time to the state's. "
        )
        against = (
            f" Each margin holds for one fault at a time, with {self['against']['requirement']}."
            if "against" in self
            else ""
        )
        return f"{whole}The figures are those of this log, and of the motion in it.{against}"

    def size(self) -> str:
        return (
            f"{format_count(self['rows'], 'sample')} from the log {format_list(self['logs'], 3)}, "
            f"{1000 * self['dt']:g} ms apart"
        )

    def elements(self, everything: bool = False) -> list[Element]:
        where = [Paragraph(f"The measured stack is in {self['file']}.")] if self["file"] else []
        where += [Paragraph(f"Report: {self['folder']}/report.html")] if self["folder"] else []
        return [
            self._table(),
            Note(f"It read {self.size()}. {self._limits()}"),
            list(where) or None,
        ]

    def _held_out(self) -> list[Chart]:
        return [held_out_chart(state, fit["held_out"]) for state, fit in list(self._fits().items())[:_MOST_CHARTS]]

    def _margins(self) -> list[Chart]:
        return [margin_chart(path, margin) for path, margin in self.get("margins", {}).items()]

    def charts(self) -> list[Chart]:
        return [*self._margins(), *self._held_out()]

    def sections(self) -> list[tuple[str, list[Element]]]:
        return [
            ("The answer", [*self.headline(), with_care(self["warnings"]), Box("figures", self._margins())]),
            ("The fit", [self._table(), Box("figures", self._held_out()) if self._fits() else None]),
            ("What this does not establish", [Paragraph(self._limits())]),
        ]

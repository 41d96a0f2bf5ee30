"""The answer of `replay`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from situated.analysis.conditions import state_conditions
from situated.analysis.episodes import task_name_column
from situated.analysis.failures import EpisodeReport, add_why, read_reports, tabulate_reports
from situated.analysis.metrics import metric_columns
from situated.analysis.tables import EPISODE_COLUMNS
from situated.evidence.reader import Evidence
from situated.reporting.answer import Answer
from situated.reporting.elements import Element, Heading, Note, Table
from situated.reporting.numbers import number, vector
from situated.reporting.overview import Signals, episode_facts, episode_title
from situated.reporting.terminal import WIDTH
from situated.scoring.outcomes import read_rule, score

_FIRST_STEPS, _LAST_STEPS = 15, 25
_SIGNAL_OF = {"state": "state", "observed": "reading", "command": "command", "applied": "command"}
_SOURCES = {
    "stored": "The steps were stored in the evidence.",
    "rerun": "The steps were not stored. The episode was run again, and came out as recorded.",
}


class Episode(Answer):
    def __init__(self, keys: Mapping[str, Any], report: EpisodeReport, signals: Signals) -> None:
        super().__init__(keys)
        self._report = report
        self._signals = signals

    def elements(self, everything: bool = False) -> list[Element]:
        episode, steps, signals = self["episode"], self["steps"], self._signals
        cut = not everything and len(steps) > _FIRST_STEPS + _LAST_STEPS
        shown = [*steps[:_FIRST_STEPS], *steps[-_LAST_STEPS:]] if cut else steps
        columns = {"step": [str(step["step"]) for step in shown]}
        if episode["alarms"]:
            columns["alarm"] = ["helped" if step["intervened"] else "yes" if step["alarm"] else "" for step in shown]
        known = {name: kind for name, kind in _SIGNAL_OF.items() if any(step[name] for step in shown)}
        if "state" not in known and any(step["error"] is not None for step in shown):  # a log may give only this
            columns["error after"] = [number(step["error"]) for step in shown]
        for most, digits in ((6, 4), (6, 3), (4, 3), (4, 2), (3, 2), (2, 2), (1, 2)):
            columns |= {name: _cells(shown, name, signals[kind].symbols, most, digits) for name, kind in known.items()}
            if sum(2 + max(map(len, [name, *cells])) for name, cells in columns.items()) <= WIDTH + 2:
                break
        headers, rows = list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
        if cut:
            rows.insert(_FIRST_STEPS, ["..."])
        notes = [_SOURCES[self["source"]], *(["--all shows every step, and --json every signal."] if cut else [])]
        if len(names := signals["state"].names) > 1:
            notes.insert(0, f"The state is {', '.join(names)}.")
        if len(names := signals["reading"].names) > 1 and names != signals["state"].names:
            notes.insert(0, f"The reading is {', '.join(names)}.")
        return [
            [Heading(episode_title(self._report)), episode_facts(self._report, signals)],
            Table(headers, rows, left=0) if rows else None,
            Note(" ".join(notes)),
        ]


class Replay:
    """One episode with its steps."""

    def __init__(self, evidence: Evidence, facts: pl.DataFrame, steps: pl.DataFrame, rerun: bool) -> None:
        self._evidence = evidence
        rule = read_rule(evidence)
        scored = score(facts, rule)
        # A replay names its episode by task and seed, even where a log has a name for it.
        self._report = replace(read_reports(tabulate_reports(scored, evidence))[0], episode=None)
        self.episode: dict[str, Any] = (
            add_why(scored, evidence)
            .select(*EPISODE_COLUMNS, "why", **task_name_column(evidence), **metric_columns(rule))
            .row(0, named=True)
        )
        self.steps = steps
        self.source = "rerun" if rerun else "stored"

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `situated replay`."""
        stated = state_conditions(self._evidence, "none: this is one episode")
        return {"episode": self.episode, "source": self.source, "steps": self.steps.to_dicts(), **stated.to_json()}

    def __repr__(self) -> str:
        return repr(self._answer())

    def _answer(self) -> Episode:
        return Episode(self.to_dict(), self._report, self._evidence.world.signals)


def _cells(
    steps: Sequence[Mapping[str, Any]], name: str, symbols: Mapping[str, int], most: int, digits: int
) -> list[str]:
    """One signal on each step, with its channels lined up and each given the decimals that its largest value allows."""
    columns = []
    for values in list(zip(*(step[name] for step in steps), strict=True))[:most]:
        largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
        if symbols or not 1e-3 < largest < 1e5 or all(value.is_integer() for value in values):
            words = [vector([value], symbols, digits=max(digits, 3)) for value in values]
        else:
            words = [f"{value:z.{max(0, digits - 1 - max(-1, math.floor(math.log10(largest))))}f}" for value in values]
        columns.append([word.rjust(max(map(len, words))) for word in words])
    more = " ..." if steps and len(steps[0][name]) > most else ""
    cells = [" ".join(row) + more for row in zip(*columns, strict=True)]
    return [cell if name != "applied" or step["stepped"] else "-" for cell, step in zip(cells, steps, strict=True)]

"""The answer of `replay`."""

from typing import Self

import polars as pl

from situated.analysis.conditions import state_conditions
from situated.analysis.replays import ReplayFindings, StepSource, describe_episode, describe_steps
from situated.commands.replay.step_table import MOST_STEPS_SHOWN, tabulate_steps
from situated.core.records import Json
from situated.evidence.reader import Evidence
from situated.reporting.answer import Answer
from situated.reporting.elements import Element, Heading, Note, Paragraph
from situated.reporting.overview import Signals, format_episode_title, lay_out_episode
from situated.reporting.phrases import format_briefly, join_with_and

_SOURCE_NOTES: dict[StepSource, str] = {
    "stored": "The steps were stored in the evidence.",
    "rerun": "The steps were not stored. The episode was run again, and came out as recorded.",
}


class ReplayAnswer(Answer[ReplayFindings]):
    """The JSON and the report of `situated replay`."""

    findings_type = ReplayFindings
    _signals: Signals

    @classmethod
    def of(cls, findings: ReplayFindings, signals: Signals) -> Self:
        """Make the answer, with the world's signals by which its steps are shown."""
        answer = cls.from_findings(findings)
        answer._signals = signals
        return answer

    def elements(self, everything: bool = False) -> list[Element]:
        findings = self.findings
        report = findings.episode.to_report()
        is_cut = not everything and len(findings.steps) > MOST_STEPS_SHOWN
        notes = [*_name_channels(self._signals), _SOURCE_NOTES[findings.source]]
        if is_cut:
            notes.append("--all shows every step, and --json every signal.")
        return [
            [Heading(format_episode_title(report)), lay_out_episode(report, self._signals), _list_drawn(findings)],
            tabulate_steps(findings.steps, self._signals, has_alarms=bool(findings.episode.alarms), is_cut=is_cut),
            Note(" ".join(notes)),
        ]


def _list_drawn(findings: ReplayFindings) -> Element:
    """Say what the episode drew, if anything."""
    if not findings.episode.drawn:
        return None
    values = [f"{path} = {format_briefly(value)}" for path, value in findings.episode.drawn.items()]
    return Paragraph(f"It drew {join_with_and(values)}.")


def _name_channels(signals: Signals) -> list[str]:
    """Name the reading's channels, if they differ from the state's, and then the state's, in a sentence each."""
    state = signals["state"].names
    reading = signals["reading"].names
    sentences = []
    if len(reading) > 1 and reading != state:
        sentences.append(f"The reading is {', '.join(reading)}.")
    if len(state) > 1:
        sentences.append(f"The state is {', '.join(state)}.")
    return sentences


class Replay:
    """One episode with its steps. `situated.replay` makes one, and it prints as that command does.

    Attributes:
        episode: A dict with the episode's `outcome`, how it ended (`end`, and `why` in words), its figures and metrics.
        steps: A Polars frame with a row for each step. A signal, such as `state` or `command`, is a list of channels.
        source: `"stored"` if the steps were in the evidence, or `"rerun"` if the episode was run again for them.

    Example:
        >>> import situated
        >>> replay = situated.replay(situated.run("tracker"))
        >>> replay.episode["outcome"], replay.source
        ('autonomous', 'stored')
        >>> replay.steps["state"][0].to_list()
        [1.0]
    """

    def __init__(self, evidence: Evidence, facts: pl.DataFrame, steps: pl.DataFrame, source: StepSource) -> None:
        self._evidence = evidence
        self._episode = describe_episode(evidence, facts)
        self.episode = self._episode.to_json()
        self.steps = steps
        self.source = source

    def to_dict(self) -> Json:
        """Give the JSON of `situated replay`.

        Returns:
            A dict with the `episode`, the `source`, a dict for each of the `steps`, and the conditions of the run.

        Example:
            >>> import situated
            >>> list(situated.replay(situated.run("tracker")).to_dict())
            ['episode', 'source', 'steps', 'conditions', 'does_not_establish']
        """
        return self._gather_findings().to_json()

    def __repr__(self) -> str:
        return repr(self._answer())

    def _answer(self) -> ReplayAnswer:
        return ReplayAnswer.of(self._gather_findings(), self._evidence.world.signals)

    def _gather_findings(self) -> ReplayFindings:
        return ReplayFindings(
            episode=self._episode,
            source=self.source,
            steps=describe_steps(self.steps),
            stated=state_conditions(self._evidence, "none: this is one episode"),
        )

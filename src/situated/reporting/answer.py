"""What every command's answer can do. Each command's own class is in its package, under `commands/`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from situated.analysis.summary import Summary
from situated.core.errors import UNDECIDED_EPISODES
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.charts.drawing import Chart, as_objects
from situated.reporting.elements import Element, stated_conditions
from situated.reporting.html import as_html
from situated.reporting.terminal import as_text

Claims = Iterator[tuple[str, Any, Any]]
"""A key of a stored answer, what it says, and what the episodes say."""


class Answer(dict[str, Any]):
    """A dict with its command's JSON, which prints as that command does."""

    def elements(self, everything: bool = False) -> list[Element]:
        raise NotImplementedError

    def exit_code(self) -> int:
        return 0

    def report(self, everything: bool = False) -> list[Element]:
        return [*self.elements(everything), stated_conditions(self) if "conditions" in self else None]

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        return as_html(self.report())


class StoredAnswer(Answer):
    """The answer of an experiment, which is kept in the ledger of its evidence."""

    question: ClassVar[Question]
    title: ClassVar[str]
    """Of its section on the page."""
    shows_episodes: ClassVar[bool] = True
    """Whether the page goes on to the outcomes of the episodes."""
    shows_outcomes: ClassVar[bool] = True
    """Whether that includes each arm's, or only the viewer."""

    def size(self) -> str | None:
        """What it ran, in words, if that is more than its own folder holds."""
        return None

    def page_elements(self) -> list[Element]:
        """What follows its charts on the page."""
        return self.elements()

    def featured_arms(self, reference: str) -> list[str]:
        """The only arms that the viewer is to have, if it has such."""
        return []

    def headline(self) -> list[Element]:
        raise NotImplementedError

    def charts(self) -> Iterable[Chart]:
        return ()

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        """What `verify` works out again. `sides` holds the evidence of its side folders."""
        return iter(())

    def changed_files(self, evidence: Evidence) -> Iterable[str]:
        """What is amiss with files that it wrote and does not rest on."""
        return ()

    def exit_code(self) -> int:
        return UNDECIDED_EPISODES if self["undecided_episodes"] else 0

    @property
    def figures(self) -> dict[str, Any]:
        return as_objects(self.charts())

"""The base classes of every command's answer. Each command's own class is in its package, under `commands/`.

Any `Answer` is a dict that prints as a report. A `Charted` one also has figures and a page. A `StoredAnswer` is a
`Charted` one that is kept with the evidence that it rests on.
"""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from datetime import date
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Self, cast

from typing_extensions import TypeVar

from situated.analysis.conditions import StatedConditions
from situated.analysis.summary import Summary
from situated.core.errors import UNDECIDED_EPISODES
from situated.core.privacy import Privacy
from situated.core.records import Record, from_json
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.charts.drawing import Chart
from situated.reporting.charts.notebook import FiguresByTitle, to_plotly_figures
from situated.reporting.elements import (
    Box,
    Element,
    Heading,
    Paragraph,
    Section,
    conditions_section,
    tabulate_conditions,
)
from situated.reporting.html import as_html
from situated.reporting.page.shell import render_page, warnings_aside
from situated.reporting.terminal import as_text


class Claim(NamedTuple):
    """One thing that a stored answer says, beside what its episodes say. The two must agree, apart from rounding."""

    key: str
    """The key of the answer's JSON that an error names if they disagree."""
    stated: Any
    recomputed: Any


Claims = Iterator[Claim]


FindingsT = TypeVar("FindingsT", bound=Record, default=Any, covariant=True)
"""The record that holds an answer's findings."""


class Answer(dict[str, Any], Generic[FindingsT]):
    """What a command found: a dict of that command's JSON, which prints as its report.

    Read it as any dict. Its keys are those that the command writes with `--json`, and `dict(answer)` is a plain copy.
    `print(answer)` gives the report that the command writes to a terminal. As the last line of a notebook's cell, it
    shows that report with HTML tables. Most answers have the keys `warnings`, `conditions` and `does_not_establish`,
    which say how far their figures can be trusted.

    The dict is for users. The package's own code reads `findings`, which holds the same content as a typed record. A
    subclass sets `findings_type`, and lays out its report in `heading`, `headline` and `elements`.

    Example:
        >>> import situated
        >>> answer = situated.run("line").compare("canonical", "coordinated-mirror")
        >>> answer["conditions"]["success_rule"].startswith("final")
        True
        >>> "Conditions" in str(answer)
        True
    """

    findings_type: ClassVar[type[Record]]
    changes = Changes()
    """Puts the arms that the report names into words."""

    @classmethod
    def from_findings(cls, findings: Record) -> Self:
        """Make an answer from what a command has just found."""
        answer = cls(findings.to_json())
        vars(answer)["findings"] = findings
        return answer

    @cached_property
    def findings(self) -> FindingsT:
        """The answer as a typed record.

        An answer that was made from JSON, such as a stored one, parses it on first use.
        """
        return cast(FindingsT, from_json(self.findings_type, self))

    @property
    def stated(self) -> StatedConditions:
        """The conditions that close the report. Only an answer with the key "conditions" has them."""
        return StatedConditions(conditions=self["conditions"], does_not_establish=self["does_not_establish"])

    def with_keys(self, keys: Mapping[str, Any]) -> Self:
        """Give a copy in which some of the JSON is replaced. Its `findings` are read again from the new JSON."""
        changed = copy(self)
        changed.update(keys)
        vars(changed).pop("findings", None)
        return changed

    def set_changes(self, changes: Changes) -> Self:
        """Set the words for the arms that the answer names, and return the answer itself."""
        self.changes = changes
        return self

    def heading(self) -> str | None:
        """Give the title of the report and of the page, if there is one."""
        return None

    def headline(self) -> list[Element]:
        """Lay out the verdict and the main findings. The terminal and the page both open with these."""
        return []

    def elements(self, everything: bool = False) -> list[Element]:
        """Lay out the detail that follows the headline. With `everything`, long lists are given whole."""
        raise NotImplementedError

    def exit_code(self) -> int:
        """Give the code with which the command line exits after this answer."""
        return 0

    def report(self, everything: bool = False) -> list[Element]:
        """Lay out the whole report. It begins with the heading and ends with the conditions, and either may be None."""
        title = self.heading()
        heading = Heading(title) if title else None
        conditions = conditions_section(self.stated) if "conditions" in self else None
        return [heading, *self.headline(), *self.elements(everything), conditions]

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        return as_html(self.report(), self.changes)


class Charted(Answer[FindingsT]):
    """An answer that also has figures and a page.

    `answer.figures` gives its figures for a notebook, and `situated.report(answer, "page.html")` writes its page.

    Attributes:
        figures: Its Plotly figures, by title.
        warnings: Sentences on what may make its results misleading. It is the same list as `answer["warnings"]`.
    """

    @property
    def warnings(self) -> list[str]:
        """The list under the key "warnings"."""
        warnings: list[str] = self["warnings"]
        return warnings

    def charts(self) -> Iterable[Chart]:
        """Draw the answer's charts, in the order in which its page shows them."""
        return ()

    def caveat(self) -> str:
        """Say what a figure needs beside it to be understood away from its page."""
        return f"Success rule {self.stated.success_rule}."

    @property
    def figures(self) -> FiguresByTitle:
        """The answer's figures by title, each a `plotly.graph_objects.Figure` with its note beneath it.

        They are drawn afresh on each access, so keep the one that you mean to change. Its `show` displays it, and its
        `write_html` saves it.

        Example:
            >>> import situated
            >>> answer = situated.blame("line", "coordinated-mirror")
            >>> figure = next(iter(answer.figures.values()))
            >>> figure.write_html("blame.html")
        """
        return to_plotly_figures(self.charts())

    def sections(self) -> list[Section]:
        """Lay out the sections of the answer's own page."""
        return [
            ("The answer", [*self.headline(), warnings_aside(self.warnings)]),
            ("In detail", [Box("figures", list(self.charts())), *self.elements()]),
            ("Conditions", [tabulate_conditions(self.stated), Paragraph(self.stated.does_not_establish)]),
        ]

    def describe_size(self) -> str | None:
        """Say how much data the answer rests on. With None, a page counts the episodes of any evidence."""
        return None

    def page(self, privacy: Privacy | None = None) -> str:
        """Give the HTML page of an answer that has no evidence of its own.

        Args:
            privacy: What to hide, if the answer was found from a study.
        """
        if privacy is None:
            privacy = Privacy()
        public = self.with_keys(privacy.hide_in_answer(dict(self)))
        return render_page(
            name=public.heading() or "",
            size=public.describe_size(),
            created=date.today().isoformat(),
            sections=public.sections(),
            changes=public.changes,
            caveat=public.caveat(),
        )


class StoredAnswer(Charted[FindingsT]):
    """The answer of an experiment, which is kept in the ledger of its evidence.

    `answer.folder` is that evidence's folder, or None if it was temporary. An answer that has a folder can stand for
    its evidence, as in `situated.report(answer)`. Its page is that of the evidence, with a section for the answer.
    """

    question: ClassVar[Question]
    title: ClassVar[str]
    """The title of its section on the page."""
    shows_episodes: ClassVar[bool] = True
    """Whether the page has a run's sections on its episodes, after the answer's own section."""
    shows_outcomes: ClassVar[bool] = True
    """Whether a page that shows episodes has each arm's outcomes, as well as the rankings and the viewer."""

    @property
    def folder(self) -> str | None:
        """The folder of the answer's evidence, or None if that was temporary. It is the value of the key "folder".

        The key is added after the answer is stored, so neither the findings nor an answer that is read back have it.
        """
        folder: str | None = self["folder"]
        return folder

    def attach_evidence(self, evidence: Evidence, sides: Mapping[str, Evidence]) -> Self:
        """Take the words for the answer's arms from its evidence, and return the answer itself.

        Args:
            evidence: The evidence in which it is stored.
            sides: The evidence in its side folders, by name.
        """
        return self.set_changes(Changes.of(evidence))

    def caveat(self) -> str:
        """Say what a figure needs beside it other than the success rule, which the evidence's page adds."""
        return ""

    def page_elements(self) -> list[Element]:
        """Lay out what follows the answer's charts on the page."""
        return self.elements()

    def featured_arms(self, reference: str) -> list[str]:
        """List the only arms that the viewer is to have, or none to let the page choose.

        The viewer opens on the second arm.
        """
        return []

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        """Recompute the answer's claims from the episodes, and yield each beside its stated value."""
        return iter(())

    def changed_files(self, evidence: Evidence) -> Iterable[str]:
        """Say what is amiss with any files that the experiment wrote and that the answer does not rest on."""
        return ()

    def exit_code(self) -> int:
        if self["undecided_episodes"]:
            return UNDECIDED_EPISODES
        return 0

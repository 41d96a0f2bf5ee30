"""What every command's answer can do. Each command's own class is in its package, under `commands/`."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from datetime import date
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, cast

from typing_extensions import TypeVar

from situated.analysis.conditions import StatedConditions
from situated.analysis.summary import Summary
from situated.core.errors import UNDECIDED_EPISODES
from situated.core.privacy import Privacy
from situated.core.records import Record, from_json
from situated.evidence.beside import Question
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.charts.drawing import Chart, as_objects
from situated.reporting.elements import Box, Element, Heading, Paragraph, conditions_table, stated_conditions
from situated.reporting.html import as_html
from situated.reporting.page.shell import page_of, with_care
from situated.reporting.terminal import as_text

Claims = Iterator[tuple[str, Any, Any]]
"""A key of a stored answer, what it says, and what the episodes say."""


F = TypeVar("F", bound=Record, default=Any, covariant=True)


class Answer(dict[str, Any], Generic[F]):
    """A dict with its command's JSON, which prints as that command does.

    The dict is for users. The package's own code reads `findings`, which holds the same as a typed record.
    """

    findings_type: ClassVar[type[Record]]
    changes = Changes()

    @classmethod
    def from_findings(cls, findings: Record) -> Self:
        """Make the answer of a command that has just found these."""
        answer = cls(findings.to_json())
        vars(answer)["findings"] = findings
        return answer

    @cached_property
    def findings(self) -> F:
        """What it says. An answer that was made from JSON, as a stored one is, reads them from that."""
        return cast(F, from_json(self.findings_type, self))

    @property
    def stated(self) -> StatedConditions:
        """The conditions with which it closes, if it has such. They have the same keys in every answer's JSON."""
        return StatedConditions(conditions=self["conditions"], does_not_establish=self["does_not_establish"])

    def with_keys(self, keys: Mapping[str, Any]) -> Self:
        """Give a copy in which some of the JSON is replaced."""
        changed = copy(self)
        changed.update(keys)
        vars(changed).pop("findings", None)
        return changed

    def about(self, changes: Changes) -> Self:
        self.changes = changes
        return self

    def heading(self) -> str | None:
        return None

    def headline(self) -> list[Element]:
        """The verdict and the main findings. The terminal and the page both open with these."""
        return []

    def elements(self, everything: bool = False) -> list[Element]:
        """What follows the headline."""
        raise NotImplementedError

    def exit_code(self) -> int:
        return 0

    def report(self, everything: bool = False) -> list[Element]:
        return [
            Heading(heading) if (heading := self.heading()) else None,
            *self.headline(),
            *self.elements(everything),
            stated_conditions(self.stated) if "conditions" in self else None,
        ]

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        return as_html(self.report(), self.changes)


class Charted(Answer[F]):
    """An answer with figures, and a page."""

    def charts(self) -> Iterable[Chart]:
        return ()

    def caveat(self) -> str:
        """What a figure needs to be understood away from its page."""
        return f"Success rule {self.stated.success_rule}."

    @property
    def figures(self) -> dict[str, Any]:
        return as_objects(self.charts())

    def sections(self) -> list[tuple[str, list[Element]]]:
        return [
            ("The answer", [*self.headline(), with_care(self["warnings"])]),
            ("In detail", [Box("figures", list(self.charts())), *self.elements()]),
            ("Conditions", [conditions_table(self.stated), Paragraph(self.stated.does_not_establish)]),
        ]

    def size(self) -> str | None:
        """What it rests on, in words, if the page's evidence does not say."""
        return None

    def page(self, privacy: Privacy | None = None) -> str:
        """For an answer that has no evidence of its own. The `privacy` is that of any study that it was found from."""
        public = self.with_keys((privacy or Privacy()).hide_in_answer(dict(self)))
        title, today = public.heading() or "", date.today().isoformat()
        return page_of(title, public.size(), today, public.sections(), public.changes, public.caveat())


class StoredAnswer(Charted[F]):
    """The answer of an experiment, which is kept in the ledger of its evidence."""

    question: ClassVar[Question]
    title: ClassVar[str]
    """Of its section on the page."""
    shows_episodes: ClassVar[bool] = True
    """Whether the page goes on to the outcomes of the episodes."""
    shows_outcomes: ClassVar[bool] = True
    """Whether that includes each arm's, or only the viewer."""

    def of(self, evidence: Evidence, sides: Mapping[str, Evidence]) -> Self:
        """With words for the arms that it names. `sides` holds the evidence of its side folders."""
        return self.about(Changes.of(evidence))

    def caveat(self) -> str:
        """Its page adds the success rule."""
        return ""

    def page_elements(self) -> list[Element]:
        """What follows its charts on the page."""
        return self.elements()

    def featured_arms(self, reference: str) -> list[str]:
        """The only arms that the viewer is to have, if it has such."""
        return []

    def claims(self, evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]) -> Claims:
        """What `verify` works out again."""
        return iter(())

    def changed_files(self, evidence: Evidence) -> Iterable[str]:
        """What is amiss with files that it wrote and does not rest on."""
        return ()

    def exit_code(self) -> int:
        return UNDECIDED_EPISODES if self["undecided_episodes"] else 0

"""The report on which arms are the same under each lens."""

from collections.abc import Sequence

from situated.analysis.lenses import LENSES
from situated.commands.compare.findings import ClassFindings
from situated.core.errors import format_list
from situated.core.text import format_count
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.changes import Changes
from situated.reporting.elements import Element, Heading, Lead, Paragraph, Table, tabulate_pairs

_HEADLINE_LENSES = ("aggregate", "physical", "tokens")
_MOST_CLASSES_LISTED = 12
_MOST_MEMBERS_LISTED = 6
_ROOM_FOR_MEMBERS = 400
"""If the first names of the listed classes have more characters than this, only the classes' sizes are given."""


def summarise_lens(lens: str) -> str | None:
    """Give the first clause of what a lens means, or None unless it is one of the `LENSES`."""
    if lens not in LENSES:
        return None
    return LENSES[lens].partition(",")[0]


def summarise_classes(findings: ClassFindings) -> Element:
    """Say how many classes the arms form under the main lenses."""
    arms = sum(len(members) for members in findings.classes["aggregate"])
    lines: list[Element] = [
        Lead(f"Which of the {format_count(arms, 'setup')} are the same depends on what is compared.")
    ]
    for lens, classes in findings.classes.items():
        if lens in _HEADLINE_LENSES:
            lines.append(Paragraph(f"They form {_count_classes(lens, classes)}."))
    return lines


def lay_out_classes(findings: ClassFindings, changes: Changes, everything: bool) -> list[Element]:
    """List each lens's classes, and then what the arms change. Without `everything`, long lists are cut short."""
    elements = [_list_classes(lens, classes, everything) for lens, classes in findings.classes.items()]
    # A name with "=" spells out what its arm changes.
    arms = [arm for arm in changes.arms if changes(arm) and "=" not in arm]
    if arms and (everything or len(arms) <= MOST_ARMS_LISTED):
        elements.append(Table(["arm", "what it changes"], [[arm, changes(arm)] for arm in arms], left=2))
    return elements


def _count_classes(lens: str, classes: Sequence[list[str]]) -> str:
    """Count a lens's classes, as in "3 groups with the same number of successes"."""
    words = format_count(len(classes), "group")
    if meaning := summarise_lens(lens):
        words += f" with {meaning}"
    return words


def _list_classes(lens: str, classes: Sequence[list[str]], everything: bool) -> Element:
    title = f"{lens}: {_count_classes(lens, classes)}"
    largest_first = sorted(classes, key=len, reverse=True)
    if everything:
        return [Heading(title), _number_classes(classes, most_members=len(largest_first[0]))]

    listed = largest_first[:_MOST_CLASSES_LISTED]
    has_long_names = sum(len(members[0]) for members in listed) > _ROOM_FOR_MEMBERS
    if has_long_names or len(listed) < len(classes) or len(listed[0]) > _MOST_MEMBERS_LISTED:
        title += " (--all lists every arm)"
    if has_long_names:
        sizes = format_list((f"{len(members):,}" for members in largest_first), _MOST_CLASSES_LISTED, "; ")
        return [Heading(title), Paragraph(f"arms in each: {sizes}")]
    return [Heading(title), _number_classes(listed, _MOST_MEMBERS_LISTED)]


def _number_classes(classes: Sequence[list[str]], most_members: int) -> Element:
    return tabulate_pairs({f"{place}.": format_list(members, most_members) for place, members in enumerate(classes, 1)})

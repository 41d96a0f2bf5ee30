"""How several controllers rank on each arm, and where their order reverses."""

from collections.abc import Sequence
from itertools import pairwise

from situated.analysis.overview import RunOverview
from situated.analysis.ranking import Placing, Reversal
from situated.core.text import format_count
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.changes import Changes
from situated.reporting.elements import ArmName, Element, Heading, Note, Paragraph, Spans, Table
from situated.reporting.numbers import format_percent


def ranking_section(overview: RunOverview, changes: Changes, *, every_arm: bool) -> Element:
    """Lay out the rankings and their reversals, or give None if there are no rankings.

    Without `every_arm`, the rankings themselves are left out where there are too many arms to list.
    """
    if not overview.rankings:
        return None
    section: list[Element] = []
    if every_arm or len(overview.rankings) <= MOST_ARMS_LISTED:
        rows: list[list[str | Element]] = [
            [ArmName(ranking.arm), _format_ranking(ranking.ranking)] for ranking in overview.rankings
        ]
        section.append(Table(["arm", "ranking by autonomous success"], rows, left=2))
        section.append(Note("> is a lead that the data support, and ~ is not."))
    if overview.reversals:
        section += [describe_reversal(reversal, changes) for reversal in overview.reversals]
    else:
        section.append(Paragraph("The data support no reversal between two controllers."))
    return section


def describe_reversal(reversal: Reversal, changes: Changes) -> Element:
    """Say where each of two controllers beats the other."""
    first, second = reversal.controllers
    where_it_wins = _describe_arms(reversal.first_wins, changes)
    where_it_loses = _describe_arms(reversal.second_wins, changes)
    words = f"{first} beats {second} {where_it_wins}, and loses to it {where_it_loses}."
    return Spans([Heading("The ranking reverses: "), Paragraph(words)])


def _describe_arms(arms: Sequence[str], changes: Changes) -> str:
    """Describe the first arm and count the rest, as in "with 20 ms of sensor delay and in 2 other setups"."""
    opening = changes.open_sentence(arms[0])
    words = opening[0].lower() + opening[1:]
    if len(arms) > 1:
        words += f" and in {format_count(len(arms) - 1, 'other setup')}"
    return words


def _format_ranking(ranking: Sequence[Placing]) -> str:
    """Write the controllers from best to worst, as in "a 100% > b 60.0% ~ c 55.0%"."""
    words = _format_placing(ranking[0])
    for upper, lower in pairwise(ranking):
        sign = ">" if lower.controller in upper.beats else "~"
        words += f" {sign} {_format_placing(lower)}"
    return words


def _format_placing(placing: Placing) -> str:
    return f"{placing.controller} {format_percent(placing.autonomous_rate)}"

"""Which of an old scan's episodes along a line a gate runs again, or pairs its own with."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from situated.analysis.scans.edges import Attempt, Edge, Probe, Value, from_stretches
from situated.analysis.scans.keeping import OldMargin
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.pairs import OldOutcomes, PairedLook
from situated.search.standard import Effort

_DEAR_GLANCE = 5
_CHEAP_GLANCE = 200
"""A glance runs again only the first seeds of a look, and at most this many."""

Kinship = Literal["same", "same-but-for-rounding", "changed"]
"""How the new controller's keys, code and files stand to the old one's. Some code rounds differently in each batch."""


class OldLine(NamedTuple):
    """One fault in an old scan."""

    margin: OldMargin
    probes: list[PairedLook]
    """The looks that are fit to be paired. An attempt is not, since its outcomes decided where it stopped."""
    replays: list[list[PairedLook]]
    """What must be repeated, round by round, to show that nothing has changed. It is empty if nothing would."""


def recall_outcomes(outcomes: Outcomes, kinship: Kinship) -> OldOutcomes:
    """Keep what a gate needs of some old outcomes. True states that rounding may change are left out."""
    return OldOutcomes.of(outcomes, keeps_traces=kinship != "same-but-for-rounding")


def recall_line(
    margin: OldMargin, edge: Edge, read: Callable[[Value, list[int]], Outcomes], kinship: Kinship, effort: Effort
) -> OldLine:
    """Gather what a gate needs of one fault.

    A controller whose code is the same must repeat a glance at each edge and at the far end. One whose code has changed
    must repeat every episode, since the change may show only in a few.

    Args:
        margin: What the old scan showed.
        edge: All that it tried.
        read: Gives its outcomes at a value, on some seeds.
        kinship: How the new controller stands to the old one.
        effort: What the new one's episodes may cost.
    """

    def recall(looks: Sequence[Probe | Attempt], most_seeds: int | None = None) -> list[PairedLook]:
        paired = []
        for look in looks:
            outcomes = read(look.value, from_stretches(look.on or [])[:most_seeds])
            paired.append(PairedLook(value=look.value, old_value=look.value, old=recall_outcomes(outcomes, kinship)))
        return paired

    probes = recall(edge.probes)
    attempts = [*edge.confirmation.passes, *edge.confirmation.failures]
    replays = [recall([*attempts, *edge.probes[-1:]], _CHEAP_GLANCE if effort.is_cheap else _DEAR_GLANCE)]
    if kinship != "same":
        replays.append([*probes, *recall(attempts)])
        if margin.last_pass is None and margin.first_fail is None:
            replays = []  # It had only a few episodes, and a proof of a fault that never failed is easy.

    # Beyond a band of failures a higher level is easier, so a nearer one would be no allowance.
    reach = min(map(margin.distance, edge.islands), default=float("inf"))
    return OldLine(margin, [look for look in probes if margin.distance(look.value) < reach], replays)

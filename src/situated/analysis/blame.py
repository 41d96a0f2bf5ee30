"""Sharing an arm's loss of success among its changes, from runs of sets of those changes on the same seeds.

An open episode is one that ended in error or was not scored, and so may or may not have been a success.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from situated.analysis.episodes import gather_episodes
from situated.analysis.sampling import sampling_of
from situated.analysis.sides import Side, basis_of
from situated.analysis.stats.shapley import NOTHING, Design, InteractionKind, Outcomes, Subset
from situated.analysis.stats.terms import TAIL_95, Basis, Interval
from situated.analysis.summary import Summary
from situated.core.component import Table
from situated.core.records import Record
from situated.evidence.reader import Evidence

RATE_DIGITS = 12
"""A sum of rates is rounded to this many decimals, since the rest is the rounding of its terms."""
_MOST_PLAY = 0.05
"""No shares are given if open episodes could move a change's part by more than this share of the whole loss."""


@dataclass(frozen=True, kw_only=True)
class ChangeShare(Record):
    """One change's part of the loss. A loss is a fall in the success rate, so a change that helps has one below 0."""

    change: str
    edits: Table
    """The new values that make it up, by dotted path."""
    alone: float
    """What it loses without the other changes."""
    shapley: float
    """What it adds to the loss, on average over the orders in which the changes can be made."""
    interval: Interval | None
    """For `shapley`: 95% if seeds or orders are sampled, and otherwise the range that open episodes leave."""
    share: float | None
    """`shapley` as a fraction of the whole loss. None unless the data show a loss to share out."""


@dataclass(frozen=True, kw_only=True)
class PairInteraction(Record):
    """How two changes act together."""

    changes: list[str]
    together: float
    """What they lose together."""
    interaction: float
    """How much more that is than the sum of what each loses alone."""
    interval: Interval | None
    """For the interaction. The intervals of all pairs hold together."""
    kind: InteractionKind | None
    """None where the data support no interaction."""


class ChangeSets:
    """The sets of some changes that are run, each as an arm.

    Args:
        names: The changes' names, in the order of their numbers.
        orders: How many orders to sample, if there are too many changes to run every set.
        reference: The name of the arm that has no change.

    Attributes:
        arms: The name of each set's arm, smallest set first.
    """

    def __init__(self, names: Sequence[str], orders: int, reference: str) -> None:
        self.names = names
        self.design = Design(len(names), orders)
        self._reference = reference
        self.arms = {subset: self.name_arm(subset) for subset in self.design.subsets}

    def list_names(self, subset: Subset) -> list[str]:
        return [self.names[number] for number in sorted(subset)]

    def name_arm(self, subset: Subset) -> str:
        if not subset:
            return self._reference
        return " + ".join(self.list_names(subset))


def gather_outcomes(sets: ChangeSets, evidence: Evidence, *, assisted: bool) -> Outcomes:
    """Read how each set's episodes went. With `assisted`, a success after an intervention counts."""
    controller = evidence.controllers[0]
    measure = "succeeded" if assisted else "autonomous"
    won, is_open = gather_episodes(evidence, [(controller, arm) for arm in sets.arms.values()], measure, "is_open")
    sampling = sampling_of(evidence, controller, sets.arms[NOTHING])
    return Outcomes(
        won=dict(zip(sets.arms, won, strict=True)),
        is_open=dict(zip(sets.arms, is_open, strict=True)),
        units=sampling.units(),
        growth=sampling.growth,
    )


def find_basis(sets: ChangeSets, evidence: Evidence, summary: Summary) -> Basis:
    """Say what a comparison of all the sets rests on."""
    controller = evidence.controllers[0]
    return basis_of(*(Side(evidence, summary, controller, arm) for arm in sets.arms.values()))


def success_rate(outcomes: Outcomes, subset: Subset) -> float:
    """Give the share of a set's episodes that succeeded."""
    return float(outcomes.won[subset].mean())


def share_loss(sets: ChangeSets, edits: Mapping[str, Table], outcomes: Outcomes, basis: Basis) -> list[ChangeShare]:
    """Share out what all the changes lose together. `edits` has each change's edits, by its name."""
    design = sets.design
    is_sampled = basis == "sampled"
    tail = TAIL_95 if is_sampled else None
    loss = outcomes.mean_loss(design.everything)
    parts = [design.shapley(number, outcomes, sampled=is_sampled) for number in range(design.count)]
    is_shared = (
        basis != "repeated"
        and outcomes.shows_loss(NOTHING, design.everything, tail)
        and all(part.play <= _MOST_PLAY * loss for part in parts)
    )
    shares = []
    for number, (name, part) in enumerate(zip(sets.names, parts, strict=True)):
        share = part.value / loss if is_shared else None
        shares.append(
            ChangeShare(
                change=name,
                edits=edits[name],
                alone=outcomes.mean_loss(frozenset([number])),
                shapley=part.value,
                interval=part.interval,
                share=share,
            )
        )
    return shares


def measure_interactions(sets: ChangeSets, outcomes: Outcomes, basis: Basis) -> list[PairInteraction]:
    """Measure how each pair of the changes acts together."""
    return [
        PairInteraction(
            changes=[sets.names[number] for number in pair.changes],
            together=pair.together,
            interaction=pair.excess,
            interval=pair.interval,
            kind=pair.kind,
        )
        for pair in sets.design.interactions(outcomes, basis)
    ]


def loss_beyond_pairs(loss: float, shares: Sequence[ChangeShare], pairs: Sequence[PairInteraction]) -> float:
    """Give the part of the whole loss that single changes and the interactions of pairs do not predict."""
    of_singles = sum(share.alone for share in shares)
    of_pairs = sum(pair.interaction for pair in pairs)
    return round(loss - of_singles - of_pairs, RATE_DIGITS) + 0.0  # Adding zero turns -0.0 into 0.0.


def shapley_from_rates(design: Design, change: int, rate_of: Callable[[Subset], float]) -> float:
    """Work out a change's Shapley value from the sets' success rates alone, as a check on a stored one."""
    weighted_sets: list[tuple[Subset, float]] = []
    if design.orders:
        for order in design.orders:
            before = frozenset(order[: order.index(change)])
            weighted_sets.append((before, 1 / len(design.orders)))
    else:
        for before in design.subsets:
            if change not in before:
                weighted_sets.append((before, 1 / (design.count * math.comb(design.count - 1, len(before)))))
    return sum(weight * (rate_of(before) - rate_of(before | {change})) for before, weight in weighted_sets)

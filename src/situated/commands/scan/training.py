"""The ranges of a service in the units that mjlab and Isaac Lab take, as records and as tables.

`trainers.py` works them out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from situated.core.records import Record
from situated.reporting.elements import Element, Heading, Note, Table

_NO_SETTING = "none"


@dataclass(frozen=True, kw_only=True)
class TrainingRange(Record):
    """One drawn range of a service, as a trainer would be told it."""

    path: str
    """The dotted path at which the service draws it."""
    faults: list[str]
    """The faults whose range it is."""
    low: int | float
    high: int | float
    unit: str
    """The unit of both ends. Where neither trainer has a setting, it is the path's own."""
    mjlab: str | None
    """The setting that takes the two ends, or None if there is none."""
    isaac_lab: str | None
    note: str | None
    """How the trainer's setting differs from the fault, as a phrase."""


def _name_range(drawn: TrainingRange) -> str:
    """Name a range by its faults. The two sides of one quantity go by that quantity's name."""
    quantity = drawn.faults[0].rpartition("-")[0]
    if set(drawn.faults) == {f"{quantity}-low", f"{quantity}-high"}:
        return quantity
    return ", ".join(drawn.faults)


def tabulate_training(ranges: Sequence[TrainingRange]) -> Element:
    """Lay out the ranges to train against, or give None if there are none."""
    if not ranges:
        return None
    rows = []
    for drawn in ranges:
        ends = f"{drawn.low:.4g} to {drawn.high:.4g} {drawn.unit}".rstrip()
        if drawn.note:
            ends += f" ({drawn.note})"
        rows.append([_name_range(drawn), ends])
    note = (
        "These are the service ranges as mjlab and Isaac Lab take them. A noise is a uniform one with the same "
        "standard deviation, and a push is the speed that it adds."
    )
    return [Heading("The ranges to train against"), Table(["fault", "range"], rows, left=2), Note(note)]


def tabulate_settings(ranges: Sequence[TrainingRange]) -> Table:
    """Lay out the setting of each trainer that takes each range."""
    rows = [[_name_range(drawn), drawn.mjlab or _NO_SETTING, drawn.isaac_lab or _NO_SETTING] for drawn in ranges]
    return Table(["fault", "in mjlab", "in Isaac Lab"], rows, left=3)

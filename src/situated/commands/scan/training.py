"""The ranges of a service in the units that mjlab and Isaac Lab take, as records and as a table.

`trainers.py` works them out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from situated.core.records import Record
from situated.reporting.elements import Table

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


def tabulate_training(ranges: Sequence[TrainingRange]) -> Table:
    """Lay out the ranges to train against."""
    rows = []
    for drawn in ranges:
        ends = f"{drawn.low:.4g} to {drawn.high:.4g} {drawn.unit}".rstrip()
        if drawn.note:
            ends += f" ({drawn.note})"
        rows.append([", ".join(drawn.faults), ends, drawn.mjlab or _NO_SETTING, drawn.isaac_lab or _NO_SETTING])
    headers = ["fault", "range", "in mjlab", "in Isaac Lab"]
    return Table(headers, rows, left=len(headers))

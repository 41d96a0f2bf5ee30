"""Which arms lie along a path: those of a sweep, or a line through a grid."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from situated.analysis.paths import value_at
from situated.core.fields import is_number
from situated.core.text import format_value
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

_ZERO_IF_ABSENT = (".delay.steps", ".delay.ms", ".noise.std", ".dropout.rate")
"""The endings of the paths at which a stack that lacks the stage has an implied value of 0."""
_LARGEST_ON_AN_AXIS = 1e300

Point = tuple[Any, str]
"""A value at a path, and the arm that has it."""


class Line(NamedTuple):
    """The arms that differ at one path, and each one's value there."""

    path: str
    values: list[Any]
    arms: list[str]

    @property
    def is_numeric(self) -> bool:
        """Whether every value is a number that an axis can hold."""
        return all(is_number(value) and abs(value) < _LARGEST_ON_AN_AXIS for value in self.values)

    @property
    def labels(self) -> list[str]:
        """Each value as text."""
        return [format_value(value, quote=False) for value in self.values]


def make_line(path: str, points: Sequence[Point]) -> Line:
    """Make a line of points, in rising order if their values are all numbers."""
    if all(is_number(value) for value, _ in points):
        points = sorted(points, key=lambda point: point[0])
    return Line(path, [value for value, _ in points], [arm for _, arm in points])


def find_sweep_lines(evidence: Evidence, *, implied: bool = True) -> Iterator[Line]:
    """Give a line for each swept path. It takes in the reference, if that has a number there which the sweep lacks.

    With `implied`, the reference is also taken in with a value that is no number, or with the 0 that goes without
    saying: no delay is a delay of 0.
    """
    points_by_path: dict[str, list[Point]] = {}
    for name, arm in evidence.declared_arms.items():
        if arm["section"] == "sweep":
            for path in arm["changes"]:
                points_by_path.setdefault(path, []).append((value_at(arm, path), name))
    reference = evidence.reference
    for path, points in points_by_path.items():
        reference_value = _reference_value(reference, path, implied=implied)
        if reference_value is not None and reference_value not in [value for value, _ in points]:
            points.insert(0, (reference_value, reference["name"]))
        yield make_line(path, points)


def _reference_value(reference: ArmRecord, path: str, *, implied: bool) -> Any:
    """Give the value at which the reference stands on a sweep, or None if it does not."""
    value = value_at(reference, path)
    if not implied:
        return value if is_number(value) else None
    part, _, _ = path.rpartition(".")
    if part not in reference["stack"] and path.endswith(_ZERO_IF_ABSENT):
        return 0
    return value


def find_grid_lines(evidence: Evidence, among: Sequence[str]) -> Iterator[Line]:
    """Give each line through the grid along which one path varies and the others stay, of the arms `among` these."""
    points_by_line: dict[tuple[str, ...], list[Point]] = {}
    for name in among:
        arm = evidence.declared_arms[name]
        if arm["section"] != "grid":
            continue
        for path, value in arm["changes"].items():
            other_values = (format_value(other) for key, other in arm["changes"].items() if key != path)
            points_by_line.setdefault((path, *other_values), []).append((value, name))
    for (path, *_), points in points_by_line.items():
        yield make_line(path, points)

"""Which arms lie along a path: those of a sweep, or a line through a grid."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from situated.analysis.paths import value_at
from situated.core.component import is_number
from situated.core.text import spell
from situated.evidence.reader import Evidence


class Line(NamedTuple):
    path: str
    values: list[Any]
    arms: list[str]

    @property
    def is_numeric(self) -> bool:
        return all(is_number(value) and abs(value) < 1e300 for value in self.values)

    @property
    def labels(self) -> list[str]:
        return [spell(value, quote=False) for value in self.values]


def in_order(path: str, points: Sequence[tuple[Any, str]]) -> Line:
    if all(is_number(value) for value, _ in points):
        points = sorted(points, key=lambda point: point[0])
    return Line(path, [value for value, _ in points], [arm for _, arm in points])


def sweeps(evidence: Evidence) -> Iterator[Line]:
    """Each takes in the reference, where that has a value of its own. To have no delay is to have one of 0."""
    points: dict[str, list[tuple[Any, str]]] = {}
    for name, arm in evidence.declared_arms.items():
        for path, value in arm["changes"].items() if arm["section"] == "sweep" else ():
            points.setdefault(path, []).append((value, name))
    reference = evidence.reference
    for path, found in points.items():
        own, part = value_at(reference, path), path.rpartition(".")[0]
        if part not in reference["stack"] and path.endswith(
            (".delay.steps", ".delay.ms", ".noise.std", ".dropout.rate")
        ):
            own = 0
        is_new = own is not None and own not in [value for value, _ in found]
        yield in_order(path, [(own, reference["name"])] * is_new + found)


def grid_lines(evidence: Evidence, among: Sequence[str]) -> Iterator[Line]:
    points: dict[tuple[str, ...], list[tuple[Any, str]]] = {}
    for name in among:
        changes = evidence.declared_arms[name]["changes"] if evidence.declared_arms[name]["section"] == "grid" else {}
        for path, value in changes.items():
            others = (spell(other) for key, other in changes.items() if key != path)
            points.setdefault((path, *others), []).append((value, name))
    return (in_order(key[0], found) for key, found in points.items())

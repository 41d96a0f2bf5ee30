"""Which arms lie along a path: those of a sweep, or a line through a grid."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from situated.analysis.paths import value_at
from situated.core.component import is_number
from situated.core.text import spell
from situated.evidence.reader import Evidence

_ZERO_IF_ABSENT = (".delay.steps", ".delay.ms", ".noise.std", ".dropout.rate")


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


def sweeps(evidence: Evidence, *, implied: bool = True) -> Iterator[Line]:
    """Each takes in the reference, where that has a value of its own, or an `implied` one: no delay is one of 0."""
    points: dict[str, list[tuple[Any, str]]] = {}
    for name, arm in evidence.declared_arms.items():
        if arm["section"] == "sweep":
            for path in arm["changes"]:
                points.setdefault(path, []).append((value_at(arm, path), name))
    reference = evidence.reference
    for path, found in points.items():
        own, part = value_at(reference, path), path.rpartition(".")[0]
        if implied and part not in reference["stack"] and path.endswith(_ZERO_IF_ABSENT):
            own = 0
        is_new = (is_number(own) or (implied and own is not None)) and own not in [value for value, _ in found]
        yield in_order(path, ([(own, reference["name"])] if is_new else []) + found)


def grid_lines(evidence: Evidence, among: Sequence[str]) -> Iterator[Line]:
    points: dict[tuple[str, ...], list[tuple[Any, str]]] = {}
    for name in among:
        changes = evidence.declared_arms[name]["changes"] if evidence.declared_arms[name]["section"] == "grid" else {}
        for path, value in changes.items():
            others = (spell(other) for key, other in changes.items() if key != path)
            points.setdefault((path, *others), []).append((value, name))
    return (in_order(key[0], found) for key, found in points.items())

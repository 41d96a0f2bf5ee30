"""What was measured, against the margins that a scan or a margin found."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from situated.commands.identify.doubts import is_sound
from situated.commands.margin.answer import Margin
from situated.commands.scan.answer import Scan
from situated.core.errors import InputError
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer

ORDER = ("outside", "unclear", "inside")
_OF_A_CHANNEL = {"delay": "delay_ms", "lag": "lag_ms", "noise": "noise_std", "gain": "gain"}
"""By kind of stage."""


class Way(NamedTuple):
    """One side of a margin."""

    start: float
    end: float
    last_pass: float | None
    first_fail: float | None


class Measured(NamedTuple):
    value: float | None
    interval: list[float] | None
    of: str | None = None
    is_sound: bool = True
    """Whether the fit follows the log well enough to be judged."""


def _ways(answer: StoredAnswer) -> Iterator[tuple[str, Mapping[str, Any], Way]]:
    """Each with its path, and the other keys of its stage."""
    if isinstance(answer, Scan):
        for own in answer["faults"].values():
            yield own["path"], own["with"], Way(own["from"], own["to"], own["last_pass"], own["first_fail"])
    elif isinstance(answer, Margin) and len(answer["axes"]) == 1:
        for way in (answer, *([answer | answer["other_way"]] if "other_way" in answer else [])):
            axis = way["axes"][0]
            yield axis["path"], {}, Way(axis["scanned"][0], axis["scanned"][-1], way["last_pass"], way["first_fail"])


def _verdict(measured: Measured, ways: list[Way]) -> str:
    if (interval := measured.interval) is None or not measured.is_sound:
        return "unclear"
    passing = [end for way in ways if way.last_pass is not None for end in (way.start, way.last_pass)]
    if passing and min(passing) <= interval[0] and interval[1] <= max(passing):
        return "inside"
    is_beyond = (
        interval[0] >= way.first_fail if way.end > way.start else interval[1] <= way.first_fail
        for way in ways
        if way.first_fail is not None
    )
    return "outside" if any(is_beyond) else "unclear"


def _scaled(measured: Measured, factor: float) -> Measured:
    if measured.value is None or measured.interval is None:
        return measured
    return measured._replace(value=factor * measured.value, interval=sorted(factor * end for end in measured.interval))


class Findings:
    def __init__(self, found: Mapping[str, Any], nominal: Mapping[str, float], dt: float | None) -> None:
        """`nominal` are the world's own parameters, and `dt` is the step of the margin's world."""
        self._found, self._nominal, self._dt = found, nominal, dt

    def _fitted(self, path: str) -> list[Measured]:
        """The same number may have been fitted in another unit."""
        (part, _, key), ms = path.rpartition("."), 1000 * (self._dt or 0)
        spellings, own = {path: 1.0}, self._nominal.get(key)
        if ms and key in ("ms", "steps"):
            spellings |= {f"{part}.ms": 1 / ms} if key == "steps" else {f"{part}.steps": ms}
        if own and part.endswith((".set", ".scale")):
            slot = part.partition(".")[0]
            spellings |= {f"{slot}.set.{key}": 1 / own} if part.endswith(".scale") else {f"{slot}.scale.{key}": own}
        fitted, sound = self._found["fitted"], any(is_sound(own["fit"]) for own in self._found["residuals"])
        return [
            _scaled(Measured(fitted[name]["value"], fitted[name]["interval"], None, sound), factor)
            for name, factor in spellings.items()
            if name in fitted
        ][:1]

    def _of_channels(self, path: str, others: Mapping[str, Any], *, is_asked: bool) -> list[Measured]:
        slot, name, key = [*path.split("."), "", ""][:3]
        kind = others.get("kind", name)
        is_measured = (slot, key) == ("sensor", "std") or (slot in ("sensor", "actuator") and key in ("ms", "steps"))
        is_measured |= is_asked and key == "factor"  # a channel's gain is a factor only where it should be 1
        if not is_measured or kind not in _OF_A_CHANNEL or "channels" in others or (key == "steps" and not self._dt):
            return []
        quantity, factor = _OF_A_CHANNEL[kind], 1 / (1000 * (self._dt or 1)) if key == "steps" else 1
        return [
            _scaled(Measured(own[quantity], own["intervals"][quantity], own["state"], is_sound(own["fit"])), factor)
            for own in self._found["channels"]
        ]

    def at(self, path: str, others: Mapping[str, Any], *, is_asked: bool) -> list[Measured]:
        return self._fitted(path) if "fitted" in self._found else self._of_channels(path, others, is_asked=is_asked)


def margins_of(
    found: Mapping[str, Any], nominal: Mapping[str, float], answer: StoredAnswer, evidence: Evidence
) -> dict[str, Any]:
    """By path: the verdict, the margin, and the measurement that comes off worst."""
    findings, paths = Findings(found, nominal, evidence.world.dt), dict[str, tuple[list[Measured], list[Way]]]()
    for path, others, way in _ways(answer):
        if measured := findings.at(path, others, is_asked=isinstance(answer, Margin)):
            paths.setdefault(path, (measured, []))[1].append(way)
    margins = {}
    for path, (measured, ways) in paths.items():
        worst = min(measured, key=lambda own: (ORDER.index(_verdict(own, ways)), -(own.value or 0)))
        margins[path] = {
            "verdict": _verdict(worst, ways),
            **worst._asdict(),
            "besides": [part for part in evidence.reference["stack"] if not path.startswith(f"{part}.")],
            "ways": [way._asdict() for way in ways],
        }
    return margins


def check_comparable(answer: StoredAnswer | None) -> StoredAnswer:
    if answer is None or not list(_ways(answer)):
        raise InputError(
            "it holds no margin. Name the folder of a scan whose reference passed, or of a margin in one path."
        )
    return answer

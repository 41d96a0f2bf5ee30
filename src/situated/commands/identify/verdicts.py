"""What was measured, against the margins that a scan or a margin found."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from situated.commands.identify.doubts import is_sound
from situated.commands.margin.answer import Margin
from situated.commands.scan.answer import Scan
from situated.core.errors import InputError
from situated.evidence.format import encode
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer
from situated.study.changes import Parts

ORDER = ("outside", "unclear", "inside")
_OF_A_CHANNEL = {"delay": "delay_ms", "lag": "lag_ms", "noise": "noise_std", "gain": "gain"}
"""By kind of stage."""
_OF_THE_SYSTEM = ("kind", "id", "num", "den", "a", "b", "parameters", "joints", "servo")
_POOR = "The fit leaves too much of the motion unexplained."
_OTHER_DELAYS = "The two studies declare different delays besides this one. Give both the same."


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
    doubt: str | None = None
    """Why it cannot be judged."""


class Model(NamedTuple):
    """What a log was replayed through, if anything."""

    world: Mapping[str, Any]
    physics: Mapping[str, float]
    stack: Parts
    dt: float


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
    if (interval := measured.interval) is None or measured.doubt:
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


def _delays(stack: Parts, found: Mapping[str, Any], path: str) -> Parts:
    """Those that are neither fitted nor varied."""
    return {
        part: keys
        for part, keys in stack.items()
        if keys.get("kind", part.rpartition(".")[2]) in ("delay", "inference")
        and not any(own.startswith(f"{part}.") for own in (path, *found["fitted"]))
    }


class Findings:
    def __init__(self, found: Mapping[str, Any], model: Model, evidence: Evidence) -> None:
        """The `evidence` is the margin's."""
        self._found, self._model, self._dt, self._stack = found, model, evidence.world.dt, evidence.reference["stack"]

    def _spellings(self, path: str) -> dict[str, float]:
        """Each path by which the same number may have been fitted, with the factor that turns it into this one."""
        (part, _, key), ms = path.rpartition("."), 1000 * (self._dt or 0)
        if ms and key in ("ms", "steps"):
            return {path: 1.0} | ({f"{part}.ms": 1 / ms} if key == "steps" else {f"{part}.steps": ms})
        if not part.endswith((".set", ".scale")):
            return {path: 1.0}
        # The parameter is what is set times what is scaled, and each study may declare its own of the two.
        slot, fitted = part.partition(".")[0], self._found["fitted"]
        nominal = {f"{slot}.set": self._model.physics.get(key, 1.0), f"{slot}.scale": 1.0}
        ours, theirs = (
            {name: stack.get(name, {}).get(key, value) for name, value in nominal.items()}
            for stack in (self._model.stack, self._stack)
        )
        ours |= {name: fitted[f"{name}.{key}"]["value"] or 0.0 for name in nominal if f"{name}.{key}" in fitted}
        other = dict(zip(nominal, reversed(nominal), strict=True))
        base = theirs[other[part]]
        return {f"{name}.{key}": ours[other[name]] / base for name in (part, other[part]) if base}

    def _doubt(self, path: str) -> str | None:
        if not all(is_sound(own["fit"]) for own in self._found["residuals"]):
            return _POOR
        is_time = path.endswith((".ms", ".steps"))
        ours, theirs = (_delays(stack, self._found, path) for stack in (self._model.stack, self._stack))
        return _OTHER_DELAYS if is_time and ours != theirs else None

    def _fitted(self, path: str) -> list[Measured]:
        fitted = self._found["fitted"]
        return [
            _scaled(Measured(fitted[name]["value"], fitted[name]["interval"], None, self._doubt(path)), factor)
            for name, factor in self._spellings(path).items()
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
            _scaled(
                Measured(
                    own[quantity], own["intervals"][quantity], own["state"], None if is_sound(own["fit"]) else _POOR
                ),
                factor,
            )
            for own in self._found["channels"]
        ]

    def at(self, path: str, others: Mapping[str, Any], *, is_asked: bool) -> list[Measured]:
        return self._fitted(path) if "fitted" in self._found else self._of_channels(path, others, is_asked=is_asked)


def margins_of(found: Mapping[str, Any], model: Model, answer: StoredAnswer, evidence: Evidence) -> dict[str, Any]:
    """By path: the verdict, the margin, and the measurement that comes off worst."""
    findings, paths = Findings(found, model, evidence), dict[str, tuple[list[Measured], list[Way]]]()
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


def differences(found: Mapping[str, Any], model: Model, evidence: Evidence) -> list[str]:
    """A warning, if a fit and its margin are of different worlds."""
    ours, theirs = ({key: own.get(key) for key in _OF_THE_SYSTEM} for own in (model.world, evidence.study.world))
    if "fitted" not in found or encode(ours) == encode(theirs):
        return []
    return ["The margin was found in another [world] than the one that was fitted. Check that it is this robot's."]


def check_comparable(answer: StoredAnswer | None) -> StoredAnswer:
    if answer is None or not list(_ways(answer)):
        raise InputError(
            "it holds no margin. Name the folder of a scan whose reference passed, or of a margin in one path."
        )
    return answer

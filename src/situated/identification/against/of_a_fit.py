"""What was fitted to a study's world, in the terms of a margin."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from situated.commands.identify.figures import value_of
from situated.core.errors import format_list
from situated.core.fields import is_number
from situated.evidence.format import encode
from situated.evidence.reader import Evidence
from situated.identification.against.measured import Measured
from situated.identification.against.simulated import kind_of
from situated.identification.by_replay import Fitted
from situated.study.changes import Parts

_OF_THE_SYSTEM = ("kind", "id", "num", "den", *"abcd", "continuous", "kwargs", "joints", "servo")
_FILES_OF_THE_SYSTEM = ("model", "entry")
_NOT_REPLAYED = ("noise", "dropout", "jitter", "stuck", "corrupt", "monitor", "operator")
_SAME_VALUE = 0.02
"""The share by which a fitted value may miss the margin's own, beyond its interval."""
_OTHER_WORLD = "The margin was found in another [world] than the one that was fitted. Give both studies the same."
_OTHER_DELAYS = "The two studies declare different delays besides this one. Give both the same."


class FittedFindings:
    def __init__(self, fitted: Fitted, evidence: Evidence) -> None:
        """The `evidence` is the margin's."""
        self._fitted = {path: finding.estimate for path, finding in fitted.findings.items()}
        self._model = fitted.model
        self._world = evidence.study.world
        self._dt = evidence.world.dt
        self._stack = evidence.reference["stack"]

    def _spellings(self, path: str) -> dict[str, float]:
        """Each path by which the same number may have been fitted, with the factor that turns it into this one."""
        (part, _, key), ms = path.rpartition("."), 1000 * (self._dt or 0)
        if ms and key in ("ms", "steps"):
            return {path: 1.0} | ({f"{part}.ms": 1 / ms} if key == "steps" else {f"{part}.steps": ms})
        if not part.endswith((".set", ".scale")):
            return {path: 1.0}
        # The parameter is what is set times what is scaled, and each study may declare its own of the two.
        slot = part.partition(".")[0]
        nominal = {f"{slot}.set": self._model.physics.get(key, 1.0), f"{slot}.scale": 1.0}
        their_nominal = nominal | {f"{slot}.set": self._their_nominal(key)}
        ours = {name: self._model.stack.get(name, {}).get(key, value) for name, value in nominal.items()}
        theirs = {name: self._stack.get(name, {}).get(key, value) for name, value in their_nominal.items()}
        for name in nominal:
            if f"{name}.{key}" in self._fitted:
                ours[name] = value_of(self._fitted[f"{name}.{key}"]) or 0.0
        other = dict(zip(nominal, reversed(nominal), strict=True))
        base = theirs[other[part]]
        return {f"{name}.{key}": ours[other[name]] / base for name in (part, other[part]) if base}

    def _their_nominal(self, parameter: str) -> Any:
        return self._world.get("parameters", {}).get(parameter, self._model.physics.get(parameter, 1.0))

    def _system(self, world: Mapping[str, Any]) -> Any:
        """What makes it this system. A parameter that was fitted is only where the fit began."""
        fitted = {path.rpartition(".")[2] for path in self._fitted if ".set." in path or ".scale." in path}
        parameters = {name: value for name, value in world.get("parameters", {}).items() if name not in fitted}
        files = [
            PurePath(name).name if isinstance(name := world.get(key), str) else None for key in _FILES_OF_THE_SYSTEM
        ]
        return encode([[world.get(key) for key in _OF_THE_SYSTEM], parameters, files])

    def _declared(self, stack: Parts, path: str) -> dict[str, Any]:
        """By path, what a stack does to a replay, apart from what is fitted or varied."""
        settled = {spelling for known in (path, *self._fitted) for spelling in self._spellings(known)}
        stages = {known.rpartition(".")[0] for known in settled if ".set." not in known and ".scale." not in known}
        return {
            f"{part}.{key}": value
            for part, keys in stack.items()
            if part not in stages and kind_of(part, keys) not in _NOT_REPLAYED
            for key, value in keys.items()
            if f"{part}.{key}" not in settled
        }

    def _delays(self, stack: Parts, path: str) -> Parts:
        """Those that are neither fitted nor varied."""
        return {
            part: keys
            for part, keys in stack.items()
            if kind_of(part, keys) in ("delay", "inference")
            and not any(known.startswith(f"{part}.") for known in (path, *self._fitted))
        }

    def _doubt(self, path: str) -> str | None:
        if self._system(self._model.world) != self._system(self._world):
            return _OTHER_WORLD
        if path.endswith((".ms", ".steps")) and self._delays(self._model.stack, path) != self._delays(
            self._stack, path
        ):
            return _OTHER_DELAYS
        return None

    def _in_their_terms(self, path: str) -> Measured | None:
        for name, factor in self._spellings(path).items():
            if name in self._fitted:
                return Measured(self._fitted[name]).scaled(factor)
        return None

    def _is_simulated(self, path: str) -> bool:
        """Whether the margin's own study has the value that was fitted."""
        part, _, key = path.rpartition(".")
        keys = self._stack.get(part, {})
        if key in ("ms", "steps"):
            key = next((unit for unit in ("ms", "steps") if unit in keys), key)
        neutral = (
            self._their_nominal(key) if part.endswith(".set") else float(part.endswith(".scale") or key == "factor")
        )
        theirs, measured = keys.get(key, neutral), self._in_their_terms(f"{part}.{key}")
        if not (measured and measured.estimate and is_number(theirs)):
            return False
        slack = _SAME_VALUE * abs(theirs)
        low, high = measured.estimate.interval
        return bool(low - slack <= theirs <= high + slack)

    def _unsimulated(self, path: str, judged: Collection[str]) -> Iterator[str]:
        with_a_margin = {spelling for known in judged for spelling in self._spellings(known)}
        yield from (fitted for fitted in self._fitted if fitted not in with_a_margin and not self._is_simulated(fitted))
        ours, theirs = self._declared(self._model.stack, path), self._declared(self._stack, path)
        yield from (name for name, value in ours.items() if theirs.get(name) != value)

    def has(self, path: str, others: Mapping[str, Any]) -> bool:
        return self._in_their_terms(path) is not None

    def at(self, path: str, others: Mapping[str, Any], judged: Collection[str]) -> list[Measured]:
        """`judged` are all of the paths that have a margin and a measurement."""
        measured = self._in_their_terms(path)
        assert measured
        lack = None
        if names := list(self._unsimulated(path, judged)):
            lack = (
                f"The margin was not found with this robot's {format_list(names, 4)}. Use the measured stack in that "
                "study, and find the margin again."
            )
        return [measured._replace(doubt=self._doubt(path), lack=lack)]

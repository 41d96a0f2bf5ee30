"""What a log shows at one path of a margin, and what keeps that from being judged."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from situated.commands.identify.simulated import ALIKE, Response, Simulated, kind_of, ratio
from situated.core.component import is_number
from situated.core.errors import listing
from situated.evidence.format import encode
from situated.evidence.reader import Evidence
from situated.study.changes import Parts

_OF_A_CHANNEL = {"delay": "delay_ms", "lag": "lag_ms", "noise": "noise_std", "gain": "gain"}
"""By kind of stage."""
_OF_THE_SYSTEM = ("kind", "id", "num", "den", *"abcd", "continuous", "kwargs", "joints", "servo")
_FILES_OF_THE_SYSTEM = ("model", "entry")
_NOT_REPLAYED = ("noise", "dropout", "jitter", "stuck", "corrupt", "monitor", "operator")
_SAME_VALUE = 0.02
"""The share by which a fitted value may miss the margin's own, beyond its interval."""
_NO_TIME_MS = 0.5
_OTHER_WORLD = "The margin was found in another [world] than the one that was fitted. Give both studies the same."
_OTHER_DELAYS = "The two studies declare different delays besides this one. Give both the same."
_LACKS = (
    "The log shows {}, where the simulation is known to have {}. Put the difference in the study's stack and find the "
    "margin again, or give the log's study a [world] to fit."
)


class Measured(NamedTuple):
    value: float | None
    interval: list[float] | None
    of: str | None = None
    doubt: str | None = None
    """Why it cannot be judged."""
    judged: list[float] | None = None
    """What is set against the margin, if that is not the interval: it allows for what the simulation has and lacks."""
    lack: str | None = None
    """What else the robot has and the simulation does not, so that it cannot be called inside."""


class Model(NamedTuple):
    """What a log was replayed through, if anything."""

    world: Mapping[str, Any]
    physics: Mapping[str, float]
    stack: Parts
    dt: float


def _scaled(measured: Measured, factor: float) -> Measured:
    if measured.value is None or measured.interval is None:
        return measured
    return measured._replace(
        value=factor * measured.value,
        interval=sorted(factor * end for end in measured.interval),
        judged=measured.judged and sorted(factor * end for end in measured.judged),
    )


class FittedFindings:
    """Those of a fit to a study's world."""

    def __init__(self, fitted: Mapping[str, Any], model: Model, evidence: Evidence) -> None:
        """The `evidence` is the margin's."""
        self._fitted, self._model, self._world = fitted, model, evidence.study.world
        self._dt, self._stack = evidence.world.dt, evidence.reference["stack"]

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
                ours[name] = self._fitted[f"{name}.{key}"]["value"] or 0.0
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
                return _scaled(Measured(self._fitted[name]["value"], self._fitted[name]["interval"]), factor)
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
        if not (measured and measured.interval and is_number(theirs)):
            return False
        slack = _SAME_VALUE * abs(theirs)
        return bool(measured.interval[0] - slack <= theirs <= measured.interval[1] + slack)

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
                f"The margin was not found with this robot's {listing(names, 4)}. Use the measured stack in that "
                "study, and find the margin again."
            )
        return [measured._replace(doubt=self._doubt(path), lack=lack)]


class ChannelFindings:
    """Those of each channel's own delay, lag, gain and noise."""

    def __init__(self, channels: list[dict[str, Any]], evidence: Evidence, *, is_asked: bool) -> None:
        """The `evidence` is the margin's. It `is_asked` if the user named its path."""
        self._channels, self._dt, self._is_asked = channels, evidence.world.dt, is_asked
        self._simulated = Simulated(evidence.study.world, evidence.reference["stack"], self._dt, len(channels))

    @staticmethod
    def _kind(path: str, others: Mapping[str, Any]) -> str:
        return kind_of(path.rpartition(".")[0], others)

    def has(self, path: str, others: Mapping[str, Any]) -> bool:
        slot, key = path.partition(".")[0], path.rpartition(".")[2]
        is_time = key == "ms" or (key == "steps" and bool(self._dt))
        is_measured = (slot, key) == ("sensor", "std") or (slot in ("sensor", "actuator") and is_time)
        is_measured |= self._is_asked and key == "factor"  # a channel's gain is a factor only where it should be 1
        return is_measured and self._kind(path, others) in _OF_A_CHANNEL and "channels" not in others

    def _lack(self, channel: Mapping[str, Any], kind: str, simulated: Response, *, is_delay_judged: bool) -> str | None:
        intervals = channel["intervals"]
        if None in (intervals["delay_ms"], intervals["lag_ms"], intervals["gain"]):
            return f"The log does not tell the whole response: {channel['cannot_tell']}."
        if kind != "gain" and ratio(channel["gain"], simulated.gain) > ALIKE:
            return _LACKS.format(f"a gain of {channel['gain']:.3g}", f"{simulated.gain:.3g}")
        if is_delay_judged:  # whose verdict counts the lag too
            return None
        for quantity, has in (("delay", simulated.delay_ms), ("lag", simulated.lag_ms)):
            if kind != quantity and intervals[f"{quantity}_ms"][0] > ALIKE * has + _NO_TIME_MS:
                return _LACKS.format(f"a {quantity} of {channel[f'{quantity}_ms']:.3g} ms", f"{has:.3g} ms")
        return None

    @staticmethod
    def _as_a_delay(channel: Mapping[str, Any], simulated: Response) -> list[float]:
        """From the delay alone to the longest that could do the same harm as the whole response.

        A lag turns the phase by less than a delay of its length. A margin shrinks about as the loop gets quicker.
        """
        low, high = channel["intervals"]["delay_ms"]
        if channel["lag_ms"] is not None and channel["gain"] is not None:
            high += max(0.0, channel["intervals"]["lag_ms"][1] - simulated.lag_ms)
            high *= min(ALIKE, ratio(channel["gain"], simulated.gain))
            if channel["lag_ms"] < simulated.lag_ms:
                high *= min(ALIKE, ratio(channel["lag_ms"], simulated.lag_ms))
        return [max(0.0, end - simulated.delay_ms) for end in (low, high)]

    def _of_one(self, place: int, path: str, kind: str, *, is_delay_judged: bool) -> Measured:
        channel, quantity = self._channels[place], _OF_A_CHANNEL[kind]
        interval = channel["intervals"][quantity]
        if interval is None:
            return Measured(None, None, channel["state"])
        simulated = self._simulated.counterpart(place, channel["intervals"]["lag_ms"], channel["gain"], path)
        judged = None
        if kind == "delay":
            judged = self._as_a_delay(channel, simulated)
        elif kind == "lag":  # a world that is not known may have any part of it already
            low, high = (max(0.0, end - simulated.lag_ms) for end in interval)
            judged = [low if self._simulated.knows_its_plant else 0.0, high]
        elif kind == "gain":
            judged = sorted(end / simulated.gain for end in interval)
        lack = self._lack(channel, kind, simulated, is_delay_judged=is_delay_judged)
        return Measured(channel[quantity], interval, channel["state"], judged=judged, lack=lack)

    def at(self, path: str, others: Mapping[str, Any], judged: Mapping[str, Mapping[str, Any]]) -> list[Measured]:
        """`judged` has the other keys of each path that has a margin and a measurement."""
        is_delay_judged = any(self._kind(*margin) == "delay" for margin in judged.items())
        factor = 1 / (1000 * (self._dt or 1)) if path.endswith(".steps") else 1
        return [
            _scaled(self._of_one(place, path, self._kind(path, others), is_delay_judged=is_delay_judged), factor)
            for place in range(len(self._channels))
        ]

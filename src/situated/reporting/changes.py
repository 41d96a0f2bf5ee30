"""What an arm changes, in a reader's words and in physical units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from string import Formatter
from typing import Any, Self

from situated.analysis.stacks import KEYS_OF_EVERY_STAGE, has_own_world, is_idle
from situated.core.component import is_number
from situated.core.text import brief, counted, spell
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

Table = Mapping[str, Any]

_PHRASES = {
    "delay": ("{ms:ms} of {slot} delay", "{steps:time} of {slot} delay"),
    "inference": ("{ms:ms} of inference latency", "{steps:time} of inference latency"),
    "noise": ("{slot} noise of {std}{unit}",),
    "dropout": ("{rate:share} of {values} lost in bursts of {burst} steps", "{rate:share} of {values} lost"),
    "corrupt": ("{rate:share} of {values} corrupted",),
    "gain": ("{a_slot} gain of {factor}",),
    "bias": ("{a_slot} bias of {offset}{unit}",),
    "drift": ("{a_slot} drift of {rate}{unit} a step",),
    "deadband": ("{a_slot} deadband of {width}{unit}",),
    "backlash": ("{slot} backlash of {width}{unit}",),
    "slew": ("{a_slot} slew limit of {per_second} a second",),
    "lag": ("{a_slot} lag of {ms:ms}", "{a_slot} lag that keeps {keep:share} of its last value"),
    "limit": ("{values} held between {min} and {max}", "{values} of at least {min}", "{values} of at most {max}"),
    "quantise": ("{values} rounded to multiples of {size}{unit}",),
    "rate": ("{values} updated only every {every:time}",),
    "stuck": ("a stuck {slot}",),
    "recode": ("{values} relabelled {map:map}",),
    "remap": ("{values} reordered as {order}", "{values} mixed by the matrix {matrix}"),
    "python": ("{values} passed through {entry}",),
    "brightness": ("{factor} times the camera's brightness",),
    "blur": ("a camera blur of {sigma} pixels",),
    "shift": ("the image shifted by {pixels} pixels",),
    "occlude": ("{share:share} of the image hidden",),
    "push": ("a push of {force:N}", "a twist of {torque:N m}", "a jolt of {size}"),
    "barrier": ("a barrier between the cells {between}",),
    "monitor": ("an alarm threshold of {threshold}", "a monitor"),
    "neutral": ("an operator who replaces the command on an alarm",),
    "takeover": ("a fallback controller that takes over on an alarm",),
    "none": ("nobody to answer an alarm",),
    "watch": ("alarms that are only recorded",),
}
"""By kind. The first whose keys the stage has is used."""
_VALUES = {"sensor": "readings", "actuator": "commands", "goal": "goals", "body": "movements"}
_UNITS = {"joint_pos": " rad", "joint_vel": " rad/s", "base_ang_vel": " rad/s", "base_lin_vel": " m/s"}
_SET = {
    "payload": "a payload of {} kg",
    "slope": "a slope of {} degrees",
    **{f"com_{axis}": f"the centre of mass moved {{}} m along {axis}" for axis in "xyz"},
}
_MOST_PHRASES = 4


def together(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _plain(value: Any) -> str:
    if is_number(value):
        return f"{value:.6g}"
    if isinstance(value, Mapping) and "$object" in value:
        return str(value["$object"])
    if isinstance(value, list) and not any(isinstance(item, list) for item in value):
        return brief(f"[{', '.join(map(_plain, value))}]", 40)
    return brief(spell(value, quote=False), 40)


def duration(steps: Any, dt: float | None) -> str:
    if isinstance(steps, Mapping) and "uniform" in steps:
        return "a random time between {} and {}".format(*(duration(end, dt) for end in steps["uniform"]))
    if isinstance(steps, str):
        return steps
    if not dt or not is_number(steps):
        return f"{_plain(steps)} step{'' if steps == 1 else 's'}"
    return f"{steps * dt:.6g} s" if steps * dt >= 1 else f"{1000 * steps * dt:.6g} ms"


def _does_nothing(part: str, stage: Table | None) -> bool:
    if stage is None or "." not in part:
        return False
    kind = stage.get("kind", part.partition(".")[2])
    return all(str(old) == str(new) for old, new in stage["map"].items()) if kind == "recode" else is_idle(kind, stage)


class _Phrase(Formatter):
    def __init__(self, dt: float | None) -> None:
        self._dt = dt

    def format_field(self, value: Any, unit: str) -> str:
        if unit == "time":
            return duration(value, self._dt)
        if unit == "map" and isinstance(value, Mapping):
            moved = [f"{old} to {new}" for old, new in value.items() if str(old) != str(new)]
            return f"from {brief(together(moved), 80)}" if moved else "as themselves"
        if unit == "share" and is_number(value):
            return f"{100 * value:.6g}%"
        if unit in ("N", "N m") and isinstance(value, list) and sum(map(bool, value)) == 1:
            force = next(filter(None, value))
            return f"{_plain(force)} {unit} along {'xyz'[value.index(force)]}"
        return value if isinstance(value, str) else _plain(value) + (f" {unit}" if unit in ("ms", "N", "N m") else "")

    def of(self, kind: str, keys: Table) -> tuple[str, set[str]]:
        """The phrase, and the keys that it tells of."""
        for phrase in _PHRASES.get(kind, ()):
            if (told := {name for _, name, _, _ in self.parse(phrase) if name}) <= keys.keys():
                return self.format(phrase, **keys), told
        return f"{keys['slot']} {kind}", set()


@dataclass(frozen=True)
class Changes:
    """Puts the arms of some evidence into words."""

    arms: Mapping[str, ArmRecord] = field(default_factory=dict)
    dt: float | None = None
    _known: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        return cls(evidence.declared_arms, evidence.world.dt)

    def __call__(self, arm: str) -> str:
        """Nothing for the reference, or for an arm of a log."""
        if arm in self.arms and arm not in self._known:
            own = self.arms[arm]
            clock = Changes() if has_own_world(own) else self
            self._known[arm] = clock.made(own["changes"], own["stack"], in_full="=" in arm)
        return self._known.get(arm, "")

    def made(self, edits: Table, stack: Table, *, in_full: bool = False) -> str:
        """`stack` is what the edits lead to. A stage's lesser keys are told `in_full`, or if only they changed."""
        keys: dict[str, list[str]] = {}
        for path, value in edits.items():
            part, _, key = path.rpartition(".")
            if path in stack or part not in stack:
                keys.setdefault(path, []).extend(value if isinstance(value, Mapping) else ())
            else:
                keys.setdefault(part, []).append(key)
        if len(keys) > 2:  # among many, as on a sampled arm, those that do nothing would hide the others
            keys = {part: own for part, own in keys.items() if not _does_nothing(part, stack.get(part))} or keys
        phrases = [phrase for part, own in keys.items() for phrase in self._part(part, stack, own, in_full)]
        rest = [counted(len(phrases) - _MOST_PHRASES, "more change")] if phrases[_MOST_PHRASES + 1 :] else []
        return " plus ".join([*phrases[: _MOST_PHRASES if rest else None], *rest])

    def condition(self, arm: str) -> str:
        """How a sentence about it begins. A name that only spells out its values is left out."""
        if not (words := self(arm)):
            return f'In "{brief(arm)}"'
        return f"With {words}" + (f' ("{brief(arm)}")' if "=" not in arm else "")

    def _part(self, part: str, stack: Table, changed: list[str], in_full: bool) -> Iterator[str]:
        (slot, _, name), stage = part.partition("."), stack.get(part)
        if stage is None:
            yield f"no {slot} {name}".strip()
            return
        kind = "monitor" if part == "monitor" else stage.get("kind", name or "neutral")
        if kind in ("set", "scale", "kwargs"):
            named = [key for key in stage if key not in KEYS_OF_EVERY_STAGE]
            for key in [key for key in named if key in changed] or named:
                form = (
                    f"{{}} times the {key if key[2:] else f'parameter {key}'}"
                    if kind == "scale"
                    else _SET.get(key, f"{key} set to {{}}")
                )
                yield form.replace("{}", _plain(stage[key]), 1) + self._when(stage)
            return
        picked = stage.get("channels", [])
        channels = list(map(str, picked if isinstance(picked, list) else [] if picked is None else [picked]))
        units = {_UNITS.get(channel.partition(".")[0], "") for channel in channels}
        is_second_delay = kind == "delay" != name and f"{slot}.delay" in stack and not stage.get("jitter")
        words = {
            "slot": f"more {slot}" if is_second_delay else slot,
            "a_slot": f"{'an' if slot[0] in 'aeo' else 'a'} {slot}",
            "values": _VALUES.get(slot, "values"),
            "unit": units.pop() if len(units) == 1 else "",
        }
        phrase, told = _Phrase(self.dt).of(
            kind, {key: value for key, value in stage.items() if value is not None} | words
        )
        if kind == "delay" and (jitter := stage.get("jitter")):
            extras = jitter["values"] if isinstance(jitter, Mapping) else jitter
            most = f"{_plain(max(extras))} ms" if "ms" in stage else duration(max(extras), self.dt)
            is_late = stage.get("ms") or stage.get("steps")
            phrase = f"{phrase} plus jitter of up to {most}" if is_late else f"{slot} jitter of up to {most}"
            told |= {"jitter", "ms", "steps"} if extras is jitter and not jitter[0] else set()
        if kind == "push":
            phrase += " in a random direction" if stage.get("direction") == "random" else ""
            phrase += f" every {duration(stage['every'], self.dt)}" if stage.get("every") else ""
            told |= {"every", "body", *(["direction"] if stage.get("direction") == "random" else [])}
        if place := (kind == "push" and stage.get("body")) or (channels and brief(together(channels), 40)):
            phrase += f" on {'channel ' if str(place)[0].isdigit() else ''}{place}"
        rest = [
            f"{key} = {_plain(stage[key])}"
            for key in changed
            if key in stage and key not in (*told, *KEYS_OF_EVERY_STAGE)
        ]
        rest = rest if in_full or not told.intersection(changed) else []
        yield (
            phrase
            + self._when(stage, is_once=kind == "push" and not stage.get("every"))
            + (f" ({', '.join(rest[:3])})" if rest else "")
        )

    def _when(self, stage: Table, *, is_once: bool = False) -> str:
        start, stop, lasting = (stage.get(key) for key in ("start", "stop", "duration"))
        if is_once and is_number(start) and is_number(stop):
            stop, lasting = None, stage["stop"] - stage["start"]

        def moment(step: Any) -> str:
            return f"step {step}" if is_number(step) and not self.dt else duration(step, self.dt)

        return "".join(
            [
                f" {'at' if is_once else 'from'} {moment(start)}" if start else "",
                f" until {moment(stop)}" if stop else "",
                f" for {duration(lasting, self.dt)}" if lasting else "",
            ]
        )

"""One stage of a stack as a phrase, such as "60 ms of sensor delay"."""

from collections.abc import Iterator, Mapping, Sequence
from string import Formatter
from typing import Any, NamedTuple

from situated.analysis.stacks import KEYS_OF_EVERY_STAGE, list_extreme_tables
from situated.core.draws import is_own_start
from situated.core.fields import is_number
from situated.core.text import format_value, truncate
from situated.reporting.distributions import describe_distribution, is_drawn, remark_on_draws

Table = Mapping[str, Any]
"""A stage's keys, or a stack's stages by their paths, as the manifest has them."""

_TEMPLATES = {
    "delay": ("{ms:ms} of {slot} delay", "{steps:time} of {slot} delay"),
    "inference": ("{ms:ms} of inference latency", "{steps:time} of inference latency"),
    "noise": ("{slot} noise of {std} times {scale}{unit}", "{slot} noise of {std}{unit}"),
    "dropout": ("{rate:share} of {values} lost in bursts of {burst} steps", "{rate:share} of {values} lost"),
    "corrupt": ("{rate:share} of {values} corrupted",),
    "gain": ("{a_slot} gain of {factor}",),
    "bias": ("{a_slot} bias of {offset} times {scale}{unit}", "{a_slot} bias of {offset}{unit}"),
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
"""The templates for each kind of stage.

The first whose keys the stage has is used. What follows a colon is a style that `_Template` knows.
"""
_VALUES_IN_SLOT = {"sensor": "readings", "actuator": "commands", "goal": "goals", "body": "movements"}
_SET_PARAMETERS = {
    "payload": "a payload of {} kg",
    "slope": "a slope of {} degrees",
    "com_x": "the centre of mass moved {} m along x",
    "com_y": "the centre of mass moved {} m along y",
    "com_z": "the centre of mass moved {} m along z",
}
_LONGEST_VALUE = 40
_LONGEST_MAP = 80
_MOST_LESSER_KEYS = 3


def join_with_and(phrases: Sequence[str], most: int | None = None) -> str:
    """Join phrases as in "a, b and c". Beyond the first `most` they are only counted, as in "a, b and 3 more"."""
    if most is not None and len(phrases) > most:
        phrases = [*phrases[:most], f"{len(phrases) - most:,} more"]
    leading = ", ".join(phrases[:-1])
    return " and ".join(part for part in (leading, *phrases[-1:]) if part)


def format_briefly(value: Any) -> str:
    """Write a key's value in a few characters."""
    if is_number(value):
        return f"{value:.6g}"
    if is_drawn(value):
        return describe_distribution(value, format_briefly)
    if isinstance(value, Mapping) and "$object" in value:  # what evidence stores in place of a Python object
        return str(value["$object"])
    if isinstance(value, list) and not any(isinstance(item, list) for item in value):
        return truncate(f"[{', '.join(map(format_briefly, value))}]", _LONGEST_VALUE)
    return truncate(format_value(value, quote=False), _LONGEST_VALUE)


def format_duration(steps: Any, dt: float | None) -> str:
    """Write a number of steps, or a distribution of them, as a time. Without `dt` it stays in steps."""
    if is_drawn(steps):
        return describe_distribution(steps, lambda value: format_duration(value, dt))
    if isinstance(steps, str):
        return steps
    if not dt or not is_number(steps):
        noun = "step" if steps == 1 else "steps"
        return f"{format_briefly(steps)} {noun}"
    if steps * dt >= 1:
        return f"{steps * dt:.6g} s"
    return f"{1000 * steps * dt:.6g} ms"


def _format_relabelling(labels: Table) -> str:
    moves = [f"{old} to {new}" for old, new in labels.items() if str(old) != str(new)]
    if not moves:
        return "as themselves"
    return f"from {truncate(join_with_and(moves), _LONGEST_MAP)}"


class _Template(Formatter):
    """Fills in one of `_TEMPLATES`."""

    def __init__(self, dt: float | None) -> None:
        self._dt = dt

    def format_field(self, value: Any, style: str) -> str:
        if style == "time":
            return format_duration(value, self._dt)
        if is_drawn(value):
            return describe_distribution(value, lambda one: self.format_field(one, style))
        if style == "map" and isinstance(value, Mapping) and isinstance(value.get("symbols"), list):
            return "at random"
        if style == "map" and isinstance(value, Mapping):
            return _format_relabelling(value)
        if style == "share" and is_number(value):
            return f"{100 * value:.6g}%"
        if style in ("N", "N m") and isinstance(value, list):
            axes = [axis for axis, part in enumerate(value) if part]
            if len(axes) == 1:
                return f"{format_briefly(value[axes[0]])} {style} along {'xyz'[axes[0]]}"
        if isinstance(value, str):
            return value
        if style in ("ms", "N", "N m"):
            return f"{format_briefly(value)} {style}"
        return format_briefly(value)


class _Phrase(NamedTuple):
    text: str
    covered_keys: set[str]
    """The keys of the stage whose values the text gives."""


def _channels_of(stage: Table) -> list[str]:
    channels = stage.get("channels")
    if channels is None:
        return []
    if isinstance(channels, list):
        return [str(channel) for channel in channels]
    return [format_briefly(channels)]


def _find_longest_jitter(jitter: Table | list[float]) -> float:
    return max(jitter["values"] if isinstance(jitter, Mapping) else jitter)


def _describe_place(kind: str, stage: Table) -> str:
    """Say which body or channels a stage acts on, if it names any."""
    if kind == "push" and stage.get("body"):
        place = str(stage["body"])
    else:
        place = truncate(join_with_and(_channels_of(stage)), _LONGEST_VALUE)
    if not place:
        return ""
    if place[0].isdigit():
        return f" on channel {place}"
    return f" on {place}"


class Phrases(NamedTuple):
    """Puts the parts of a stack into words, in physical units where those are known."""

    dt: float | None
    units: Mapping[str, str]
    """The units of a robot's sensors, by the key of the reading."""

    def of_part(self, path: str, stack: Table, changed_keys: Sequence[str], *, in_full: bool) -> Iterator[str]:
        """Give a phrase for one part of a stack, or one for each parameter that it changes.

        Args:
            path: The part's path, such as `sensor.delay`. If the stack lacks it, it is said to be removed.
            stack: The whole stack.
            changed_keys: The keys of that part which the reader wants to hear of.
            in_full: Whether to add the changed keys that the phrase does not cover. They are always added if it covers
                none.
        """
        slot, _, name = path.partition(".")
        stage = stack.get(path)
        if stage is None:
            yield f"no {slot} {name}".strip()
            return
        # Only the monitor and the operator have no name, and an operator is neutral unless it has a kind.
        kind = "monitor" if path == "monitor" else stage.get("kind", name or "neutral")
        if kind in ("set", "scale", "kwargs"):
            yield from self._of_parameters(kind, stage, changed_keys)
            return

        is_extra_delay = kind == "delay" and name != "delay" and f"{slot}.delay" in stack and not stage.get("jitter")
        phrase = self._from_template(kind, slot, stage, is_extra_delay=is_extra_delay)
        if kind == "delay" and stage.get("jitter"):
            phrase = self._with_jitter(phrase, slot, stage)
        if kind == "push":
            phrase = self._with_manner_of_push(phrase, stage)
        is_once = kind == "push" and not stage.get("every")
        text = phrase.text + _describe_place(kind, stage) + self._describe_window(stage, is_once=is_once)

        uncovered_keys = stage.keys() - phrase.covered_keys - set(KEYS_OF_EVERY_STAGE)
        lesser = [f"{key} = {format_briefly(stage[key])}" for key in changed_keys if key in uncovered_keys]
        if lesser and (in_full or phrase.covered_keys.isdisjoint(changed_keys)):
            text += f" ({', '.join(lesser[:_MOST_LESSER_KEYS])})"
        yield text + remark_on_draws(stage)

    def _of_parameters(self, kind: str, stage: Table, changed_keys: Sequence[str]) -> Iterator[str]:
        parameters = [key for key in stage if key not in KEYS_OF_EVERY_STAGE]
        if any(parameter in changed_keys for parameter in parameters):
            parameters = [parameter for parameter in parameters if parameter in changed_keys]
        for parameter in parameters:
            value = format_briefly(stage[parameter])
            if kind == "scale":
                is_a_symbol = len(parameter) <= 2
                noun = f"parameter {parameter}" if is_a_symbol else parameter
                text = f"{value} times the {noun}"
            elif parameter in _SET_PARAMETERS:
                text = _SET_PARAMETERS[parameter].format(value)
            else:
                text = f"{parameter} set to {value}"
            keys_told = {key: stage[key] for key in (parameter, *KEYS_OF_EVERY_STAGE) if key in stage}
            yield text + self._describe_window(stage, is_once=False) + remark_on_draws(keys_told)

    def _unit_of(self, stage: Table) -> str:
        """Give the unit that all of a stage's channels share, after a space, or else nothing."""
        units = {self.units.get(channel.partition(".")[0], "") for channel in _channels_of(stage)}
        if len(units) != 1 or "" in units:
            return ""
        return f" {units.pop()}"

    def _from_template(self, kind: str, slot: str, stage: Table, *, is_extra_delay: bool) -> _Phrase:
        """Fill in the first template whose keys the stage has. Without one, the phrase is the slot and the kind."""
        article = "an" if slot[0] in "aeo" else "a"
        fields = {key: value for key, value in stage.items() if value is not None}
        fields["slot"] = f"more {slot}" if is_extra_delay else slot
        fields["a_slot"] = f"{article} {slot}"
        fields["values"] = _VALUES_IN_SLOT.get(slot, "values")
        fields["unit"] = self._unit_of(stage)
        formatter = _Template(self.dt)
        for template in _TEMPLATES.get(kind, ()):
            needed_keys = {key for _, key, _, _ in formatter.parse(template) if key}
            if needed_keys <= fields.keys():
                return _Phrase(formatter.format(template, **fields), needed_keys)
        return _Phrase(f"{fields['slot']} {kind}", set())

    def _with_jitter(self, delay: _Phrase, slot: str, stage: Table) -> _Phrase:
        """Add a delay's jitter, which is a range, or a table of values and their weights."""
        jitter = stage["jitter"]
        is_range = isinstance(jitter, list)
        longest = max(_find_longest_jitter(table["jitter"]) for table in list_extreme_tables(stage))
        amount = f"{format_briefly(longest)} ms" if "ms" in stage else format_duration(longest, self.dt)
        text = f"{slot} jitter of up to {amount}"
        if stage.get("ms") or stage.get("steps"):
            text = f"{delay.text} plus jitter of up to {amount}"
        if is_range and not jitter[0]:  # so "up to" tells all of it
            return _Phrase(text, delay.covered_keys | {"jitter", "ms", "steps"})
        return _Phrase(text, delay.covered_keys)

    def _with_manner_of_push(self, push: _Phrase, stage: Table) -> _Phrase:
        text = push.text
        covered_keys = push.covered_keys | {"every", "body"}
        if stage.get("direction") == "random":
            text += " in a random direction"
            covered_keys.add("direction")
        if stage.get("every"):
            text += f" every {format_duration(stage['every'], self.dt)}"
        return _Phrase(text, covered_keys)

    def _describe_window(self, stage: Table, *, is_once: bool) -> str:
        """Say when a stage acts, unless that is all the time.

        A stage that acts once gets "at" and "for", in place of "from" and "until".
        """
        start = stage.get("start")
        stop = stage.get("stop")
        length = stage.get("duration")
        if is_once and is_number(start) and is_number(stop):
            length = stage["stop"] - stage["start"]
            stop = None
        text = ""
        if start:
            preposition = "at" if is_once else "from"
            text += f" {preposition} {self._describe_moment(start)}"
        if stop:
            text += f" until {self._describe_moment(stop)}"
        if length:
            text += f" for {format_duration(length, self.dt)}"
        return text

    def _describe_moment(self, step: Any) -> str:
        if is_own_start(step):
            earliest, latest = step["uniform"]
            return f"a random time between {format_duration(earliest, self.dt)} and {format_duration(latest, self.dt)}"
        if is_number(step) and not self.dt:
            return f"step {step}"
        return format_duration(step, self.dt)

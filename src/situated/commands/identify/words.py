"""The sentences with which the report of `identify` opens."""

from collections.abc import Iterator, Mapping, Sequence

from situated.commands.identify.findings import ChannelFigures, FittedValue, JudgedValue
from situated.core.errors import format_list
from situated.core.rounding import round_to_digits
from situated.identification.against.edges import Placement
from situated.identification.uncertainty import Interval
from situated.reporting.elements import Element, Paragraph, Verdict
from situated.reporting.numbers import format_ends_outwards, format_number

_COLOURS: dict[Placement, str] = {"inside": "pass", "outside": "fail", "unclear": "inconclusive"}
"""The verdict of a report in whose colour each placement is shown."""
_PLACEMENT_PHRASES: dict[Placement, str] = {
    "inside": "inside the margin, if it has no other fault",
    "outside": "OUTSIDE the margin",
    "unclear": "too near the margin to tell, or beyond what was tried",
}
_NOTABLE_FACTOR = 1.05
"""A smaller factor between two figures is not worth a mention."""
_USUAL_DIGITS = 3
_MOST_DIGITS = 8
_MOST_LISTED = 4


def _is_time(path: str) -> bool:
    return path.endswith((".ms", ".steps"))


def _format_unit(path: str) -> str:
    """Give the suffix for a path's values: a space and the unit for a time, and otherwise nothing."""
    if _is_time(path):
        return " " + path.rpartition(".")[2]
    return ""


def _name_quantity(path: str) -> str:
    """Name a time by its stage, as in "actuator delay", and anything else by its path."""
    if _is_time(path):
        return " ".join(path.split(".")[:2])
    return path


def _choose_digits(value: float, interval: Interval) -> int:
    """Choose enough significant digits that rounding does not take a value out of its interval."""
    low, high = interval
    for digits in range(_USUAL_DIGITS, _MOST_DIGITS + 1):
        if low <= round_to_digits(value, digits) <= high:
            return digits
    return _USUAL_DIGITS


def format_estimate(value: float | None, interval: Interval | None, unit: str = "") -> str:
    """Write a value with its interval, as in "47 ms (46.2 to 47.9)". A `unit` begins with a space."""
    if value is None or interval is None:
        return "cannot tell"
    low, high = format_ends_outwards(interval, as_percent=False)
    return f"{format_number(value, _choose_digits(value, interval))}{unit} ({low} to {high})"


def find_notable_equivalent(path: str, judged_value: JudgedValue) -> float | None:
    """Give the upper bound on a time after allowing for the measured lag and gain.

    It gives None unless the path is a time, and that bound is notably longer than the measured one.
    """
    if not (_is_time(path) and judged_value.interval and judged_value.judged):
        return None
    _, longest_measured = judged_value.interval
    _, longest_judged = judged_value.judged
    if longest_judged > _NOTABLE_FACTOR * longest_measured:
        return longest_judged
    return None


def _describe_margin(path: str, judged_value: JudgedValue, study_name: str) -> str:
    """Say where the controller passed and failed in simulation."""
    unit = _format_unit(path)
    edges = []
    for way in judged_value.ways:
        direction = "up" if way.is_upward else "down"
        if way.last_pass is not None:
            edges.append(f"passes {direction} to {format_number(way.last_pass)}{unit}")
        if way.first_fail is not None:
            edges.append(f"fails at {format_number(way.first_fail)}{unit}")
    remedy = ""
    if any(way.last_pass is None for way in judged_value.ways):
        remedy = " No pass was proved. A scan proves one for each fault that --only names."
    if not edges:
        return f"In simulation nothing was decided.{remedy}"
    besides = "with no other fault"
    if judged_value.besides:
        besides = f"on top of its {format_list(judged_value.besides, _MOST_LISTED)}"
    return f'In the simulation "{study_name}", {besides}, the controller {" and ".join(edges)}.{remedy}'


def state_verdict(path: str, judged_value: JudgedValue, study_name: str) -> Element:
    """Give the verdict against the margin that was found at a path of a study, and the figures behind it."""
    colour = _COLOURS[judged_value.verdict]
    quantity = _name_quantity(path)
    margin = _describe_margin(path, judged_value, study_name)
    if judged_value.value is None:
        return [Verdict(f"The log cannot tell the {quantity}.", colour), Paragraph(margin)]

    unit = _format_unit(path)
    on_state = f" on {judged_value.of}" if judged_value.of else ""
    measured = f"The log shows {format_estimate(judged_value.value, judged_value.interval, unit)}{on_state}."
    equivalent = find_notable_equivalent(path, judged_value)
    if equivalent is not None:
        measured += (
            f" With its lag and its gain, that counts as up to {format_number(equivalent, _USUAL_DIGITS)}{unit}."
        )
    if judged_value.doubt:
        return [
            Verdict(f"The {quantity}{on_state} cannot be judged.", colour),
            Paragraph(f"{measured} {judged_value.doubt} {margin}"),
        ]
    return [
        Verdict(f"This robot's {quantity} is {_PLACEMENT_PHRASES[judged_value.verdict]}.", colour),
        Paragraph(f"{measured} {margin}"),
    ]


def summarise_fit(fitted: Mapping[str, FittedValue]) -> Iterator[str]:
    """Give a sentence for each fitted value, and then one for each reason why the log cannot tell some."""
    paths_by_reason: dict[str, list[str]] = {}
    for path, finding in fitted.items():
        if finding.cannot_tell:
            paths_by_reason.setdefault(finding.cannot_tell, []).append(path)
        else:
            yield f"The log gives {path} = {format_estimate(finding.value, finding.interval, _format_unit(path))}."
    for reason, paths in paths_by_reason.items():
        yield f"The log cannot tell {format_list(paths, _MOST_LISTED)}: {reason}."


def _describe_longest_delay(channels: Sequence[ChannelFigures]) -> Iterator[str]:
    """Describe the channel with the longest delay, if the log tells any delay."""
    delays_ms = {index: channel.delay_ms for index, channel in enumerate(channels) if channel.delay_ms is not None}
    if not delays_ms:
        return
    slowest = channels[max(delays_ms, key=lambda index: delays_ms[index])]
    delay = format_estimate(slowest.delay_ms, slowest.intervals.delay_ms, " ms")
    description = f"{slowest.state} follows {slowest.command} with a delay of {delay}"
    if slowest.lag_ms is not None:
        lag = format_estimate(slowest.lag_ms, slowest.intervals.lag_ms, " ms")
        description += f", and then a lag of {lag}"
    description += "."
    if len(delays_ms) > 1:
        description += " That is the longest delay that was measured."
    yield description


def _describe_untold(channels: Sequence[ChannelFigures]) -> Iterator[str]:
    """Say what the log cannot tell and why, in one sentence for all states of which the same holds."""
    states_by_explanation: dict[str, list[str]] = {}
    for channel in channels:
        if channel.cannot_tell:
            untold = "the delay" if channel.delay_ms is None else "everything"
            states_by_explanation.setdefault(f"{untold}: {channel.cannot_tell}", []).append(channel.state)
    for explanation, states in states_by_explanation.items():
        yield f"For {format_list(states, _MOST_LISTED)}, the log cannot tell {explanation}."


def _name_further_parts(channel: ChannelFigures) -> Iterator[str]:
    """Name what a channel shows besides its delay, its lag and its gain."""
    if channel.top_speed:
        yield f"a top speed of {format_number(channel.top_speed, _USUAL_DIGITS)} a second"
    if channel.backlash:
        yield f"a backlash of {format_number(channel.backlash, digits=2)}"
    if channel.peak and channel.peak > _NOTABLE_FACTOR:
        yield f"ringing that amplifies some motions {format_number(channel.peak, _USUAL_DIGITS)} times"


def summarise_channels(channels: Sequence[ChannelFigures]) -> Iterator[str]:
    """Give sentences on the longest delay, on what the log cannot tell, and on any further parts that it shows."""
    yield from _describe_longest_delay(channels)
    yield from _describe_untold(channels)
    parts = [f"{part} on {channel.state}" for channel in channels for part in _name_further_parts(channel)]
    if parts:
        yield f"The log also shows {format_list(parts, _MOST_LISTED)}."

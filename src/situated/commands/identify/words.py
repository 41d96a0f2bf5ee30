"""The sentences of `identify`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.core.errors import format_list
from situated.reporting.elements import Element, Paragraph, Verdict
from situated.reporting.numbers import number, outward

WORST_FIRST = ("outside", "unclear", "inside")
_STANDING = {
    "inside": ("pass", "inside the margin, if it has no other fault"),
    "outside": ("fail", "OUTSIDE the margin"),
    "unclear": ("inconclusive", "too near the margin to tell, or beyond what was tried"),
}
_NOTABLY = 1.05
_DIGITS = range(3, 9)


def _unit(path: str) -> str:
    return {"ms": " ms", "steps": " steps"}.get(path.rpartition(".")[2], "")


def _quantity(path: str) -> str:
    return " ".join(path.split(".")[:2]) if _unit(path) else path


def estimate(value: float | None, interval: Sequence[float] | None, unit: str = "") -> str:
    """With enough digits that rounding does not take the value out of its interval."""
    if value is None or interval is None:
        return "cannot tell"
    digits = next((digits for digits in _DIGITS if interval[0] <= float(f"{value:.{digits}g}") <= interval[1]), 3)
    return f"{number(value, digits)}{unit} ({' to '.join(outward(interval, as_percent=False))})"


def counts_for_more(path: str, margin: Mapping[str, Any]) -> bool:
    """Whether a time is judged as notably longer than it is, for the sake of the rest of the response."""
    return bool(_unit(path) and margin["interval"] and margin["judged"][1] > _NOTABLY * margin["interval"][1])


def _in_simulation(path: str, margin: Mapping[str, Any], study: str) -> str:
    ends = []
    for way in margin["ways"]:
        direction = "up" if way["end"] > way["start"] else "down"
        if way["last_pass"] is not None:
            ends.append(f"passes {direction} to {number(way['last_pass'])}{_unit(path)}")
        if way["first_fail"] is not None:
            ends.append(f"fails at {number(way['first_fail'])}{_unit(path)}")
    if not ends:
        return "In simulation nothing was decided."
    besides = f"on top of its {format_list(margin['besides'], 4)}" if margin["besides"] else "with no other fault"
    return f'In the simulation "{study}", {besides}, the controller {" and ".join(ends)}.'


def verdict_on(path: str, margin: Mapping[str, Any], study: str) -> Element:
    colour, standing = _STANDING[margin["verdict"]]
    simulated = _in_simulation(path, margin, study)
    if margin["value"] is None:
        return [Verdict(f"The log cannot tell the {_quantity(path)}.", colour), Paragraph(simulated)]
    where = f" on {margin['of']}" if margin["of"] else ""
    measured = f"The log shows {estimate(margin['value'], margin['interval'], _unit(path))}{where}."
    if counts_for_more(path, margin):
        measured += f" With its lag and its gain, that counts as up to {number(margin['judged'][1], 3)}{_unit(path)}."
    if margin["doubt"]:
        verdict = f"The {_quantity(path)}{where} cannot be judged."
        return [Verdict(verdict, colour), Paragraph(f"{measured} {margin['doubt']} {simulated}")]
    return [Verdict(f"This robot's {_quantity(path)} is {standing}.", colour), Paragraph(f"{measured} {simulated}")]


def of_fitted(fitted: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    untold: dict[str, list[str]] = {}
    for path, finding in fitted.items():
        if finding["cannot_tell"]:
            untold.setdefault(finding["cannot_tell"], []).append(path)
        else:
            yield f"The log gives {path} = {estimate(finding['value'], finding['interval'], _unit(path))}."
    for why, paths in untold.items():
        yield f"The log cannot tell {format_list(paths, 4)}: {why}."


def _slowest(told: Sequence[Mapping[str, Any]]) -> str:
    channel = max(told, key=lambda channel: channel["delay_ms"])
    delay, lag = (estimate(channel[key], channel["intervals"][key], " ms") for key in ("delay_ms", "lag_ms"))
    lagging = "" if channel["lag_ms"] is None else f", and then a lag of {lag}"
    longest = " That is the longest delay that was measured." if told[1:] else ""
    return f"{channel['state']} follows {channel['command']} with a delay of {delay}{lagging}.{longest}"


def _parts(channel: Mapping[str, Any]) -> Iterator[str]:
    if channel["top_speed"]:
        yield f"a top speed of {number(channel['top_speed'], 3)} a second"
    if channel["backlash"]:
        yield f"a backlash of {number(channel['backlash'], 2)}"
    if (channel["peak"] or 1) > _NOTABLY:
        yield f"ringing that amplifies some motions {number(channel['peak'], 3)} times"


def of_channels(channels: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if told := [channel for channel in channels if channel["delay_ms"] is not None]:
        yield _slowest(told)
    untold: dict[str, list[str]] = {}
    for channel in channels:
        if channel["cannot_tell"]:
            what = "the delay" if channel["delay_ms"] is None else "everything"
            untold.setdefault(f"{what}: {channel['cannot_tell']}", []).append(channel["state"])
    for what, states in untold.items():
        yield f"For {format_list(states, 4)}, the log cannot tell {what}."
    shown = [f"{part} on {channel['state']}" for channel in channels for part in _parts(channel)]
    if shown:
        yield f"The log also shows {format_list(shown, 4)}."

"""The answer of `check`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from rich.filesize import decimal

from situated.analysis.overview import ArmResult
from situated.core.errors import FAILED, UNDECIDED_EPISODES, format_list
from situated.core.records import from_json
from situated.core.text import format_count
from situated.reporting.answer import Answer
from situated.reporting.elements import Element, Heading, Paragraph, Spans, Table, Verdict, labelled
from situated.reporting.numbers import vector
from situated.reporting.realised import realised_section


def misses_its_commands(controller: Mapping[str, Any]) -> bool:
    return "tracking" in controller and not controller["tracking"]["tracks"]


class Check(Answer):
    """How a study is wired, and how a few of its episodes went."""

    def exit_code(self) -> int:
        if self["blew_up"] or any(map(_fails_by_itself, self["controllers"])):
            return FAILED
        return 0 if self["ok"] else UNDECIDED_EPISODES

    def elements(self, everything: bool = False) -> list[Element]:
        wiring, expected = self["wiring"], self["expected"]
        tried = [from_json(ArmResult, arm) for arm in self["tried"]]
        period = f" of {1000 * wiring['dt']:g} ms" if wiring["dt"] else ""
        facts = {"world": wiring["world"], "horizon": format_count(wiring["horizon"], "step") + period}
        facts |= {name: format_list(map(_array, arrays), 12, "; ") for name, arrays in wiring["signals"].items()}
        facts["stages"] = format_list(wiring["stages"]) or "none"
        several = len(self["controllers"]) > 1
        idle = [f"{arm['controller']} on {arm['arm']}" if several else arm["arm"] for arm in self["without_effect"]]
        undecided = sum(arm.open_episodes for arm in tried)
        found = {
            "errors": f"{format_count(undecided, 'episode')} ended in error or could not be scored"
            if undecided
            else "none"
        }
        if self["blew_up"]:
            found["physics"] = (
                f"WRONG in {format_count(self['blew_up'], 'episode')}, which blew up or ran out of memory"
            )
        found["no effect"] = format_list(idle) or "none of the changes that were tried"
        found |= {controller["controller"]: _repeatability(controller) for controller in self["controllers"]}
        episodes, arms = sum(arm.episodes for arm in tried), len(tried) // len(self["controllers"])
        return [
            [Heading(f"{self['name']}: wiring"), labelled(facts)],
            *(element for controller in self["controllers"] for element in _wiring(controller, several)),
            [
                Heading(
                    f"Tried {format_count(episodes, 'episode')} on {arms:,} of {format_count(expected['arms'], 'arm')}"
                ),
                labelled(found),
            ],
            realised_section(tried),
            Paragraph(
                f"The run has {format_count(expected['episodes'], 'episode')}. Expect about "
                f"{_duration(expected['seconds'])} on one core after start-up, and "
                f"{decimal(max(expected['bytes'], 10_000), precision=0)} on disk."
            ),
        ]


def _fails_by_itself(controller: Mapping[str, Any]) -> bool:
    """An error in the user's code shows nothing about the robot."""
    return misses_its_commands(controller) and controller["tracking"]["end"] != "error"


def _array(array: Mapping[str, Any]) -> str:
    shape = " x ".join(map(str, array["shape"])) or "1"
    is_plain = all(name.startswith(f"{array['key']}.") for name in array["names"])
    names = "" if is_plain else f" ({format_list(array['names'], 12 if len(array['names']) <= 12 else 4)})"
    return f"{array['key']} {shape} {array['dtype']}{names}".strip()


def _numbers(values: Any) -> str:
    return "-" if values is None else vector(np.ravel(values).tolist(), {}, most=3)


def _wiring(controller: Mapping[str, Any], is_one_of_several: bool) -> Iterator[Element]:
    whose = f" of {controller['controller']}" if is_one_of_several else ""
    if terms := controller.get("terms"):
        rows = [
            [
                f"{term['input']}: {term['of']}" if "input" in term else term["of"],
                format_list((f"{first}-{last}" for first, last in term["positions"]), 3),
                _numbers(term["scale"]),
                _numbers(term.get("clip")),
                str(max(1, term["history"])),
            ]
            for term in terms
        ]
        yield [Heading(f"The input{whose}"), Table(["term", "positions", "scale", "clip", "frames"], rows, left=2)]
    if motors := controller.get("motors"):
        columns = {
            "output": "output",
            "scale": "action_scale",
            "pose": "pose",
            "kp": "kp",
            "kd": "kd",
            "limit": "limit",
        }
        columns = {header: key for header, key in columns.items() if any(motor[key] is not None for motor in motors)}
        rows = [
            [motor["name"], *(_numbers(motor[key]).replace("inf", "none") for key in columns.values())]
            for motor in motors
        ]
        yield [Heading(f"The command{whose}"), Table(["joint", *columns], rows)]
    if tracking := controller.get("tracking"):
        under = f" under {controller['controller']}" if is_one_of_several else ""
        verdict = Verdict(
            f"The robot {_whether_it_tracks(tracking)}{under}. ", "pass" if tracking["tracks"] else "fail"
        )
        yield Spans([verdict, Paragraph(_how_it_went(tracking))])


def _whether_it_tracks(tracking: Mapping[str, Any]) -> str:
    commands, missed = tracking["commands"], tracking["missed"]
    if commands == 1:
        return "tracks its command" if tracking["tracks"] else "DOES NOT TRACK its command"
    if tracking["tracks"]:
        return f"tracks {commands - missed} of its {commands} commands"
    return f"DOES NOT TRACK {missed} of its {commands} commands"


def _how_it_went(tracking: Mapping[str, Any]) -> str:
    if tracking["output"] is None:
        ending = {"terminated": "fell", "diverged": "blew up"}.get(tracking["end"], "ended in error")
        return f"With no disturbance, it {ending} after {tracking['seconds']:.3g} s."
    asked, made = (
        "{:z.2f} m/s forward, {:z.2f} sideways and {:z.2f} rad/s of turn".format(*tracking[key])
        for key in ("target", "output")
    )
    if tracking["commands"] > 1:
        return f"At worst, asked for {asked}, it made {made}, on average over the last four fifths of that command."
    return f"Asked for {asked}, it made {made}, on average over the last four fifths of one undisturbed episode."


def _repeatability(controller: Mapping[str, Any]) -> str:
    if controller["remote"]:
        return "a server, so it is not checked for repeatability"
    if not controller["repeatable"]:
        return "NOT repeatable"
    if controller["one_at_a_time"] or controller["draws_globally"]:
        return "repeatable if episodes run one at a time, as they will"
    return f"repeatable, {'but DEPENDS on' if controller['batch_dependent'] else 'and independent of'} its batch"


def _duration(seconds: float) -> str:
    unit, size = next(
        pair
        for pair in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
        if max(2, seconds) >= 2 * pair[1]
    )
    return format_count(max(1, round(seconds / size)), unit)

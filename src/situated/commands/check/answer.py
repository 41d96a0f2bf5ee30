"""The answer of `check`."""

from collections.abc import Mapping
from typing import Any

from rich.filesize import decimal

from situated.core.errors import UNDECIDED_EPISODES, listing
from situated.core.text import counted
from situated.reporting.answer import Answer
from situated.reporting.elements import Element, Heading, Paragraph, labelled
from situated.reporting.realised import realised_section


class Check(Answer):
    def exit_code(self) -> int:
        return 0 if self["ok"] else UNDECIDED_EPISODES

    def elements(self, everything: bool = False) -> list[Element]:
        wiring, expected, tried = self["wiring"], self["expected"], self["tried"]
        period = f" of {1000 * wiring['dt']:g} ms" if wiring["dt"] else ""
        facts = {"world": wiring["world"], "horizon": counted(wiring["horizon"], "step") + period}
        facts |= {name: "; ".join(map(_array, arrays)) for name, arrays in wiring["signals"].items()}
        facts["stages"] = listing(wiring["stages"]) or "none"
        several = len(self["controllers"]) > 1
        idle = [f"{arm['controller']} on {arm['arm']}" if several else arm["arm"] for arm in self["without_effect"]]
        undecided = sum(arm["error"] + arm["unscored"] for arm in tried)
        found = {
            "errors": f"{counted(undecided, 'episode')} ended in error or could not be scored" if undecided else "none"
        }
        found["no effect"] = listing(idle) or "none of the changes that were tried"
        found |= {controller["controller"]: _repeatability(controller) for controller in self["controllers"]}
        episodes, arms = sum(arm["episodes"] for arm in tried), len(tried) // len(self["controllers"])
        return [
            [Heading(f"{self['name']}: wiring"), labelled(facts)],
            [
                Heading(f"Tried {counted(episodes, 'episode')} on {arms:,} of {counted(expected['arms'], 'arm')}"),
                labelled(found),
            ],
            realised_section(tried),
            Paragraph(
                f"The run has {counted(expected['episodes'], 'episode')}. Expect about {_duration(expected['seconds'])}"
                f" on one core after start-up, and {decimal(max(expected['bytes'], 10_000), precision=0)} on disk."
            ),
        ]


def _array(array: Mapping[str, Any]) -> str:
    shape = " x ".join(map(str, array["shape"])) or "1"
    names = f" ({listing(array['names'], 12)})" if array["names"] else ""
    return f"{array['key']} {shape} {array['dtype']}{names}".strip()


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
    return counted(max(1, round(seconds / size)), unit)

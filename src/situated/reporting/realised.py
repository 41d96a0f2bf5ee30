"""What the stages measured of their own effect, for the terminal."""

from collections.abc import Iterator, Sequence

from situated.analysis.overview import ArmResult
from situated.analysis.realised import Realised
from situated.core.errors import format_list
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.elements import ArmName, Element, Table
from situated.reporting.numbers import number, percent


def realised_section(arms: Sequence[ArmResult]) -> Element:
    """A delay of a fixed number of whole steps is left out, since it can only be what was declared."""
    first = [arm for arm in arms if arm.controller == arms[0].controller]
    rows: list[list[str | Element]] = [
        [ArmName(arm.arm), words] for arm in first if (words := "; ".join(_phrases(arm.realised)))
    ]
    if not rows or len(first) > MOST_ARMS_LISTED:
        return None
    whose = f" under {arms[0].controller}" if len(first) < len(arms) else ""
    return Table(["arm", f"what was measured{whose}"], rows, left=2)


def _phrases(realised: Realised) -> Iterator[str]:
    for part, values in realised.stages.items():
        if values.get("burst"):
            yield f"{part} lost {percent(values['share'])}, in bursts of {number(values['burst'], 3)}"
        elif values.get("share"):
            yield f"{part} changed {percent(values['share'])}"
        elif (values.get("steps") or 0) % 1:
            late = f"{number(values['ms'])} ms" if "ms" in values else f"{number(values['steps'])} steps"
            yield f"{part} was {late} on average"
    if realised.parameters:
        yield format_list(
            (
                f"{name} went from {number(change.before)} to {number(change.after)}"
                if change.after is not None
                else f"{name} was never changed"
                for name, change in realised.parameters.items()
            ),
            3,
        )

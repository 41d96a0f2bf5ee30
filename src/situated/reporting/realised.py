"""The table of what the stages measured of their own effect."""

from collections.abc import Iterator, Sequence

from situated.analysis.overview import ArmResult
from situated.analysis.realised import ParameterChange, Realised, StageMeans
from situated.core.errors import format_list
from situated.reporting.arms import MOST_ARMS_LISTED
from situated.reporting.elements import ArmName, Element, Table
from situated.reporting.numbers import format_number, format_percent

_MOST_PARAMETERS = 3


def realised_section(arms: Sequence[ArmResult]) -> Element:
    """Make the table for the first controller, or None if nothing was measured or there are too many arms to list."""
    controller = arms[0].controller
    first_arms = [arm for arm in arms if arm.controller == controller]
    if len(first_arms) > MOST_ARMS_LISTED:
        return None
    rows: list[list[str | Element]] = []
    for arm in first_arms:
        if words := "; ".join(_describe_effects(arm.realised)):
            rows.append([ArmName(arm.arm), words])
    if not rows:
        return None
    header = "what was measured"
    if len(first_arms) < len(arms):
        header += f" under {controller}"
    return Table(["arm", header], rows, left=2)


def _describe_effects(realised: Realised) -> Iterator[str]:
    """Give a phrase for each of an arm's stages that has something to tell, and one for all of its parameters."""
    for path, means in realised.stages.items():
        if phrase := _describe_stage(path, means):
            yield phrase
    if realised.parameters:
        phrases = [_describe_parameter(name, change) for name, change in realised.parameters.items()]
        yield format_list(phrases, _MOST_PARAMETERS)


def _describe_stage(path: str, means: StageMeans) -> str | None:
    """Say what a stage did. A delay of a fixed number of whole steps is left out: it can only be what was declared."""
    if means.get("burst"):
        return f"{path} lost {format_percent(means['share'])}, in bursts of {format_number(means['burst'], 3)}"
    if means.get("share"):
        return f"{path} changed {format_percent(means['share'])}"
    steps = means.get("steps")
    if steps is None or steps % 1 == 0:
        return None
    if "ms" in means:
        return f"{path} was {format_number(means['ms'])} ms on average"
    return f"{path} was {format_number(steps)} steps on average"


def _describe_parameter(name: str, change: ParameterChange) -> str:
    if change.after is None:
        return f"{name} was never changed"
    words = f"{name} went from {format_number(change.before)} to {format_number(change.after)}"
    if change.drawn:
        words += " on average"
    return words

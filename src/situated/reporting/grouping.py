"""Which controllers and arms a report shows, and how it names a controller."""

from collections.abc import Sequence
from itertools import islice

from situated.analysis.overview import ArmResult

UNNAMED_CONTROLLER = "controller"
"""The name under which evidence has a study's one `[controller]`. Reports leave it out."""

_MOST_CONTROLLERS = 7
"""As many as a figure has colours for."""

ArmsByController = dict[str, list[ArmResult]]
"""Each controller's arms, with the reference first."""


def group_by_controller(arms: Sequence[ArmResult]) -> ArmsByController:
    """Group the results of a run by controller, in their order."""
    groups: ArmsByController = {}
    for arm in arms:
        groups.setdefault(arm.controller, []).append(arm)
    return groups


def group_first_controllers(arms: Sequence[ArmResult]) -> ArmsByController:
    """Group the results of the first few controllers, which are all that an opening, a figure or a page has."""
    return dict(islice(group_by_controller(arms).items(), _MOST_CONTROLLERS))


def controller_suffix(controller: str) -> str:
    """Give the end of a title that is about one controller, as in ", for low-gain". An unnamed one has none."""
    if controller == UNNAMED_CONTROLLER:
        return ""
    return f", for {controller}"


def pick_arms(arms: Sequence[ArmResult], most: int) -> list[ArmResult]:
    """Pick up to `most` arms: all, or the reference and others that are evenly spaced from the worst to the best.

    `most` must be at least 3.
    """
    if len(arms) <= most:
        return list(arms)
    reference, *others = arms
    others.sort(key=lambda arm: arm.autonomous_rate or 0)
    places = [turn * (len(others) - 1) // (most - 2) for turn in range(most - 1)]
    return [reference, *(others[place] for place in places)]

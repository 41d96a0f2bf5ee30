"""Which controllers and arms a report shows."""

from collections.abc import Sequence

from situated.analysis.overview import ArmResult

MOST_CONTROLLERS = 7


def by_controller(arms: Sequence[ArmResult]) -> dict[str, list[ArmResult]]:
    groups: dict[str, list[ArmResult]] = {}
    for arm in arms:
        groups.setdefault(arm.controller, []).append(arm)
    return dict(list(groups.items())[:MOST_CONTROLLERS])


def of(controller: str) -> str:
    return "" if controller == "controller" else f", for {controller}"


def picked(arms: Sequence[ArmResult], most: int) -> list[ArmResult]:
    """All, or the reference and others that are evenly spaced from the worst to the best."""
    if len(arms) <= most:
        return list(arms)
    ranked = sorted(arms[1:], key=lambda arm: arm.autonomous_rate or 0)
    return [arms[0], *(ranked[place * (len(ranked) - 1) // (most - 2)] for place in range(most - 1))]

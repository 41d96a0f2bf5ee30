"""Where along each path of a sweep or a grid the episodes succeed, in words."""

from collections.abc import Iterator, Sequence

from situated.analysis.overview import ArmResult, RunOverview, SweepResult, extent_of_success, sort_by_extent
from situated.core.fields import is_number
from situated.evidence.reader import Evidence
from situated.reporting.charts.grids import select_grid_arms
from situated.reporting.elements import Box, Element
from situated.reporting.grouping import controller_suffix, group_first_controllers
from situated.reporting.overview import describe_sweep

_MOST_PATHS = 24
"""The most paths that are described, for the sweeps and for the grid separately."""


def describe_paths(evidence: Evidence, overview: RunOverview) -> Iterator[Element]:
    """Give a list for each controller, with a sentence for each numeric path of the sweeps and of the grid."""
    for controller, arms in group_first_controllers(overview.arms).items():
        of_sweeps = [sweep for sweep in overview.sweeps if sweep.controller == controller]
        of_grid = list(_summarise_grid(evidence, controller, arms))
        results = [*of_sweeps[:_MOST_PATHS], *of_grid[:_MOST_PATHS]]
        if results:
            suffix = controller_suffix(controller)
            yield Box("bullets", [f"{describe_sweep(result, overview.dt)}{suffix}." for result in results])


def _summarise_grid(evidence: Evidence, controller: str, arms: Sequence[ArmResult]) -> Iterator[SweepResult]:
    """Sort the values of each numeric path of the grid as those of a sweep, with the grid's other paths pooled.

    A path is left out if its values all do alike, and the whole grid if any of its episodes is undecided.
    """
    grid_arms = select_grid_arms(evidence, arms)
    if not grid_arms or any(arm.basis == "partial" or arm.open_episodes for arm in grid_arms):
        return
    opening = "In the grid"
    if len(evidence.study.grid) > 1:
        opening += ", over all values of its other paths"
    for path, values in evidence.study.grid.items():
        if not all(map(is_number, values)):
            continue
        arms_by_value: dict[float, list[ArmResult]] = {}
        for arm in grid_arms:
            arms_by_value.setdefault(arm.changes[path], []).append(arm)
        points = [(value, extent_of_success(arms_by_value[value])) for value in sorted(arms_by_value)]
        if len({extent for _, extent in points}) > 1:
            yield sort_by_extent(controller, f"{opening}, {path}", points)

"""Where along each path of a sweep or a grid the episodes succeed, in words."""

from collections.abc import Iterator, Sequence

from situated.analysis.overview import ArmResult, RunOverview, SweepResult, extent_of_success, sort_by_extent
from situated.core.fields import is_number
from situated.evidence.reader import Evidence
from situated.reporting.elements import Box, Element
from situated.reporting.grouping import by_controller, of
from situated.reporting.overview import sweep_sentence

_MOST_SWEEPS = 24


def _along_the_grid(evidence: Evidence, arms: Sequence[ArmResult]) -> Iterator[SweepResult]:
    """For each numeric path, as for a sweep, with the grid's other paths pooled."""
    own = [arm for arm in arms if evidence.declared_arms[arm.arm]["section"] == "grid"]
    if not own or any(arm.basis == "partial" or arm.open_episodes for arm in own):
        return
    pooled = ", over all values of its other paths" if len(evidence.study.grid) > 1 else ""
    for path in [path for path, values in evidence.study.grid.items() if all(map(is_number, values))]:
        by_value: dict[float, list[ArmResult]] = {}
        for arm in own:
            by_value.setdefault(arm.changes[path], []).append(arm)
        points = [(value, extent_of_success(by_value[value])) for value in sorted(by_value)]
        if len({extent for _, extent in points}) > 1:
            yield sort_by_extent(own[0].controller, f"In the grid{pooled}, {path}", points)


def path_sentences(evidence: Evidence, overview: RunOverview) -> Iterator[Element]:
    for controller, arms in by_controller(overview.arms).items():
        swept = [sweep for sweep in overview.sweeps if sweep.controller == controller][:_MOST_SWEEPS]
        if lines := [*swept, *list(_along_the_grid(evidence, arms))[:_MOST_SWEEPS]]:
            yield Box("bullets", [f"{sweep_sentence(line, overview.dt)[:-1]}{of(controller)}." for line in lines])

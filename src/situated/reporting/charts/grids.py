"""The figures of a grid: heat maps over pairs of its paths, and a curve along each path that is too wide to map."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from situated.analysis.arms import OutcomeCounts
from situated.analysis.overview import ArmResult
from situated.analysis.sweeps import make_line
from situated.core.fields import is_number
from situated.core.text import format_value, make_value_formatter
from situated.evidence.reader import Evidence
from situated.reporting.charts.curves import UNDECIDED_EXPLAINED, success_curve
from situated.reporting.charts.drawing import BLUE, RED, Chart
from situated.reporting.charts.heat_map import make_heat_map
from situated.reporting.grouping import ArmsByController, controller_suffix
from situated.reporting.numbers import format_percent
from situated.scoring.outcomes import OUTCOMES

MOST_MAPS = 3
_MOST_CELLS_ACROSS = 40
_COLOUR_SCALE = [RED, "#f4f4f2", BLUE]
_NO_PATH = ""
"""Stands for the vertical path of a map that is a single row."""


def select_grid_arms(evidence: Evidence, arms: Sequence[ArmResult]) -> list[ArmResult]:
    """Keep the arms that the study's grid declared."""
    return [arm for arm in arms if evidence.declared_arms[arm.arm]["section"] == "grid"]


def find_paths_too_wide_to_map(evidence: Evidence) -> list[str]:
    """List the grid's paths that have more values than a heat map has room for."""
    return [path for path, values in evidence.study.grid.items() if len(values) > _MOST_CELLS_ACROSS]


def heat_maps(evidence: Evidence, controller: str, arms: Sequence[ArmResult]) -> Iterator[Chart]:
    """Map a controller's autonomous success over the pairs of paths with the fewest values, since those can be read.

    Where only one path can be mapped, its map is a single row.
    """
    grid_arms = select_grid_arms(evidence, arms)
    if not grid_arms:
        return
    grid = _Grid(evidence, grid_arms)
    for down, across in grid.choose_pairs():
        yield grid.draw_map(down, across, controller)


class _Grid:
    """One controller's outcomes over a grid."""

    def __init__(self, evidence: Evidence, arms: Sequence[ArmResult]) -> None:
        self._arms = arms
        self._dt = evidence.world.dt
        self._levels = {path: _list_levels(values) for path, values in evidence.study.grid.items()}
        self._counts = [(arm.autonomous, arm.episodes, arm.unscored) for arm in arms]
        self._places_by_path: dict[str, list[int]] = {}

    def choose_pairs(self) -> list[tuple[str, str]]:
        """Choose the vertical and the horizontal path of each map."""
        sizes = {path: len(levels) for path, levels in self._levels.items() if len(levels) <= _MOST_CELLS_ACROSS}
        if len(sizes) == 1:
            return [(_NO_PATH, path) for path in sizes]
        pairs = sorted(combinations(sizes, 2), key=lambda pair: sizes[pair[0]] * sizes[pair[1]])
        return pairs[:MOST_MAPS]

    def draw_map(self, down: str, across: str, controller: str) -> Chart:
        """Draw the heat map of two paths. Each cell pools the arms that have its two values."""
        if down == _NO_PATH:
            row_names = [""]
            rows = [0] * len(self._arms)
        else:
            row_names = self._levels[down]
            rows = self._find_places(down)
        column_names = self._levels[across]
        totals = np.zeros((len(row_names), len(column_names), 3))
        np.add.at(totals, (rows, self._find_places(across)), self._counts)
        rates = [[_rate_of_cell(*cell) for cell in row] for row in totals.tolist()]
        figure = make_heat_map(
            across=(self._title_of(across), column_names),
            down=(self._title_of(down), row_names),
            values=rates,
            words=[[_format_cell(rate) for rate in row] for row in rates],
            scale=_COLOUR_SCALE,
        )

        mapped_paths = [path for path in (down, across) if path != _NO_PATH]
        notes = []
        if len(self._levels) > len(mapped_paths):
            notes.append("Each cell pools the arms that differ in the grid's other paths.")
        if any(arm.open_episodes for arm in self._arms):
            notes.append(UNDECIDED_EXPLAINED)
        title = f"Autonomous success over {' and '.join(mapped_paths)}{controller_suffix(controller)}"
        return Chart(title, figure, " ".join(notes))

    def _find_places(self, path: str) -> list[int]:
        """Give each arm's index among a path's levels. The result is cached, since there can be 200,000 arms."""
        if path not in self._places_by_path:
            spell = make_value_formatter()
            levels = self._levels[path]
            self._places_by_path[path] = [levels.index(spell(arm.changes[path])) for arm in self._arms]
        return self._places_by_path[path]

    def _title_of(self, path: str) -> str:
        if self._dt and path.endswith(".steps"):
            return f"{path} ({1000 * self._dt:g} ms each)"
        return path


def _list_levels(values: Sequence[Any]) -> list[str]:
    """Write a path's distinct values, in rising order if they are all numbers."""
    if all(map(is_number, values)):
        values = sorted(values)
    return list(dict.fromkeys(format_value(value, quote=False) for value in values))


def _rate_of_cell(autonomous: float, episodes: float, unscored: float) -> float | None:
    """Give a cell's rate, or None where no episode was scored."""
    if unscored >= episodes:
        return None
    return autonomous / episodes


def _format_cell(rate: float | None) -> str:
    """Write a rate as a whole percentage, unless that would round it to 0% or to 100%."""
    if rate is not None and 0.005 < rate < 0.995:
        return f"{rate:.0%}"
    return format_percent(rate)


def pooled_curve(evidence: Evidence, path: str, groups: ArmsByController) -> Chart:
    """Draw each controller's success along one of the grid's paths, with its other paths pooled."""
    pooled = {}
    for controller, arms in groups.items():
        arms_by_value: dict[str, list[ArmResult]] = {}
        for arm in select_grid_arms(evidence, arms):
            arms_by_value.setdefault(format_value(arm.changes[path]), []).append(arm)
        pooled[controller] = {value: _pool(members) for value, members in arms_by_value.items()}
    line = make_line(path, [(value, format_value(value)) for value in evidence.study.grid[path]])
    chart = success_curve(line, pooled, dt=None)
    return chart._replace(title=f"Success along {path}, over the whole grid")


def _pool(arms: Sequence[OutcomeCounts]) -> OutcomeCounts:
    """Add up the outcomes of some arms. The sum has no intervals, since those arms share their seeds."""
    episodes = sum(arm.episodes for arm in arms)
    counts = {outcome: sum(arm.count(outcome) for arm in arms) for outcome in OUTCOMES}
    divisor = max(episodes, 1)
    return OutcomeCounts(
        episodes=episodes,
        **counts,
        success_rate=(counts["autonomous"] + counts["assisted"]) / divisor,
        interval=None,
        autonomous_rate=counts["autonomous"] / divisor,
        autonomous_interval=None,
        basis="repeated",
        mean_return=None,
    )

"""The figures of a grid."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from situated.analysis.arms import OutcomeCounts
from situated.analysis.overview import ArmResult
from situated.analysis.sweeps import make_line
from situated.core.fields import is_number
from situated.core.text import format_value, make_value_formatter
from situated.evidence.reader import Evidence
from situated.reporting.charts import drawing
from situated.reporting.charts.curves import _undecided, curve
from situated.reporting.charts.drawing import BLUE, OUTCOME_LOOKS, RED, Chart
from situated.reporting.grouping import of
from situated.reporting.numbers import percent

MOST_MAPS = 3
_MOST_CELLS_ACROSS = 40


def _levels(values: Sequence[Any]) -> list[str]:
    ordered = sorted(values) if all(map(is_number, values)) else values
    return list(dict.fromkeys(format_value(value, quote=False) for value in ordered))


def _timed(path: str, evidence: Evidence) -> str:
    dt = evidence.world.dt
    return f"{path} ({1000 * dt:g} ms each)" if dt and path.endswith(".steps") else path


def heat_maps(evidence: Evidence, controller: str, every: Sequence[ArmResult]) -> Iterator[Chart]:
    """Of the pairs of paths with the fewest values, since those can be read. A grid of one path is a single row."""
    arms = [arm for arm in every if evidence.declared_arms[arm.arm]["section"] == "grid"]
    levels = {path: _levels(values) for path, values in evidence.study.grid.items()} if arms else {}
    paths = [path for path in levels if len(levels[path]) <= _MOST_CELLS_ACROSS]
    pairs = sorted(combinations(paths, 2), key=lambda pair: len(levels[pair[0]]) * len(levels[pair[1]]))
    counts, spelt = [(arm.autonomous, arm.episodes, arm.unscored) for arm in arms], make_value_formatter()

    @cache
    def places(path: str) -> list[int]:
        return [levels[path].index(spelt(arm.changes[path])) for arm in arms]

    for down, across in pairs[:MOST_MAPS] or [("", path) for path in paths]:
        rows, columns = levels.get(down, [""]), levels[across]
        totals = np.zeros((len(rows), len(columns), 3))
        np.add.at(totals, (places(down) if down else 0, places(across)), counts)
        rates = [[won / count if unscored < count else None for won, count, unscored in row] for row in totals.tolist()]
        words = [[f"{rate:.0%}" if rate and 0.005 < rate < 0.995 else percent(rate) for rate in row] for row in rates]
        drawn = drawing.cells(
            (_timed(across, evidence), columns), (_timed(down, evidence), rows), rates, words, [RED, "#f4f4f2", BLUE]
        )
        pooled = (
            ["Each cell pools the arms that differ in the grid's other paths."] if len(levels) > 1 + bool(down) else []
        )
        yield Chart(
            f"Autonomous success over {' and '.join(filter(None, (down, across)))}{of(controller)}",
            drawn,
            " ".join([*pooled, *_undecided(arms)]),
        )


def too_wide_to_map(evidence: Evidence) -> list[str]:
    return [path for path, values in evidence.study.grid.items() if len(values) > _MOST_CELLS_ACROSS]


def _pool(arms: Sequence[OutcomeCounts]) -> OutcomeCounts:
    """It has no intervals, since the arms that it pools share their seeds."""
    episodes = sum(arm.episodes for arm in arms)
    counts = {outcome: sum(arm.count(outcome) for arm in arms) for outcome in OUTCOME_LOOKS}
    return OutcomeCounts(
        episodes=episodes,
        **counts,
        success_rate=(counts["autonomous"] + counts["assisted"]) / (episodes or 1),
        interval=None,
        autonomous_rate=counts["autonomous"] / (episodes or 1),
        autonomous_interval=None,
        basis="repeated",
        mean_return=None,
    )


def _pooled_curve(evidence: Evidence, path: str, groups: Mapping[str, Sequence[ArmResult]]) -> Chart:
    pooled = {}
    for controller, arms in groups.items():
        by_value: dict[str, list[ArmResult]] = {}
        for arm in arms:
            if evidence.declared_arms[arm.arm]["section"] == "grid":
                by_value.setdefault(format_value(arm.changes[path]), []).append(arm)
        pooled[controller] = {value: _pool(members) for value, members in by_value.items()}
    line = make_line(path, [(value, format_value(value)) for value in evidence.study.grid[path]])
    return curve(line, pooled, None)._replace(title=f"Success along {path}, over the whole grid")

"""A scan's map of commanded against achieved speed: its rows, their claims, its dead zones and its figure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import polars as pl

from situated.core.outputs import SPEED_AXES
from situated.core.records import Record, as_json
from situated.evidence.layout import COMMANDS_FOLDER
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claim, Claims
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import Chart
from situated.reporting.phrases import join_with_and
from situated.scoring.outcomes import read_rule

_UNITS = dict(zip(SPEED_AXES, ("m/s", "m/s", "rad/s"), strict=True))
_MOST_LISTED = 8
_DEAD_SHARE = 1 / 3
"""A robot ignores a command if that changes its speed, from what it makes at rest, by less than this share of it."""
_FEWEST_IGNORED = 2
"""How many commands in a row make a dead zone. The slowest alone could be lost in the sway of a gait."""


@dataclass(frozen=True, kw_only=True)
class CommandRow(Record):
    """What a robot made of one steady command on one axis, with the others at zero. Speeds are in m/s or rad/s."""

    axis: str
    """forward, sideways or turning."""
    command: float
    achieved: float | None
    """The mean speed on that axis once it had settled, or None if the episode was cut short."""
    falls: int
    """In how many episodes the robot fell. Each command has one."""


def read_command_rows(evidence: Evidence) -> list[CommandRow]:
    """Read the rows from the side folder that holds the map's episodes. An axis that was never commanded has none."""
    rule = read_rule(evidence)
    commands = [task["target"] for task in evidence.study.tasks.values()]
    ran_to_its_end = pl.col("end") == "horizon"
    episodes = evidence.read_rows("episodes")
    rows = []
    for place, axis in enumerate(SPEED_AXES):
        if not any(speeds[place] for speeds in commands):
            continue
        results = episodes.select("task", "end", achieved=pl.when(ran_to_its_end).then(rule.value_of(axis)))
        for task, end, achieved in results.rows():
            speeds = commands[task]
            if speeds[place] or not any(speeds):
                falls = int(end == "terminated")
                rows.append(CommandRow(axis=axis, command=speeds[place], achieved=achieved, falls=falls))
    return sorted(rows, key=lambda row: (SPEED_AXES.index(row.axis), row.command))


def list_command_claims(rows: Sequence[CommandRow] | None, sides: Mapping[str, Evidence]) -> Claims:
    """Set a stored scan's rows beside those that its side folder gives. A scan without that folder must have none."""
    recomputed = None
    if COMMANDS_FOLDER in sides:
        recomputed = read_command_rows(sides[COMMANDS_FOLDER])
    yield Claim("commands", as_json(rows), as_json(recomputed))


def describe_commands(rows: Sequence[CommandRow]) -> str | None:
    """Name any dead zone, and any command under which the robot fell. It gives None if there is neither."""
    sentences = []
    if dead_zones := list(_describe_dead_zones(rows)):
        sentences.append(f"The robot has a dead zone: it all but ignores {join_with_and(dead_zones)}.")
    falls = dict.fromkeys(_describe_command(row) for row in rows if row.falls)
    if falls:
        sentences.append(f"With no fault added, it fell when asked for {join_with_and(list(falls), _MOST_LISTED)}.")
    return " ".join(sentences) or None


def _describe_command(row: CommandRow) -> str:
    if row.command == 0:
        return "a standstill"
    return f"{row.command:g} {_UNITS[row.axis]} {row.axis}"


def _describe_dead_zones(rows: Sequence[CommandRow]) -> Iterator[str]:
    for axis in SPEED_AXES:
        ignored = _list_ignored_commands([row for row in rows if row.axis == axis])
        if ignored:
            yield f"{axis} commands from {min(ignored):g} to {max(ignored):g} {_UNITS[axis]}"


def _list_ignored_commands(rows: Sequence[CommandRow]) -> list[float]:
    """List the commands of one axis that the robot ignores, from zero outwards in each direction."""
    at_rest = next((row.achieved for row in rows if row.command == 0), None) or 0.0

    def is_ignored(row: CommandRow) -> bool:
        return row.achieved is not None and abs(row.achieved - at_rest) < _DEAD_SHARE * abs(row.command)

    ignored = []
    backwards = [row for row in reversed(rows) if row.command < 0]
    forwards = [row for row in rows if row.command > 0]
    for direction in (backwards, forwards):
        commands = [row.command for row in takewhile(is_ignored, direction)]
        if len(commands) >= _FEWEST_IGNORED:
            ignored += commands
    return ignored


def draw_commands(rows: Sequence[CommandRow]) -> Chart:
    """Draw achieved against commanded speed, with a curve for each axis."""
    ends = [min((row.command for row in rows), default=0), max((row.command for row in rows), default=0)]
    ideal = drawing.make_series("as commanded", ends, ends, drawing.LIGHT_GREY, "circle", "dot") | {"mode": "lines"}
    curves = [ideal]
    for axis, look in zip(SPEED_AXES, drawing.SERIES, strict=False):
        commands = [row.command for row in rows if row.axis == axis]
        achieved = [row.achieved for row in rows if row.axis == axis]
        if commands:
            curves.append(drawing.make_series(f"{axis}, in {_UNITS[axis]}", commands, achieved, *look))
    return Chart(
        "Achieved against commanded speed",
        drawing.make_figure(curves, drawing.make_axis("commanded"), drawing.make_axis("achieved")),
        "Each point is one episode with no fault added, and with the other two speeds commanded to zero. A flat "
        "stretch is a dead zone, and a gap is an episode that was cut short.",
    )

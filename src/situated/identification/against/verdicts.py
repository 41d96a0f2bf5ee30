"""The verdict on each measured value that has a margin."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from situated.identification.against.doubts import Doubt, Obstacle
from situated.identification.against.edges import WORST_FIRST, Placement, WayEdges, measure_share_used, place_interval
from situated.identification.against.margins import Margins, MarginSide
from situated.identification.against.measured import MeasuredValue
from situated.identification.against.of_a_fit import FitConverter
from situated.identification.against.of_channels import ChannelConverter
from situated.identification.by_channel import MeasuredChannels
from situated.identification.by_replay import FittedPaths


class MarginJudgement(NamedTuple):
    """Where a measured value lies against the margin in one path."""

    verdict: Placement
    measured: MeasuredValue
    ways: Sequence[WayEdges]
    doubt: Doubt | None = None
    """Why the verdict is unclear, unless the value is only missing, or too near the edge."""


def _judge_value(measured: MeasuredValue, ways: Sequence[WayEdges]) -> MarginJudgement:
    unclear = MarginJudgement("unclear", measured, ways)
    if measured.estimate is None or measured.judged_interval is None or measured.bars_any_verdict:
        return unclear._replace(doubt=measured.bars_any_verdict)
    placement = place_interval(measured.judged_interval, ways)
    is_inside_alone = placement == "unclear" and place_interval(measured.estimate.interval, ways) == "inside"
    if measured.bars_inside and (placement == "inside" or is_inside_alone):
        return unclear._replace(doubt=measured.bars_inside)
    if is_inside_alone:
        return unclear._replace(doubt=Obstacle.INSIDE_ONLY_ALONE)
    return MarginJudgement(placement, measured, ways)


def _rank_worst_first(judgement: MarginJudgement) -> tuple[int, float]:
    """Rank a judgement by its verdict, and then with the larger value first."""
    return WORST_FIRST.index(judgement.verdict), -judgement.measured.value_or_zero


def _judge_each_path(
    converter: ChannelConverter | FitConverter, sides: Sequence[MarginSide]
) -> dict[str, MarginJudgement]:
    """Judge each path that has a margin and was measured, by the channel that comes off worst."""
    first_sides: dict[str, MarginSide] = {}
    ways: dict[str, list[WayEdges]] = {}
    for side in sides:
        if converter.is_measured(side):
            first_sides.setdefault(side.path, side)
            ways.setdefault(side.path, []).append(side.way)
    judgements = {}
    for path, side in first_sides.items():
        values = converter.convert(side, first_sides.values())
        judgements[path] = min((_judge_value(value, ways[path]) for value in values), key=_rank_worst_first)
    return judgements


def _are_inside_only_apart(judgements: Collection[MarginJudgement]) -> bool:
    """Whether each value is inside its margin, while together they use more than one margin's worth."""
    if any(judgement.verdict != "inside" for judgement in judgements):
        return False
    shares = [measure_share_used(judgement.measured.value_or_zero, judgement.ways) for judgement in judgements]
    return sum(shares) > 1


def judge_against_margins(measured: MeasuredChannels | FittedPaths, margins: Margins) -> dict[str, MarginJudgement]:
    """Judge what was measured, by path. A margin in something that was not measured is left out."""
    if isinstance(measured, MeasuredChannels):
        return _judge_each_path(ChannelConverter(measured, margins), margins.sides)
    judgements = _judge_each_path(FitConverter(measured, margins.study), margins.sides)
    if _are_inside_only_apart(judgements.values()):
        for path, judgement in judgements.items():
            judgements[path] = judgement._replace(verdict="unclear", doubt=Obstacle.TOO_MUCH_TOGETHER)
    return judgements

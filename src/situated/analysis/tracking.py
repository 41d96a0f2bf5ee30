"""Whether a robot follows its commands, judged hold by hold with the metric `tracking`.

A command is one hold of the target, which is three speeds: forward and sideways in m/s, and of turning in rad/s.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.records import Record
from situated.core.spec import WorldSpec
from situated.scoring.metrics.tracking import Hold, TrackingMetric, choose_floor
from situated.scoring.rule import Rule

_WHOLE_ENDS = ("horizon", "arrived")
"""The ends of an episode that was not cut short."""


class TrackingEpisode(NamedTuple):
    """What a robot was asked to do in one episode, and what it did."""

    task: int
    end: str
    targets: Floats
    """The speeds that were asked for, as (steps, speeds)."""
    outputs: Floats
    """The speeds after each step, as (steps, speeds)."""

    @property
    def is_whole(self) -> bool:
        return self.end in _WHOLE_ENDS


@dataclass(frozen=True, kw_only=True)
class Tracking(Record):
    """How well a robot follows its commands. From `end` on, it describes the command that was followed worst."""

    tracks: bool
    commands: int
    """How many were judged. An episode that was cut short counts as one, and as missed."""
    missed: int
    metric: str | None
    """The name of the study's metric that judged them, or None for the default rule."""
    lets_it_stand: bool
    """Whether the robot was asked to move, and standing still would have met every command all the same."""
    end: str
    """How that command's episode ended."""
    seconds: float
    """How long that episode lasted."""
    target: list[float] | None
    """The speeds that were asked for, or None if the episode was cut short."""
    output: list[float] | None
    """The mean speeds that the robot made once it had settled, or None if the episode was cut short."""


class _CommandRule(NamedTuple):
    """What it takes to follow a command."""

    name: str | None
    metric: TrackingMetric
    limit: float
    channels: list[int]


class _Command(NamedTuple):
    """One judged hold of an episode, or an episode that was cut short, which has none."""

    episode: TrackingEpisode
    hold: Hold | None

    @property
    def miss(self) -> float:
        if self.hold is None:
            return np.inf
        return self.hold.miss


def judge_tracking(episodes: Sequence[TrackingEpisode], rule: Rule, world: WorldSpec) -> Tracking | None:
    """Judge a robot by each `tracking` metric that its study limits, or else by those that it has, or the default.

    It tracks unless it blows up, has most of its episodes cut short, misses most of its commands, or misses most of
    those that standing still would not meet.

    Returns:
        The worst of those verdicts, or None if the whole episodes have no hold that is long enough to be judged.
    """
    verdicts = []
    for command_rule in _list_command_rules(episodes, rule, world):
        commands = [command for episode in episodes for command in _list_commands(episode, command_rule, world)]
        if any(command.hold for command in commands) or not any(episode.is_whole for episode in episodes):
            verdicts.append(_judge_commands(commands, episodes, command_rule, world))
    if not verdicts:
        return None
    return max(verdicts, key=lambda verdict: (not verdict.tracks, verdict.missed, not verdict.lets_it_stand))


def _list_command_rules(episodes: Sequence[TrackingEpisode], rule: Rule, world: WorldSpec) -> list[_CommandRule]:
    limited = []
    unlimited = []
    for name, metric in rule.named_metrics.items():
        if not isinstance(metric, TrackingMetric):
            continue
        channels = list(world.outputs.select_channels(metric.channels or rule.channels))
        bounds = rule.bounds.get(name)
        if bounds and bounds.max is not None:
            limited.append(_CommandRule(name, metric, bounds.max, channels))
        else:
            unlimited.append(_CommandRule(name, metric, 1.0, channels))
    if limited or unlimited:
        return limited or unlimited
    fastest = max(np.abs(episode.targets).max(initial=0) for episode in episodes)
    default_metric = TrackingMetric(floor=choose_floor(float(fastest)))
    return [_CommandRule(None, default_metric, 1.0, list(range(world.target_width)))]


def _list_commands(episode: TrackingEpisode, rule: _CommandRule, world: WorldSpec) -> Iterator[_Command]:
    if not episode.is_whole:
        yield _Command(episode, None)
        return
    for hold in rule.metric.list_holds(episode.targets, episode.outputs, rule.channels, world.dt):
        yield _Command(episode, hold)


def _judge_commands(
    commands: Sequence[_Command], episodes: Sequence[TrackingEpisode], rule: _CommandRule, world: WorldSpec
) -> Tracking:
    holds = [command.hold for command in commands if command.hold]
    is_missed = [command.miss > rule.limit for command in commands]
    is_missed_move = [hold.miss > rule.limit for hold in holds if hold.miss_at_zero > rule.limit]
    is_cut_short = [not episode.is_whole for episode in episodes]
    worst = max(commands, key=lambda command: (command.episode.end == "diverged", command.miss))
    fails_most = any(_is_mostly_true(flags) for flags in (is_missed, is_missed_move, is_cut_short))

    target = None
    output = None
    if worst.hold:
        target = worst.hold.target.tolist()
        output = worst.hold.output.tolist()
    return Tracking(
        tracks=not fails_most and worst.episode.end != "diverged",
        commands=len(commands),
        missed=sum(is_missed),
        metric=rule.name,
        lets_it_stand=not is_missed_move and any(hold.target.any() for hold in holds),
        end=worst.episode.end,
        seconds=len(worst.episode.targets) * (world.dt or 1),
        target=target,
        output=output,
    )


def _is_mostly_true(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)

"""Running a batch so that each episode's record is its own, whatever the user's code does."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Bits, Mask
from situated.core.lanes import BatchFault, Lanes
from situated.engine import generators
from situated.engine.episode_table import episode_rows
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.circuit import Listener, run_batch
from situated.engine.loop.step import Step
from situated.engine.step_table import StepLog
from situated.evidence.digests import fold
from situated.evidence.format import KEY, METRIC_VALUES, START_DIGEST, STEPS
from situated.evidence.repeatability import Repeatability

_STEPS_BETWEEN_REPORTS = 16
_RECORD = ("end", "return", "physical_digest", "info_end", "info_any", METRIC_VALUES)

Listening = Callable[[int, EpisodeBatch], Listener]
"""Makes a listener for a piece of a batch that starts at the given position. A piece may be run more than once."""


class Records(NamedTuple):
    episodes: pl.DataFrame
    steps: pl.DataFrame


def joined(parts: Sequence[Records]) -> Records:
    if len(parts) == 1:
        return parts[0]
    return Records(*(pl.concat(frames, rechunk=True) for frames in zip(*parts, strict=True)))


def run_episodes(
    batch: EpisodeBatch,
    repeatability: Repeatability,
    keep_steps: Mask,
    *,
    most_lanes: int | None = None,
    horizon: int | None = None,
    listening: Listening | None = None,
) -> Records:
    """Run a batch, keeping the steps of the episodes marked in `keep_steps`. A trial gives its own `horizon`."""
    for policy in batch.group.policies:
        policy.activate()
    parts, done = [], 0
    waiting = [
        own
        for part in batch.split(most_lanes or len(batch))
        for own in part.split(repeatability.lanes_that_fit or len(part))
    ][::-1]
    while waiting:
        piece = waiting.pop()
        if len(piece) > 1 and (repeatability.one_at_a_time or repeatability.draws_globally):
            waiting += piece.split(1)[::-1]
            continue
        listeners = [listening(done, piece)] if listening else []
        try:
            records = _attempt(piece, repeatability, keep_steps[done : done + len(piece)], horizon, listeners)
        except BatchFault:
            waiting += piece.split((len(piece) + 1) // 2)[::-1]
            continue
        parts.append(records)
        done += len(piece)
    return joined(parts)


def reporter(progress: Callable[[float], None], done: int, batch: EpisodeBatch) -> Listener:
    """Tells `progress` how many episodes' worth of work is done."""

    def report(step: Step, lanes: Lanes) -> None:
        if lanes.step % _STEPS_BETWEEN_REPORTS == 0:
            progress(done + len(batch) - np.count_nonzero(lanes.live) * (1 - lanes.step / batch.group.spec.horizon))

    return report


def _note_starts(digests: Bits, step: Step, lanes: Lanes) -> None:
    if lanes.step == 0:
        own = digests[lanes.index]
        fold(own, lanes.live, step.state)
        digests[lanes.index] = own


def _attempt(
    batch: EpisodeBatch, repeatability: Repeatability, keep: Mask, horizon: int | None, listeners: list[Listener]
) -> Records:
    group = batch.group
    rule = None if horizon else group.rule_function
    log = StepLog(batch, keep | bool(rule)) if rule or keep.any() else None
    if group.runs_user_code:
        generators.seed_generators(batch.world_seeds, batch.tasks)
    before = generators.position() if group.runs_user_code else None
    starts = np.zeros(len(batch), np.uint64)
    if not repeatability.repeatable:  # noise further on would hide that the world starts the same episodes again
        listeners = [*listeners, partial(_note_starts, starts)]
    result = run_batch(batch, horizon or group.spec.horizon, [*listeners, log] if log else listeners)
    drew = group.runs_user_code and generators.position() != before
    if drew:
        repeatability.draws_globally = True
        if len(batch) > 1:  # the episodes took draws from one another
            raise BatchFault
    repeatability.draws_keyed |= bool(result.drew.any())
    episodes = episode_rows(batch, result, drew=drew or repeatability.undeclared_randomness or group.is_remote)
    if not repeatability.repeatable:
        episodes = episodes.with_columns(pl.Series(START_DIGEST, starts))
    steps = log.rows() if log else pl.DataFrame(schema=STEPS)
    if rule:
        episodes = rule(episodes, steps)
        steps = steps.join(episodes.filter(pl.Series(keep)), on=list(KEY), how="semi", maintain_order="left")
    return Records(episodes, steps)


def signal_digests(
    batch: EpisodeBatch, repeatability: Repeatability, most_lanes: int, horizon: int | None = None
) -> Bits:
    """For each episode, a digest of its record and of every signal of the loop, images included."""
    digests = np.zeros(len(batch), np.uint64)

    def listening(first: int, piece: EpisodeBatch) -> Listener:
        digests[first : first + len(piece)] = 0

        def listen(step: Step, lanes: Lanes) -> None:
            own, score = digests[first + lanes.index], step.supervision.score
            for values in (
                step.measured,
                step.observed,
                step.supervision.sent,
                step.applied,
                *([] if score is None else [score[None]]),
            ):
                fold(own, lanes.live, values)
            digests[first + lanes.index] = own

        return listen

    unkept = np.zeros(len(batch), np.bool_)
    ran = run_episodes(batch, repeatability, unkept, most_lanes=most_lanes, horizon=horizon, listening=listening)
    return np.asarray(digests ^ ran.episodes.select(_RECORD).hash_rows().to_numpy())

"""Running a batch so that each episode's record is its own, whatever the user's code does."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Bits, Mask
from situated.core.lanes import BatchFault, Lanes
from situated.engine.episode_table import episode_rows
from situated.engine.generators import generators_position, seed_generators
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.circuit import Listener, run_batch
from situated.engine.loop.result import BatchResult
from situated.engine.loop.step import Step
from situated.engine.step_table import StepLog
from situated.evidence.digests import update_digests
from situated.evidence.format import KEY_COLUMNS, START_DIGEST, STEPS
from situated.evidence.repeatability import Repeatability

_STEPS_BETWEEN_REPORTS = 16

ListenerFactory = Callable[[int, EpisodeBatch], Listener]
"""Makes a listener for a piece of a batch that starts at the given position. A piece may be run more than once."""


class Records(NamedTuple):
    """Rows of the evidence's two tables."""

    episodes: pl.DataFrame
    steps: pl.DataFrame


def concatenate_records(parts: Sequence[Records]) -> Records:
    """Join the records of consecutive batches, in their order."""
    if len(parts) == 1:
        return parts[0]
    episodes = pl.concat([part.episodes for part in parts], rechunk=True)
    steps = pl.concat([part.steps for part in parts], rechunk=True)
    return Records(episodes, steps)


def run_episodes(
    batch: EpisodeBatch,
    repeatability: Repeatability,
    keep_steps: Mask,
    *,
    most_lanes: int | None = None,
    horizon: int | None = None,
    listening: ListenerFactory | None = None,
) -> Records:
    """Run a batch, in pieces that are small enough to fit and to keep its episodes apart.

    Args:
        batch: The episodes.
        repeatability: What is known of the user's code. It is updated with what the run shows.
        keep_steps: Whether to keep the steps of each episode.
        most_lanes: How many episodes may be in flight at once. Default: all.
        horizon: A trial's own horizon, in place of the world's. The user's rule function is then not called.
        listening: Makes a listener for each piece.

    Returns:
        The records, in the batch's order.
    """
    for policy in batch.group.policies:
        policy.activate()

    parts = []
    done = 0
    # Pieces are popped from the end, so they are pushed in reverse to run in the batch's order.
    waiting = _split_to_fit(batch, most_lanes, repeatability)[::-1]
    while waiting:
        piece = waiting.pop()
        if len(piece) > 1 and (repeatability.one_at_a_time or repeatability.draws_globally):
            waiting.extend(reversed(piece.split(1)))
            continue
        listeners = []
        if listening:
            listeners.append(listening(done, piece))
        try:
            records = _run_piece(piece, repeatability, keep_steps[done : done + len(piece)], horizon, listeners)
        except BatchFault:  # Halving isolates the episodes that cannot share a batch.
            halves = piece.split((len(piece) + 1) // 2)
            waiting.extend(reversed(halves))
            continue
        parts.append(records)
        done += len(piece)
    return concatenate_records(parts)


def _split_to_fit(batch: EpisodeBatch, most_lanes: int | None, repeatability: Repeatability) -> list[EpisodeBatch]:
    """Cut a batch by the plan's limit on lanes, and then by the limit that was measured for its world."""
    if batch.bound_arms[0].runs_alone:
        return batch.split(1)
    pieces = [batch]
    for limit in (most_lanes, repeatability.lanes_that_fit):
        if limit:
            pieces = [smaller for piece in pieces for smaller in piece.split(limit)]
    return pieces


def _run_piece(
    batch: EpisodeBatch, repeatability: Repeatability, keep_steps: Mask, horizon: int | None, listeners: list[Listener]
) -> Records:
    """Run all of a batch side by side.

    Raises:
        BatchFault: If its episodes must be run in smaller batches.
    """
    group = batch.group
    rule_function = None
    if not horizon:
        horizon = group.spec.horizon
        rule_function = group.rule_function

    start_digests = np.zeros(len(batch), np.uint64)
    if not repeatability.repeatable:
        # Noise further on would hide that the world starts the same episodes again.
        listeners = [*listeners, partial(_digest_start_states, start_digests)]
    logged = keep_steps | bool(rule_function)  # The user's rule reads the steps of every episode.
    log = None
    if logged.any():
        log = StepLog(batch, logged)
        listeners = [*listeners, log]

    result, drew_globally = _run_watching_generators(batch, horizon, listeners)
    if drew_globally:
        repeatability.draws_globally = True
        if len(batch) > 1:  # The episodes took draws from one another.
            raise BatchFault
    repeatability.draws_keyed |= bool(result.drew.any())

    has_undeclared_draws = drew_globally or repeatability.undeclared_randomness or group.is_remote
    episodes = episode_rows(batch, result, has_undeclared_draws=has_undeclared_draws)
    if not repeatability.repeatable:
        episodes = episodes.with_columns(pl.Series(START_DIGEST, start_digests))
    steps = log.take_rows() if log else pl.DataFrame(schema=STEPS)
    if rule_function:
        episodes = rule_function(episodes, steps)
        episodes_with_steps = episodes.filter(pl.Series(keep_steps))
        steps = steps.join(episodes_with_steps, on=list(KEY_COLUMNS), how="semi", maintain_order="left")
    return Records(episodes, steps)


def _run_watching_generators(batch: EpisodeBatch, horizon: int, listeners: list[Listener]) -> tuple[BatchResult, bool]:
    """Run a batch with the global random generators seeded, and say whether the user's code drew from them."""
    if not batch.group.runs_user_code:
        return run_batch(batch, horizon, listeners), False
    seed_generators(batch.world_seeds, batch.tasks)
    position_before = generators_position()
    result = run_batch(batch, horizon, listeners)
    return result, generators_position() != position_before


def _digest_start_states(digests: Bits, step: Step, lanes: Lanes) -> None:
    """Fold each episode's first state into `digests`, which are by position in the batch."""
    if lanes.step == 0:
        lane_digests = digests[lanes.index]
        update_digests(lane_digests, lanes.live, step.state)
        digests[lanes.index] = lane_digests


def make_progress_listener(progress: Callable[[float], None], done: int, batch: EpisodeBatch) -> Listener:
    """Make a listener that tells `progress` how many episodes' worth of work is done, of which `done` came before."""

    def report(step: Step, lanes: Lanes) -> None:
        if lanes.step % _STEPS_BETWEEN_REPORTS == 0:
            share_left = 1 - lanes.step / batch.group.spec.horizon
            progress(done + len(batch) - np.count_nonzero(lanes.live) * share_left)

    return report

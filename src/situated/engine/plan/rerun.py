"""Running a plan's episodes again: to get their steps, to listen to them, or to see that they come out as recorded."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Bits
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.circuit import Listener
from situated.engine.loop.step import Step
from situated.engine.plan.chunks import find_original_batch
from situated.engine.plan.packing import merge_batches
from situated.engine.plan.plan import Plan
from situated.engine.runner import ListenerFactory, Records, run_episodes
from situated.evidence.derived import split_steps
from situated.evidence.digests import update_digests
from situated.evidence.format import KEY_COLUMNS, METRIC_VALUES, STEPS, Block, EpisodeKey

_SIGNATURE_COLUMNS = [
    "end",
    "steps",
    "return",
    "alarms",
    "interventions",
    "peak_score",
    "physical_digest",
    "token_digest",
    "info_end",
    "info_any",
]
_DIGESTED_COLUMNS = ("end", "return", "physical_digest", "info_end", "info_any", METRIC_VALUES)
"""The columns of an episode's row that `digest_episodes` covers."""


class Rerun(NamedTuple):
    """What came of running recorded episodes again."""

    steps: pl.DataFrame
    """The steps of the episodes that came out as recorded, if steps were kept."""
    strays: list[EpisodeKey]
    """The episodes that came out otherwise."""


class _Repeat(NamedTuple):
    """One episode that has been run again."""

    signature: str
    steps: pl.DataFrame


def list_keys(episodes: pl.DataFrame) -> list[EpisodeKey]:
    """Give the key of each episode row."""
    return [EpisodeKey(*row) for row in episodes.select(*KEY_COLUMNS).rows()]


def compute_signatures(episodes: pl.DataFrame) -> list[str]:
    """Give for each row a value that is equal where two runs recorded the same episode."""
    return [repr(row) for row in episodes[_SIGNATURE_COLUMNS].rows()]  # As text, a NaN equals itself.


def rerun_batch(
    plan: Plan,
    batch: EpisodeBatch,
    *,
    keeps_steps: bool = False,
    make_listener: ListenerFactory | None = None,
    horizon: int | None = None,
) -> Records:
    """Run some of a plan's episodes apart from the run that records them, within the plan's limit on lanes.

    Args:
        plan: The plan. What it knows of the controller's repeatability is updated.
        batch: The episodes.
        keeps_steps: Whether to keep their steps.
        make_listener: Makes a listener for each piece of the batch.
        horizon: A trial's own horizon, in place of the world's.
    """
    return run_episodes(
        batch,
        plan.repeatability[batch.group.controller],
        np.full(len(batch), keeps_steps),
        most_lanes=plan.most_lanes(batch.group, keeps_steps=keeps_steps),
        horizon=horizon,
        listening=make_listener,
    )


def rerun(
    plan: Plan,
    recorded: pl.DataFrame,
    blocks: Sequence[Block] = (),
    *,
    keeps_steps: bool = False,
    make_listener: ListenerFactory | None = None,
) -> Rerun:
    """Run recorded episodes again, and check that each comes out as it was recorded.

    Batched code may round differently in another batch, so an episode of such code that differs is also tried in the
    batch that the run gave it. If it then matches, the plan records that the controller depends on its batch.

    Args:
        plan: The plan of their study.
        recorded: Their rows.
        blocks: The run's blocks, from which the original batches are found. Without them, none is tried.
        keeps_steps: Whether to keep their steps.
        make_listener: Makes a listener for each piece of a batch. An original batch is run without one.
    """
    expected = dict(zip(list_keys(recorded), compute_signatures(recorded), strict=True))
    steps = [pl.DataFrame(schema=STEPS)]
    strays = []
    batches = [batch for _, batch in plan.gather_batches(list(expected))]
    if any(block.seeds_by_arm for block in blocks):  # A grown run has an episode or two on each of many groups.
        batches = merge_batches(batches)
    in_original_batches: dict[EpisodeKey, _Repeat] = {}
    for batch in batches:
        records = rerun_batch(plan, batch, keeps_steps=keeps_steps, make_listener=make_listener)
        policy = batch.group.policy
        repeatability = plan.repeatability[batch.group.controller]
        may_depend_on_batch = bool(blocks) and policy.batched and policy.runs_user_code and repeatability.repeatable
        episodes = zip(
            list_keys(records.episodes), compute_signatures(records.episodes), split_steps(*records), strict=True
        )
        for key, signature, episode_steps in episodes:
            if signature != expected[key] and may_depend_on_batch:
                if key not in in_original_batches:
                    in_original_batches |= _rerun_original_batch(plan, blocks, key, expected, keeps_steps=keeps_steps)
                signature, episode_steps = in_original_batches[key]
                if signature == expected[key]:
                    repeatability.batch_dependent = True
                else:
                    may_depend_on_batch = False  # If that does not help this episode, it will not help the others.
            if signature != expected[key]:
                strays.append(key)
            elif keeps_steps:
                steps.append(episode_steps)
    return Rerun(pl.concat(steps, rechunk=True), strays)


def _rerun_original_batch(
    plan: Plan, blocks: Sequence[Block], key: EpisodeKey, wanted: Collection[EpisodeKey], *, keeps_steps: bool
) -> dict[EpisodeKey, _Repeat]:
    """Run the whole batch that the run gave one episode, and give what came of each `wanted` episode in it."""
    batch, _ = find_original_batch(plan, blocks, key)
    lanes = zip(batch.arms.tolist(), batch.tasks.tolist(), batch.seeds.tolist(), strict=True)
    keys = [EpisodeKey(key.controller, batch.group.arms[arm].name, task, seed) for arm, task, seed in lanes]
    is_wanted = np.array([lane_key in wanted for lane_key in keys])
    records = run_episodes(batch, plan.repeatability[key.controller], is_wanted & keeps_steps)
    episodes = records.episodes.filter(is_wanted)
    repeats = map(_Repeat, compute_signatures(episodes), split_steps(episodes, records.steps))
    return dict(zip(list_keys(episodes), repeats, strict=True))


def digest_episodes(plan: Plan, batch: EpisodeBatch, horizon: int | None = None) -> Bits:
    """Run a batch, and give for each episode a digest of its record and of every signal, images included."""
    digests = np.zeros(len(batch), np.uint64)

    def make_listener(first: int, piece: EpisodeBatch) -> Listener:
        digests[first : first + len(piece)] = 0  # The piece may have been run before.
        return partial(_digest_signals, digests[first:])

    records = rerun_batch(plan, batch, make_listener=make_listener, horizon=horizon)
    row_digests = records.episodes.select(_DIGESTED_COLUMNS).hash_rows().to_numpy()
    return np.asarray(digests ^ row_digests)


def _digest_signals(digests: Bits, step: Step, lanes: Lanes) -> None:
    """Fold a step's signals into `digests`, which are by position in the batch."""
    signals = [step.measured, step.observed, step.supervision.sent, step.applied]
    if step.supervision.score is not None:
        signals.append(step.supervision.score[None])
    lane_digests = digests[lanes.index]
    for values in signals:
        update_digests(lane_digests, lanes.live, values)
    digests[lanes.index] = lane_digests

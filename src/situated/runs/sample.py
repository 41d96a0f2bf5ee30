"""The sample of episodes that is run again as a run closes, so that their steps are stored with it.

A stray is an episode that, when run again, does not come out as recorded.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from situated.analysis.summary import Summary
from situated.core.arrays import pick_evenly
from situated.engine.plan.plan import Plan, episode_bytes
from situated.engine.plan.repeatability import select_rerunnable
from situated.engine.plan.rerun import list_keys, rerun
from situated.engine.tables import step_bytes
from situated.evidence.format import FACTS, KEY_COLUMNS, EpisodeKey
from situated.evidence.reader import Evidence

MOST_SAMPLED_ARMS = 100
MOST_SAMPLED_EPISODES = 3 * MOST_SAMPLED_ARMS
"""An arm gives its worst episode, that one's partner on the reference, and its first."""
SAMPLE_BYTES = 32 * 2**20
"""The most memory that the sample's steps may take."""
_MOST_BYTES_RISKED = 4 * SAMPLE_BYTES
"""The most memory that the steps may take if every episode strays from its record, and goes on to the horizon."""

_PAIRING_COLUMNS = ["controller", "task", "seed"]
"""What an episode shares with its partners on other arms."""


class Sample(NamedTuple):
    """The sampled episodes of a run, and what came of running them again."""

    episodes: pl.DataFrame
    """The sampled episodes' rows, as recorded."""
    steps: pl.DataFrame
    """The steps of the episodes that came out as recorded, unless they are stored already."""
    strays: list[EpisodeKey]
    """The episodes that did not come out as recorded."""
    too_long: int
    """How many episodes were left out because each alone would overfill the sample."""


def pick_rows_evenly(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """Pick at most `most` rows, evenly spaced from the first to the last."""
    return rows[pick_evenly(rows.height, most)]


def pick_worst_episodes(plan: Plan, summary: Summary, featured: Sequence[str], most: int) -> pl.DataFrame:
    """Pick at most `most` of the arms' worst episodes that can be run again. Any `featured` arms alone are used."""
    worst = summary.worst
    if featured:
        worst = pl.concat([worst.filter(arm=arm) for arm in featured])
    return pick_rows_evenly(select_rerunnable(plan, worst), most)


def take_sample(plan: Plan, evidence: Evidence, summary: Summary, featured: Sequence[str]) -> Sample:
    """Choose the episodes whose steps are most worth keeping, and run them again."""
    candidates = _list_candidates(plan, evidence, summary, featured)
    episodes, too_long = _fit_into_room(plan, candidates)

    # Finding the strays first runs the sample twice, so it is done only to save memory.
    strays: list[EpisodeKey] = []
    if episodes.height * max(map(episode_bytes, plan.groups)) > _MOST_BYTES_RISKED:
        strays = rerun(plan, episodes, evidence.blocks).strays
    is_sound = pl.Series([key not in strays for key in list_keys(episodes)], dtype=pl.Boolean)
    again = rerun(plan, episodes.filter(is_sound), evidence.blocks, keeps_steps=True)
    steps = again.steps.filter(~_is_stored_already(evidence))
    return Sample(episodes, steps, [*strays, *again.strays], too_long)


def _list_candidates(plan: Plan, evidence: Evidence, summary: Summary, featured: Sequence[str]) -> pl.DataFrame:
    """List each arm's worst episode with its partner on the reference, and then each arm's first episode."""
    worst = pick_worst_episodes(plan, summary, featured, MOST_SAMPLED_ARMS)
    firsts = summary.firsts.join(worst, on=["controller", "arm"], how="semi", maintain_order="left")
    pairs = pl.concat([worst.select(*FACTS), *_read_partners(evidence, worst)])

    # Room for steps may run out, and an episode is worth most beside its partner, so the two take one turn.
    turns = worst.select(*_PAIRING_COLUMNS, turn=pl.int_range(pl.len())).unique(_PAIRING_COLUMNS, keep="first")
    pairs = pairs.join(turns, on=_PAIRING_COLUMNS, maintain_order="left").sort("turn", maintain_order=True)

    candidates = select_rerunnable(plan, pl.concat([pairs.select(*FACTS), firsts.select(*FACTS)]))
    return candidates.unique(list(KEY_COLUMNS), keep="first", maintain_order=True)


def _read_partners(evidence: Evidence, episodes: pl.DataFrame) -> list[pl.DataFrame]:
    """Read the reference's episodes that are paired with those `episodes` that are on other arms."""
    reference = evidence.arms[0]
    keys = episodes.filter(pl.col("arm") != reference).select(*KEY_COLUMNS).with_columns(arm=pl.lit(reference))
    spans = [evidence.span_of(key) for key in list_keys(keys.unique())]
    if not spans:
        return []
    return [rows.join(keys, on=list(KEY_COLUMNS), how="semi") for rows in evidence.stream_episodes(spans=spans)]


def _fit_into_room(plan: Plan, candidates: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Take the `candidates` in order while their steps fit, and count those that could never fit."""
    sizes = (candidates["steps"] * max(map(step_bytes, plan.groups))).to_list()
    room = SAMPLE_BYTES
    places = []
    for place, size in enumerate(sizes):
        if size <= room:
            room -= size
            places.append(place)
    too_long = sum(size > SAMPLE_BYTES for size in sizes)
    return candidates[places], too_long


def _is_stored_already(evidence: Evidence) -> pl.Expr:
    """Say whether a step is of a block that stores all of its steps."""
    in_blocks = [
        pl.col("arm").is_in(block.arms) & _has_seed_among(block.seeds) for block in evidence.blocks if block.all_steps
    ]
    # The leading False is the answer where there is no such block.
    return pl.any_horizontal(False, *in_blocks)


def _has_seed_among(seeds: Sequence[int]) -> pl.Expr:
    if isinstance(seeds, range):
        return pl.col("seed").is_between(seeds[0], seeds[-1])
    return pl.col("seed").is_in(seeds)

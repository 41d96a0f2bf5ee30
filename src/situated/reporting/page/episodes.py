"""Which of the stored episodes go into the viewer. Nothing is run again for it.

Episodes take turns for the room on a page, and a lower `turn` goes in sooner. An arm's worst episode has the turn 0,
its next worst 1, and so on. Their partners, which are the episodes of the same task and seed on other arms, come later.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from situated.analysis.arms import ArmKey
from situated.analysis.drawn import arms_as_drawn
from situated.analysis.failures import add_why, sort_worst_first
from situated.analysis.summary import Summary
from situated.evidence.format import ARM_COLUMNS, CLOSING, FACTS, KEY_COLUMNS, EpisodeKey
from situated.evidence.manifest import ArmRecord, WorldRecord
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import read_rule, score

MOST_ARMS = 100
MOST_STEPS = 5000
"""The most steps of one episode that the viewer has. A longer episode loses its first steps."""

_MOST_EPISODES = 600
_MOST_NUMBERS = 1_200_000
"""The budget for the signals of all episodes together."""
_CHANNEL_LIMITS = (24, 12, 6, 3)
"""The limits on a signal's channels. The first that leaves room for every arm's worst episode is used."""
_HEADROOM = 1.2
"""The factor by which the budget must exceed what the worst episodes take, so that a few others fit too."""
_EPISODES_AN_ARM = 12
_HALF_A_TURN = 0.5
"""How long after its episode a partner comes, at the soonest."""

_KEYS = list(KEY_COLUMNS)
_PARTNER_KEYS = ("controller", "task", "seed")

_BlockReader = Callable[[], Iterator[pl.DataFrame]]
"""A function that reads some episodes' facts from their start, a bounded number at a time."""


class ChosenEpisode(NamedTuple):
    """What the viewer needs of an episode's facts."""

    key: EpisodeKey
    name: str | None
    """Its name in a log."""
    outcome: str
    end: str
    why: str | None
    steps: int
    final_error: float | None
    episode_return: float | None
    realised: list[float] | None
    """What its stages measured, as `analysis/realised.py` lays that out."""
    arm: ArmRecord
    """Its arm, with the values that it drew."""


class Choice(NamedTuple):
    """The episodes that fit on a page."""

    episodes: list[ChosenEpisode]
    """Worst first."""
    channels: int
    """The most channels that are kept of a signal."""


def choose_episodes(evidence: Evidence, summary: Summary, arms: Sequence[ArmKey]) -> Choice:
    """Choose as many episodes as fit: of these `arms` if every step is stored, and otherwise of the stored sample."""
    if evidence.manifest.all_steps:
        read_blocks = _make_reader_of_arms(evidence, arms)
    else:
        read_blocks = _make_reader_of_sample(evidence, summary)
    candidates = _rank_candidates(evidence, read_blocks).filter(pl.col("steps") > 0)

    length = pl.col("steps").clip(0, MOST_STEPS)
    worst_of_each_arm = candidates.filter(pl.col("turn") == 0)
    channels = _choose_channel_limit(evidence.world, worst_of_each_arm.select(_HEADROOM * length.sum()).item())
    numbers = length * _count_numbers_per_step(evidence.world, channels)
    chosen = candidates.filter(numbers.cum_sum() <= _MOST_NUMBERS).head(_MOST_EPISODES)
    return Choice(_read_chosen(evidence, add_why(sort_worst_first(chosen), evidence)), channels)


def _make_reader_of_arms(evidence: Evidence, arms: Sequence[ArmKey]) -> _BlockReader:
    """Make a reader of all the episodes of some arms, which may be too many to hold at once."""
    wanted = pl.DataFrame(arms, schema=list(ARM_COLUMNS), orient="row")
    spans = [evidence.span(controller, arm) for controller, arm in arms]

    def read_blocks() -> Iterator[pl.DataFrame]:
        for block in evidence.stream_episodes(spans=spans):
            yield block.join(wanted, on=ARM_COLUMNS, how="semi")

    return read_blocks


def _make_reader_of_sample(evidence: Evidence, summary: Summary) -> _BlockReader:
    """Make a reader of the episodes whose steps were sampled. Only facts that the summary lacks are read from files."""
    sampled = evidence.read_part(CLOSING, "steps").select(_KEYS).unique()
    in_summary = pl.concat([summary.worst, summary.firsts]).unique(_KEYS).join(sampled, on=_KEYS, how="semi")
    blocks = [in_summary.select(*FACTS)]
    lacking = sampled.join(in_summary, on=_KEYS, how="anti")
    if lacking.height:
        spans = [evidence.span_of(EpisodeKey(*key)) for key in lacking.rows()]
        for block in evidence.stream_episodes(spans=spans):
            blocks.append(block.join(sampled, on=_KEYS, how="semi"))
    sample = pl.concat(blocks).unique(_KEYS)
    return lambda: iter([sample])


def _rank_candidates(evidence: Evidence, read_blocks: _BlockReader) -> pl.DataFrame:
    """Give each arm's worst few episodes, its first, and the partners of those: scored, and in the order of `turn`."""
    rule = read_rule(evidence)
    is_first = (pl.col("task") == 0) & (pl.col("seed") == evidence.seeds[0])

    def keep_worst_and_first(episodes: pl.DataFrame) -> pl.DataFrame:
        ranked = sort_worst_first(episodes).with_columns(turn=pl.int_range(pl.len()).over(ARM_COLUMNS))
        return ranked.filter((pl.col("turn") < _EPISODES_AN_ARM) | is_first)

    worst_of_blocks = [keep_worst_and_first(score(block, rule)) for block in read_blocks()]
    worst = keep_worst_and_first(pl.concat(worst_of_blocks))

    # The first episodes come straight after the very worst, and a partner on the reference straight after its episode.
    # Other partners wait for all of the worst few.
    soonest_turn = pl.when(is_first).then(0).otherwise("turn").min()
    turns = worst.group_by(_PARTNER_KEYS).agg(turn=soonest_turn)
    partners = pl.concat(score(block, rule).join(turns, on=_PARTNER_KEYS) for block in read_blocks())
    is_on_reference = pl.col("arm") == evidence.arms[0]
    wait = pl.when(is_first | is_on_reference).then(0).otherwise(_EPISODES_AN_ARM)
    partners = partners.with_columns(turn=pl.col("turn") + wait + _HALF_A_TURN).select(worst.columns)

    candidates = pl.concat([worst.cast({"turn": pl.Float64}), partners])
    return candidates.sort("turn", evidence.position()).unique(_KEYS, keep="first", maintain_order=True)


def _choose_channel_limit(world: WorldRecord, steps: float) -> int:
    """Give the largest limit with which this many steps fit the budget, or the smallest if none does."""
    for channels in _CHANNEL_LIMITS:
        if steps * _count_numbers_per_step(world, channels) <= _MOST_NUMBERS:
            return channels
    return _CHANNEL_LIMITS[-1]


def _count_numbers_per_step(world: WorldRecord, channels: int) -> int:
    """Count about how many numbers a step takes: a score, an error, each of the world's signals twice, and any pose."""
    count = 2 + 2 * sum(min(signal.width, channels) for signal in world.signals.values())
    if world.drawing:
        count += world.drawing.positions
    return count


def _arm_of(evidence: Evidence, episode: pl.DataFrame) -> ArmRecord:
    arm = evidence.declared_arms[episode["arm"].item()]
    if "drawn" not in arm:
        return arm
    return arms_as_drawn(arm, episode)[0]


def _read_chosen(evidence: Evidence, episodes: pl.DataFrame) -> list[ChosenEpisode]:
    return [
        ChosenEpisode(
            key=EpisodeKey(row["controller"], row["arm"], row["task"], row["seed"]),
            name=row["episode"],
            outcome=row["outcome"],
            end=row["end"],
            why=row["why"],
            steps=row["steps"],
            final_error=row["final_error"],
            episode_return=row["return"],
            realised=row["realised"],
            arm=_arm_of(evidence, episodes[place]),
        )
        for place, row in enumerate(episodes.iter_rows(named=True))
    ]

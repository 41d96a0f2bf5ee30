"""The stored episodes that go into the viewer. Nothing is run again for it."""

from collections.abc import Iterator

import polars as pl

from situated.analysis.failures import sort_worst_first
from situated.analysis.summary import Summary
from situated.evidence.format import ARM_COLUMNS, CLOSING, FACTS, KEY_COLUMNS, EpisodeKey
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import read_rule, score

MOST_ARMS = 100
_EPISODES_AN_ARM = 12
_PAIR = ("controller", "task", "seed")


def _candidates(evidence: Evidence, summary: Summary, arms: pl.DataFrame) -> pl.DataFrame:
    """Scored episodes with stored steps, each with its `turn`: each arm's worst, then its first and their partners."""
    rule = read_rule(evidence)
    if evidence.manifest.all_steps:
        spans = [evidence.span(*arm) for arm in arms.rows()]

        def blocks() -> Iterator[pl.DataFrame]:
            return (block.join(arms, on=ARM_COLUMNS, how="semi") for block in evidence.stream_episodes(spans=spans))
    else:
        stored = evidence.read_part(CLOSING, "steps").select(*KEY_COLUMNS).unique()
        known = (
            pl.concat([summary.worst, summary.firsts])
            .unique(list(KEY_COLUMNS))
            .join(stored, on=list(KEY_COLUMNS), how="semi")
        )
        lacking = [
            evidence.span_of(EpisodeKey(*key)) for key in stored.join(known, on=list(KEY_COLUMNS), how="anti").rows()
        ]
        rest = [
            block.join(stored, on=list(KEY_COLUMNS), how="semi")
            for block in (evidence.stream_episodes(spans=lacking) if lacking else ())
        ]
        sample = pl.concat([known.select(*FACTS), *rest]).unique(list(KEY_COLUMNS))

        def blocks() -> Iterator[pl.DataFrame]:
            return iter([sample])

    def ranked(rows: pl.DataFrame) -> pl.DataFrame:
        return sort_worst_first(rows).with_columns(turn=pl.int_range(pl.len()).over(ARM_COLUMNS))

    is_first = (pl.col("task") == 0) & (pl.col("seed") == evidence.seeds[0])
    is_wanted = (pl.col("turn") < _EPISODES_AN_ARM) | is_first
    worst = ranked(pl.concat(ranked(score(block, rule)).filter(is_wanted) for block in blocks())).filter(is_wanted)
    turns = worst.group_by(_PAIR).agg(pl.when(is_first).then(0).otherwise("turn").min().alias("turn"))
    partners = pl.concat(score(block, rule).join(turns, on=_PAIR) for block in blocks())
    later = pl.when(is_first | (pl.col("arm") == evidence.arms[0])).then(0).otherwise(_EPISODES_AN_ARM)
    partners = partners.with_columns(turn=pl.col("turn") + later + 0.5).select(worst.columns)
    every = pl.concat([worst.cast({"turn": pl.Float64}), partners])
    return every.sort("turn", evidence.position()).unique(list(KEY_COLUMNS), keep="first", maintain_order=True)

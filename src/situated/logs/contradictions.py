"""Rows of a log that contradict each other, or themselves, which are refused with their lines.

In the rows here, `row` is the number of a row's episode, and `moment` is its time or its step.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from situated.core.errors import InputError, format_list
from situated.core.paths import format_path
from situated.evidence.format import ENDS
from situated.logs.gaps import IS_FIRST
from situated.scoring.outcomes import OUTCOMES


def _name_lines(rows: pl.DataFrame, files: Sequence[Path]) -> str:
    """Say where one or two rows were written."""
    places = rows.select("file", "line").rows()
    if rows["file"].n_unique() > 1:
        return " and ".join(f"{format_path(files[file])} line {line}" for file, line in places)
    noun = "lines" if len(places) > 1 else "line"
    lines = " and ".join(str(line) for _, line in places)
    return f"{format_path(files[rows['file'][0]])}: {noun} {lines}"


def _refuse_repeated_moments(episodes: pl.DataFrame, rows: pl.DataFrame, files: Sequence[Path]) -> None:
    is_repeat = ~IS_FIRST & (pl.col("moment").diff() == 0)
    repeats = rows.select(is_repeat.arg_true()).to_series()
    if not len(repeats):
        return
    pair = rows.slice(repeats[0] - 1, 2)
    remedy = "Keep one, or tell the episodes apart."
    if pair["file"].n_unique() > 1:
        remedy += ' If each file counts its own episodes, add "$file" to log.episode.'
    episode = episodes["episode"][pair["row"][0]]
    raise InputError(
        f'{_name_lines(pair, files)} are both moment {pair["moment"][0]:.15g} of the episode "{episode}". {remedy}'
    )


def _refuse_clashing_columns(rows: pl.DataFrame, files: Sequence[Path]) -> None:
    ended_otherwise = pl.col("end").is_in(["arrived", "horizon", "logged"])
    clashes = {
        "an intervention that began, and nobody intervening": pl.col("began") & ~pl.col("intervened"),
        "another end for an episode that was terminated": ended_otherwise & pl.col("terminated").any().over("row"),
    }
    for clash, has_clash in clashes.items():
        faulty = rows.filter(has_clash)
        if faulty.height:
            raise InputError(f"{_name_lines(faulty.head(1), files)} has {clash}. Mend one of the two.")


def _check_one_known_word(
    rows: pl.DataFrame, files: Sequence[Path], *, role: str, words: Collection[str], choices: Sequence[str]
) -> None:
    """Check that a role has at most one value in each episode, which is among the `words`. Offer the `choices`."""
    filled = rows.filter(pl.col(role).is_not_null())
    strange = filled.filter(~pl.col(role).is_in(list(words)))
    if strange.height:
        raise InputError(
            f'{_name_lines(strange.head(1), files)} has {role} = "{strange[role][0]}". Use one of '
            f"{format_list(choices)}, "
            "or leave it blank."
        )
    distinct = filled.unique(["row", role], keep="first", maintain_order=True)
    pair = distinct.filter(pl.col("row").is_duplicated()).head(2)
    if pair.height:
        raise InputError(
            f'{_name_lines(pair, files)} give one episode the {role} values "{pair[role][0]}" and "{pair[role][1]}". '
            "Keep one."
        )


def refuse_contradictions(
    episodes: pl.DataFrame, rows: pl.DataFrame, files: Sequence[Path], claims: Collection[str]
) -> None:
    """Refuse a bucket's rows if they cannot all be true.

    Args:
        episodes: The bucket's episodes.
        rows: Their rows in order, with every column that a step is made from.
        files: The log's files, by their numbers.
        claims: The words that `claimed` may hold.
    """
    _refuse_repeated_moments(episodes, rows, files)
    _refuse_clashing_columns(rows, files)
    _check_one_known_word(rows, files, role="claimed", words=claims, choices=("success", *OUTCOMES, "a flag"))
    _check_one_known_word(rows, files, role="end", words=ENDS, choices=ENDS)

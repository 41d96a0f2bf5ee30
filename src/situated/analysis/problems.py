"""What a check of evidence has found wrong, and how it compares what is stored with what should be."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.core.text import format_count
from situated.evidence.derived import to_matrix
from situated.evidence.format import KEY_COLUMNS

ROUNDING = 1e-12
"""The relative slack for a number that is worked out again, perhaps in another order."""
_ABSOLUTE_SLACK = 1e-3
"""The slack near zero, as a multiple of the relative slack."""


class Problems:
    """Each kind of fault once, with how many episodes have it and one that does. It iterates as sentences.

    Attributes:
        others: Sentences on the faults that belong to no episode.
    """

    def __init__(self) -> None:
        self.others: list[str] = []
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def note(self, episodes: pl.DataFrame, is_faulty: pl.Expr | pl.Series, what: str) -> None:
        """Count the episodes that have a fault. `what` is the clause that follows "In 3 episodes,"."""
        faulty = episodes.filter(is_faulty)
        if not faulty.height:
            return
        self._counts[what] += faulty.height
        controller, arm, task, seed = faulty.select(*KEY_COLUMNS).row(0)
        self._examples.setdefault(what, f'controller "{controller}", arm "{arm}", task {task}, seed {seed}')

    def __iter__(self) -> Iterator[str]:
        yield from dict.fromkeys(self.others)
        for what, count in self._counts.items():
            yield f"In {format_count(count, 'episode')}, {what}. One is {self._examples[what]}."


def differs(first: pl.Series, second: pl.Series, slack: float = 0.0) -> pl.Series:
    """Compare two columns row by row, with a relative `slack` for floats. A NaN equals a NaN, and a null a null."""
    if first.dtype not in (pl.Float64, pl.List(pl.Float64)):
        return first.ne_missing(second)
    first_rows = _to_rows(first)
    second_rows = _to_rows(second)
    if first_rows.shape != second_rows.shape:
        return pl.Series(np.ones(len(first), np.bool_))
    is_close = np.isclose(first_rows, second_rows, rtol=slack, atol=slack * _ABSOLUTE_SLACK, equal_nan=True)
    return pl.Series(np.asarray(~is_close.all(axis=1)))


def _to_rows(column: pl.Series) -> Floats:
    if column.dtype.is_nested():
        return to_matrix(column)
    return column.to_numpy()[:, None]

"""What a check of evidence has found wrong."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from situated.core.text import counted
from situated.evidence.format import KEY


class Problems:
    """Each kind of fault once, with how many episodes have it and one that does."""

    def __init__(self) -> None:
        self._counts, self._examples, self.others = Counter[str](), dict[str, str](), list[str]()

    def note(self, episodes: pl.DataFrame, faulty: pl.Expr | pl.Series, what: str) -> None:
        if (rows := episodes.filter(faulty)).height:
            self._counts[what] += rows.height
            self._examples.setdefault(
                what, 'controller "{}", arm "{}", task {}, seed {}'.format(*rows.select(*KEY).row(0))
            )

    def __iter__(self) -> Iterator[str]:
        yield from dict.fromkeys(self.others)
        for what, count in self._counts.items():
            yield f"In {counted(count, 'episode')}, {what}. One is {self._examples[what]}."

"""Lists that name their entries, as a JointState does, put in one order across topics and files."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from situated.core.errors import InputError, listing
from situated.logs.layout import Layout

Names = tuple[str, ...]


def _picked(columns: Sequence[object] | None) -> Names:
    """The joints that the columns pick by name, if every one does."""
    found = [re.search(r"\[(\d*[^\d\]][^\]]*)\]$", str(column)) for column in columns or ()]
    return tuple(dict.fromkeys(own[1] for own in found if own)) if all(found) else ()


class JointOrder:
    """It is that of the state, in the first file that names it."""

    def __init__(self) -> None:
        self.order: Names = ()
        self._names: dict[str, Names] = {}
        """By column, what its numbers are called once they are in order."""

    def _settle(self, labels: Mapping[str, Names], layout: Layout) -> None:
        state = layout.state or layout.next_state or ("",)
        self._leading, self.order = state[0], labels.get(state[0]) or _picked(state)
        for role in ("target", "command", "observed") if state[0] in labels else ():
            if (own := _picked(getattr(layout, role))) != self.order and sorted(own) == sorted(self.order):
                raise InputError(
                    f"{state[0]} is of {listing(self.order, 4)}, and log.{role} picks {listing(own, 4)}. Pick them in "
                    "the same order, or pick the state's by name too."
                )

    def places(self, labels: Mapping[str, Names], layout: Layout) -> dict[str, pl.Expr]:
        """From one file's `labels` by column: for each channel that must move, what goes in its place."""
        if not self.order:
            self._settle(labels, layout)
        moved, order = dict[str, pl.Expr](), self.order
        for column, own in labels.items():
            is_of_the_state = len(own) == len(order) and bool(set(own) & set(order))
            wanted = order if is_of_the_state else self._names.get(column, own)
            if own != wanted and len(own) == len(wanted) and set(own) & set(wanted):
                if sorted(own) != sorted(set(wanted)):
                    other = self._leading if is_of_the_state else "the file before it"
                    raise InputError(
                        f"{other} is of {listing(wanted, 4)}, and {column} of {listing(own, 4)}. Pick each entry by "
                        f"its name, as in {column}[{min(set(own) & set(wanted))}]."
                    )
                moved |= {
                    f"{column}\0{place}": pl.col(f"{column}\0{own.index(name)}") for place, name in enumerate(wanted)
                }
            self._names.setdefault(column, wanted)
        return moved

    def entries(self, column: str, width: int) -> Sequence[str | int]:
        names = self._names.get(column, ())
        return names if len(names) == width else range(width)


def reordered(rows: pl.DataFrame, places: Mapping[str, pl.Expr]) -> pl.DataFrame:
    return rows.with_columns(**{name: source for name, source in places.items() if name in rows.columns})

"""Lists that name their entries, as a JointState does, put in one order across topics and files."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from situated.core.errors import InputError, format_list
from situated.logs.frames import channel_key
from situated.logs.layout import Layout

Names = tuple[str, ...]
Moves = dict[str, pl.Expr]
"""For the key of each channel that is out of order, the channel that goes in its place."""

_PICKED_BY_NAME = re.compile(r"\[(\d*[^\d\]][^\]]*)\]$")
"""The end of a column such as `position[knee]`, and not of `position[0]`."""


def _picked_joints(columns: Sequence[str]) -> Names:
    """List the joints that the columns pick by name, or none unless every column does."""
    joints = []
    for column in columns:
        match = _PICKED_BY_NAME.search(column)
        if not match:
            return ()
        joints.append(match[1])
    return tuple(dict.fromkeys(joints))


def _are_of_the_same_joints(names: Names, others: Names) -> bool:
    """Whether two lists are equally long and share a name, and so are meant to be of the same joints."""
    return len(names) == len(others) and bool(set(names) & set(others))


class JointOrder:
    """The order of a log's joints, which is that of the state in the first file that names them."""

    def __init__(self) -> None:
        self.order: Names = ()
        self._state_column = ""
        """The column from which the order was taken."""
        self._names: dict[str, Names] = {}
        """By column, what its entries are called once they are in order."""

    def find_moves(self, labels: Mapping[str, Names], layout: Layout) -> Moves:
        """Work out how one file's channels must move to be in order.

        Args:
            labels: By column, what the file calls the entries of that column's list.
            layout: The log's keys.

        Raises:
            InputError: If two lists share some of their joints and not all.
        """
        if not self.order:
            self._take_order_from_state(labels, layout)
        moves: Moves = {}
        for column, names in labels.items():
            if _are_of_the_same_joints(names, self.order):
                wanted = self.order
                source = self._state_column
            else:
                wanted = self._names.get(column, names)
                source = "the file before it"
            if names != wanted and _are_of_the_same_joints(names, wanted):
                if sorted(names) != sorted(set(wanted)):
                    raise InputError(
                        f"{source} is of {format_list(wanted, 4)}, and {column} of {format_list(names, 4)}. Pick each "
                        f"entry by its name, as in {column}[{min(set(names) & set(wanted))}]."
                    )
                for place, name in enumerate(wanted):
                    moves[channel_key(column, place)] = pl.col(channel_key(column, names.index(name)))
            self._names.setdefault(column, wanted)
        return moves

    def _take_order_from_state(self, labels: Mapping[str, Names], layout: Layout) -> None:
        state_columns = layout.state_columns or ("",)
        self._state_column = state_columns[0]
        self.order = labels.get(self._state_column, ())
        if not self.order:
            self.order = _picked_joints(state_columns)
        if self._state_column not in labels:
            return
        for role in ("target", "command", "observed"):
            picked = _picked_joints(layout.columns_of(role))
            if picked != self.order and sorted(picked) == sorted(self.order):
                raise InputError(
                    f"{self._state_column} is of {format_list(self.order, 4)}, and log.{role} picks "
                    f"{format_list(picked, 4)}. Pick them in the same order, or pick the state's by name too."
                )

    def entry_labels(self, column: str, width: int) -> Sequence[str | int]:
        """Give what each of a column's `width` entries is called: its joint if that is known, or else its index."""
        names = self._names.get(column, ())
        if len(names) == width:
            return names
        return range(width)


def reorder_channels(rows: pl.DataFrame, moves: Moves) -> pl.DataFrame:
    """Reorder a frame's channels. Moves of channels that it lacks are skipped."""
    return rows.with_columns(**{key: source for key, source in moves.items() if key in rows.columns})

"""Which episode each of a log's parsed rows belongs to.

The columns that say so are taken off each batch of rows. Each distinct set of their values becomes one owner of that
batch, and a row keeps only its `owner`'s number. Names are then tidied and joined once an owner, and not once a row.
"""

import polars as pl

from situated.logs.cells import begins_a_run
from situated.logs.layout import Layout
from situated.logs.names import looks_commented, strip_added_zeros
from situated.logs.rows import role_of

IDENTITY = ("controller", "arm", "episode", "given_task", "given_seed")
"""The columns that together tell one episode from all others."""
_DEFAULTS = {"controller": "controller", "arm": "reference", "given_task": 0, "given_seed": 0}


def episode_name_parts(rows: pl.DataFrame) -> list[str]:
    """List the columns that make up an episode's name."""
    return [name for name in rows.columns if name.startswith("episode:")]


def recording_keys(rows: pl.DataFrame) -> list[str]:
    """List the columns that say which recording a row is of. Without `split`, each recording is an episode."""
    return [*episode_name_parts(rows), *(name for name in _DEFAULTS if name in rows.columns)]


def find_owners(rows: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the distinct values of the `keys`, each with its first `line`, and the rows with their `owner`'s number."""
    is_new = begins_a_run(rows.select(keys))
    runs = rows.select(*keys, "line").filter(is_new)
    owners = runs.unique(keys, keep="first", maintain_order=True).with_row_index("owner")
    owner_of_run = runs.join(owners, on=keys, nulls_equal=True, maintain_order="left")["owner"]
    return owners, rows.with_columns(owner=owner_of_run.gather(is_new.cum_sum() - 1))


def _label_piece(name_parts: list[str], layout: Layout) -> pl.Expr:
    """Label each piece that `split` made by its number, and by its mark if it has one."""
    piece = pl.col("piece")
    if layout.splits_evenly:  # a row on the very end of the last piece is no episode of its own
        recording = [*name_parts, *_DEFAULTS]
        is_last = piece == piece.max().over(recording)
        has_one_row = pl.col("rows").sum().over(*recording, "piece") == 1
        piece = pl.when(is_last & has_one_row & (piece > 1)).then(piece - 1).otherwise(piece)
    return pl.concat_str(piece, pl.format("({})", "mark"), separator=" ", ignore_nulls=True)


def name_owners(owners: pl.DataFrame, layout: Layout, warnings: list[str]) -> pl.DataFrame:
    """Give the owners of all batches every column of `IDENTITY`, and say whether a name of each `is_commented` out."""
    name_parts = episode_name_parts(owners)
    labels = [name for name in (*name_parts, "arm", "controller") if name in owners.columns]
    tidied = [strip_added_zeros(owners[name], role_of(name), warnings) for name in labels]
    is_commented = pl.any_horizontal(False, *(looks_commented(owners[name]) for name in labels))
    defaults = {name: pl.lit(value) for name, value in _DEFAULTS.items() if name not in owners.columns}
    owners = owners.with_columns(*tidied, is_commented=is_commented, **defaults)
    owners = owners.cast({"given_task": pl.Int64, "given_seed": pl.Int64})

    words = list(map(pl.col, name_parts))
    if layout.split:
        words.append(_label_piece(name_parts, layout))
    episode = pl.concat_str(words, separator=" / ") if words else pl.lit("")
    return owners.with_columns(episode=episode)

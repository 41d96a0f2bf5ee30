"""The names of a log's episodes, arms and controllers, as a spreadsheet may have reformatted them."""

import polars as pl

from situated.core.errors import InputError, listing

_TOTALS = r"(?i)^((grand |sub-?)?totals?|summe?|mean|average)\s*:?$"
_COMMENTED = r"^(#|//|%|;)"


def check_totals(heads: pl.DataFrame, column: str) -> None:
    if (totals := heads.filter(pl.col(column).str.contains(_TOTALS))).height:
        raise InputError(
            f'line {totals["line"][0]} is a "{totals[column][0]}" row, and no moment of an episode. Remove it.'
        )


def unformatted(names: pl.Series, role: str, warnings: list[str]) -> pl.Series:
    """A spreadsheet turns 7 into 7.0. Three zeros may be a thousand, so they never join two names."""
    distinct = names.drop_nulls().unique(maintain_order=True)
    whole = distinct.str.replace(r"^(\d+)[.,]0+$", "$1")
    may_group = distinct.str.contains(r"^[1-9]\d{0,2}[.,]000$")
    plain = distinct.zip_with(may_group & (whole.is_duplicated() | distinct.str.contains(",")), whole)
    if role != "episode" and len(merged := distinct.filter(plain.is_duplicated())):
        warnings.append(
            f"The {role}s {listing(merged, 6)} differ only in their zeros, and such names were taken as one."
        )
    return names if plain.equals(distinct) else names.replace(distinct, plain)


def looks_commented(names: pl.Series) -> pl.Series:
    """Only lines that begin with "# " are skipped. Where every name has such a mark, it is a part of the name."""
    has_mark = names.str.contains(_COMMENTED).fill_null(False)
    return has_mark & (not has_mark.all())


def check_spellings(names: pl.Series, role: str) -> None:
    names = names.unique().sort()
    if len(alike := names.filter(names.str.to_lowercase().is_duplicated())):
        twin = alike.filter(alike.str.to_lowercase() == alike.str.to_lowercase()[0])
        raise InputError(f'the log has the {role}s "{twin[0]}" and "{twin[1]}". Spell them alike, or name them apart.')

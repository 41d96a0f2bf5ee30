"""The names of a log's episodes, arms and controllers, as a spreadsheet may have reformatted them."""

import polars as pl

from situated.core.errors import InputError, format_list

_TOTALS = r"(?i)^((grand |sub-?)?totals?|summe?|mean|average)\s*:?$"
"""A name such as Total, Subtotal, Sum or Mean, which marks a spreadsheet's summary row."""
_COMMENT_MARK = r"^(#|//|%|;)"
_WHOLE_NUMBER_WITH_ZEROS = r"^(\d+)[.,]0+$"
"""A name such as 7.0 or 7,00."""
_MAY_BE_THOUSANDS = r"^[1-9]\d{0,2}[.,]000$"
"""A name such as 7.000, which may be seven or seven thousand."""


def refuse_totals(rows: pl.DataFrame, column: str) -> None:
    """Refuse a row whose name in this column is a word such as "Total", as a spreadsheet's last row may have."""
    totals = rows.filter(pl.col(column).str.contains(_TOTALS))
    if totals.height:
        raise InputError(
            f'line {totals["line"][0]} is a "{totals[column][0]}" row, and no moment of an episode. Remove it.'
        )


def strip_added_zeros(names: pl.Series, role: str, warnings: list[str]) -> pl.Series:
    """Turn a name such as 7.0, which a spreadsheet makes of 7, back into 7.

    Three zeros may be a thousand, so they never join two names. It warns of arms or controllers that it joins.
    """
    distinct = names.drop_nulls().unique(maintain_order=True)
    stripped = distinct.str.replace(_WHOLE_NUMBER_WITH_ZEROS, "$1")
    may_be_thousands = distinct.str.contains(_MAY_BE_THOUSANDS)
    keeps_its_zeros = may_be_thousands & (stripped.is_duplicated() | distinct.str.contains(","))
    plain = distinct.zip_with(keeps_its_zeros, stripped)
    merged = distinct.filter(plain.is_duplicated())
    if role != "episode" and len(merged):
        warnings.append(
            f"The {role}s {format_list(merged, 6)} differ only in their zeros, and such names were taken as one."
        )
    if plain.equals(distinct):
        return names
    return names.replace(distinct, plain)


def looks_commented(names: pl.Series) -> pl.Series:
    """Whether each name begins with a comment's mark. Where every name does, the mark is a part of the name.

    Such rows get this far because the readers skip only the lines that begin with "# ".
    """
    has_mark = names.str.contains(_COMMENT_MARK).fill_null(False)
    return has_mark & (not has_mark.all())


def check_spellings(names: pl.Series, role: str) -> None:
    """Refuse two names that differ only in their letter case."""
    names = names.unique().sort()
    alike = names.filter(names.str.to_lowercase().is_duplicated())
    if len(alike):
        lower_case = alike.str.to_lowercase()
        pair = alike.filter(lower_case == lower_case[0])
        raise InputError(f'the log has the {role}s "{pair[0]}" and "{pair[1]}". Spell them alike, or name them apart.')

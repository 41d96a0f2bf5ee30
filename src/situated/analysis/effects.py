"""Finding the arms whose declared changes left every record as the reference's."""

from collections.abc import Iterable

import polars as pl

from situated.analysis.summary import Summary
from situated.evidence.format import ARM_COLUMNS, CLOSING, KEY_COLUMNS, SIGNALS
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

_FURTHER_COLUMNS = {"episodes": ["last_observed"], "steps": ["step", "score", *SIGNALS]}
"""By table, what is compared for the arms that the summary's signature does not tell from the reference."""


def find_arms_without_effect(evidence: Evidence, summary: Summary) -> pl.DataFrame:
    """Give the controller and arm of each row that should differ from its reference, and does not.

    Traces are compared in every episode, and other signals in the episodes that were stored or run again. A
    grown run has no such row, since its arms need have no seed in common with the reference.
    """
    if evidence.is_grown:
        return summary.arms.select(ARM_COLUMNS).clear()
    reference, *others = evidence.manifest.arms
    judged = summary.arms.filter(pl.col("basis") != "partial", pl.col("error") < pl.col("episodes"))
    references = judged.filter(arm=reference["name"])
    alike = judged.join(references, on=["controller", "signature"], how="semi", maintain_order="left")
    should_differ = [arm["name"] for arm in others if _should_differ(arm, reference)]
    alike = alike.filter(pl.col("arm").is_in(should_differ))

    # The run's last checks saw these act on a signal that is not stored.
    acted = pl.DataFrame(
        evidence.parts.get(CLOSING, {}).get("acted"), dict.fromkeys(ARM_COLUMNS, pl.String), orient="row"
    )
    alike = alike.join(acted, on=ARM_COLUMNS, how="anti", maintain_order="left")

    for table, columns in _FURTHER_COLUMNS.items():
        if not alike.height:
            break
        is_compared = pl.col("arm").is_in([reference["name"], *alike["arm"].unique()])
        files = (rows.filter(is_compared) for rows in evidence.read_files(table, [*KEY_COLUMNS, *columns]))
        differing = _find_differing(files, columns, reference["name"])
        alike = alike.join(differing, on=ARM_COLUMNS, how="anti", maintain_order="left")
    return alike.select(ARM_COLUMNS)


def _should_differ(arm: ArmRecord, reference: ArmRecord) -> bool:
    """Say whether an arm's records are meant to differ from the reference's."""
    if not arm["changes"]:
        return False
    if arm["repeats_reference"] and arm["section"] != "arms":  # A sweep may pass through the reference's own value.
        return False
    # A monitor that stays quiet has still scored each step, so adding one has had its effect.
    return ("monitor" in arm["stack"]) == ("monitor" in reference["stack"])


def _find_differing(files: Iterable[pl.DataFrame], columns: list[str], reference: str) -> pl.DataFrame:
    """Give the controller and arm of each episode whose `columns` differ from those of its partner on the reference."""
    hashes = pl.concat(_hash_episodes(rows, columns) for rows in files)
    paired = hashes.join(hashes.filter(arm=reference), on=["controller", "task", "seed"])
    return paired.filter(pl.col("hash") != pl.col("hash_right")).select(ARM_COLUMNS)


def _hash_episodes(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    hashed_rows = rows.select(*KEY_COLUMNS, hash=rows.select(columns).hash_rows())
    return hashed_rows.group_by(*KEY_COLUMNS).agg(pl.col("hash").bitwise_xor())

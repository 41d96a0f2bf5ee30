"""Finding the arms whose declared changes left every record as the reference's."""

from collections.abc import Iterable

import polars as pl

from situated.analysis.summary import Summary
from situated.evidence.format import ARM, CLOSING, KEY, SIGNALS
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence


def _should_differ(arm: ArmRecord, reference: ArmRecord) -> bool:
    """A sweep may pass through the reference's own value. A monitor that stays quiet has still scored each step."""
    restates = arm["repeats_reference"] and arm["section"] != "arms"
    return bool(arm["changes"]) and not restates and ("monitor" in arm["stack"]) == ("monitor" in reference["stack"])


def without_effect(evidence: Evidence, summary: Summary) -> pl.DataFrame:
    """Their controllers and arms. Traces are compared in every episode, and other signals in those stored or rerun."""
    reference, *others = evidence.manifest.arms
    arms = summary.arms.filter(pl.col("basis") != "partial", pl.col("error") < pl.col("episodes"))
    same = arms.join(
        arms.filter(arm=reference["name"]), on=["controller", "signature"], how="semi", maintain_order="left"
    )
    same = same.filter(pl.col("arm").is_in([arm["name"] for arm in others if _should_differ(arm, reference)]))
    acted = pl.DataFrame(evidence.parts.get(CLOSING, {}).get("acted"), dict.fromkeys(ARM, pl.String), orient="row")
    same = same.join(acted, on=ARM, how="anti", maintain_order="left")
    for table, columns in (("episodes", ["last_observed"]), ("steps", ["step", "score", *SIGNALS])):
        if same.height:
            wanted = pl.col("arm").is_in([reference["name"], *same["arm"].unique()])
            files = (rows.filter(wanted) for rows in evidence.files(table, [*KEY, *columns]))
            same = same.join(_differing(files, columns, reference["name"]), on=ARM, how="anti", maintain_order="left")
    return same.select(ARM)


def _differing(files: Iterable[pl.DataFrame], columns: list[str], reference: str) -> pl.DataFrame:
    hashes = pl.concat(
        rows.select(*KEY, hash=rows.select(columns).hash_rows()).group_by(*KEY).agg(pl.col("hash").bitwise_xor())
        for rows in files
    )
    paired = hashes.join(hashes.filter(arm=reference), on=["controller", "task", "seed"])
    return paired.filter(pl.col("hash") != pl.col("hash_right")).select(ARM)

"""What each arm's stages measured of their own effect: delays, losses, and parameters before and after."""

from typing import Any

import polars as pl

from situated.evidence.format import ARM
from situated.evidence.reader import Evidence


def tallied(episodes: pl.DataFrame) -> pl.DataFrame:
    """Each arm's sum of every number in `realised`, as columns named by position."""
    measured = episodes.filter(pl.col("steps") > 0).select(*ARM, "realised")
    width = measured.select(pl.col("realised").list.len().max()).item() or 0
    sums = [pl.col("realised").list.get(place, null_on_oob=True).sum().alias(str(place)) for place in range(width)]
    return measured.group_by(ARM).agg(sums) if width else measured.select(ARM).clear()


def realised(evidence: Evidence, tallies: list[pl.DataFrame]) -> dict[tuple[str, str], dict[str, Any]]:
    """By controller and arm. A quantity is null where it never had an occasion."""
    quantities = {arm["name"]: arm["quantities"] for arm in evidence.manifest.arms}
    dt = evidence.world.dt
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for row in pl.concat(tallies, how="diagonal").group_by(ARM).sum().iter_rows(named=True):
        for place, (*path, name) in enumerate(quantities[row["arm"]]):
            table = found.setdefault((row["controller"], row["arm"]), {})
            for key in path:
                table = table.setdefault(key, {})
            total, count = row[str(2 * place)], row[str(2 * place + 1)]
            table[name] = total / count if count else None
            if name == "steps" and dt:
                table["ms"] = 1000 * dt * total / count if count else None
    return found

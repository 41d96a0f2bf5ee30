"""What the records of earlier releases leave unsaid. Every allowance for them belongs here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.privacy import Privacy
from situated.evidence.format import UNSTABLE
from situated.evidence.layout import CONFIRMATION, HELD_OUT, JOINT
from situated.evidence.manifest import Manifest
from situated.evidence.origin import EDITION
from situated.evidence.public import public_manifest


def predates_corrections(manifest: Manifest) -> bool:
    """Whether the evidence was made by release 0.1 or 0.2, some of whose rules have since been corrected."""
    return manifest.edition < EDITION


def bears_an_old_answer(manifest: Manifest, folder: Path, is_answered: bool) -> bool:
    """Whether an answer of those releases rests on a folder, as the folder's own or as that of its parent."""
    return predates_corrections(manifest) and (is_answered or folder.name in (CONFIRMATION, HELD_OUT, JOINT))


def lost_its_tasks(manifest: Manifest) -> bool:
    """Those releases dropped a log's tasks, unless every side had each task and seed exactly once."""
    log = manifest.imported
    return bool(log and "task" in (manifest.study.log or {}) and not log.paired and not log.trials)


def still_true(warnings: Sequence[str]) -> list[str]:
    """A log's stored warnings, once it is scored again. Its averages then follow the clock."""
    return [warning for warning in warnings if "Each row counts once in" not in warning]


def made_public(manifest: Manifest, privacy: Privacy) -> Manifest:
    """Those releases stored private values as they were. They are hidden on reading, so that no page has them."""
    manifest = public_manifest(manifest, privacy)
    if manifest.source and privacy.folders:
        source = manifest.source.model_copy(update={"folders": privacy.folders})
        return manifest.model_copy(update={"source": source})
    return manifest


def public_line(line: dict[str, Any], privacy: Privacy) -> dict[str, Any]:
    """A line of such a ledger."""
    public: dict[str, Any] = privacy.public_answer({key: value for key, value in line.items() if key != "files"})
    return line | public


ENDING_FACTS = ("truncated_early", "blow_up", "twin_truncated_early", "twin_blow_up")
"""What an earlier release did not record of how an episode ended."""
ENDING_SOURCES = ("arm", "end", "steps", "twin_end", "twin_steps")
"""The columns from which those follow."""


def recorded_otherwise(manifest: Manifest) -> tuple[str, ...]:
    """The facts that may differ when the very same episode of an earlier release is run again."""
    if not predates_corrections(manifest):
        return ()
    stale = ("last_observed",) if manifest.world.is_robot else ()  # a sensor that nothing read was one step late
    return *ENDING_FACTS, "undecided", *stale


def ending_fact(name: str, manifest: Manifest) -> pl.Expr:
    """One of `ENDING_FACTS`, worked out from `ENDING_SOURCES`."""
    prefix = "twin_" if name.startswith("twin_") else ""
    world, end = manifest.world, pl.col(f"{prefix}end")
    if name.endswith("blow_up"):
        is_mujoco = world.is_robot or "qpos and qvel" in world.task_family
        return pl.when((end == "diverged") & is_mujoco).then(pl.lit(UNSTABLE)).alias(name)
    horizons = {arm["name"]: arm.get("horizon", world.horizon) for arm in manifest.arms}
    horizon = pl.col("arm").replace_strict(horizons, default=world.horizon, return_dtype=pl.Int64)
    return pl.when((end == "horizon") & (pl.col(f"{prefix}steps") < horizon) & world.seeded).then(True).alias(name)

"""What the records of earlier releases leave unsaid. Every allowance for them belongs here.

The oldest ledgers have no seals. Releases 0.1 and 0.2 also stored private values as they were, put no checksum in
the files that they wrote for studies, and recorded less of how an episode ended.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import polars as pl

from situated.core.privacy import Privacy
from situated.evidence.format import UNSTABLE, text_checksum
from situated.evidence.layout import (
    BUDGET_FOLDER,
    CHECKSUM_PREFIX,
    CONFIRMATION,
    FITTING,
    HELD_OUT,
    NOISE_FREE,
    seals_of,
)
from situated.evidence.lines import LedgerLine
from situated.evidence.manifest import Manifest, StudyRecord
from situated.evidence.origin import EDITION
from situated.evidence.public import privacy_of, public_manifest

UNRESERVED_NAMES = ("backlash", "slew", "shift", "occlude", "blur", "brightness")
"""The kinds whose names a stage of another kind may take, as in `actuator.slew = { kind = "python", ... }`.

Release 0.1 lacked these kinds, so its studies were free to use their names. A stage's name keys its draws, so
the evidence of such a study could not be run again under any other name.
"""

ENDING_FACTS = ("truncated_early", "blow_up", "twin_truncated_early", "twin_blow_up")
"""What an earlier release did not record of how an episode ended."""
ENDING_SOURCES = ("arm", "end", "steps", "twin_end", "twin_steps")
"""The columns from which the `ENDING_FACTS` follow."""


def predates_corrections(manifest: Manifest) -> bool:
    """Whether the evidence was made by release 0.1 or 0.2, some of whose rules have since been corrected."""
    return manifest.edition < EDITION


def bears_an_old_answer(manifest: Manifest, folder: Path, is_answered: bool) -> bool:
    """Whether an answer of release 0.1 or 0.2 rests on a folder, as the folder's own or as that of its parent."""
    is_side_folder = folder.name in (CONFIRMATION, HELD_OUT, BUDGET_FOLDER)
    return predates_corrections(manifest) and (is_answered or is_side_folder)


# Ledgers from before there were seals.


def promises_seals(manifest_keys: Mapping[str, Any]) -> bool:
    """Whether a manifest says that its ledger is sealed."""
    return bool(manifest_keys.get("sealed", False))


def seal_if_any(line: LedgerLine) -> str:
    """Give a line's seal, or empty text if it is from before there were seals."""
    return line.get("seal", "")


def body_of_unsealed_line(line: bytes) -> bytes:
    """Give the bytes by which a line without a seal counts towards the seal of the next line that has one."""
    return line.removesuffix(b"\r")


def infer_side_folders(command: str, answer: Mapping[str, Any]) -> dict[str, str | None]:
    """Name the side folders of an answer whose line does not list them. Each has None in place of a seal."""
    names = []
    if command == "margin" and answer.get("confirmation"):
        names.append(CONFIRMATION)
    elif command == "calibrate":
        names.append(HELD_OUT)
        if answer["seeds"]["fitting"]:
            names.append(FITTING)
    elif command == "transfer":
        names.append(NOISE_FREE)
    return dict.fromkeys(names)


def may_be_side_of(side: StudyRecord, study: StudyRecord) -> bool:
    """Whether a side folder that no seal vouches for is at least of the same world, controllers and success rule."""
    return side.world == study.world and side.controllers == study.controllers and side.success == study.success


# Files for studies, such as budget.toml, from before they had checksums.


def predates_checksums(file: Path) -> bool:
    """Whether a file lacks its last line with a checksum. It can then be told only by its heading."""
    return CHECKSUM_PREFIX.encode() not in file.read_bytes()


def differs_from_its_seal(file: Path) -> bool:
    """Whether a file without a checksum has been edited, as far as the ledger beside it can tell."""
    seals = seals_of(file.parent, file.name)
    return predates_checksums(file) and bool(seals) and text_checksum(file) not in seals


# Private values that were stored as they were. They are hidden on reading, so that no page has them.


def hide_private_values(manifest: Manifest, first_line: LedgerLine) -> tuple[Manifest, Privacy | None]:
    """Make a stored manifest public.

    Returns:
        The manifest, and the privacy through which the evidence's rows and lines must pass as they are read. That is
        None if they were written without private values.
    """
    if predates_corrections(manifest):
        privacy = privacy_of(manifest)
        return _make_manifest_public(manifest, privacy), privacy
    if not first_line.get("public"):  # An earlier release began it, and those rows are as they were.
        return manifest, Privacy()
    return manifest, None


def _make_manifest_public(manifest: Manifest, privacy: Privacy) -> Manifest:
    manifest = public_manifest(manifest, privacy)
    if manifest.source and privacy.folders:
        source = manifest.source.model_copy(update={"folders": privacy.folders})
        return manifest.model_copy(update={"source": source})
    return manifest


def make_line_public(line: LedgerLine, privacy: Privacy) -> LedgerLine:
    """Hide the private values in a line of the ledger. The names of its files stay as they are."""
    notes = {key: value for key, value in line.items() if key != "files"}
    return cast(LedgerLine, {**line, **privacy.hide_in_answer(notes)})


# Logs.


def lost_its_tasks(manifest: Manifest) -> bool:
    """Whether a log's tasks were dropped, as 0.1 and 0.2 did unless every side had each task and seed exactly once."""
    log = manifest.imported
    if log is None or "task" not in (manifest.study.log or {}):
        return False
    return not log.paired and not log.trials


def drop_outdated_warnings(warnings: Sequence[str]) -> list[str]:
    """Drop a log's stored warning that its averages go by rows, since scoring it again weighs them by time."""
    return [warning for warning in warnings if "Each row counts once in" not in warning]


# The facts of episodes.


def list_corrected_facts(manifest: Manifest) -> tuple[str, ...]:
    """List the facts that may differ when the very same episode of an earlier release is run again."""
    if not predates_corrections(manifest):
        return ()
    facts = [*ENDING_FACTS, "undecided"]
    if manifest.world.is_robot:
        facts.append("last_observed")  # A sensor that nothing read was one step late.
    return tuple(facts)


def lacks_ending_facts(manifest: Manifest) -> bool:
    """Whether the evidence is a run whose `ENDING_FACTS` have to be worked out as it is read."""
    return predates_corrections(manifest) and not manifest.imported


def derive_ending_facts(absent_columns: Collection[str], manifest: Manifest) -> list[pl.Expr]:
    """Give an expression over `ENDING_SOURCES` for each of the `ENDING_FACTS` that a file lacks."""
    return [derive_ending_fact(name, manifest) for name in ENDING_FACTS if name in absent_columns]


def derive_ending_fact(name: str, manifest: Manifest) -> pl.Expr:
    """Work out one of `ENDING_FACTS` from `ENDING_SOURCES`. It is null where it does not apply."""
    prefix = "twin_" if name.startswith("twin_") else ""
    world = manifest.world
    end = pl.col(f"{prefix}end")
    if name.endswith("blow_up"):
        is_mujoco = world.is_robot or "qpos and qvel" in world.task_family
        return pl.when((end == "diverged") & is_mujoco).then(pl.lit(UNSTABLE)).alias(name)
    horizons = {arm["name"]: arm.get("horizon", world.horizon) for arm in manifest.arms}
    horizon = pl.col("arm").replace_strict(horizons, default=world.horizon, return_dtype=pl.Int64)
    is_short = pl.col(f"{prefix}steps") < horizon
    return pl.when((end == "horizon") & is_short & world.seeded).then(True).alias(name)

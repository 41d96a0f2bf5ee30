"""Checking a calibration that an earlier release stored, by the rules of that release."""

import tomllib
from pathlib import Path

from situated.core.component import Table
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence


def took_episodes_for_independent(evidence: Evidence) -> bool:
    """Say whether a calibration took each episode for an observation of its own, even where tasks shared a seed.

    Its intervals are then Clopper-Pearson's on the plain counts.
    """
    return predates_corrections(evidence.manifest)


def matches_unsealed_monitor(file: Path, monitor: Table) -> bool:
    """Say whether a monitor's file, for which the ledger has no seal, holds the keys that were calibrated.

    Raises:
        OSError: If the file cannot be read.
        ValueError: If it is not TOML.
    """
    return tomllib.loads(file.read_text("utf-8")) == monitor

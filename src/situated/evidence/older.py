"""What the records of earlier releases leave unsaid. Every allowance for them belongs here."""

from typing import Any

from situated.core.privacy import Privacy
from situated.evidence.manifest import Manifest
from situated.evidence.origin import EDITION
from situated.evidence.public import public_manifest


def predates_corrections(manifest: Manifest) -> bool:
    """Whether the evidence was made by release 0.1 or 0.2, some of whose rules have since been corrected."""
    return manifest.edition < EDITION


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

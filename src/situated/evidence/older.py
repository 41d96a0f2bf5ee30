"""What the records of earlier releases leave unsaid. Every allowance for them belongs here."""

from situated.evidence.manifest import Manifest
from situated.evidence.origin import EDITION


def predates_corrections(manifest: Manifest) -> bool:
    """Whether the evidence was made by release 0.1 or 0.2, some of whose rules have since been corrected."""
    return manifest.edition < EDITION

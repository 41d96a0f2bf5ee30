"""What a page says of where its evidence came from, and how a reader can check that."""

import shlex

from situated.analysis.conditions import StatedConditions
from situated.evidence.format import MANIFEST
from situated.evidence.reader import Evidence
from situated.reporting.elements import Code, Element, Heading, Paragraph, Table
from situated.reporting.opening import can_run_from_folder

NamedHash = tuple[str, str]
"""The name of a file or of some code, and its hash."""


def describe_source(evidence: Evidence, stated: StatedConditions) -> str:
    """Say where the episodes come from, in a phrase that follows their number."""
    if evidence.log:
        return "imported from a log"
    world, separator, _ = stated.task_family.partition(": ")
    if not separator:
        return "in simulation"
    if world == "plant":
        return "in a simulation of a plant"
    return f"in a simulation of {world}"


def list_fingerprints(evidence: Evidence) -> list[NamedHash]:
    """List all the code, data and logs from which the evidence was made."""
    fingerprints = []
    for owner, hashes in evidence.manifest.fingerprints().items():
        fingerprints += [(f"{owner}: {name}", digest) for name, digest in hashes.items()]
    if evidence.log:
        fingerprints += [(f"log: {name}", digest) for name, digest in evidence.log.files]
    return fingerprints


def tabulate_fingerprints(evidence: Evidence, fingerprints: list[NamedHash]) -> Element:
    """Lay out some fingerprints, the manifest's own, and when and with what the evidence was made."""
    manifest = evidence.manifest
    rows: list[list[str | Element]] = [[name, Code(digest)] for name, digest in fingerprints]
    rows.append(["the manifest", Code(evidence.checksums[MANIFEST])])
    versions = ", ".join(f"{name} {version}" for name, version in manifest.libraries.items())
    rows.append(["made", f"{manifest.created}, on {manifest.platform}, with {versions}"])
    return [Heading("Fingerprints"), Table((), rows, left=2)]


def explain_how_to_check(evidence: Evidence) -> Element:
    """Give the command that verifies the evidence. It also runs a tenth of the episodes again, where it can."""
    command = f"situated verify {shlex.quote(evidence.folder.resolve().name)}"
    if can_run_from_folder(evidence):
        command += " --rerun 0.1"
    advice = Paragraph("Anyone can edit this page. With the evidence folder, run:")
    return [Heading("To check it"), advice, Code(command)]

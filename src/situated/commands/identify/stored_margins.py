"""The margins that `--against` names, read from the stored answer of a scan or a margin."""

from pathlib import Path
from typing import NamedTuple

from situated.analysis.drawn import list_draws
from situated.analysis.stacks import acting_stages
from situated.commands.identify.findings import MarginSource
from situated.commands.margin.answer import Margin
from situated.commands.margin.findings import MarginFindings
from situated.commands.result import Result, as_result
from situated.commands.scan.findings import Margins as ScanMargins
from situated.commands.scan.findings import ScanFindings
from situated.commands.scan.margin_sentences import format_share
from situated.commands.scan.margins_answer import MarginsAnswer
from situated.commands.stored import open_stored_answer
from situated.core.errors import InputError
from situated.core.paths import format_path
from situated.evidence.manifest import ArmRecord
from situated.identification.against.edges import WayEdges
from situated.identification.against.margins import Margins, MarginSide, MarginStudy
from situated.reporting.answer import StoredAnswer
from situated.reporting.numbers import format_percent

_KINDS_OF_CHANCE = ("noise", "dropout", "corrupt")
"""The stages that a measured robot is never compared with, so that it does not matter whether their sizes are drawn."""


class StoredMargins(NamedTuple):
    """Some margins, and where they come from."""

    margins: Margins
    source: MarginSource


def _list_scan_sides(scan: ScanMargins) -> list[MarginSide]:
    """List the side of a margin that each of a scan's faults explored."""
    sides = []
    for fault in scan.faults.values():
        edges = WayEdges(start=fault.start, end=fault.end, last_pass=fault.last_pass, first_fail=fault.first_fail)
        sides.append(MarginSide(path=fault.path, other_keys=fault.others, way=edges))
    return sides


def _list_margin_sides(margin: MarginFindings) -> list[MarginSide]:
    """List the one or two sides of a margin in one path. A map of two paths has none."""
    if margin.is_map:
        return []
    sides = []
    for way in margin.ways:
        edges = WayEdges(start=way.axis.start, end=way.axis.end, last_pass=way.last_pass, first_fail=way.first_fail)
        sides.append(MarginSide(path=way.axis.path, other_keys={}, way=edges))
    return sides


def _describe_passing(findings: ScanMargins | MarginFindings) -> str:
    """Say what it took to pass. Beside a weak reference, that is less than the scan's requirement."""
    if not isinstance(findings, ScanFindings) or findings.loss is None:
        return findings.requirement
    rate = format_percent(findings.baseline.value)
    return (
        f"a loss of at most {format_share(findings.loss)} of the controller's successes. Even with no fault added, it "
        f"succeeded in {rate} of its episodes, and is not shown to have {findings.requirement}"
    )


def _refuse_drawn_stack(reference: ArmRecord) -> None:
    """Refuse margins that were found beside drawn delays, gains or parameters, which no one robot has."""
    for stage in acting_stages(reference):
        draws = [draw for draw in list_draws(reference) if draw.path.startswith(f"{stage.path}.") and draw.varies]
        if draws and stage.kind not in _KINDS_OF_CHANCE:
            raise InputError(
                f"its margins were found with {draws[0].path} drawn for each episode, and a log is of one robot. "
                "Find them again with one value there."
            )


def read_margins(against: Result | StoredAnswer | str | Path) -> StoredMargins:
    """Read the margins in some evidence, after checking them against its episodes.

    Raises:
        InputError: If it holds no margin in a single path.
    """
    result = as_result(against)
    evidence = result._evidence
    answer, _ = open_stored_answer(evidence, result._summary)
    sides = []
    if isinstance(answer, MarginsAnswer):
        sides = _list_scan_sides(answer.findings)
    elif isinstance(answer, Margin):
        sides = _list_margin_sides(answer.findings)
    if not (answer and sides):
        raise InputError("it holds no margin. Name the folder of a scan that has some, or of a margin in one path.")
    _refuse_drawn_stack(evidence.reference)
    study = MarginStudy(world=evidence.study.world, stack=evidence.reference["stack"], dt=evidence.world.dt)
    return StoredMargins(
        margins=Margins(sides=sides, study=study, is_path_chosen=isinstance(answer, Margin)),
        source=MarginSource(
            folder=format_path(result.folder), name=answer.findings.name, requirement=_describe_passing(answer.findings)
        ),
    )

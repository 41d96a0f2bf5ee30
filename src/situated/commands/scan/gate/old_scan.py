"""The old scan of a gate: opening it, and refusing a question that it cannot answer."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from situated.analysis.older.scans import predates_service
from situated.analysis.scans.edges import Stretches, Value, from_stretches, name_arm
from situated.analysis.scans.keeping import OldMargin
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.pairs import OldOutcomes
from situated.analysis.scans.reading import OutcomeBook
from situated.commands.result import Result, as_result
from situated.commands.scan.answer import Scan
from situated.commands.scan.fault_findings import FaultMargin, FaultRange
from situated.commands.scan.findings import ScanFindings, Service
from situated.commands.scan.request import ScanRequest
from situated.commands.stored import open_stored_answer
from situated.core.component import parse
from situated.core.errors import InputError, format_list, prefix_errors, unknown_name_error
from situated.core.paths import format_path, resolve_user_path
from situated.core.privacy import Privacy, find_stand_ins
from situated.core.text import format_value
from situated.evidence.format import encode
from situated.evidence.manifest import Manifest
from situated.evidence.places import hidden_folders
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer
from situated.scoring.outcomes import rule_keys
from situated.search.lines import FaultLine
from situated.search.recalling import Kinship, OldLine, recall_line, recall_outcomes
from situated.search.standard import Effort
from situated.study.declaration import Declaration
from situated.study.faults import Fault

_SCAN_AGAIN = "Scan the old controller again, and name that folder."
_NUMBERED_FOLDER = re.compile(r"<hidden folder \d+>")
"""Such a stand-in's number depends on the controller's paths. What the folder holds is in the fingerprints."""


def open_old_scan(against: Result | StoredAnswer | str | Path, folder: str | Path | None) -> "OldScan":
    """Open a scan, and check it against its episodes. `folder` is where the gate is to be kept.

    Raises:
        InputError: If it is no finished scan with margins, or is in that folder.
    """
    result = as_result(against)
    evidence = result._evidence
    place = format_path(evidence.folder)
    if folder is not None and resolve_user_path(folder).resolve() == evidence.folder.resolve():
        raise InputError(f"{place} is the old scan, which the gate would replace. Choose another folder with -o.")
    if evidence.unanswered_command == "scan":
        raise InputError(f"the scan in {place} has not finished. Repeat its command first.")
    command, keys = evidence.stored_answer or (None, {})
    if command != "scan":
        raise InputError(f"{place} holds no scan. Give --against the folder of the old controller's `situated scan`.")
    if predates_service(keys):
        raise InputError(f"the scan in {place} is of an earlier release, and has nothing to pair. {_SCAN_AGAIN}")
    answer, _ = open_stored_answer(evidence, result._summary)
    if not isinstance(answer, Scan):
        raise InputError(f"{place} holds a gate, which has no margins of its own. Name a scan made without --against.")
    if answer.findings.service is None:
        raise InputError(
            f"the scan in {place} stopped at its reference, so it has no margins to keep. Name a scan that went on."
        )
    return OldScan(evidence, answer.findings, answer.findings.service)


class OldScan:
    """A scan that has been checked, and that a new controller can be held to."""

    def __init__(self, evidence: Evidence, findings: ScanFindings, service: Service) -> None:
        self.evidence = evidence
        self.findings = findings
        self.service = service
        self.place = format_path(evidence.folder)
        self._book = OutcomeBook(evidence, assisted=findings.assisted)

    def settle_request(self, request: ScanRequest, given: Collection[str]) -> ScanRequest:
        """Put this scan's requirement in a request, of whose options only some were `given`.

        Raises:
            InputError: If one of those contradicts it, or means nothing to a gate.
        """
        if request.fail_if or request.prove == "all":
            option = "--fail-if" if request.fail_if else "--prove"
            raise InputError(f"a gate has its own verdict and proves no new margins, so it takes no {option}.")
        scan = self.findings
        stored = {"at_least": scan.success_at_least, "confidence": scan.confidence, "loss": scan.loss or request.loss}
        for name, value in stored.items():
            if name in given and getattr(request, name) != value:
                raise self._option_error(f"--{name.replace('_', '-')} {format_value(value)}")
        if request.assisted and not scan.assisted:
            raise self._option_error("no --assisted")
        for name in request.only:
            if name not in scan.faults:
                with prefix_errors(self.place):
                    raise unknown_name_error("fault", name, scan.faults)
        return request.model_copy(update=stored | {"assisted": scan.assisted})

    def _option_error(self, setting: str) -> InputError:
        return InputError(
            f"the scan in {self.place} was made with {setting}, and a gate goes by that. Leave the option out, or scan "
            "the old controller again with it."
        )

    def check_same_setting(self, manifest: Manifest) -> None:
        """Refuse a study, by its public manifest, that differs from this scan's in more than its controller."""
        old = self.evidence.manifest
        stages = old.fingerprints()["stack"].keys() & manifest.fingerprints()["stack"].keys()
        old_facts = _describe_setting(old, stages)
        facts = _describe_setting(manifest, stages)
        differences = [name for name in facts if facts[name] != old_facts[name]]
        if not differences:
            return
        remedy = "Undo that, or scan the old controller again with this study."
        controller_files = {name for code in manifest.controllers.values() for name in code.fingerprint} - {"object"}
        shared = sorted(controller_files & {*manifest.world.fingerprint, *manifest.success.fingerprint})
        if shared and all("code" in name for name in differences):
            remedy += f" The controller shares {format_list(shared)} with that, so give it a file of its own first."
        raise InputError(
            f"this study differs from that of {self.place} in {format_list(differences)}, and a gate needs the "
            f"controller to be the only change. {remedy}"
        )

    def find_kinship(self, manifest: Manifest) -> Kinship:
        """Say whether a study, by its public manifest, has this scan's controller. A server counts as changed."""
        (repeatability,) = self.evidence.repeatability.values()
        if repeatability.remote or _describe_controller(manifest) != _describe_controller(self.evidence.manifest):
            return "changed"
        if repeatability.batch_dependent and repeatability.repeatable:
            return "same-but-for-rounding"
        return "same"

    def list_ranges(self) -> dict[str, FaultRange]:
        """Give each fault without its margin."""
        return {
            name: FaultRange(**{field.name: getattr(fault, field.name) for field in fields(FaultRange)})
            for name, fault in self.findings.faults.items()
        }

    def restore_lines(self, study: Declaration) -> dict[str, FaultLine]:
        """Give each fault's line. Any secret in its table is taken from the study.

        Raises:
            InputError: If the study does not have it.
        """
        privacy = Privacy(study.folder, study.privacy.originals | hidden_folders(self.evidence))
        lines = {}
        for name, fault in self.findings.faults.items():
            others = privacy.restore(fault.others)
            if hidden := find_stand_ins(others, f"scan.{name}.with"):
                raise InputError(
                    f"the scan in {self.place} does not store {hidden[0]}, which is private. Give it in the study or "
                    "with --set."
                )
            table = {"path": fault.path, "from": fault.start, "to": fault.end, "expected": fault.expected}
            lines[name] = FaultLine(
                name=name,
                first=fault.start,
                last=fault.end,
                step=fault.step,
                fault=parse(Fault, table | {"with": others, "unit": fault.unit}, f"scan.{name}"),
                reason=fault.expected_because,
                is_built_in=False,
            )
        return lines

    def recall(self, arm: str, on: Stretches | None, kinship: Kinship) -> OldOutcomes:
        """Give how one of its arms went on some seeds."""
        outcomes = self._book.read(arm, from_stretches(on or []))
        return recall_outcomes(outcomes, kinship)

    def recall_fault(self, name: str, kinship: Kinship, effort: Effort) -> OldLine:
        """Gather what a gate needs of one fault."""

        def read(value: Value, seeds: Sequence[int]) -> Outcomes:
            return self._book.read(name_arm(name, value), seeds)

        fault = self.findings.faults[name]
        return recall_line(_describe_margin(fault), fault.edge, read, kinship, effort)


def _describe_margin(fault: FaultMargin) -> OldMargin:
    confirmation = fault.edge.confirmation
    attempts = [*confirmation.passes, *confirmation.failures]
    last_pass = fault.last_pass
    if not fault.has_effect:  # Its episodes were the reference's.
        last_pass = fault.end
    elif passed := confirmation.find_shown("pass", fault.start):  # An estimated margin may have its expected level.
        last_pass = min(passed.value, fault.end, key=fault.distance)
    return OldMargin(
        start=fault.start,
        end=fault.end,
        step=fault.step,
        has_effect=fault.has_effect,
        is_exact=bool(attempts) and not any(attempt.is_fresh for attempt in attempts),
        last_pass=last_pass,
        estimate=fault.estimate,
        first_fail=fault.first_fail,
    )


def _spell(value: Any) -> str:
    return _NUMBERED_FOLDER.sub("<hidden folder>", json.dumps(encode(value), sort_keys=True))


def _describe_setting(manifest: Manifest, stages: Collection[str]) -> dict[str, str]:
    """Give as text all that a gate must share with its old scan. Of the stages' code, only some is known yet."""
    study = manifest.study.stored()
    code = manifest.fingerprints()
    facts = {
        "its success rule": rule_keys(manifest),
        "its success rule's code": code["success"],
        "its world": study["world"],
        "its world's code or files": code["world"],
        "its horizon": study["horizon"],
        "its tasks": [list(manifest.study.tasks.items()), manifest.world.tasks],
        "its stack": manifest.arms[0]["stack"],
        "the code of its stages": {name: code["stack"][name] for name in stages},
    }
    return {name: _spell(value) for name, value in facts.items()}


def _describe_controller(manifest: Manifest) -> str:
    fingerprints = [code.fingerprint for code in manifest.controllers.values()]
    return _spell([list(manifest.study.controllers.values()), fingerprints])

"""The signature and steps of `verify`. Its methods are in `analysis/audit.py` and `runs/reproducing.py`."""

from pathlib import Path
from typing import Annotated

from situated.analysis.audit import Audit
from situated.analysis.older.reusing import warn_of_corrections
from situated.analysis.problems import Problems
from situated.analysis.summary import summarise
from situated.analysis.warnings import describe_unanswered
from situated.commands.arguments import resolve_study
from situated.commands.result import Result
from situated.commands.stored import open_stored_answer
from situated.commands.verify.answer import Established, Verification, VerificationFindings
from situated.core.component import Component, parse
from situated.core.errors import DamagedEvidence, InputError
from situated.core.fields import numeric
from situated.core.notices import warn
from situated.core.paths import format_path, resolve_user_path
from situated.evidence.format import ANSWER
from situated.evidence.reader import Evidence
from situated.runs.reproducing import name_side_problems, reproduce
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import to_plain


class _Options(Component):
    """The arguments of `verify` that are validated as a study's keys are."""

    rerun: Annotated[float, numeric(least=1e-12, most=1)] | None


def verify(
    evidence: Result | str | Path, *, rerun: float | None = None, study: Study | str | Path | None = None
) -> Verification:
    """Check that evidence is whole and consistent, and, if asked, that it comes out the same again.

    It checks the checksums and seals, that every planned episode is there once, and that outcomes and any stored answer
    follow from the records. Only `rerun` imports the study's code, and only it can catch a consistent edit whose
    checksums were recomputed. Give `study` with `rerun` if the study has moved, or was built from Python objects.

    Args:
        evidence: A `Result` or an evidence folder.
        rerun: The share of the episodes to simulate again, such as 0.1. They are drawn at random.
        study: A `Study`, a study's file or a bundled study's name.

    Returns:
        A `Verification`, which is truthy only if no problem was found. An episode that is simulated again must match
        its record to the last bit, or on another platform to one part in a million.

    Raises:
        InputError: If there is no evidence there, or `rerun` is given and its episodes cannot be simulated again.

    Example:
        >>> import situated
        >>> result = situated.run("tracker", "runs/tracker")
        >>> verification = situated.verify("runs/tracker", rerun=1)
        >>> verification["established"], verification["rerun"]["identical"]
        (['consistent', 'reproduced'], 4)
    """
    share = parse(_Options, to_plain({"rerun": rerun}), "").rerun
    if study is not None and share is None:
        raise InputError("a study is needed only to run episodes again. Add --rerun, or leave it out.")
    declaration = None
    if isinstance(evidence, Result):
        folder = evidence.folder
        declaration = evidence._study
    else:
        folder = resolve_user_path(evidence)
    if study is not None:
        declaration = resolve_study(study)
    return Verification.from_findings(_verify_folder(folder, share, declaration))


def _verify_folder(folder: Path, share: float | None, study: Declaration | None) -> VerificationFindings:
    """Check the records, then any stored answer, then a `share` of the episodes. Each check needs those before it."""
    place = format_path(folder)
    try:
        evidence = Evidence(folder)
    except DamagedEvidence as damage:
        return VerificationFindings(folder=place, ok=False, problems=[damage.fault])
    if share is not None and evidence.origin != "run":
        raise InputError("this evidence was scored from other records, and was not simulated. Leave --rerun out.")

    audit = Audit(evidence.as_first_judged())
    problems = audit.problems
    sides: dict[str, Evidence] = {}
    if not list(problems):
        sides = _audit_stored_answer(evidence, problems)
    if list(problems):
        return VerificationFindings(
            folder=place, ok=False, episodes=audit.episodes, with_steps=audit.with_steps, problems=list(problems)
        )

    established: list[Established] = ["consistent"]
    warnings = warn_of_corrections(evidence)
    warn(warnings)
    command = None
    if evidence.stored_answer:
        command, _ = evidence.stored_answer
    reproduction = None
    if share is not None:
        reproduction = reproduce(evidence, sides, study, share, problems)
        if reproduction.episodes and not list(problems):
            established.append("reproduced")
    return VerificationFindings(
        folder=place,
        ok=not list(problems),
        established=established,
        episodes=audit.episodes,
        with_steps=audit.with_steps,
        command=command,
        side_folders=list(sides),
        rerun=reproduction,
        warnings=warnings,
        problems=list(problems),
    )


def _audit_stored_answer(evidence: Evidence, problems: Problems) -> dict[str, Evidence]:
    """Check the stored answer, if one is due, and audit the side folders that it rests on. Give those by name."""
    problems.others += describe_unanswered(evidence)
    if ANSWER not in evidence.parts:
        return {}
    try:
        answer, sides = open_stored_answer(evidence, summarise(evidence))
    except DamagedEvidence as damage:
        problems.others.append(damage.fault)
        return {}
    if answer:
        problems.others += answer.changed_files(evidence)
    for name, side in sides.items():
        problems.others += name_side_problems(name, Audit(side.as_first_judged()).problems)
    return sides

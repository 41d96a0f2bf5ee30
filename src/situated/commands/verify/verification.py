"""`verify`: the audit of the records, and, if asked, a share of the episodes simulated again."""

import logging
import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl

from situated.analysis.audit import Audit
from situated.analysis.older.corrections import list_corrections
from situated.analysis.problems import Problems, differs
from situated.analysis.summary import summarise
from situated.analysis.warnings import describe_unanswered
from situated.commands.arguments import declared_study
from situated.commands.result import Result
from situated.commands.stored import stored_answer
from situated.commands.verify.answer import Verification
from situated.core.component import Component, parse
from situated.core.errors import DamagedEvidence, InputError, format_list
from situated.core.fields import numeric
from situated.core.notices import warn
from situated.core.paths import format_path, resolve_user_path
from situated.engine.plan.chunks import cut_into_chunks
from situated.engine.plan.plan import Plan
from situated.evidence.format import ANSWER, FACTS, LOST_WORKER_REASON, encode, holds_objects
from situated.evidence.older import list_corrected_facts, predates_corrections
from situated.evidence.origin import list_environment_differences
from situated.evidence.reader import Evidence
from situated.executors.base import Job, run_job
from situated.runs.declaring import declaration_beside, declaration_in
from situated.runs.rerun import changed_code, planning_again
from situated.scoring.outcomes import read_rule, score
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import to_plain

_NOT_OF_THE_EPISODE = ("random", "retries", "first_reason", "reason", "twin_reason")
_DIGESTS = ("physical_digest", "token_digest")
_ROUNDING = 1e-6
_TALLIES = ("episodes", "identical", "within_rounding", "different")

log = logging.getLogger("situated")


def _jobs(plan: Plan, evidence: Evidence, share: float) -> list[Job]:
    """Which episodes are chosen cannot be foreseen. A batch that episodes depend on is run whole."""
    chunks = [
        chunk for block in evidence.blocks for chunk in cut_into_chunks(plan, block) if chunk.name in evidence.parts
    ]
    if any(evidence.parts[chunk.name]["holds"] != chunk.holds for chunk in chunks):
        raise InputError(
            "this study or this release cuts the run into other chunks, so it cannot be run again as it was."
        )
    sizes, rng = [len(chunk) for chunk in chunks], np.random.default_rng()
    counts: Any = rng.multivariate_hypergeometric(sizes, math.ceil(share * sum(sizes))) if sizes else []
    return [
        Job(
            chunk,
            None
            if plan.repeatability[chunk.group.controller].batch_dependent
            else np.sort(rng.choice(len(chunk), count, replace=False)),
        )
        for chunk, count in zip(chunks, counts, strict=True)
        if count
    ]


def _rerun(evidence: Evidence, study: Declaration, share: float, problems: Problems) -> dict[str, Any]:
    elsewhere = list_environment_differences(dict(evidence.manifest))
    found = dict.fromkeys(_TALLIES, 0)
    rule = read_rule(evidence)
    left_out = {*_NOT_OF_THE_EPISODE, *list_corrected_facts(evidence.manifest)}
    names = [name for name in FACTS if name not in left_out]
    with planning_again(evidence, study) as plan:
        plan.remember(evidence.repeatability)
        if unable := [
            name
            for name, repeatability in plan.repeatability.items()
            if repeatability.remote or not repeatability.repeatable
        ]:
            raise InputError(
                f"{format_list(unable)} is a server or is not repeatable, so running it again would show nothing. "
                "Leave --rerun out."
            )
        problems.others += [
            f'The arm "{arm.name}" is not in the manifest as the study declares it.'
            for arm in plan.study.arms
            if (stored_arm := evidence.declared_arms.get(arm.name))
            and encode([stored_arm["changes"], stored_arm["stack"]])
            != encode(study.privacy.hide([arm.changes, arm.stack.parts]))
        ]
        for job in _jobs(plan, evidence, share):
            stored = evidence.read_part(job.chunk.name, "episodes")
            places = np.arange(stored.height) if job.places is None else job.places
            places = places[~stored["reason"].fill_null("").str.starts_with(LOST_WORKER_REASON).to_numpy()[places]]
            if not len(places):
                continue
            # Scoring says why an ending leaves an episode undecided.
            stored = score(stored[places], rule)
            again = score(run_job(plan, Job(job.chunk, places), None).episodes, rule)
            exact = np.any([differs(stored[name], again[name]) for name in names], axis=0)
            beyond = (
                np.any(
                    [differs(stored[name], again[name], _ROUNDING) for name in names if name not in _DIGESTS], axis=0
                )
                if elsewhere
                else exact
            )
            beyond |= (stored["reason"].is_null() != again["reason"].is_null()).to_numpy()
            problems.note(stored, pl.Series(beyond), "running it again gave another record")
            for key, count in zip(
                found, (len(places), (~exact & ~beyond).sum(), (exact & ~beyond).sum(), beyond.sum()), strict=True
            ):
                found[key] += int(count)
        if changed := changed_code(evidence, plan):
            problems.others.append(f"The code is not what ran: {format_list(changed)} has changed.")
        elif found["different"] and predates_corrections(evidence.manifest):
            problems.others.append("An earlier release ran it, and some of its loops have been corrected since.")
        elif found["different"] and study.privacy.secrets:
            problems.others.append("The study's secrets were taken from its file, and may have changed since the run.")
    return found | {"platform_differences": elsewhere}


def _within(name: str, problems: Problems) -> list[str]:
    return [f"{name}/: {problem}" for problem in problems]


def _audit_answer(evidence: Evidence, problems: Problems) -> dict[str, Evidence]:
    """Check the stored answer, if one is due, and audit the side folders that it rests on. Returns those."""
    problems.others += describe_unanswered(evidence)
    if ANSWER not in evidence.parts:
        return {}
    try:
        answer, sides = stored_answer(evidence, summarise(evidence))
    except DamagedEvidence as damage:
        problems.others.append(damage.fault)
        return {}
    problems.others += answer.changed_files(evidence) if answer else ()
    for name, side in sides.items():
        problems.others += _within(name, Audit(side.as_first_judged()).problems)
    return sides


def verify_evidence(folder: Path, share: float | None, study: Declaration | None) -> dict[str, Any]:
    answer: dict[str, Any] = {
        "folder": format_path(folder),
        "ok": False,
        "established": [],
        "episodes": 0,
        "with_steps": 0,
        "command": None,
        "side_folders": [],
        "rerun": None,
        "warnings": [],
    }
    try:
        evidence = Evidence(folder)
    except DamagedEvidence as damage:
        return answer | {"problems": [damage.fault]}
    if share is not None and evidence.origin != "run":
        raise InputError("this evidence was scored from other records, and was not simulated. Leave --rerun out.")
    audit, sides = Audit(evidence.as_first_judged()), dict[str, Evidence]()
    answer |= {"episodes": audit.episodes, "with_steps": audit.with_steps}
    if not list(audit.problems):
        sides = _audit_answer(evidence, audit.problems)
    if not list(audit.problems):
        answer["established"].append("consistent")
        if predates_corrections(evidence.manifest):
            answer["warnings"] = list(list_corrections(evidence, summarise(evidence)))
            warn(answer["warnings"])
        answer |= {"command": evidence.stored_answer and evidence.stored_answer[0], "side_folders": list(sides)}
        if share is not None:
            log.info("--rerun imports and runs the code that the evidence names.")
            study = declaration_in(evidence, study)
            answer["rerun"] = _rerun(evidence, study, share, audit.problems)
            for name, side in sides.items():
                if holds_objects(side.study.stored()):
                    log.info(f"{name}/ was not run again, since its study was given Python objects.")
                    continue
                again = _rerun(side, declaration_beside(side, study), share, side_problems := Problems())
                answer["rerun"] |= {key: answer["rerun"][key] + again[key] for key in _TALLIES}
                audit.problems.others += _within(name, side_problems)
            answer["established"] += ["reproduced"] if not list(audit.problems) and answer["rerun"]["episodes"] else []
    problems = list(audit.problems)
    return answer | {"ok": not problems, "problems": problems}


class _Rerun(Component):
    rerun: Annotated[float, numeric(least=1e-12, most=1)] | None


def verify(
    evidence: Result | str | Path, *, rerun: float | None = None, study: Study | str | Path | None = None
) -> Verification:
    """Check evidence against itself. With `rerun`, also simulate that share again, which imports the study's code."""
    share = parse(_Rerun, to_plain({"rerun": rerun}), "").rerun
    if study is not None and share is None:
        raise InputError("a study is needed only to run episodes again. Add --rerun, or leave it out.")
    folder, own = (
        (evidence.folder, evidence._study) if isinstance(evidence, Result) else (resolve_user_path(evidence), None)
    )
    return Verification(verify_evidence(folder, share, own if study is None else declared_study(study)))

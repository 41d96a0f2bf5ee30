"""The answer of `verify`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from situated.analysis.reproduction import Reproduction
from situated.core.errors import FAILED, format_list
from situated.core.records import Record
from situated.core.text import format_count
from situated.reporting.answer import Answer
from situated.reporting.elements import Element, Paragraph, Verdict

_MOST_PLATFORM_DIFFERENCES = 4

Established = Literal["consistent", "reproduced"]
"""What `verify` can show: that the records agree with each other, and that simulating them again gives the same."""


@dataclass(frozen=True, kw_only=True)
class VerificationFindings(Record):
    """What `verify` found. The defaults are those of evidence that could not be opened."""

    folder: str
    ok: bool
    """Whether there are no problems."""
    established: list[Established] = field(default_factory=list)
    episodes: int = 0
    """How many episodes were checked."""
    with_steps: int = 0
    """How many episodes were also checked against their stored steps."""
    command: str | None = None
    """The command whose stored answer was found to follow from the episodes, if there is one."""
    side_folders: list[str] = field(default_factory=list)
    """The folders on which that answer also rests."""
    rerun: Reproduction | None = None
    """None if nothing was simulated again."""
    warnings: list[str] = field(default_factory=list)
    problems: list[str]


class Verification(Answer[VerificationFindings]):
    """The answer of `verify`: a dict with the command's JSON, which is truthy only if no problem was found.

    `"ok"` says whether `"problems"`, a list of sentences, is empty. `"established"` lists what was shown, of
    `"consistent"` and `"reproduced"`. `"episodes"` counts the episodes that were checked, and `"with_steps"` those that
    were also checked against stored steps. `"rerun"` is None, or counts the `"episodes"` that were simulated again as
    `"identical"`, `"within_rounding"` and `"different"`.

    Example:
        >>> import situated
        >>> verification = situated.verify(situated.run("tracker"))
        >>> bool(verification), verification["established"], verification["problems"]
        (True, ['consistent'], [])
    """

    findings_type = VerificationFindings

    def __bool__(self) -> bool:
        return self.findings.ok

    def exit_code(self) -> int:
        return 0 if self.findings.ok else FAILED

    def elements(self, everything: bool = False) -> list[Element]:
        findings = self.findings
        if findings.ok:
            verdict = Verdict(f"{findings.folder} verifies.", "pass")
        else:
            verdict = Verdict(f"{findings.folder} DOES NOT VERIFY.", "fail")
        problems: Element = None
        if findings.problems:
            problems = [Paragraph(f"- {problem}") for problem in findings.problems]
        sentences = [*_describe_consistency(findings), *_describe_rerun(findings)]
        return [verdict, problems, *map(Paragraph, sentences)]


def _describe_consistency(findings: VerificationFindings) -> Iterator[str]:
    """Say what was found to agree, if everything did."""
    if "consistent" not in findings.established:
        return
    yield (
        f"Consistent: the checksums hold, each of the {format_count(findings.episodes, 'planned episode')} is there "
        f"once, outcomes follow from the facts, and the facts agree with the stored steps of {findings.with_steps:,}."
    )
    if findings.command:
        sentence = f"The stored answer of `{findings.command}` agrees with them"
        if findings.side_folders:
            sides = format_list(f"{name}/" for name in findings.side_folders)
            sentence += f", and with {sides}"
        yield f"{sentence}."


def _describe_rerun(findings: VerificationFindings) -> Iterator[str]:
    """Say how the episodes that were simulated again came out, or what is left open since none were."""
    rerun = findings.rerun
    if rerun is None:
        if findings.ok:
            yield (
                "Nothing was simulated again. Only --rerun can catch a consistent edit whose checksums were recomputed."
            )
        return

    verdict = "Reproduced" if "reproduced" in findings.established else "Not reproduced"
    yield (
        f"{verdict}: of {format_count(rerun.episodes, 'episode')} simulated again, {rerun.identical:,} came out "
        "the same to the last bit."
    )
    if rerun.platform_differences and rerun.identical < rerun.episodes:
        differences = format_list(rerun.platform_differences, _MOST_PLATFORM_DIFFERENCES, "; ")
        sentences = (
            f"This is another platform ({differences}). {rerun.within_rounding:,} differ only by rounding, which is "
            "no mismatch."
        )
        if rerun.different:
            sentences += (
                " An unstable loop can grow such rounding into another episode, so try the rest where the evidence "
                "was made."
            )
        yield sentences

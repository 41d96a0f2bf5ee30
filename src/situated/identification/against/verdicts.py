"""What was measured, against the margins that a scan or a margin found."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from situated.commands.identify.figures import interval_of
from situated.commands.identify.words import WORST_FIRST
from situated.commands.margin.answer import Margin
from situated.commands.scan.answer import Scan
from situated.core.errors import InputError
from situated.evidence.reader import Evidence
from situated.identification.against.measured import Measured
from situated.identification.against.of_a_fit import FittedFindings
from situated.identification.against.of_channels import ChannelFindings
from situated.identification.by_channel import Channels
from situated.identification.by_replay import Fitted
from situated.reporting.answer import StoredAnswer

_WITH_ITS_LAG = (
    "The delay alone would be inside the margin, but not with the lag and the gain that the log shows and the "
    "simulation is not known to have. Put them in the study's stack and find the margin again, or give the log's study "
    "a [world] to fit."
)
_TOGETHER = (
    "Each fitted value is inside its own margin, but together they use more than one margin's worth. Run the study "
    "with the measured stack."
)


class Way(NamedTuple):
    """One side of a margin."""

    start: float
    end: float
    last_pass: float | None
    first_fail: float | None


def _ways(answer: StoredAnswer) -> Iterator[tuple[str, Mapping[str, Any], Way]]:
    """Each with its path, and the other keys of its stage."""
    if isinstance(answer, Scan):
        for fault in answer["faults"].values():
            yield fault["path"], fault["with"], Way(fault["from"], fault["to"], fault["last_pass"], fault["first_fail"])
    elif isinstance(answer, Margin) and len(answer["axes"]) == 1:
        for way in (answer, *([answer | answer["other_way"]] if "other_way" in answer else [])):
            axis = way["axes"][0]
            yield axis["path"], {}, Way(axis["scanned"][0], axis["scanned"][-1], way["last_pass"], way["first_fail"])


def _place(interval: Sequence[float], ways: Sequence[Way]) -> str:
    passing = [end for way in ways if way.last_pass is not None for end in (way.start, way.last_pass)]
    if passing and min(passing) <= interval[0] and interval[1] <= max(passing):
        return "inside"
    is_beyond = (
        interval[0] >= way.first_fail if way.end > way.start else interval[1] <= way.first_fail
        for way in ways
        if way.first_fail is not None
    )
    return "outside" if any(is_beyond) else "unclear"


class Judgement(NamedTuple):
    verdict: str
    measured: Measured
    """Its `doubt` says why it is unclear, unless it is only too near the edge."""


def _judge(measured: Measured, ways: Sequence[Way]) -> Judgement:
    if measured.estimate is None or measured.doubt:
        return Judgement("unclear", measured)
    verdict = _place(measured.judged or measured.estimate.interval, ways)
    if verdict == "inside" and measured.lack:
        return Judgement("unclear", measured._replace(doubt=measured.lack))
    if verdict == "unclear" and _place(measured.estimate.interval, ways) == "inside":
        return Judgement("unclear", measured._replace(doubt=measured.lack or _WITH_ITS_LAG))
    return Judgement(verdict, measured)


def _share_used(measured: Measured, ways: Sequence[Way]) -> float:
    """Of the way from the nominal value to the last pass."""
    shares = [
        ((measured.value or 0.0) - way.start) / (way.last_pass - way.start)
        for way in ways
        if way.last_pass is not None and way.last_pass != way.start
    ]
    return max([0.0, *shares])


def margins_of(identified: Channels | Fitted, answer: StoredAnswer, evidence: Evidence) -> dict[str, Any]:
    """By path: the verdict, the margin, and the measurement that comes off worst. The `evidence` is the margin's."""
    findings: FittedFindings | ChannelFindings
    if isinstance(identified, Fitted):
        findings = FittedFindings(identified, evidence)
    else:
        findings = ChannelFindings(identified, evidence, is_asked=isinstance(answer, Margin))
    stages: dict[str, Mapping[str, Any]] = {}
    ways: dict[str, list[Way]] = {}
    for path, others, way in _ways(answer):
        if findings.has(path, others):
            stages.setdefault(path, others)
            ways.setdefault(path, []).append(way)
    judgements = {}
    for path, others in stages.items():
        candidates = [_judge(measured, ways[path]) for measured in findings.at(path, others, stages)]
        judgements[path] = min(candidates, key=lambda one: (WORST_FIRST.index(one.verdict), -(one.measured.value or 0)))
    are_inside = all(judgement.verdict == "inside" for judgement in judgements.values())
    used = sum(_share_used(judgement.measured, ways[path]) for path, judgement in judgements.items())
    if isinstance(identified, Fitted) and are_inside and used > 1:
        judgements = {
            path: Judgement("unclear", measured._replace(doubt=_TOGETHER)) for path, (_, measured) in judgements.items()
        }
    return {
        path: {
            "verdict": verdict,
            "value": measured.value,
            "interval": interval_of(measured.estimate),
            "judged": list(measured.judged) if measured.judged else interval_of(measured.estimate),
            "of": measured.of,
            "doubt": measured.doubt,
            "besides": [part for part in evidence.reference["stack"] if not path.startswith(f"{part}.")],
            "ways": [way._asdict() for way in ways[path]],
        }
        for path, (verdict, measured) in judgements.items()
    }


def check_comparable(answer: StoredAnswer | None) -> StoredAnswer:
    if answer is None or not list(_ways(answer)):
        raise InputError(
            "it holds no margin. Name the folder of a scan whose reference passed, or of a margin in one path."
        )
    return answer

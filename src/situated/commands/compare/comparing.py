"""The signature of `compare`, for any form of evidence. `Result.compare` does the work."""

from pathlib import Path

from situated.commands.compare.answer import Comparison
from situated.commands.compare.request import DEFAULT_CONFIDENCE
from situated.commands.result import Result, as_result
from situated.reporting.answer import StoredAnswer
from situated.usercode.lenses import LensEntries


def compare(
    evidence: Result | StoredAnswer | str | Path,
    first: str | None = None,
    second: str | None = None,
    *,
    controller: str | None = None,
    versus: str | None = None,
    against: Result | StoredAnswer | str | Path | None = None,
    margin: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    tolerance: float | None = None,
    lenses: LensEntries | None = None,
    replay: bool = False,
    stop_early: bool = False,
    fail_if: str | None = None,
) -> Comparison:
    """Compare arms, controllers, runs or scans.

    With two arms named, it tests their difference and compares them under each lens, which is one sense in which arms
    can be the same. With one, every other arm is compared with it. With none, all arms are sorted into equivalence
    classes under each lens.

    With `versus` or `against`, the named arm, or else each arm, is compared with itself on the other side. Two scans
    are compared fault by fault.

    Args:
        evidence: A `Result`, an evidence folder or an answer that has one.
        first: The arm of the first side. A folder of evidence that is given here alone is treated as `against`.
        second: The arm of the second side. With `versus` or `against`, it defaults to the first side's.
        controller: Which controller to use, if the study has several.
        versus: The controller of the second side.
        against: The evidence of the second side, as a `Result`, a folder or an answer that has one.
        margin: The largest difference in a rate, or share of a scan's margin, that counts as equivalent. For a gate
            it defaults to 0.05, or to 0.2 for scans.
        confidence: The confidence of the intervals and the tests, from 0.5 to 0.999999.
        tolerance: For one pair, also ask whether the states and the commands stay within this distance on every
            channel and step.
        lenses: Lenses of your own, by name or in a list. Each is a function of an episode's step rows, or an entry
            such as "file.py:name".
        replay: Whether loaded evidence may import its study's code, to run episodes again whose steps are needed.
        stop_early: Whether to read the seeds in order, and only until the difference in rates is decided.
        fail_if: "worse" adds a `gate`, which passes only if the second side is shown to lose no more than the
            margin.

    Returns:
        A `Comparison`, whose verdicts are about the second side. A difference is the second side's success rate minus
        the first's, stratified by task with equal weights. "undecided" does not show that the two are the same.

    Raises:
        InputError: If a name is unknown, a run is not complete, the runs have different success rules, or an option
            does not suit what is compared.

    Example:
        >>> import situated
        >>> result = situated.run("tracker-gains", "gains")
        >>> comparison = situated.compare("gains", controller="high-gain", versus="low-gain", fail_if="worse")
        >>> comparison.table.select("arm", "verdict").rows()[:2]
        [('no-delay', 'worse'), ('sensor.delay.steps=1', 'better')]
        >>> comparison["gate"]
        'fail'
    """
    return as_result(evidence).compare(
        first,
        second,
        controller=controller,
        versus=versus,
        against=against,
        margin=margin,
        confidence=confidence,
        tolerance=tolerance,
        lenses=lenses,
        replay=replay,
        stop_early=stop_early,
        fail_if=fail_if,
    )

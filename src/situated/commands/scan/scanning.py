"""`scan`: whether a controller is fit for service, why not, and the margin of each fault that suits its world."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from situated.analysis.gate import DEFAULT_SCAN_MARGIN
from situated.commands.arguments import resolve_study, run_options
from situated.commands.asking import ask
from situated.commands.result import Result
from situated.commands.scan.answer import Scan
from situated.commands.scan.gate.answer import ScanGate
from situated.commands.scan.gate.old_scan import open_old_scan
from situated.commands.scan.gate.procedure import run_gate
from situated.commands.scan.procedure import run_scan
from situated.commands.scan.request import ScanRequest
from situated.core.component import parse
from situated.core.errors import InputError
from situated.core.notices import send_note
from situated.reporting.answer import StoredAnswer
from situated.study.model import Study
from situated.study.values import to_plain

_DEFAULTS = {"at_least": 0.95, "loss": 0.1, "confidence": 0.95, "margin": DEFAULT_SCAN_MARGIN, "fail_if": None}
"""The defaults are not in the signature, since a gate must tell an option that was given from one that was not."""


def scan(
    study: Study | str | Path,
    folder: str | Path | None = None,
    *,
    at_least: float | None = None,
    only: Sequence[str] | None = None,
    prove: str = "weakest",
    loss: float | None = None,
    fail_if: str | None = None,
    against: Result | StoredAnswer | str | Path | None = None,
    margin: float | None = None,
    assisted: bool = False,
    confidence: float | None = None,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Scan | ScanGate:
    """Decide whether a controller is fit for service, say why not, and find the margin of each fault.

    It starts from the study's `[stack]`. In service, every episode draws each built-in fault, and each fault in the
    study's `[scan]` tables, from its harmless value up to its expected level. Each fault is then moved by itself until
    the controller fails. Wherever anything is random, a pass or a failure is claimed only from a test on fresh seeds.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        folder: Where to keep the evidence. Without one, it is temporary.
        at_least: The least share of episodes that must succeed, in service and at a level that passes. By default
            it is 0.95.
        only: The names of the faults to scan. By default it scans them all.
        prove: "all" to prove every last pass. By default, most are only estimated where episodes are dear.
        loss: The share of the reference's own rate that a margin may lose, if the reference misses `at_least`. By
            default it is 0.1.
        fail_if: "unfit" to make the exit code follow the verdict, and not the reference's.
        against: An old `Scan` that kept its evidence, or the folder of one. The controller is then held to that scan's
            margins and its rate in service, by that scan's faults, seeds and requirement.
        margin: With `against`, the share of each margin that may be lost. By default it is 0.2.
        assisted: Whether a success after an intervention counts.
        confidence: The confidence of each pass and each failure that is claimed. By default it is 0.95.
        controller: Which controller to use, if the study has several.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        workers: How many worker processes to use, or 0 for none. By default a long run starts them by itself.
        cluster: The address of a Dask scheduler to run on, or a client.
        overwrite: Whether to replace what the folder holds.

    Returns:
        A `Scan`, with the verdict, the faults that cause failures in service, the largest multiple of the service
        ranges that passes, and each fault's margin. With `against` it is a `ScanGate`.

    Example:
        >>> import situated
        >>> answer = situated.scan("tracker-settle", only=["sensor-delay"], set={"sensor.noise.std": 0})
        >>> delay = answer["faults"]["sensor-delay"]
        >>> delay["last_pass"], delay["first_fail"], delay["unit"]
        (1, 2, 'steps')
    """
    options = {
        "at_least": at_least,
        "only": _parse_names(only),
        "prove": prove,
        "loss": loss,
        "fail_if": fail_if,
        "assisted": assisted,
        "confidence": confidence,
        "margin": margin,
    }
    given = {name: value for name, value in to_plain(options).items() if value is not None}
    request = parse(ScanRequest, _DEFAULTS | given, "")
    if against is None and margin is not None:
        raise InputError("--margin is the share that a gate may lose. Name the old scan too, with --against.")
    declared = resolve_study(study, set)
    if len(declared.arms) > 1 or declared.requirements:
        send_note("A scan starts from [stack]. The study's other arms and its requirements are left out.")
    variant = declared.variant(controller)
    running = run_options(workers, cluster, time_limit=None, overwrite=overwrite)
    if against is None:
        return ask(Scan, partial(run_scan, variant, request), folder, running)
    old = open_old_scan(against, folder)
    return ask(ScanGate, partial(run_gate, variant, old, old.settle_request(request, given)), folder, running)


def _parse_names(only: Sequence[str] | None) -> list[str]:
    """Check the argument `only`, which may also be a single name."""
    if isinstance(only, str):
        only = [only]
    names = to_plain(only or [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError('only takes the names of faults, as in ["actuator-delay", "payload"].')
    return names

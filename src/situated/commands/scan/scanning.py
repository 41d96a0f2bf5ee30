"""`scan`: whether a controller is fit for service, why not, and the margin of each fault that suits its world."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from situated.commands.arguments import resolve_study, run_options
from situated.commands.asking import ask
from situated.commands.scan.answer import Scan
from situated.commands.scan.procedure import run_scan
from situated.commands.scan.request import ScanRequest
from situated.core.component import parse
from situated.core.errors import InputError
from situated.core.notices import send_note
from situated.study.model import Study
from situated.study.values import to_plain


def scan(
    study: Study | str | Path,
    folder: str | Path | None = None,
    *,
    at_least: float = 0.95,
    only: Sequence[str] | None = None,
    prove: str = "weakest",
    loss: float = 0.1,
    fail_if: str | None = None,
    assisted: bool = False,
    confidence: float = 0.95,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Scan:
    """Decide whether a controller is fit for service, say why not, and find the margin of each fault.

    It starts from the study's `[stack]`. In service, every episode draws each built-in fault, and each fault in the
    study's `[scan]` tables, from its harmless value up to its expected level. Each fault is then moved by itself until
    the controller fails. Wherever anything is random, a pass or a failure is claimed only from a test on fresh seeds.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        folder: Where to keep the evidence. Without one, it is temporary.
        at_least: The least share of episodes that must succeed, in service and at a level that passes.
        only: The names of the faults to scan. By default it scans them all.
        prove: "all" to prove every last pass. By default, most are only estimated where episodes are dear.
        loss: The share of the reference's own rate that a margin may lose, if the reference misses `at_least`.
        fail_if: "unfit" to make the exit code follow the verdict, and not the reference's.
        assisted: Whether a success after an intervention counts.
        confidence: The confidence of each pass and each failure that is claimed.
        controller: Which controller to use, if the study has several.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        workers: How many worker processes to use, or 0 for none. By default a long run starts them by itself.
        cluster: The address of a Dask scheduler to run on, or a client.
        overwrite: Whether to replace what the folder holds.

    Returns:
        A `Scan`, with the verdict, the faults that cause failures in service, the largest multiple of the service
        ranges that passes, and each fault's margin.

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
    }
    request = parse(ScanRequest, to_plain(options), "")
    declared = resolve_study(study, set)
    if len(declared.arms) > 1 or declared.requirements:
        send_note("A scan starts from [stack]. The study's other arms and its requirements are left out.")
    find = partial(run_scan, declared.variant(controller), request)
    return ask(Scan, find, folder, run_options(workers, cluster, time_limit=None, overwrite=overwrite))


def _parse_names(only: Sequence[str] | None) -> list[str]:
    """Check the argument `only`, which may also be a single name."""
    if isinstance(only, str):
        only = [only]
    names = to_plain(only or [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError('only takes the names of faults, as in ["actuator-delay", "payload"].')
    return names

"""`identify`: the real stack, measured from a log's commands and states."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from situated.commands.identify.answer import Identification
from situated.commands.identify.cautions import list_warnings
from situated.commands.identify.describing import describe_judgement, describe_measured
from situated.commands.identify.findings import IdentificationFindings
from situated.commands.identify.log_study import LogStudy, read_log_study
from situated.commands.identify.output import check_folder, write_folder
from situated.commands.identify.stored_margins import StoredMargins, read_margins
from situated.commands.score.scoring import as_paths
from situated.core.errors import prefix_errors
from situated.core.notices import warn
from situated.core.paths import resolve_user_path
from situated.core.rounding import round_to_digits
from situated.core.writing import scratch_folder
from situated.engine.plan.plan import planning
from situated.identification.against.verdicts import judge_against_margins
from situated.identification.by_channel import MeasuredChannels, measure_channels
from situated.identification.by_replay import FittedPaths, fit_paths
from situated.identification.stack import build_stack
from situated.logs.finding import Logs, find_logs
from situated.logs.segments import Signals, read_signals
from situated.reporting.answer import StoredAnswer
from situated.study import files

_DEFAULT_PATHS = ("actuator.delay.ms",)
"""What is fitted to a study that has a world, if the user names nothing."""


def _list_paths(fit: Sequence[str] | None) -> list[str]:
    """List the paths that the user named, each once. A single one may be given without a list."""
    if isinstance(fit, str):
        return [fit]
    if not fit:
        return []
    return list(dict.fromkeys(fit))


def _measure(logs: Logs, study: LogStudy, paths: Sequence[str]) -> tuple[Signals, MeasuredChannels | FittedPaths]:
    """Read a log's signals, and fit the study's world to them, or measure their channels if it has none."""
    layout = study.layout
    if not study.has_world:
        signals = read_signals(logs, layout)
        return signals, measure_channels(signals)
    with planning(study.declare()) as plan:
        if layout.step and not layout.dt:
            layout = layout.model_copy(update={"dt": plan.spec.dt})
        signals = read_signals(logs, layout, list(plan.spec.joints))
        return signals, fit_paths(plan, signals, paths or _DEFAULT_PATHS)


def _gather_findings(
    name: str, logs: Logs, signals: Signals, measured: MeasuredChannels | FittedPaths
) -> IdentificationFindings:
    stack = build_stack(measured)
    return IdentificationFindings(
        name=name,
        logs=[file.name for file in logs.files],
        rows=sum(len(segment.times) for segment in signals.segments),
        dt=round_to_digits(signals.period, 4),
        measured=describe_measured(measured, signals),
        stack=stack,
        warnings=list_warnings(signals, measured, stack),
    )


def _add_verdicts(
    findings: IdentificationFindings, measured: MeasuredChannels | FittedPaths, stored: StoredMargins
) -> IdentificationFindings:
    judgements = judge_against_margins(measured, stored.margins)
    study = stored.margins.study
    return replace(
        findings,
        verdicts={path: judgement.verdict for path, judgement in judgements.items()},
        margins={path: describe_judgement(path, judgement, study) for path, judgement in judgements.items()},
        against=stored.source,
    )


def identify(
    log: str | Path | pl.DataFrame | Sequence[str | Path],
    study: str | Path | Mapping[str, Any],
    folder: str | Path | None = None,
    *,
    fit: Sequence[str] | None = None,
    against: StoredAnswer | str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Identification:
    """Measure a real robot's delay, lag, gain and noise from a log of its commands and states.

    If the study has no world, each state is measured against the command that it follows. If it has one, the commands
    are replayed through that world, and parameters of the study's stack are fitted. Against a scan or a margin, it also
    says whether each value is inside the margin that was found in simulation.

    Args:
        log: A log's file, a folder or a list of them, or a Polars frame.
        study: A study's file or a dict of its keys. It needs `[log]`, and may have a `[world]` and a `[stack]`.
        folder: Where to write `stack.toml` and `report.html`. Without one, nothing is written.
        fit: The dotted paths of up to 16 parameters to fit. It needs a world. The default is `actuator.delay.ms`.
        against: A `Scan` or a `Margin` that kept its evidence, or the folder of one.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        overwrite: Whether to replace a `stack.toml` that has been edited. The edited file is kept as a backup.

    Returns:
        An `Identification`, with each estimate and its 95% confidence interval, the measured stack and any verdicts.

    Raises:
        InputError: If the log, the study or the margin cannot be used, or the folder holds what would be lost.

    Example:
        >>> import numpy as np, polars as pl, situated
        >>> from scipy.signal import lfilter
        >>> random = np.random.default_rng(0)
        >>> u = random.uniform(-1, 1, 30).repeat(random.integers(10, 40, 30))
        >>> y = lfilter([0, 0, 0, 0, 0.2], [1, -0.8], u) + random.normal(0, 0.001, len(u))
        >>> log = pl.DataFrame({"t": 0.01 * np.arange(len(u)), "u": u, "y": y})
        >>> answer = situated.identify(log, {"log": {"time": "t", "command": "u", "state": "y"}})
        >>> channel = answer["channels"][0]
        >>> round(channel["delay_ms"]), round(channel["lag_ms"]), round(channel["gain"], 2)
        (30, 45, 1.0)
    """
    study_path = files.find_study(study) if isinstance(study, str | Path) else None
    paths = _list_paths(fit)
    output_folder = None
    if folder is not None:
        output_folder = resolve_user_path(folder)
        check_folder(output_folder, overwrite)
    stored_margins = None
    if against is not None:
        with prefix_errors("--against"):
            stored_margins = read_margins(against)
    log_study = read_log_study(study, study_path, set or {}, paths)

    # The fits make many small matrix products, on which further BLAS threads only spin.
    with scratch_folder() as scratch, threadpool_limits(1, "blas"):
        logs = find_logs(as_paths(log, Path(scratch)))
        signals, measured = _measure(logs, log_study, paths)
    findings = _gather_findings(log_study.name, logs, signals, measured)
    if stored_margins is not None:
        findings = _add_verdicts(findings, measured, stored_margins)

    if output_folder is None:
        answer = Identification.from_findings(findings)
    else:
        answer = write_folder(output_folder, findings, measured, log_study.provenance)
    warn(findings.warnings)
    return answer

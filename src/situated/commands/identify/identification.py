"""`identify`: the real stack, measured from a log's commands and states."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from situated.commands.identify.answer import Identification
from situated.commands.result import as_result
from situated.commands.score.scoring import as_paths
from situated.commands.stored import stored_answer
from situated.core.component import parse
from situated.core.errors import InputError, prefix_errors
from situated.core.notices import warn
from situated.core.paths import format_path, resolve_user_path
from situated.core.times import ProvisionalClock
from situated.core.writing import scratch_folder, write_error
from situated.engine.plan.plan import planning
from situated.evidence.folders import check_outside, holds_evidence
from situated.evidence.format import PAGE
from situated.evidence.outputs import check_output, drafting_output, is_input, move_to_backup, write_toml
from situated.evidence.own_files import EDITED_TOML_FILE, PAGE_FILE, TOML_FILE
from situated.identification.against.verdicts import check_comparable, margins_of
from situated.identification.by_channel import Channels, measure_channels
from situated.identification.by_replay import Fitted, fit_paths
from situated.identification.stack import measured_stack, stack_file, unfinished
from situated.logs.finding import Logs, find_logs
from situated.logs.layout import Layout
from situated.logs.segments import Signals, read_signals
from situated.reporting.answer import StoredAnswer
from situated.study import files
from situated.study.declaration import Declaration
from situated.study.model import expand_shorthands
from situated.study.overrides import apply_overrides
from situated.study.provenance import Provenance, provenance_of

_log = logging.getLogger("situated")

STACK = "stack.toml"
_MOST_PATHS = 16
_UNUSED = {"controller": {"kind": "python", "entry": len}, "success": {"kind": "survive"}, "horizon": 10**6}
"""A replay needs the world and the stack alone."""


def _fit_to_the_world(study: Declaration, logs: Logs, layout: Layout, paths: Sequence[str]) -> tuple[Fitted, Signals]:
    with planning(study) as plan:
        if layout.step and not layout.dt:
            layout = layout.model_copy(update={"dt": plan.spec.dt})
        signals = read_signals(logs, layout, list(plan.spec.joints))
        return fit_paths(plan, signals, paths), signals


def _answer(name: str, logs: Logs, signals: Signals, measured: Channels | Fitted) -> Identification:
    stack = measured_stack(measured)
    return Identification(
        name=name,
        logs=[file.name for file in logs.files],
        rows=sum(len(segment.times) for segment in signals.segments),
        dt=float(f"{signals.period:.4g}"),
        **measured.as_json(),
        stack=stack,
        warnings=[*signals.warnings, *measured.warnings, *unfinished(stack, measured)],
        folder=None,
        file=None,
    )


def _write(answer: Identification, measured: Channels | Fitted, folder: Path, provenance: Provenance) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(folder, error) from None
    stack = folder / STACK
    answer |= {"folder": format_path(folder), "file": format_path(stack) if answer["stack"] else None}
    if _is_edited(stack) and not is_input(stack, provenance.inputs):
        _log.info(f"The edited {format_path(stack)} is kept as {format_path(move_to_backup(stack))}.")
    # It is written even if it is empty, so that an earlier one does not stay.
    public = provenance.privacy.hide_in_answer(dict(answer))
    write_toml(stack, stack_file(public["stack"], measured), provenance.inputs)
    with drafting_output(folder / PAGE, PAGE_FILE) as draft:
        draft.write_text(answer.page(provenance.privacy), encoding="utf-8", errors="replace")


def _is_edited(stack: Path) -> bool:
    return EDITED_TOML_FILE.is_at(stack) and not TOML_FILE.is_at(stack)


def _check_free(folder: Path, overwrite: bool) -> None:
    stack = folder / STACK
    if holds_evidence(folder):
        raise InputError(
            f"{format_path(folder)} holds evidence, whose report would be lost. Choose another folder with -o."
        )
    check_outside(folder)
    check_output(stack, EDITED_TOML_FILE)
    check_output(folder / PAGE, PAGE_FILE)
    if _is_edited(stack) and not overwrite:
        raise InputError(
            f"{format_path(stack)} has been edited. Choose another folder, or add --overwrite to set it aside."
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
    """Measure each channel's delay, lag, gain and noise from a log, or `fit` paths of a study that has a world.

    `against` a scan or a margin, it also says whether each is inside the margin.
    """
    path = files.find_study(study) if isinstance(study, str | Path) else None
    place = None if folder is None else resolve_user_path(folder)
    paths = list(dict.fromkeys([fit] if isinstance(fit, str) else fit or ()))
    margin = None
    if place:
        _check_free(place, overwrite)
    if against is not None:
        with prefix_errors("--against"):
            result = as_result(against)
            margin = check_comparable(stored_answer(result._evidence, result._summary)[0])
    with prefix_errors(study if path else None):
        given: Any = {"name": path.stem} | files.read_toml(path) if path else study
        table = apply_overrides(expand_shorthands(given), expand_shorthands(set or {}))
        if not isinstance(table.get("log"), dict):
            raise InputError("[log] is missing. `situated inspect LOG` prints one to start from.")
        study_folder = path.absolute().parent if path else Path.cwd()
        kept: dict[str, Any] = {
            key: table[key] for key in ("world", "stack", "tasks") if key in table and "world" in table
        }
        provenance = provenance_of(kept, study_folder)
        layout = parse(Layout, ProvisionalClock().convert_to_steps(Layout, table["log"], "log"), "log")
        if (paths and "world" not in table) or len(paths) > _MOST_PATHS:
            raise InputError(
                f"--fit takes up to {_MOST_PATHS} paths, and needs a [world] to replay the commands through."
            )
    measured: Channels | Fitted
    # The fits make many small products, on which further threads only spin.
    with scratch_folder() as scratch, threadpool_limits(1, "blas"):
        logs = find_logs(as_paths(log, Path(scratch)))
        if "world" in table:
            declared = Declaration(kept | _UNUSED, str(study) if path else None, study_folder, provenance)
            measured, signals = _fit_to_the_world(declared, logs, layout, paths or ["actuator.delay.ms"])
        else:
            signals = read_signals(logs, layout)
            measured = measure_channels(signals)
    answer = _answer(str(table.get("name", "log")), logs, signals, measured)
    if margin:
        margins = margins_of(measured, margin, result._evidence)
        answer |= {"verdicts": {name: judged["verdict"] for name, judged in margins.items()}, "margins": margins}
        answer["against"] = {
            "folder": format_path(result.folder),
            **{key: margin[key] for key in ("name", "requirement")},
        }
    if place:
        _write(answer, measured, place, provenance)
    warn(answer["warnings"])
    return answer

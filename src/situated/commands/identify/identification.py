"""`identify`: the real stack, measured from a log's commands and states."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.commands.identify.answer import Identification
from situated.commands.identify.channels import identify_channel
from situated.commands.identify.doubts import allow_for_timing, of_a_replay, rivals, withhold_misfits
from situated.commands.identify.findings import Model
from situated.commands.identify.fitting import best_fit
from situated.commands.identify.replay import Replay
from situated.commands.identify.stack import measured_stack, stack_file, unmeasured
from situated.commands.identify.unknowns import unknown_at
from situated.commands.identify.verdicts import check_comparable, margins_of
from situated.commands.result import as_result
from situated.commands.score.scoring import as_paths
from situated.commands.stored import stored_answer
from situated.core.component import parse
from situated.core.errors import InputError, located
from situated.core.notices import warn
from situated.core.paths import shown, user_path
from situated.core.times import ProvisionalClock
from situated.core.writing import scratch_folder, unwritten
from situated.engine.plan.plan import planning
from situated.evidence.folders import check_outside, holds_evidence
from situated.evidence.format import PAGE
from situated.evidence.outputs import check_output, is_input, output, set_aside, write_toml
from situated.evidence.own_files import EDITED_TOML_FILE, PAGE_FILE, TOML_FILE
from situated.logs.finding import Logs, find_logs
from situated.logs.layout import Layout
from situated.logs.segments import Signals, read_signals
from situated.reporting.answer import StoredAnswer
from situated.study import files
from situated.study.declaration import Declaration
from situated.study.model import as_in_a_file
from situated.study.overrides import overridden
from situated.study.provenance import Provenance, provenance_of
from situated.worlds.abilities import Tunable

_log = logging.getLogger("situated")

STACK = "stack.toml"
_MOST_PATHS = 16
_UNUSED = {"controller": {"kind": "python", "entry": len}, "success": {"kind": "survive"}, "horizon": 10**6}
"""A replay needs the world and the stack alone."""


def _channels(signals: Signals) -> dict[str, Any]:
    if len(signals.states) != len(signals.commands):
        raise InputError(
            f"log.state has {len(signals.states)} numbers, and log.command {len(signals.commands)}. Give each command "
            "the state that follows it, or add a [world] and fit that."
        )
    pairs = enumerate(zip(signals.states, signals.commands, strict=True))
    return {
        "channels": [
            {"state": state, "command": command, **identify_channel(signals, place)}
            for place, (state, command) in pairs
        ]
    }


def _fitted(
    study: Declaration, logs: Logs, layout: Layout, paths: Sequence[str]
) -> tuple[dict[str, Any], Signals, Model]:
    with planning(study) as plan:
        is_counted = layout.step and not layout.dt
        signals = read_signals(
            logs, layout.model_copy(update={"dt": plan.spec.dt}) if is_counted else layout, list(plan.spec.joints)
        )
        replay, unknowns, world = Replay(plan, signals), [], plan.worlds[0]
        if not replay.logged.std(axis=0).any():
            raise InputError("the state never changes, so nothing can be fitted. Record it while the robot moves.")
        for path in paths:
            with located(f"--fit {path}"):
                if path.startswith("sensor.") and not replay.is_sensed:
                    raise InputError(
                        "log.state is taken for the world's true state, which no sensor changes. Name only its output, "
                        "or fit the actuator's delay, which then stands for the whole way."
                    )
                unknowns.append(unknown := unknown_at(path, plan))
                stages = replay.arm({path: unknown.looks(unknown.start, 1)[0]}).stages
                if path.rpartition(".")[2] in ("std", "rate", "jitter") and not any(
                    path.startswith(f"{own.site.path}.") and own.stage.kind in ("set", "scale") for own in stages
                ):
                    raise InputError("what is random cannot be replayed. Leave it out: the noise is given anyway.")
        fitted, channels = (fit := best_fit(replay, unknowns)).findings(signals)
        signals.warnings.extend(of_a_replay(replay, fit, signals))
        residuals = [{"state": name, **own} for name, own in zip(signals.states, channels, strict=True)]
        physics = dict(world.physics) if isinstance(world, Tunable) else {}
        model = Model(plan.study.world.declared(), physics, plan.study.arms[0].parts, replay.dt)
        return {"fitted": fitted, "residuals": residuals}, signals, model


def _write(answer: Identification, folder: Path, provenance: Provenance) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritten(folder, error) from None
    stack = folder / STACK
    answer |= {"folder": shown(folder), "file": shown(stack) if answer["stack"] else None}
    if _is_edited(stack) and not is_input(stack, provenance.inputs):
        _log.info(f"The edited {shown(stack)} is kept as {shown(set_aside(stack))}.")
    # It is written even if it is empty, so that an earlier one does not stay.
    write_toml(stack, stack_file(provenance.privacy.public_answer(dict(answer))), provenance.inputs)
    with output(folder / PAGE, PAGE_FILE) as draft:
        draft.write_text(answer.page(provenance.privacy), encoding="utf-8", errors="replace")


def _is_edited(stack: Path) -> bool:
    return EDITED_TOML_FILE.is_at(stack) and not TOML_FILE.is_at(stack)


def _check_free(folder: Path, overwrite: bool) -> None:
    stack = folder / STACK
    if holds_evidence(folder):
        raise InputError(f"{shown(folder)} holds evidence, whose report would be lost. Choose another folder with -o.")
    check_outside(folder)
    check_output(stack, EDITED_TOML_FILE)
    check_output(folder / PAGE, PAGE_FILE)
    if _is_edited(stack) and not overwrite:
        raise InputError(f"{shown(stack)} has been edited. Choose another folder, or add --overwrite to set it aside.")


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
    path, place = (
        files.find(study) if isinstance(study, str | Path) else None,
        None if folder is None else user_path(folder),
    )
    paths, margin = list(dict.fromkeys([fit] if isinstance(fit, str) else fit or ())), None
    if place:
        _check_free(place, overwrite)
    if against is not None:
        with located("--against"):
            result = as_result(against)
            margin = check_comparable(stored_answer(result._evidence, result._summary)[0])
    with located(study if path else None):
        given: Any = {"name": path.stem} | files.read(path) if path else study
        table = overridden(as_in_a_file(given), as_in_a_file(set or {}))
        if not isinstance(table.get("log"), dict):
            raise InputError("[log] is missing. `situated inspect LOG` prints one to start from.")
        study_folder = path.absolute().parent if path else Path.cwd()
        kept: dict[str, Any] = {
            key: table[key] for key in ("world", "stack", "tasks") if key in table and "world" in table
        }
        provenance = provenance_of(kept, study_folder)
        layout = parse(Layout, ProvisionalClock().in_steps(Layout, table["log"], "log"), "log")
        if (paths and "world" not in table) or len(paths) > _MOST_PATHS:
            raise InputError(
                f"--fit takes up to {_MOST_PATHS} paths, and needs a [world] to replay the commands through."
            )
    with scratch_folder() as scratch:
        logs, model = find_logs(as_paths(log, Path(scratch))), Model({}, {}, {}, 0.0)
        if "world" in table:
            declared = Declaration(kept | _UNUSED, str(study) if path else None, study_folder, provenance)
            found, signals, model = _fitted(declared, logs, layout, paths or ["actuator.delay.ms"])
        else:
            found = _channels(signals := read_signals(logs, layout))
    withhold_misfits(found)
    stack = measured_stack(found, model.stack)
    warnings = [*signals.warnings, *allow_for_timing(found, signals, model.dt), *rivals(found), *unmeasured(stack)]
    rows = sum(len(segment.times) for segment in signals.segments)
    answer = Identification(
        name=str(table.get("name", "log")), logs=[file.name for file in logs.files], rows=rows,
        dt=float(f"{signals.period:.4g}"),
        **found, stack=stack, warnings=warnings, folder=None, file=None,
    )  # fmt: skip
    if margin:
        margins = margins_of(found, model, margin, result._evidence)
        answer |= {"verdicts": {name: own["verdict"] for name, own in margins.items()}, "margins": margins}
        answer["against"] = {"folder": shown(result.folder), **{key: margin[key] for key in ("name", "requirement")}}
    if place:
        _write(answer, place, provenance)
    warn(answer["warnings"])
    return answer

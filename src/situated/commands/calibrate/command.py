"""The function `calibrate`: its arguments, and the steps from a study to its stored answer and monitor.toml."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from situated.analysis.calibration import (
    choose_curve_thresholds,
    choose_threshold,
    count_tasks_together,
    gather_peaks,
    is_usable,
)
from situated.analysis.conditions import state_conditions
from situated.commands.arguments import resolve_study, run_options
from situated.commands.asking import ask
from situated.commands.calibrate.answer import Calibration
from situated.commands.calibrate.findings import CalibrationFindings, SeedSets
from situated.commands.calibrate.held_out import check_on_fresh_seeds, list_disturbances
from situated.commands.calibrate.undisturbed import UndisturbedRun, run_undisturbed
from situated.core.arrays import Floats
from situated.core.component import Component, Table, parse
from situated.core.errors import InputError, format_list
from situated.core.fields import numeric
from situated.core.records import Json
from situated.evidence.format import encode, encode_seeds, holds_objects
from situated.evidence.layout import HELD_OUT, MONITOR_FILE
from situated.runs.rounds import Rounds
from situated.study.arms import Arm
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import to_plain

_MOST_ARMS_NAMED = 6


class _FalseAlarms(Component):
    false_alarms: Annotated[float, numeric(least=1e-9, most=0.999999)]


def calibrate(
    study: Study | str | Path,
    false_alarms: float,
    folder: str | Path | None = None,
    *,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Calibration:
    """Find the threshold at which the stack's monitor alarms in at most a given share of undisturbed episodes.

    The threshold is set on the study's seeds, with the stack's disturbances left out. It is then checked on fresh
    seeds, where the disturbed arms are also run at other thresholds. A monitor that lacks its model is first fitted, on
    seeds of its own. The folder gets a `monitor.toml`, which a study can load with `monitor.file`.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        false_alarms: The share of undisturbed episodes that may alarm, on average over calibrations.
        folder: Where to keep the evidence. Without one, it is temporary.
        controller: Which controller to use, if the study has several.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        workers: How many worker processes to use, or 0 for none. By default a long run starts them by itself.
        cluster: The address of a Dask scheduler to run on, or a client.
        overwrite: Whether to replace what the folder holds.

    Returns:
        A `Calibration`, whose `threshold` is a conformal quantile. Among the peak scores of n independent episodes, its
        rank from the smallest is (n + 1)(1 - `false_alarms`), rounded up.

    Example:
        >>> import situated
        >>> calibration = situated.calibrate("tracker-thresholds", 0.05, set={"seeds": 99})
        >>> calibration["episodes"], calibration["rank"]
        (99, 95)
    """
    share = parse(_FalseAlarms, to_plain({"false_alarms": false_alarms}), "").false_alarms
    find = partial(_calibrate_monitor, resolve_study(study, set), controller, share)
    return ask(Calibration, find, folder, run_options(workers, cluster, time_limit=None, overwrite=overwrite))


def _calibrate_monitor(declared: Declaration, controller: str | None, share: float, rounds: Rounds) -> Json:
    """Set the threshold, check it on fresh seeds, and store the answer with the monitor's file."""
    study = declared.variant(controller)
    reference = declared.arms[0]
    if reference.stack.monitor is None:
        raise InputError('[stack] has no monitor to calibrate. Add one, such as monitor.kind = "innovation".')
    disturbances = list_disturbances(reference)
    stack = {part: table for part, table in reference.parts.items() if part not in disturbances}
    run = run_undisturbed(study, reference.stack.monitor, stack, share, rounds)

    evidence = rounds.evidence
    peaks = gather_peaks(evidence, evidence.controllers[0])
    together = count_tasks_together(evidence)
    chosen = choose_threshold(peaks, share, together)
    if not is_usable(chosen.threshold):
        raise InputError(
            f"the threshold would be {chosen.threshold:g}, and must be finite and not negative. Check the monitor's "
            "scores on healthy episodes."
        )
    monitor_keys = run.monitor_keys | {"threshold": chosen.threshold}

    checked_arms = [arm for arm in declared.arms if arm.parts.get("monitor") == reference.parts["monitor"]]
    held_out_rounds = rounds.make_side(HELD_OUT)
    check = check_on_fresh_seeds(
        study,
        held_out_rounds,
        stack=stack | {"monitor": monitor_keys},
        arms=checked_arms,
        seeds=run.held_out_seeds,
        thresholds=choose_curve_thresholds(peaks, share, together),
    )

    warnings = list(_list_doubts(declared, checked_arms, peaks, is_collinear=run.is_collinear))
    warnings += rounds.collect_warnings()
    warnings += held_out_rounds.collect_warnings(effects=False)
    findings = CalibrationFindings(
        name=study.name,
        controller=evidence.controllers[0],
        false_alarms=share,
        chosen=chosen,
        monitor=monitor_keys,
        seeds=_encode_seed_sets(run),
        check=check,
        warnings=list(dict.fromkeys(warnings)),
        stated=state_conditions(evidence),
    )
    file = None
    public_keys = study.privacy.hide(monitor_keys)
    if not holds_objects(encode(public_keys)):  # A file cannot name a Python object.
        file = rounds.write_file(MONITOR_FILE, _format_monitor_file(public_keys, share))
    return rounds.keep(findings, held_out_rounds) | {"file": file}


def _encode_seed_sets(run: UndisturbedRun) -> SeedSets:
    fitting = None if run.fitting_seeds is None else encode_seeds(run.fitting_seeds)
    return SeedSets(fitting=fitting, calibration=encode_seeds(run.seeds), held_out=encode_seeds(run.held_out_seeds))


def _list_doubts(
    declared: Declaration, checked_arms: Sequence[Arm], peaks: Floats, *, is_collinear: bool
) -> Iterator[str]:
    """Warn of what the calibration left out, and of what limits its threshold or its fit."""
    if disturbances := list_disturbances(declared.arms[0]):
        yield f"A threshold is set on undisturbed episodes, so {format_list(disturbances)} was left out of those."
    checked_names = {arm.name for arm in checked_arms}
    if skipped := [arm.name for arm in declared.arms if arm.name not in checked_names]:
        yield f"These arms change or remove the monitor, and were left out: {format_list(skipped, _MOST_ARMS_NAMED)}."
    if peaks.min() == peaks.max():
        yield "Every episode had the same largest score, so the threshold leaves no room: anything larger will alarm."
    if is_collinear:
        yield (
            "The commands were a linear function of the readings, so the fit could not tell their effects apart. The "
            "threshold holds, but predictions may be off once an operator steps in. Give a and b if you know them."
        )


def _format_monitor_file(keys: Table, share: float) -> str:
    """Write a monitor's keys as the TOML that `monitor.file` loads."""
    import tomlkit

    heading = f'Calibrated for false alarms in at most {share:g} of episodes. Load it with monitor.file = "PATH".'
    document = tomlkit.document()
    document.add(tomlkit.comment(heading))
    document.update(keys)
    return document.as_string()

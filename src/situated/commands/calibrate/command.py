"""`calibrate`: a monitor's threshold for a stated false-alarm rate, checked on fresh seeds, with its trade-offs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from situated.analysis.alarms import TWINS
from situated.analysis.arms import ArmRow
from situated.analysis.conditions import state_conditions
from situated.analysis.episodes import gather_episodes
from situated.analysis.stats import conformal
from situated.commands.arguments import declared_study, run_options
from situated.commands.asking import ask
from situated.commands.calibrate.answer import Calibration
from situated.commands.calibrate.claims import WATCHED, nuisance_intervals, tasks_together
from situated.controllers.base import Plant
from situated.core.arrays import Floats
from situated.core.component import Component, parse
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fields import numeric
from situated.core.writing import scratch_folder
from situated.engine.plan.plan import planning
from situated.engine.plan.repeatability import probe_repeatability
from situated.engine.plan.warnings import observations_per_seed
from situated.evidence.derived import to_matrix
from situated.evidence.format import encode, encode_seeds, holds_objects
from situated.evidence.layout import FITTING, HELD_OUT, MONITOR_FILE
from situated.monitors.innovation import Innovation
from situated.runs.rounds import Rounds, fresh_seeds
from situated.study.arms import Arm
from situated.study.changes import Parts
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import to_plain

_CURVE_SHARES = (0.5, 0.2, 0.05, 0.01, 0.001)
_CURVE_FACTORS = (1.5, 2.5)
_FITTED_STEPS = 200_000
_UNDISTURBED = "undisturbed"
_WATCHING = {"operator": {"kind": "watch"}}
_MEASURES = (
    "nuisance_per_episode",
    "nuisance_per_hour",
    "disturbances",
    "caught",
    "mean_detection_steps",
    "autonomous_rate",
    "success_rate",
)


def _disturbances(arm: Arm) -> list[str]:
    return [f"{named.slot}.{named.name}" for named in arm.stack.stages if named.stage.is_disturbance()]


def _fit(monitor: Innovation, channels: list[int], study: Declaration, rounds: Rounds) -> tuple[dict[str, Any], bool]:
    evidence = rounds.run(study)
    _check_clean(rounds, "fit a model")
    steps = evidence.read_rows("steps")
    readings, sent = (to_matrix(steps[name]) for name in (monitor.reads, "sent"))
    goes_on = np.flatnonzero((steps["step"].to_numpy() > 0)[1:])
    if len(goes_on) < 5 * (len(channels) + sent.shape[1] + 1) or not np.isfinite(readings[:, channels]).all():
        raise InputError(
            "the healthy episodes are too few or too short to fit a model on, or are not finite. Give a and b."
        )
    return monitor.fit(readings[goes_on][:, channels], sent[goes_on], readings[goes_on + 1][:, channels])


def _check_clean(rounds: Rounds, purpose: str) -> None:
    if (reasons := rounds.summary.reasons).height:
        raise InputError(
            f"episodes that end in error cannot be used to {purpose}: {reasons['reason'][0]}. Mend that first."
        )


def _thresholds(peaks: Floats, share: float, together: int) -> dict[float, float | None]:
    """Those of the operating curve, each with the false-alarm share that it stands for."""
    shares = [rate for rate in (*_CURVE_SHARES, share) if conformal.rank(len(peaks), rate, together) <= len(peaks)]
    found: dict[float, float | None] = {float(f"{peaks.max() * factor:.4g}"): None for factor in _CURVE_FACTORS}
    found |= {conformal.threshold(peaks, rate, together): rate for rate in shares}
    return {level: found[level] for level in sorted(level for level in found if 0 <= level < math.inf)}


def _relative(arm: Arm, healthy: Parts) -> dict[str, Any]:
    """The changes that turn the healthy stack into this arm, apart from its monitor."""
    removed = dict.fromkeys(healthy.keys() - arm.parts.keys() - {"monitor"}, False)
    return removed | {
        part: table for part, table in arm.parts.items() if part != "monitor" and table != healthy.get(part)
    }


def _rate(row: ArmRow, intervals: Mapping[str, list[float] | None]) -> dict[str, Any]:
    count, alarmed = row.episodes, row.with_nuisance
    return {"episodes": count, "alarmed": alarmed, "rate": alarmed / count, "interval": intervals[row.arm]}


def _check(
    study: Declaration,
    arms: Sequence[Arm],
    stack: Parts,
    seeds: range,
    thresholds: dict[float, float | None],
    rounds: Rounds,
) -> dict[str, Any]:
    """Interventions change an episode, so each threshold is run, and not only compared with recorded scores."""
    others = {arm.name: _relative(arm, stack) for arm in arms}
    others = {
        name + (" (as declared)" if name == _UNDISTURBED else ""): changes
        for name, changes in others.items()
        if changes
    }
    disturbed = {arm.name for arm in arms if _disturbances(arm)}
    curved = {_UNDISTURBED: dict[str, Any]()} | {name: changes for name, changes in others.items() if name in disturbed}
    watched = {name + WATCHED: changes | _WATCHING for name, changes in others.items()}
    points = {f"{name} at {level!r}": (name, level) for name in curved for level in thresholds}
    tables = watched | {label: curved[name] | {"monitor.threshold": level} for label, (name, level) in points.items()}
    keys = {"reference": _UNDISTURBED, "seeds": encode_seeds(seeds), "record": "episodes"}
    evidence, summary = rounds.run(study.variant(None, stack=stack, arms=tables, **keys)), rounds.summary
    rows = {arm: row for (_, arm), row in summary.rows.items()}
    intervals = nuisance_intervals(evidence, summary)
    measures = (*_MEASURES, *(TWINS if study.twins else ()))
    return {
        "held_out": _rate(rows[_UNDISTURBED], intervals),
        "other_arms": [
            {"arm": name, **_rate(rows[label], intervals)} for name, label in zip(others, watched, strict=True)
        ],
        "curve": [
            {"arm": name, "threshold": level, "nominal": thresholds[level], **_rate(rows[label], intervals)}
            | {key: getattr(rows[label], key) for key in measures}
            for label, (name, level) in points.items()
        ],
        "dt": evidence.world.dt,
    }


def calibrate_monitor(declared: Declaration, controller: str | None, share: float, rounds: Rounds) -> dict[str, Any]:
    study, reference = declared.variant(controller), declared.arms[0]
    if (monitor := reference.stack.monitor) is None:
        raise InputError('[stack] has no monitor to calibrate. Add one, such as monitor.kind = "innovation".')
    healthy = {part: table for part, table in reference.parts.items() if part not in _disturbances(reference)}
    unwatched = {part: table for part, table in healthy.items() if part not in ("monitor", "operator")}
    with planning(study.variant(None, stack=unwatched)) as plan:
        probe_repeatability(plan)
        seeds, world = plan.seeds, plan.spec
        per_seed = observations_per_seed(plan)
    if (fewest := conformal.fewest_episodes(share)) > per_seed * len(seeds):
        unit = "episodes" if per_seed == world.tasks else "seeds, which the tasks share,"
        raise InputError(
            f"{per_seed * len(seeds):,} {unit} cannot promise a false-alarm rate of {share:g}: that takes at least "
            f"{fewest:,}. Use seeds = {math.ceil(fewest / per_seed)} or more, in a world or stack that is random."
        )
    held_out = fresh_seeds(seeds, len(seeds))
    fitting = fresh_seeds(held_out, min(len(seeds), max(1, _FITTED_STEPS // (world.tasks * world.horizon))))
    keys, fit, is_tangled = {"kind": monitor.kind} | healthy["monitor"], None, False
    with scratch_folder() as scratch:
        if isinstance(monitor, Innovation) and monitor.scale is None:
            fit = rounds.ahead(FITTING, Path(scratch))
            steps = study.variant(None, stack=unwatched, seeds=encode_seeds(fitting), record="steps", images=True)
            with prefix_errors("monitor"):
                fitted, is_tangled = _fit(monitor, monitor.watched_channels(Plant.of(world)), steps, fit)
            keys |= fitted
        silent = unwatched | {"monitor": keys | {"threshold": math.inf}} | _WATCHING
        evidence = rounds.run(study.variant(None, stack=silent, seeds=encode_seeds(seeds)))
        if fit:
            rounds.take_in(fit)
    _check_clean(rounds, "set a threshold")
    ((peaks,),) = gather_episodes(evidence, [(evidence.controllers[0], reference.name)], "peak_score")
    if reason := rounds.summary.rows[evidence.controllers[0], reference.name].why_repeated:
        raise InputError(f"these episodes cannot promise a false-alarm rate, because {reason}.")
    together = tasks_together(evidence)
    level = conformal.threshold(peaks, share, together)
    if not 0 <= level < math.inf:
        raise InputError(
            f"the threshold would be {level:g}, and must be finite and not negative. Check the monitor's scores on "
            "healthy episodes."
        )
    keys |= {"threshold": level}
    kept = [arm for arm in declared.arms if arm.parts.get("monitor") == reference.parts["monitor"]]
    checking = rounds.beside(HELD_OUT)
    found = _check(study, kept, healthy | {"monitor": keys}, held_out, _thresholds(peaks, share, together), checking)
    answer = {
        "name": study.name,
        "controller": evidence.controllers[0],
        "false_alarms": share,
        "threshold": level,
        "episodes": len(peaks),
        "rank": conformal.rank(len(peaks), share, together),
        "expected_rate": conformal.expected_rate(len(peaks), share, together),
        "monitor": keys,
        "seeds": {
            "fitting": encode_seeds(fitting) if fit else None,
            "calibration": encode_seeds(seeds),
            "held_out": encode_seeds(held_out),
        },
        **found,
        "warnings": list(
            dict.fromkeys(
                [*_doubts(declared, kept, peaks, is_tangled), *rounds.warnings(), *checking.warnings(effects=False)]
            )
        ),
        **state_conditions(evidence).to_json(),
    }
    text = _monitor_file(study.privacy.hide(keys), share)
    file = text and rounds.write(MONITOR_FILE, text)
    return rounds.keep(answer, checking) | {"file": file}


def _doubts(study: Declaration, kept: Sequence[Arm], peaks: Floats, is_tangled: bool) -> Iterator[str]:
    if removed := _disturbances(study.arms[0]):
        yield f"A threshold is set on undisturbed episodes, so {format_list(removed)} was left out of those."
    names = {arm.name for arm in kept}
    if skipped := [arm.name for arm in study.arms if arm.name not in names]:
        yield f"These arms change or remove the monitor, and were left out: {format_list(skipped, 6)}."
    if np.ptp(peaks) == 0:
        yield "Every episode had the same largest score, so the threshold leaves no room: anything larger will alarm."
    if is_tangled:
        yield (
            "The commands were a linear function of the readings, so the fit could not tell their effects apart. The "
            "threshold holds, but predictions may be off once an operator steps in. Give a and b if you know them."
        )


def _monitor_file(keys: dict[str, Any], share: float) -> str | None:
    """None if the monitor is a Python object, which a file cannot name."""
    import tomlkit

    if holds_objects(encode(keys)):
        return None
    heading = f'# Calibrated for false alarms in at most {share:g} of episodes. Load it with monitor.file = "PATH".\n'
    return heading + tomlkit.dumps(keys)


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
    """The threshold at which the stack's monitor alarms in at most that share of undisturbed episodes."""
    share = parse(_FalseAlarms, to_plain({"false_alarms": false_alarms}), "").false_alarms
    find = partial(calibrate_monitor, declared_study(study, set), controller, share)
    return ask(Calibration, find, folder, run_options(workers, cluster, None, overwrite))

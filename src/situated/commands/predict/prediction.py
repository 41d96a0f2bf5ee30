"""`predict`: a new stack's success rate, from its probes and a population's evidence."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl

from situated.analysis.conditions import state_conditions
from situated.analysis.episodes import check_complete
from situated.commands.predict.answer import Prediction
from situated.commands.result import Result, as_result
from situated.core.component import Component, parse
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fields import numeric
from situated.core.notices import warn
from situated.evidence.places import differ_in_hidden_folders
from situated.evidence.reader import Evidence
from situated.populations.population import Population, population_of, tasks_of, trace_rows
from situated.populations.predictor import Predictor, described, signature
from situated.populations.traces import stacked
from situated.reporting.changes import Changes
from situated.scoring.outcomes import rule_keys
from situated.study.declaration import Declaration
from situated.study.values import to_plain


def _check_same_question(known: Evidence, ours: str, new: Evidence, theirs: str) -> Iterator[str]:
    """Refuses probes that answer another question, and gives warnings for what cannot be checked."""
    a, b = known.world, new.world
    for name in ("state", "command"):
        if (widths := [evidence.signals[name].width for evidence in (a, b)])[0] != widths[1]:
            raise InputError(
                f"the probes are from another task family: their {name} has {widths[1]} numbers, and the population's "
                f"{widths[0]}. Record the same signals."
            )
    if rule_keys(known) != rule_keys(new):
        raise InputError(
            "the probes were scored by another success rule than the population. Score them by the same one."
        )
    if new.log:
        if b.horizon > a.horizon or (a.dt and b.dt and not np.isclose(a.dt, b.dt, rtol=0.05)):
            raise InputError(
                f"the log has longer episodes or another step period than the population ({a.horizon:,} steps). "
                "Cut or resample it to match."
            )
        yield "A log does not say which controller ran. This holds only if it was the population's, on the same tasks."
        return
    if (a.task_family, a.horizon) != (b.task_family, b.horizon):
        raise InputError(
            f"the probes are from another task family ({b.task_family}, {b.horizon:,} steps) than the "
            f"population ({a.task_family}, {a.horizon:,} steps)."
        )
    identities = [
        (
            {
                key: value
                for key, value in evidence.study.controllers[name].items()
                if key not in ("entry", "path", "normalize", "files")
            },
            sorted(evidence.manifest.controllers[name].fingerprint.values()),
            str(evidence.study.controllers[name].get("entry", "")).rpartition(":")[2],
        )
        for evidence, name in ((known, ours), (new, theirs))
    ]
    if identities[0] != identities[1] or differ_in_hidden_folders(identities[0][0], known, new):
        raise InputError(
            "the probes are from another controller than the population, so its experience does not apply. Run the "
            "population with that one."
        )


def _places(known: Evidence, population: Population, new: Evidence, controller: str, arm: str) -> dict[int, int]:
    """For each of the population's probes that the arm has, its position in the new evidence."""
    span, tasks = new.span(controller, arm), tasks_of(known.study.world)
    size = new.sizes[span.start // new.per_arm]
    if not tasks:
        return {probe: span.start + probe for probe in range(min(size, len(population.design.probes)))}
    wanted = [tasks[place // len(known.seeds)] for place in population.design.probes.tolist()]
    if not new.log:
        return {probe: span.start + tasks.index(pair) * len(new.seeds) for probe, pair in enumerate(wanted)}
    starts = (
        new.read_rows("steps", span)
        .filter(step=0)
        .select(pl.col("state", "target").list.first(), new.position().alias("position"))
    )
    found = {(start, target): position for start, target, position in starts.reverse().rows()}
    if not found.keys() & set(wanted):
        raise InputError(
            "the log has none of the population's probe tasks. As (start, target), they are "
            f"{format_list(f'({start:g}, {target:g})' for start, target in wanted)}."
        )
    return {probe: found[pair] for probe, pair in enumerate(wanted) if pair in found}


def predict_rates(
    known: Evidence,
    new: Evidence,
    controller: str | None,
    arm: str | None,
    confidence: float,
    studies: tuple[Declaration | None, Declaration | None],
) -> dict[str, Any]:
    check_complete(new)
    ours = known.resolve_controller(controller)
    theirs = new.resolve_controller(ours if ours in new.controllers else None)
    warnings, population = list(_check_same_question(known, ours, new, theirs)), population_of(known, ours, studies[0])
    groups: dict[tuple[int, ...], dict[str, list[int]]] = {}
    for name in new.arms if arm is None else [new.resolve_arm(arm)]:
        if places := _places(known, population, new, theirs, name):
            groups.setdefault(tuple(places), {})[name] = list(places.values())
    rows: dict[str, dict[str, Any]] = {}
    for probes, arms in groups.items():
        fitted, horizon = population.traces[:, list(probes)], known.world.horizon
        with prefix_errors("the population"):
            predictor = Predictor(
                described(fitted, horizon), signature(fitted, horizon), population.outcomes.mean(axis=1), confidence
            )
        arrays = trace_rows(new, np.concatenate(list(arms.values())), horizon, studies[1], may_import=False)
        traces = stacked(arrays | {"targets": np.tile(fitted.targets[0], (len(arms), 1))}, len(probes))
        for place, (name, rate, interval, unusual) in enumerate(
            zip(arms, *predictor(described(traces, horizon), signature(traces, horizon)), strict=True)
        ):
            seen = {"probes": len(probes), "probe_successes": int(traces.succeeded[place].sum())}
            rows[name] = {
                "arm": name,
                **seen,
                "rate": None if unusual else float(rate),
                "interval": None if unusual else interval.tolist(),
                "unusual": bool(unusual),
            }
    if odd := [name for name, row in rows.items() if row["unusual"]]:
        warnings.append(
            f"The probes of {format_list(odd, 6)} look unlike those of any stack that it was fitted on, so they get no "
            "prediction. Add stacks like them to the population. One in twenty of its own is as unusual."
        )
    return {
        "population": known.study.name,
        "stacks": len(population.arms),
        "held_out": len(population.design.held_out),
        "confidence": confidence,
        "predictions": [rows[name] for name in new.arms if name in rows],
        "warnings": warnings,
        **state_conditions(known).to_json(),
    }


class _Confidence(Component):
    confidence: Annotated[float, numeric(least=0.5, most=0.999)]


def predict(
    population: Result | str | Path,
    probes: Result | str | Path,
    *,
    arm: str | None = None,
    controller: str | None = None,
    confidence: float = 0.9,
) -> Prediction:
    """The held-out success rate of each arm of the evidence `probes`. For a log, pass what `score` made of it."""
    level = parse(_Confidence, to_plain({"confidence": confidence}), "").confidence
    known, new = as_result(population), as_result(probes)
    answer = predict_rates(known._evidence, new._evidence, controller, arm, level, (known._study, new._study))
    warn(answer["warnings"])
    return Prediction(answer).about(Changes.of(new._evidence))

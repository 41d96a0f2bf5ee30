"""`transfer`: a population is run, sorted into classes, and put through the protocol."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.conditions import state_conditions
from situated.analysis.episodes import gather_episodes
from situated.analysis.paths import value_at
from situated.commands.arguments import declared_study, run_options
from situated.commands.asking import ask
from situated.commands.transfer.answer import Transfer
from situated.core.arrays import Ints, Mask
from situated.core.errors import InputError, needs_extra
from situated.core.text import format_count
from situated.engine.plan.plan import planning
from situated.engine.plan.repeatability import probe_repeatability
from situated.evidence.format import KEY_COLUMNS, encode, encode_seeds
from situated.evidence.layout import NOISE_FREE
from situated.evidence.reader import Evidence
from situated.populations import protocol
from situated.populations.population import PROBES, Population, as_table, population_of, tasks_of
from situated.populations.predictor import evaluated
from situated.runs.rounds import Rounds
from situated.scoring.outcomes import rule_keys
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.transfer import FEWEST_CLASSES, Shift, split_episodes
from situated.worlds.abilities import HasTasks

_SEEDS_FOR_CLASSES = 4
_FEWEST_TESTED = 5
_FEWEST_FOR_INTERVALS = 100


def _without_noise(study: Declaration) -> tuple[dict[str, dict[str, Any]], Sequence[int], bool]:
    """The population's arms without their random stages, the study's seeds, and whether anything is random."""
    with planning(study) as plan:
        probe_repeatability(plan)
        bound_arms = {wiring.name: wiring for group in plan.groups for wiring in group.arms}
        is_random = any(not world.spec.deterministic for world in plan.worlds)
        is_random |= any(bound_arm.random for bound_arm in bound_arms.values()) or any(
            found.random for found in plan.repeatability.values()
        )
    arms = {
        arm.name: arm.changes | {bound.site.path: False for bound in bound_arms[arm.name].stages if bound.random}
        for arm in study.arms[1:]
    }
    return arms, plan.seeds, is_random


def classes_of(study: Declaration, arms: dict[str, dict[str, Any]], seeds: Sequence[int], rounds: Rounds) -> Ints:
    """A number for each stack that is equal where the noise-free physical traces are, padded with their last state."""
    pads = bool(getattr(study.world, "halts", False))  # elsewhere a trace that ends early is not one that stands still
    few = encode_seeds(seeds[: 1 if isinstance(study.world, HasTasks) else _SEEDS_FOR_CLASSES])
    quiet = study.variant(
        None, arms=arms, seeds=few, record="steps" if pads else "episodes", separate_draws=False, twins=False
    )
    evidence = rounds.run(quiet)
    (traces,) = gather_episodes(evidence, [(evidence.controllers[0], name) for name in arms], "physical_digest")
    if pads:
        paths = np.full((len(evidence.span()), evidence.world.horizon + 1), np.nan)
        for steps in evidence.read_files("steps", [*KEY_COLUMNS, "step", "state", "next_state"]):
            position, step, before, after = (
                steps.select(evidence.position(), "step", pl.col("state", "next_state").list.first()).to_numpy().T
            )
            paths[position[step == 0].astype(int), 0] = before[step == 0]
            paths[position.astype(int), step.astype(int) + 1] = after
        for column in range(1, paths.shape[1]):
            paths[:, column] = np.where(np.isnan(paths[:, column]), paths[:, column - 1], paths[:, column])
        traces = np.nan_to_num(paths + 0.0, nan=np.inf).reshape(len(evidence.arms), -1)[1:]
    return np.unique(traces, axis=0, return_inverse=True)[1].ravel()


def representatives(classes: Ints, most: int | None, preferred: Mask | None = None) -> Ints:
    """One stack of each of the first `most` classes: its first, or its first that is `preferred`."""
    order = np.arange(len(classes)) if preferred is None else np.argsort(~preferred, kind="stable")
    firsts = np.unique(classes, return_index=True)[1]
    chosen: Ints = order[np.unique(classes[order], return_index=True)[1]][np.argsort(firsts)][:most]
    return chosen


def _shifted(evidence: Evidence, population: Population, shift: Shift) -> Mask:
    return np.array([shift.covers(value_at(evidence.declared_arms[arm], shift.path)) for arm in population.arms])


def _practical(population: Population, horizon: int, is_new: Mask) -> dict[str, Any] | None:
    if min(int((~is_new).sum()), 4 * int(is_new.sum())) < _FEWEST_FOR_INTERVALS:
        return None
    return evaluated(population.traces, horizon, population.outcomes.mean(axis=1), is_new)


def run_transfer(declared: Declaration, controller: str | None, rounds: Rounds) -> dict[str, Any]:
    with needs_extra("learn", "sklearn"):
        import sklearn  # noqa: F401
    keys = {key: value for key, value in declared.arguments[0].items() if key in ("grid", "sample")}
    study = declared.variant(controller, **keys)
    if len(study.arms) <= FEWEST_CLASSES:
        raise InputError(
            f"its [sample] and [grid] have {len(study.arms) - 1} stacks, and five folds take at least "
            f"{FEWEST_CLASSES} classes of them. Add more."
        )
    shifts = study.transfer.parsed_shifts()
    quiet_arms, seeds, is_random = _without_noise(study)
    split_episodes(study.transfer, seeds, tasks_of(study.world.to_table()))
    if is_random and any(arm.own_draws is None for arm in study.arms[1:]):  # or the folds would share their luck
        study = declared.variant(controller, **keys, separate_draws=True)
    evidence = rounds.run(study)
    name = evidence.controllers[0]
    population = population_of(evidence, name, study)
    if evidence.parts.get(PROBES, {}).get("stacks") != len(population.arms) or evidence.parts[PROBES]["seeds"] != len(
        evidence.seeds
    ):
        notes: dict[str, Any] = {"controller": name, "stacks": len(population.arms), "seeds": len(evidence.seeds)}
        rounds.writer.commit(PROBES, probes=as_table(population.traces, population.arms), **notes)
    classes = classes_of(study, quiet_arms, seeds, rounds.beside(NOISE_FREE))
    if (found := int(classes.max()) + 1) < FEWEST_CLASSES:
        raise InputError(
            f"the stacks fall into {format_count(found, 'class')} with the same noise-free traces, and five folds take "
            "at least "
            f"{FEWEST_CLASSES}. Vary them more."
        )
    kinds = {shift: _shifted(evidence, population, found) for shift, found in shifts.items()}
    chosen = {shift: representatives(classes, study.transfer.classes, kind) for shift, kind in kinds.items()}
    for shift, stacks in chosen.items():
        inside = int(kinds[shift][stacks].sum())
        if inside < _FEWEST_TESTED or len(stacks) - inside < FEWEST_CLASSES - _FEWEST_TESTED:
            raise InputError(
                f"transfer.shifts.{shift} holds out {inside:,} of {len(stacks):,} classes. It takes {_FEWEST_TESTED} "
                f"to test and {FEWEST_CLASSES - _FEWEST_TESTED} to learn from: check its path."
            )

    tuning: protocol.Tuning = {}

    def tried(stacks: Ints, kind: Mask | None) -> dict[str, Any]:
        folds = protocol.split(len(stacks), None if kind is None else kind[stacks])
        is_new = np.random.default_rng(0).permutation(len(classes)) % 4 == 0 if kind is None else kind
        return protocol.experiment(population.traces[stacks], population.outcomes[stacks], folds, tuning) | {
            "intervals": _practical(population, evidence.world.horizon, is_new)
        }

    main = tried(representatives(classes, study.transfer.classes), None)
    frozen = [
        evidence.study.world,
        evidence.world.horizon,
        rule_keys(evidence),
        population.design.probes.tolist(),
        population.design.held_out.tolist(),
    ]
    answer = {
        "name": study.name,
        "controller": name,
        "stacks": len(classes),
        "classes": found,
        "largest_class": int(np.bincount(classes).max()),
        "probes": len(population.design.probes),
        "held_out": len(population.design.held_out),
        "transport": hashlib.sha256(json.dumps(encode(frozen), sort_keys=True).encode()).hexdigest(),
        **main,
        "shifts": {shift: tried(stacks, kinds[shift]) for shift, stacks in chosen.items()},
        "warnings": rounds.warnings(effects=False),
        **state_conditions(
            evidence, "physical, without noise and padded with the last state: it sorts stacks into classes"
        ).to_json(),
    }
    return rounds.keep(answer)


def transfer(
    study: Study | str | Path,
    folder: str | Path | None = None,
    *,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Transfer:
    """Whether a code learned on some stacks predicts success on others, once its bits are paid for."""
    find = partial(run_transfer, declared_study(study, set), controller)
    return ask(Transfer, find, folder, run_options(workers, cluster, None, overwrite))

"""Running the undisturbed episodes on which a threshold is set, after fitting the monitor's model if it needs one."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from situated.analysis.calibration import check_enough_episodes, gather_transitions
from situated.commands.calibrate.held_out import WATCHING
from situated.controllers.base import Plant
from situated.core.component import Table
from situated.core.errors import InputError, prefix_errors
from situated.core.writing import scratch_folder
from situated.engine.plan.plan import planning
from situated.engine.plan.repeatability import probe_repeatability
from situated.engine.plan.warnings import observations_per_seed
from situated.evidence.format import encode_seeds
from situated.evidence.layout import FITTING
from situated.monitors.base import Monitor
from situated.monitors.innovation import Innovation
from situated.runs.rounds import Rounds, choose_fresh_seeds
from situated.study.changes import Parts
from situated.study.declaration import Declaration

_FITTED_STEPS = 200_000
"""The most steps to which a monitor's model is fitted, except that a fit always gets one whole seed."""


class UndisturbedRun(NamedTuple):
    """What the undisturbed episodes were run with, and the seeds that are kept back to check the threshold."""

    monitor_keys: Table
    """The monitor's keys, with those that were fitted."""
    is_collinear: bool
    """Whether a model was fitted to commands that were a linear function of the readings."""
    seeds: Sequence[int]
    fitting_seeds: range | None
    """None if nothing was fitted."""
    held_out_seeds: range


def run_undisturbed(study: Declaration, monitor: Monitor, stack: Parts, share: float, rounds: Rounds) -> UndisturbedRun:
    """Record the monitor's scores on undisturbed episodes, in which it never alarms.

    Args:
        study: The study, with one controller and only the reference.
        monitor: The reference's monitor.
        stack: The reference's stack without its disturbances.
        share: The share of undisturbed episodes that may alarm.
        rounds: The folder to run into.

    Raises:
        InputError: If the episodes cannot promise that share: they are too few, repeat one another or end in error.
    """
    unwatched = {part: table for part, table in stack.items() if part not in ("monitor", "operator")}
    with planning(study.variant(None, stack=unwatched)) as plan:
        probe_repeatability(plan)
        seeds = plan.seeds
        world = plan.spec
        per_seed = observations_per_seed(plan)
    check_enough_episodes(share, seeds=len(seeds), per_seed=per_seed, tasks=world.tasks)
    held_out_seeds = choose_fresh_seeds(seeds, len(seeds))

    keys = {"kind": monitor.kind} | stack["monitor"]
    fitting_seeds = None
    fitting_rounds = None
    is_collinear = False
    with scratch_folder() as scratch:
        if isinstance(monitor, Innovation) and monitor.scale is None:
            most_seeds = max(1, _FITTED_STEPS // (world.tasks * world.horizon))
            fitting_seeds = choose_fresh_seeds(held_out_seeds, min(len(seeds), most_seeds))
            fitting_rounds = rounds.make_early_side(FITTING, Path(scratch))
            fitting_study = study.variant(
                None, stack=unwatched, seeds=encode_seeds(fitting_seeds), record="steps", images=True
            )
            with prefix_errors("monitor"):
                channels = monitor.watched_channels(Plant.of(world))
                fitted_keys, is_collinear = _fit(monitor, channels, fitting_study, fitting_rounds)
            keys |= fitted_keys
        # With an infinite threshold, the monitor records its scores and never alarms.
        silent = unwatched | {"monitor": keys | {"threshold": math.inf}} | WATCHING
        evidence = rounds.run(study.variant(None, stack=silent, seeds=encode_seeds(seeds)))
        if fitting_rounds:
            rounds.take_in(fitting_rounds)

    _refuse_errors(rounds, "set a threshold")
    if reason := rounds.summary.rows[evidence.controllers[0], evidence.arms[0]].why_repeated:
        raise InputError(f"these episodes cannot promise a false-alarm rate, because {reason}.")
    return UndisturbedRun(keys, is_collinear, seeds, fitting_seeds, held_out_seeds)


def _fit(monitor: Innovation, channels: list[int], study: Declaration, rounds: Rounds) -> tuple[Table, bool]:
    """Run a study that records its steps, and give what `Innovation.fit` finds from them."""
    evidence = rounds.run(study)
    _refuse_errors(rounds, "fit a model")
    transitions = gather_transitions(evidence.read_rows("steps"), monitor.reads, channels)
    return monitor.fit(transitions.readings, transitions.sent, transitions.next_readings)


def _refuse_errors(rounds: Rounds, purpose: str) -> None:
    reasons = rounds.summary.reasons
    if reasons.height:
        raise InputError(
            f"episodes that end in error cannot be used to {purpose}: {reasons['reason'][0]}. Mend that first."
        )

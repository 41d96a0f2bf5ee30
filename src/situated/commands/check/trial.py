"""`check`: a few episodes of a study, tried before the long run."""

from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.overview import list_arm_results
from situated.analysis.warnings import collect_warnings
from situated.commands.arguments import resolve_study
from situated.commands.check.answer import Check
from situated.commands.check.controller_report import warn_of_missed_commands, warn_of_slack_rule
from situated.commands.check.findings import (
    CheckFindings,
    ControllerCheck,
    ControllerWiring,
    ExpectedRun,
    IdleArm,
    WorldWiring,
)
from situated.commands.check.wiring import check_controller_wiring, read_world_wiring
from situated.core.arrays import pick_evenly
from situated.core.notices import warn
from situated.core.writing import scratch_folder
from situated.engine.plan.manifest import manifest_of
from situated.engine.plan.plan import planning
from situated.engine.plan.repeatability import probe_repeatability
from situated.evidence.reader import Evidence
from situated.runs.cost import Cost, estimate_cost, estimate_step_bytes
from situated.runs.running import RunOptions, run_study
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.worlds.abilities import Forceable

_MOST_SEEDS = 3
_MOST_ARMS = 32


class _PlanFacts(NamedTuple):
    """What the plan of the whole study shows, kept for when its worlds and controllers are closed."""

    warnings: Sequence[str]
    wiring: WorldWiring
    cost: Cost
    controllers: dict[str, ControllerWiring]
    is_mujoco: bool
    seeds: Sequence[int]
    episodes: int
    keeps_all_steps: bool


def check(study: Study | str | Path, *, set: Mapping[str, Any] | None = None) -> Check:
    """Try a few episodes of a study, and say how it is wired, what is amiss, and what the run would cost.

    It scores up to 3 seeds on up to 32 arms, and measures the speed of some larger batches. It keeps no evidence. A
    robot with a velocity command is also run undisturbed, to see whether it tracks its commands by the study's
    `tracking` metric, or by the default one.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.

    Returns:
        A `Check`, whose `"ok"` is true if every episode could be scored, no simulation blew up, and no robot fails to
        track its commands. It judges no requirement.

    Raises:
        InputError: If the study is not valid, or cannot be run.

    Example:
        >>> import situated
        >>> checked = situated.check("tracker-gains", set={"seeds": 1000})
        >>> checked["ok"], checked["expected"]["episodes"]
        (True, 6000)
    """
    findings = _check_study(resolve_study(study, set))
    warn(findings.warnings)
    return Check.from_findings(findings)


def _check_study(study: Declaration) -> CheckFindings:
    planned = _examine_plan(study)
    with scratch_folder() as folder:
        trial = run_study(_shrink_study(study, planned.seeds), Path(folder), RunOptions(overwrite=True))
        idle_arms = find_arms_without_effect(trial.evidence, trial.summary)
        warnings = [*planned.warnings, *collect_warnings(trial.evidence, trial.summary, idle_arms)]
        expected = _estimate_run(study, planned, trial.evidence)

    controllers = [_add_repeatability(name, wiring, trial.evidence) for name, wiring in planned.controllers.items()]
    untracked = [controller.controller for controller in controllers if controller.misses_its_commands]
    warnings += [warn_of_missed_commands(name) for name in untracked]
    for wiring in planned.controllers.values():
        if wiring.tracking and wiring.tracking.lets_it_stand and wiring.tracking.metric:
            warnings.append(warn_of_slack_rule(wiring.tracking.metric))
    tried = list_arm_results(trial.evidence, trial.summary)
    undecided = sum(arm.open_episodes for arm in tried)
    blew_up = int(trial.summary.arms["diverged"].sum()) if planned.is_mujoco else 0
    return CheckFindings(
        name=study.name,
        ok=not (undecided or blew_up or untracked),
        blew_up=blew_up,
        wiring=planned.wiring,
        controllers=controllers,
        tried=tried,
        without_effect=[IdleArm(**row) for row in idle_arms.to_dicts()],
        expected=expected,
        warnings=list(dict.fromkeys(warnings)),
    )


def _examine_plan(study: Declaration) -> _PlanFacts:
    """Plan the whole study, time some of its episodes, and read its wiring."""
    with planning(study) as plan:
        plan.check_rule()
        probe_repeatability(plan)
        return _PlanFacts(
            warnings=manifest_of(plan).warnings,
            wiring=read_world_wiring(plan),
            cost=estimate_cost(plan),
            controllers={name: check_controller_wiring(plan, name) for name in study.controllers},
            is_mujoco=isinstance(plan.worlds[0], Forceable),
            seeds=plan.seeds,
            episodes=plan.episodes,
            keeps_all_steps=plan.keeps_all_steps,
        )


def _shrink_study(study: Declaration, seeds: Sequence[int]) -> Declaration:
    """Copy a study with its first few seeds, an evenly spaced sample of its arms, and no requirements."""
    small = copy(study)
    small.seeds = seeds[:_MOST_SEEDS]
    small.arms = [study.arms[place] for place in pick_evenly(len(study.arms), _MOST_ARMS)]
    small.record = "auto"
    small.requirements = []
    return small


def _estimate_run(study: Declaration, planned: _PlanFacts, trial: Evidence) -> ExpectedRun:
    step_bytes = estimate_step_bytes(
        trial, planned.episodes, keeps_all=planned.keeps_all_steps, keeps_sample=study.record == "auto"
    )
    return ExpectedRun(
        arms=len(study.arms),
        episodes=planned.episodes,
        seconds=planned.cost.seconds,
        bytes=round(planned.cost.row_bytes + step_bytes),
    )


def _add_repeatability(controller: str, wiring: ControllerWiring, trial: Evidence) -> ControllerCheck:
    """Join a controller's wiring with what the trial showed of whether its episodes repeat."""
    repeatability = trial.repeatability[controller]
    return ControllerCheck(
        controller=controller,
        repeatable=repeatability.repeatable,
        batch_dependent=repeatability.batch_dependent,
        one_at_a_time=repeatability.one_at_a_time,
        draws_globally=repeatability.draws_globally,
        remote=repeatability.remote,
        wiring=wiring,
    )

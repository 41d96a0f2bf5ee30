"""Finding the faults that act on nothing, by running a few episodes with and without each of them.

Such a fault is idle. A trial is a few episodes that are run for this comparison. The sizes of the trials are rules of
thumb.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from situated.analysis.episodes import episode_at
from situated.core.arrays import Bits, Floats, pick_evenly
from situated.core.errors import InputError
from situated.engine.loop.arm import BoundArm, BoundStage
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.plan.plan import Plan
from situated.engine.plan.rerun import digest_episodes
from situated.evidence.format import EpisodeKey
from situated.evidence.layout import BUDGET_FOLDER, CONFIRMATION, HELD_OUT
from situated.evidence.reader import Evidence
from situated.evidence.repeatability import Repeatability
from situated.stages.physics import NOMINAL, OPERANDS, Scale, Set
from situated.worlds.abilities import Tunable

_CONDITIONAL_KINDS = ("barrier", "corrupt", "deadband", "dropout", "limit", "slew")
"""The stages that act only when a signal reaches them, or by chance. A loop that never meets one has passed it."""
_FIRST_STEPS = 5
"""How far past a fault's start the first trial goes."""
_MOST_EPISODES = 200
"""How many episodes the last trial has."""
_MOST_ARMS_APART = 32
"""More arms than this with one stage are taken for a range of its values."""
_EXTREME = 1000.0
"""The factor by which a parameter is moved, so that even a distant limit shows."""
_DIGESTED_EPISODES = 3
"""How many episodes of an arm are searched for a difference in the signals that are not stored."""

ReasonsByArm = dict[str, str]
"""Why a fault never acted, by the name of its arm."""


def find_idle_faults(plan: Plan, evidence: Evidence, suspects: Collection[str]) -> dict[str, ReasonsByArm]:
    """Find, by controller, the arms with a fault that never acted.

    Args:
        plan: The run's plan.
        evidence: The run's evidence.
        suspects: The arms to look at, beside those that get verdicts.
    """
    # Side folders, and experiments other than `margin`, say by themselves what had no effect.
    is_side_folder = evidence.folder.name in (CONFIRMATION, HELD_OUT, BUDGET_FOLDER) and not plan.study.requirements
    if is_side_folder or (evidence.unanswered_command not in (None, "margin") and not evidence.is_grown):
        return {}
    is_margin = evidence.unanswered_command == "margin"
    if is_margin:
        examined = set(evidence.arms)
    elif evidence.is_grown:  # Its search sees what a fault does, and takes the reference's own stack on trust.
        examined = {evidence.arms[0]}
    else:
        examined = {*suspects, *(requirement.arm for requirement in plan.study.requirements)}

    idle = {name: _find_unread_keywords(plan, evidence, name, examined) for name in evidence.controllers}
    for group in plan.groups:
        arms = [arm for arm in group.arms if arm.name in examined]
        idle[group.controller] |= _find_idle_stages(plan, group, arms, as_a_range=is_margin)
        if not is_margin:
            idle[group.controller] |= _find_faults_without_strength(evidence, arms)
    return {controller: reasons for controller, reasons in idle.items() if reasons}


def find_unrecorded_effects(plan: Plan, evidence: Evidence, arms: Sequence[tuple[str, ...]]) -> list[list[str]]:
    """Find the arms that differ from the reference only in a signal that was not stored.

    Args:
        plan: The run's plan.
        evidence: The run's evidence.
        arms: The controller and name of each arm that is recorded as the reference is.

    Returns:
        The controller and name of each arm that differs, as the ledger lists them.
    """
    if not arms or (evidence.manifest.all_steps and not evidence.world.signals["reading"].left_out):
        return []
    reference = evidence.arms[0]
    references = [(controller, reference) for controller, _ in arms]
    episodes = [episode_at(evidence, place) for place in pick_evenly(evidence.per_arm, _DIGESTED_EPISODES)]
    keys = []
    for controller, arm in dict.fromkeys([*references, *arms]):
        keys += [EpisodeKey(controller, arm, task, seed) for task, seed in episodes]

    digests: dict[EpisodeKey, int] = {}
    for batch_keys, batch in plan.gather_batches(keys):
        digests.update(zip(batch_keys, digest_episodes(plan, batch).tolist(), strict=True))
    differing = [key for key, digest in digests.items() if digest != digests[key._replace(arm=reference)]]
    return [list(arm) for arm in dict.fromkeys((key.controller, key.arm) for key in differing)]


@dataclass(frozen=True)
class _Trial:
    """Some episodes, evenly spread over tasks and seeds, which can be run under any version of an arm."""

    plan: Plan
    episodes: int
    horizon: int | None = None

    def digest(self, group: ArmGroup, arm: BoundArm) -> Bits:
        """Run the episodes on an arm, with a group's controller and world, and give a digest of each."""
        all_seeds = self.plan.seeds
        episodes = [0]
        if self.episodes > 1:
            episodes = pick_evenly(group.spec.tasks * len(all_seeds), self.episodes)
        tasks, seed_indices = np.divmod(episodes, len(all_seeds))
        seeds = np.array([all_seeds[index] for index in seed_indices.tolist()])
        lone_arm = replace(group, arms=[arm], rule_function=None)
        batch = EpisodeBatch(lone_arm, np.zeros(len(seeds), np.int64), tasks, seeds)

        horizon = group.spec.horizon
        if self.horizon:
            horizon = min(self.horizon, horizon)
        return digest_episodes(self.plan, batch, horizon)

    def tells_apart(self, group: ArmGroup, arm: BoundArm, others: Sequence[BoundArm]) -> bool:
        """Say whether any episode on any of the `others` differs from the same on the `arm`."""
        digests = self.digest(group, arm)
        return any(not np.array_equal(digests, self.digest(group, other)) for other in others)


def _list_trials(plan: Plan, start: int) -> list[_Trial]:
    """List the trials for a fault that starts by step `start`, cheapest first, since most show within a few steps."""
    return [
        _Trial(plan, episodes=1, horizon=start + _FIRST_STEPS),
        _Trial(plan, episodes=1),
        _Trial(plan, episodes=_MOST_EPISODES),
    ]


def _differs_anyway(repeatability: Repeatability) -> bool:
    """Say whether two runs of an episode may differ whatever the arm, so that no trial can show a fault to be idle."""
    return repeatability.remote or not repeatability.repeatable


def _find_idle_stages(plan: Plan, group: ArmGroup, arms: Sequence[BoundArm], *, as_a_range: bool) -> ReasonsByArm:
    """Find which of a group's `arms` have a stage that never acted, and why.

    The values of a range stand or fall together, since its first few may well be too small to show.
    """
    reasons: ReasonsByArm = {}
    for place in range(len(group.arms[0].stages)):
        acting = [arm for arm in arms if arm.stages[place].acts and arm.stages[place].window[0] < group.spec.horizon]
        if not acting:
            continue
        is_one_range = as_a_range or len(acting) > _MOST_ARMS_APART
        ranges = [acting] if is_one_range else [[arm] for arm in acting]
        for range_arms in ranges:
            if reason := _why_range_is_idle(plan, group, range_arms, place):
                reasons |= {arm.name: reason for arm in range_arms}
    return reasons


def _why_range_is_idle(plan: Plan, group: ArmGroup, arms: Sequence[BoundArm], place: int) -> str | None:
    """Say why the stage at `place` never acted, or give None unless that holds at both ends of a range of arms."""
    reason = _why_stage_is_idle(plan, group, arms[-1], place)
    if reason and len(arms) > 1 and not _why_stage_is_idle(plan, group, arms[0], place):
        return None
    return reason


def _why_stage_is_idle(plan: Plan, group: ArmGroup, arm: BoundArm, place: int) -> str | None:
    """Say why the arm's stage at `place` never acted, or give None if it did or may have."""
    bound = arm.stages[place]
    path = bound.site.path
    repeatability = plan.repeatability[group.controller]
    if _differs_anyway(repeatability):
        return None
    if isinstance(bound.stage, Set | Scale):
        if name := _find_unread_parameter(plan, group, arm, place):
            return f"{path} changes {name}, and no value of that changes an episode. Name one that each step reads"
        return None
    may_act_by_chance = bound.stage.names_code() and (repeatability.draws_keyed or repeatability.draws_globally)
    if bound.stage.kind in _CONDITIONAL_KINDS or may_act_by_chance or _stage_acts(plan, group, arm, place):
        return None
    return f"{path} changed no signal of any episode that was tried. Check its size, and what it acts on"


def _replace_stage(arm: BoundArm, place: int, stage: BoundStage) -> BoundArm:
    return replace(arm, stages=(*arm.stages[:place], stage, *arm.stages[place + 1 :]))


def _stage_acts(plan: Plan, group: ArmGroup, arm: BoundArm, place: int) -> bool:
    """Say whether the stage at `place` changes an episode. It is also tried alone, since a later one may hide it."""
    bound = arm.stages[place]
    without_stage = _replace_stage(arm, place, replace(bound, is_absent=True))
    no_stages = replace(arm, stages=tuple(replace(other, is_absent=True) for other in arm.stages))
    stage_alone = _replace_stage(no_stages, place, bound)
    for trial in _list_trials(plan, bound.stage.starts[1]):
        if trial.tells_apart(group, arm, [without_stage]):
            return True
        if len(arm.stages) > 1 and trial.tells_apart(group, stage_alone, [no_stages]):
            return True
    return False


def _find_unread_parameter(plan: Plan, group: ArmGroup, arm: BoundArm, place: int) -> str | None:
    """Find a parameter that the stage at `place` names, and whose value changes no episode. None if all matter."""
    bound = replace(arm.stages[place], drawing=None)  # One draw stands for all, so that one value can be moved alone.
    arm = _replace_stage(arm, place, bound)
    stage = bound.stage
    world = bound.site.world
    assert isinstance(stage, Set | Scale)
    assert isinstance(world, Tunable)
    for name in stage.named:
        members = world.members(name, to_set=isinstance(stage, Set))
        variants = []
        for values in _vary_parameter(bound, stage, world, members):
            varied_stage = replace(bound, parameters=bound.parameters | {OPERANDS: values})
            variants.append(_replace_stage(arm, place, varied_stage))
        if not any(trial.tells_apart(group, arm, variants) for trial in _list_trials(plan, stage.starts[1])):
            return name
    return None


def _vary_parameter(
    bound: BoundStage, stage: Set | Scale, world: Tunable, members: Collection[str]
) -> Iterator[Floats]:
    """Give the stage's values with one parameter's `members` left nominal, and then far below and far above that.

    Values that the world refuses are left out.
    """
    nominal = bound.parameters[NOMINAL]
    neutral = nominal if isinstance(stage, Set) else np.ones(len(nominal))
    is_member = np.isin(bound.tuned, list(members))
    # The added term moves a parameter whose nominal value is zero.
    for member_values in (neutral, neutral / _EXTREME, neutral * _EXTREME + _EXTREME):
        values = np.where(is_member, member_values, bound.parameters[OPERANDS])
        try:
            for name, value in zip(bound.tuned, stage.changed(nominal, values).tolist(), strict=True):
                world.check_parameter(name, value)
        except InputError:
            continue
        yield values


def _find_unread_keywords(plan: Plan, evidence: Evidence, controller: str, examined: Collection[str]) -> ReasonsByArm:
    """Find the `examined` arms that set one of `world.kwargs` that the world does not use.

    One arm may restate a keyword's default, so both the first and the last arm that set it are tried.
    """
    if _differs_anyway(plan.repeatability[controller]):
        return {}
    bound_arms: dict[str, tuple[ArmGroup, BoundArm]] = {}
    for group in plan.groups:
        if group.controller == controller:
            bound_arms |= {arm.name: (group, arm) for arm in group.arms}

    def differs_from_reference(trial: _Trial, name: str) -> bool:
        return not np.array_equal(trial.digest(*bound_arms[evidence.arms[0]]), trial.digest(*bound_arms[name]))

    reasons: ReasonsByArm = {}
    for path, names in _list_keyword_setters(evidence).items():
        examined_names = [name for name in names if name in examined]
        if not examined_names:
            continue
        ends = dict.fromkeys((names[-1], names[0]))
        if not any(differs_from_reference(trial, name) for trial in _list_trials(plan, 0) for name in ends):
            reason = f"{path} changed no signal of any episode. Check that the world uses it"
            reasons |= dict.fromkeys(examined_names, reason)
    return reasons


def _list_keyword_setters(evidence: Evidence) -> dict[str, list[str]]:
    """Name the arms that change each of `world.kwargs`, by its path."""
    setters: dict[str, list[str]] = {}
    for name, arm in evidence.declared_arms.items():
        for path in arm["changes"]:
            if path.startswith("world.kwargs") and not arm["repeats_reference"]:
                setters.setdefault(path, []).append(name)
    return setters


def _find_faults_without_strength(evidence: Evidence, arms: Sequence[BoundArm]) -> ReasonsByArm:
    """Find the named arms that are the reference under another name. An arm of a sweep may pass through zero."""
    reasons: ReasonsByArm = {}
    for arm in arms:
        record = evidence.declared_arms[arm.name]
        if not record["repeats_reference"] or record["section"] != "arms":
            continue
        for bound in arm.stages:
            is_changed = any(f"{path}.".startswith(f"{bound.site.path}.") for path in record["changes"])
            if is_changed and not bound.acts:
                reasons[arm.name] = (
                    f"{bound.site.path} has no strength, so the arm is the reference again. Check its size"
                )
                break
    return reasons

"""Finding the faults that act on nothing, by running a few episodes with and without each of them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from situated.core.arrays import Bits, Floats, pick_evenly
from situated.core.errors import InputError
from situated.engine.loop.arm import BoundArm, BoundStage
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.plan.plan import Plan
from situated.engine.runner import digest_episodes
from situated.evidence.layout import BUDGET_FOLDER, CONFIRMATION, HELD_OUT
from situated.evidence.reader import Evidence
from situated.stages.physics import Scale, Set
from situated.worlds.abilities import Tunable

_MAY_LIE_IN_WAIT = ("barrier", "corrupt", "deadband", "dropout", "limit", "slew")
"""They act only when a signal reaches them, or by chance. A loop that never meets one has truly passed it."""
_FIRST_STEPS = 5
_MOST_EPISODES = 200
_MOST_ARMS_APART = 32
_EXTREME = 1000.0


@dataclass(frozen=True)
class _Trial:
    """Some episodes of one controller, which can be run under any version of an arm."""

    plan: Plan
    episodes: int
    horizon: int | None = None

    def digests(self, group: ArmGroup, arm: BoundArm) -> Bits:
        seeds = self.plan.seeds
        episodes = pick_evenly(group.spec.tasks * len(seeds), self.episodes) if self.episodes > 1 else [0]
        tasks, places = np.divmod(episodes, len(seeds))
        chosen = np.array([seeds[place] for place in places.tolist()])
        alone = replace(group, arms=[arm], rule_function=None)
        batch = EpisodeBatch(alone, np.zeros(len(chosen), np.int64), tasks, chosen)
        horizon = min(self.horizon or group.spec.horizon, group.spec.horizon)
        lanes = self.plan.most_lanes(alone, keeps_steps=False)
        return digest_episodes(batch, self.plan.repeatability[group.controller], lanes, horizon)


def _trials(plan: Plan, start: int) -> list[_Trial]:
    """The cheapest first, since nearly every fault shows within a few steps."""
    return [_Trial(plan, 1, start + _FIRST_STEPS), _Trial(plan, 1), _Trial(plan, _MOST_EPISODES)]


def _any_differs(trial: _Trial, group: ArmGroup, arm: BoundArm, others: Sequence[BoundArm]) -> bool:
    digests = trial.digests(group, arm)
    return any(not np.array_equal(digests, trial.digests(group, other)) for other in others)


def _with_stage(arm: BoundArm, place: int, stage: BoundStage) -> BoundArm:
    return replace(arm, stages=(*arm.stages[:place], stage, *arm.stages[place + 1 :]))


def _stage_acts(plan: Plan, group: ArmGroup, arm: BoundArm, place: int) -> bool:
    """It is also tried by itself, since a later stage may hide what it did."""
    bound = arm.stages[place]
    without = _with_stage(arm, place, replace(bound, is_absent=True))
    bare = replace(arm, stages=tuple(replace(other, is_absent=True) for other in arm.stages))
    alone = _with_stage(bare, place, bound)
    return any(
        _any_differs(trial, group, arm, [without])
        or (len(arm.stages) > 1 and _any_differs(trial, group, alone, [bare]))
        for trial in _trials(plan, bound.stage.starts[1])
    )


def _other_values(bound: BoundStage, members: Collection[str]) -> Iterator[Floats]:
    """The stage's values with one parameter left nominal, and then set far off, where even a distant limit shows."""
    stage, world = bound.stage, bound.site.world
    assert isinstance(stage, Set | Scale) and isinstance(world, Tunable)
    nominal = bound.parameters["nominal"]
    neutral = nominal if isinstance(stage, Set) else np.ones(len(nominal))
    is_member = np.isin(bound.tuned, list(members))
    for values in (neutral, neutral / _EXTREME, neutral * _EXTREME + _EXTREME):
        given = np.where(is_member, values, bound.parameters["given"])
        with suppress(InputError):
            for name, value in zip(bound.tuned, stage.changed(nominal, given).tolist(), strict=True):
                world.check_parameter(name, value)
            yield given


def _unread_parameter(plan: Plan, group: ArmGroup, arm: BoundArm, place: int) -> str | None:
    bound = arm.stages[place]
    stage, world = bound.stage, bound.site.world
    assert isinstance(stage, Set | Scale) and isinstance(world, Tunable)
    for name in stage.named:
        others = [
            _with_stage(arm, place, replace(bound, parameters=bound.parameters | {"given": given}))
            for given in _other_values(bound, world.members(name, to_set=isinstance(stage, Set)))
        ]
        if not any(_any_differs(trial, group, arm, others) for trial in _trials(plan, stage.starts[1])):
            return name
    return None


def _why_stage_is_idle(plan: Plan, group: ArmGroup, arm: BoundArm, place: int) -> str | None:
    bound = arm.stages[place]
    path, habits = bound.site.path, plan.repeatability[group.controller]
    if habits.remote or not habits.repeatable:  # two runs of an episode differ anyway
        return None
    if isinstance(bound.stage, Set | Scale):
        name = _unread_parameter(plan, group, arm, place)
        return name and f"{path} changes {name}, and no value of that changes an episode. Name one that each step reads"
    may_act_by_chance = bound.stage.names_code() and (habits.draws_keyed or habits.draws_globally)
    if bound.stage.kind in _MAY_LIE_IN_WAIT or may_act_by_chance or _stage_acts(plan, group, arm, place):
        return None
    return f"{path} changed no signal of any episode that was tried. Check its size, and what it acts on"


def _idle_stages(plan: Plan, group: ArmGroup, arms: Sequence[BoundArm], *, as_a_range: bool) -> dict[str, str]:
    """The values of a range stand or fall together, since its first few may well be too small to show."""
    found: dict[str, str] = {}
    for place in range(len(group.arms[0].stages)):
        acting = [arm for arm in arms if arm.stages[place].acts and arm.stages[place].window[0] < group.spec.horizon]
        is_range = as_a_range or len(acting) > _MOST_ARMS_APART
        for together in [acting] if acting and is_range else [[arm] for arm in acting]:
            reason = _why_stage_is_idle(plan, group, together[-1], place)
            if reason and (len(together) == 1 or _why_stage_is_idle(plan, group, together[0], place)):
                found |= dict.fromkeys((arm.name for arm in together), reason)
    return found


def _unread_keywords(plan: Plan, evidence: Evidence, controller: str, wanted: Collection[str]) -> dict[str, str]:
    """One arm may restate a keyword's default, so the keyword is idle only if no arm that sets it differs."""
    habits = plan.repeatability[controller]
    if habits.remote or not habits.repeatable:
        return {}
    bound = {arm.name: (group, arm) for group in plan.groups if group.controller == controller for arm in group.arms}
    setters: dict[str, list[str]] = {}
    for name, arm in evidence.declared_arms.items():
        for path in arm["changes"]:
            if path.startswith("world.kwargs") and not arm["repeats_reference"]:
                setters.setdefault(path, []).append(name)
    found: dict[str, str] = {}
    for path, names in setters.items():
        judged = [name for name in names if name in wanted]
        if judged and not any(
            not np.array_equal(trial.digests(*bound[evidence.arms[0]]), trial.digests(*bound[name]))
            for trial in _trials(plan, 0)
            for name in dict.fromkeys((names[-1], names[0]))
        ):
            found |= dict.fromkeys(judged, f"{path} changed no signal of any episode. Check that the world uses it")
    return found


def _without_strength(evidence: Evidence, arm: BoundArm) -> str | None:
    """An arm of a sweep may pass through zero. A named one that does so is the reference under another name."""
    record = evidence.declared_arms[arm.name]
    if not record["repeats_reference"] or record["section"] != "arms":
        return None
    for bound in arm.stages:
        if not bound.acts and any(f"{path}.".startswith(f"{bound.site.path}.") for path in record["changes"]):
            return f"{bound.site.path} has no strength, so the arm is the reference again. Check its size"
    return None


def find_idle_faults(plan: Plan, evidence: Evidence, suspects: Collection[str]) -> dict[str, dict[str, str]]:
    """By controller and arm, why a fault never acted. It looks at the arms that get verdicts, and at the `suspects`."""
    is_side_folder = evidence.folder.name in (CONFIRMATION, HELD_OUT, BUDGET_FOLDER) and not plan.study.requirements
    if is_side_folder or evidence.unanswered_command not in (
        None,
        "margin",
    ):  # they say by themselves what had no effect
        return {}
    is_margin = evidence.unanswered_command == "margin"
    wanted = set(evidence.arms) if is_margin else {*suspects, *(asked.arm for asked in plan.study.requirements)}
    found = {name: _unread_keywords(plan, evidence, name, wanted) for name in evidence.controllers}
    for group in plan.groups:
        arms = [arm for arm in group.arms if arm.name in wanted]
        found[group.controller] |= _idle_stages(plan, group, arms, as_a_range=is_margin)
        if not is_margin:
            found[group.controller] |= {arm.name: why for arm in arms if (why := _without_strength(evidence, arm))}
    return {controller: reasons for controller, reasons in found.items() if reasons}

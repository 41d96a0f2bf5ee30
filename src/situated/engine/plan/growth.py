"""Adding arms to an open plan of one controller. Its worlds, its controller and its other arms stay as they are."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

from situated.core.component import Table
from situated.core.errors import prefix_errors
from situated.engine.loop.batch import ArmGroup
from situated.engine.plan.binder import Binder
from situated.engine.plan.fingerprints import fingerprint_stack
from situated.engine.plan.plan import Plan
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.sources import Sources
from situated.study.arms import Arm
from situated.worlds.base import Simulator


def add_arms(plan: Plan, changes_by_name: Mapping[str, Table]) -> list[Arm]:
    """Add those of some arms that the plan lacks, each given by its changes to the reference, and give them.

    Raises:
        InputError: If one of them cannot be run. None is then added.
    """
    new_changes = {name: changes for name, changes in changes_by_name.items() if name not in plan.added_arms}
    if not new_changes:
        return []
    with prefix_errors(plan.study.file):
        _, *arms = plan.convert_to_steps(plan.study.variant(None, arms=new_changes)).arms
        arms_by_structure = plan.bind_arms(arms)
        groups = {(group.world, group.arms[0].structure): group for group in plan.groups}
        groups_by_world = {group.world: group for group in plan.groups}
        for (world, structure), bound_arms in arms_by_structure.items():
            if world not in groups_by_world:
                groups_by_world[world] = _start_in_new_world(plan, _find_binder(plan, world))
            earlier_arms = groups[world, structure].arms if (world, structure) in groups else ()
            groups[world, structure] = replace(groups_by_world[world], arms=[*earlier_arms, *bound_arms])
        fingerprint = fingerprint_stack((bound_arms[0] for bound_arms in arms_by_structure.values()), plan.code)

    plan.groups = list(groups.values())
    plan.worlds = list(groups_by_world)
    plan.stack_fingerprint = plan.stack_fingerprint | fingerprint
    plan.study = plan.study.with_arms([*plan.study.arms, *arms])
    plan.added_arms |= new_changes
    return arms


def _find_binder(plan: Plan, world: Simulator) -> Binder:
    return next(binder for binder in plan.binders.values() if binder.world is world)


def _start_in_new_world(plan: Plan, binder: Binder) -> ArmGroup:
    """Open the controller in a world that an arm's `world.kwargs` have made, and give its group with no arms."""
    rule = plan.study.rule
    spec = binder.world.spec
    rule.check_world(spec)
    (controller,) = plan.study.controllers.values()
    with prefix_errors("controller"):
        policy, schedule = binder.open(controller)
    measure = ErrorMeasure(rule.needs(), spec)
    metrics = rule.all_metrics(Sources(spec, measure))
    return replace(
        plan.groups[0], policy=policy, schedule=schedule, world=binder.world, measure=measure, metrics=metrics, arms=[]
    )


def narrow_plan(plan: Plan, arms: Sequence[Arm]) -> Plan:
    """Give a view of a plan that has only its reference and some other arms, by which to describe those."""
    narrowed = copy(plan)
    narrowed.study = plan.study.with_arms([plan.study.arms[0], *arms])
    names = {arm.name for arm in narrowed.study.arms}
    narrowed.groups = []
    for group in plan.groups:
        if bound_arms := [arm for arm in group.arms if arm.name in names]:
            narrowed.groups.append(replace(group, arms=bound_arms))
    return narrowed

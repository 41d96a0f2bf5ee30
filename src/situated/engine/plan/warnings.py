"""Warnings about a plan that is unlikely to do what its author meant."""

from collections.abc import Iterator

from situated.analysis.requirements import Requirement, warn_of_too_few_seeds
from situated.core.text import format_count, format_value
from situated.engine.loop.arm import BoundStage
from situated.engine.plan.binder import Binder
from situated.engine.plan.plan import Plan
from situated.engine.plan.readings import MOST_CHANNELS_LISTED
from situated.study.arms import warn_of_idle_operators, warn_of_idle_removals


def plan_warnings(plan: Plan) -> Iterator[str]:
    """Gather the warnings of a plan and of all its parts. The same one may come more than once."""
    study = plan.study
    for world in plan.worlds:
        yield from world.spec.warnings
    for bound in plan.bound_stages():
        yield from warn_of_stage(bound)
    for binder in plan.binders.values():
        yield from warn_of_skipped_channels(binder)
    yield from _warn_of_exhausted_chunks(plan)
    yield from _warn_of_unread_prompts(plan)
    yield from warn_of_hopeless_requirements(plan)
    for world in plan.worlds:
        yield from study.rule.warnings(world.spec)
    for group in plan.groups:
        for policy in group.policies:
            yield from policy.warnings
    yield from warn_of_idle_removals(study.arms)
    yield from warn_of_idle_operators(study.arms)
    for name, repeatability in plan.repeatability.items():
        yield from repeatability.warnings(name)


def warn_of_stage(bound: BoundStage) -> Iterator[str]:
    """Give a stage's own warnings. Of a drawn start only the earliest counts, since the stage acts if that does."""
    earliest_start = min(variant.window[0] for variant in bound.variants)
    for variant in bound.variants:
        if variant.window[0] == earliest_start:
            yield from variant.stage.warnings(variant.site)


def warn_of_skipped_channels(binder: Binder) -> Iterator[str]:
    """Warn that sensor stages skip the channels which were found to hold a last action."""
    if binder.last_actions:
        channels = sorted(binder.last_actions)[:MOST_CHANNELS_LISTED]
        yield (
            f"The reading's channels {format_value(channels)} hold the policy's own last action, so "
            "sensor stages skip them. If a sensor gives them, set world.not_sensors = []."
        )


def _warn_of_exhausted_chunks(plan: Plan) -> Iterator[str]:
    """Warn of a controller whose chunk of commands runs out before its next answer arrives."""
    for group in plan.groups:
        chunk = len(group.schedule.entries)
        if chunk == 1:
            continue
        execute = group.schedule.execute
        stages = [bound for arm in group.arms for bound in arm.stages]
        latency = max((bound.lateness[0] for bound in stages if bound.stage.phase == "inference"), default=0)
        if execute + latency > chunk:
            yield (
                f"With execute = {execute} and an inference latency of {format_count(int(latency), 'step')}, a chunk "
                f"of {chunk} runs out before the next arrives. Its last command is then held."
            )


def _warn_of_unread_prompts(plan: Plan) -> Iterator[str]:
    """Warn of each controller that is not given the tasks' prompts."""
    if not any(plan.spec.prompts):
        return
    for name, controller in plan.study.controllers.items():
        if controller.READS_PROMPT:
            continue
        subject = f"The {controller.kind} controller"
        if name != "controller":
            subject += f' "{name}"'
        yield f"{subject} is not given the tasks' prompts. Only a policy server, of kind openpi, reads them."


def observations_per_seed(plan: Plan) -> int:
    """Count the independent observations that one seed gives on an arm.

    A world that is handed the bare seed may treat all of its tasks alike, which makes them one observation.
    """
    if plan.spec.seeded and not plan.spec.deterministic:
        return 1
    return plan.spec.tasks


def warn_of_hopeless_requirements(plan: Plan) -> Iterator[str]:
    """Warn of each requirement that has too few seeds to pass, even without one failure."""
    for requirement in plan.study.requirements:
        if _judges_random_episodes(plan, requirement):
            per_seed = observations_per_seed(plan)
            yield from warn_of_too_few_seeds(requirement, per_seed, len(plan.seeds), stops_early=plan.study.stop_early)


def _judges_random_episodes(plan: Plan, requirement: Requirement) -> bool:
    for group in plan.groups:
        if requirement.controller not in (None, group.controller):
            continue
        is_group_random = not group.spec.deterministic or plan.repeatability[group.controller].random
        for arm in group.arms:
            if arm.name == requirement.arm and (arm.random or is_group_random):
                return True
    return False

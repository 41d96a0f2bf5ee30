"""What a plan shows to be unlikely to mean what its author meant."""

from collections.abc import Iterator

from situated.analysis.requirements import too_few_seeds
from situated.core.text import counted, spell
from situated.engine.plan.binder import Binder
from situated.engine.plan.plan import Plan
from situated.study.arms import idle_operators, idle_removals


def _dry_chunks(plan: Plan) -> Iterator[str]:
    for group in plan.groups:
        chunk, execute = len(group.schedule.entries), group.schedule.execute
        stages = [bound for bound_arm in group.arms for bound in bound_arm.stages] if chunk > 1 else []
        late = max((bound.lateness[0] for bound in stages if bound.stage.phase == "inference"), default=0)
        if chunk > 1 and execute + late > chunk:
            yield (
                f"With execute = {execute} and an inference latency of {counted(int(late), 'step')}, a chunk of "
                f"{chunk} runs out before the next arrives. Its last command is then held."
            )


def _unheard_prompts(plan: Plan) -> Iterator[str]:
    for name, controller in plan.study.controllers.items():
        who = f"The {controller.kind} controller" + ("" if name == "controller" else f' "{name}"')
        if any(plan.spec.prompts) and not controller.READS_PROMPT:
            yield f"{who} is not given the tasks' prompts. Only a policy server, of kind openpi, reads them."


def skipped_channels(binder: Binder) -> Iterator[str]:
    if binder.last_actions:
        yield (
            f"The reading's channels {spell(sorted(binder.last_actions)[:32])} hold the policy's own last action, so "
            "sensor stages skip them. If a sensor gives them, set world.not_sensors = []."
        )


def observations_per_seed(plan: Plan) -> int:
    """A world that is handed the bare seed may treat all of its tasks alike, which makes them one observation."""
    return 1 if plan.spec.seeded and not plan.spec.deterministic else plan.spec.tasks


def hopeless_requirements(plan: Plan) -> Iterator[str]:
    """Warnings for requirements that so few seeds could not pass even without one failure."""
    for requirement in plan.study.requirements:
        groups = [group for group in plan.groups if requirement.controller in (None, group.controller)]
        is_random = any(
            bound_arm.random or not group.spec.deterministic or plan.repeatability[group.controller].random
            for group in groups
            for bound_arm in group.arms
            if bound_arm.name == requirement.arm
        )
        if is_random:
            per_seed = observations_per_seed(plan)
            yield from too_few_seeds(requirement, per_seed, len(plan.seeds), stops_early=plan.study.stop_early)


def plan_warnings(plan: Plan) -> Iterator[str]:
    study = plan.study
    for world in plan.worlds:
        yield from world.spec.warnings
    for bound in plan.bound_stages():
        yield from bound.stage.warnings(bound.site)
    for binder in plan.binders.values():
        yield from skipped_channels(binder)
    yield from _dry_chunks(plan)
    yield from _unheard_prompts(plan)
    yield from hopeless_requirements(plan)
    for world in plan.worlds:
        yield from study.rule.warnings(world.spec)
    for group in plan.groups:
        for policy in group.policies:
            yield from policy.warnings
    yield from idle_removals(study.arms)
    yield from idle_operators(study.arms)
    for name, repeatability in plan.repeatability.items():
        yield from repeatability.warnings(name)

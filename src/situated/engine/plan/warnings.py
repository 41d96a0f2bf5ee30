"""What a plan shows to be unlikely to mean what its author meant."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from situated.analysis.requirements import too_few_seeds
from situated.core.arrays import evenly
from situated.core.lanes import Lanes
from situated.core.text import counted, spell
from situated.engine.loop.arm import BoundStage
from situated.engine.plan.plan import Plan
from situated.scoring.metrics.step_response import Overshoot, RiseTime
from situated.stages.image import ImageStage
from situated.study.arms import idle_operators, idle_removals
from situated.worlds.abilities import Scheduled
from situated.worlds.base import Simulator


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


def _about_moving_targets(plan: Plan) -> Iterator[str]:
    world, rule, horizon = plan.worlds[0], plan.study.rule, plan.spec.horizon
    if not isinstance(world, Scheduled):
        return
    target = partial(world.target_after, lanes=Lanes(np.zeros(plan.spec.tasks, np.int64), np.arange(plan.spec.tasks)))
    for name, metric in rule.named_metrics.items():
        stop = min(metric.stop or horizon, horizon)
        if metric.OF_A_STEP and (target(stop) != target(stop - 1)).any():
            yield (
                f"The target changes on the last step of the metric {name}, which is therefore measured against the "
                "new value. For the response to one step of the target, set its stop before the next."
            )
        elif isinstance(metric, Overshoot | RiseTime) and metric.start and (target(stop) == target(0)).all():
            yield (
                f"The target does not step at the start of the metric {name}, so its way to go is only what error was "
                'left then. For the size of a disturbance, use kind = "max".'
            )
    if rule.needs().stops_on_arrival and any((target(steps) != target(0)).any() for steps in evenly(horizon + 1, 50)):
        yield 'The rule "arrive" stops an episode on its first arrival, even before the target moves. Use "settle".'


def _unheard(plan: Plan) -> Iterator[str]:
    """Warnings for what a study tells a controller that cannot hear it."""
    study, target = plan.study, plan.study.rule.needs().target
    is_shifted = any(named.slot == "sensor" and named.stage.MAY_SHIFT for named in study.arms[0].stack.stages)
    for name, controller in study.controllers.items():
        who = f"The {controller.kind} controller" + ("" if name == "controller" else f' "{name}"')
        if (
            controller.NULLS_ITS_INPUT
            and not controller.wiring
            and plan.spec.reads_state
            and np.any(target or 0)
            and not is_shifted
        ):
            yield (
                f"{who} drives its reading to zero, and is not told the rule's target of {spell(target)}. To give it a "
                'set point, use world.kind = "plant", or subtract the target in the world\'s reading.'
            )
        if any(plan.spec.prompts) and not controller.READS_PROMPT:
            yield f"{who} is not given the tasks' prompts. Only a policy server, of kind openpi, reads them."


def echoed_commands(world: Simulator, stages: Iterable[BoundStage], echoing: Callable[[], list[int]]) -> Iterator[str]:
    """A fault on a policy's own last action breaks it far sooner than any sensor could."""
    sensing = [
        bound
        for bound in stages
        if bound.site.slot == "sensor" and bound.acts and not isinstance(bound.stage, ImageStage)
    ]
    if not (sensing and world.spec.runs_user_code and world.spec.seeded):
        return
    if hit := [own for own in echoing() if any(own in bound.site.channels for bound in sensing)]:
        yield (
            f"The reading repeats the last command in its channels {spell(hit[:32])}, and sensor stages act on them. "
            "If the policy's own software fills those, list them in world.not_sensors, with any clock or command "
            "beside them."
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
        for watch in binder.watches.values():
            yield from watch.operator.warnings(binder.world.spec.command)
    yield from echoed_commands(plan.worlds[0], plan.bound_stages(), lambda: plan.echoes)
    yield from _dry_chunks(plan)
    yield from _unheard(plan)
    yield from _about_moving_targets(plan)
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

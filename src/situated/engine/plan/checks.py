"""Refusing stacks whose stages are each valid, but would not do what they say together or in this world."""

from collections.abc import Sequence

import numpy as np

from situated.core.arrays import Mask, State
from situated.core.errors import InputError
from situated.engine.loop.arm import BoundArm, BoundStage
from situated.stages.base import ALWAYS, SignalStage, Stage
from situated.stages.site import Site
from situated.worlds.abilities import splitting_of
from situated.worlds.base import Simulator


def check_against_wrappers(stage: Stage, site: Site, parameters: State) -> None:
    """Refuse a stage that acts, if one of the environment's wrappers would change its meaning."""
    spec = site.world.spec
    if spec.has_other_units and site.slot == "sensor" and stage.phase == "conditioning":
        raise InputError(
            "a wrapper normalises the environment's readings, so this fault would not be in the sensor's units. Take "
            "the wrapper off and let the controller normalise, or set world.as_wrapped = true to mean those units."
        )
    if site.path in spec.inner_draws and stage.is_random(parameters):
        raise InputError(
            "the environment is behind wrap() with a stage of the same name, and the two would draw the same numbers. "
            "Give one of them another name."
        )


def check_drawn_twice(arm: BoundArm, world: Simulator) -> None:
    """Refuse an arm that draws a path which the environment's own stack draws too."""
    for draw in arm.draws:
        if draw.path in world.spec.inner_draws:
            raise InputError(
                f"the environment is behind wrap() with a drawn {draw.path} too, and the two would draw the same "
                "numbers. Give one of the stages another name."
            )


def check_one_inference(stages: Sequence[BoundStage]) -> None:
    """Refuse a stack with more than one inference stage."""
    if sum(bound.stage.phase == "inference" for bound in stages) > 1:
        raise InputError("there are two inference stages. Keep one, with the sum of their latencies.")


def check_fractional_delays(stages: Sequence[BoundStage], world: Simulator) -> None:
    """Refuse delays that end inside a step, where the loop or the world cannot follow them."""
    fractions = [_find_split_channels(bound) for bound in stages if bound.arrivals]
    if not fractions:
        return
    if (np.count_nonzero(fractions, axis=0) > 1).any():
        raise InputError("two delays on one channel both end inside a step. Add them up into one.")
    splitting = splitting_of(world)
    if splitting and splitting.holds_last_input and not _ends_in_plain_delay(stages):
        raise InputError(
            "a wrapper of this environment remembers actions or draws random numbers, so it can be shown only one "
            "action a step. A delay that ends inside a step must then act alike on every channel and step, with no "
            "stage after it. Make it so, or use whole steps."
        )


def _find_split_channels(bound: BoundStage) -> Mask:
    """Find the channels on which a stage's delay can end inside a step."""
    is_split: Mask = np.any([variant.lateness % 1 for variant in bound.variants], axis=0)
    return is_split


def _ends_in_plain_delay(stages: Sequence[BoundStage]) -> bool:
    """Say whether the first part of each step gets just the command that the previous step ended with."""
    drive = [bound for bound in stages if bound.site.on_command and isinstance(bound.stage, SignalStage)]
    # The last stage that acts on the command decides what reaches the world.
    last = next(bound for bound in reversed(drive) if bound.acts)
    return bool(last.arrivals) and all(map(_is_plain_delay, last.variants))


def _is_plain_delay(bound: BoundStage) -> bool:
    delays_channels_alike = len(set(bound.lateness.tolist())) == 1
    return delays_channels_alike and not bound.random and bound.stage.window() == ALWAYS

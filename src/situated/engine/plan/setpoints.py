"""Telling a built-in controller the success rule's target, on a world that has no target of its own."""

from collections.abc import Sequence

import numpy as np

from situated.controllers.base import Controller, Regulator
from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.text import format_value
from situated.engine.loop.arm import BoundStage
from situated.engine.plan.readings import ReadingProbe
from situated.scoring.error import ErrorMeasure
from situated.stages.bias import Bias
from situated.stages.python import Python


def implied_setpoint(
    controller: Controller, measure: ErrorMeasure, probe: ReadingProbe, width: int, stages: Sequence[BoundStage]
) -> Floats | None:
    """Work out the set point that the rule's target implies.

    Args:
        controller: The controller as the study declares it.
        measure: The rule's target, and the channels of the state that it is for.
        probe: What finds the channels of the reading that show those.
        width: How many channels the reading has.
        stages: The reference's stages, which may subtract the target themselves.

    Returns:
        A value for each channel of the reading, or None if the controller knows its set point or needs none.

    Raises:
        InputError: If the controller needs a set point, and it cannot be told which.
    """
    if not isinstance(controller, Regulator) or controller.setpoint is not None or controller.wiring:
        return None
    setpoint = _target_as_reading(measure, probe, width)
    if not setpoint.any() or _is_subtracted_by_stages(setpoint, stages):
        return None
    return setpoint


def _target_as_reading(measure: ErrorMeasure, probe: ReadingProbe, width: int) -> Floats:
    """Put the target on the channels of the reading that show the judged state, and zero on the others."""
    setpoint = np.zeros(width)
    for state_channel, target in zip(measure.channels, measure.target.tolist(), strict=False):
        if not target:
            continue
        channels = probe.channels_showing(state_channel, target)
        if channels is None:
            raise InputError(
                f"setpoint is missing. The rule has a target of {format_value(target)}, and a trial found no channel "
                "of the reading that gives the judged state or its error. Give the reading that is to be held as "
                "setpoint, or 0 if the reading is an error already."
            )
        setpoint[channels] = target
    return setpoint


def _is_subtracted_by_stages(setpoint: Floats, stages: Sequence[BoundStage]) -> bool:
    """Say whether the sensor's biases take the set point off the reading. A `python` stage leaves that unknown."""
    offsets = np.zeros(len(setpoint))
    for bound in stages:
        if bound.site.slot != "sensor" or not bound.acts:
            continue
        if isinstance(bound.stage, Python):
            raise InputError(
                f"setpoint is missing. The rule has a target, and {bound.site.path} may or may not subtract it from "
                f"the reading. Give setpoint = {format_value(setpoint.tolist())}, or 0 if that stage does."
            )
        if isinstance(bound.stage, Bias):
            offsets[bound.site.channels] += bound.parameters["offset"]
    has_target = setpoint != 0
    return np.allclose(offsets[has_target], -setpoint[has_target])

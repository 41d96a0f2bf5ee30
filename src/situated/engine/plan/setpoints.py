"""Telling a built-in controller the success rule's target, on a world that has no target of its own."""

from collections.abc import Sequence

import numpy as np

from situated.controllers.base import Controller, Regulator
from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.text import spell
from situated.engine.loop.arm import BoundStage
from situated.engine.plan.readings import ReadingProbe
from situated.scoring.error import ErrorMeasure
from situated.stages.bias import Bias
from situated.stages.python import Python


def implied_setpoint(
    controller: Controller, measure: ErrorMeasure, probe: ReadingProbe, width: int, stages: Sequence[BoundStage]
) -> Floats | None:
    """The rule's target on the `width` channels of the reading, unless the controller knows it or needs none.

    `stages` are those of the reference, which may subtract the target themselves.
    """
    if not isinstance(controller, Regulator) or controller.setpoint is not None or controller.wiring:
        return None
    setpoint = np.zeros(width)
    for state, target in zip(measure.channels, measure.target.tolist(), strict=False):
        channels = probe.channels_showing(state, target) if target else []
        if channels is None:
            raise InputError(
                f"setpoint is missing. The rule has a target of {spell(target)}, and a trial found no channel of the "
                "reading that gives the judged state or its error. Give the reading that is to be held as setpoint, "
                "or 0 if the reading is an error already."
            )
        setpoint[channels] = target
    if not setpoint.any():
        return None
    sensing = [bound for bound in stages if bound.site.slot == "sensor" and bound.acts]
    if shifting := next((bound for bound in sensing if isinstance(bound.stage, Python)), None):
        raise InputError(
            f"setpoint is missing. The rule has a target, and {shifting.site.path} may or may not subtract it from "
            f"the reading. Give setpoint = {spell(setpoint.tolist())}, or 0 if that stage does."
        )
    offsets = np.zeros(width)
    for bound in sensing:
        if isinstance(bound.stage, Bias):
            offsets[bound.site.channels] += bound.parameters["offset"]
    is_aimed = setpoint != 0
    return None if np.allclose(offsets[is_aimed], -setpoint[is_aimed]) else setpoint

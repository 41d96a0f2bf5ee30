"""The faults of the links between a controller and its world, which every loop has: delay, jitter and dropout."""

from collections.abc import Iterator

from situated.commands.scan.catalogue.entry import Entry, Family, ready_made
from situated.commands.scan.catalogue.kicks import zero_is_a_kick
from situated.core.times import round_time
from situated.engine.plan.plan import Plan

_MOST_STEPS_LATE = 256
_MOST_STEPS_LATE_ON_A_ROBOT = 16
_LONGEST_DELAYS_IN_AN_EPISODE = 4
"""A delay is taken no further than the horizon over this, so that most of an episode still feels it."""


def link_faults(plan: Plan) -> Iterator[Family]:
    """Give the delays, in ms if the world has a period and otherwise in steps, and the loss of readings."""
    spec = plan.spec
    unit = "steps"
    period: float = 1
    if spec.dt:
        unit = "ms"
        period = round_time(1000 * spec.dt)
    most_steps = _MOST_STEPS_LATE_ON_A_ROBOT if spec.joints else _MOST_STEPS_LATE
    longest = period * max(1, min(spec.horizon // _LONGEST_DELAYS_IN_AN_EPISODE, most_steps))

    actuator_delay = Entry(
        name="actuator-delay",
        path=f"actuator.delay.{unit}",
        ends=(0, longest),
        unit=unit,
        expected=period,
        reason="one control period, since a command that is computed in one is often applied in the next",
    )
    yield Family((actuator_delay.name,), lambda _: [actuator_delay._replace(others=_choose_fill(plan))])
    yield ready_made(
        Entry(
            name="sensor-delay",
            path=f"sensor.delay.{unit}",
            ends=(0, longest),
            unit=unit,
            expected=period,
            reason="one control period, the age of a sample that just misses a step",
        ),
        Entry(
            name="jitter",
            path="sensor.jitter.jitter",
            ends=(0, longest),
            unit=unit,
            expected=period,
            reason="a sample that is now and then one period late",
            others={"kind": "delay", unit: 0},
        ),
        Entry(
            name="dropout",
            path="sensor.lost-readings.rate",
            ends=(0, 0.95),
            unit="share",
            expected=0.02,
            reason="a link that loses one packet in fifty",
            others={"kind": "dropout"},
        ),
    )


def _choose_fill(plan: Plan) -> dict[str, str]:
    """Have a late command start out as the first one, where a command of zero is meaningless or a disturbance."""
    has_no_zero = plan.spec.command.discrete.any() and not plan.spec.cells
    if has_no_zero or zero_is_a_kick(plan):
        return {"fill": "first"}
    return {}

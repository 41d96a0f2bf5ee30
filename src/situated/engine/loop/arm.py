"""An arm that is bound to its world: its channels are resolved and its values are arrays, so it is ready to run."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from situated.controllers.base import Policy
from situated.core.arrays import Floats, State
from situated.engine.loop.schedule import ActionSchedule
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator
from situated.stages.base import NEVER, Stage
from situated.stages.site import Site
from situated.usercode.part import Part


@dataclass(frozen=True, eq=False)
class BoundStage:
    """A stage that is bound to its site: the signal and the channels on which it acts."""

    stage: Stage
    site: Site
    parameters: State
    """Its values, as arrays without a lane axis."""
    acts: bool
    """False at zero strength. Such a stage draws nothing that matters and explains no alarm."""
    lateness: Floats
    """By how many steps it may delay each channel of the whole signal."""
    arrivals: frozenset[float]
    """The fractions of a step at which its output changes, if that is inside the step."""
    structure: Hashable
    """Stages that agree on this differ only in values, and can share a batch."""
    tuned: tuple[str, ...]
    """The world's parameters that it changes."""
    is_absent: bool = False
    """Whether it only holds the place of a stage that other arms in the batch have."""

    @cached_property
    def window(self) -> tuple[int, int]:
        """Its first step and the step before which it stops, if it starts as early as it may."""
        if self.is_absent:
            return NEVER, NEVER
        return self.stage.window()

    @property
    def disturbs(self) -> bool:
        """Whether it is a disturbance, which can explain an alarm."""
        return self.acts and self.stage.is_disturbance()

    @cached_property
    def random(self) -> bool:
        """Whether its effect depends on the seed."""
        return self.acts and (self.stage.starts_at_random or self.stage.is_random(self.parameters))


@dataclass(frozen=True, eq=False)
class BoundMonitor:
    """A monitor and its operator, bound to a world."""

    monitor: Monitor
    monitor_parameters: State
    operator: Operator
    operator_parameters: State
    fallback: tuple[Policy, ActionSchedule] | None
    """The controller that the operator drives by, if it has one."""
    fallback_reads: str
    """The field of `Readings` that the fallback gets."""
    structure: Hashable
    """Monitors that agree on this differ only in values, and can share a batch."""


@dataclass(frozen=True, eq=False)
class BoundArm:
    """One arm, ready to run."""

    name: str
    stages: tuple[BoundStage, ...]
    """Its stages, in running order."""
    bound_monitor: BoundMonitor | None
    """Its monitor and operator, if it has a monitor."""
    sensor_delay: int
    """The largest total delay of any channel of the reading, in steps."""
    switches: tuple[float, ...]
    """The fractions of a step at which a delayed command arrives, if that is inside the step."""
    tuned: tuple[str, ...]
    """The world's parameters that it changes."""
    own_draws: int | None
    """What sets its draws and start states apart from those of other arms, if anything does."""
    unmixed: "BoundArm | None" = None
    """The original arm, if this is a copy that `merge_small_groups` has padded with absent stages."""

    @property
    def quantities(self) -> list[tuple[str, ...]]:
        """What is measured of the stages' effects, in the order in which episodes record it.

        An absent stage's quantities keep their places, as empty tuples.
        """
        measured = [(bound, name) for bound in self.stages for name in bound.stage.quantities()]
        measured += [(bound, "start") for bound in self.stages if bound.stage.starts_at_random]
        quantities: list[tuple[str, ...]] = []
        for bound, name in measured:
            if bound.is_absent:
                quantities.append(())
            else:
                quantities.append((bound.site.path, name))
        for name in self.tuned:
            quantities.append(("parameters", name, "before"))
            quantities.append(("parameters", name, "after"))
        return quantities

    @property
    def unmixed_tally_rows(self) -> list[int]:
        """The rows of its batch's tallies that belong to the arm itself: a total and a count for each quantity."""
        arm = self if self.unmixed is None else self.unmixed
        padded_quantities = self.quantities
        rows = []
        for quantity in arm.quantities:
            total_row = 2 * padded_quantities.index(quantity)
            rows += [total_row, total_row + 1]
        return rows

    @property
    def parts(self) -> dict[str, Part]:
        """Its stages, monitor and operator, by path."""
        parts: dict[str, Part] = {bound.site.path: bound.stage for bound in self.stages}
        if self.bound_monitor:
            parts["monitor"] = self.bound_monitor.monitor
            parts["operator"] = self.bound_monitor.operator
        return parts

    @cached_property
    def runs_user_code(self) -> bool:
        return any(part.names_code() for part in self.parts.values())

    @property
    def fallback(self) -> Policy | None:
        """The controller that its operator drives by, if there is one."""
        if self.bound_monitor is None or self.bound_monitor.fallback is None:
            return None
        policy, _ = self.bound_monitor.fallback
        return policy

    @property
    def grace_steps(self) -> int:
        """For how many steps after it ends a disturbance explains alarms. The arm must have a monitor."""
        assert self.bound_monitor is not None
        monitor = self.bound_monitor.monitor
        if "observed" in monitor.signals():
            return monitor.window + self.sensor_delay
        return monitor.window

    @property
    def random(self) -> bool:
        """Whether the effect of any of its stages depends on the seed."""
        return any(bound.random for bound in self.stages)

    @property
    def structure(self) -> Hashable:
        """Arms that agree on this differ only in values, and share batches."""
        stages = tuple(bound.structure for bound in self.stages)
        watch = self.bound_monitor.structure if self.bound_monitor else None
        return stages, watch, len(self.switches)

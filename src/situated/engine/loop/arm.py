"""An arm that is bound to its world: its channels are resolved and its values are arrays, so it is ready to run."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from situated.controllers.base import Policy
from situated.core.arrays import Floats, State
from situated.core.draws import Draw
from situated.engine.loop.drawing import Drawing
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
    drawing: "Drawing[BoundStage] | None" = None
    """How each episode gets its own values, if they are drawn. The other fields are then those of one variant, which
    acts if any does, and `lateness` is the most that any has."""

    @property
    def variants(self) -> "tuple[BoundStage, ...]":
        """The stage itself or, if it is drawn, the ordinary and extreme variants of it that were checked."""
        return self.drawing.trials if self.drawing else (self,)

    @property
    def draws(self) -> tuple[Draw, ...]:
        return self.drawing.draws if self.drawing else ()

    @property
    def starts_at_random(self) -> bool:
        """Whether its first step is drawn for each episode, from a range or from any other distribution."""
        return self.stage.starts_at_random or any(draw.path == f"{self.site.path}.start" for draw in self.draws)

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
        if self.acts and self.drawing:
            return self.drawing.varies or any(variant.random for variant in self.variants)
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
    drawing: "Drawing[BoundMonitor] | None" = None
    """How each episode gets its own values, if they are drawn. The other fields are then those of one variant."""


@dataclass(frozen=True, eq=False)
class BoundArm:
    """One arm, ready to run."""

    name: str
    stages: tuple[BoundStage, ...]
    """Its stages, in running order."""
    bound_monitor: BoundMonitor | None
    """Its monitor and operator, if it has a monitor."""
    sensor_delay: int
    """The largest total delay of any channel of the reading in any episode, in steps."""
    switches: tuple[float, ...]
    """The fractions of a step at which a delayed command arrives, if that is inside the step.

    If they are drawn, only their number counts, which is the most that an episode can have.
    """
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
        measured += [(bound, "start") for bound in self.stages if bound.starts_at_random]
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

    @cached_property
    def drawings(self) -> list[Drawing[Any]]:
        """The `drawing` of each of its parts that has one."""
        parts: list[BoundStage | BoundMonitor] = [bound for bound in self.stages if not bound.is_absent]
        if self.bound_monitor:
            parts.append(self.bound_monitor)
        return [part.drawing for part in parts if part.drawing]

    @property
    def draws(self) -> list[Draw]:
        """All that it draws for each episode."""
        return [draw for drawing in self.drawings for draw in drawing.draws]

    @property
    def runs_alone(self) -> bool:
        """Whether what it draws makes each of its episodes need a batch of its own."""
        return any(drawing.runs_alone for drawing in self.drawings)

    @property
    def draws_sensor_delay(self) -> bool:
        """Whether its episodes may differ in how late their readings are."""
        sensor_stages = [bound for bound in self.stages if bound.site.slot == "sensor" and not bound.is_absent]
        return any(bound.drawing and bound.lateness.any() for bound in sensor_stages)

    @property
    def random(self) -> bool:
        """Whether the effect of any of its parts depends on the seed."""
        if self.bound_monitor and self.bound_monitor.drawing and self.bound_monitor.drawing.varies:
            return True
        return any(bound.random for bound in self.stages)

    @property
    def structure(self) -> Hashable:
        """Arms that agree on this differ only in values, and share batches."""
        stages = tuple(bound.structure for bound in self.stages)
        watch = self.bound_monitor.structure if self.bound_monitor else None
        return stages, watch, len(self.switches)

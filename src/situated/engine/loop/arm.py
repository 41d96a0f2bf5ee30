"""An arm that is bound to its world, and so is ready to run."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from situated.controllers.base import Policy
from situated.core.arrays import Floats, State
from situated.engine.loop.schedule import ActionSchedule
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator
from situated.stages.base import NEVER, Site, Stage
from situated.usercode.part import Part


@dataclass(frozen=True, eq=False)
class BoundStage:
    """A stage at its site."""

    stage: Stage
    site: Site
    parameters: State
    acts: bool
    """False at zero strength. Such a stage draws nothing that matters and explains no alarm."""
    lateness: Floats
    """For every channel of the signal."""
    arrivals: frozenset[float]
    structure: Hashable
    tuned: tuple[str, ...]
    is_absent: bool = False
    """It only holds the place of a stage that other arms in the batch have."""

    @cached_property
    def window(self) -> tuple[int, int]:
        return (NEVER, NEVER) if self.is_absent else self.stage.window()

    @property
    def disturbs(self) -> bool:
        return self.acts and self.stage.is_disturbance()

    @cached_property
    def random(self) -> bool:
        return self.acts and (self.starts_at_random or self.stage.is_random(self.parameters))

    @property
    def starts_at_random(self) -> bool:
        return self.stage.starts[0] < self.stage.starts[1]


@dataclass(frozen=True, eq=False)
class BoundMonitor:
    """A monitor and its operator, fitted to a world."""

    monitor: Monitor
    monitor_parameters: State
    operator: Operator
    operator_parameters: State
    fallback: tuple[Policy, ActionSchedule] | None
    fallback_reads: str
    structure: Hashable


@dataclass(frozen=True, eq=False)
class BoundArm:
    """One arm, ready to run."""

    name: str
    stages: tuple[BoundStage, ...]
    watch: BoundMonitor | None
    sensor_delay: int
    """The largest total delay of any channel of the reading."""
    switches: tuple[float, ...]
    """The shares of a step at which a delayed command arrives, if that is inside the step."""
    tuned: tuple[str, ...]
    """The world's parameters that it changes."""
    own_draws: int | None
    """What sets its draws and start states apart from those of other arms, if anything does."""
    unmixed: "BoundArm | None" = None
    """The arm itself, if this one has been padded with absent stages."""

    @property
    def quantities(self) -> list[tuple[str, ...]]:
        """What is measured of the stages' effects, in the order in which episodes record it."""
        counted = [(bound, name) for bound in self.stages for name in bound.stage.quantities()]
        counted += [(bound, "start") for bound in self.stages if bound.starts_at_random]
        return [
            *(() if bound.is_absent else (bound.site.path, name) for bound, name in counted),
            *(("parameters", name, when) for name in self.tuned for when in ("before", "after")),
        ]

    @property
    def own_tallies(self) -> list[int]:
        """Which of its batch's totals and counts are those of the unmixed arm."""
        places = map(self.quantities.index, (self.unmixed or self).quantities)
        return [2 * place + half for place in places for half in (0, 1)]

    @property
    def parts(self) -> dict[str, Part]:
        """Its stages, monitor and operator, by path."""
        stages: dict[str, Part] = {bound.site.path: bound.stage for bound in self.stages}
        return stages | ({"monitor": self.watch.monitor, "operator": self.watch.operator} if self.watch else {})

    @cached_property
    def runs_user_code(self) -> bool:
        return any(part.names_code() for part in self.parts.values())

    @property
    def fallback(self) -> Policy | None:
        return self.watch.fallback[0] if self.watch and self.watch.fallback else None

    @property
    def grace(self) -> int:
        """For how many steps after its last a disturbance explains alarms."""
        assert self.watch is not None
        return self.watch.monitor.window + self.sensor_delay * ("observed" in self.watch.monitor.signals())

    @property
    def random(self) -> bool:
        return any(bound.random for bound in self.stages)

    @property
    def structure(self) -> Hashable:
        """Arms that agree on this differ only in values, and share batches."""
        return (
            tuple(bound.structure for bound in self.stages),
            self.watch and self.watch.structure,
            len(self.switches),
        )

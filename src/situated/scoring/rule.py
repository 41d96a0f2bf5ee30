"""What a success rule says: which facts must be recorded, and what follows from those facts alone."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

import polars as pl
from pydantic import PrivateAttr

from situated.core.component import Channels, ChannelsOrNone, Component, PerChannel, parse
from situated.core.errors import InputError, listing, located, unknown
from situated.core.spec import WorldSpec
from situated.evidence.format import METRIC_VALUES
from situated.scoring.error import Needs
from situated.scoring.limits import Bounds
from situated.scoring.metrics.base import Metric
from situated.scoring.metrics.kinds import OwnMetric
from situated.scoring.metrics.moves import Moves
from situated.scoring.metrics.named import NamedMetric, fitted, metric_value
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps_within import StepsWithin

_OF_THE_ERROR = ("channels", "target", "angles")


class Rule(Component, ABC):
    counts_truncation: ClassVar[bool] = False
    """Whether an episode that is cut short succeeds for that alone."""

    measures_error: ClassVar[bool] = False
    needs_whole_episode: ClassVar[bool] = True
    """Whether steps that were never taken could have undone a success."""

    kind: str
    channels: Channels | None = None
    """The outputs that are judged. Default: all."""
    target: PerChannel | None = None
    """On a world without a target of its own, where those channels should be."""
    angles: ChannelsOrNone | None = None
    """The judged channels that are angles in radians, and so go the short way round. Default: those known to be."""
    limits: dict[str, Any] | None = None
    """For a metric's name, its `min`, its `max` or both."""
    truncation: Literal["failure", "end"] | None = None
    """What it means if the environment truncates an episode before the horizon. Default: a success is withheld."""
    blow_up: Literal["failure"] | None = None
    """Declares that a blow-up of the simulator is the controller's fault. Default: the episode is unscored."""

    _named: dict[str, NamedMetric] = PrivateAttr(default_factory=dict)
    _bounds: dict[str, Bounds] = PrivateAttr(default_factory=dict)

    @classmethod
    def inherited_keys(cls) -> list[str]:
        return [key for key in cls.study_keys() if cls.measures_error or key not in _OF_THE_ERROR]

    def take_metrics(self, named: dict[str, NamedMetric]) -> None:
        """Give it the study's metrics, once, as it is parsed."""
        self._named = named
        for name, bounds in (self.limits or {}).items():
            if name not in named:
                raise InputError(f"success.limits: {unknown('metric', name, named)} Declare it under [metrics].")
            self._bounds[name] = parse(Bounds, bounds, f"success.limits.{name}")
        if not self.needs().measures_error and (self.target, self.angles) != (None, None):
            key = "angles" if self.target is None else "target"
            raise InputError(
                f'success.{key} has no use: neither the rule "{self.kind}" nor a metric has an error. Remove it.'
            )
        if self.channels is not None and not (named or self.measures_error):
            raise InputError(f'success.channels has no use under the rule "{self.kind}" without metrics. Remove it.')

    @property
    def named_metrics(self) -> dict[str, NamedMetric]:
        return self._named

    @property
    def bounds(self) -> dict[str, Bounds]:
        return self._bounds

    def tables(self) -> dict[str, Any]:
        """Its keys of a study. One without metrics is stored as the first release stored it."""
        metrics = {name: metric.declared() for name, metric in self._named.items()}
        return {"success": self.declared()} | ({"metrics": metrics} if metrics else {})

    def entries(self) -> dict[str, Any]:
        """The user's functions, by their places in the study."""
        own = {f"metrics.{name}": metric.entry for name, metric in self._named.items() if isinstance(metric, OwnMetric)}
        return own if self.needs().entry is None else own | {"success": self.needs().entry}

    def signals(self) -> frozenset[str]:
        """Those that its metrics look at."""
        return frozenset(metric.reads() for metric in self._named.values())

    def info_signals(self) -> list[str]:
        """Each `info.KEY` that a metric reads."""
        return list(dict.fromkeys(metric.reads() for metric in self._named.values() if "." in metric.reads()))

    def reads_info(self) -> bool:
        return self.needs().info_key is not None or bool(self.info_signals())

    def reads_states(self) -> bool:
        """Whether it or a metric may look at the state that a step leads to."""
        return bool(self.needs().measures_error or self.entries() or self.signals() & {"state", "output"})

    def needs(self) -> Needs:
        measures = self.measures_error or any(metric.needs_target() for metric in self._named.values())
        return Needs(measures_error=measures, channels=self.channels, target=self.target, angles=self.angles)

    def metrics(self, sources: Sources) -> list[Metric]:
        """Those that its own kind reads."""
        needs, measure = self.needs(), sources.measure
        metrics: list[Metric] = (
            [] if needs.tolerance is None else [StepsWithin(needs.tolerance, sources.sample("error", None))]
        )
        return [*metrics, Moves(measure, needs.stops_on_arrival)] if measure and measure.has_target else metrics

    def all_metrics(self, sources: Sources) -> list[Metric]:
        return [*self.metrics(sources), *fitted(self._named, sources)]

    @abstractmethod
    def succeeded(self) -> pl.Expr:
        """By its own kind: true, false, or null where the records cannot say."""

    def value_of(self, name: str) -> pl.Expr:
        return metric_value(list(self._named).index(name))

    def has_unknown_metric(self) -> pl.Expr:
        return pl.col(METRIC_VALUES).list.contains(math.nan).fill_null(True) if self._named else pl.lit(False)

    def verdict(self) -> pl.Expr:
        """As `succeeded`, with its limits."""
        if not self._named:
            return self.succeeded()
        kept = (bounds.met_by(self.value_of(name)) for name, bounds in self._bounds.items())
        return pl.when(~self.has_unknown_metric()).then(pl.all_horizontal(self.succeeded(), *kept))

    def whole_sentence(self) -> str:
        limits = [f"{name} is {bounds.words()}" for name, bounds in self._bounds.items()]
        lasts = "it is not truncated early" if self.truncation == "failure" else ""
        return ", and ".join(filter(None, [self.sentence(), *limits, lasts]))

    @abstractmethod
    def sentence(self) -> str:
        """When an episode succeeds, apart from its limits."""

    def lack(self, info_keys: str) -> str:
        """What is missing from the records of an episode that it cannot score, and the remedy."""
        return "the records lack what the rule needs"

    def moving_fast(self) -> pl.Expr:
        """Whether a success may only have been passing through the target."""
        return pl.lit(False)

    def left_open(self) -> pl.Expr:
        """Over one episode's steps: whether missing errors leave its answer open."""
        return pl.lit(False)

    def outlives_a_stop(self) -> pl.Expr:
        """Whether its answer stands for an episode that another rule stopped on arrival."""
        return pl.lit(False)

    def without_steps(self, had: Needs, sensor_delay: pl.Expr) -> tuple[dict[str, pl.Expr], pl.Expr]:
        """From the facts of a rule that `had` other needs: its own facts, and whether those decide the episode."""
        return {}, pl.lit(True)

    def check_world(self, world: WorldSpec) -> None:
        """Refuse a rule or a metric that could tell nothing on this world."""
        if self.needs().termination and not self.limits and world.never_terminates:
            raise InputError(
                f'success: this world never terminates an episode, so the rule "{self.kind}" would give every '
                "controller the same verdict. Choose a rule on the state or the return, or add success.limits."
                + (" For a robot, world.fall says when it has fallen." if world.free_base else "")
            )
        for name, metric in self._named.items():
            with located(f"metrics.{name}"):
                self._check_metric(metric, world)

    def with_angles_of(self, world: WorldSpec) -> Self:
        """Unless it names its own, those that the world is known to have."""
        if self.angles is not None or not (self.needs().measures_error and world.angles):
            return self
        with located("success"):
            judged = world.state.select(self.channels)
        angles = tuple(world.state.names[channel] for channel in world.angles if channel in judged)
        return self.model_copy(update={"angles": angles}) if angles else self

    def _check_metric(self, metric: NamedMetric, world: WorldSpec) -> None:
        if metric.start >= world.horizon:
            raise InputError(
                f"its start, at step {metric.start}, is not before the horizon of {world.horizon}, so no episode "
                "could have a value. Start it sooner, or raise the horizon."
            )
        if metric.LOOKS_PAST_ARRIVAL and self.needs().stops_on_arrival:
            raise InputError(
                f'the rule "arrive" stops an episode before its {metric.kind} can show. Use the rule "settle".'
            )

    def warnings(self, world: WorldSpec) -> Iterator[str]:
        """What a reader should know of its figures on this world. Running and scoring again both say so."""
        if world.dt is None and (timed := [name for name, metric in self._named.items() if metric.TIMED]):
            yield f"This world has no step period, so {listing(timed)} counts time in steps, and not in seconds."

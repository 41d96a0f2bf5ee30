"""What a success rule says: which facts must be recorded, and what follows from those facts alone.

A rule answers with Polars expressions. Unless a method says otherwise, they are over the table of episodes' facts.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple, Self

import polars as pl
from pydantic import PrivateAttr

from situated.core.component import Component, parse
from situated.core.errors import InputError, format_list, prefix_errors, unknown_name_error
from situated.core.fields import Channels, ChannelsOrNone, PerChannel
from situated.core.spec import WorldSpec
from situated.evidence.format import METRIC_VALUES
from situated.scoring.error import Needs
from situated.scoring.limits import Bounds
from situated.scoring.metrics.base import Metric
from situated.scoring.metrics.kinds import UserMetric
from situated.scoring.metrics.moves import Moves
from situated.scoring.metrics.named import NamedMetric, fit_metrics, metric_value
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps_within import StepsWithin

_KEYS_OF_THE_ERROR = ("channels", "target", "angles")

StudyTables = dict[str, Any]
"""Some top-level keys of a study, each with its table."""


class Inference(NamedTuple):
    """What a rule can tell of episodes whose steps are not stored, from the facts that an earlier rule recorded."""

    facts: dict[str, pl.Expr]
    """The facts that the rule reads, where it has to work them out."""
    is_decided: pl.Expr
    """Whether the facts decide the episode."""


class Rule(Component, ABC):
    """The `[success]` table of a study, together with the study's metrics."""

    measures_error: ClassVar[bool] = False
    """Whether this kind of rule looks at the error, whatever the metrics do."""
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

    _named_metrics: dict[str, NamedMetric] = PrivateAttr(default_factory=dict)
    _bounds: dict[str, Bounds] = PrivateAttr(default_factory=dict)

    # What the study declares.

    @classmethod
    def inherited_keys(cls) -> list[str]:
        if cls.measures_error:
            return cls.study_keys()
        return [key for key in cls.study_keys() if key not in _KEYS_OF_THE_ERROR]

    def attach_metrics(self, metrics: dict[str, NamedMetric]) -> None:
        """Give a newly made rule the study's metrics, and check its keys against them."""
        self._named_metrics = metrics
        for name, bounds in (self.limits or {}).items():
            if name not in metrics:
                raise InputError(
                    f"success.limits: {unknown_name_error('metric', name, metrics)} Declare it under [metrics]."
                )
            self._bounds[name] = parse(Bounds, bounds, f"success.limits.{name}")
        for key in ("target", "angles"):
            if getattr(self, key) is not None and not self.needs().measures_error:
                raise InputError(
                    f'success.{key} has no use: neither the rule "{self.kind}" nor a metric has an error. Remove it.'
                )
        if self.channels is not None and not metrics and not self.measures_error:
            raise InputError(f'success.channels has no use under the rule "{self.kind}" without metrics. Remove it.')

    @property
    def named_metrics(self) -> dict[str, NamedMetric]:
        """The study's metrics, in the order of their places in `metric_values`."""
        return self._named_metrics

    @property
    def bounds(self) -> dict[str, Bounds]:
        """The validated `limits`, by the name of the metric."""
        return self._bounds

    def tables(self) -> StudyTables:
        """Give `success` and `metrics` as a study would. An empty `metrics` is left out, as in the first release."""
        tables: StudyTables = {"success": self.to_table()}
        if self._named_metrics:
            tables["metrics"] = {name: metric.to_table() for name, metric in self._named_metrics.items()}
        return tables

    def entries(self) -> dict[str, Any]:
        """Give the user's functions, by their places in the study."""
        entries = {}
        for name, metric in self._named_metrics.items():
            if isinstance(metric, UserMetric):
                entries[f"metrics.{name}"] = metric.entry
        rule_entry = self.needs().entry
        if rule_entry is not None:
            entries["success"] = rule_entry
        return entries

    # What must be recorded.

    def signals(self) -> frozenset[str]:
        """Give the signals that the study's metrics look at."""
        return frozenset(metric.reads() for metric in self._named_metrics.values())

    def info_signals(self) -> list[str]:
        """List each `info.KEY` that a metric reads, once."""
        signals = dict.fromkeys(metric.reads() for metric in self._named_metrics.values())
        return [signal for signal in signals if "." in signal]

    def reads_info(self) -> bool:
        """Whether the rule or a metric looks at the world's info."""
        return self.needs().info_key is not None or bool(self.info_signals())

    def reads_states(self) -> bool:
        """Whether the rule or a metric may look at the state that a step leads to."""
        return bool(self.needs().measures_error or self.entries() or self.signals() & {"state", "output"})

    def needs(self) -> Needs:
        """Say what the loop must do and record for this rule and its metrics."""
        measures_error = self.measures_error or any(metric.needs_target() for metric in self._named_metrics.values())
        return Needs(measures_error=measures_error, channels=self.channels, target=self.target, angles=self.angles)

    def metrics(self, sources: Sources) -> list[Metric]:
        """Make the metrics that give the facts which this kind of rule reads."""
        needs = self.needs()
        metrics: list[Metric] = []
        if needs.tolerance is not None:
            metrics.append(StepsWithin(needs.tolerance, sources.sample("error", None)))
        if sources.measure is not None and sources.measure.has_target:
            metrics.append(Moves(sources.measure, with_largest=needs.stops_on_arrival))
        return metrics

    def all_metrics(self, sources: Sources) -> list[Metric]:
        """Make the rule's own metrics, and then the study's."""
        return self.metrics(sources) + fit_metrics(self._named_metrics, sources)

    # What follows from the records.

    @abstractmethod
    def succeeded(self) -> pl.Expr:
        """Whether an episode succeeded, apart from the limits. It is null where the records cannot say."""

    def value_of(self, name: str) -> pl.Expr:
        """Give a metric's value. It is null where the episode has none, and NaN where the records leave it unknown."""
        return metric_value(list(self._named_metrics).index(name))

    def has_unknown_metric(self) -> pl.Expr:
        """Whether the records leave any of the study's metrics unknown."""
        if not self._named_metrics:
            return pl.lit(False)
        return pl.col(METRIC_VALUES).list.contains(math.nan).fill_null(True)

    def verdict(self) -> pl.Expr:
        """Whether an episode succeeded and kept the limits. It is null where the records cannot say."""
        if not self._named_metrics:
            return self.succeeded()
        limits_met = [bounds.met_by(self.value_of(name)) for name, bounds in self._bounds.items()]
        return pl.when(~self.has_unknown_metric()).then(pl.all_horizontal(self.succeeded(), *limits_met))

    def is_moving_fast(self) -> pl.Expr:
        """Whether a success may only have been passing through the target."""
        return pl.lit(False)

    # What follows from records that were made for another rule, or by a log.

    def is_left_open(self) -> pl.Expr:
        """Whether missing errors leave the answer open. This aggregates one episode's steps."""
        return pl.lit(False)

    def survives_early_stop(self) -> pl.Expr:
        """Whether the answer stands for an episode that another rule stopped on arrival."""
        return pl.lit(False)

    def infer_without_steps(self, earlier: Needs, sensor_delay: pl.Expr) -> Inference:
        """Judge episodes by their facts alone.

        Args:
            earlier: The needs of the rule for which the facts were recorded.
            sensor_delay: Each episode's sensor delay in steps, before which no arrival counts.
        """
        return Inference(facts={}, is_decided=pl.lit(True))

    # The rule in words.

    @abstractmethod
    def sentence(self) -> str:
        """Finish the sentence "An episode succeeds if ...", apart from the limits."""

    def describe_in_full(self) -> str:
        """Finish the sentence "An episode succeeds if ...", with every condition."""
        conditions = []
        if sentence := self.sentence():
            conditions.append(sentence)
        for name, bounds in self._bounds.items():
            conditions.append(f"{name} is {bounds.describe()}")
        if self.truncation == "failure":
            conditions.append("it is not truncated early")
        return ", and ".join(conditions)

    def explain_unscored(self, info_keys: str) -> str:
        """Say what is missing from the records of an episode that cannot be scored, and the remedy.

        Args:
            info_keys: The keys that the world's info did have, as a list in words.
        """
        return "the records lack what the rule needs"

    # The rule on one world.

    def check_world(self, world: WorldSpec) -> None:
        """Refuse a rule or a metric that could tell nothing on this world."""
        if self.needs().termination and not self.limits and world.never_terminates:
            message = (
                f'success: this world never terminates an episode, so the rule "{self.kind}" would give every '
                "controller the same verdict. Choose a rule on the state or the return, or add success.limits."
            )
            if world.free_base:
                message += " For a robot, world.fall says when it has fallen."
            raise InputError(message)
        for name, metric in self._named_metrics.items():
            with prefix_errors(f"metrics.{name}"):
                self._check_metric(metric, world)

    def _check_metric(self, metric: NamedMetric, world: WorldSpec) -> None:
        metric.check_world(world)
        if metric.LOOKS_PAST_ARRIVAL and self.needs().stops_on_arrival:
            raise InputError(
                f'the rule "arrive" stops an episode before its {metric.kind} can show. Use the rule "settle".'
            )

    def with_angles_of(self, world: WorldSpec) -> Self:
        """Give the rule with the angles that the world is known to have, unless it names its own."""
        if self.angles is not None or not self.needs().measures_error or not world.angles:
            return self
        with prefix_errors("success"):
            judged_channels = world.state.select_channels(self.channels)
        angles = tuple(world.state.names[channel] for channel in world.angles if channel in judged_channels)
        if not angles:
            return self
        return self.model_copy(update={"angles": angles})

    def warnings(self, world: WorldSpec) -> Iterator[str]:
        """Say what a reader should know of the figures on this world. Running and scoring again both say so."""
        timed = [name for name, metric in self._named_metrics.items() if metric.TIMED]
        if timed and world.dt is None:
            yield f"This world has no step period, so {format_list(timed)} counts time in steps, and not in seconds."

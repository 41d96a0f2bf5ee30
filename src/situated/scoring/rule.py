"""What a success rule says: which facts must be recorded, and what follows from those facts alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import polars as pl

from situated.core.component import Component
from situated.core.spec import WorldSpec
from situated.scoring.error import ErrorMeasure, Needs
from situated.scoring.metrics.base import Metric
from situated.scoring.metrics.moves import Moves
from situated.scoring.metrics.steps_within import StepsWithin


class Rule(Component, ABC):
    counts_truncation: ClassVar[bool] = False
    """Whether an episode that is cut short succeeds for that alone."""

    kind: str

    def needs(self) -> Needs:
        return Needs()

    def metrics(self, measure: ErrorMeasure | None) -> list[Metric]:
        """There is no `measure` where the states are not known."""
        needs = self.needs()
        metrics: list[Metric] = [] if needs.tolerance is None else [StepsWithin(needs.tolerance)]
        return [*metrics, Moves(measure, needs.stops_on_arrival)] if measure and measure.has_target else metrics

    @abstractmethod
    def succeeded(self) -> pl.Expr:
        """True, false, or null where the records cannot say."""

    @abstractmethod
    def sentence(self) -> str:
        """When an episode succeeds."""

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

    def warnings(self, world: WorldSpec) -> Iterator[str]:
        """Where it is unlikely to mean on this world what its author meant. Running and scoring again both say so."""
        if self.needs().termination and world.never_terminates:
            yield (
                f'This world never terminates an episode, so the rule "{self.kind}" says nothing about the controller. '
                "Choose a rule on the state or the return."
            )

"""Success rules. Each says which facts the loop must record, and reads its answer from those facts alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from situated.core.component import Channels, Component, Entry, NonNegative, Number, PerChannel, StepCount, by_kind
from situated.core.text import spell


@dataclass(frozen=True)
class Needs:
    """What a rule asks of the loop."""

    measures_error: bool = False
    channels: tuple[int | str, ...] | None = None
    target: float | tuple[float, ...] | None = None
    angles: tuple[int | str, ...] | None = None
    tolerance: float | None = None
    """If given, every step's error is compared with it."""
    stops_on_arrival: bool = False
    fewest_steps: int = 0
    termination: bool = False
    info_key: str | None = None
    entry: Any = None


class Rule(Component, ABC):
    kind: str

    def needs(self) -> Needs:
        return Needs()

    @abstractmethod
    def succeeded(self) -> pl.Expr:
        """True, false, or null where the records cannot say."""

    @abstractmethod
    def sentence(self) -> str:
        """When an episode succeeds."""

    def lack(self, info_keys: str) -> str:
        """What is missing from the records of an episode that it cannot score, and the remedy."""
        return "the records lack what the rule needs"


class Final(Rule):
    kind: Literal["final", "arrive", "settle"] = "final"
    tolerance: NonNegative = 0.0
    channels: Channels | None = None
    """On a Gymnasium world, the channels of the state that are judged. Default: all."""
    target: PerChannel | None = None
    """On a Gymnasium world, where those channels should be."""
    angles: Channels | None = None
    """Those of the judged channels that are angles in radians. Their distance is taken the short way round."""

    def needs(self) -> Needs:
        return Needs(measures_error=True, channels=self.channels, target=self.target, angles=self.angles)

    def succeeded(self) -> pl.Expr:
        return pl.col("final_error") <= self.tolerance

    def _near(self) -> str:
        subject = "state" if self.channels is None else f"state's channels {spell(self.channels, quote=False)}"
        target = "the target" if self.target is None else spell(self.target)
        turns = "" if self.angles is None else f" ({spell(self.angles, quote=False)} modulo 2 pi)"
        return f"the true {subject} within {self.tolerance:g} of {target}{turns}"

    def sentence(self) -> str:
        return f"it ends with {self._near()}"


class Arrive(Final):
    kind: Literal["arrive"] = "arrive"
    tolerance: NonNegative

    def needs(self) -> Needs:
        return replace(super().needs(), tolerance=self.tolerance, stops_on_arrival=True)

    def sentence(self) -> str:
        return f"{super().sentence()}, and it is stopped at the first arrival"

    def moving_fast(self) -> pl.Expr:
        """The last step had a third of the episode's top speed, or was twice as long as the tolerance band is wide."""
        last = pl.col("last_move")
        return ((last > pl.col("largest_move") / 3) & (pl.col("steps") > 1)) | (last > 4 * self.tolerance)


class Settle(Final):
    kind: Literal["settle"] = "settle"
    tolerance: NonNegative
    steps: StepCount

    def needs(self) -> Needs:
        return replace(super().needs(), tolerance=self.tolerance, fewest_steps=self.steps)

    def succeeded(self) -> pl.Expr:
        return pl.col("steps_within") >= self.steps

    def sentence(self) -> str:
        return f"each of its last {self.steps} steps ends with {self._near()}"


class Survive(Rule):
    kind: Literal["survive"] = "survive"

    def needs(self) -> Needs:
        return Needs(termination=True)

    def succeeded(self) -> pl.Expr:
        return pl.col("end") != "terminated"

    def sentence(self) -> str:
        return "the world does not terminate it"


class Terminate(Rule):
    kind: Literal["terminate"] = "terminate"

    def needs(self) -> Needs:
        return Needs(termination=True)

    def succeeded(self) -> pl.Expr:
        return pl.col("end") == "terminated"

    def sentence(self) -> str:
        return "the world terminates it"


class Return(Rule):
    kind: Literal["return"] = "return"
    at_least: Number

    def succeeded(self) -> pl.Expr:
        return pl.col("return").fill_nan(None) >= self.at_least  # Polars ranks NaN above every number

    def sentence(self) -> str:
        return f"its summed reward is at least {self.at_least:g}"

    def lack(self, info_keys: str) -> str:
        return "the world gave no rewards, or one that is not a number. Mend them, or choose another rule"


class Info(Rule):
    kind: Literal["info"] = "info"
    key: str
    when: Literal["end", "any"] = "end"

    def needs(self) -> Needs:
        return Needs(info_key=self.key)

    def succeeded(self) -> pl.Expr:
        return pl.col(f"info_{self.when}")

    def _moment(self) -> str:
        return "its last step" if self.when == "end" else "any step"

    def sentence(self) -> str:
        return f"the world's info gives a true {spell(self.key)} on {self._moment()}"

    def lack(self, info_keys: str) -> str:
        return (
            f"the world's info gave no true or false under {spell(self.key)} on {self._moment()}. "
            f"The keys that it gave: {info_keys or 'none'}"
        )


class Python(Rule):
    kind: Literal["python"] = "python"
    entry: Entry
    """A function of one episode's step rows, as a Polars frame, that returns True, False or None."""

    def needs(self) -> Needs:
        return Needs(entry=self.entry)

    def succeeded(self) -> pl.Expr:
        return pl.col("rule_answer")

    def sentence(self) -> str:
        return f"{spell(self.entry, quote=False)} said so during the run"

    def lack(self, info_keys: str) -> str:
        return f"{spell(self.entry, quote=False)} returned None. Return True or False"


RULES: dict[str, type[Rule]] = by_kind(Final, Arrive, Settle, Survive, Terminate, Return, Info, Python)

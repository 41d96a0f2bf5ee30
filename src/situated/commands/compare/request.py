"""What `compare` is asked."""

from dataclasses import dataclass
from typing import Annotated, Literal

from situated.core.component import Component, parse
from situated.core.fields import NonNegative, numeric
from situated.study.values import to_plain
from situated.usercode.lenses import LensEntries

DEFAULT_CONFIDENCE = 0.95


class Options(Component):
    """The arguments that say how the sides are compared, once they are known to be valid."""

    confidence: Annotated[float, numeric(least=0.5, most=0.999999)] = DEFAULT_CONFIDENCE
    margin: Annotated[float, numeric(least=0, most=1)] | None = None
    tolerance: NonNegative | None = None
    replay: bool = False
    stop_early: bool = False
    fail_if: Literal["worse"] | None = None

    def choose_margin(self, default_of_gate: float) -> float | None:
        """Give the margin that applies. A gate needs one, and any other comparison has one only if it is given."""
        if self.margin is None and self.fail_if:
            return default_of_gate
        return self.margin


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `compare` other than its evidence, as the caller gave them. `compare` explains each."""

    first: str | None
    second: str | None
    controller: str | None
    versus: str | None
    margin: float | None
    confidence: float
    tolerance: float | None
    lenses: LensEntries | None
    replay: bool
    stop_early: bool
    fail_if: str | None

    def parse_options(self) -> Options:
        """Check the options.

        Raises:
            InputError: If one is of the wrong type, or out of range.
        """
        table = {
            "margin": self.margin,
            "confidence": self.confidence,
            "tolerance": self.tolerance,
            "replay": self.replay,
            "stop_early": self.stop_early,
            "fail_if": self.fail_if,
        }
        return parse(Options, to_plain(table), "")

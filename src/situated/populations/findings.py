"""The records in which the results of `transfer` and `predict` are given.

A predictor's charge is the bits that it is told about a stack, its loss is its log loss, and its net is their sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from situated.core.records import Record, inline, keyed

PredictorName = Literal[
    "controller-only", "aggregate", "full-trace", "learned", "scalar-book", "profile-book", "shuffled"
]
PREDICTORS: tuple[PredictorName, ...] = get_args(PredictorName)
BASELINES: tuple[PredictorName, ...] = ("controller-only", "aggregate", "full-trace")
CONTROLS: tuple[PredictorName, ...] = ("scalar-book", "profile-book")
"""The codebooks that show whether a code of less than the full trace's predictions would do as well."""

Hypothesis = Literal["H1", "H2", "H3"]
"""That the learned code beats the baselines on net, the controls too, and the full trace on loss alone."""
HYPOTHESES: tuple[Hypothesis, ...] = get_args(Hypothesis)

HypothesisVerdict = Literal["supported", "not supported", "void"]
PredictionVerdict = Literal["informative", "too wide", "unusual"]

Measure = Literal["net", "loss"]
"""What predictors are compared on: charge plus loss, or loss alone."""

Nets = dict[PredictorName, float]
"""Each predictor's mean net, in bits a stack."""
NetCurve = dict[float, Nets]
"""The nets at each number of probes, or at each price of a bit."""

_WIDEST_INFORMATIVE_INTERVAL = 0.5


@dataclass(frozen=True, kw_only=True)
class Estimate(Record):
    """A mean over the test stacks, in bits a stack, with its 95% bootstrap interval."""

    mean: float
    interval: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Costs(Record):
    """What a predictor costs on the test fold, in the form that did best on the tuning fold."""

    predictor: PredictorName
    probes: int
    """How many probes it is told of."""
    codebook_size: int | None = keyed("codes")
    charge: Estimate
    loss: Estimate
    net: Estimate


@dataclass(frozen=True, kw_only=True)
class Lead(Record):
    """How much less one predictor costs than a rival on the same stacks. It is negative if the rival costs less."""

    contender: PredictorName = keyed("winner")
    rival: PredictorName
    measure: Measure = keyed("on")
    estimate: Estimate = inline()
    beats: bool
    """Whether the whole interval lies above the protocol's margin."""


def select_leads(leads: Sequence[Lead], hypothesis: Hypothesis) -> list[Lead]:
    """Pick the leads in which the learned code must beat its rival for a hypothesis to hold."""
    of_learned = [lead for lead in leads if lead.contender == "learned"]
    if hypothesis == "H3":
        return [lead for lead in of_learned if lead.measure == "loss"]
    on_net = [lead for lead in of_learned if lead.measure == "net"]
    if hypothesis == "H2":
        return on_net
    return [lead for lead in on_net if lead.rival in BASELINES]


@dataclass(frozen=True, kw_only=True)
class FoldSizes(Record):
    """The number of classes in each fold."""

    train: int
    tune: int
    test: int


@dataclass(frozen=True, kw_only=True)
class NetsAtProbes(Record):
    """The nets when each predictor is told of this many probes."""

    probes: int
    net: Nets


@dataclass(frozen=True, kw_only=True)
class NetsAtPrice(Record):
    """The nets when a bit of charge costs this many bits of loss."""

    price: float
    net: Nets


@dataclass(frozen=True, kw_only=True)
class IntervalCheck(Record):
    """How the intervals of `predict` do on stacks that it was not fitted on."""

    stacks: int
    confidence: float
    coverage: float
    """The share of those stacks whose success rate lies in its interval."""
    width: float
    """The intervals' mean width."""
    aggregate_coverage: float
    """The coverage of a predictor that is given only the number of successful probes."""
    aggregate_width: float
    unusual_share: float = keyed("warned")


@dataclass(frozen=True, kw_only=True)
class SplitResult(Record):
    """What the protocol finds on one split of a population's classes into folds."""

    folds: FoldSizes
    is_supported: dict[Hypothesis, bool] = keyed("verdicts")
    is_void: bool = keyed("void")
    """Whether shuffled labels beat the controller alone. Something then leaks, and no hypothesis is supported."""
    predictors: list[Costs]
    fullest_trace: Costs
    """The full trace in the form that has the least loss, whatever its charge."""
    leads: list[Lead]
    by_probes: list[NetsAtProbes]
    by_price: list[NetsAtPrice]
    intervals: IntervalCheck | None = None
    """None if there are too few stacks to check them."""

    @property
    def best_predictor(self) -> PredictorName:
        """The predictor with the least mean net."""
        return min(self.predictors, key=lambda costs: costs.net.mean).predictor

    @property
    def probes_curve(self) -> NetCurve:
        return {point.probes: point.net for point in self.by_probes}

    @property
    def price_curve(self) -> NetCurve:
        return {point.price: point.net for point in self.by_price}

    def verdict_on(self, hypothesis: Hypothesis) -> HypothesisVerdict:
        if self.is_void:
            return "void"
        if self.is_supported[hypothesis]:
            return "supported"
        return "not supported"

    def least_lead(self, hypothesis: Hypothesis) -> Lead:
        """Find the lead that decides a hypothesis: the one whose interval reaches lowest."""
        return min(select_leads(self.leads, hypothesis), key=lambda lead: lead.estimate.interval[0])


@dataclass(frozen=True, kw_only=True)
class _ProbedArm(Record):
    """An arm of a new stack, and how many of its probes were autonomous successes."""

    arm: str
    probes: int
    probe_successes: int


@dataclass(frozen=True, kw_only=True)
class PredictedArm(_ProbedArm):
    """An arm with the share of its held-out episodes that are expected to be autonomous successes."""

    rate: float
    interval: tuple[float, float]
    unusual: Literal[False] = False

    @property
    def verdict(self) -> PredictionVerdict:
        low, high = self.interval
        if high - low > _WIDEST_INFORMATIVE_INTERVAL:
            return "too wide"
        return "informative"


@dataclass(frozen=True, kw_only=True)
class UnusualArm(_ProbedArm):
    """An arm whose probes are so unlike the population's that nothing is predicted."""

    rate: None = None
    interval: None = None
    unusual: Literal[True] = True

    @property
    def verdict(self) -> PredictionVerdict:
        return "unusual"


ArmPrediction = PredictedArm | UnusualArm

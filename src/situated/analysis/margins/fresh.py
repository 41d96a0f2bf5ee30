"""A value's verdict on fresh seeds, which are seeds that had no part in choosing it."""

from dataclasses import replace

import numpy as np

from situated.analysis.margins.records import TriedValue, Value
from situated.analysis.sampling import shares_seeds
from situated.analysis.scans.edges import to_stretches
from situated.analysis.scans.outcomes import Outcomes, unfold_tasks
from situated.analysis.scans.rate_tests import SequentialTest
from situated.analysis.stats import betting
from situated.evidence.reader import Evidence


def to_observations(outcomes: Outcomes, evidence: Evidence) -> Outcomes:
    """Count each episode as an observation where the margin's `evidence` does, and otherwise each seed."""
    if shares_seeds(evidence):
        return outcomes
    return unfold_tasks(outcomes)


def judge_fresh(value: Value, arm: str, observations: Outcomes, test: SequentialTest) -> TriedValue:
    """Judge a value by a test. Its bounds are those at which the test stopped."""
    look = observations.look
    bounds = None
    if not look.is_exact:
        read = betting.decide(look.low, look.high, test.figure, test.level, look.stride).outcomes_read
        bounds = betting.bounds(look.low[:read], look.high[:read], test.level)
    return TriedValue(
        value=value,
        rate=look.rate,
        verdict=test.decide(look),
        bounds=bounds,
        arm=arm,
        on=to_stretches(np.unique(observations.seeds)),
        test=test,
    )


def adopt_proof(tried: TriedValue, proof: TriedValue) -> TriedValue:
    """Give a value the verdict and figures that fresh seeds showed. Its arm and metrics stay as they are."""
    return replace(
        tried,
        rate=proof.rate,
        verdict=proof.verdict,
        bounds=proof.bounds,
        reason=None,
        seeds_needed=None,
        seeds_to_top_up=None,
        on=proof.on,
    )

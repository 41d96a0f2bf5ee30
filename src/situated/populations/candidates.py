"""The seven predictors of held-out success, each in every form that the protocol chooses among.

| predictor | what it is told about a stack |
|---|---|
| controller-only | nothing |
| aggregate | how many probes succeeded |
| full-trace | the probes' quantised states and commands |
| learned | a code for the full trace's predictions |
| scalar-book | a code for the mean of those |
| profile-book | a code for the predictions from which probes succeeded |
| shuffled | the same as `learned`, but fitted to other stacks' outcomes, as a negative control |
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.populations.codebooks import compress_chances
from situated.populations.codes import encode_traces, fit_code_lengths
from situated.populations.findings import PredictorName
from situated.populations.learner import SETTINGS, ForestSetting, estimate_base_rates, learn_chances
from situated.populations.splits import Folds
from situated.populations.traces import Traces

_PROBE_COUNTS = (1, 2, 4, 8)
_CODEBOOK_SIZES = (4, 16, 64)

FeatureKind = Literal["aggregate", "trace", "profile"]
Tuning = dict[tuple[FeatureKind, int], ForestSetting]
"""The forest's setting for each kind of features and number of probes."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One form of a predictor: with some number of probes, and perhaps a codebook of some size."""

    predictor: PredictorName
    probes: int
    codebook_size: int | None = None
    charge: Floats
    """The bits that it is told about each stack. Shape (stacks,)."""
    chances: Floats
    """Its predictions. Shape (stacks, held-out episodes)."""


def _shuffle_outcomes(outcomes: Floats, folds: Folds) -> Floats:
    """Permute the stacks' outcomes within the training fold, and within the tuning fold."""
    shuffled = outcomes.copy()
    for fold in (folds.train, folds.tune):
        shuffled[fold] = np.random.default_rng(1).permutation(outcomes[fold])
    return shuffled


def fit_candidates(traces: Traces, outcomes: Floats, folds: Folds, tuning: Tuning) -> Iterator[Candidate]:
    """Fit every form of every predictor. None of them reads a test stack's outcomes.

    Args:
        traces: The stacks' probes. A form with fewer probes is told of the first ones.
        outcomes: Shape (stacks, held-out episodes).
        folds: Over the same stacks.
        tuning: The settings that are known. One that it lacks is searched for, and added to it.
    """
    stack_count = traces.stack_count
    received, trace_bits = encode_traces(traces, folds.train)
    trace_features = received.features()
    shuffled_outcomes = _shuffle_outcomes(outcomes, folds)

    def learn(kind: FeatureKind, probes: int, features: Floats, labels: Floats) -> Floats:
        settings = SETTINGS
        if (kind, probes) in tuning:
            settings = (tuning[kind, probes],)
        learned = learn_chances(features.reshape(stack_count, -1), labels, folds, settings)
        tuning[kind, probes] = learned.setting
        return learned.chances

    def compress(predictor: PredictorName, probes: int, chances: Floats, labels: Floats) -> Iterator[Candidate]:
        for size in _CODEBOOK_SIZES:
            charge, decoded = compress_chances(chances, labels, folds, size)
            yield Candidate(predictor=predictor, probes=probes, codebook_size=size, charge=charge, chances=decoded)

    base_chances = np.tile(estimate_base_rates(outcomes, folds), (stack_count, 1))
    yield Candidate(predictor="controller-only", probes=0, charge=np.zeros(stack_count), chances=base_chances)

    for probes in sorted({min(count, traces.probe_count) for count in _PROBE_COUNTS}):
        profiles = traces.succeeded[:, :probes]
        successes: Ints = profiles.sum(axis=1)
        aggregate_charge = fit_code_lengths(successes[folds.train], probes + 1)[successes]
        aggregate_chances = learn("aggregate", probes, successes.astype(np.float64), outcomes)
        yield Candidate(predictor="aggregate", probes=probes, charge=aggregate_charge, chances=aggregate_chances)

        trace_charge = trace_bits[:, :probes].sum(axis=1)
        trace_chances = learn("trace", probes, trace_features[:, :probes], outcomes)
        yield Candidate(predictor="full-trace", probes=probes, charge=trace_charge, chances=trace_chances)
        yield from compress("learned", probes, trace_chances, outcomes)
        yield from compress("scalar-book", probes, trace_chances.mean(axis=1, keepdims=True), outcomes)

        profile_chances = learn("profile", probes, profiles.astype(np.float64), outcomes)
        yield from compress("profile-book", probes, profile_chances, outcomes)

        shuffled_chances = learn("trace", probes, trace_features[:, :probes], shuffled_outcomes)
        yield from compress("shuffled", probes, shuffled_chances, shuffled_outcomes)

"""The transfer experiment: seven predictors of held-out success, each charged for what it is told."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.populations.codes import encoded, index_lengths
from situated.populations.learner import SETTINGS, Folds, Setting, base_rates, coded, learned, log_loss
from situated.populations.traces import Traces

BASELINES = ("controller-only", "aggregate", "full-trace")
CONTROLS = ("scalar-book", "profile-book")
PREDICTORS = (*BASELINES, "learned", *CONTROLS, "shuffled")
PRICES = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_PROBE_COUNTS, _CODEBOOKS = (1, 2, 4, 8), (4, 16, 64)
_MARGIN_BITS = 1.0
_RESAMPLES = 4000

Tuning = dict[tuple[str, int], Setting]
"""The forest's setting for each kind of features and number of probes."""


@dataclass(frozen=True)
class Candidate:
    """One way of being a predictor. Its arrays have a row for each stack."""

    predictor: str
    probes: int
    codes: int | None
    charge: Floats
    chances: Floats


def split(count: int, shifted: Mask | None = None) -> Folds:
    """Of one stack a class: 3 folds to train, 1 to tune and 1 to test. Under a shift, its stacks are the test."""
    if shifted is None:
        fold = np.random.default_rng(0).permutation(count) % 5
        return Folds(fold < 3, fold == 3, fold == 4)
    fold = np.full(count, 4)
    fold[~shifted] = np.random.default_rng(0).permutation(int((~shifted).sum())) % 4
    return Folds(fold < 3, fold == 3, shifted)


def candidates(traces: Traces, outcomes: Floats, folds: Folds, tuning: Tuning) -> Iterator[Candidate]:
    """None of them reads a test stack's outcomes. A setting that `tuning` lacks is searched for, and added to it."""
    count, most = traces.succeeded.shape
    received, bits = encoded(traces, folds.train)
    features, shuffled = received.features(), outcomes.copy()
    for fold in (folds.train, folds.tune):
        shuffled[fold] = np.random.default_rng(1).permutation(outcomes[fold])

    def chances_from(kind: str, probes: int, inputs: Floats, labels: Floats = outcomes) -> Floats:
        settings = [tuning[kind, probes]] if (kind, probes) in tuning else SETTINGS
        chances, tuning[kind, probes] = learned(inputs.reshape(count, -1), labels, folds, settings)
        return chances

    yield Candidate("controller-only", 0, None, np.zeros(count), np.tile(base_rates(outcomes, folds), (count, 1)))
    for probes in sorted({min(count, most) for count in _PROBE_COUNTS}):
        profile = traces.succeeded[:, :probes]
        score: Ints = profile.sum(axis=1)
        charge = index_lengths(score[folds.train], probes + 1)[score]
        yield Candidate("aggregate", probes, None, charge, chances_from("aggregate", probes, score.astype(np.float64)))
        full = chances_from("trace", probes, features[:, :probes])
        yield Candidate("full-trace", probes, None, bits[:, :probes].sum(axis=1), full)
        sources = {
            "learned": (full, outcomes),
            "scalar-book": (full.mean(axis=1, keepdims=True), outcomes),
            "profile-book": (chances_from("profile", probes, profile.astype(np.float64)), outcomes),
            "shuffled": (chances_from("trace", probes, features[:, :probes], shuffled), shuffled),
        }
        for name, (chances, labels) in sources.items():
            for size in _CODEBOOKS:
                yield Candidate(name, probes, size, *coded(chances, labels, folds, size))


class _Judge:
    def __init__(self, found: Sequence[Candidate], outcomes: Floats, folds: Folds) -> None:
        self._found, self._folds = found, folds
        self._losses = {id(result): log_loss(result.chances, outcomes) for result in found}
        count = int(folds.test.sum())
        self._resamples = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES) / count

    def best(self, predictor: str, price: float = 1.0, probes: int | None = None) -> Candidate:
        own = [
            result
            for result in self._found
            if result.predictor == predictor and (probes is None or result.probes in (0, probes))
        ]
        return min(own, key=lambda each: float((price * each.charge + self._losses[id(each)])[self._folds.tune].mean()))

    def net(self, candidate: Candidate, price: float = 1.0) -> Floats:
        net: Floats = (price * candidate.charge + self._losses[id(candidate)])[self._folds.test]
        return net

    def estimate(self, values: Floats) -> dict[str, Any]:
        return {"mean": float(values.mean()), "interval": np.percentile(self._resamples @ values, [2.5, 97.5]).tolist()}

    def row(self, candidate: Candidate) -> dict[str, Any]:
        measures = {
            "charge": candidate.charge[self._folds.test],
            "loss": self.net(candidate, 0),
            "net": self.net(candidate),
        }
        described = {"predictor": candidate.predictor, "probes": candidate.probes, "codes": candidate.codes}
        return described | {name: self.estimate(values) for name, values in measures.items()}

    def lead(self, winner: str, rival: str, price: float = 1.0) -> dict[str, Any]:
        """The rival is tuned for the very contest that it is in."""
        found = self.estimate(self.net(self.best(rival, price), price) - self.net(self.best(winner), price))
        return {
            "winner": winner,
            "rival": rival,
            "on": "net" if price else "loss",
            **found,
            "beats": found["interval"][0] > _MARGIN_BITS,
        }


def experiment(traces: Traces, outcomes: Floats, folds: Folds, tuning: Tuning) -> dict[str, Any]:
    found = list(candidates(traces, outcomes, folds, tuning))
    judge = _Judge(found, outcomes, folds)
    leads = [judge.lead("learned", rival) for rival in (*BASELINES, *CONTROLS)]
    on_loss, by_chance = judge.lead("learned", "full-trace", 0), judge.lead("shuffled", "controller-only")
    beats, is_void = [lead["beats"] for lead in leads], by_chance["beats"]
    verdicts = {"H1": all(beats[: len(BASELINES)]), "H2": all(beats), "H3": on_loss["beats"]}
    return {
        "folds": {name: int(mask.sum()) for name, mask in folds._asdict().items()},
        "verdicts": {name: holds and not is_void for name, holds in verdicts.items()},
        "void": is_void,
        "predictors": [judge.row(judge.best(name)) for name in PREDICTORS],
        "fullest_trace": judge.row(judge.best("full-trace", 0)),
        "leads": [*leads, on_loss, by_chance],
        "by_probes": [
            {
                "probes": probes,
                "net": {name: float(judge.net(judge.best(name, probes=probes)).mean()) for name in PREDICTORS},
            }
            for probes in sorted({result.probes for result in found} - {0})
        ],
        "by_price": [
            {
                "price": price,
                "net": {name: float(judge.net(judge.best(name, price), price).mean()) for name in PREDICTORS},
            }
            for price in PRICES
        ],
    }

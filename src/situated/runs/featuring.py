"""Which episodes of a growing run are worth keeping the steps of, and which of their partners it has yet to run.

A featured arm is one that an experiment wants its viewer to show. A partner is the same episode on the reference.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from situated.analysis.failures import worst_of_each_arm
from situated.engine.plan.plan import Plan
from situated.engine.plan.repeatability import select_rerunnable
from situated.engine.tables import step_bytes
from situated.evidence.format import SCALAR_FACTS
from situated.evidence.reader import Evidence
from situated.runs.sample import SAMPLE_BYTES
from situated.scoring.outcomes import score

_MOST_FEATURED = 40
"""The most arms whose steps are kept, beside the reference. Each costs up to three episodes."""


class Featured(NamedTuple):
    """What a growing run's sample is to hold."""

    arms: list[str]
    """The reference, and the featured arms that there is room for."""
    partner_seeds: list[int]
    """The seeds of those arms' worst episodes, in rising order."""


def choose_featured(plan: Plan, evidence: Evidence, candidates: Sequence[str]) -> Featured:
    """Take the `candidates` in order, for as long as the steps of each one's worst episode and of its partner fit."""
    reference = evidence.arms[0]
    names = [name for name in dict.fromkeys(candidates) if name != reference and name in evidence.declared_arms]
    arms = [reference]
    if not names or plan.study.record == "episodes":
        return Featured(arms, [])

    worst = _find_worst_episodes(plan, evidence, names[:_MOST_FEATURED])
    horizon = plan.spec.horizon
    steps_left = SAMPLE_BYTES // step_bytes(plan.groups[0]) - horizon  # The reference's own worst comes first.
    partner_seeds: set[int] = set()
    for name in names:
        if name not in worst:
            continue
        seed, steps = worst[name]
        steps_left -= steps
        if seed not in partner_seeds:
            steps_left -= horizon
        if steps_left < 0 and partner_seeds:
            break
        arms.append(name)
        partner_seeds.add(seed)
    return Featured(arms, sorted(partner_seeds))


class _Worst(NamedTuple):
    seed: int
    steps: int


def _find_worst_episodes(plan: Plan, evidence: Evidence, arms: Sequence[str]) -> dict[str, _Worst]:
    """Find the worst episode of each of some arms, if it can be run again."""
    spans = [evidence.span(evidence.controllers[0], arm) for arm in arms]
    facts = pl.concat(rows.filter(pl.col("arm").is_in(arms)) for rows in evidence.stream_episodes(SCALAR_FACTS, spans))
    worst = select_rerunnable(plan, worst_of_each_arm(score(facts, plan.study.rule)))
    return {arm: _Worst(seed, steps) for arm, seed, steps in worst.select("arm", "seed", "steps").rows()}

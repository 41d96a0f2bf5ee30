"""Adding up scored episodes, block by block and task by task, into the summary's row for each arm."""

import numpy as np
import polars as pl

from situated.analysis import alarms
from situated.analysis.exposure import Exposure
from situated.analysis.rates import bound_rates
from situated.analysis.repeats import explain_repeats
from situated.analysis.stacks import find_surely_random
from situated.analysis.untried import is_untried
from situated.evidence.format import ARM_COLUMNS
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import OUTCOMES, SUCCEEDED, is_cut_short, read_rule
from situated.scoring.reasons import BLANK_HELP, UNSAID

ALARM_COUNTS = ("alarms", "explained_alarms", "nuisance_alarms", "interventions")

_SUMMED = (
    "episodes",
    *OUTCOMES,
    *ALARM_COUNTS,
    "fast_arrivals",
    "random",
    "return",
    "returns",
    "diverged",
    "blown_up",
    "retried",
    "cut_short",
    "broken_off",
    "untried",
    *alarms.TERMS,
)
_TRACE = ("physical_digest", "token_digest", "earned", "succeeded")
"""Two episodes have the same trace if they agree in these."""
_SIGNED = ("task", "seed", "outcome", "end", "physical_digest", "token_digest", "return", "alarms", "interventions")
"""Two arms have the same `signature` if all their episodes agree in these."""
_TOTALS = (pl.col(_SUMMED).sum(), pl.col("signature").bitwise_xor(), pl.col("shortest_cut").min())
"""How episodes add up, and so how their totals do."""


class Totals:
    """The running totals of each controller, arm and task."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._exposure = Exposure(evidence)
        self._flags = {
            "untried": is_untried(evidence),
            "broken_off": _is_broken_off(evidence),
            "fast_arrivals": SUCCEEDED & read_rule(evidence).is_moving_fast(),
            "cut_short": pl.col("truncated_early").is_not_null(),
        }
        self._blocks: list[pl.DataFrame] = []

    def add(self, episodes: pl.DataFrame) -> None:
        """Take in a block of scored episodes, which have their twins' outcomes."""
        flagged = episodes.with_columns(**self._flags, exposed_steps=self._exposure.count_steps(episodes))
        self._blocks.append(_total_by_task(flagged))

    def by_arm(self, task: int | None) -> pl.DataFrame:
        """Give a row for each controller and arm in the order of results, over one task or over all."""
        evidence = self._evidence
        by_task = pl.concat(self._blocks)
        planned = evidence.sizes
        if task is not None:
            by_task = by_task.filter(task=task)
            planned = [size // evidence.tasks for size in evidence.sizes]

        totals = _total_by_arm(by_task)
        arms = _list_arms(evidence, planned).join(totals, on=ARM_COLUMNS, how="left", maintain_order="left")
        arms = _add_rates(arms.with_columns(pl.col(_SUMMED).fill_null(0)))
        arms = _add_basis(arms, totals, evidence)

        of_one_task = task is not None
        successes = arms["autonomous"] + arms["assisted"]
        return alarms.add_alarm_account(arms, evidence).with_columns(
            interval=bound_rates(arms, successes, "succeeded", evidence, of_one_task=of_one_task),
            autonomous_interval=bound_rates(arms, arms["autonomous"], "autonomous", evidence, of_one_task=of_one_task),
        )


def _is_broken_off(evidence: Evidence) -> pl.Expr:
    """Say whether an episode's return is only a part of what it would have earned."""
    is_broken = (pl.col("outcome") == "error") | pl.col("end").is_in(["aborted", "diverged"])
    if not evidence.log:
        return is_broken | is_cut_short(read_rule(evidence))
    # Whether it had help says nothing about what it earned. Any other doubt about a logged episode may be a gap.
    may_have_gaps = ~pl.col("undecided").is_in([UNSAID, BLANK_HELP])
    return is_broken | ((pl.col("outcome") == "unscored") & may_have_gaps.fill_null(False))


def _total_by_task(episodes: pl.DataFrame) -> pl.DataFrame:
    """Add up one block's episodes for each controller, arm and task, with the range of each part of their trace."""
    outcome_flags = {outcome: pl.col("outcome") == outcome for outcome in OUTCOMES}
    terms = episodes.with_columns(
        **outcome_flags,
        **alarms.TERMS,
        episodes=True,
        diverged=pl.col("end") == "diverged",
        blown_up=pl.col("blow_up").is_not_null() & (pl.col("outcome") == "unscored"),
        retried=pl.col("retries") > 0,
        succeeded=SUCCEEDED,
        earned="return",
        shortest_cut=pl.when("cut_short").then("steps"),
        returns=pl.col("return").is_not_null(),
    )
    terms = terms.with_columns(pl.col(pl.Boolean).cast(pl.Int64), signature=pl.struct(_SIGNED).hash())
    return terms.group_by(*ARM_COLUMNS, "task", maintain_order=True).agg(
        *_TOTALS,
        pl.col(_TRACE).min().name.suffix("_min"),
        pl.col(_TRACE).max().name.suffix("_max"),
    )


def _total_by_arm(by_task: pl.DataFrame) -> pl.DataFrame:
    """Add up the blocks and the tasks of each arm, and say whether the trace `varies` within any task."""
    varies = pl.any_horizontal(pl.col(f"{name}_min").min().ne_missing(pl.col(f"{name}_max").max()) for name in _TRACE)
    whole_tasks = by_task.group_by(*ARM_COLUMNS, "task", maintain_order=True).agg(*_TOTALS, varies=varies)
    return whole_tasks.group_by(ARM_COLUMNS).agg(*_TOTALS, pl.col("varies").any())


def _list_arms(evidence: Evidence, planned: list[int]) -> pl.DataFrame:
    """List every controller and arm with its `planned` episodes, whether or not any has run."""
    return pl.DataFrame(
        {
            "controller": np.repeat(evidence.controllers, len(evidence.arms)).tolist(),
            "arm": evidence.arms * len(evidence.controllers),
            "planned": planned,
        }
    )


def _add_rates(arms: pl.DataFrame) -> pl.DataFrame:
    episodes = pl.col("episodes")
    has_whole_returns = (episodes > 0) & (pl.col("returns") == episodes) & (pl.col("broken_off") == 0)
    return arms.with_columns(
        success_rate=pl.when(episodes > 0).then((pl.col("autonomous") + pl.col("assisted")) / episodes),
        autonomous_rate=pl.when(episodes > 0).then(pl.col("autonomous") / episodes),
        mean_return=pl.when(has_whole_returns).then(pl.col("return") / pl.col("returns")),
    )


def _add_basis(arms: pl.DataFrame, totals: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """Add the columns `basis` and `why_repeated`."""
    episodes = pl.col("episodes")
    has_one_trace = ~pl.col("varies")
    by_traces = (
        pl.when((episodes < pl.col("planned")) | (episodes == 0))
        .then(pl.lit("partial"))
        .when(has_one_trace & (pl.col("random") == 0))
        .then(pl.lit("exact"))
        .when(has_one_trace & _may_ignore_seeds(totals, evidence))
        .then(pl.lit("repeated"))
        .when(_has_picked_seeds(evidence))
        .then(pl.lit("picked"))
        .otherwise(pl.lit("sampled"))
    )
    arms = arms.with_columns(basis=by_traces)
    arms = arms.with_columns(why_repeated=explain_repeats(evidence, arms))
    basis = pl.when(pl.col("why_repeated").is_null()).then("basis").otherwise(pl.lit("repeated"))
    return arms.with_columns(basis=basis)


def _has_picked_seeds(evidence: Evidence) -> pl.Expr:
    if not evidence.is_grown:
        return pl.lit(False)
    return pl.col("arm").is_in([arm for arm in evidence.arms if not evidence.has_first_seeds(arm)])


def _may_ignore_seeds(totals: pl.DataFrame, evidence: Evidence) -> pl.Expr:
    """Say whether only the world's use of its seed is known to be random on an arm.

    On other arms, equal traces are chance.
    """
    world = evidence.world
    if len(evidence.seeds) < 2 or not world.seeded or world.deterministic:
        return pl.lit(False)
    with_one_trace = totals.filter(~pl.col("varies")).group_by("controller").agg("arm")
    draws_otherwise = []
    for controller, arms in with_one_trace.rows():
        random_arms = find_surely_random(evidence, controller, arms)
        draws_otherwise.append((pl.col("controller") == controller) & pl.col("arm").is_in(random_arms))
    with_one_seed = [arm for arm in evidence.arms if evidence.count_seeds(arm) < 2] if evidence.is_grown else []
    return ~pl.any_horizontal(pl.col("arm").is_in(with_one_seed), *draws_otherwise)

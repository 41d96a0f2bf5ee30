"""One pass over the evidence, in bounded memory: what happened on each arm."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from situated.analysis import alarms
from situated.analysis.exposure import Exposure
from situated.analysis.failures import worst_of_each_arm
from situated.analysis.metrics import spreads, values_of_metrics
from situated.analysis.rates import intervals
from situated.analysis.realised import realised, tallied
from situated.analysis.repeats import why_repeated
from situated.analysis.stacks import surely_random
from situated.analysis.untried import is_untried
from situated.evidence.format import ARM, KEY
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import OUTCOMES, SUCCEEDED, is_cut_short, rule_of, score, with_twin_outcome
from situated.scoring.rescoring import BLANK_HELP, UNSAID

COUNTS = ("alarms", "explained_alarms", "nuisance_alarms", "interventions")
ARM_COLUMNS = (
    *ARM, "episodes", *OUTCOMES, "success_rate", "interval", "autonomous_rate", "autonomous_interval",
    "basis", "mean_return", "untried", "blown_up", *COUNTS, *alarms.COLUMNS,
)  # fmt: skip

_SUMMED = (
    "episodes",
    *OUTCOMES,
    *COUNTS,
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
_WHERE = (*KEY, "episode")
_DISPUTED = ~(
    pl.when(pl.col("claimed") == "success")
    .then(SUCCEEDED)
    .when(pl.col("claimed") == "failure")
    .then(pl.col("outcome").is_in(["failure", "aborted", "error"]))
    .otherwise(pl.col("claimed") == pl.col("outcome"))
)
_RECORDED = ("task", "seed", "outcome", "end", "physical_digest", "token_digest", "return", "alarms", "interventions")
_SHORTEST = pl.col("shortest_cut").min()
_SIGNATURE = pl.col("signature").bitwise_xor()
"""Equal for two arms whose episodes agree in all that is `_RECORDED`."""


@dataclass(frozen=True)
class Summary:
    arms: pl.DataFrame
    """One row for each controller and arm, in the order of results.

    `cut_short` counts the episodes that the world truncated early, and `shortest_cut` is their fewest steps.
    `untried` counts those that ran their course before a fault began, and `broken_off` those whose return is a part.
    `why_repeated` says why an arm's basis is `repeated`, unless that is one trace on every seed.
    If the study has metrics, `metrics` holds the spread of each.
    """
    reasons: pl.DataFrame
    """Each distinct reason for an error, with its count and one episode that had it."""
    info_keys: list[str]
    """The keys that the world's info gave in episodes that could not be scored."""
    unknown_metrics: list[str]
    """Those that the records leave unknown in some episode."""
    worst: pl.DataFrame
    """The worst episode of each controller and arm."""
    firsts: pl.DataFrame
    """And the first of each."""
    realised: dict[tuple[str, str], dict[str, Any]]
    undecided: pl.DataFrame
    """As `reasons`, for the episodes whose records are known not to decide."""
    disputed: pl.DataFrame
    """The episodes whose claimed outcome the records do not support."""
    tasks: list[pl.DataFrame]
    """As `arms`, for each task. It is empty unless the tasks have names or a requirement is about one."""

    @cached_property
    def rows(self) -> dict[tuple[str, str], dict[str, Any]]:
        """The rows of `arms`, by controller and arm."""
        return _rows(self.arms)

    @cached_property
    def task_rows(self) -> list[dict[tuple[str, str], dict[str, Any]]]:
        return list(map(_rows, self.tasks))


def _rows(arms: pl.DataFrame) -> dict[tuple[str, str], dict[str, Any]]:
    return {(row["controller"], row["arm"]): row for row in arms.iter_rows(named=True)}


def summarise(evidence: Evidence) -> Summary:
    rule = rule_of(evidence)
    fast = SUCCEEDED & rule.moving_fast()
    tasks, reasons, worst, firsts, tallies, undecided, disputed = [], [], [], [], [], [], []
    info_keys: set[str] = set()
    values: list[pl.DataFrame] = []
    unknown: set[str] = set()
    exposure, is_cut = Exposure(evidence), pl.col("truncated_early").is_not_null()
    flags = {"untried": is_untried(evidence), "broken_off": _is_broken_off(evidence)}
    for facts in evidence.scan():
        episodes = with_twin_outcome(score(facts, rule), rule).with_columns(**flags)
        tasks.append(
            _by_task(episodes.with_columns(fast_arrivals=fast, cut_short=is_cut, exposed_steps=exposure(episodes)))
        )
        errors = episodes.filter(outcome="error").select("reason", *_WHERE, count=pl.lit(1, pl.Int64))
        reasons.append(_by_reason(errors))
        doubtful = episodes.filter(pl.col("undecided").is_not_null(), outcome="unscored")
        undecided.append(_by_reason(doubtful.select(*_WHERE, reason="undecided", count=pl.lit(1, pl.Int64))))
        disputed.append(episodes.filter(_DISPUTED).select(*_WHERE, "claimed", "outcome"))
        worst.append(worst_of_each_arm(episodes))
        firsts.append(episodes.filter(task=0, seed=evidence.seeds[0]))
        tallies.append(tallied(episodes))
        values += [values_of_metrics(episodes, evidence, rule)] if rule.named_metrics else []
        open_ones = episodes.filter(outcome="unscored")
        if open_ones.height:
            unknown.update(
                name for name in rule.named_metrics if open_ones.select(rule.value_of(name).is_nan().any()).item()
            )
        given = open_ones.filter(pl.col("info_keys").list.len() > 0)["info_keys"]
        info_keys.update(key for keys in given.to_list() for key in keys)
    by_task, names = pl.concat(tasks), list(rule.named_metrics)

    def arms(task: int | None) -> pl.DataFrame:
        chosen = pl.lit(True) if task is None else pl.col("task") == task
        sizes = evidence.sizes if task is None else [size // evidence.tasks for size in evidence.sizes]
        rows = _by_arm(by_task.filter(chosen), evidence, sizes, of_one_task=task is not None)
        if not names:
            return rows
        own = pl.concat(block.filter(chosen) for block in values)
        return rows.with_columns(metrics=spreads(own, rows, names, evidence, of_one_task=task is not None))

    tells_tasks = evidence.study.tasks or any("task" in requirement for requirement in evidence.study.require)
    return Summary(
        arms(None),
        _by_reason(pl.concat(reasons)).sort("count", descending=True, maintain_order=True),
        sorted(info_keys),
        [name for name in names if name in unknown],
        worst_of_each_arm(pl.concat(worst)).sort(evidence.position()),
        pl.concat(firsts),
        realised(evidence, tallies),
        _by_reason(pl.concat(undecided)),
        pl.concat(disputed).sort(evidence.position()),
        [arms(task) for task in range(evidence.tasks if tells_tasks else 0)],
    )


def _is_broken_off(evidence: Evidence) -> pl.Expr:
    is_broken = (pl.col("outcome") == "error") | pl.col("end").is_in(["aborted", "diverged"])
    if not evidence.log:
        return is_broken | is_cut_short(rule_of(evidence))
    # Whether it had help says nothing about what it earned. Any other doubt about a logged episode may be a gap.
    may_have_gaps = ~pl.col("undecided").is_in([UNSAID, BLANK_HELP])
    return is_broken | ((pl.col("outcome") == "unscored") & may_have_gaps.fill_null(False))


def _by_reason(errors: pl.DataFrame) -> pl.DataFrame:
    return errors.group_by("reason", maintain_order=True).agg(pl.exclude("count").first(), pl.col("count").sum())


def _by_task(episodes: pl.DataFrame) -> pl.DataFrame:
    flags = {outcome: pl.col("outcome") == outcome for outcome in OUTCOMES}
    return (
        episodes.with_columns(
            **flags,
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
        .with_columns(pl.col(pl.Boolean).cast(pl.Int64), signature=pl.struct(_RECORDED).hash())
        .group_by(*ARM, "task", maintain_order=True)
        .agg(
            pl.col(_SUMMED).sum(),
            _SIGNATURE,
            _SHORTEST,
            pl.col(_TRACE).min().name.suffix("_min"),
            pl.col(_TRACE).max().name.suffix("_max"),
        )
    )


def _by_arm(tasks: pl.DataFrame, evidence: Evidence, sizes: list[int], *, of_one_task: bool) -> pl.DataFrame:
    varies = pl.any_horizontal(pl.col(f"{name}_min").min().ne_missing(pl.col(f"{name}_max").max()) for name in _TRACE)
    totals = (
        tasks.group_by(*ARM, "task", maintain_order=True)
        .agg(pl.col(_SUMMED).sum(), _SIGNATURE, _SHORTEST, varies=varies)
        .group_by(ARM)
        .agg(pl.col(_SUMMED).sum(), _SIGNATURE, _SHORTEST, pl.col("varies").any())
    )
    planned = pl.DataFrame(
        {
            "controller": np.repeat(evidence.controllers, len(evidence.arms)).tolist(),
            "arm": evidence.arms * len(evidence.controllers),
            "planned": sizes,
        }
    )
    episodes, same = pl.col("episodes"), ~pl.col("varies")
    has_whole_returns = (episodes > 0) & (pl.col("returns") == episodes) & (pl.col("broken_off") == 0)
    arms = (
        planned.join(totals, on=ARM, how="left", maintain_order="left")
        .with_columns(pl.col(_SUMMED).fill_null(0))
        .with_columns(
            success_rate=pl.when(episodes > 0).then((pl.col("autonomous") + pl.col("assisted")) / episodes),
            autonomous_rate=pl.when(episodes > 0).then(pl.col("autonomous") / episodes),
            mean_return=pl.when(has_whole_returns).then(pl.col("return") / pl.col("returns")),
            basis=pl.when((episodes < pl.col("planned")) | (episodes == 0))
            .then(pl.lit("partial"))
            .when(same & (pl.col("random") == 0))
            .then(pl.lit("exact"))
            .when(same & _may_ignore_seeds(totals, evidence))
            .then(pl.lit("repeated"))
            .otherwise(pl.lit("sampled")),
        )
    )
    arms = arms.with_columns(why_repeated=why_repeated(evidence, arms))
    arms = arms.with_columns(
        basis=pl.when(pl.col("why_repeated").is_null()).then("basis").otherwise(pl.lit("repeated"))
    )
    succeeded = arms["autonomous"] + arms["assisted"]
    return alarms.accounted(arms, evidence).with_columns(
        interval=intervals(arms, succeeded, "succeeded", evidence, of_one_task=of_one_task),
        autonomous_interval=intervals(arms, arms["autonomous"], "autonomous", evidence, of_one_task=of_one_task),
    )


def _may_ignore_seeds(totals: pl.DataFrame, evidence: Evidence) -> pl.Expr:
    """The arms on which only the world's use of its seed is known to be random. Elsewhere equal traces are chance."""
    world = evidence.world
    if len(evidence.seeds) < 2 or not world.seeded or world.deterministic:
        return pl.lit(False)
    alike = totals.filter(~pl.col("varies")).group_by("controller").agg("arm")
    drawing = (
        (pl.col("controller") == controller) & pl.col("arm").is_in(surely_random(evidence, controller, arms))
        for controller, arms in alike.rows()
    )
    return ~pl.any_horizontal(False, *drawing)


def count_undecided(row: Mapping[str, Any]) -> int:
    """The episodes that point to a fault in the study or its code. A blow-up only leaves a verdict open."""
    return int(row["error"] + row["unscored"] - row["blown_up"])


def count_successes(row: Mapping[str, Any], *, assisted: bool) -> int:
    return int(row["autonomous"] + assisted * row["assisted"])

"""The answer to `run` and `show`, as the data that becomes JSON, text or frames."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import polars as pl

from situated.analysis.alarms import TWINS
from situated.analysis.conditions import conditions
from situated.analysis.episodes import task_name
from situated.analysis.failures import failure_reports
from situated.analysis.metrics import metric_columns
from situated.analysis.paths import path_columns
from situated.analysis.ranking import rankings
from situated.analysis.summary import ARM_COLUMNS, COUNTS, Summary
from situated.analysis.sweeps import sweeps
from situated.analysis.verdicts import requirements_of
from situated.core.component import is_number
from situated.core.paths import shown
from situated.evidence.format import KEY, SCALAR_FACTS
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import TRUNCATED, is_cut_short, rule_of, score, with_twin_outcome

EPISODE_COLUMNS = (
    *KEY, "outcome", "end", "steps", "return", "final_error", *COUNTS, "last_observed", "last_command", "reason",
    "helped_steps", "peak_score", "first_alarm", "undecided", "retries", "first_reason",
)  # fmt: skip

_OF_A_TASK = ARM_COLUMNS[ARM_COLUMNS.index("episodes") : ARM_COLUMNS.index("mean_return") + 1]
_MOST_FAILURES = 50


def _public(evidence: Evidence, summary: Summary) -> pl.DataFrame:
    return summary.arms.select(*ARM_COLUMNS, *(TWINS if evidence.study.twins else ()))


def _in_detail(evidence: Evidence, summary: Summary, arm: tuple[str, str]) -> dict[str, Any]:
    """Its `metrics` and its named `tasks`, if the study has any."""
    more = ("metrics",) if evidence.study.metrics else ()
    tasks = {
        name: {"task": task} | {key: summary.task_rows[task][arm][key] for key in (*_OF_A_TASK, *more)}
        for task, name in enumerate(evidence.study.tasks)
    }
    return {key: summary.rows[arm][key] for key in more} | ({"tasks": tasks} if tasks else {})


def arm_rows(evidence: Evidence, summary: Summary) -> list[dict[str, Any]]:
    changes = {arm["name"]: arm["changes"] for arm in evidence.manifest.arms}
    return [
        {"controller": row["controller"], "arm": row["arm"], "changes": changes[row["arm"]]}
        | row
        | {"realised": summary.realised.get((row["controller"], row["arm"]), {})}
        | _in_detail(evidence, summary, (row["controller"], row["arm"]))
        for row in _public(evidence, summary).to_dicts()
    ]


def overview(evidence: Evidence, summary: Summary, warnings: list[str], controller: str | None) -> dict[str, Any]:
    """`failures` holds the worst episode of each of the first arms that have a failed one."""
    chosen = pl.lit(True) if controller is None else pl.col("controller") == evidence.controller(controller)
    arms = [arm for arm in arm_rows(evidence, summary) if controller in (None, arm["controller"])]
    return {
        "name": evidence.study.name,
        "folder": shown(evidence.folder),
        "complete": evidence.is_complete,
        "dt": evidence.world.dt,
        "arms": arms,
        "sweeps": list(_sweeps(evidence, arms)),
        "failures": failure_reports(summary.worst.filter(chosen), evidence).head(_MOST_FAILURES).to_dicts(),
        "requirements": [
            found for found in requirements_of(evidence, summary) if controller in (None, found["controller"])
        ],
        **rankings(evidence, summary),
        "imported": evidence.log is not None,
        "disputed_claims": summary.disputed.filter(chosen).to_dicts(),
        "warnings": warnings,
        **conditions(evidence),
    }


def _sweeps(evidence: Evidence, arms: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """For each swept number, the values at which all, some and none of the episodes were autonomous successes."""
    named, lines = {(arm["controller"], arm["arm"]): arm for arm in arms}, list(sweeps(evidence, implied=False))
    for controller, line in product(dict.fromkeys(arm["controller"] for arm in arms), lines):
        along = [named[controller, name] for name in line.arms]
        is_open = any(arm["basis"] == "partial" or arm["unscored"] + arm["error"] for arm in along)
        if all(map(is_number, line.values)) and not is_open:
            shares: dict[str, list[Any]] = {"all": [], "some": [], "none": []}
            for value, arm in zip(line.values, along, strict=True):
                shares[{1: "all", 0: "none"}.get(arm["autonomous_rate"], "some")].append(value)
            yield {"controller": controller, "path": line.path, **shares}


def arm_table(evidence: Evidence, summary: Summary) -> pl.DataFrame:
    means = {
        f"metrics.{name}": summary.arms["metrics"].struct.field(name).struct.field("mean")
        for name in evidence.study.metrics
    }
    arms = _public(evidence, summary).with_columns(**means)
    return arms.join(path_columns(evidence), on="arm", how="left", maintain_order="left")


def scored_pages(evidence: Evidence, span: range | None = None, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
    rule = rule_of(evidence)
    return (score(page, rule) for page in evidence.pages("episodes", span, columns))


def episode_pages(evidence: Evidence, span: range | None = None) -> Iterator[pl.DataFrame]:
    """The episode rows that users get, with a column for each changed path."""
    paths, rule = path_columns(evidence), rule_of(evidence)
    for page in scored_pages(evidence, span):
        more = (["twin_outcome"] if evidence.study.twins else []) + (["episode", "claimed"] if evidence.log else [])
        yield (
            with_twin_outcome(page, rule)
            .select(*EPISODE_COLUMNS, *more, **task_name(evidence), **metric_columns(rule))
            .join(paths, on="arm", how="left", maintain_order="left")
        )


def step_pages(evidence: Evidence, span: range) -> Iterator[pl.DataFrame]:
    """The stored steps. An episode's last one says how it ended, so that they can be scored again as a log."""
    lacks_some = not evidence.manifest.all_steps or any(
        (block["steps"] == 0).any() for block in evidence.scan(["steps"])
    )
    for page in evidence.pages("steps", span):
        positions = page.select(evidence.position()).to_series()
        own = range(positions[0], positions[-1] + 1) if page.height else range(0)
        ends = pl.concat(scored_pages(evidence, own, SCALAR_FACTS))
        cut_short = pl.when(is_cut_short(rule_of(evidence))).then(pl.lit(TRUNCATED))
        ends = ends.with_columns(pl.col("undecided").fill_null(cut_short))  # its steps would pass for a whole episode
        end = pl.when(pl.col("reason").is_not_null()).then(pl.lit("error")).otherwise("end")
        last = ends.select(*KEY, "undecided", step=pl.col("steps") - 1, end=end)
        page = page.join(last, on=[*KEY, "step"], how="left", maintain_order="left")
        yield page.with_columns(sampled=lacks_some, **task_name(evidence))


def failure_listing(evidence: Evidence, controller: str | None, arm: str | None, most: int | None) -> dict[str, Any]:
    """The first `most` failure reports, and the count of all."""
    span = evidence.span(None if controller is None else evidence.controller(controller))
    chosen = pl.lit(True) if arm is None else pl.col("arm") == evidence.arm(arm)
    failures: list[dict[str, Any]] = []
    count = 0
    for page in scored_pages(evidence, span):
        reports = failure_reports(page.filter(chosen), evidence)
        failures += reports.slice(0, None if most is None else most - len(failures)).to_dicts()
        count += reports.height
    return {"count": count, "failures": failures, **conditions(evidence, "none: these are single episodes")}

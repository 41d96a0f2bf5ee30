"""A log's rows as the steps and facts of ordinary evidence.

Rows come a bucket at a time, which is as many whole episodes as fit in memory. `row` is the number of a row's episode.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.evidence.derived import derive_facts, overlay_facts
from situated.evidence.format import FACTS, KEY_COLUMNS, LOG_STEP_COLUMNS, SIGNALS, STEPS, TIME, fill_columns
from situated.logs.cells import NO, YES
from situated.logs.contradictions import refuse_contradictions
from situated.logs.layout import Layout
from situated.logs.roles import ENDING_ROLES
from situated.logs.steps import make_steps
from situated.scoring.outcomes import OUTCOMES
from situated.scoring.reasons import BLANK_HELP, GAP, UNSAID

BLANK_FLAG = "a flag that decides it is blank. If blank means no, declare log.blank_is_no = true"

_CLAIM_OF_WORD = {
    **dict.fromkeys([*YES, "success", "successful", "succeeded", "pass", "passed", "ok"], "success"),
    **dict.fromkeys([*NO, "failure", "fail", "failed"], "failure"),
    **{outcome: outcome for outcome in OUTCOMES if outcome != "failure"},
}
_WORDS_FOR_NO_CLAIM = ["-", "n/a", "na", "null", "none", "nan"]
_ZERO_WITHOUT_STEPS = (
    "steps",
    "alarms",
    "explained_alarms",
    "nuisance_alarms",
    "retries",
    "physical_digest",
    "token_digest",
)
_DETECTION_FACTS = ("disturbances", "caught", "detection_steps")


class Converted(NamedTuple):
    """One bucket of a log, in the form of evidence."""

    facts: pl.DataFrame
    """A row for each episode, with the facts that no rule decides."""
    steps: pl.DataFrame
    """A row for each step, with its episode's index in `facts` as `row`."""
    is_termination_open: pl.Series
    """For each episode, whether blanks leave open if it was terminated."""


def _flag_default(*, is_declared_down: bool) -> pl.Expr:
    """Stand in for a flag that the log lacks, which is unknown unless the study declares it to be false."""
    value = False if is_declared_down else None
    return pl.lit(value, pl.Boolean)


def _with_all_columns(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Add every column that a step is made from, where the log lacks it."""
    defaults = {
        **dict.fromkeys(("alarm", "aborted", "terminated", "began"), pl.lit(False)),
        "disturbed": _flag_default(is_declared_down=layout.undisturbed),
        "intervened": _flag_default(is_declared_down=layout.unattended),
        **dict.fromkeys(SIGNALS, pl.lit([], pl.List(pl.Float64))),
        **dict.fromkeys(ENDING_ROLES, pl.lit(None, pl.String)),
        **dict.fromkeys(("reward", "error"), pl.lit(None, pl.Float64)),
        "info": pl.lit(None, pl.Boolean),
        "stepped": pl.lit(True),
    }
    if layout.fixed_target:
        defaults["target"] = pl.lit(list(layout.fixed_target), pl.List(pl.Float64))
    return rows.with_columns(**{name: value for name, value in defaults.items() if name not in rows.columns})


def _normalise_values(rows: pl.DataFrame) -> pl.DataFrame:
    """Make errors positive, and put ends and claims in the words of evidence."""
    word = pl.col("claimed").str.to_lowercase()
    claim = word.replace(_WORDS_FOR_NO_CLAIM, [None] * len(_WORDS_FOR_NO_CLAIM)).replace(_CLAIM_OF_WORD)
    return rows.with_columns(pl.col("error").abs(), pl.col("end").str.to_lowercase(), claimed=claim)


def _latest_state(layout: Layout) -> pl.Expr:
    """Select the latest state that each row shows."""
    if layout.next_state:
        return pl.col("next_state")
    return pl.col("state")


def _drop_rows_after_the_end(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Drop the rows that a rig went on logging after the world had ended the episode, and add `unbounded`."""
    rows = rows.with_columns(unbounded=_latest_state(layout).list.eval(pl.element().is_infinite()).list.any())
    if not rows.select((pl.col("unbounded") | pl.col("terminated")).any()).item():
        return rows

    place = pl.int_range(pl.len())
    first_terminated = place.filter(pl.col("terminated")).min()
    first_unbounded = place.filter(pl.col("unbounded")).min()
    # A flag that is set from the first row is about the whole episode, and one more row may hold the last state.
    closing_rows = 1 if layout.next_state else 2
    is_midway = first_terminated.is_between(1, pl.len() - (closing_rows + 1))
    last_place = pl.min_horizontal(pl.when(is_midway).then(first_terminated), first_unbounded, pl.len())

    # What the dropped rows say of the whole episode still counts.
    rows = rows.with_columns(
        pl.col(ENDING_ROLES).drop_nulls().first().over("row"),
        pl.col("aborted").any(ignore_nulls=False).over("row"),
    )
    return rows.filter((place <= last_place).over("row"))


def _summarise_rows(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Give what each episode's rows say of it as a whole. A flag is null where blanks leave it open."""
    return rows.group_by("row", maintain_order=True).agg(
        pl.col(ENDING_ROLES).drop_nulls().first(),
        pl.col("unbounded").last(),
        pl.col("intervened", "aborted", "terminated").any(ignore_nulls=False),
        # These columns are selected by patterns, since some logs lack them.
        has_gap=pl.any_horizontal(pl.col("^(gap|open_end)$").any(), pl.col("^stale$").is_not_null().any()),
        has_no_step=(pl.len() == 1) & (not layout.next_state),
        final_state=_latest_state(layout).last(),
        target=pl.col("target").last(),
        final_error=pl.col("error").last().replace(float("inf"), None),
        info_end=pl.col("info").last(),
        info_any=pl.col("info").any(ignore_nulls=False),
    )


def _decide_end() -> pl.Expr:
    """Say how each summarised episode ended. It is "logged" where the rows merely stop."""
    return (
        pl.when(pl.col("aborted"))
        .then(pl.lit("aborted"))
        .when(pl.col("end").is_not_null())
        .then("end")
        .when(pl.col("unbounded"))
        .then(pl.lit("diverged"))
        .when(pl.col("terminated"))
        .then(pl.lit("terminated"))
        .otherwise(pl.lit("logged"))
    )


def why_help_is_unknown(layout: Layout) -> str:
    """Give the reason for which an episode is unscored if the log leaves open whether anyone intervened."""
    if layout.intervened:
        return BLANK_HELP
    return UNSAID


def _explain_undecided(layout: Layout) -> pl.Expr:
    """Say why each summarised episode cannot be scored, whatever the rule, or give null."""
    lacks_end = pl.col("end").is_null() & bool(layout.end)
    return (
        pl.when(pl.col("has_gap") | lacks_end)
        .then(pl.lit(GAP))
        .when(pl.col("aborted").is_null())
        .then(pl.lit(BLANK_FLAG))
        .when(pl.col("has_no_step") & pl.col("intervened").is_null())
        .then(pl.lit(why_help_is_unknown(layout)))
        .otherwise("undecided")
    )


def _make_facts(episodes: pl.DataFrame, summaries: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Give each episode the facts that it would have without steps. The facts from its steps then replace them."""
    zeros = dict.fromkeys(_ZERO_WITHOUT_STEPS, pl.lit(0))
    if layout.alarm:
        zeros |= dict.fromkeys(_DETECTION_FACTS, pl.lit(0))
    was_helped = pl.col("intervened").fill_null(False).cast(pl.Int64)
    facts = pl.concat([episodes.select(*KEY_COLUMNS, "episode"), summaries], how="horizontal")
    facts = facts.with_columns(
        end=_decide_end(),
        reason=pl.when(pl.col("end") == "error").then(pl.lit("the log says that it ended in error")),
        undecided=_explain_undecided(layout),
        random=True,
        world_seed="seed",
        interventions=was_helped,
        helped_steps=was_helped,
        **zeros,
    )
    return fill_columns(facts, FACTS)


def _count_detections(steps: pl.DataFrame) -> pl.DataFrame:
    """Count each episode's disturbances, those that an alarm caught, and the steps that those alarms took."""
    first_disturbed = pl.col("step").filter("disturbed").min()
    first_explained = pl.col("step").filter("explained").min()
    disturbances = steps.group_by("row", "disturbance").agg(
        happened=pl.col("disturbed").any(), delay=first_explained - first_disturbed
    )
    by_episode = disturbances.filter("happened").group_by("row")
    return by_episode.agg(disturbances=pl.len(), caught=pl.col("delay").count(), detection_steps=pl.col("delay").sum())


def _count_covered_steps(steps: pl.DataFrame) -> pl.DataFrame:
    """Tally `Layout.quantities`: each episode's steps on which an alarm would be explained, and all of its steps."""
    return steps.group_by("row").agg(realised=pl.concat_list(pl.col("covered").sum(), pl.len()).first())


def _to_step_format(steps: pl.DataFrame, episodes: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Give the steps their episodes' keys, and just the columns that scoring reads or evidence stores."""
    schema: dict[str, pl.DataType] = {**STEPS, "row": pl.Int64()}
    schema |= {name: pl.Float64() for name in steps.columns if name.startswith("info.")}
    schema |= {name: dtype for name, dtype in LOG_STEP_COLUMNS.items() if name != TIME or layout.time}
    steps = steps.with_columns(episodes.select(*KEY_COLUMNS)[steps["row"]])
    return fill_columns(steps, pl.Schema(schema))


def convert_bucket(
    episodes: pl.DataFrame, rows: pl.DataFrame, layout: Layout, files: Sequence[Path], dt: float
) -> Converted:
    """Turn one bucket of a log into facts and steps.

    Args:
        episodes: The bucket's episodes, with their keys in the evidence and their names as `episode`.
        rows: Their rows in order, with their gaps.
        layout: The log's keys.
        files: The log's files, by their numbers.
        dt: The log's period in seconds, or 0 if it has none.

    Raises:
        InputError: If the rows contradict each other.
    """
    rows = _normalise_values(_with_all_columns(rows, layout))
    refuse_contradictions(episodes, rows, files, claims=_CLAIM_OF_WORD)
    rows = _drop_rows_after_the_end(rows, layout)

    summaries = _summarise_rows(rows, layout)
    facts = _make_facts(episodes, summaries, layout)
    steps = make_steps(rows, layout, dt)
    if layout.alarm:
        facts = overlay_facts(facts, _count_detections(steps))
    if layout.quantities:
        facts = overlay_facts(facts, _count_covered_steps(steps))
    steps = _to_step_format(steps, episodes, layout)
    facts = overlay_facts(facts, derive_facts(steps))
    return Converted(facts, steps, is_termination_open=summaries["terminated"].is_null())

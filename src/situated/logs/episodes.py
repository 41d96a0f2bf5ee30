"""A log's rows as the steps and facts of ordinary evidence."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from situated.core.errors import InputError, listing
from situated.core.paths import shown
from situated.evidence.derived import facts_of, overlaid
from situated.evidence.format import ENDS, FACTS, KEY, OF_A_LOG, SIGNALS, STEPS, TIME, fill_columns
from situated.logs.cells import NO, YES
from situated.logs.gaps import IS_FIRST, IS_LAST, SAME_RATE
from situated.logs.layout import Layout
from situated.scoring.outcomes import OUTCOMES
from situated.scoring.rescoring import BLANK_HELP, GAP, UNSAID

BLANK = "a flag that decides it is blank. If blank means no, declare log.blank_is_no = true"

_CLAIMS = {
    **dict.fromkeys([*YES, "success", "successful", "succeeded", "pass", "passed", "ok"], "success"),
    **dict.fromkeys([*NO, "failure", "fail", "failed"], "failure"),
    **{outcome: outcome for outcome in OUTCOMES if outcome != "failure"},
}
_FLAGS = ("alarm", "disturbed", "aborted", "terminated")
_EMPTY = pl.lit([], pl.List(pl.Float64))


def _following(name: str) -> pl.Expr:
    return pl.col(name).shift(-1)


class Converter:
    def __init__(self, layout: Layout, files: Sequence[Path], dt: float) -> None:
        self._layout, self._files, self._dt = layout, files, dt

    def _lines(self, rows: pl.DataFrame) -> str:
        places = rows.select("file", "line").rows()
        if len({file for file, _ in places}) == 1:
            return (
                f"{shown(self._files[places[0][0]])}: line{'s' if len(places) > 1 else ''} "
                f"{' and '.join(str(line) for _, line in places)}"
            )
        return " and ".join(f"{shown(self._files[file])} line {line}" for file, line in places)

    def _refuse_contradictions(self, episodes: pl.DataFrame, rows: pl.DataFrame) -> None:
        repeated = rows.select((~IS_FIRST & (pl.col("moment").diff() == 0)).arg_true()).to_series()
        if len(repeated):
            pair = rows.slice(repeated[0] - 1, 2)
            hint = (
                ' If each file counts its own episodes, add "$file" to log.episode.'
                if pair["file"].n_unique() > 1
                else ""
            )
            raise InputError(
                f"{self._lines(pair)} are both moment {pair['moment'][0]:.15g} of the episode "
                f'"{episodes["episode"][pair["row"][0]]}". '
                f"Keep one, or tell the episodes apart.{hint}"
            )
        ended_otherwise = pl.col("end").is_in(["arrived", "horizon", "logged"])
        for faulty, what in (
            (pl.col("began") & ~pl.col("intervened"), "an intervention that began, and nobody intervening"),
            (
                ended_otherwise & pl.col("terminated").any().over("row"),
                "another end for an episode that was terminated",
            ),
        ):
            if (odd := rows.filter(faulty)).height:
                raise InputError(f"{self._lines(odd.head(1))} has {what}. Mend one of the two.")
        for name, words in (("claimed", _CLAIMS), ("end", ENDS)):
            said = rows.filter(pl.col(name).is_not_null())
            if (odd := said.filter(~pl.col(name).is_in(list(words)))).height:
                choices = ("success", *OUTCOMES, "a flag") if name == "claimed" else ENDS
                raise InputError(
                    f'{self._lines(odd.head(1))} has {name} = "{odd[name][0]}". Use one of {listing(choices)}, or '
                    "leave it blank."
                )
            differing = (
                said.unique(["row", name], keep="first", maintain_order=True)
                .filter(pl.col("row").is_duplicated())
                .head(2)
            )
            if differing.height:
                raise InputError(
                    f'{self._lines(differing)} give one episode the {name} values "{differing[name][0]}" and '
                    f'"{differing[name][1]}". Keep one.'
                )

    def _completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With every column that a step is made from, whether or not the log has it."""
        layout = self._layout
        defaults = {
            **dict.fromkeys((*_FLAGS, "began"), pl.lit(False)),
            "disturbed": pl.lit(False if layout.undisturbed else None, pl.Boolean),
            "intervened": pl.lit(False if layout.unattended else None, pl.Boolean),
            **dict.fromkeys(SIGNALS, _EMPTY),
            **dict.fromkeys(("claimed", "end", "undecided"), pl.lit(None, pl.String)),
            **dict.fromkeys(("reward", "error"), pl.lit(None, pl.Float64)),
            "info": pl.lit(None, pl.Boolean),
            "stepped": pl.lit(True),
        }
        if layout.fixed_target:
            defaults["target"] = pl.lit(list(layout.fixed_target), pl.List(pl.Float64))
        rows = rows.with_columns(
            pl.col("^error$").abs(), **{name: value for name, value in defaults.items() if name not in rows.columns}
        )
        claim = pl.col("claimed").str.to_lowercase().replace(["-", "n/a", "na", "null", "none", "nan"], [None] * 6)
        return rows.with_columns(pl.col("end").str.to_lowercase(), claimed=claim.replace(_CLAIMS))

    def _up_to_the_end(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Without the rows that a rig went on logging after the world had ended the episode."""
        column, place = pl.col, pl.int_range(pl.len())
        state = column("next_state" if self._layout.next_state else "state")
        rows = rows.with_columns(unbounded=state.list.eval(pl.element().is_infinite()).list.any())
        if not rows.select((column("unbounded") | column("terminated")).any()).item():
            return rows
        # A flag that is up from the first row is about the whole episode, and one more row may hold the last state.
        flagged = place.filter(column("terminated")).min()
        is_midway = flagged.is_between(1, pl.len() - (2 if self._layout.next_state else 3))
        last = pl.min_horizontal(pl.when(is_midway).then(flagged), place.filter(column("unbounded")).min(), pl.len())
        said = column("claimed", "end", "undecided").drop_nulls().first(), column("aborted").any(ignore_nulls=False)
        return rows.with_columns(fact.over("row") for fact in said).filter((place <= last).over("row"))

    def _steps(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A step leads from one row to the next, and what the last row flags or earns counts for the last step."""
        layout = self._layout
        if "is_lost" in rows.columns:
            rows = rows.filter(pl.col("is_lost").is_null())
        rows = rows.with_columns(
            pl.col(*_FLAGS, "began").fill_null(False),
            pl.col("stepped").fill_null(True),
            may_be_disturbed=pl.col("disturbed").is_null(),
        )
        missing = pl.when("gap").then(((pl.col("stride") / pl.col("period")).round() - 1).clip(1, 1e9).fill_nan(1))
        is_stale = pl.col("stale").is_not_null() if "stale" in rows.columns else pl.lit(False)
        rows = rows.with_columns(gap=pl.coalesce(missing.shift(-1), pl.when(is_stale).then(0)).cast(pl.Int64))
        if layout.time:  # a row that is a whole step lasts as long as the one before it, if it is the last
            moment, stride = pl.col("moment"), pl.col("moment").diff().fill_null(self._dt)
            ends = moment.shift(-1).fill_null(moment + stride) - moment.first()
            rows = rows.with_columns(ends.over("row").round(9).alias(TIME))
        if not layout.next_state:
            is_final = IS_LAST.shift(-1)
            rows = rows.with_columns(
                *(
                    pl.col(name) | (is_final & _following(name))
                    for name in ("intervened", "alarm", "terminated", "explained", "began")
                    if name in rows.columns
                ),
                disturbed=pl.col("disturbed")
                | (is_final & _following("disturbed") & _following("alarm") & ~pl.col("alarm")),
                next_state=_following("state"),
                target=_following("target"),
                error=_following("error"),
                info=_following("info"),
                **{name: _following(name) for name in rows.columns if name.startswith("info.")},
                reward=pl.when(is_final)
                .then(pl.col("reward") + _following("reward").fill_null(0.0))
                .otherwise("reward"),
            ).filter(~IS_LAST)

        def rises(name: str) -> pl.Expr:
            return pl.col(name).eq_missing(True) & (IS_FIRST | pl.col(name).shift(1).ne_missing(True))

        step = pl.int_range(pl.len()).over("row")
        rows = rows.with_columns(step=step, disturbance=rises("disturbed").cum_sum())
        rows = rows.with_columns(covered=self._is_soon_after("disturbed"))
        is_explained = pl.when("covered").then(True).when(~self._is_soon_after("may_be_disturbed")).then(False)
        return rows.with_columns(
            explained=pl.col("alarm") & (pl.col("explained") if "explained" in rows.columns else is_explained),
            intervened=pl.col("intervened") | pl.col("began"),
            began=pl.col("began") | rises("intervened"),
            terminated=IS_LAST & pl.col("terminated").any().over("row"),
        )

    def _is_soon_after(self, flag: str) -> pl.Expr:
        """Whether a step is within the window of the latest one with that flag."""
        if not self._layout.alarm:  # nothing asks, and it is slow to work out
            return pl.lit(False)
        since = (pl.col("step") - pl.when(flag).then("step").forward_fill()).over("row")
        if self._layout.time and self._dt:  # the window counts usual periods, in a trial of another rate too
            ratio = pl.col("period") / self._dt
            since *= pl.when(ratio.is_between(*SAME_RATE)).then(1).otherwise(ratio.round(3))
        return (since <= self._layout.window).fill_null(False)

    def _detections(self, steps: pl.DataFrame) -> pl.DataFrame:
        starts, step = pl.col("step").filter("disturbed").min(), pl.col("step").filter("explained").min()
        each = (
            steps.group_by("row", "disturbance")
            .agg(happened=pl.col("disturbed").any(), delay=step - starts)
            .filter("happened")
        )
        return each.group_by("row").agg(
            disturbances=pl.len(), caught=pl.col("delay").count(), detection_steps=pl.col("delay").sum()
        )

    def convert(self, episodes: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
        """The facts that no rule decides, the `numbered` steps, and where blanks leave termination open."""
        layout, rows, column = self._layout, self._completed(rows), pl.col
        self._refuse_contradictions(episodes, rows)
        rows = self._up_to_the_end(rows)
        last_state = column("next_state" if layout.next_state else "state").last()
        whole = rows.group_by("row", maintain_order=True).agg(
            column("claimed", "end", "undecided").drop_nulls().first(),
            column("unbounded").last(),
            *(column(name).any(ignore_nulls=False) for name in ("intervened", "aborted", "terminated")),
            has_gap=pl.any_horizontal(column("^(gap|open_end)$").any(), column("^stale$").is_not_null().any()),
            has_no_step=(pl.len() == 1) & (not layout.next_state),
            final_state=last_state,
            target=column("target").last(),
            final_error=column("error").last().replace(float("inf"), None),
            info_end=column("info").last(),
            info_any=column("info").any(ignore_nulls=False),
        )
        end = (
            pl.when(column("aborted"))
            .then(pl.lit("aborted"))
            .when(column("end").is_not_null())
            .then("end")
            .when(column("unbounded"))
            .then(pl.lit("diverged"))
            .when(column("terminated"))
            .then(pl.lit("terminated"))
            .otherwise(pl.lit("logged"))
        )
        lacks_end = column("end").is_null() & bool(layout.end)
        facts = pl.concat([episodes.select(*KEY, "episode"), whole], how="horizontal").with_columns(
            end=end,
            reason=pl.when(column("end") == "error").then(pl.lit("the log says that it ended in error")),
            undecided=pl.when(column("has_gap") | lacks_end)
            .then(pl.lit(GAP))
            .when(column("aborted").is_null())
            .then(pl.lit(BLANK))
            .when(column("has_no_step") & column("intervened").is_null())
            .then(pl.lit(BLANK_HELP if layout.intervened else UNSAID))
            .otherwise("undecided"),
            random=True,
            world_seed="seed",
            **dict.fromkeys(("interventions", "helped_steps"), column("intervened").fill_null(False).cast(pl.Int64)),
            **dict.fromkeys(
                (
                    "steps",
                    "alarms",
                    "explained_alarms",
                    "nuisance_alarms",
                    "retries",
                    "physical_digest",
                    "token_digest",
                ),
                pl.lit(0),
            ),
            **dict.fromkeys(("disturbances", "caught", "detection_steps") if layout.alarm else (), pl.lit(0)),
        )
        steps = self._steps(rows)
        facts = (
            overlaid(fill_columns(facts, FACTS), self._detections(steps))
            if layout.alarm
            else fill_columns(facts, FACTS)
        )
        if layout.quantities:
            covered = steps.group_by("row").agg(realised=pl.concat_list(column("covered").sum(), pl.len()).first())
            facts = overlaid(facts, covered)
        numbers: dict[str, pl.DataType] = {name: pl.Float64() for name in steps.columns if name.startswith("info.")}
        numbers |= {name: dtype for name, dtype in OF_A_LOG.items() if name != TIME or layout.time}
        steps = steps.with_columns(episodes.select(*KEY)[steps["row"]])
        steps = fill_columns(steps, pl.Schema({**STEPS, "row": pl.Int64(), **numbers}))
        return overlaid(facts, facts_of(steps)), steps, whole["terminated"].is_null()

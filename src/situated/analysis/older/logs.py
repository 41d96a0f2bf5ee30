"""How earlier releases misjudged logs, as far as their evidence shows it."""

from collections.abc import Iterator

import polars as pl

from situated.analysis.older.stored_warnings import find_warned_faults
from situated.analysis.summary import Summary
from situated.core.errors import format_list
from situated.evidence.format import KEY_COLUMNS, TIME
from situated.evidence.reader import Evidence

_AVERAGES = ("mean", "rms", "offset")
"""The kinds of metric that average over an episode."""
_MOST_METRICS_NAMED = 4
_EVEN_WITHIN = 1.01
"""The most that an episode's longest step may be of its shortest, if each row is to count once."""
_WARNED_OF = {
    "and each was counted": "a copy of a file was counted as a trial",
    "repeat another's states exactly": "a copy of a trial was counted",
    "There are no rows in": "trials without rows were left out of the rates",
    "and does not look like them": "times were read in the wrong unit",
    "and was read apart from it": "the parts of one recording were counted as trials",
    "cut off": "a recording that was cut off was scored",
    "cut short": "a trial that may be cut short was scored",
    "where most begin": "a trial that lacks its first rows was scored",
    "and so do the rows": "a trial whose states stop early was scored",
    "looks commented out": "a trial that was commented out was scored",
    "favours the worst": "a sample of the worst episodes was given rates",
    "every alarm counts as a nuisance": "every alarm was called a nuisance",
}
"""What was wrong, keyed by a phrase of the warning that earlier releases stored."""


def _has_uneven_steps(evidence: Evidence) -> bool:
    duration = pl.col(TIME).diff().fill_null(pl.col(TIME))
    for steps in evidence.read_files("steps", [*KEY_COLUMNS, TIME]):
        episodes = steps.group_by(*KEY_COLUMNS).agg(unevenness=duration.max() / duration.min())
        if (episodes["unevenness"] > _EVEN_WITHIN).any():
            return True
    return False


def check_averages(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if rows at uneven times each counted once in an average."""
    if not evidence.log or not evidence.log.timed or evidence.log.averages_by_time:
        return
    averages = [name for name, metric in evidence.study.metrics.items() if metric["kind"] in _AVERAGES]
    if averages and _has_uneven_steps(evidence):
        names = format_list(averages, _MOST_METRICS_NAMED)
        yield (
            f"The log's rows come at uneven times, and each counted once in {names}. An average now follows the "
            "clock. Score this evidence again."
        )


def check_trials(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if trials were scored that today are refused or left unscored."""
    if not evidence.log:
        return
    faults = find_warned_faults(evidence, _WARNED_OF)
    has_one_row = (pl.col("steps") == 0) & (pl.col("end") == "logged") & pl.col("undecided").is_null()
    if any(facts.filter(has_one_row).height for facts in evidence.stream_episodes(["steps", "end", "undecided"])):
        faults.append("a trial of one row was scored")
    if faults:
        yield f"Here {format_list(faults, between=', and ')}. Score the log itself again."

"""The tables of a monitor's alarms, of what it caught, and of whether its interventions helped.

An episode's twin is the same episode, run again with no monitor.
"""

from collections.abc import Iterable, Iterator, Sequence

from situated.analysis.alarms import TWINS
from situated.analysis.overview import ArmResult
from situated.reporting.arms import Columns, tabulate_by_arm
from situated.reporting.elements import Element, Note, Paragraph
from situated.reporting.numbers import format_number

TWINS_EXPLAINED = (
    "Each episode with an intervention was also run with no monitor. It was rescued if it succeeded only with the "
    "intervention, and harmed if only without. The intervention was needless if both succeeded, and futile if neither."
)
_ALARMS_EXPLAINED = (
    "An alarm is explained if it comes during a disturbance or just after. The rate is that of the others, which "
    "are nuisances."
)


def format_mean_duration(steps: float | None, dt: float | None) -> str:
    """Write a mean number of steps for a table: in milliseconds, if `dt` gives the seconds that a step lasts.

    None is written as a dash.
    """
    if steps is None:
        return "-"
    if dt:
        return f"{format_number(1000 * dt * steps)} ms"
    return f"{format_number(steps, 3)} steps"


def alarm_tables(arms: Sequence[ArmResult], dt: float | None) -> Iterator[Element]:
    """Lay out the tables of alarms for one controller's arms. Arms without a monitor are left out."""
    monitored = [arm for arm in arms if arm.has_monitor]
    if not monitored:
        return
    yield _tabulate_alarms(monitored)
    if detection := _tabulate_detection(monitored, dt):
        yield detection
    if any(arm.has_twins for arm in monitored):
        yield _tabulate_twins(monitored)
    for arm in monitored:
        if count := arm.nuisance_before_failure:
            yield Paragraph(f"In {count:,} of the episodes of {arm.arm}, a nuisance alarm came before a real failure.")


def _format_counts(counts: Iterable[int | None]) -> list[str]:
    return [_format_count(count) for count in counts]


def _format_count(count: int | None) -> str:
    if count is None:
        return "-"
    return f"{count:,}"


def _tabulate_alarms(arms: Sequence[ArmResult]) -> Element:
    """Lay out each arm's alarms, its rate of nuisance alarms and its interventions."""
    columns = {
        "explained": _format_counts(arm.explained_alarms for arm in arms),
        "nuisance": _format_counts(arm.nuisance_alarms for arm in arms),
    }
    if any(arm.nuisance_per_hour is not None for arm in arms):
        columns["per hour"] = [format_number(arm.nuisance_per_hour, 3) for arm in arms]
    else:
        columns["per episode"] = [format_number(arm.nuisance_per_episode, 3) for arm in arms]
    columns["interventions"] = _format_counts(arm.interventions for arm in arms)
    if any(arm.helped_steps != arm.interventions for arm in arms):
        columns["steps helped"] = _format_counts(arm.helped_steps for arm in arms)
    return [tabulate_by_arm(arms, columns, "alarms"), Note(_ALARMS_EXPLAINED)]


def _tabulate_detection(arms: Sequence[ArmResult], dt: float | None) -> Element:
    """Lay out the disturbances that were caught and the failures that were warned of. With neither, give None."""
    has_disturbances = any(arm.disturbances for arm in arms)
    has_failures = any(arm.failures_watched for arm in arms)
    if not has_disturbances and not has_failures:
        return None

    columns: Columns = {}
    note = None
    if has_disturbances:
        columns["happened"] = _format_counts(arm.disturbances for arm in arms)
        columns["caught"] = _format_counts(arm.caught for arm in arms)
        columns["missed"] = _format_counts(arm.missed for arm in arms)
        columns["mean delay"] = [format_mean_duration(arm.mean_detection_steps, dt) for arm in arms]
    if has_failures:
        columns["warned"] = [f"{arm.failures_warned:,} of {arm.failures_watched:,}" for arm in arms]
        columns["mean notice"] = [format_mean_duration(arm.mean_warning_steps, dt) for arm in arms]
        words = "A failure was warned of if an alarm came first, and the notice is how much earlier."
        if any(arm.has_twins for arm in arms):
            words += " Where there was an intervention, that is judged on the run without it."
        note = Note(words)
    header = "disturbances" if has_disturbances else "failures"
    return [tabulate_by_arm(arms, columns, header), note]


def _tabulate_twins(arms: Sequence[ArmResult]) -> Element:
    columns = {kind: _format_counts(arm.count_twins(kind) for arm in arms) for kind in TWINS}
    return [tabulate_by_arm(arms, columns, "interventions"), Note(TWINS_EXPLAINED)]

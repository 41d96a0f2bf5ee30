"""The body of a run's report: its outcomes, its sweeps and its failed episodes.

The extent of a swept value says whether all, some or none of its episodes succeeded unaided.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter

from situated.analysis.failures import EpisodeReport
from situated.analysis.overview import EXTENTS, ArmResult, Extent, RunOverview, SweepResult
from situated.core.errors import format_list
from situated.core.text import format_count
from situated.evidence.manifest import SignalRecord
from situated.reporting.alarms import alarm_tables
from situated.reporting.arms import MOST_ARMS_LISTED, tabulate_changes, tabulate_outcomes
from situated.reporting.changes import Changes
from situated.reporting.digest import digest_arms
from situated.reporting.elements import Element, EpisodeLink, Heading, Indented, Note, Paragraph
from situated.reporting.grouping import UNNAMED_CONTROLLER, group_by_controller
from situated.reporting.metrics import tabulate_metric_means, tabulate_task_rates
from situated.reporting.numbers import format_number, format_vector
from situated.reporting.phrases import join_with_and
from situated.reporting.ranking import ranking_section

Signals = Mapping[str, SignalRecord]
"""A world's signals, under the keys "state", "reading" and "command"."""

_MOST_VALUES = 8
_MOST_CHANNELS = 6
_EPISODES_BY_EXTENT: dict[Extent, str] = {"all": "all episodes", "some": "some episodes", "none": "no episodes"}

_Span = Sequence[float]
"""One swept value, or the first and the last of an unbroken run of them."""


def format_run_heading(overview: RunOverview) -> str:
    """Write the title of a run's report: the study's name, and how many episodes it has."""
    episodes = sum(arm.episodes for arm in overview.arms)
    heading = f"{overview.name}: {format_count(episodes, 'episode')}"
    if not overview.complete:
        return f"{heading} of a PARTIAL RUN"
    if overview.imported:
        return f"{heading}, imported from a log"
    return heading


def outcome_sections(overview: RunOverview, changes: Changes, *, every_arm: bool = False) -> Iterator[Element]:
    """Lay out each controller's outcomes and sweeps, and then the rankings.

    Without `every_arm`, a controller with too many arms to list gets a digest.
    """
    yield Note(
        "An arm is one setup that was tested. Under auto are the successes without help, and under assist those "
        "after an intervention."
    )
    for place, (controller, arms) in enumerate(group_by_controller(overview.arms).items()):
        if controller != UNNAMED_CONTROLLER:
            yield Heading(f"Controller {controller}")
        if every_arm or len(arms) <= MOST_ARMS_LISTED:
            yield from tabulate_outcomes(arms)
            if place == 0:  # Every controller has the same arms.
                yield tabulate_changes(arms, changes)
            yield from _tabulate_tasks_and_metrics(arms)
            yield from alarm_tables(arms, overview.dt)
        else:
            yield from digest_arms(arms)
            yield Note("Shares are of the episodes of those arms together. --all lists every arm.")
            yield from _tabulate_tasks_and_metrics(arms[:1])
        for sweep in overview.sweeps:
            if sweep.controller == controller:
                yield Paragraph(f"{describe_sweep(sweep, overview.dt)}.")
    yield ranking_section(overview, changes, every_arm=every_arm)


def _tabulate_tasks_and_metrics(arms: Sequence[ArmResult]) -> list[Element]:
    return [tabulate_task_rates(arms), tabulate_metric_means(arms)]


def describe_sweep(sweep: SweepResult, dt: float | None) -> str:
    """Say at which values of a path all, some and none of the episodes succeeded. There is no full stop."""
    first, *others = [extent for extent in EXTENTS if sweep.by_extent[extent]]
    clauses = [f"{_EPISODES_BY_EXTENT[first]} succeeded unaided at {_format_values(sweep, first, dt)}"]
    for extent in others:
        clauses.append(f"{extent} at {_format_values(sweep, extent, dt)}")
    return f"{sweep.path}: {'; '.join(clauses)}"


def _format_values(sweep: SweepResult, extent: Extent, dt: float | None) -> str:
    """List a sweep's values of one extent. Numbers of steps are also given in milliseconds, if `dt` is known."""
    spans = _find_spans(sweep, extent)
    words = _format_spans(spans, str)
    if dt and sweep.path.endswith(".steps"):
        milliseconds = _format_spans(spans, lambda steps: f"{1000 * dt * steps:g}")
        words += f" ({milliseconds} ms)"
    return words


def _find_spans(sweep: SweepResult, extent: Extent) -> list[_Span]:
    """Give a sweep's values of one extent. A long list is given as its unbroken runs, so the edge is not cut off."""
    values = sweep.by_extent[extent]
    if len(values) <= _MOST_VALUES:
        return [[value] for value in values]
    points = sorted((value, other) for other in EXTENTS for value in sweep.by_extent[other])
    spans: list[_Span] = []
    for extent_of_run, run in groupby(points, key=itemgetter(1)):
        if extent_of_run == extent:
            run_values = [value for value, _ in run]
            spans.append(sorted({run_values[0], run_values[-1]}))
    return spans


def _format_spans(spans: Sequence[_Span], format_end: Callable[[float], str]) -> str:
    return format_list([" to ".join(map(format_end, span)) for span in spans], _MOST_VALUES)


def format_episode_title(episode: EpisodeReport) -> str:
    """Name an episode and its outcome, as in "late, task 0, seed 3: failure"."""
    setup = episode.arm
    if episode.controller != UNNAMED_CONTROLLER:
        setup = f"{episode.controller} on {setup}"
    if episode.episode:
        return f'{setup}, episode "{episode.episode}": {episode.outcome}'
    task = episode.task if episode.task_name is None else episode.task_name
    return f"{setup}, task {task}, seed {episode.seed}: {episode.outcome}"


def lay_out_episode(episode: EpisodeReport, signals: Signals) -> Element:
    """Say how an episode ended, how far off it was, and what the controller last observed and commanded."""
    facts: list[Element] = [Paragraph(_describe_ending(episode))]
    is_from_a_log = bool(episode.episode)
    if episode.last_observed or episode.last_command or not is_from_a_log:
        facts.append(Paragraph(_describe_last_step(episode, signals)))
    return facts


def _describe_ending(episode: EpisodeReport) -> str:
    figures = []
    if episode.final_error is not None:
        figures.append(f"its final error was {format_number(episode.final_error)}")
    if episode.episode_return is not None:
        figures.append(f"its return was {format_number(episode.episode_return)}")
    sentences = []
    for clause in (episode.why, join_with_and(figures)):
        if clause:
            sentences.append(f"{clause[0].upper()}{clause[1:].rstrip('.')}.")
    return " ".join(sentences)


def _describe_last_step(episode: EpisodeReport, signals: Signals) -> str:
    command = _format_signal(episode.last_command, signals["command"])
    if not episode.last_observed:
        return f"The controller's last command was {command}."
    observed = _format_signal(episode.last_observed, signals["reading"])
    return f"The controller last observed {observed}. Its last command was {command}."


def _format_signal(values: Sequence[float] | None, signal: SignalRecord) -> str:
    """Write a signal's values, each after its name where there are several and all have names."""
    if not values or signal.symbols or len(signal.names) != len(values) or len(values) == 1:
        return format_vector(values, signal.symbols)
    channels = [f"{name} = {format_number(value)}" for name, value in zip(signal.names, values, strict=True)]
    return format_list(channels, _MOST_CHANNELS)


def failure_section(title: str, failures: Sequence[EpisodeReport], signals: Signals, changes: Changes) -> Element:
    """Lay out a report on each of some failed episodes, under a title."""
    section: list[Element] = [Heading(title)]
    for episode in failures:
        details: list[Element] = []
        if description := changes(episode.arm):
            details.append(Note(f"It had {description}."))
        details.append(lay_out_episode(episode, signals))
        section.append(EpisodeLink(format_episode_title(episode), episode.arm, episode.controller))
        section.append(Indented(details))
    return section


def worst_episodes_section(failures: Sequence[EpisodeReport], most: int, signals: Signals, changes: Changes) -> Element:
    """Lay out the first `most` of the `failures`, which are each arm's worst. If there are none, give None."""
    if not failures:
        return None
    arms = "the first arms that fail" if len(failures) > most else "each arm that fails"
    return failure_section(f"The worst episode of {arms}", failures[:most], signals, changes)

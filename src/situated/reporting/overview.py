"""The outcomes of a run, and its failed episodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from situated.analysis.failures import EpisodeReport
from situated.analysis.overview import EXTENTS, ArmResult, Extent, RunOverview, SweepResult
from situated.core.errors import format_list
from situated.core.text import format_count
from situated.evidence.manifest import SignalRecord
from situated.reporting.alarms import alarm_tables
from situated.reporting.arms import MOST_ARMS_LISTED, arm_changes, arm_tables
from situated.reporting.changes import Changes
from situated.reporting.digest import arm_digest
from situated.reporting.elements import Element, EpisodeLink, Heading, Indented, Note, Paragraph
from situated.reporting.metrics import metric_means, task_rates
from situated.reporting.numbers import number, vector
from situated.reporting.phrases import join_with_and
from situated.reporting.ranking import ranking_section

Signals = Mapping[str, SignalRecord]

_MOST_VALUES = 8


def run_heading(overview: RunOverview) -> str:
    episodes = format_count(sum(arm.episodes for arm in overview.arms), "episode")
    source = ", imported from a log" if overview.imported else ""
    return f"{overview.name}: {episodes}{source if overview.complete else ' of a PARTIAL RUN'}"


def outcome_sections(overview: RunOverview, changes: Changes, *, every_arm: bool = False) -> Iterator[Element]:
    by_controller: dict[str, list[ArmResult]] = {}
    for arm in overview.arms:
        by_controller.setdefault(arm.controller, []).append(arm)
    yield Note(
        "An arm is one setup that was tested. Under auto are the successes without help, and under assist those "
        "after an intervention."
    )
    for place, (controller, arms) in enumerate(by_controller.items()):
        if controller != "controller":
            yield Heading(f"Controller {controller}")
        if every_arm or len(arms) <= MOST_ARMS_LISTED:
            yield from arm_tables(arms)
            yield from filter(
                None, [None if place else arm_changes(arms, changes), task_rates(arms), metric_means(arms)]
            )
            yield from alarm_tables(arms, overview.dt)
        else:
            yield from arm_digest(arms)
            yield Note("Shares are of the episodes of those arms together. --all lists every arm.")
            yield from filter(None, [task_rates(arms[:1]), metric_means(arms[:1])])
        for sweep in overview.sweeps:
            if sweep.controller == controller:
                yield Paragraph(sweep_sentence(sweep, overview.dt))
    if ranking := ranking_section(overview, changes, every_arm=every_arm):
        yield ranking


def sweep_sentence(sweep: SweepResult, dt: float | None) -> str:
    ordered = sorted((value, share) for share in EXTENTS for value in sweep.by_extent[share])

    def spans(share: Extent, spelt: Callable[[float], str]) -> str:
        """A long list is given as its unbroken runs, so that the edge is not cut off."""
        runs = [[value for value, _ in run] for own, run in groupby(ordered, lambda each: each[1]) if own == share]
        ends = (
            [(run[0], run[-1]) for run in runs]
            if sweep.by_extent[share][_MOST_VALUES:]
            else zip(sweep.by_extent[share], strict=True)
        )
        return format_list((" to ".join(map(spelt, dict.fromkeys(span))) for span in ends), _MOST_VALUES)

    def values(share: Extent) -> str:
        if dt and sweep.path.endswith(".steps"):
            return f"{spans(share, str)} ({spans(share, lambda value: f'{1000 * dt * value:g}')} ms)"
        return spans(share, str)

    shares = [share for share in EXTENTS if sweep.by_extent[share]]
    opening = {"all": "all episodes", "some": "some episodes", "none": "no episodes"}[shares[0]]
    clauses = [
        f"{opening} succeeded unaided at {values(shares[0])}",
        *(f"{share} at {values(share)}" for share in shares[1:]),
    ]
    return f"{sweep.path}: {'; '.join(clauses)}."


def episode_title(episode: EpisodeReport) -> str:
    controller = "" if episode.controller == "controller" else f"{episode.controller} on "
    task = episode.task if episode.task_name is None else episode.task_name
    which = f'episode "{episode.episode}"' if episode.episode else f"task {task}, seed {episode.seed}"
    return f"{controller}{episode.arm}, {which}: {episode.outcome}"


def _last(values: Sequence[float] | None, signal: SignalRecord) -> str:
    if not values or signal.symbols or len(signal.names) != len(values) or len(values) == 1:
        return vector(values, signal.symbols)
    return format_list((f"{name} = {number(value)}" for name, value in zip(signal.names, values, strict=True)), 6)


def episode_facts(episode: EpisodeReport, signals: Signals) -> Element:
    figures = {"final error": episode.final_error, "return": episode.episode_return}
    values = join_with_and([f"its {name} was {number(value)}" for name, value in figures.items() if value is not None])
    ending = " ".join(f"{words[0].upper()}{words[1:].rstrip('.')}." for words in (episode.why, values) if words)
    observed = _last(episode.last_observed, signals["reading"])
    command = _last(episode.last_command, signals["command"])
    seen = f"The controller last observed {observed}. Its" if episode.last_observed else "The controller's"
    last = f"{seen} last command was {command}."
    is_known = episode.last_observed or episode.last_command or not episode.episode
    return [Paragraph(ending), *([Paragraph(last)] if is_known else [])]


def failure_section(title: str, failures: Sequence[EpisodeReport], signals: Signals, changes: Changes) -> Element:
    lines: list[Element] = [Heading(title)]
    for episode in failures:
        link = EpisodeLink(episode_title(episode), episode.arm, episode.controller)
        words = changes(episode.arm)
        lines += [link, Indented([Note(f"It had {words}.") if words else None, episode_facts(episode, signals)])]
    return lines


def worst_episodes(failures: Sequence[EpisodeReport], most: int, signals: Signals, changes: Changes) -> Element:
    which = "the first arms that fail" if failures[most:] else "each arm that fails"
    return failure_section(f"The worst episode of {which}", failures[:most], signals, changes) if failures else None

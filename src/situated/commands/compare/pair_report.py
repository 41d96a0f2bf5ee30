"""The report on one pair: its counts, its differences, the episodes that went differently, and its lenses."""

from collections.abc import Iterator, Mapping

from situated.analysis.pair_findings import Discordance, DiscordantEpisode, PairComparison
from situated.analysis.step_lenses import LensFinding, Witness
from situated.commands.compare.class_report import summarise_lens
from situated.commands.compare.differences import format_difference, has_assisted_successes, label_sides
from situated.commands.compare.findings import OnePairFindings
from situated.commands.compare.method_notes import describe_methods, explain_equivalence
from situated.core.records import OMITTED
from situated.core.text import format_count
from situated.reporting.elements import Element, Note, Paragraph, Table

_MOST_SEEDS_LISTED = 8
_WORD_OF_EQUALITY = {True: "yes", False: "no", None: "unknown"}


def lay_out_pair(findings: OnePairFindings) -> list[Element]:
    """Lay out what follows the headline."""
    pair = findings.pair
    notes = [*describe_methods([pair]), *explain_equivalence(findings.allowance.margin, [pair.success.verdict])]
    reasons = dict.fromkeys(lens.reason for lens in findings.lenses.values() if lens.reason is not None)
    return [
        _tabulate_counts(pair),
        [_tabulate_differences(pair, findings.confidence), Note(" ".join(notes)), *_describe_discordance(pair)],
        _tabulate_lenses(findings.lenses),
        *(Paragraph(f"Unknown, because {reason}") for reason in reasons),
    ]


def _tabulate_counts(pair: PairComparison) -> Table:
    rows = [
        [label, f"{side.autonomous:,}", f"{side.assisted:,}", f"{side.episodes:,}"]
        for label, side in zip(label_sides(pair), pair.sides, strict=True)
    ]
    return Table(["", "auto", "assist", "episodes"], rows)


def _tabulate_differences(pair: PairComparison, confidence: float) -> Table:
    rows = [["success, points", *format_difference(pair.success)]]
    if has_assisted_successes(pair):
        rows.append(["autonomous, points", *format_difference(pair.autonomous)])
    if pair.returns:
        rows.append(["mean return", *format_difference(pair.returns)])
    if pair.metrics:
        rows += [[f"mean {name}", *format_difference(metric)] for name, metric in pair.metrics.items()]
    return Table(["second minus first", "verdict", "by", f"{100 * confidence:g}% interval", "p"], rows, left=2)


def _describe_discordance(pair: PairComparison) -> Iterator[Paragraph]:
    """Say in which episodes only the first side succeeded, and in which only the second."""
    discordance = pair.discordant
    if discordance is None:
        return
    labels = label_sides(pair)
    if discordance.only_first:
        yield _describe_wins(discordance, "first", labels.first, discordance.only_first)
    if discordance.only_second:
        yield _describe_wins(discordance, "second", labels.second, discordance.only_second)


def _describe_wins(discordance: Discordance, winner: str, label: str, count: int) -> Paragraph:
    """Count the episodes in which only the `winner` succeeded, and name the first few if they are recorded."""
    words = f"Only {label} succeeded in {format_count(count, 'episode')}"
    wins = [episode for episode in discordance.episodes if episode.succeeded == winner]
    if wins:
        has_tasks = any(episode.task for episode in discordance.episodes)
        words += f" ({_list_episodes(wins[:_MOST_SEEDS_LISTED], count, has_tasks=has_tasks)})"
    return Paragraph(f"{words}.")


def _list_episodes(episodes: list[DiscordantEpisode], count: int, *, has_tasks: bool) -> str:
    """Name the first of `count` episodes, as in "seeds 3, 8, ..."."""
    if has_tasks:
        words = "task/seed " + ", ".join(f"{episode.task}/{episode.seed}" for episode in episodes)
    else:
        words = "seeds " + ", ".join(str(episode.seed) for episode in episodes)
    if count > len(episodes):
        words += ", ..."
    return words


def _tabulate_lenses(lenses: Mapping[str, LensFinding]) -> Table:
    rows = []
    for name, lens in lenses.items():
        label = name
        if meaning := summarise_lens(name):
            label += f": {meaning}"
        rows.append([label, _WORD_OF_EQUALITY[lens.equal], _locate_witness(lens.witness)])
    return Table(["lens", "true", "first differs at"], rows, left=3)


def _locate_witness(witness: Witness | None) -> str:
    if witness is None:
        return ""
    episode = f"task {witness.task}, seed {witness.seed}"
    if witness.step is OMITTED:
        return episode
    if witness.step is None:
        return f"{episode}, step unknown"
    return f"{episode}, step {witness.step}"

"""What a margin's search found, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from situated.core.errors import format_list


def said(axis: Mapping[str, Any], *values: float) -> str:
    """One value, or a range, with its unit where that is known."""
    ends = dict.fromkeys(values)
    words = " to ".join(f"{value:.10g}" for value in ends) + (" ms" if axis["path"].endswith(".ms") else "")
    scale = axis["ms_per_unit"]
    words += f" step{'s' if values != (1,) else ''}" if axis["path"].endswith(".steps") else ""
    return f"{words} ({' to '.join(f'{scale * value:.10g}' for value in ends)} ms)" if scale else words


def findings(answer: Mapping[str, Any]) -> Iterator[str]:
    axis, last, first, confirmation = (
        answer["axes"][0],
        answer["last_pass"],
        answer["first_fail"],
        answer["confirmation"],
    )
    start, end = axis["scanned"][0], axis["scanned"][-1]
    if not answer["passing"] and not answer["failing"]:
        yield "No value could be judged."
        return
    if last is None and answer["values"][0]["verdict"] == "inconclusive":
        yield f"No margin is shown, since these seeds decide neither way at {said(axis, start)}."
    elif last is None:
        yield f"There is no margin, since it does not pass at {said(axis, start)}."
    else:
        yield f"It passes from {start:.10g} {'up' if end >= start else 'down'} to {said(axis, last)}."
    if first is None and answer["inconclusive"]:
        yield f"No failure is shown as far as {said(axis, end)}, but some values could not be judged."
    elif first is None:
        yield f"No failure {'up' if end >= start else 'down'} to {said(axis, end)}; nothing is known beyond."
    else:
        broken = next(tried for tried in answer["values"] if tried["value"] == first).get("beyond_limits")
        cause = f", where the limit on {format_list(broken)} is not met" if broken else ""
        yield f"The first failure is at {said(axis, first)}{cause}."
    if answer["islands"]:
        yield (
            f"Beyond the margin it passes again at {format_list(said(axis, *island) for island in answer['islands'])}."
        )
    if confirmation:
        yield from _confirmed(answer)
    if not axis["is_stepwise"]:
        yield "A failure between the values that were tried would not show."


def _confirmed(answer: Mapping[str, Any]) -> Iterator[str]:
    axis, confirmation = answer["axes"][0], answer["confirmation"]
    seeds, back = f"{confirmation['seeds']['count']:,} fresh seeds", confirmation["stepped_back_from"]
    if back is not None:
        yield f"The search's last pass, {said(axis, back)}, did not pass again on {seeds}, so the margin stepped back."
    if (on := confirmation.get("stepped_on_from")) is not None:
        yield f"The search's first failure, {said(axis, on)}, was not confirmed on {seeds}, and may be chance."
    ends = ["last pass"] if back is None and bool(confirmation["values"]) else []
    ends += (
        ["first failure"]
        if any(tried["value"] == answer["first_fail"] for tried in confirmation.get("others", ()))
        else []
    )
    if ends:
        yield f"The {' and the '.join(ends)} {'were' if ends[1:] else 'was'} confirmed on {seeds}."


def map_caveat(answer: Mapping[str, Any]) -> str:
    if "confirmation" not in answer:
        return "Each cell is judged alone, and is not confirmed on fresh seeds."
    if not answer["confirmation"]:
        return "The confidence holds for all cells together."
    count = answer["confirmation"]["seeds"]["count"]
    return f"Cells that chance could explain were judged again on {count:,} fresh seeds."

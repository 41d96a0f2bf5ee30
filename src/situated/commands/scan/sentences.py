"""A scan's findings in words."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from situated.core.errors import format_list
from situated.core.text import format_count
from situated.reporting.elements import Element, Paragraph, Verdict, unjudged
from situated.reporting.numbers import percent
from situated.reporting.phrases import join_with_and


def format_level(value: float | None, unit: str) -> str:
    """Write a fault's value with its unit, as in "20 ms", "1.5x" or "5%". No value is written as a dash."""
    if value is None:
        return "-"
    if unit == "share":
        return f"{100 * value:.6g}%"
    if unit in ("", "x"):
        return f"{value:.6g}{unit}"
    if unit == "steps" and value == 1:
        return "1 step"
    return f"{value:.6g} {unit}"


def said(fault: Mapping[str, Any], value: float | None) -> str:
    return format_level(value, fault["unit"])


def times(fault: Mapping[str, Any]) -> str:
    if fault["headroom"] is None:
        return "-"
    rounded = min(float(format(fault["headroom"], ".2g")), math.inf if standing(fault) == "pass" else 0.99)
    return f"{'>' if fault['last_pass'] == fault['to'] else ''}{rounded:g}"


def standing(fault: Mapping[str, Any]) -> str:
    """Whether the expected level is inside the margin, beyond the first failure, or neither."""
    if fault["expected"] is None:
        return "inconclusive"
    if (fault["headroom"] or 0) >= 1 - 1e-9:
        return "pass"
    end = fault["first_fail"]
    return (
        "fail"
        if end is not None and abs(end - fault["from"]) <= abs(fault["expected"] - fault["from"])
        else "inconclusive"
    )


def overall(faults: Mapping[str, Any]) -> Element:
    judged = {name: standing(own) for name, own in faults.items() if own["expected"] is not None}
    if not judged:
        return unjudged(
            "No expected level was set", "To set one, give the fault an expected value in its [scan] table."
        )
    failed, undecided, passed = (
        [name for name in judged if judged[name] == own] for own in ("fail", "inconclusive", "pass")
    )
    if not (failed or undecided):
        return Verdict("It tolerates as much of each fault as is expected in service, one at a time.", "pass")
    rest = [f"For {format_list(undecided, 4)}, that is undecided."] if failed and undecided else []
    rest += (
        [f"It tolerates the expected level of {format_count(len(passed), 'other fault')}, one at a time."]
        if passed
        else []
    )
    how, names = ("does not", failed) if failed else ("may not", undecided)
    what, _, side = names[0].rpartition("-")
    amount = f"{what} as {side}" if what and side in ("low", "high") else f"as much {names[0]}"
    words = f"It {how} tolerate {amount} as is expected in service."
    words = (
        f"It {how} tolerate the levels of {format_list(names, 4)} that are expected in service." if names[1:] else words
    )
    return [Verdict(words, judged[names[0]]), Paragraph(" ".join(rest)) if rest else None]


def sentence(fault: Mapping[str, Any], failing: str) -> str:
    """`failing` is its first failure in words."""
    way, words = "up" if fault["to"] > fault["from"] else "down", []
    if fault["first_fail"] is not None:
        rate = fault["confirmation"]["fail"][-1]["rate"]
        lost = f"{percent(round(1 - rate, 12))} of the episodes did not succeed" if rate else "no episode succeeded"
        words.append(f"With {failing or said(fault, fault['first_fail'])}, {lost}.")
    if fault["last_pass"] is None:
        words.append("It is not shown to pass anywhere.")
    elif fault["last_pass"] == fault["from"] and (tried := fault["confirmation"]["pass"]):
        nearest = f"{percent(tried[-1]['rate'])} succeeded at {said(fault, tried[-1]['value'])}"
        is_start = tried[-1]["value"] == fault["from"]
        words.append(
            f"No level beyond {said(fault, fault['from'])} is shown to pass"
            + ("." if is_start else f", although {nearest}.")
        )
    else:
        end = ", which is as far as it was taken" if fault["last_pass"] == fault["to"] else ""
        words.append(f"It passes {way} to {said(fault, fault['last_pass'])}{end}.")
    if fault["expected"] is not None:
        relation = {"pass": "is met", "fail": "is NOT met", "inconclusive": "is undecided"}[standing(fault)]
        words.append(f"The expected {said(fault, fault['expected'])} {relation}.")
    return " ".join(words)


def _budget(budget: Mapping[str, Any]) -> str:
    at_once = f"With {format_count(len(budget['values']), 'fault')} at once, "
    share, beyond = percent(budget["share"]), budget["first_fail"]
    if not budget["share"]:
        return f"{at_once}no share of their margins is shown to pass."
    return f"{at_once}it passes when each is at {share} of its own margin" + (
        "." if beyond is None else f", and fails when each is at {percent(beyond)}."
    )


def _rounded_down(budget: Mapping[str, Any], faults: Mapping[str, Any]) -> str:
    """Those that get much less than the share."""
    lesser = [
        f"{name} is at only {said(own, value)}"
        for name, value in budget["values"].items()
        if (own := faults[name])["step"]
        and abs(value - own["from"]) < 0.9 * budget["share"] * abs(own["last_pass"] - own["from"])
    ]
    return f" Whole steps are rounded down, so {join_with_and(lesser)}." if lesser else ""


def budget_lead(budget: Mapping[str, Any], faults: Mapping[str, Any]) -> str:
    if len(budget["values"]) == 1:
        (name,) = budget["values"]
        return f"A later look found that {name} also fails at {percent(budget['first_fail'])} of that margin."
    found, rounded = _budget(budget), _rounded_down(budget, faults)
    short = [
        name
        for name, value in budget["values"].items()
        if faults[name]["expected"] is not None
        and abs(value - faults[name]["from"]) < abs(faults[name]["expected"] - faults[name]["from"])
    ]
    if short:
        return f"{found} That is less than is expected in service for {len(short)} of them.{rounded}"
    return f"{found} One fault can hide another, so only some of them together may still fail.{rounded}"


def budget_sentences(budget: Mapping[str, Any]) -> Iterator[str]:
    yield (
        "The budget is the share of each margin that passes with all faults at once. Of a fault's two sides it has "
        "the weaker."
    )
    if blame := budget["blame"]:
        rows, start = (
            blame["faults"],
            f"At {percent(blame['share'])}, a short trial of {format_count(blame['seeds'], 'seed')} had "
            f"{percent(blame['rate'])} success.",
        )
        shown, likely = (
            [row for row in rows if row["shown"] and row["gain"] > 0],
            [row for row in rows if row["gain"] > 0],
        )
        gains = format_list(f"{row['fault']} ({100 * row['gain']:+.0f} points)" for row in (shown or likely)[:4])
        if shown:
            yield f"{start} It gains most from leaving out {gains}."
        elif likely:
            yield f"{start} It gained most from leaving out {gains}, but that may be chance."
        else:
            yield f"{start} Leaving out any one fault did not help."
        if helpful := [row["fault"] for row in rows if row["shown"] and row["gain"] < 0]:
            yield f"It does worse without {format_list(helpful)}, which therefore hides the harm of the others."
    yield (
        "Only that one combination was confirmed. One fault can hide another, so less of each, or only some of them, "
        "could still fail."
    )


def blind_spots(answer: Mapping[str, Any]) -> Iterator[str]:
    faults = answer["faults"]
    if idle := [name for name, own in faults.items() if not own["has_effect"]]:
        yield (
            f"These had no effect: {format_list(idle, 64)}. The true states were the reference's in every episode that "
            "was tried, so this world or this controller does not seem to feel that. It is no sign of robustness."
        )
    for name, own in [
        *faults.items(),
        ("of every fault together", answer["budget"] and answer["budget"] | {"unit": ""}),
    ]:
        if own and own["islands"]:
            where = format_list((said(own, value) for value in own["islands"]), 4)
            yield f"More {name} is not always worse: beyond its first failure, a few episodes succeeded at {where}."
    yield (
        "Inside each margin, values at most about a seventh of it apart were tried on 2 seeds or more. A "
        "narrower band of failures would "
        "not show, and nor would one where failures are rare. `situated margin` looks closely at one fault."
    )

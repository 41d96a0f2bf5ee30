"""Pass, fail or inconclusive: requirements judged on one-sided confidence bounds."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from situated.analysis.requirements import Requirement
from situated.analysis.sequential import by_seed, episodes_of, return_scale
from situated.analysis.stats import betting
from situated.analysis.stats.intervals import bounded_mean, clopper_pearson
from situated.analysis.summary import Summary, count_successes
from situated.core.component import parse
from situated.core.text import counted
from situated.evidence.reader import Evidence

_BROKEN = "ended in an abort, an error or a blow-up, or could not be scored"


_POWER_DEVIATE = 0.8416  # a run of the suggested size settles it four times in five


def rows_for(requirement: Requirement, evidence: Evidence, summary: Summary) -> list[dict[str, Any]]:
    """The summary's row for each controller that it is about."""
    task = requirement.task_number(list(evidence.study.tasks), evidence.tasks)
    rows = summary.rows if task is None else summary.task_rows[task]
    return [rows[name, requirement.arm] for name in evidence.controllers if requirement.controller in (None, name)]


def requirements_of(evidence: Evidence, summary: Summary) -> Iterator[dict[str, Any]]:
    for table in evidence.study.require:
        requirement = parse(Requirement, table, "require")
        yield from (judge(requirement, evidence, row) for row in rows_for(requirement, evidence, summary))


def judge(
    requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], *, errors_fail: bool = True
) -> dict[str, Any]:
    """`arm` is its row of the summary. An episode that was not scored can keep it from passing, and cannot fail it."""
    is_exact = arm["basis"] == "exact"
    answer = {
        "requirement": requirement.sentence(),
        "controller": arm["controller"],
        "arm": arm["arm"],
        "measure": requirement.measure,
        "figure": requirement.figure,
        "confidence": requirement.confidence,
        "episodes": arm["episodes"],
        "verdict": "inconclusive",
        **dict.fromkeys(("value", "bounds", "seeds_needed", "reason")),
        "extended": not is_exact and evidence.was_topped_up(arm["arm"]),
        **{key: getattr(requirement, key) for key in ("metric", "task") if getattr(requirement, key) is not None},
        **({"decided_at": None} if evidence.stops_early else {}),
    }
    if not evidence.is_complete or not arm["episodes"]:
        return answer | {"reason": "the run is partial" if not evidence.is_complete else "it has no episodes"}
    if requirement.measure == "return":
        found = _on_return(requirement, evidence, arm, is_exact=is_exact)
    else:
        found = _on_share(
            requirement, arm["episodes"], *_counts(requirement, evidence, arm, errors_fail), is_exact=is_exact
        )
        found |= {} if requirement.metric is None else {"spread": arm["metrics"][requirement.metric]}
    if arm["basis"] == "repeated":
        reason = (
            "every seed gave one and the same trace. If the seed is meant to change nothing, set world.deterministic "
            "= true"
        )
        return answer | {"value": found.get("value"), "reason": reason}
    if evidence.stops_early and found.get("bounds"):
        found = _by_betting(requirement, evidence, arm, found, errors_fail=errors_fail)
    elif evidence.stops_early and "verdict" in found:
        found["decided_at"] = arm["episodes"]
    if needed := found.pop("episodes_needed", None):
        found["seeds_needed"] = math.ceil(max(needed, arm["episodes"] + 1) / requirement.tasks_among(evidence.tasks))
    return answer | found


def _by_betting(
    requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], fixed: Mapping[str, Any], *, errors_fail: bool
) -> dict[str, Any]:
    """In place of the `fixed` test's verdict and bounds, which do not hold where looks decided when to stop."""
    (low, high, figure), level = (
        by_seed(requirement, evidence, arm, errors_fail=errors_fail),
        1 - requirement.confidence,
    )
    verdict, read = betting.decide(low, high, figure, level)
    bounds = betting.bounds(low[:read], high[:read], level)
    if requirement.measure == "return":
        least, most = return_scale(requirement)
        bounds = [least + (most - least) * end for end in bounds]
        bounds[1] = math.inf if math.isinf(fixed["return_range"][1]) else bounds[1]
    elif requirement.measure in ("alarms", "nuisance"):
        bounds = [1 - end for end in bounds[::-1]]
    return {key: value for key, value in fixed.items() if key != "episodes_needed"} | {
        "verdict": verdict,
        "bounds": bounds,
        "decided_at": None if verdict == "inconclusive" else read * requirement.tasks_among(evidence.tasks),
    }


def _deviate(requirement: Requirement) -> float:
    from scipy.special import ndtri

    return float(ndtri(requirement.confidence))


def _counts(requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], errors_fail: bool) -> tuple[int, int]:
    """In how many episodes what it counts was seen, and how many more leave that open."""
    if requirement.measure == "success":
        seen = count_successes(arm, assisted=requirement.assisted)
        return seen, arm["unscored"] + (0 if errors_fail else arm["error"])
    if requirement.measure == "metric":
        values, is_open = episodes_of(requirement, evidence, arm, f"metrics.{requirement.metric}", "is_cut_off")
        return int((requirement.bounds.admit(values) & ~is_open).sum()), int(is_open.sum())
    # An episode might have alarmed in the part that is missing.
    return arm[f"with_{requirement.measure}"], arm[f"cut_without_{requirement.measure}"]


def _on_share(requirement: Requirement, count: int, seen: int, unknown: int, *, is_exact: bool) -> dict[str, Any]:
    figure, is_success = requirement.figure, requirement.measure in ("success", "metric")
    low, high = seen / count, (seen + unknown) / count
    if not is_exact:
        low, high = np.diag(clopper_pearson([seen, seen + unknown], count, 1 - requirement.confidence)).tolist()
    passes, fails = (low >= figure, high < figure) if is_success else (high <= figure, low > figure)
    found: dict[str, Any] = {"value": seen / count, "bounds": None if is_exact else [low, high]}
    if unknown:
        what = {
            "success": "ended in error or could not be scored",
            "metric": "ended in an abort or an error, or could not be scored",
        }.get(requirement.measure, f"{_BROKEN}, and might have alarmed")
        found["reason"] = f"{counted(unknown, 'episode')} {what}"
    if passes or fails:
        return found | {"verdict": "pass" if passes else "fail"}
    if unknown:
        return found
    good, goal = seen / count if is_success else 1 - seen / count, requirement.good_share
    if goal == 1 or math.isclose(good, goal):
        return found | {"reason": "no sample can show perfection" if goal == 1 else "the rate lies right at the figure"}
    spread = _deviate(requirement) * math.sqrt(goal * (1 - goal)) + _POWER_DEVIATE * math.sqrt(good * (1 - good))
    needed = (spread / (good - goal)) ** 2 + 1 / abs(good - goal)
    return found | {"episodes_needed": requirement.fewest_episodes() if good == 1 else needed}


def _on_return(
    requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], *, is_exact: bool
) -> dict[str, Any]:
    returns, is_part = episodes_of(requirement, evidence, arm, "return", "has_part_missing")
    whole, figure = returns[~is_part], requirement.figure
    if not arm["returns"] or not np.isfinite(whole).all():
        return {"reason": "the world gave no rewards, or one that is not a finite number"}
    assert requirement.return_range is not None
    least, most = requirement.return_range
    found: dict[str, Any] = {"value": float(returns.mean()) if np.isfinite(returns).all() else None}
    if is_exact and not is_part.any():
        return found | {"verdict": "pass" if found["value"] >= figure else "fail"}
    if ((whole < least) | (whole > most)).any():
        return found | {"reason": f"returns ran from {whole.min():g} to {whole.max():g}, which is outside return_range"}
    worst, best = (np.where(is_part, end, returns) for end in (least, most))
    if is_exact:
        low, high = float(worst.mean()), float(best.mean())
    else:
        tail = 1 - requirement.confidence
        low = bounded_mean(worst, least, float(worst.max()) if math.isinf(most) else most, tail)[0]
        high = most if math.isinf(most) else bounded_mean(best, least, most, tail)[1]
        found["bounds"] = [low, high]
    found["return_range"] = [least, most]
    if is_part.any():
        found["reason"] = (
            f"{counted(int(is_part.sum()), 'episode')} {_BROKEN}. The mean has only what was recorded of them, and "
            "the verdict lets each lie anywhere in return_range"
        )
    if low >= figure or high < figure:
        return found | {"verdict": "pass" if low >= figure else "fail"}
    if is_part.any():
        return found
    mean = float(returns.mean())
    if math.isclose(mean, figure) or (mean < figure and math.isinf(most)):
        is_level = math.isclose(mean, figure)
        return found | {
            "reason": "the mean lies right at the figure" if is_level else "with no highest return, it cannot fail"
        }
    unseen = (
        -math.log(1 - requirement.confidence) * (mean - least if mean > figure else most - mean) / abs(mean - figure)
    )
    needed = ((_deviate(requirement) + _POWER_DEVIATE) * float(returns.std()) / (mean - figure)) ** 2 + unseen
    return found | {"episodes_needed": needed}

"""Pass, fail or inconclusive: requirements judged on one-sided confidence bounds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.analysis.bounds import fixed_bounds, observations_needed
from situated.analysis.older.runs import what_was_wrong
from situated.analysis.repeats import ONE_TRACE
from situated.analysis.requirements import Requirement
from situated.analysis.sampling import is_topped_up, units_per_seed
from situated.analysis.scores import Scores, episodes_of, return_scale, scores_of
from situated.analysis.stats import betting
from situated.analysis.summary import Summary, count_successes
from situated.analysis.untried import TOO_LATE, why_idle
from situated.core.component import parse
from situated.core.text import counted
from situated.evidence.reader import Evidence

_BROKEN = "ended in an abort, an error or a blow-up, or could not be scored"
_OPEN = {
    "success": "ended in error or could not be scored",
    "metric": "did not run to the end, or could not be scored",
    "return": f"{_BROKEN}. The verdict lets each of their returns lie anywhere in return_range",
    "alarms": f"{_BROKEN}, and might have alarmed",
    "nuisance": f"{_BROKEN}, or had an alarm of unknown cause, and might have had a nuisance",
}


@dataclass(frozen=True)
class _Seen:
    """What an arm's episodes show of a requirement's measure, before any test."""

    value: float | None
    open_episodes: int = 0
    """Those that could have gone either way."""
    obstacle: str | None = None
    """Why no test applies."""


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
    answer = {
        "requirement": requirement.sentence(),
        "controller": arm["controller"],
        "arm": arm["arm"],
        "measure": requirement.measure,
        "figure": requirement.figure,
        "confidence": requirement.confidence,
        "episodes": arm["episodes"],
        "verdict": "inconclusive",
        **dict.fromkeys(("value", "bounds", "seeds_needed", "seeds_to_top_up", "reason")),
        "extended": arm["basis"] != "exact" and is_topped_up(evidence, arm["arm"]),
        **{key: getattr(requirement, key) for key in ("metric", "task") if getattr(requirement, key) is not None},
        **({"decided_at": None} if evidence.stops_early else {}),
    }
    if not evidence.is_complete:
        return answer | {"reason": "the run is partial"}
    if not arm["episodes"]:
        return answer | {"reason": "it has no episodes"}
    seen = _seen(requirement, evidence, arm, errors_fail=errors_fail)
    answer["value"] = seen.value
    if arm["basis"] == "repeated":
        return answer | {"reason": arm["why_repeated"] or ONE_TRACE}
    if obstacle := seen.obstacle or _why_void(requirement, evidence):
        return answer | {"reason": obstacle}
    if requirement.metric is not None:
        answer["spread"] = arm["metrics"][requirement.metric]
    if requirement.return_range:
        answer["return_range"] = list(requirement.return_range)

    scores = scores_of(requirement, evidence, arm, errors_fail=errors_fail)
    if arm["basis"] == "exact":
        answer["verdict"] = _exactly(requirement, scores, seen, is_whole=not (seen.open_episodes or arm["untried"]))
        if evidence.stops_early and answer["verdict"] != "inconclusive":
            answer["decided_at"] = arm["episodes"]
    elif evidence.stops_early:
        answer |= _by_betting(requirement, scores)
    else:
        bounds = _in_its_units(requirement, fixed_bounds(scores, 1 - requirement.confidence))
        answer |= {"bounds": bounds, "verdict": _verdict(requirement, *bounds)}

    reasons = []
    if seen.open_episodes:
        reasons.append(f"{counted(seen.open_episodes, 'episode')} {_OPEN[requirement.measure]}")
    if arm["untried"]:
        reasons.append(f"{counted(arm['untried'], 'episode')} {TOO_LATE}")
    if answer["verdict"] != "fail" and (idle := why_idle(evidence, arm["controller"], arm["arm"])):
        answer |= {"verdict": "inconclusive", "bounds": None} | ({"decided_at": None} if evidence.stops_early else {})
        reasons.append(idle)
    if reasons:
        return answer | {"reason": ". ".join(reasons)}
    if answer["verdict"] == "inconclusive":
        return answer | _what_would_settle(requirement, evidence, scores)
    return answer


def _why_void(requirement: Requirement, evidence: Evidence) -> str | None:
    """Why no outcome of these episodes could bear on the requirement."""
    if evidence.keeps_its_old_answer:
        return None
    if faults := what_was_wrong(evidence):
        return f"an earlier release made this evidence, and {faults[0]}. Run the study again"
    world, success = evidence.world, evidence.study.success
    is_foregone = success["kind"] in ("survive", "terminate") and not success.get("limits")
    if requirement.measure == "success" and is_foregone and (world.never_ends or world.never_terminates):
        return (
            f'this world never terminates an episode, so the rule "{success["kind"]}" gives every controller the same '
            "outcome. Choose a rule on the state or the return, or add success.limits"
        )
    return None


def _seen(requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any], *, errors_fail: bool) -> _Seen:
    count = arm["episodes"]
    if requirement.measure == "success":
        won = count_successes(arm, assisted=requirement.assisted)
        return _Seen(won / count, arm["unscored"] + (0 if errors_fail else arm["error"]))
    if requirement.measure == "metric":
        columns = f"metrics.{requirement.metric}", f"is_cut_off.{requirement.metric}", "fell"
        values, is_cut_off, fell = episodes_of(requirement, evidence, arm, *columns)
        is_within = requirement.bounds.admit(values)
        return _Seen(int((is_within & ~is_cut_off).sum()) / count, int((is_cut_off & (is_within | ~fell)).sum()))
    if requirement.measure == "return":
        return _seen_return(requirement, evidence, arm)
    if requirement.measure == "nuisance" and arm["with_unsorted_alarms"]:
        return _Seen(None, arm["cut_without_nuisance"])
    # An episode might have alarmed in the part that is missing.
    return _Seen(arm[f"with_{requirement.measure}"] / count, arm[f"cut_without_{requirement.measure}"])


def _seen_return(requirement: Requirement, evidence: Evidence, arm: Mapping[str, Any]) -> _Seen:
    assert requirement.return_range is not None
    returns, is_part = episodes_of(requirement, evidence, arm, "return", "has_part_missing")
    whole = returns[~is_part]
    if not arm["returns"] or not np.isfinite(whole).all():
        return _Seen(None, obstacle="the world gave no rewards, or one that is not a finite number")
    mean = None if is_part.any() else float(returns.mean())
    least, most = requirement.return_range
    needs_range = arm["basis"] != "exact" or is_part.any() or arm["untried"]
    if needs_range and ((whole < least) | (whole > most)).any():
        return _Seen(
            mean, obstacle=f"returns ran from {whole.min():g} to {whole.max():g}, which is outside return_range"
        )
    return _Seen(mean, int(is_part.sum()))


def _in_its_units(requirement: Requirement, bounds: list[float]) -> list[float]:
    """Bounds on the mean score, as bounds on what the requirement measures."""
    low, high = bounds
    if requirement.return_range:
        least, most = return_scale(requirement)
        is_unbounded = math.isinf(requirement.return_range[1])
        return [least + (most - least) * low, math.inf if is_unbounded else least + (most - least) * high]
    if requirement.measure in ("alarms", "nuisance"):
        return [1 - high, 1 - low]
    return bounds


def _verdict(requirement: Requirement, low: float, high: float) -> str:
    figure = requirement.figure
    if requirement.measure in ("alarms", "nuisance"):
        low, high, figure = -high, -low, -figure
    if low >= figure:
        return "pass"
    return "fail" if high < figure else "inconclusive"


def _exactly(requirement: Requirement, scores: Scores, seen: _Seen, *, is_whole: bool) -> str:
    if is_whole and seen.value is not None:
        return _verdict(requirement, seen.value, seen.value)
    ends = _in_its_units(requirement, [float(scores.low.mean()), float(scores.high.mean())])
    return _verdict(requirement, *(float(f"{end:.12g}") for end in ends))


def _by_betting(requirement: Requirement, scores: Scores) -> dict[str, Any]:
    """The fixed test does not hold where looks at the episodes decided when to stop."""
    level = 1 - requirement.confidence
    low = np.minimum(scores.low, 1)
    verdict, read = betting.decide(low, scores.high, scores.goal, level)
    return {
        "verdict": verdict,
        "bounds": _in_its_units(requirement, betting.bounds(low[:read], scores.high[:read], level)),
        "decided_at": None if verdict == "inconclusive" else int(scores.sizes[:read].sum()),
    }


def _what_would_settle(requirement: Requirement, evidence: Evidence, scores: Scores) -> dict[str, Any]:
    mean = float(np.average(scores.low, weights=scores.sizes))
    is_return = requirement.return_range is not None
    if scores.goal == 1 and not is_return:
        return {"reason": "no sample can show perfection"}
    if math.isclose(mean, scores.goal):
        return {"reason": f"the {'mean' if is_return else 'rate'} lies right at the figure"}
    if mean < scores.goal and scores.is_open:
        return {"reason": "with no highest return, it cannot fail"}
    if evidence.stops_early:
        return {}
    needed = observations_needed(scores, 1 - requirement.confidence)
    per_seed = units_per_seed(evidence) if requirement.task is None else 1
    answer = {"seeds_needed": math.ceil(needed.afresh / per_seed)}
    if math.isfinite(needed.by_topping_up) and not evidence.log:
        answer["seeds_to_top_up"] = math.ceil(needed.by_topping_up / per_seed)
    return answer

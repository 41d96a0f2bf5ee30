"""Requirements: pass, fail or inconclusive, judged on one-sided confidence bounds."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from situated.analysis.episodes import gathered
from situated.analysis.stats.intervals import bounded_mean, clopper_pearson
from situated.analysis.summary import Summary
from situated.core.component import Component, Number, numeric, parse
from situated.core.errors import InputError, located, unknown
from situated.core.text import counted
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

Share = Annotated[float, numeric(least=0, most=1)]

_MEASURES = {
    "success_at_least": "success",
    "return_at_least": "return",
    "alarms_at_most": "alarms",
    "nuisance_at_most": "nuisance",
}
_BROKEN = "ended in an abort, an error or a blow-up, or could not be scored"
_POWER_DEVIATE = 0.8416  # a run of the suggested size settles it four times in five


class Requirement(Component):
    arm: str
    controller: str | None = None
    """Default: each of them."""
    success_at_least: Share | None = None
    return_at_least: Number | None = None
    """On the mean return."""
    return_range: Annotated[tuple[float, ...], numeric(many=True, infinite=True)] | None = None
    """The lowest and the highest return that an episode could have."""
    alarms_at_most: Share | None = None
    """On the share of episodes with any alarm."""
    nuisance_at_most: Share | None = None
    """On the share of episodes with a nuisance alarm."""
    assisted: bool = False
    confidence: Annotated[float, numeric(least=0.5, most=0.999999999)] = 0.95

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if sum(getattr(self, key) is not None for key in _MEASURES) != 1:
            raise ValueError(f"give exactly one of {', '.join(_MEASURES)}")
        if self.assisted and self.measure != "success":
            raise ValueError("assisted goes with success_at_least. Leave it out")
        ends = self.return_range
        is_range = isinstance(ends, tuple) and len(ends) == 2 and ends[0] < ends[1] and math.isfinite(ends[0])
        if not is_range if self.measure == "return" else ends is not None:
            raise ValueError(
                "return_at_least goes with return_range, the lowest and the highest return that an episode could "
                "have, such as [0, 500] or [0, inf]. No bound on a mean holds without a limit on the episodes not seen"
            )
        return self

    def check(self, controllers: Collection[str], is_watched: Mapping[str, bool]) -> None:
        """`is_watched` says for each arm whether it has a monitor."""
        with located("[[require]]"):
            if self.arm not in is_watched:
                raise unknown("arm", self.arm, is_watched)
            if self.controller not in (None, *controllers):
                raise unknown("controller", self.controller, controllers)
            if self.measure in ("alarms", "nuisance") and not is_watched[self.arm]:
                raise InputError(f'the arm "{self.arm}" has no monitor, so it could never alarm. Give it one.')

    @property
    def measure(self) -> str:
        return next(measure for key, measure in _MEASURES.items() if getattr(self, key) is not None)

    @property
    def figure(self) -> float:
        return next(float(getattr(self, key)) for key in _MEASURES if getattr(self, key) is not None)

    @property
    def good_share(self) -> float:
        """The share of episodes that must go well."""
        if self.return_range:
            least, most = self.return_range
            return min(1.0, max(0.0, (self.figure - least) / (most - least)))
        return self.figure if self.measure == "success" else 1 - self.figure

    def fewest_episodes(self) -> float:
        """How many it takes to pass if none goes wrong."""
        if self.good_share == 0:
            return 1
        return (
            math.inf if self.good_share == 1 else math.ceil(math.log(1 - self.confidence) / math.log(self.good_share))
        )

    def sentence(self) -> str:
        return f"{self.demand()} on {self.arm}"

    def demand(self) -> str:
        share = f"{100 * self.figure:.10g}%"
        asked = {
            "success": f"{'success' if self.assisted else 'autonomous success'} of at least {share}",
            "return": f"a mean return of at least {self.figure:g}",
            "alarms": f"an alarm in at most {share} of episodes",
            "nuisance": f"a nuisance alarm in at most {share} of episodes",
        }
        return asked[self.measure]


def parse_requirements(given: Any) -> list[Requirement]:
    requirements = []
    for number, table in enumerate(given if isinstance(given, list) else [given], 1):
        with located(f"[[require]] number {number}"):
            requirements.append(parse(Requirement, table, "require"))
    return requirements


def requirements_of(evidence: Evidence, summary: Summary) -> Iterator[dict[str, Any]]:
    for table in evidence.study.require:
        requirement = parse(Requirement, table, "require")
        for controller in [requirement.controller] if requirement.controller else evidence.controllers:
            yield judge(requirement, evidence, summary.rows[controller, requirement.arm])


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
    }
    if not evidence.is_complete or not arm["episodes"]:
        return answer | {"reason": "the run is partial" if not evidence.is_complete else "it has no episodes"}
    if requirement.measure == "return":
        found = _on_return(requirement, evidence, arm, is_exact=is_exact)
    else:
        found = _on_share(requirement, arm, is_exact=is_exact, errors_fail=errors_fail)
    if arm["basis"] == "repeated":
        reason = (
            "every seed gave one and the same trace. If the seed is meant to change nothing, set world.deterministic "
            "= true"
        )
        return answer | {"value": found.get("value"), "reason": reason}
    if needed := found.pop("episodes_needed", None):
        found["seeds_needed"] = math.ceil(max(needed, arm["episodes"] + 1) / evidence.tasks)
    return answer | found


def _deviate(requirement: Requirement) -> float:
    from scipy.special import ndtri

    return float(ndtri(requirement.confidence))


def _on_share(requirement: Requirement, arm: Mapping[str, Any], *, is_exact: bool, errors_fail: bool) -> dict[str, Any]:
    count, figure, is_success = arm["episodes"], requirement.figure, requirement.measure == "success"
    if is_success:
        seen = arm["autonomous"] + requirement.assisted * arm["assisted"]
        unknown = arm["unscored"] + (not errors_fail) * arm["error"]
    else:  # an episode might have alarmed in the part that is missing
        seen, unknown = arm[f"with_{requirement.measure}"], arm[f"cut_without_{requirement.measure}"]
    low, high = seen / count, (seen + unknown) / count
    if not is_exact:
        low, high = np.diag(clopper_pearson([seen, seen + unknown], count, 1 - requirement.confidence)).tolist()
    passes, fails = (low >= figure, high < figure) if is_success else (high <= figure, low > figure)
    found: dict[str, Any] = {"value": seen / count, "bounds": None if is_exact else [low, high]}
    if unknown:
        what = "ended in error or could not be scored" if is_success else f"{_BROKEN}, and might have alarmed"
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
    gathering = gathered(evidence, [(arm["controller"], arm["arm"])], "return", "has_part_missing")
    returns, is_part = (array[0, : arm["episodes"]] for array in gathering)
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


def too_few_seeds(requirement: Requirement, tasks: int, seeds: int) -> Iterator[str]:
    if (fewest := requirement.fewest_episodes()) > tasks * seeds:
        remedy = (
            "No sample shows that: ask for a little less"
            if math.isinf(fewest)
            else f"Use at least {math.ceil(fewest / tasks):,}"
        )
        yield f"With {counted(seeds, 'seed')}, {requirement.sentence()} cannot pass, however well they go. {remedy}."


def check_requirements(
    requirements: Iterable[Requirement], controllers: Collection[str], arms: Sequence[ArmRecord]
) -> None:
    for requirement in requirements:
        requirement.check(controllers, {arm["name"]: "monitor" in arm["stack"] for arm in arms})

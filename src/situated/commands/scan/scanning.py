"""`scan`: the margin of every fault that suits the world, the weakest of them, and a budget for all together."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from situated.analysis.conditions import state_conditions
from situated.analysis.requirements import Requirement
from situated.analysis.stats.repeated_looks import SPARE_SHARE, later_share
from situated.commands.arguments import declared_study, run_options
from situated.commands.asking import Asked, ask
from situated.commands.scan.answer import Scan
from situated.commands.scan.baseline import baseline_of
from situated.commands.scan.budget import blame_at, budget_file, joint_line
from situated.commands.scan.choosing import chosen_faults
from situated.commands.scan.claims import failing_arms, headroom, weakest_first
from situated.commands.scan.edges import Searched, confirm, described, search
from situated.commands.scan.lines import FaultLine, JointLine, Span
from situated.commands.scan.looks import Look, Standard
from situated.commands.scan.trials import Trials
from situated.core.component import parse
from situated.core.errors import InputError
from situated.engine.plan.plan import Plan, planning
from situated.evidence.format import ANSWER, encode_seeds
from situated.evidence.layout import BUDGET_FILE, BUDGET_FOLDER, CONFIRMATION
from situated.runs.rounds import Rounds, fresh_seeds
from situated.runs.stopping import Quotas
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import to_plain

log = logging.getLogger("situated")

_FEWEST_CAP, _CHEAP_CAP, _ROOM = 200, 2000, 2.7
_APART = 10**6
"""How far each folder's seeds lie from the last one's, so that a larger cap can extend them all."""
_TICKS = 1000
_PHASES = {"searched": (0.03, 0.35), "decided": (0.35, 0.85), "budget": (0.85, 1.0)}
"""About which share of a scan's time lies before each phase, and after it."""


class _Progress:
    def __init__(self, faults: int, show: Callable[..., None] | None) -> None:
        self._faults, self._show, self._done, self._words = faults, show, 0.0, "trying the reference"

    def watch(self, *_: object) -> None:
        if self._show:
            self._show(_TICKS * self._done, _TICKS, self._words)

    def reached(self, phase: str, count: int) -> None:
        before, after = _PHASES[phase]
        self._done = before + (after - before) * count / self._faults
        self._words = f"{count} of {self._faults} faults {phase}" if phase != "budget" else "all faults together"


def _level(requirement: Requirement, rounds: Rounds, cap: int) -> float:
    """The chance of a false claim. A scan that is given more seeds after it has answered has only a spare one left."""
    level = 1 - requirement.confidence
    if (stored := rounds.stored()) is None:
        return level
    answers = [line["answer"] for line in stored.history if line["part"] == ANSWER]
    earlier = {answer.get("most_seeds", len(stored.seeds)) for answer in answers} - {cap}
    return level * SPARE_SHARE * later_share(len(earlier)) if earlier else level


class _Scanner:
    def __init__(
        self, study: Declaration, asked: dict[str, Any], rounds: Rounds, progress: _Progress, least_cap: int
    ) -> None:
        self._progress = progress
        self.requirement = requirement = Requirement(arm=study.arms[0].name, **asked)
        fewest, seeds = requirement.fewest_seeds(1, stops_early=True), study.seeds or range(1)
        cap = max(len(seeds), least_cap, 0 if math.isinf(fewest) else math.ceil(_ROOM * fewest))
        seeds = seeds if len(seeds) == cap else fresh_seeds([seeds[0] - 1], cap)
        self.standard = Standard(requirement.figure, _level(requirement, rounds, cap), cap)
        room = _APART * math.ceil(cap / _APART)
        later = fresh_seeds(seeds, 1)[0] // room * room + room
        trials = partial(Trials, study, assisted=requirement.assisted)
        self.main = trials(rounds, seeds=encode_seeds(seeds))
        self.fresh, self.joint = (
            trials(rounds.beside(name, resumes=True), seeds=encode_seeds(range(first, first + cap)), record="episodes")
            for name, first in ((CONFIRMATION, later), (BUDGET_FOLDER, later + room))
        )

    def _reference(self) -> Look:
        arm = self.main.reference
        return self.main.look({}, {arm: self.main.rounds.evidence.count_seeds(arm)})[arm]

    def _confirmed(
        self, spans: Mapping[str, Span], found: Mapping[str, Searched], trials: Trials, *, counts: bool
    ) -> Any:
        inquiries = {
            (name, verdict): (spans[name], confirm(verdict, values, own.looks, self.standard))
            for name, own in found.items()
            for verdict, values in (("pass", own.passes), ("fail", own.failures))
        }

        def told(done: Sequence[tuple[str, str]]) -> None:
            if counts:
                self._progress.reached("decided", len(spans) - len({name for name, _ in inquiries.keys() - set(done)}))

        attempts = trials.pursue(inquiries, told)
        return {name: {verdict: attempts[name, verdict] for verdict in ("pass", "fail")} for name in found}

    def faults(self, lines: Mapping[str, FaultLine]) -> dict[str, Any]:
        reference = self._reference()
        searches = {
            name: (line, search(line, reference, self.standard, line.fault.expected, from_start=not line.is_built_in))
            for name, line in lines.items()
        }
        found = self.main.pursue(searches, lambda done: self._progress.reached("searched", len(done)))
        acting = {
            name: own
            for name, own in found.items()
            if own.failures or not all(look.moves_as(reference) for look in own.looks.values())
        }
        attempts, faults = self._confirmed(lines, acting, self.fresh, counts=True), {}
        for name, line in lines.items():
            arms, fault = self.main.rounds.evidence.declared_arms, line.fault
            is_nominal = name in acting and (line.is_built_in or arms[line.arm(line.first)]["repeats_reference"])
            key, tried = fault.path.rpartition(".")[2], attempts.get(name, {"pass": [], "fail": []})
            own = {
                "path": fault.path, "with": fault.others,
                "unit": fault.unit if fault.unit is not None else key if key in ("ms", "steps") else "",
                "from": line.first, "to": line.at(line.distance(line.last)), "step": line.step,
                "expected": fault.expected, "expected_because": line.reason, "has_effect": name in acting,
                **described(line, found[name].looks, tried, line.first if is_nominal else None),
            }  # fmt: skip
            faults[name] = own | {"headroom": headroom(own)}
        return faults

    def budget(self, line: JointLine) -> dict[str, Any]:
        self._progress.reached("budget", 0)
        found = self.main.pursue(
            {line.name: (line, search(line, self._reference(), self.standard, None, from_start=False))}
        )
        attempts, looks = (
            self._confirmed({line.name: line}, found, self.joint, counts=False)[line.name],
            found[line.name].looks,
        )
        own = described(line, looks, attempts, 0)
        share, beyond = own.pop("last_pass"), own["first_fail"]
        blame = (
            None
            if beyond is None
            else blame_at(beyond, line, self.fresh, self.standard, is_exact=looks[beyond].is_exact)
        )
        return {"share": share, "values": line.values(share), "changes": line.changes(share), "blame": blame, **own}


def _is_cheap(plan: Plan) -> bool:
    """Whether episodes run as whole arrays, so that many cost little more than a few. It depends on the study alone."""
    group = plan.groups[0]
    is_wide = plan.most_lanes(group, keeps_steps=False) >= _CHEAP_CAP * group.spec.tasks
    return is_wide and all(policy.batched for policy in group.policies) and not group.rule_function


def find_margins(study: Declaration, only: Sequence[str], asked: dict[str, Any], rounds: Rounds) -> dict[str, Any]:
    with planning(study) as plan:
        (lines, warnings), reference = chosen_faults(plan, only), plan.study.arms[0].parts
        least_cap, world = _CHEAP_CAP if _is_cheap(plan) else _FEWEST_CAP, plan.study.world
    progress = _Progress(len(lines), rounds.options.watcher)
    rounds.options = replace(rounds.options, watcher=progress.watch)
    scanner = _Scanner(study, asked, rounds, progress, least_cap)
    baseline = baseline_of(scanner.main, scanner.requirement)
    faults = scanner.faults(lines) if baseline["verdict"] == "pass" else {}
    line = joint_line(lines, faults, weakest := weakest_first(faults))
    budget = scanner.budget(line) if line.margins else None
    featured = failing_arms(faults, budget)
    sides = [trials for trials in (scanner.fresh, scanner.joint) if trials.has_run]
    for trials in (scanner.main, *sides):
        trials.run(Quotas({}, featured=[trials.reference, *(featured if trials is scanner.main else ())]), closes=True)
    folders = [trials.rounds for trials in (scanner.main, *sides)]
    text = budget_file(reference, budget, world, study.privacy) if budget else None
    file = text and rounds.write(BUDGET_FILE, text)
    answer = {
        "name": study.name,
        "controller": rounds.evidence.controllers[0],
        "requirement": scanner.requirement.demand(),
        **{key: asked[key] for key in ("success_at_least", "assisted", "confidence")},
        "level": scanner.standard.level,
        "most_seeds": scanner.standard.cap,
        "baseline": baseline,
        "faults": faults,
        "weakest": weakest,
        "budget": budget,
        "episodes": sum(own.evidence.recorded_episodes for own in folders),
        "warnings": [*warnings, *rounds.warnings(effects=False)],
        **state_conditions(rounds.evidence).to_json(),
    }
    return rounds.keep(answer, *folders[1:]) | {"file": file}


def scan(
    study: Study | str | Path,
    folder: str | Path | None = None,
    *,
    at_least: float = 0.95,
    only: Sequence[str] | None = None,
    assisted: bool = False,
    confidence: float = 0.95,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Scan:
    """Find the margin of each fault that suits the world, or of those in `only`, and how much holds all at once."""
    asked = parse(Asked, to_plain({"at_least": at_least, "assisted": assisted, "confidence": confidence}), "")
    names = to_plain([only] if isinstance(only, str) else only or [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError('only takes the names of faults, as in ["actuator-delay", "payload"].')
    declared = declared_study(study, set)
    if len(declared.arms) > 1 or declared.requirements:
        log.info("A scan starts from [stack]. The study's other arms and its requirements are left out.")
    find = partial(find_margins, declared.variant(controller), names, asked.requirement())
    return ask(Scan, find, folder, run_options(workers, cluster, None, overwrite))

"""`scan`: the margin of every fault that suits the world, the weakest of them, and a budget for all together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from situated.analysis.conditions import state_conditions
from situated.analysis.requirements import Requirement
from situated.commands.arguments import resolve_study, run_options
from situated.commands.asking import Asked, ask
from situated.commands.scan.answer import Scan
from situated.commands.scan.arms import list_failing_arms
from situated.commands.scan.baseline import run_baseline
from situated.commands.scan.budget import format_budget_file, join_lines
from situated.commands.scan.choosing import choose_faults
from situated.commands.scan.findings import ScanFindings, rank_weakest_first
from situated.commands.scan.progress import Progress
from situated.commands.scan.scanner import Scanner
from situated.commands.scan.seeds import allot_seeds, choose_least_cap
from situated.commands.scan.stored_tests import TESTS_KEY
from situated.core.component import parse
from situated.core.errors import InputError
from situated.core.notices import send_note
from situated.core.records import Json
from situated.engine.plan.plan import planning
from situated.evidence.layout import BUDGET_FILE
from situated.runs.rounds import Rounds
from situated.study.declaration import Declaration
from situated.study.model import Study
from situated.study.values import to_plain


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
    """Find the margin of each fault that suits the world, and how much of every margin can be used at once.

    It starts from the study's `[stack]`, which must pass with no fault added. It then moves each built-in fault, and
    each fault in the study's `[scan]` tables, away from its harmless value. Wherever anything is random, a pass or a
    failure is claimed only once it is confirmed on seeds that the search never saw.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        folder: Where to keep the evidence. Without one, it is temporary.
        at_least: The least share of episodes that must succeed for a value to pass.
        only: The names of the faults to scan. By default it scans them all.
        assisted: Whether a success after an intervention counts.
        confidence: The confidence of each pass and each failure that is claimed.
        controller: Which controller to use, if the study has several.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        workers: How many worker processes to use, or 0 for none. By default a long run starts them by itself.
        cluster: The address of a Dask scheduler to run on, or a client.
        overwrite: Whether to replace what the folder holds.

    Returns:
        A `Scan`, with each fault's margin: the furthest value that is shown to pass, and the nearest that is shown to
        fail. Its budget is the share of every margin that passes with all the faults together.

    Example:
        >>> import situated
        >>> answer = situated.scan("tracker-settle", only=["sensor-delay"], set={"sensor.noise.std": 0})
        >>> delay = answer["faults"]["sensor-delay"]
        >>> delay["last_pass"], delay["first_fail"], delay["unit"]
        (1, 2, 'steps')
    """
    asked = parse(Asked, to_plain({"at_least": at_least, "assisted": assisted, "confidence": confidence}), "")
    names = _parse_names(only)
    declared = resolve_study(study, set)
    if len(declared.arms) > 1 or declared.requirements:
        send_note("A scan starts from [stack]. The study's other arms and its requirements are left out.")
    find = partial(_run_scan, declared.variant(controller), names, asked)
    return ask(Scan, find, folder, run_options(workers, cluster, time_limit=None, overwrite=overwrite))


def _parse_names(only: Sequence[str] | None) -> list[str]:
    """Check the argument `only`, which may also be a single name."""
    if isinstance(only, str):
        only = [only]
    names = to_plain(only or [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError('only takes the names of faults, as in ["actuator-delay", "payload"].')
    return names


def _run_scan(study: Declaration, only: Sequence[str], asked: Asked, rounds: Rounds) -> Json:
    """Scan a study into the folder of the `rounds`, store the answer there, and give its JSON."""
    with planning(study) as plan:
        chosen = choose_faults(plan, only)
        least_cap = choose_least_cap(plan)
        reference_stack = plan.study.arms[0].parts
        world = plan.study.world
    progress = Progress(len(chosen.lines), rounds.options.watcher)
    rounds.options = replace(rounds.options, watcher=progress.watch)
    requirement = Requirement(arm=study.arms[0].name, **asked.requirement())
    scanner = Scanner(study, requirement, allot_seeds(study.seeds, requirement, least_cap), rounds, progress)

    baseline = run_baseline(scanner.main, requirement)
    faults = scanner.find_margins(chosen.lines) if baseline.verdict == "pass" else {}
    joint_line = join_lines(chosen.lines, faults)
    budget = scanner.find_budget(joint_line) if joint_line.margins else None
    sides = scanner.close(list_failing_arms(faults, budget))

    file = None
    if budget:
        text = format_budget_file(budget, reference_stack, world, study.privacy)
        if text is not None:
            file = rounds.write_file(BUDGET_FILE, text)

    findings = ScanFindings(
        name=study.name,
        controller=rounds.evidence.controllers[0],
        requirement=requirement.demand(),
        success_at_least=requirement.figure,
        assisted=requirement.assisted,
        confidence=requirement.confidence,
        level=scanner.standard.level,
        most_seeds=scanner.standard.cap,
        baseline=baseline,
        faults=faults,
        weakest=rank_weakest_first(faults),
        budget=budget,
        episodes=sum(folder.evidence.recorded_episodes for folder in (rounds, *sides)),
        warnings=[*chosen.warnings, *rounds.collect_warnings(effects=False)],
        stated=state_conditions(rounds.evidence),
    )
    stored = rounds.keep(findings, *sides, grounds={TESTS_KEY: scanner.tests})
    return stored | {"file": file}

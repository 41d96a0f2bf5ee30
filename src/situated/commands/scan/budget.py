"""The joint budget: which faults go into it, which are to blame beyond it, and the file that holds it.

The budget is the share of every fault's margin that passes with all the faults acting at once.
"""

from collections.abc import Mapping

import tomlkit

from situated.analysis.scans.blame import measure_gains
from situated.commands.scan.arms import BUDGET_LINE, name_arm_without
from situated.commands.scan.findings import Budget, BudgetBlame, FaultMargin, rank_weakest_first
from situated.commands.scan.lines import FaultLine, JointLine
from situated.commands.scan.looks import Standard
from situated.commands.scan.trials import FEWEST_SEEDS, Trials
from situated.core.privacy import Privacy
from situated.evidence.format import encode, holds_objects
from situated.study.changes import Parts, apply_changes
from situated.study.faults import Fault
from situated.worlds.base import World

_WRAP_KEYWORDS = ("dt", "not_sensors")
"""The keys of a world that `wrap` must be given too, for the budget to mean the same there."""


def join_lines(lines: Mapping[str, FaultLine], faults: Mapping[str, FaultMargin]) -> JointLine:
    """Make the budget's line from the faults that have a margin. Of two that cannot act together, it has the weaker."""
    weakest = rank_weakest_first(faults)
    # A side that never failed has only a lower bound on its headroom, so it gives way to one that did.
    by_precedence = sorted(weakest, key=lambda name: faults[name].first_fail is None)
    margins: dict[str, tuple[FaultLine, float]] = {}
    for name in by_precedence:
        line = lines[name]
        last_pass = faults[name].last_pass
        if last_pass is None or last_pass == line.first:
            continue
        if not any(_exclude_each_other(line.fault, other.fault) for other, _ in margins.values()):
            margins[name] = (line, last_pass)
    weakest_first = {name: margins[name] for name in weakest if name in margins}
    return JointLine(name=BUDGET_LINE, first=0, last=1, step=None, margins=weakest_first)


def _exclude_each_other(first: Fault, second: Fault) -> bool:
    """Say whether two faults are two directions of one parameter, or two settings of one stage."""
    if first.path == second.path:
        return True
    return first.part == second.part and first.others != second.others


def run_blame(share: float, line: JointLine, trials: Trials, standard: Standard, *, is_exact: bool) -> BudgetBlame:
    """Leave each fault out in turn at a share that fails, on the same seeds.

    `is_exact` says that nothing is random at that share, so that the fewest seeds will do.
    """
    seeds = FEWEST_SEEDS if is_exact else 2 * standard.depth // 3
    whole_arm = line.arm(share)
    stacks = {whole_arm: line.changes(share)}
    arms_without = {}
    for name, value in line.values(share).items():
        fault_line, _ = line.margins[name]
        if value != fault_line.first:
            arm = name_arm_without(whole_arm, name)
            arms_without[name] = arm
            stacks[arm] = line.changes(share, without=name)

    looks = trials.look(stacks, dict.fromkeys(stacks, seeds))
    without = {name: looks[arm] for name, arm in arms_without.items()}
    gains = measure_gains(looks[whole_arm], without, standard.level)
    return BudgetBlame(share=share, seeds=seeds, rate=looks[whole_arm].rate, faults=gains)


def format_budget_file(budget: Budget, reference: Parts, world: World, privacy: Privacy) -> str | None:
    """Give the text of budget.toml, which has the whole stack: the `reference`'s own stages, and the faults.

    It is None if that stack has a Python object, which no file can name.
    """
    parts = privacy.hide(apply_changes(reference, list(budget.changes.items())))
    if holds_objects(encode(parts)):
        return None

    keywords = "".join(f", {key}={value!r}" for key, value in world.to_table().items() if key in _WRAP_KEYWORDS)
    document = tomlkit.document()
    for comment in (
        f"Every fault together, each at {100 * budget.share:.3g}% of its margin. Whole steps are rounded down.",
        'In a study of the same [world], use it as stack = "PATH" or arms.NAME = "PATH".',
        f'To train against it, use situated.wrap(env, "PATH"{keywords}).',
    ):
        document.add(tomlkit.comment(comment))

    stack = tomlkit.table(is_super_table=False)  # Or tomlkit 0.13 leaves out the header above a single part.
    for part, keys in parts.items():
        parameters = tomlkit.inline_table()
        parameters.update(keys)
        if "." in part:
            stack.append(tomlkit.key(part.split(".")), parameters)
        else:  # tomlkit 0.13 cannot add a dotted key of one part.
            stack.append(part, parameters)
    document.append("stack", stack)
    stack.trivia.indent = ""  # Appending a table puts a blank line above it.
    return tomlkit.dumps(document)

"""The joint budget: how much of every margin holds with all the faults together, and who is to blame beyond it."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from situated.commands.scan.lines import FaultLine, JointLine
from situated.commands.scan.looks import Standard, blame_rows, without_arm
from situated.commands.scan.trials import Trials
from situated.core.privacy import Privacy
from situated.evidence.format import encode, holds_objects
from situated.study.changes import Parts, apply_changes
from situated.worlds.base import World


def joint_line(lines: Mapping[str, FaultLine], faults: Mapping[str, Any], weakest: Sequence[str]) -> JointLine:
    """Two sides of one number cannot act together, and nor can two settings of one stage. The weaker is taken."""
    margins: dict[str, tuple[FaultLine, float]] = {}
    # A side that never failed has only a lower bound on its headroom.
    for name in sorted(weakest, key=lambda name: faults[name]["first_fail"] is None):
        line, end = lines[name], faults[name]["last_pass"]
        clashes = (
            other.fault.path == line.fault.path
            or (other.fault.part == line.fault.part and other.fault.others != line.fault.others)
            for other, _ in margins.values()
        )
        if end not in (None, line.first) and not any(clashes):
            margins[name] = line, end
    return JointLine("budget", 0, 1, None, {name: margins[name] for name in weakest if name in margins})


def blame_at(share: float, line: JointLine, trials: Trials, standard: Standard, *, is_exact: bool) -> dict[str, Any]:
    """Each fault is left out in turn, on the same seeds."""
    arm, seeds = line.arm(share), 2 if is_exact else 2 * standard.depth // 3
    acting = [name for name, value in line.values(share).items() if value != line.margins[name][0].first]
    stacks = {arm: line.changes(share)} | {without_arm(arm, name): line.changes(share, name) for name in acting}
    looks = trials.look(stacks, dict.fromkeys(stacks, seeds))
    rows = blame_rows(looks[arm], {name: looks[without_arm(arm, name)] for name in acting}, standard.level)
    return {"share": share, "seeds": seeds, "rate": looks[arm].rate, "faults": rows}


def budget_file(reference: Parts, budget: Mapping[str, Any], world: World, privacy: Privacy) -> str | None:
    """The whole stack, with the reference's own stages. None if that has a Python object, which no file can name."""
    parts = privacy.hide(apply_changes(reference, list(budget["changes"].items())))
    if holds_objects(encode(parts)):
        return None
    keywords = "".join(f", {key}={value!r}" for key, value in world.to_table().items() if key in ("dt", "not_sensors"))
    lines = [
        f"# Every fault together, each at {100 * budget['share']:.3g}% of its margin. Whole steps are rounded down.",
        '# In a study of the same [world], use it as stack = "PATH" or arms.NAME = "PATH".',
        f'# To train against it, use situated.wrap(env, "PATH"{keywords}).',
        "[stack]",
    ]
    for part, keys in parts.items():
        (table := tomlkit.inline_table()).update(keys)
        lines.append(f"{tomlkit.key(part.split('.')).as_string()} = {table.as_string()}")
    return "\n".join(lines) + "\n"

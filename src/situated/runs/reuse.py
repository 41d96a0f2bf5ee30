"""Whether stored evidence belongs to a study, and what the study adds to it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from situated.core.errors import InputError, format_list
from situated.core.paths import format_path
from situated.engine.plan.plan import Plan
from situated.evidence.beside import Question
from situated.evidence.format import Block, count_seeds_by_arm, encode
from situated.evidence.manifest import Manifest
from situated.evidence.places import hidden_folders
from situated.evidence.reader import Evidence

REMEDY = "Choose another folder with -o, or replace it with --overwrite (from Python, overwrite=True)."
_MAY_GROW = ("seeds", "arms", "sweep", "grid", "sample", "require")


def _text(value: Any) -> str:
    return json.dumps(encode(value), sort_keys=True)


def _identity(manifest: Manifest, arms: set[str], stages: Iterable[str]) -> dict[str, str]:
    """All that must be equal for stored episodes to be this run's episodes, by the name a user knows it under."""
    world, code = manifest.world, manifest.fingerprints()
    facts = {key: value for key, value in manifest.study.stored().items() if key not in _MAY_GROW}
    facts |= {
        f'the arm "{arm["name"]}"': [arm["stack"], arm["own_draws"]] for arm in manifest.arms if arm["name"] in arms
    }
    facts |= {
        "require": [requirement for requirement in manifest.study.require if requirement["arm"] in arms],
        "the controller's code or files": [controller.fingerprint for controller in manifest.controllers.values()],
        "the world's code or files": [world.fingerprint, world.stored()["signals"], world.tasks, world.task_family],
        "the order of its metrics and tasks": [list(manifest.study.metrics), list(manifest.study.tasks)],
        "the success rule's code": code["success"],
        "the code of its stages": {name: code["stack"].get(name) for name in stages},
    }
    return {name: _text(value) for name, value in facts.items()}


def _added_seeds(old: Sequence[int], new: Sequence[int]) -> list[Sequence[int]] | None:
    """None if some are gone."""
    if isinstance(old, range) and isinstance(new, range):
        ends: list[Sequence[int]] = [range(new.start, old.start), range(old.stop, new.stop)]
        return [span for span in ends if span] if new.start <= old.start and old.stop <= new.stop else None
    if len(old) > len(new):
        return None
    if isinstance(new, range):
        edges = zip([new.start, *(seed + 1 for seed in old)], [*old, new.stop], strict=True)
        gaps: list[Sequence[int]] = [range(first, stop) for first, stop in edges if first < stop]
        return gaps if old[0] in new and old[-1] in new else None
    added = sorted(set(new) - set(old))
    return ([added] if added else []) if len(added) + len(old) == len(new) else None


def check_kind(stored: Evidence, question: Question | None) -> None:
    """Refuse evidence that the `question` cannot add to without spoiling it. None stands for a plain run."""
    place, owner = (
        format_path(stored.folder),
        stored.unanswered_command or (stored.stored_answer[0] if stored.stored_answer else None),
    )
    if stored.origin != "run":
        what = "a scored log" if stored.log else "evidence that was scored again by another rule"
        raise InputError(f"{place} holds {what}, and nothing can be run into that. {REMEDY}")
    if question and owner not in (None, question.command):
        raise InputError(f"{place} holds the evidence of `situated {owner}`, whose answer would be lost. {REMEDY}")
    if stored.privacy and (stored.privacy.secrets or stored.privacy.has_hidden_names):
        raise InputError(
            f"an earlier release stored a secret, or a path in a name, in {place}, and adding to it would keep that. "
            f"{REMEDY}"
        )


def _other_folders(plan: Plan, stored: Evidence) -> list[str]:
    """The stand-ins that stood for another folder than they do now, where that one is still there."""
    before = hidden_folders(stored)
    now = {name: (plan.study.folder / folder).resolve() for name, folder in plan.study.privacy.folders.items()}
    return [f"the place of {name}" for name in before.keys() & now.keys() if Path(before[name]) != now[name]]


def blocks_up_to(plan: Plan, blocks: Sequence[Block], quotas: Mapping[str, int]) -> list[Block]:
    """The blocks, and more that give those arms at least so many of the first seeds."""
    have, alike = count_seeds_by_arm(blocks), dict[tuple[int, int], list[str]]()
    for arm, quota in quotas.items():
        if (stop := min(quota, len(plan.seeds))) > have[arm]:
            alike.setdefault((have[arm], stop), []).append(arm)
    return [
        *blocks,
        *(
            Block(number, tuple(arms), plan.seeds[first:stop], plan.keeps_all_steps)
            for number, ((first, stop), arms) in enumerate(alike.items(), len(blocks))
        ),
    ]


def blocks_of(plan: Plan, manifest: Manifest, stored: Evidence | None, quotas: Mapping[str, int]) -> list[Block]:
    """The stored blocks, and more for any seeds and arms that the study adds. Any other study is refused."""
    arms = tuple(arm.name for arm in plan.study.arms)
    first_looks = {arm: quotas.get(arm, len(plan.seeds)) for arm in arms} if plan.study.stop_early else {}
    if stored is None:
        return blocks_up_to(plan, [], first_looks) or [Block(0, arms, plan.seeds, plan.keeps_all_steps)]
    old_arms, stages = set(stored.arms), stored.manifest.fingerprints()["stack"]
    before, now = (_identity(version, old_arms, stages) for version in (stored.manifest, manifest))
    seeds = _added_seeds(stored.seeds, plan.seeds)
    if stored.stops_early and not all(span[0] > stored.seeds[-1] for span in seeds or ()):
        seeds = None  # they are read in order, so more can only follow
    differing = [name for name in before | now if before.get(name) != now.get(name)] + (
        ["seeds"] if seeds is None else []
    )
    differing += _other_folders(plan, stored)
    if seeds is None or differing:
        causes = [name for name in differing if name in manifest.study.model_fields_set] or differing
        raise InputError(
            f"{format_path(stored.folder)} holds evidence of another study: it differs in {format_list(causes, 6)}. "
            f"{REMEDY}"
        )
    if first_looks:
        return blocks_up_to(plan, stored.blocks, first_looks)
    added = [(tuple(stored.arms), span) for span in seeds]
    if new_arms := tuple(name for name in arms if name not in old_arms):
        added.append((new_arms, plan.seeds))
    return [
        *stored.blocks,
        *(Block(number, *contents, plan.keeps_all_steps) for number, contents in enumerate(added, len(stored.blocks))),
    ]

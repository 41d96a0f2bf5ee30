"""Whether stored evidence belongs to a study, and what the study adds to it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from situated.analysis.older.reusing import stores_secrets
from situated.core.errors import InputError, format_list
from situated.core.paths import format_path
from situated.engine.plan.plan import Plan
from situated.evidence.beside import Question
from situated.evidence.format import Block, count_seeds_by_arm, encode
from situated.evidence.manifest import Manifest
from situated.evidence.places import hidden_folders
from situated.evidence.reader import Evidence

REMEDY = "Choose another folder with -o, or replace it with --overwrite (from Python, overwrite=True)."
"""How an error ends that refuses a folder for what it holds."""

_KEYS_THAT_MAY_GROW = ("seeds", "arms", "sweep", "grid", "sample", "require")
_MOST_DIFFERENCES_NAMED = 6

_SeedSets = list[Sequence[int]]
"""Sorted seeds, in one range or list for each block that they need."""


def check_reusable(stored: Evidence, question: Question | None, *, grows: bool = False) -> None:
    """Refuse evidence that the `question` cannot add to without spoiling it. None stands for a plain run.

    A run that `grows` round by round can add only to another such, and nothing else can.
    """
    place = format_path(stored.folder)
    if stored.origin != "run":
        what = "a scored log" if stored.log else "evidence that was scored again by another rule"
        raise InputError(f"{place} holds {what}, and nothing can be run into that. {REMEDY}")

    owner = stored.unanswered_command
    if not owner and stored.stored_answer:
        owner, _ = stored.stored_answer
    if question and owner not in (None, question.command):
        raise InputError(f"{place} holds the evidence of `situated {owner}`, whose answer would be lost. {REMEDY}")

    if stored.is_grown and not grows:
        raise InputError(f"{place} holds a search, whose arms have seeds of their own. {REMEDY}")
    if grows and not stored.is_grown:
        what = f"an earlier release's `situated {owner}`" if owner else "a plain run"
        raise InputError(f"{place} holds the evidence of {what}, which this search cannot add to. {REMEDY}")

    if stores_secrets(stored):
        raise InputError(
            f"an earlier release stored a secret, or a path in a name, in {place}, and adding to it would keep that. "
            f"{REMEDY}"
        )


def lay_out_blocks(plan: Plan, manifest: Manifest, stored: Evidence | None, quotas: Mapping[str, int]) -> list[Block]:
    """Give the stored blocks, and more for any seeds and arms that the study adds.

    Args:
        plan: The study's plan.
        manifest: Its manifest, as it would be stored.
        stored: The evidence that is to be added to, if there is any.
        quotas: The seeds that each arm starts with, if the study stops early. One that is left out gets all.

    Raises:
        InputError: If the evidence is of another study.
    """
    arms = tuple(arm.name for arm in plan.study.arms)
    first_looks = {}
    if plan.study.stop_early:
        first_looks = {arm: quotas.get(arm, len(plan.seeds)) for arm in arms}

    if stored is None:
        if blocks := extend_blocks_to_quotas(plan, [], first_looks):
            return blocks
        return [Block(0, arms, plan.seeds, plan.keeps_all_steps)]

    added_seeds = _check_same_study(plan, manifest, stored)
    if first_looks:
        return extend_blocks_to_quotas(plan, stored.blocks, first_looks)
    blocks = list(stored.blocks)
    for seeds in added_seeds:
        blocks.append(Block(len(blocks), tuple(stored.arms), seeds, plan.keeps_all_steps))
    stored_arms = set(stored.arms)
    if added_arms := tuple(name for name in arms if name not in stored_arms):
        blocks.append(Block(len(blocks), added_arms, plan.seeds, plan.keeps_all_steps))
    return blocks


def extend_blocks_to_quotas(plan: Plan, blocks: Sequence[Block], quotas: Mapping[str, int]) -> list[Block]:
    """Give the `blocks`, and more, so that each arm in `quotas` has at least that many of the plan's first seeds."""
    counts = count_seeds_by_arm(blocks)
    arms_by_stretch: dict[tuple[int, int], list[str]] = {}
    for arm, quota in quotas.items():
        stop = min(quota, len(plan.seeds))
        if stop > counts[arm]:
            arms_by_stretch.setdefault((counts[arm], stop), []).append(arm)

    extended = list(blocks)
    for (first, stop), arms in arms_by_stretch.items():
        extended.append(Block(len(extended), tuple(arms), plan.seeds[first:stop], plan.keeps_all_steps))
    return extended


def _check_same_study(plan: Plan, manifest: Manifest, stored: Evidence) -> _SeedSets:
    """Refuse a study that does more than add seeds and arms to the stored one, and give the seeds that it adds."""
    differences = _list_differences(manifest, stored)
    added_seeds = _find_added_seeds(stored.seeds, plan.seeds)
    if added_seeds and stored.stops_early and any(seeds[0] <= stored.seeds[-1] for seeds in added_seeds):
        added_seeds = None  # Such a study's seeds are read in order, so more can only follow.
    if added_seeds is None:
        differences.append("seeds")
    differences += _list_moved_folders(plan, stored)
    if added_seeds is not None and not differences:
        return added_seeds
    raise _other_study_error(manifest, stored, differences)


def check_same_grown_study(plan: Plan, manifest: Manifest, stored: Evidence) -> None:
    """Refuse a growing run that is not of the stored one's study. Its public `manifest` should have the stored arms."""
    differences = _list_differences(manifest, stored)
    if plan.seeds[0] != stored.seeds[0]:
        differences.append("seeds")
    differences += _list_moved_folders(plan, stored)
    if differences:
        raise _other_study_error(manifest, stored, differences)


def _list_differences(manifest: Manifest, stored: Evidence) -> list[str]:
    """Name all but the seeds in which a study differs from the stored one, leaving out the arms that it adds."""
    arms = set(stored.arms)
    stages = stored.manifest.fingerprints()["stack"]
    stored_identity = _describe_identity(stored.manifest, arms, stages)
    identity = _describe_identity(manifest, arms, stages)
    return [name for name in stored_identity | identity if stored_identity.get(name) != identity.get(name)]


def _other_study_error(manifest: Manifest, stored: Evidence, differences: Sequence[str]) -> InputError:
    # A key that the study sets is the likeliest cause of any other differences.
    causes = [name for name in differences if name in manifest.study.model_fields_set]
    if not causes:
        causes = list(differences)
    return InputError(
        f"{format_path(stored.folder)} holds evidence of another study: it differs in "
        f"{format_list(causes, _MOST_DIFFERENCES_NAMED)}. {REMEDY}"
    )


def _describe_identity(manifest: Manifest, arms: set[str], stages: Iterable[str]) -> dict[str, str]:
    """Give as text all that must be equal for stored episodes to be a study's own, by the name that a user knows.

    Args:
        manifest: The manifest of the study, or the stored one.
        arms: The names of the stored arms.
        stages: The names in the stored fingerprint of the stack.
    """
    world = manifest.world
    code = manifest.fingerprints()
    facts = {key: value for key, value in manifest.study.stored().items() if key not in _KEYS_THAT_MAY_GROW}
    for arm in manifest.arms:
        if arm["name"] in arms:
            facts[f'the arm "{arm["name"]}"'] = [arm["stack"], arm["own_draws"]]
    facts |= {
        "require": [requirement for requirement in manifest.study.require if requirement["arm"] in arms],
        "the controller's code or files": [controller.fingerprint for controller in manifest.controllers.values()],
        "the world's code or files": [world.fingerprint, world.stored()["signals"], world.tasks, world.task_family],
        "the order of its metrics and tasks": [list(manifest.study.metrics), list(manifest.study.tasks)],
        "the success rule's code": code["success"],
        "the code of its stages": {name: code["stack"].get(name) for name in stages},
    }
    return {name: json.dumps(encode(value), sort_keys=True) for name, value in facts.items()}


def _find_added_seeds(old: Sequence[int], new: Sequence[int]) -> _SeedSets | None:
    """Find the seeds that `new` adds to `old`, or give None if it lacks some of `old`. Both must be sorted."""
    if isinstance(old, range) and isinstance(new, range):
        if old.start < new.start or new.stop < old.stop:
            return None
        ends = [range(new.start, old.start), range(old.stop, new.stop)]
        return [seeds for seeds in ends if seeds]
    if len(old) > len(new):
        return None

    if isinstance(new, range):
        if old[0] not in new or old[-1] not in new:
            return None
        gap_starts = [new.start, *(seed + 1 for seed in old)]
        gap_stops = [*old, new.stop]
        return [range(start, stop) for start, stop in zip(gap_starts, gap_stops, strict=True) if start < stop]

    added = sorted(set(new) - set(old))
    if len(added) + len(old) != len(new):
        return None
    if not added:
        return []
    return [added]


def _list_moved_folders(plan: Plan, stored: Evidence) -> list[str]:
    """Name the hidden folders, by their placeholders, that have moved since the run, if the old one is still there."""
    before = hidden_folders(stored)
    now = {name: (plan.study.folder / folder).resolve() for name, folder in plan.study.privacy.folders.items()}
    return [f"the place of {name}" for name in before.keys() & now.keys() if Path(before[name]) != now[name]]

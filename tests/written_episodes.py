"""Episodes that are written out in a test, and a stand-in for the evidence that would hold them."""

from dataclasses import fields
from types import SimpleNamespace

import polars as pl

from situated.analysis.arms import ArmRow
from situated.evidence.format import FACTS, fill_columns
from situated.evidence.origin import EDITION

# Under the rule "survive".
WON = {"end": "horizon"}
LOST = {"end": "terminated"}
BROKEN = {"end": "error"}
UNSCORED = {"end": "horizon", "undecided": "rows are missing"}


def facts_of(episodes):
    """A fact that an episode does not give is null."""
    return fill_columns(pl.DataFrame(episodes, infer_schema_length=None), FACTS)


def arm_of(name, stack=(), **keys):
    return {"name": name, "stack": dict(stack), "changes": {}, "quantities": [], "section": "arms"} | keys


def row_of(**figures):
    return ArmRow(**dict.fromkeys(field.name for field in fields(ArmRow)) | figures)


def declaring(*arms, world=(), study=(), **attributes):
    """Evidence of the controller "c" on some arms, without its episodes."""
    signals = {name: SimpleNamespace(left_out=[], width=1) for name in ("state", "reading", "command")}
    world = {"dt": None, "horizon": 10, "signals": signals, "task_family": "", "implementation": ""} | dict(world)
    flags = dict.fromkeys(("seeded", "deterministic", "is_robot", "never_ends", "never_terminates"), False)
    defaults = {
        "world": SimpleNamespace(**flags | world),
        "study": SimpleNamespace(
            **{"success": {"kind": "survive"}, "metrics": {}, "tasks": {}, "log": None} | dict(study)
        ),
        "manifest": SimpleNamespace(arms=arms, edition=EDITION, rescored=None, conditions={}),
        "controllers": ["c"],
        "arms": [arm["name"] for arm in arms],
        "declared_arms": {arm["name"]: arm for arm in arms},
        "reference": arms[0] if arms else None,
        "tasks": 1,
        "parts": {},
        "repeatability": {},
        "is_complete": True,
        "was_topped_up": lambda arm: False,
        **dict.fromkeys(("log", "stored_answer", "unanswered_command")),
        **dict.fromkeys(("stops_early", "is_grown", "keeps_its_old_answer", "draws_by_seed_alone"), False),
    }
    return SimpleNamespace(**defaults | attributes)


def holding(episodes_by_arm, tasks=1, **keys):
    """Evidence with each arm's episodes, by task and seed. An arm that has fewer than another stopped early."""
    sizes = [len(episodes) for episodes in episodes_by_arm.values()]
    per_arm = max(sizes)
    seeds = range(per_arm // tasks)
    rows = []
    for arm, episodes in episodes_by_arm.items():
        for place, episode in enumerate(episodes):
            task, seed = divmod(place, len(episodes) // tasks)
            rows.append({"controller": "c", "arm": arm, "task": task, "seed": seed} | episode)
    starts = {arm: number * per_arm for number, arm in enumerate(episodes_by_arm)}
    return declaring(
        *map(arm_of, episodes_by_arm),
        tasks=tasks,
        seeds=seeds,
        sizes=sizes,
        per_arm=per_arm,
        stops_early=min(sizes) < per_arm,
        span=lambda controller, arm: range(starts[arm], starts[arm] + per_arm),
        position=lambda: pl.col("arm").replace_strict(starts) + pl.col("task") * len(seeds) + pl.col("seed"),
        stream_episodes=lambda columns, spans: [facts_of(rows).select(columns)],
        **keys,
    )

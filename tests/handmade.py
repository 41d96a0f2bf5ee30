"""Rules, worlds, episodes and steps that are written out by hand, for scoring without running anything."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from situated.core.signals import vector_signal
from situated.core.spec import WorldSpec
from situated.core.times import Clock
from situated.evidence.format import FACTS, STEPS, fill_columns
from situated.scoring.outcomes import score
from situated.scoring.rules import parse_rule


def rule_of(kind, metrics=None, **keys):
    return parse_rule({"kind": kind, **keys}, metrics or {}, Clock(None))


def world_of(width=1, **fields):
    """A world with a target for each channel of its state, whose steps last 0.5 s."""
    signal = vector_signal(width)
    world = WorldSpec(signal, signal, signal, horizon=10, task_family="", dt=0.5, goal=signal, has_target=True)
    return replace(world, **fields)


def episodes_of(*rows):
    """By default each has run alone to a horizon of three steps."""
    usual = {"controller": "c", "arm": "a", "end": "horizon", "steps": 3, "interventions": 0}
    return fill_columns(pl.DataFrame([usual | row for row in rows], infer_schema_length=None), FACTS)


def steps_along(*paths, **columns):
    """Each path is an episode's states, from the one before its first step. A column has a value for every step."""
    usual = dict.fromkeys(("alarm", "began", "intervened", "terminated"), False)
    usual |= {"arm": "a", "stepped": True, "reward": 1.0, "command": [0.0]}
    rows = []
    for row, path in enumerate(paths):
        states = np.array(path, float).reshape(len(path), -1).tolist()
        for step, (before, after) in enumerate(pairwise(states)):
            own = {"row": row, "step": step, "state": before, "next_state": after, "target": [0.0] * len(after)}
            rows.append(usual | own | {name: values[len(rows)] for name, values in columns.items()})
    times = {"time": pl.Float64} if "time" in columns else {}
    return pl.DataFrame(rows, {**STEPS, "row": pl.Int64, **times})


def outcomes_of(episodes, rule):
    return score(episodes, rule)["outcome"].to_list()

"""The data of the page's viewer."""

import base64
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.failures import add_why, sort_worst_first
from situated.analysis.summary import Summary
from situated.analysis.sweeps import find_grid_lines, find_sweep_lines
from situated.evidence.derived import to_matrix
from situated.evidence.format import ARM_COLUMNS, CLOSING, FRAMES, GAP, KEY_COLUMNS, EpisodeKey
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.page.episodes import _candidates
from situated.reporting.page.poses import _poses
from situated.reporting.page.signals import _SIGNALS, MOST_STEPS, _traces, _width
from situated.scoring.error import ErrorMeasure
from situated.scoring.outcomes import read_rule

_CHANNELS = (24, 12, 6, 3)
_MOST_EPISODES = 600
_MOST_NUMBERS = 1_200_000


def _frames(evidence: Evidence) -> dict[tuple[Any, ...], list[dict[str, Any]]]:
    found: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for name in evidence.parts.get(CLOSING, {}).get("files", ()):
        for row in evidence.read(name, list(FRAMES)).iter_rows(named=True) if name.startswith("probes/") else ():
            pictures = {side: base64.b64encode(row[f"as_{side}"]).decode() for side in ("rendered", "observed")}
            found.setdefault(tuple(map(row.get, KEY_COLUMNS)), []).append(
                {"step": row["step"], "shape": row["shape"], **pictures}
            )
    return found


def _judged(evidence: Evidence, channels: int) -> dict[str, Any]:
    """The tolerance, and for each channel of the state that it bounds directly, which part of the target is its own."""
    rule, world = read_rule(evidence), evidence.world
    tolerance, spec = getattr(rule, "tolerance", None), replace(world.spec(), horizon=sys.maxsize)
    if evidence.gives_errors or not (rule.needs().measures_error or world.is_robot) or world.signals["state"].left_out:
        return {"angles": (), "tolerance": tolerance, "judged": {}}
    measure, picks = ErrorMeasure(rule.needs(), spec), np.array(world.output or [])
    states = {output: output for output in measure.channels}
    if spec.follows_speeds:
        return {"angles": (), "tolerance": tolerance, "judged": states}
    if world.output is not None:  # an output that is one channel of the state is drawn there
        states = {row: int(picks[row].argmax()) for row in states if picks[row].max() == np.abs(picks[row]).sum() == 1}
    rows = dict(zip(measure.channels, measure.target_rows, strict=True))
    return {
        "angles": [states[measure.channels[row]] for row in measure.angles if measure.channels[row] in states],
        "tolerance": tolerance,
        "judged": {state: rows[output] for output, state in states.items() if rows[output] < channels},
    }


def viewer_data(evidence: Evidence, summary: Summary, shown: Sequence[tuple[str, str]]) -> dict[str, Any] | None:
    """For the (controller, arm) pairs in `shown`, or those whose steps were sampled. None if no steps are stored."""
    if not evidence.has_steps:
        return None
    world = evidence.world
    chosen = _candidates(evidence, summary, pl.DataFrame(shown, schema=list(ARM_COLUMNS), orient="row")).filter(
        pl.col("steps") > 0
    )
    length = pl.col("steps").clip(0, MOST_STEPS)
    needed = chosen.filter(pl.col("turn") < 0.5).select(1.2 * length.sum()).item()  # every arm's worst, and a little
    channels = next((count for count in _CHANNELS if needed * _width(world, count) <= _MOST_NUMBERS), _CHANNELS[-1])
    chosen = chosen.filter((length * _width(world, channels)).cum_sum() <= _MOST_NUMBERS).head(_MOST_EPISODES)
    chosen = add_why(sort_worst_first(chosen), evidence).with_columns(row=pl.int_range(pl.len()))
    if not chosen.height:
        return None
    keys, spans = (
        chosen.select(*KEY_COLUMNS, "row"),
        [evidence.span_of(EpisodeKey(*key)) for key in chosen.select(*KEY_COLUMNS).rows()],
    )
    columns = [*KEY_COLUMNS, "step", "score", "error", "alarm", "intervened", GAP, *_SIGNALS, "next_state"]
    steps = pl.concat(
        file.join(keys, on=list(KEY_COLUMNS)) for file in evidence.read_files("steps", columns, spans)
    ).sort("row", "step")
    arrays = {name: to_matrix(steps[name].list.head(channels)) for name in (*_SIGNALS, "next_state")}
    names = {name: signal.names[:channels] for name, signal in world.signals.items()}
    if world.spec().follows_speeds:  # the speeds that it is judged by come first
        for name in ("state", "next_state"):
            arrays[name] = np.hstack([world.spec().output(to_matrix(steps[name]).T).T, arrays[name]])
        names["state"] = [*world.outputs, *names["state"]]
    arrays |= {name: steps[name].fill_null(np.nan).to_numpy()[:, None] for name in ("score", "error")}
    arrays |= {name: steps[name].fill_null(False).to_numpy() for name in ("alarm", "intervened")}
    arrays |= {"gap": steps[GAP].fill_null(-1).to_numpy(), "is_blank": steps["intervened"].is_null().to_numpy()}
    edges = np.searchsorted(steps["row"].to_numpy(), np.arange(chosen.height + 1)).tolist()
    frames, changes = _frames(evidence), Changes.of(evidence)
    episodes = [
        {key: episode[key] for key in (*KEY_COLUMNS, "episode", "outcome", "why", "steps", "final_error", "return")}
        | {"seed": str(episode["seed"])}  # JavaScript's numbers are too short for some
        | {"frames": frames.get(tuple(map(episode.get, KEY_COLUMNS)), [])}
        | _traces(episode, arrays, slice(edges[row], edges[row + 1]), changes)
        | (_poses(steps[edges[row] : edges[row + 1]], episode, evidence) if world.is_robot else {})
        for row, episode in enumerate(chosen.iter_rows(named=True))
        if edges[row] < edges[row + 1]
    ]
    present = {episode["arm"] for episode in episodes}
    arms = [name for name in evidence.arms if name in present]
    lines = [
        {"path": line.path, "stops": [pair for pair in zip(line.labels, line.arms, strict=True) if pair[1] in present]}
        for line in (*find_sweep_lines(evidence), *find_grid_lines(evidence, arms))
    ]
    is_line, is_paired = evidence.study.world["kind"] == "line", evidence.is_paired
    return {
        "episodes": episodes,
        "reference": evidence.arms[0],
        "arms": [
            {"name": name, "changes": changes(name), "is_paired": is_paired and not changes.arms[name]["own_draws"]}
            | _fixtures(evidence.declared_arms[name]["stack"])
            for name in arms
        ],
        "sliders": [line for line in lines if len(line["stops"]) > 1],
        "widths": {name: arrays[name].shape[1] for name in _SIGNALS},
        "names": names,
        "skeleton": world.skeleton,
        "cells": evidence.study.world.get("cells", [-2, 2]) if is_line else None,
        "dt": world.dt,
        "tasks": list(evidence.study.tasks),
        "channels": channels,
        **_judged(evidence, channels),
    }


def _fixtures(stack: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    barriers = [
        sum(stage["between"]) / 2
        for path, stage in stack.items()
        if path.startswith("environment.") and "between" in stage and stage.get("kind", "barrier") == "barrier"
    ]
    return {"threshold": stack.get("monitor", {}).get("threshold"), "barriers": barriers}

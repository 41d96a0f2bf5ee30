"""The stored episodes that go into the viewer. Nothing is run again for it."""

import base64
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.failures import add_why, sort_worst_first
from situated.analysis.summary import Summary
from situated.analysis.sweeps import find_grid_lines, find_sweep_lines
from situated.evidence.derived import to_matrix
from situated.evidence.format import ARM_COLUMNS, CLOSING, FACTS, FRAMES, GAP, KEY_COLUMNS, EpisodeKey
from situated.evidence.manifest import WorldRecord
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.page.events import disturbances, events_of
from situated.scoring.error import ErrorMeasure
from situated.scoring.outcomes import read_rule, score

MOST_ARMS = 100
_CHANNELS = (24, 12, 6, 3)
MOST_STEPS = 5000
_EPISODES_AN_ARM = 12
_MOST_EPISODES = 600
_MOST_NUMBERS = 1_200_000
_LARGEST = 1e38
_FRAME_SECONDS = 0.04
_SIGNALS = ("state", "measured", "observed", "command", "applied", "target")
_PAIR = ("controller", "task", "seed")


def _candidates(evidence: Evidence, summary: Summary, arms: pl.DataFrame) -> pl.DataFrame:
    """Scored episodes with stored steps, each with its `turn`: each arm's worst, then its first and their partners."""
    rule = read_rule(evidence)
    if evidence.manifest.all_steps:
        spans = [evidence.span(*arm) for arm in arms.rows()]

        def blocks() -> Iterator[pl.DataFrame]:
            return (block.join(arms, on=ARM_COLUMNS, how="semi") for block in evidence.stream_episodes(spans=spans))
    else:
        stored = evidence.read_part(CLOSING, "steps").select(*KEY_COLUMNS).unique()
        known = (
            pl.concat([summary.worst, summary.firsts])
            .unique(list(KEY_COLUMNS))
            .join(stored, on=list(KEY_COLUMNS), how="semi")
        )
        lacking = [
            evidence.span_of(EpisodeKey(*key)) for key in stored.join(known, on=list(KEY_COLUMNS), how="anti").rows()
        ]
        rest = [
            block.join(stored, on=list(KEY_COLUMNS), how="semi")
            for block in (evidence.stream_episodes(spans=lacking) if lacking else ())
        ]
        sample = pl.concat([known.select(*FACTS), *rest]).unique(list(KEY_COLUMNS))

        def blocks() -> Iterator[pl.DataFrame]:
            return iter([sample])

    def ranked(rows: pl.DataFrame) -> pl.DataFrame:
        return sort_worst_first(rows).with_columns(turn=pl.int_range(pl.len()).over(ARM_COLUMNS))

    is_first = (pl.col("task") == 0) & (pl.col("seed") == evidence.seeds[0])
    is_wanted = (pl.col("turn") < _EPISODES_AN_ARM) | is_first
    worst = ranked(pl.concat(ranked(score(block, rule)).filter(is_wanted) for block in blocks())).filter(is_wanted)
    turns = worst.group_by(_PAIR).agg(pl.when(is_first).then(0).otherwise("turn").min().alias("turn"))
    partners = pl.concat(score(block, rule).join(turns, on=_PAIR) for block in blocks())
    later = pl.when(is_first | (pl.col("arm") == evidence.arms[0])).then(0).otherwise(_EPISODES_AN_ARM)
    partners = partners.with_columns(turn=pl.col("turn") + later + 0.5).select(worst.columns)
    every = pl.concat([worst.cast({"turn": pl.Float64}), partners])
    return every.sort("turn", evidence.position()).unique(list(KEY_COLUMNS), keep="first", maintain_order=True)


def _packed(values: Any) -> str:
    """As float32. A finite value beyond its range is held at the edge, so that a divergence can be seen."""
    held = np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), values)
    return base64.b64encode(np.ascontiguousarray(held.T, "<f4").tobytes()).decode()


def _traces(episode: Mapping[str, Any], arrays: Mapping[str, Any], own: slice, changes: Changes) -> dict[str, Any]:
    """Its events, and its signals as float32, with the state running on to the end of the last step."""
    start = max(own.start, own.stop - MOST_STEPS)
    first, cut = start - own.start, {name: values[start : own.stop] for name, values in arrays.items()}
    events = sorted(events_of(episode, cut, first, changes), key=lambda event: event.first)
    holes = [[first + step, int(cut["gap"][step])] for step in np.flatnonzero(cut["gap"] > 0).tolist()]
    cut["state"] = np.vstack([cut["state"], cut["next_state"][-1:]])
    signals = {name: _packed(cut[name]) for name in (*_SIGNALS, "score", "error")}
    return {"first": first, "events": events, "holes": holes, "signals": signals}


def _poses(steps: pl.DataFrame, episode: Mapping[str, Any], evidence: Evidence) -> dict[str, Any]:
    """A robot's qpos at about 25 frames a second and at the end, and each push's body and any known direction."""
    world, arm = evidence.world, evidence.declared_arms[episode["arm"]]
    assert world.drawing and world.dt
    steps, stride = steps.tail(MOST_STEPS), max(1, round(_FRAME_SECONDS / world.dt))
    states = pl.concat([steps["state"].gather_every(stride), steps["next_state"].tail(1)])
    bodies, pushes = [body.name for body in world.drawing.bodies], []
    for path, first, stop in disturbances(arm, episode):
        if (keys := arm["stack"][path]).get("kind", path.partition(".")[2]) == "push":
            force, direction = keys.get("force"), keys.get("direction")
            along = (
                force
                if direction is None
                else None
                if direction == "random"
                else np.multiply(force, direction).tolist()
            )
            body = bodies.index(keys["body"]) if keys.get("body") in bodies[1:] else world.drawing.first
            pushes.append({"first": first, "stop": stop, "body": body, "along": along})
    poses = _packed(to_matrix(states.list.head(world.drawing.positions)).T)
    return {"poses": poses, "stride": stride, "pushes": pushes, "fell": episode["end"] == "terminated"}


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


def _width(world: WorldRecord, channels: int) -> int:
    """How many numbers a step takes."""
    signals = sum(min(signal.width, channels) for signal in world.signals.values())
    return 2 + 2 * signals + (world.drawing.positions if world.drawing else 0)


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

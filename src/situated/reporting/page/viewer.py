"""The data of the page's viewer, put together from the chosen episodes and what the study says of their arms."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from situated.analysis.arms import ArmKey
from situated.analysis.summary import Summary
from situated.analysis.sweeps import find_grid_lines, find_sweep_lines
from situated.core.draws import find_distributions
from situated.core.records import OMITTED, Omitted
from situated.evidence.manifest import WorldRecord
from situated.evidence.reader import Evidence
from situated.reporting.changes import Changes
from situated.reporting.distributions import is_drawn
from situated.reporting.page.episodes import MOST_STEPS, ChosenEpisode, choose_episodes
from situated.reporting.page.events import find_events, find_holes
from situated.reporting.page.poses import describe_motion
from situated.reporting.page.records import (
    JudgedChannels,
    Motion,
    Slider,
    SliderStop,
    Timeline,
    ViewerArm,
    ViewerData,
    ViewerEpisode,
)
from situated.reporting.page.signals import (
    SIGNALS,
    StepArrays,
    name_channels,
    pack_signals,
    read_camera_frames,
    read_steps,
    to_arrays,
)
from situated.scoring.error import ErrorMeasure
from situated.scoring.outcomes import read_rule

_DEFAULT_CELLS = [-2, 2]
"""The `cells` of the `line` world, where the study gives none."""


def build_viewer(
    evidence: Evidence, summary: Summary, arms: Sequence[ArmKey], opens_on: str | None
) -> ViewerData | None:
    """Gather all that the viewer shows, or give None if no steps are stored.

    Args:
        evidence: The run or the log.
        summary: Its summary.
        arms: The controllers and arms to show, if every step is stored. Otherwise the stored sample decides.
        opens_on: The arm to show first, or None to leave that to the viewer.
    """
    if not evidence.has_steps:
        return None
    chosen, channels = choose_episodes(evidence, summary, arms)
    if not chosen:
        return None

    world = evidence.world
    changes = Changes.of(evidence)
    steps, edges = read_steps(evidence, [episode.key for episode in chosen])
    arrays = to_arrays(steps, world, channels)
    episodes = list(_describe_episodes(evidence, changes, chosen, steps, arrays, edges))
    arms_present = {episode.arm for episode in episodes}
    arm_names = [name for name in evidence.arms if name in arms_present]
    cells = None
    if evidence.study.world["kind"] == "line":
        cells = evidence.study.world.get("cells", _DEFAULT_CELLS)
    return ViewerData(
        episodes=episodes,
        reference=evidence.arms[0],
        arms=[_describe_arm(evidence, name, changes) for name in arm_names],
        sliders=_list_sliders(evidence, arm_names),
        widths={name: arrays.signals[name].shape[1] for name in SIGNALS},
        names=name_channels(world, channels),
        skeleton=world.skeleton,
        cells=cells,
        dt=world.dt,
        tasks=list(evidence.study.tasks),
        channels=channels,
        judged=_find_judged_channels(evidence, channels),
        opens_on=opens_on,
    )


def _describe_episodes(
    evidence: Evidence,
    changes: Changes,
    chosen: Sequence[ChosenEpisode],
    steps: pl.DataFrame,
    arrays: StepArrays,
    edges: Sequence[int],
) -> Iterator[ViewerEpisode]:
    """Give each chosen episode that has stored steps. Its rows of `steps` and of `arrays` lie between two `edges`."""
    frames = read_camera_frames(evidence)
    for episode, (start, stop) in zip(chosen, pairwise(edges), strict=True):
        if start == stop:
            continue
        first_step = max(0, stop - start - MOST_STEPS)
        last_steps = arrays.between(start + first_step, stop)
        timeline = Timeline(
            first=first_step,
            events=find_events(episode, last_steps, first_step, changes),
            holes=find_holes(last_steps, first_step),
            signals=pack_signals(last_steps),
        )
        motion: Motion | Omitted = OMITTED
        if evidence.world.is_robot:
            motion = describe_motion(evidence, episode, steps[start + first_step : stop])
        yield ViewerEpisode(
            controller=episode.key.controller,
            arm=episode.key.arm,
            task=episode.key.task,
            seed=str(episode.key.seed),
            episode=episode.name,
            outcome=episode.outcome,
            why=episode.why,
            steps=episode.steps,
            final_error=episode.final_error,
            episode_return=episode.episode_return,
            frames=frames.get(episode.key, []),
            timeline=timeline,
            motion=motion,
        )


def _describe_arm(evidence: Evidence, name: str, changes: Changes) -> ViewerArm:
    arm = evidence.declared_arms[name]
    barriers = []
    for path, stage in arm["stack"].items():
        is_barrier = (
            path.startswith("environment.") and "between" in stage and stage.get("kind", "barrier") == "barrier"
        )
        if is_barrier and not find_distributions(stage):
            barriers.append(sum(stage["between"]) / 2)
    threshold = arm["stack"].get("monitor", {}).get("threshold")
    if is_drawn(threshold):  # No one line is true of all its episodes.
        threshold = None
    return ViewerArm(
        name=name,
        changes=changes(name),
        is_paired=evidence.is_paired and not arm["own_draws"],
        threshold=threshold,
        barriers=barriers,
    )


def _list_sliders(evidence: Evidence, arms: Sequence[str]) -> list[Slider]:
    """Make a slider of each sweep, and of each line through the grid, on which at least two of these arms lie."""
    arms_present = set(arms)
    sliders = []
    for line in (*find_sweep_lines(evidence), *find_grid_lines(evidence, arms)):
        points = zip(line.labels, line.arms, strict=True)
        stops = [SliderStop(label, arm) for label, arm in points if arm in arms_present]
        if len(stops) > 1:
            sliders.append(Slider(path=line.path, stops=stops))
    return sliders


def _find_judged_channels(evidence: Evidence, channels: int) -> JudgedChannels:
    """Match the channels of the state that the rule bounds directly to their targets, among the first `channels`."""
    rule = read_rule(evidence)
    world = evidence.world
    tolerance = getattr(rule, "tolerance", None)
    has_target = rule.needs().measures_error or world.is_robot
    if evidence.gives_errors or not has_target or world.signals["state"].left_out:
        return JudgedChannels(angles=[], tolerance=tolerance, targets={})

    # The measure is only asked for its channels, so it is kept from refusing a horizon that is too short for the rule.
    spec = replace(world.spec(), horizon=sys.maxsize)
    measure = ErrorMeasure(rule.needs(), spec)
    if spec.follows_speeds:  # The speeds are the first channels of the viewer's state.
        return JudgedChannels(angles=[], tolerance=tolerance, targets={output: output for output in measure.channels})

    state_of_output = _find_outputs_in_state(world, measure.channels)
    target_of_output = dict(zip(measure.channels, measure.target_rows, strict=True))
    angle_outputs = [measure.channels[place] for place in measure.angles]
    targets = {}
    for output, state in state_of_output.items():
        if target_of_output[output] < channels:
            targets[state] = target_of_output[output]
    return JudgedChannels(
        angles=[state_of_output[output] for output in angle_outputs if output in state_of_output],
        tolerance=tolerance,
        targets=targets,
    )


def _find_outputs_in_state(world: WorldRecord, outputs: Sequence[int]) -> dict[int, int]:
    """Give the channel of the state for each output that equals one such channel. Other outputs are left out."""
    if world.output is None:
        return {output: output for output in outputs}
    state_of_output = {}
    for output in outputs:
        weights = np.array(world.output[output])
        # One weight is 1, and all the others are 0.
        if weights.max() == np.abs(weights).sum() == 1:
            state_of_output[output] = int(weights.argmax())
    return state_of_output

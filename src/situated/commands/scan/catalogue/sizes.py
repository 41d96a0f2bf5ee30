"""The scale of noise and bias where no rule of thumb gives one: it is taken from the readings themselves."""

import numpy as np

from situated.commands.scan.catalogue.entry import two_digits
from situated.core.arrays import Floats
from situated.core.robot import Level
from situated.engine.plan.plan import Plan
from situated.engine.runner import run_episodes

UNLIKE = 30
"""If one channel's magnitude is over this many times another's, no one amount of noise or bias suits both."""


def reading_sizes(plan: Plan) -> Floats:
    """Give the peak magnitude of each channel of the reading in the reference's first episode of each task.

    An image's channels get zero.
    """
    spec = plan.spec
    group = plan.groups[0].without_scoring()
    is_number = ~spec.reading.is_image
    sizes = np.zeros(spec.reading.width)
    for task in range(spec.tasks):
        batch = group.batch(plan.seeds[:1], range(1), range(task, task + 1))
        steps = run_episodes(batch, plan.repeatability[group.controller], np.ones(1, np.bool_)).steps
        readings = np.array(steps["measured"].to_list())
        if readings.size == 0:
            continue
        if readings.shape[1] != is_number.sum():  # the study keeps its images
            readings = readings[:, is_number]
        finite_sizes = np.abs(np.nan_to_num(readings, posinf=0, neginf=0))
        sizes[is_number] = np.maximum(sizes[is_number], finite_sizes.max(axis=0))
    return sizes


def largest_size(sizes: Floats) -> float:
    """Give the largest of some channels' magnitudes, or 1 if they all stay at zero."""
    return float(sizes.max()) if sizes.any() else 1.0


def furthest_error(sizes: Floats) -> float:
    """Say how far noise or bias is taken on channels of these magnitudes."""
    return two_digits(2 * largest_size(sizes))


def expected_error(sizes: Floats) -> Level:
    """Say how much noise or bias is expected on channels of these magnitudes."""
    value = two_digits(0.01 * largest_size(sizes))
    return Level(value, "a hundredth of the largest reading of an undisturbed episode")

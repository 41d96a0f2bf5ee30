"""The faults of the reading and the command, in a world that says nothing of what its channels measure."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from situated.commands.scan.catalogue.entry import Entry, two_digits, two_sided
from situated.commands.scan.catalogue.sizes import UNLIKE, expected_error, furthest_error, largest_size, reading_sizes
from situated.core.pictures import as_pictures
from situated.core.spec import WorldSpec
from situated.engine.plan.plan import Plan

_GOAL_KEY = "desired_goal"
"""Where a goal-conditioned environment of Gymnasium's has its goal."""


def signal_faults(plan: Plan, warnings: list[str]) -> Iterator[Entry]:
    """Give the faults that suit the kinds of channel that the world has. It adds to the `warnings`."""
    spec = plan.spec
    if spec.reading.is_image.any():
        yield from _camera_faults(spec)
    if spec.reading.discrete.all():
        yield Entry(
            name="misreading",
            path="sensor.misreading.rate",
            ends=(0, 1),
            unit="share",
            expected=0.01,
            reason="one reading in a hundred",
            others={"kind": "corrupt"},
        )
    elif not spec.reading.is_image.all():
        yield from _noise_and_bias(plan, warnings)
    if not (spec.command.discrete.any() or spec.commands_positions):
        yield from two_sided(
            "gain",
            "actuator.loop-gain.factor",
            harmless=1,
            furthest=(0.02, 20),
            expected=(0.5, 2),
            unit="x",
            reason="the customary gain margin of 6 dB",
            kind="gain",
        )


class _Sensed(NamedTuple):
    """The channels of the reading that noise and bias act on."""

    channels: list[int]
    stage_keys: dict[str, Any]
    """What a stage needs, if anything, to act on just those."""


def _find_sensed(plan: Plan) -> _Sensed:
    """Find the channels that are sensors, which leaves out images, last actions and the goal.

    A bias that was on the goal too would cancel itself.
    """
    spec = plan.spec
    spans = {}
    for path, leaf, span in spec.reading.parts:
        key = ".".join(map(str, path))
        is_goal = spec.goal is not None and key.partition(".")[0] == _GOAL_KEY
        if not (leaf.is_image or is_goal):
            spans[key] = span
    candidates = [channel for span in spans.values() for channel in range(span.start, span.stop)]

    binder = next(iter(plan.binders.values()))
    spared_by_stages = {*spec.not_sensors, *binder.probe.last_actions(candidates)}
    sensed = [channel for channel in candidates if channel not in spared_by_stages]
    if len(sensed) + len(spared_by_stages) == spec.reading.width:
        return _Sensed(sensed, {})
    if sensed == candidates:
        return _Sensed(sensed, {"channels": list(spans)})
    return _Sensed(sensed, {"channels": sensed})


def _noise_and_bias(plan: Plan, warnings: list[str]) -> list[Entry]:
    sensed = _find_sensed(plan)
    if not sensed.channels:
        return []
    sizes = reading_sizes(plan)[sensed.channels]
    furthest = furthest_error(sizes)
    expected = expected_error(sizes)
    noise = Entry(
        name="sensor-noise",
        path="sensor.added-noise.std",
        ends=(0, furthest),
        unit="",
        expected=expected.value,
        reason=expected.reason,
        others={"kind": "noise", **sensed.stage_keys},
    )
    biases = two_sided(
        "sensor-bias",
        "sensor.added-bias.offset",
        harmless=0,
        furthest=(-furthest, furthest),
        expected=(-expected.value, expected.value),
        unit="",
        reason=expected.reason,
        kind="bias",
        **sensed.stage_keys,
    )
    entries = [noise, *biases]

    largest = largest_size(sizes)
    smallest = sizes[sizes > 0].min(initial=np.inf)
    if largest <= UNLIKE * smallest:
        return entries
    warnings.append(
        "sensor-noise and sensor-bias add the same amount to every channel, and the channels' sizes range from "
        f"{smallest:.2g} to {largest:.2g}, so no level is expected of them. For a verdict, give each sensor a "
        "[scan.NAME] of its own, with its channels under `with`."
    )
    return [entry._replace(expected=None, reason=None) for entry in entries]


def _camera_faults(spec: WorldSpec) -> Iterator[Entry]:
    """Give the faults of a camera, on the scale of the reading's first image."""
    images = {".".join(map(str, path)): leaf for path, leaf, _ in spec.reading.parts if leaf.is_image}
    first_image = next(iter(images.values()))
    width = as_pictures(np.empty(first_image.size), first_image.shape).shape[1]
    brightest = float(np.max(first_image.high))

    yield from two_sided(
        "brightness",
        "sensor.brightness.factor",
        harmless=1,
        furthest=(0.02, 8),
        expected=(0.7, 1.3),
        unit="x",
        reason="light that is 30% off",
    )
    yield Entry(
        name="blur",
        path="sensor.blur.sigma",
        ends=(0, min(100, max(2, width // 8))),
        unit="pixels",
        expected=0.5,
        reason="a lens that is slightly out of focus",
    )
    furthest_shift = max(2, width // 3)
    expected_shift = max(1, round(width / 50))
    yield from two_sided(
        "shift",
        "sensor.shift.pixels",
        sides=("left", "right"),
        harmless=0,
        furthest=(-furthest_shift, furthest_shift),
        expected=(-expected_shift, expected_shift),
        unit="pixels",
        reason="a fiftieth of the image's width",
    )
    yield Entry(
        name="occlusion",
        path="sensor.occlude.share",
        ends=(0, 0.9),
        unit="share",
        expected=0.02,
        reason="dirt on a fiftieth of the lens",
    )
    if np.isfinite(brightest):
        stage_keys: dict[str, Any] = {"kind": "noise"}
        if "" not in images:  # an image without a key is the whole reading
            stage_keys["channels"] = list(images)
        yield Entry(
            name="pixel-noise",
            path="sensor.pixel-noise.std",
            ends=(0, brightest),
            unit="",
            expected=two_digits(0.02 * brightest),
            reason="2% of the brightest value",
            others=stage_keys,
        )

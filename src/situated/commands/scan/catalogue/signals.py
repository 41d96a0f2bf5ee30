"""The faults of the reading and the command, in a world that says nothing of what its channels measure."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from situated.commands.scan.catalogue.entry import Entry, Family, Omission, ready_made, two_digits, two_sided
from situated.commands.scan.catalogue.sized_errors import Sensed, SizedErrors
from situated.commands.scan.catalogue.sizes import ReadingSizes
from situated.core.arrays import Mask
from situated.core.pictures import as_pictures
from situated.core.spec import WorldSpec
from situated.core.structure import Leaf
from situated.engine.plan.plan import Plan

_GOAL_KEY = "desired_goal"
"""Where a goal-conditioned environment of Gymnasium's has its goal."""


def signal_faults(sizes: ReadingSizes, taken_names: Collection[str]) -> Iterator[Family]:
    """Give the faults that suit the kinds of channel that the world has.

    Args:
        sizes: What measures the reading.
        taken_names: The faults of the world's parameters, which keep their names if one is called `gain`, say.
    """
    plan = sizes.trials.plan
    spec = plan.spec
    reading = spec.reading
    if reading.is_image.any():
        name = "camera-brightness" if "brightness-low" in taken_names else "brightness"
        yield ready_made(*_camera_faults(spec, name), *_pixel_noises(spec))
    is_symbol = reading.discrete & ~reading.is_image & (reading.low < reading.high)
    if is_symbol.any():
        yield Family(("misreading",), lambda _: [_misreading(plan, is_symbol)])
    is_number = ~reading.discrete & ~reading.is_image
    if is_number.any():
        find_sensed = partial(_find_sensed, plan, is_number)
        yield SizedErrors(sizes=sizes, name="sensor", stage_name="added", unit="", find_sensed=find_sensed).as_family()
    if not (spec.command.discrete.any() or spec.commands_positions):
        gains = two_sided(
            "loop-gain" if "gain-low" in taken_names else "gain",
            "actuator.loop-gain.factor",
            harmless=1,
            furthest=(0.02, 20),
            expected=(0.5, 2),
            unit="x",
            reason="the customary gain margin of 6 dB",
            kind="gain",
        )
        yield ready_made(*gains)


def _find_sensed(plan: Plan, suits: Mask) -> Sensed:
    """Find the sensors among the channels that suit a fault, which leaves out last actions and the goal.

    A bias that was on the goal too would cancel itself.
    """
    spec = plan.spec
    spans = {}
    for path, _, span in spec.reading.parts:
        key = ".".join(map(str, path))
        is_goal = spec.goal is not None and key.partition(".")[0] == _GOAL_KEY
        if suits[span].any() and not is_goal:
            spans[key] = span
    under_keys = [channel for span in spans.values() for channel in range(span.start, span.stop)]
    candidates = [channel for channel in under_keys if suits[channel]]

    binder = next(iter(plan.binders.values()))
    spared = {*spec.not_sensors, *binder.probe.last_actions(candidates)}
    sensed = [channel for channel in candidates if channel not in spared]
    if len(sensed) + len(spared) == spec.reading.width:
        return Sensed(sensed, {})
    if sensed == under_keys:
        return Sensed(sensed, {"channels": list(spans)})
    return Sensed(sensed, {"channels": sensed})


def _misreading(plan: Plan, is_symbol: Mask) -> Entry | Omission:
    stage_keys = {}
    if not is_symbol.all():
        sensed = _find_sensed(plan, is_symbol)
        if not sensed.channels:
            return Omission("misreading", "no sensor gives a symbol for it to act on")
        stage_keys = sensed.stage_keys
    return Entry(
        name="misreading",
        path="sensor.misreading.rate",
        ends=(0, 1),
        unit="share",
        expected=0.01,
        reason="one reading in a hundred",
        others={"kind": "corrupt", **stage_keys},
    )


def _list_images(spec: WorldSpec) -> dict[str, Leaf]:
    """Give each image of the reading by its key. One without a key is the whole reading."""
    return {".".join(map(str, path)): leaf for path, leaf, _ in spec.reading.parts if leaf.is_image}


def _camera_faults(spec: WorldSpec, name_of_brightness: str) -> Iterator[Entry]:
    """Give the faults of a camera, for the width of the reading's first image."""
    first_image = next(iter(_list_images(spec).values()))
    width = as_pictures(np.empty(first_image.size), first_image.shape).shape[1]

    yield from two_sided(
        name_of_brightness,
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


def _pixel_noises(spec: WorldSpec) -> Iterator[Entry | Omission]:
    """Give a noise for each scale that the images have, such as that of colours and that of depths."""
    keys_by_brightest: dict[float, list[str]] = {}
    for key, image in _list_images(spec).items():
        keys_by_brightest.setdefault(float(np.max(image.high)), []).append(key)
    for place, (brightest, keys) in enumerate(keys_by_brightest.items()):
        name = "pixel-noise"
        if place:
            name = f"{keys[0].replace('.', '-')}-pixel-noise"
        if not np.isfinite(brightest):
            reason = f"the image has no brightest value to scale it by. Give [scan.{name}] a path, from and to"
            yield Omission(name, reason, may_matter=True)
            continue
        stage_keys: dict[str, Any] = {"kind": "noise"}
        if keys != [""]:
            stage_keys["channels"] = keys
        yield Entry(
            name=name,
            path=f"sensor.{name}.std",
            ends=(0, brightest),
            unit="",
            expected=two_digits(0.02 * brightest),
            reason="2% of the brightest value",
            others=stage_keys,
        )

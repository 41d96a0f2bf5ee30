"""The built-in faults: which suit a world, how far each is taken, and the level that is expected of it in service."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from situated.commands.scan.kicks import zero_is_a_kick
from situated.core.arrays import Floats
from situated.core.pictures import as_pictures
from situated.core.spec import WorldSpec
from situated.core.times import tidied
from situated.engine.plan.plan import Plan
from situated.engine.runner import run_episodes
from situated.worlds.abilities import Tunable

_MOST_PARAMETERS = 8
_UNLIKE = 30
"""Where one channel of a reading is so many times another's size, no one amount is a fair level to expect of both."""
_TRAINED = "about what legged policies are commonly trained with"
_MISCALIBRATED = "about a degree, or a degree a second, of poor calibration"
_SENSORS = {
    "joint_pos": ("encoder", "rad", 0.5, 0.01, 0.015),
    "joint_vel": ("joint-speed", "rad/s", 20, 0.9, None),
    "base_ang_vel": ("gyro", "rad/s", 4, 0.12, 0.02),
    "gravity": ("tilt", "", 1, 0.03, 0.02),
    "base_lin_vel": ("velocity", "m/s", 3, 0.1, None),
}
"""By the reading's key: the sensor's name, its unit, how far it is taken, and the expected noise and bias."""
_ON_A_FIXED_BASE = {"joint_pos": 0.001, "joint_vel": 0.05}
"""The expected noise there."""


class Entry(NamedTuple):
    name: str
    path: str
    ends: tuple[float, float]
    unit: str
    expected: float | None
    reason: str | None
    others: Mapping[str, Any] = {}


def _short(value: float) -> float:
    return float(f"{value:.2g}")


def _links(plan: Plan) -> Iterator[Entry]:
    spec = plan.spec
    key, unit, step = ("ms", "ms", tidied(1000 * spec.dt)) if spec.dt else ("steps", "steps", 1)
    most = step * max(1, min(spec.horizon // 4, 16 if spec.joints else 256))
    late = "one control period, since a command that is computed in one is often applied in the next"
    has_no_zero = spec.command.discrete.any() and not spec.cells
    held = {"fill": "first"} if has_no_zero or zero_is_a_kick(plan) else {}
    yield Entry("actuator-delay", f"actuator.delay.{key}", (0, most), unit, step, late, held)
    yield Entry(
        "sensor-delay",
        f"sensor.delay.{key}",
        (0, most),
        unit,
        step,
        "one control period, the age of a sample that just misses a step",
    )
    yield Entry(
        "jitter",
        "sensor.jitter.jitter",
        (0, most),
        unit,
        step,
        "a sample that is now and then one period late",
        {"kind": "delay", key: 0},
    )
    yield Entry(
        "dropout",
        "sensor.lost-readings.rate",
        (0, 0.95),
        "share",
        0.02,
        "a link that loses one packet in fifty",
        {"kind": "dropout"},
    )


def _both(
    name: str,
    sides: tuple[str, str],
    path: str,
    ends: tuple[float, float, float],
    unit: str,
    expected: tuple[float, float],
    reason: str,
    **others: Any,
) -> Iterator[Entry]:
    """`ends` are where it starts, and how far it goes on each side."""
    for side, end, level in zip(sides, ends[1:], expected, strict=True):
        yield Entry(f"{name}-{side}", path, (ends[0], end), unit, level, reason, others)


def _scaled(name: str, parameter: str) -> Iterator[Entry]:
    return _both(
        name, ("low", "high"), f"body.scale.{parameter}", (1, 0.05, 10), "x", (0.8, 1.2), "a model that is 20% off"
    )


def _robots_sensors(spec: WorldSpec, read: frozenset[str] | None) -> Iterator[Entry]:
    keys = {path[0] for path, _, _ in spec.reading.parts}
    for key, (name, unit, most, noise, bias) in _SENSORS.items():
        if key in keys and (read is None or key in read):
            yield Entry(
                f"{name}-noise",
                f"sensor.{name}-noise.std",
                (0, most),
                unit,
                noise if spec.free_base else _ON_A_FIXED_BASE[key],
                _TRAINED if spec.free_base else "about that of a 12-bit encoder, and of a speed that is taken from it",
                {"kind": "noise", "channels": [key]},
            )
            if bias:
                channels = [f"{key}.x", f"{key}.y"] if key == "gravity" else [key]
                yield from _both(
                    f"{name}-bias", ("low", "high"), f"sensor.{name}-bias.offset", (0, -most / 2, most / 2), unit,
                    (-bias, bias), _MISCALIBRATED, kind="bias", channels=channels,
                )  # fmt: skip


def _mechanics(spec: WorldSpec, physics: Mapping[str, float], *, faces_any_way: bool) -> Iterator[Entry]:
    mass = sum(value for name, value in physics.items() if name.startswith("mass_"))
    size = spec.skeleton["size"] if spec.skeleton else 1.0
    if "payload" in physics:
        yield Entry(
            "payload",
            "body.set.payload",
            (0, _short(mass)),
            "kg",
            _short(0.1 * mass),
            "a tenth of the robot's own mass",
        )
        shift, most = _short(0.02 * size), _short(0.4 * size)
        for axis, sides in {"x": ("back", "forward"), "y": ("right", "left")}.items():
            yield from _both(
                "centre",
                sides,
                f"body.set.com_{axis}",
                (0, -most, most),
                "m",
                (-shift, shift),
                "a fiftieth of the robot's size",
            )
        path, ramp = "environment.set.slope", "about the steepest ramp that buildings may have"
        if faces_any_way:  # so the slope has no up or down
            yield Entry("slope", path, (0, 45), "degrees", 5, f"{ramp}, met from any side")
        else:
            yield from _both("slope", ("down", "up"), path, (0, -45, 45), "degrees", (-5, 5), ramp)
        yield from _both(
            "friction",
            ("low", "high"),
            "environment.scale.friction",
            (1, 0.02, 4),
            "x",
            (0.5, 1.5),
            "smooth or rough floors, at half or one and a half times the model's grip",
        )
    else:
        yield from _scaled("mass", "mass")
    yield Entry(
        "strength", "body.scale.strength", (1, 0.05), "x", 0.8, "motors that are warm, or a battery that is low"
    )
    for gain in ("kp", "kd"):
        yield from _scaled(gain, gain)
    if spec.dt:
        steps = max(1, round(0.1 / spec.dt))
        force = mass / (steps * spec.dt)
        timing = {"kind": "push", "direction": "random", "start": int(0.4 * spec.horizon), "duration": steps}
        body = "base" if spec.free_base else "first link"
        reason = f"a shove of {1000 * steps * spec.dt:g} ms on its {body} that would give its whole mass 0.5 m/s"
        yield Entry("push", "environment.shove.force", (0, _short(5 * force)), "N", _short(0.5 * force), reason, timing)


def _reading_sizes(plan: Plan) -> Floats:
    """The largest that each channel of the reading gets in the reference's first episode of each task."""
    group, spec = plan.groups[0].unscored(), plan.spec
    sizes, is_kept = np.zeros(spec.reading.width), ~spec.reading.images
    for task in range(spec.tasks):
        batch = group.batch(plan.seeds[:1], range(1), range(task, task + 1))
        steps = run_episodes(batch, plan.repeatability[group.controller], np.ones(1, np.bool_)).steps
        if (readings := np.array(steps["measured"].to_list())).size:
            readings = readings if readings.shape[1] == is_kept.sum() else readings[:, is_kept]
            sizes[is_kept] = np.maximum(sizes[is_kept], np.abs(np.nan_to_num(readings, posinf=0, neginf=0)).max(axis=0))
    return sizes


def _sensed(plan: Plan) -> tuple[list[int], dict[str, Any]]:
    """The channels that noise and bias act on, and the keys that say so. A bias on a goal too would cancel itself."""
    spec, (binder, *_) = plan.spec, plan.binders.values()
    reading, goal = spec.reading, "desired_goal"
    parts = {".".join(map(str, path)): span for path, leaf, span in reading.parts if not leaf.is_image}
    parts = {name: span for name, span in parts.items() if not (spec.goal and name.partition(".")[0] == goal)}
    channels = [channel for span in parts.values() for channel in range(span.start, span.stop)]
    spared = {*spec.not_sensors, *binder.probe.last_actions(channels)}
    sensed = [channel for channel in channels if channel not in spared]
    if len(sensed) + len(spared) == reading.width:
        return sensed, {}
    return sensed, {"channels": list(parts) if sensed == channels else sensed}


def _noise_and_bias(plan: Plan, warnings: list[str]) -> Iterator[Entry]:
    sensed, keys = _sensed(plan)
    if not sensed:
        return
    sizes = _reading_sizes(plan)[sensed]
    size, least = sizes.max() or 1.0, sizes[sizes > 0].min(initial=np.inf)
    most, level = _short(2 * size), _short(0.01 * size)
    reason = "a hundredth of the largest reading of an undisturbed episode"
    noise = Entry("sensor-noise", "sensor.added-noise.std", (0, most), "", level, reason, {"kind": "noise", **keys})
    ends, levels = (0, -most, most), (-level, level)
    biases = _both(
        "sensor-bias", ("low", "high"), "sensor.added-bias.offset", ends, "", levels, reason, kind="bias", **keys
    )
    if size <= _UNLIKE * least:
        yield from (noise, *biases)
        return
    warnings.append(
        "sensor-noise and sensor-bias add the same amount to every channel, and the channels' sizes range from "
        f"{least:.2g} to {size:.2g}, so no level is expected of them. For a verdict, give each sensor a [scan.NAME] "
        "of its own, with its channels under `with`."
    )
    for entry in (noise, *biases):
        yield entry._replace(expected=None, reason=None)


def _camera(spec: WorldSpec) -> Iterator[Entry]:
    images = {".".join(map(str, path)): leaf for path, leaf, _ in spec.reading.parts if leaf.is_image}
    leaf = next(iter(images.values()))
    width, top = as_pictures(np.empty(leaf.size), leaf.shape).shape[1], float(np.max(leaf.high))
    yield from _both(
        "brightness",
        ("low", "high"),
        "sensor.brightness.factor",
        (1, 0.02, 8),
        "x",
        (0.7, 1.3),
        "light that is 30% off",
    )
    yield Entry(
        "blur",
        "sensor.blur.sigma",
        (0, min(100, max(2, width // 8))),
        "pixels",
        0.5,
        "a lens that is slightly out of focus",
    )
    knock, most = max(1, round(width / 50)), max(2, width // 3)
    reason = "a fiftieth of the image's width"
    yield from _both(
        "shift", ("left", "right"), "sensor.shift.pixels", (0, -most, most), "pixels", (-knock, knock), reason
    )
    yield Entry("occlusion", "sensor.occlude.share", (0, 0.9), "share", 0.02, "dirt on a fiftieth of the lens")
    if np.isfinite(top):
        others = {"kind": "noise"} | ({"channels": list(images)} if all(images) else {})
        yield Entry(
            "pixel-noise",
            "sensor.pixel-noise.std",
            (0, top),
            "",
            _short(0.02 * top),
            "2% of the brightest value",
            others,
        )


def _signals(plan: Plan, warnings: list[str]) -> Iterator[Entry]:
    spec = plan.spec
    if spec.reading.images.any():
        yield from _camera(spec)
    if spec.reading.discrete.all():
        yield Entry(
            "misreading",
            "sensor.misreading.rate",
            (0, 1),
            "share",
            0.01,
            "one reading in a hundred",
            {"kind": "corrupt"},
        )
    elif not spec.reading.images.all():
        yield from _noise_and_bias(plan, warnings)
    if not (spec.command.discrete.any() or spec.commands_positions):
        yield from _both(
            "gain",
            ("low", "high"),
            "actuator.loop-gain.factor",
            (1, 0.02, 20),
            "x",
            (0.5, 2),
            "the customary gain margin of 6 dB",
            kind="gain",
        )


def built_in(plan: Plan, warnings: list[str]) -> Iterator[Entry]:
    """Some may yet be refused by this world. It adds to the `warnings`."""
    spec, world = plan.spec, plan.worlds[0]
    physics = world.physics if isinstance(world, Tunable) else {}
    yield from _links(plan)
    yield from _robots_sensors(spec, plan.study.readings()) if spec.joints else _signals(plan, warnings)
    if "slope" in physics and any(name.startswith("mass_") for name in physics):
        yield from _mechanics(spec, physics, faces_any_way=getattr(plan.study.world, "heading", 0) == "random")
    elif isinstance(world, Tunable):
        for name in [name for name in world.constants() if physics[name]][:_MOST_PARAMETERS]:
            yield from _scaled(name, name)

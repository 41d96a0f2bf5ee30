"""The faults of the body and its surroundings, in a world whose parameters can be changed."""

from collections.abc import Iterable, Iterator, Mapping

from situated.commands.scan.catalogue.entry import Entry, Family, Omission, ready_made, two_digits, two_sided
from situated.commands.scan.catalogue.parameters import Parameters, scale_both_ways
from situated.commands.scan.catalogue.sizes import ReadingSizes
from situated.core.spec import WorldSpec
from situated.worlds.abilities import Tunable

_LESSER_GROUPS = ("damping", "armature", "frictionloss", "gravcomp")
"""The groups of a MuJoCo model's parameters that many models lack, or hold at zero."""
_SHOVE_SECONDS = 0.1
_SHOVE_START = 0.4
"""The share of an episode that passes before the shove."""
_EXPECTED_SHOVE = 0.5
_HARDEST_SHOVE = 5
"""A shove's strength is the speed, in m/s, that it would give the robot's whole mass."""


def physical_faults(sizes: ReadingSizes) -> Iterator[Family]:
    """Give a MuJoCo model's usual faults, and a scaling of each other parameter that changes the true states."""
    plan = sizes.trials.plan
    world = plan.worlds[0]
    if not isinstance(world, Tunable):
        return
    physics = world.physics
    names = list(physics)
    is_mujoco_model = "slope" in physics and _has_group(physics, "mass")
    if is_mujoco_model:
        faces_any_way = getattr(plan.study.world, "heading", 0) == "random"
        yield ready_made(*_mechanical_faults(plan.spec, physics, faces_any_way=faces_any_way))
        groups = _LESSER_GROUPS if "payload" in physics else (*_LESSER_GROUPS, "friction")
        attributes = [name for name in physics if not world.is_surely_physical(name)]
        names = [*(group for group in groups if _has_group(physics, group)), *attributes]
        names = list(dict.fromkeys(names))
    yield Parameters(sizes, world, names).as_family()


def _has_group(physics: Mapping[str, float], group: str) -> bool:
    return any(name.startswith(f"{group}_") for name in physics)


def _mechanical_faults(
    spec: WorldSpec, physics: Mapping[str, float], *, faces_any_way: bool
) -> Iterator[Entry | Omission]:
    mass = sum(value for name, value in physics.items() if name.startswith("mass_"))
    moves_about = "payload" in physics
    if moves_about:
        size = spec.robot.drawing.size if spec.robot else 1.0
        yield from _loads(mass, size)
        yield from _floors(faces_any_way=faces_any_way)
        yield from _only_if_named(scale_both_ways("mass"), "payload and strength stand for it")
    else:
        yield from scale_both_ways("mass")
    yield from _only_if_named(scale_both_ways("gravity"), "it is well known wherever a robot works")
    if _has_group(physics, "strength"):
        yield Entry(
            name="strength",
            path="body.scale.strength",
            ends=(1, 0.05),
            unit="x",
            expected=0.8,
            reason="motors that are warm, or a battery that is low",
        )
    elif _has_group(physics, "gear"):
        yield Omission("strength", "the model has an actuator whose force cannot be scaled", may_matter=True)
    if _has_group(physics, "kp"):
        yield from scale_both_ways("kp")
        yield from scale_both_ways("kd")
    if spec.dt:
        yield _shove(spec, spec.dt, mass)
    else:
        yield Omission("push", "the world's step period is not known. Set world.dt", may_matter=True)


def _only_if_named(entries: Iterable[Entry], reason: str) -> Iterator[Omission]:
    for entry in entries:
        yield Omission(entry.name, f"{reason}. To scan it, name it under [scan] or with --only", if_named=entry)


def _loads(mass: float, size: float) -> Iterator[Entry | Omission]:
    """Give a payload and shifts of the centre of mass, for a robot of that mass in kg and that size in metres."""
    yield Entry(
        name="payload",
        path="body.set.payload",
        ends=(0, two_digits(mass)),
        unit="kg",
        expected=two_digits(0.1 * mass),
        reason="a tenth of the robot's own mass",
    )
    furthest_shift = two_digits(0.4 * size)
    expected_shift = two_digits(0.02 * size)
    for axis, sides in {"x": ("back", "forward"), "y": ("right", "left"), "z": ("down", "up")}.items():
        shifts = two_sided(
            "centre",
            f"body.set.com_{axis}",
            sides=sides,
            harmless=0,
            furthest=(-furthest_shift, furthest_shift),
            expected=(-expected_shift, expected_shift),
            unit="m",
            reason="a fiftieth of the robot's size",
        )
        if axis == "z":
            yield from _only_if_named(shifts, "the level shifts of the centre, which unbalance a robot, stand for it")
        else:
            yield from shifts


def _floors(*, faces_any_way: bool) -> Iterator[Entry]:
    """Give slopes and changes of friction. A slope has no up or down for a robot that starts facing any way."""
    ramp = "about the steepest ramp that buildings may have"
    if faces_any_way:
        yield Entry(
            name="slope",
            path="environment.set.slope",
            ends=(0, 45),
            unit="degrees",
            expected=5,
            reason=f"{ramp}, met from any side",
        )
    else:
        yield from two_sided(
            "slope",
            "environment.set.slope",
            sides=("down", "up"),
            harmless=0,
            furthest=(-45, 45),
            expected=(-5, 5),
            unit="degrees",
            reason=ramp,
        )
    yield from two_sided(
        "friction",
        "environment.scale.friction",
        harmless=1,
        furthest=(0.02, 4),
        expected=(0.5, 1.5),
        unit="x",
        reason="smooth or rough floors, at half or one and a half times the model's grip",
    )


def _shove(spec: WorldSpec, dt: float, mass: float) -> Entry:
    steps = max(1, round(_SHOVE_SECONDS / dt))
    force_per_speed = mass / (steps * dt)
    body = "base" if spec.free_base else "first link"
    shove = f"a shove of {1000 * steps * dt:g} ms on its {body}"
    return Entry(
        name="push",
        path="environment.shove.force",
        ends=(0, two_digits(_HARDEST_SHOVE * force_per_speed)),
        unit="N",
        expected=two_digits(_EXPECTED_SHOVE * force_per_speed),
        reason=f"{shove} that would give its whole mass {_EXPECTED_SHOVE} m/s",
        others={"kind": "push", "direction": "random", "start": int(_SHOVE_START * spec.horizon), "duration": steps},
    )

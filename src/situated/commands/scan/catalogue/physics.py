"""The faults of the body and its surroundings, in a world whose parameters can be changed."""

from collections.abc import Iterator, Mapping

from situated.commands.scan.catalogue.entry import Entry, two_digits, two_sided
from situated.core.spec import WorldSpec
from situated.engine.plan.plan import Plan
from situated.worlds.abilities import Tunable

_MOST_PARAMETERS = 8
_SHOVE_SECONDS = 0.1
_SHOVE_START = 0.4
"""The share of an episode that passes before the shove."""
_EXPECTED_SHOVE = 0.5
_HARDEST_SHOVE = 5
"""A shove's strength is the speed, in m/s, that it would give the robot's whole mass."""


def physical_faults(plan: Plan) -> Iterator[Entry]:
    """Give a MuJoCo model's usual faults, or else a scaling of each of the world's first parameters."""
    world = plan.worlds[0]
    if not isinstance(world, Tunable):
        return
    is_mujoco_model = "slope" in world.physics and any(name.startswith("mass_") for name in world.physics)
    if is_mujoco_model:
        faces_any_way = getattr(plan.study.world, "heading", 0) == "random"
        yield from _mechanical_faults(plan.spec, world.physics, faces_any_way=faces_any_way)
        return
    scalable = [name for name in world.constants() if world.physics[name] != 0]
    for name in scalable[:_MOST_PARAMETERS]:
        yield from _scaled(name)


def _scaled(parameter: str) -> Iterator[Entry]:
    return two_sided(
        parameter,
        f"body.scale.{parameter}",
        harmless=1,
        furthest=(0.05, 10),
        expected=(0.8, 1.2),
        unit="x",
        reason="a model that is 20% off",
    )


def _mechanical_faults(spec: WorldSpec, physics: Mapping[str, float], *, faces_any_way: bool) -> Iterator[Entry]:
    mass = sum(value for name, value in physics.items() if name.startswith("mass_"))
    moves_about = "payload" in physics
    if moves_about:
        size = spec.robot.drawing.size if spec.robot else 1.0
        yield from _loads(mass, size)
        yield from _floors(faces_any_way=faces_any_way)
    else:
        yield from _scaled("mass")
    yield Entry(
        name="strength",
        path="body.scale.strength",
        ends=(1, 0.05),
        unit="x",
        expected=0.8,
        reason="motors that are warm, or a battery that is low",
    )
    yield from _scaled("kp")
    yield from _scaled("kd")
    if spec.dt:
        yield _shove(spec, spec.dt, mass)


def _loads(mass: float, size: float) -> Iterator[Entry]:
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
    for axis, sides in {"x": ("back", "forward"), "y": ("right", "left")}.items():
        yield from two_sided(
            "centre",
            f"body.set.com_{axis}",
            sides=sides,
            harmless=0,
            furthest=(-furthest_shift, furthest_shift),
            expected=(-expected_shift, expected_shift),
            unit="m",
            reason="a fiftieth of the robot's size",
        )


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

"""The faults of a robot's scan, and their ranges in a trainer's units."""

import math

import mujoco
import pytest
from robots import ANYWHERE

import situated
from situated.commands.arguments import resolve_study
from situated.commands.scan.choosing import choose_faults
from situated.commands.scan.trainers import DrawnNumber, convert_for_training
from situated.commands.scan.training import tabulate_settings
from situated.engine.plan.plan import planning

PUCK = """
<mujoco>
  <option timestep="0.005"/>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" friction="0.9"/>
    <body pos="0 0 0.3">
      <freejoint/>
      <geom size="0.05" mass="3" friction="2"/>
      <body pos="0 0 -0.2">
        <joint name="leg" type="slide" damping="1"/>
        <geom name="foot" size="0.1" mass="1" friction="0.6" priority="{priority}"/>
      </body>
    </body>
    <body pos="5 0 1"><freejoint/><geom size="0.1" mass="50"/></body>
  </worldbody>
  <actuator><motor name="drive" joint="leg"/></actuator>
  <sensor>
    <actuatorfrc name="effort" actuator="drive"/>
    <actuatorfrc name="again" actuator="drive"/>
  </sensor>
</mujoco>
"""


def puck(write, priority=0, **keys):
    write("puck.xml", PUCK.format(priority=priority))
    return situated.Study(
        world={"kind": "mujoco", "model": "puck.xml", "dt": 0.02},
        controller=lambda reading: -100 * reading["joint_pos"],
        success=ANYWHERE,
        horizon=10,
        **keys,
    )


def convert(study, path, low, high, **others):
    with planning(resolve_study(study, None)) as plan:
        (converted,) = convert_for_training(plan, [DrawnNumber(path, others, ["fault"], low, high)])
    return converted


def choose(study, *only):
    with planning(resolve_study(study, None)) as plan:
        return choose_faults(plan, only)


def test_a_models_lesser_parameters_are_scanned_unless_they_are_zero(write):
    chosen = choose(puck(write))
    assert "damping-low" in chosen.lines
    assert "is zero" in chosen.untried["armature-low"]
    assert chosen.unexamined == []


def test_sensors_of_no_known_quantity_each_have_their_own_scale(write):
    fault = choose(puck(write), "actuatorfrc-noise").lines["actuatorfrc-noise"].fault
    assert len(fault.others["scale"]) == 2


def test_a_parameter_that_the_stack_draws_is_listed_and_withholds_nothing(write):
    chosen = choose(puck(write, stack={"body.set.payload": {"uniform": [0, 1]}}))
    assert "draws body.set.payload" in chosen.untried["payload"]
    assert "payload" not in chosen.unexamined


@pytest.mark.parametrize(
    ("path", "ends", "others", "converted"),
    [
        ("actuator.delay.ms", (0, 22), {}, (0, 5, "physics steps of 5 ms")),
        ("actuator.delay.steps", (1, 2), {}, (4, 8, "physics steps of 5 ms")),
        ("sensor.delay.ms", (20, 40), {}, (1, 2, "policy steps of 20 ms")),
        ("sensor.jitter.jitter", (0, 20), {"kind": "delay", "ms": 0}, (0, 1, "policy steps of 20 ms")),
        (
            "sensor.n.std",
            (0, 0.2 / math.sqrt(3)),
            {"kind": "noise", "channels": ["base_ang_vel"]},
            (-0.2, 0.2, "rad/s"),
        ),
        ("environment.push.force", (0, 20), {"direction": "random", "duration": "100 ms"}, (-0.5, 0.5, "m/s")),
        ("environment.set.slope", (-45, 5), {}, (0, 1, "as a gradient")),
        ("body.set.payload", (0, 2), {}, (0, 2, "kg")),
    ],
)
def test_a_range_is_given_in_a_trainers_unit(write, path, ends, others, converted):
    result = convert(puck(write), path, *ends, **others)
    assert (result.low, result.high, result.unit) == converted


@pytest.mark.parametrize("priority", [0, 1])
def test_friction_is_that_of_the_feets_contacts(write, priority):
    result = convert(puck(write, priority), "environment.scale.friction", 0.5, 1.5)
    model = mujoco.MjModel.from_xml_path("puck.xml")
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 3)
    (friction,) = data.contact.friction[:, 0]
    assert [result.low, result.high] == pytest.approx([0.5 * friction, 1.5 * friction])


def test_a_range_that_no_trainer_takes_is_listed_as_such(write):
    result = convert(puck(write), "sensor.dropout.rate", 0, 0.02)
    assert tabulate_settings([result]).rows == [["fault", "none", "none"]]


def test_another_world_has_no_ranges_for_a_trainer():
    with planning(resolve_study("servo", None)) as plan:
        assert convert_for_training(plan, []) is None

"""A robot's actuators one at a time: their limits, the servos that replace them, and their memory."""

import math

import mujoco
import numpy as np
import pytest
from mujoco.batch import Batch
from tiny_robots import cart, compiled, robot

from situated import InputError

SERVO = {"kp": 10, "kd": 2}
MOTOR = '<motor joint="a"/>'
ROPE = '<tendon><fixed name="rope"><joint joint="a" coef="1"/></fixed></tendon>'
OFF = '<option actuatorgroupdisable="1"/>'


@pytest.mark.parametrize(
    ("actuator", "joint", "limit"),
    [
        ('general joint="a" ctrlrange="-3 2" gainprm="4" gear="2"', "", 3 * 4 * 2),
        ('motor joint="a"', "", math.inf),
        ('motor joint="a" gear="0"', "", 0),
        ('motor joint="a" ctrlrange="-3 3"', 'actuatorfrcrange="-5 5"', 3),
        ('motor joint="a" ctrlrange="-9 9"', 'actuatorfrcrange="-5 5"', 5),
        ('position joint="a" ctrlrange="-3 3"', "", math.inf),
        ('position joint="a" ctrlrange="-3 3" forcerange="-7 7"', "", 7),
        ('motor tendon="rope" ctrlrange="-3 3"', "", math.inf),
        ('general joint="a" dyntype="filter" dynprm="0.1" ctrlrange="-3 3"', "", 3),
        ('general joint="a" dyntype="filter" dynprm="0.1" ctrlrange="-3 3" actrange="-2 2"', "", 2),
        ('general joint="a" dyntype="integrator" ctrlrange="-3 3" actrange="-8 8"', "", 8),
    ],
)
def test_a_motors_limit_is_the_most_that_it_can_put_on_its_joint(actuator, joint, limit):
    assert robot(cart(joint=joint), f"<{actuator}/>", ROPE).motors()[0].limit == limit


def test_the_range_of_a_plugins_set_point_does_not_limit_its_torque():
    pid = '<plugin joint="a" plugin="mujoco.pid" ctrlrange="-1 1" forcerange="-20 20"/>'
    assert robot(cart(), pid, '<extension><plugin plugin="mujoco.pid"/></extension>').motors()[0].limit == 20


def test_a_range_that_the_model_does_not_enforce_is_no_limit():
    robots = robot(cart(), '<motor joint="a" ctrlrange="-3 3"/>', '<option><flag clampctrl="disable"/></option>')
    assert robots.motors()[0].limit == math.inf


def test_a_motor_that_is_switched_off_has_no_torque():
    motors = robot(cart(), '<motor joint="a" group="1"/><motor joint="a" ctrlrange="-3 3"/>', OFF).motors()
    assert [motor.limit for motor in motors] == [0, 3]


def test_only_a_position_servo_has_gains():
    motors = robot(cart(), MOTOR + '<position joint="a" kp="50" kv="2"/>').motors()
    assert [(motor.kp, motor.kd) for motor in motors] == [(None, None), (50, 2)]


def moving(model, target=0):
    """The data of a cart that passes 0.2 m at 0.5 m/s, with every control at the target."""
    data = mujoco.MjData(model)
    data.qpos[:], data.qvel[:], data.ctrl[:] = 0.2, 0.5, target
    mujoco.mj_forward(model, data)
    return data


def servo_force(actuators, target=1, **servo):
    return moving(robot(cart(), actuators, ROPE, servo=SERVO | servo).hardware.model, target).qfrc_actuator[0]


@pytest.mark.parametrize(
    "actuators",
    [
        "",
        '<motor joint="a" gear="3"/>',
        2 * MOTOR,
        '<intvelocity joint="a" kp="50" actrange="-3 3"/>',
        '<pid joint="a" kp="50" input="pos"/>',
    ],
)
def test_a_servo_follows_its_law_whatever_it_replaces(actuators):
    assert servo_force(actuators) == pytest.approx(10 * (1 - 0.2) - 2 * 0.5)


@pytest.mark.parametrize(
    "actuators",
    [
        '<position joint="a" timeconst="0.1" delay="0.01" nsample="5"/>',
        '<general joint="a" dyntype="filter" dynprm="0.1"/>',
        '<position tendon="rope" kp="500"/>',
    ],
)
def test_an_ideal_servo_acts_at_once_and_alone(actuators):
    assert servo_force(actuators, ideal=True) == pytest.approx(10 * (1 - 0.2) - 2 * 0.5)


@pytest.mark.parametrize("lag", ['timeconst="0.1"', 'delay="0.01" nsample="5"'])
def test_any_other_servo_keeps_the_lag_on_its_target(lag):
    assert servo_force(f'<position joint="a" {lag}/>') == pytest.approx(10 * (0 - 0.2) - 2 * 0.5)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_servo_has_the_torque_of_all_the_motors_that_it_replaces(sign):
    assert servo_force(2 * '<motor joint="a" ctrlrange="-2 2"/>', 9 * sign) == pytest.approx(4 * sign)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_stated_limit_replaces_the_models_in_both_directions(sign):
    assert servo_force('<motor joint="a" ctrlrange="-2 2"/>', 9 * sign, limit=5) == pytest.approx(5 * sign)


def test_a_spare_motor_adds_nothing_to_a_servos_limit():
    motors = robot(cart(), 2 * MOTOR, servo=SERVO | {"limit": 5}).motors()
    assert [motor.limit for motor in motors] == pytest.approx([5])


def test_a_joint_feels_a_geared_rotor_as_it_did_before_its_servo():
    rotor = '<motor joint="a" gear="3" armature="0.1" damping="0.2"/>'
    fitted = robot(cart(), rotor, servo={"kp": 0, "kd": 0}).hardware.model
    assert moving(fitted).qacc == pytest.approx(moving(compiled(cart(), f"<actuator>{rotor}</actuator>")).qacc)


@pytest.mark.parametrize(
    ("actuators", "words"),
    [
        ('<general joint="a" dyntype="filter" dynprm="0.1"/>', "other dynamics"),
        ('<pid joint="a" kp="50" slewmax="1" input="pos"/>', "other dynamics"),
        ('<position name="winch" tendon="rope"/>', "winch, which would pull against"),
    ],
)
def test_a_servo_is_refused_where_it_would_lose_dynamics_or_be_fought(actuators, words):
    with pytest.raises(InputError, match=words):
        servo_force(actuators)


@pytest.mark.parametrize(("kind", "joint"), [("motor", "a"), ("position", "b")])
def test_a_tendons_actuator_that_does_not_fight_the_servos_is_only_warned_of(kind, joint):
    robots = robot(cart() + cart("b"), f'<{kind} name="winch" tendon="rope"/>', ROPE, servo=SERVO, joints=[joint])
    assert "do not replace winch" in robots.spec.warnings[0]


def test_a_passive_joint_is_not_given_a_servo_unasked():
    with pytest.raises(InputError, match="no motor on b,"):
        robot(cart() + cart("b"), MOTOR, servo=SERVO)


@pytest.mark.parametrize("world", [{"joints": ["a", "b"], "servo": SERVO}, {"servo": SERVO | {"kp": [10, 10]}}])
def test_a_list_of_joints_or_of_gains_asks_for_a_servo_on_a_passive_joint(world):
    assert robot(cart() + cart("b"), MOTOR, **world).spec.command.names == ("a", "b")


def settled(actuator, others=MOTOR):
    """The data of a cart that starts at 0.5 m, under its controls at rest. Other actuators come first."""
    hardware = robot(cart(), f'{others}<{actuator} joint="a"/>', pose=0.5).hardware
    batch, data = Batch(hardware.model, 1, nthread=1), mujoco.MjData(hardware.model)
    batch.bind("qpos")[:] = 0.5
    hardware.memory.settle_actuators(batch, np.array([0]))
    data.qpos[:], data.ctrl[:] = 0.5, hardware.controls_at_rest
    data.act[:], data.history[:] = batch.bind("act")[0], batch.bind("history")[0]
    mujoco.mj_forward(hardware.model, data)
    return data


FILTERED = 'general dyntype="filter" dynprm="0.1" biasprm="0 -50"'


@pytest.mark.parametrize(
    ("actuator", "states"),
    [
        ('position kp="50" timeconst="0.1"', [0.5]),
        (f'{FILTERED} biastype="affine"', [50 * 0.5]),
        (f'{FILTERED} biastype="affine" gainprm="0"', [0]),
        (f'{FILTERED} biastype="affine" gaintype="affine" gainprm="1 1"', [0]),
        (FILTERED, [0]),
        ('pid kp="50" ki="20" input="pos" slewmax="0.5"', [0.5, 0]),
        ('pid kp="50" ki="20" input="pos"', [0]),
    ],
)
def test_only_a_state_that_is_a_set_point_starts_away_from_zero(actuator, states):
    assert settled(actuator, f'{MOTOR}<{FILTERED} joint="a"/>').act.tolist() == [0, *states]


def test_a_delayed_servo_does_not_pull_at_the_start():
    assert settled('position kp="50" delay="0.01" nsample="5"').qfrc_actuator[0] == 0


def history_of(model, field, steps):
    """The field in each physics step, as the cart passes 0 at 1 m/s and its control steps to 1."""
    data, values = mujoco.MjData(model), []
    data.qvel[:], data.ctrl[:] = 1, 1
    for _ in range(steps):
        mujoco.mj_step(model, data)
        values.append(getattr(data, field)[0])
    return values


@pytest.mark.parametrize(("timestep", "forces"), [(0.004, [0, 0.75, 1, 1]), (0.002, [0, 0, 0, 1])])
def test_a_delay_is_averaged_within_a_step_only_under_a_timestep_that_is_not_the_models(timestep, forces):
    """5 ms is 1.25 steps of 4 ms. It is 2.5 of the model's own, which MuJoCo rounds up."""
    model = robot(cart(), '<motor joint="a" delay="0.005" nsample="3"/>', dt=0.02, timestep=timestep).hardware.model
    assert history_of(model, "actuator_force", 4) == pytest.approx(forces)


def test_a_delay_shorter_than_the_studys_timestep_is_refused():
    with pytest.raises(InputError, match=r"timestep of at most 0\.004"):
        robot(cart(), '<motor joint="a" delay="0.004" nsample="2"/>', timestep=0.005)


def with_sensor(sensor, timestep):
    return robot(cart(), '<motor joint="a" gear="0"/>', f"<sensor><{sensor}/></sensor>", dt=0.02, timestep=timestep)


@pytest.mark.parametrize(("timestep", "interval", "lag"), [(0.004, 0, 0.005), (0.004, 0.004, 0.005), (0.002, 0, 0.006)])
def test_a_sensor_is_read_between_its_samples_only_under_a_timestep_that_is_not_the_models(timestep, interval, lag):
    sensor = f'jointpos joint="a" delay="0.005" nsample="1" interval="{interval}"'
    assert history_of(with_sensor(sensor, timestep).hardware.model, "sensordata", 6)[5] == pytest.approx(
        5 * timestep - lag
    )


@pytest.mark.parametrize(
    ("sensor", "interp"),
    [
        ('jointpos joint="a" delay="0.008"', 0),
        ('jointpos joint="a" delay="0.005" interp="cubic"', 2),
    ],
    ids=["whole steps", "cubic"],
)
def test_a_sensor_keeps_its_own_interpolation_if_it_has_one_or_needs_none(sensor, interp):
    assert with_sensor(f'{sensor} nsample="4"', 0.004).hardware.model.sensor_history[0, 1] == interp


def test_a_slow_sensor_with_too_short_a_buffer_reads_as_with_an_ample_one():
    sensor = 'jointpos joint="a" delay="0.05" interval="0.02" nsample="{}"'
    ample = compiled(cart(), f'<option timestep="0.004"/><sensor><{sensor.format(50)}/></sensor>')
    fitted = with_sensor(sensor.format(1), 0.004).hardware.model
    assert history_of(fitted, "sensordata", 40) == pytest.approx(history_of(ample, "sensordata", 40))

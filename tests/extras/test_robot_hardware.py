"""A robot's own actuators and sensors: their memory, their delays, their groups and their torque."""

import math

import mujoco
import numpy as np
import pytest
from models import column, run, sensed
from support import stored_facts

import situated
from situated.evidence import older, origin

SERVO = {"kp": 50, "kd": 2}


def link(actuators, sensors="", options='gravity="0 0 0"', joint="", more=""):
    return f"""
    <mujoco><option timestep="0.002" {options}/><worldbody><body name="link">
      <joint name="elbow" axis="0 1 0" damping="0.5" {joint}/><site name="tip" pos="0.5 0 0"/>
      <geom type="capsule" fromto="0 0 0 0.5 0 0" size="0.02" mass="2"/>
    </body></worldbody><actuator>{actuators}</actuator><sensor>{sensors}</sensor>{more}</mujoco>"""


def angles(xml, command, world=(), **keys):
    return column(run("robot", xml, command, world, **keys), "next_state")[:, 0]


REMEMBERING = {  # with the command that holds 1 rad
    'position kp="50" timeconst="0.05"': 1,
    'position kp="50" gear="2" delay="0.03" nsample="15" timeconst="0.05"': 2,
    'intvelocity kp="50" actrange="-3 3" delay="0.01" nsample="5"': 0,
    'pid kp="50" ki="20" slewmax="1" input="pos"': 1,
    'dcmotor motorconst="0.5" resistance="1" input="pos" controller="50 5 1 2"': 1,
    'general gainprm="0.5" biastype="affine" biasprm="0 -50 -1" dyntype="filter" dynprm="0.05"': 100,
}


@pytest.mark.parametrize("actuator", REMEMBERING)
@pytest.mark.parametrize("start", [{"world": {"pose": [1]}}, {"tasks": {"bent": {"start": [1]}}}], ids=["pose", "task"])
def test_a_weightless_link_that_is_told_to_stay_does(actuator, start):
    assert angles(link(f'<{actuator} joint="elbow"/>'), [REMEMBERING[actuator]], **start) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("actuator", [name for name in REMEMBERING if not name.startswith("general")])
def test_a_delay_holds_the_pose_on_any_servo(actuator):
    xml = link(f'<{actuator} joint="elbow"/>')
    held = angles(xml, [REMEMBERING[actuator]], {"pose": [1]}, stack={"actuator.delay.steps": 3})
    assert held == pytest.approx(1, abs=1e-9)


PLUGIN = link(
    '<plugin joint="elbow" plugin="mujoco.pid" dyntype="filter" dynprm="0.05" actdim="1">'
    '<config key="kp" value="50"/></plugin>'
).replace("<option", '<extension><plugin plugin="mujoco.pid"/></extension><option')


def test_mujocos_pid_plugin_starts_at_the_pose():
    assert angles(PLUGIN, [1], {"pose": [1]}, stack={"actuator.delay.steps": 3}) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("keys", [{"world": {"servo": SERVO}}, {"stack": {"body.scale.strength": 0.5}}])
def test_what_a_plugin_would_ignore_is_refused(keys):
    with pytest.raises(situated.InputError, match=r"plugin|unknown parameter"):
        angles(PLUGIN, [1], **keys)


def test_an_integrator_starts_where_the_spread_puts_its_joint():
    held = angles(link('<intvelocity joint="elbow" kp="50" actrange="-3 3"/>'), [0], {"pose": [1], "spread": 0.5})
    assert np.ptp(held) < 1e-9 < abs(held[0] - 1)


@pytest.mark.parametrize(
    ("stack", "built"),
    [
        ({"body.scale.kp": 0.5}, 'kp="25" kv="2" ki="20"'),
        ({"body.scale.strength": 0.5}, 'kp="25" kv="1" ki="10"'),
    ],
)
def test_a_pid_actuator_takes_the_faults_of_a_servo(stack, built):
    pid = '<pid joint="elbow" input="pos" {}/>'
    changed = angles(link(pid.format('kp="50" kv="2" ki="20"')), [1], stack=stack)
    assert changed == pytest.approx(angles(link(pid.format(built)), [1]), abs=1e-12)


@pytest.mark.parametrize("memory", ['delay="0.05" nsample="25"', 'delay="0.05" nsample="4" interval="0.03 -0.01"'])
def test_a_delayed_sensor_begins_with_what_it_reads_at_the_start(memory):
    sensors = f'<jointpos name="angle" joint="elbow" {memory}/><accelerometer name="felt" site="tip" {memory}/>'
    xml = link('<position joint="elbow" kp="50"/>', sensors, "", 'armature="1e9"')
    result = run("robot", xml, [1], {"pose": [1]}, stack={"environment.set.gravity": 2}, horizon=6)
    expected = [1, -2 * math.sin(1), 0, 2 * math.cos(1)]
    assert sensed("robot", result, xml) == pytest.approx(np.tile(expected, (6, 1)), abs=1e-6)


@pytest.mark.parametrize("timestep", [0.0005, 0.002, 0.01])
def test_a_sensor_keeps_its_delay_under_any_timestep(timestep):
    xml = link('<motor joint="elbow"/>', '<jointpos name="angle" joint="elbow" delay="0.04" nsample="20"/>')
    result = run("robot", xml, [1], {"timestep": timestep})
    assert sensed("robot", result, xml)[2:, 0] == pytest.approx(column(result, "state")[:-2, 0], abs=1e-12)


@pytest.mark.parametrize("servo", [{}, {"servo": SERVO}], ids=["own", "servo"])
@pytest.mark.parametrize(("timestep", "ms"), [(0.0005, 40), (0.002, 60), (0.005, 12)])
def test_an_actuator_keeps_its_delay_under_any_timestep(servo, timestep, ms):
    actuator, world = '<position joint="elbow" kp="50" kv="2" {}/>', {"timestep": timestep} | servo
    delayed = angles(link(actuator.format(f'delay="{ms / 1000}" nsample="20"')), [1], world)
    declared = angles(link(actuator.format("")), [1], world, stack={"actuator.delay.ms": ms})
    assert delayed == pytest.approx(declared, abs=1e-9)


def test_a_servo_keeps_the_filter_on_a_target_unless_it_is_ideal():
    filtered = link('<position joint="elbow" kp="50" kv="2" timeconst="0.1" delay="0.02" nsample="10"/>')
    assert angles(filtered, [1], {"servo": SERVO}) == pytest.approx(angles(filtered, [1]))
    bare = link('<position joint="elbow" kp="50" kv="2"/>')
    assert angles(filtered, [1], {"servo": SERVO | {"ideal": True}}) == pytest.approx(angles(bare, [1]))


ROPE = '<tendon><fixed name="rope"><joint joint="elbow" coef="1"/></fixed></tendon>'


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (link('<general joint="elbow" dyntype="filter" dynprm="0.1"/>'), "filter or other dynamics"),
        (link('<dcmotor joint="elbow" motorconst="0.5" resistance="1" inductance="0.1"/>'), "other dynamics"),
        (link('<position name="winch" tendon="rope" kp="500"/>', more=ROPE), "winch, which would pull against"),
        (link('<motor joint="elbow"/>', options='gravity="0 0 0" actuatorgroupdisable="0"'), "disabled group"),
    ],
    ids=["filter", "dcmotor", "tendon", "disabled"],
)
def test_a_servo_that_would_make_another_robot_must_be_declared_ideal(xml, words):
    with pytest.raises(situated.InputError, match=words):
        angles(xml, [1], {"servo": SERVO})
    bare = link('<position joint="elbow" kp="50" kv="2"/>')
    assert angles(xml, [1], {"servo": SERVO | {"ideal": True}}) == pytest.approx(angles(bare, [1]))


TWO_SETS = '<motor joint="elbow" group="1" ctrlrange="-3 3"/><position joint="elbow" group="2" forcerange="-2 2"/>'


@pytest.mark.parametrize(("off", "limit"), [(1, 2), (2, 3)])
@pytest.mark.parametrize("strength", [1, 0.5])
def test_a_servo_has_the_torque_of_the_actuators_that_are_on(off, limit, strength):
    xml = link(TWO_SETS, options=f'actuatorgroupdisable="{off}"')
    sunk = angles(xml, [0], {"servo": SERVO}, stack={"body.scale.strength": strength}, horizon=400)[-1]
    assert sunk == pytest.approx(math.acos(strength * limit / 4.905), abs=1e-3)


def test_strength_scales_a_tendons_own_limit():
    rope = ROPE.replace('name="rope"', 'name="rope" actuatorfrcrange="-4 4"')
    xml = link('<position tendon="rope" kp="500" kv="4"/>', options="", more=rope)
    sunk = angles(xml, [0], stack={"body.scale.strength": 0.5}, horizon=400)[-1]
    assert sunk == pytest.approx(math.acos(2 / 4.905), abs=1e-3)


def test_a_model_whose_actuators_are_all_off_is_refused():
    with pytest.raises(situated.InputError, match="disabled groups"):
        angles(link(TWO_SETS, options='actuatorgroupdisable="1 2"'), [0, 0])


@pytest.mark.parametrize("integrator", ["Euler", "implicitfast", "RK4"])
@pytest.mark.parametrize("late", [0, 3])
def test_torque_power_and_saturation_cover_every_physics_step(integrator, late):
    xml = link('<position joint="elbow" kp="200" kv="9" forcerange="-90 90"/>', options=f'integrator="{integrator}"')
    model = mujoco.MjModel.from_xml_string(xml)
    data, samples = mujoco.MjData(model), []
    for tick in range(100):
        data.ctrl[0] = 0.5 * (tick >= late)
        torque = np.clip(200 * (data.ctrl[0] - data.qpos[0]) - 9 * data.qvel[0], -90, 90)
        mujoco.mj_step(model, data)
        samples.append((torque, abs(torque * data.qvel[0]), abs(torque) == 90))
    kinds = {
        "max": np.max,
        "min": np.min,
        "mean": np.mean,
        "rms": lambda values: np.sqrt(np.mean(values**2)),
        "integral": lambda values: 0.002 * values.sum(),
        "final": lambda values: values[-1],
    }
    signals = dict(zip(("torque", "power", "saturation"), np.array(samples).T, strict=True))
    metrics = {f"{kind}_{of}": {"kind": kind, "of": of} for kind in kinds for of in signals}
    result = run("robot", xml, [0.5], horizon=10, metrics=metrics, stack={"actuator.delay.ms": 2 * late})
    expected = {f"metrics.{kind}_{of}": kinds[kind](signals[of]) for kind in kinds for of in signals}
    assert result.episodes.select(*expected).row(0, named=True) == pytest.approx(expected, abs=1e-9)
    assert column(result, "next_state")[-1, 0] == data.qpos[0]


def test_compensation_does_not_count_against_an_actuators_own_limit():
    xml = link('<position joint="elbow" kp="50" forcerange="-1 1"/>', options="", joint='actuatorgravcomp="true"')
    metrics = {of: {"kind": "min", "of": of} for of in ("torque", "saturation")}
    result = run("robot", xml.replace('name="link"', 'name="link" gravcomp="1"'), metrics=metrics)
    assert result.episodes.select("metrics.torque", "metrics.saturation").row(0) == pytest.approx((-4.905, 0))


@pytest.mark.parametrize("edition", [1, older.EDITION])
def test_older_evidence_says_that_its_torque_was_sampled_once_a_step(monkeypatch, edition):
    with monkeypatch.context() as patch:
        patch.setattr(origin, "EDITION", edition)
        result = run("robot", link('<motor joint="elbow"/>'), metrics={"peak": {"kind": "max", "of": "torque"}})
    warnings = " ".join(situated.load(result.folder).warnings)
    assert ("last physics step of each command counted in peak" in warnings) == (edition == 1)


def test_a_sensor_that_no_wiring_reads_is_recorded_on_time():
    xml = link('<motor joint="elbow"/>', '<jointpos name="angle" joint="elbow"/>')
    controller = {"kind": "python", "entry": lambda _: [1.0], "wiring": {"terms": [{"of": "joint_vel"}]}}
    result = run("robot", xml, controller=controller, success={"kind": "final", "tolerance": 9})
    assert np.array_equal(sensed("robot", result, xml)[:, 0], column(result, "state")[:, 0])


def test_memory_and_efforts_do_not_depend_on_the_batch():
    xml = link(
        '<position joint="elbow" kp="50" kv="2" timeconst="0.03" delay="0.01" nsample="5" forcerange="-9 9"/>',
        '<framelinacc name="felt" objtype="site" objname="tip" delay="0.03" nsample="15"/>',
        options="",
    )
    changes = {"body.scale.mass": 2, "environment.set.slope": 9, "body.scale.strength": 0.5, "actuator.delay.ms": 7}
    keys = {
        "arms": {path: {path: value} for path, value in changes.items()},
        "metrics": {of: {"kind": "rms", "of": of} for of in ("torque", "power", "saturation")},
        "controller": lambda reading: 0.01 * reading["felt"][:1],
        "seeds": 2,
    }
    mixed, apart = (run("robot", xml, world={"spread": 0.3}, lanes=lanes, **keys) for lanes in (16, 1))
    assert stored_facts(mixed).equals(stored_facts(apart))

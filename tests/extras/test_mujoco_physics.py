"""Faults whose effect MuJoCo would hide or bend, against theory and against scenes that were built with them."""

import math
import subprocess
import sys
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from models import Held, column, plain, run, sensed, states, study_of
from scipy.optimize import brentq
from support import mentions

import situated

on_both_routes = pytest.mark.parametrize("route", ["robot", "gymnasium"])
G = 9.81

SLED = """
<mujoco>
  <option timestep="0.004" {options}/>
  <default><geom friction="0.6"/></default>
  <worldbody><frame euler="0 {pitch} 0">
    <geom name="floor" type="plane" size="0 0 1"/>
    <site name="post" pos="1 2 0.5" euler="10 20 30"/>
    <body name="base" pos="0 0 {height}" euler="0 0 {yaw}">
      <freejoint/>
      <geom name="hull" type="box" size="0.3 0.2 0.05" mass="5"/>
      <site name="imu" pos="0.1 0 0" euler="150 10 0"/>
      <body name="mast" pos="0 0 0.1">
        <joint name="mast" axis="0 1 0" armature="0.01"/>
        <geom name="top" size="0.02" pos="0 0.05 0.1" mass="2" contype="0" conaffinity="0"/>
      </body>
    </body>
  </frame></worldbody>
  <actuator><position joint="mast" kp="40" kv="1"/></actuator>
  <sensor>{sensors}</sensor>
</mujoco>"""


def sled(options="", sensors="", pitch=0, yaw=0, height=0.05):
    return SLED.format(options=options, sensors=sensors, pitch=pitch, yaw=yaw, height=height)


CAPPED = sled('iterations="1" ls_iterations="5"')


def sliding_speed(slope, friction):
    """Uphill, after half a second."""
    return -0.5 * G * (math.sin(math.radians(slope)) - friction * math.cos(math.radians(slope)))


@on_both_routes
@pytest.mark.parametrize(
    ("stack", "speed"),
    [
        ({"environment.set": {"friction": 0.02, "slope": 5}}, sliding_speed(5, 0.02)),
        ({"environment.set.slope": 38}, sliding_speed(38, 0.6)),
        ({"environment.push": {"force": [60, 0, 0], "stop": 25}}, 0.5 * (60 / 7 - 0.6 * G)),
    ],
    ids=["ice", "slope", "push"],
)
def test_a_capped_solver_does_not_hold_what_would_slide(route, stack, speed):
    assert states(run(route, CAPPED, stack=stack), CAPPED)[-1, 8] == pytest.approx(speed, rel=0.08)


@on_both_routes
def test_an_episode_has_the_models_own_solver_until_a_fault_acts(route):
    arms = {
        "ice": {"environment.scale": {"friction": 0.1, "start": 10}},
        "noisy": {"sensor.noise.std": 1},
        "idle": {"sensor.noise.std": 0},
    }
    result = run(route, CAPPED, [0.5], arms=arms, lanes=1 if route == "gymnasium" else 8)
    capped = plain(CAPPED, [0.5])[1:]
    assert np.array_equal(states(result, CAPPED), capped)
    assert np.array_equal(states(result, CAPPED, "idle"), capped)
    assert np.array_equal(states(result, CAPPED, "ice")[:10], capped[:10])
    assert np.array_equal(states(result, CAPPED, "noisy"), plain(sled(), [0.5])[1:])
    assert mentions(result, "1 iteration,")


def test_stated_iterations_hold_in_every_arm():
    ice = {"environment.set": {"friction": 0.02, "slope": 5}}
    assert abs(states(run("robot", CAPPED, world={"iterations": 1}, stack=ice), CAPPED)[-1, 8]) < 0.1
    converged = run("robot", CAPPED, [0.5], world={"iterations": 100})
    assert np.array_equal(states(converged, CAPPED), plain(sled(), [0.5])[1:])


def test_a_wrapped_environment_gets_its_solver_back():
    env = situated.wrap(inner := Held(CAPPED), {"environment.scale.friction": 0.1})
    env.reset(seed=0)
    assert inner.model.opt.iterations == 100
    env.close()
    assert inner.model.opt.iterations == 1


def _every_sensor():
    relative = ("framepos", "framequat", "framexaxis", "frameyaxis", "framezaxis", "framelinvel", "frameangvel")
    frames = (
        'objtype="site" objname="imu"',
        'objtype="xbody" objname="mast" reftype="xbody" refname="world"',
        'objtype="body" objname="world" reftype="site" refname="imu"',
        'objtype="xbody" objname="world" reftype="geom" refname="top"',
        'objtype="site" objname="imu" reftype="site" refname="post"',
    )
    sensors = [f"{kind} {frame}" for kind in relative for frame in frames]
    sensors += [f"{kind} {frames[0]}" for kind in ("framelinacc", "frameangacc")]
    sensors += [f'{kind} site="imu"' for kind in ("accelerometer", "gyro", "velocimeter", "magnetometer")]
    sensors += [f'{kind} body="base"' for kind in ("subtreecom", "subtreelinvel", "subtreeangmom")]
    sensors += [f'{kind} geom1="top" geom2="floor" cutoff="9"' for kind in ("normal", "fromto", "distance")]
    sensors += ['rangefinder site="imu" data="dist dir origin point normal depth"', "e_potential"]
    sensors += ['contact geom1="hull" reduce="netforce" data="force torque pos"']
    sensors += ['contact geom1="hull" num="2" data="found dist pos normal"']
    return "".join(f'<{sensor} name="s{number}"/>' for number, sensor in enumerate(sensors))


@on_both_routes
@pytest.mark.parametrize("slope", [15, -10])
def test_every_sensor_reads_on_a_slope_what_it_does_in_a_scene_that_is_really_tilted(route, slope):
    keys = {"options": 'cone="elliptic" tolerance="1e-14"', "sensors": _every_sensor(), "yaw": 40, "height": 0.06}
    level, tilted = sled(**keys), sled(**keys, pitch=-slope)
    result = run(route, level, [0.4], arms={"hill": {"environment.set.slope": slope}}, horizon=10)
    width = sensed(route, result, level).shape[1]
    assert sensed(route, result, level, "hill") == pytest.approx(plain(tilted, [0.4], 9)[:, -width:], abs=1e-4)
    assert np.array_equal(sensed(route, result, level), plain(level, [0.4], 9)[:, -width:])


@on_both_routes
def test_a_slope_that_ends_leaves_the_sensors_level_again(route):
    xml = sled(sensors='<framexaxis name="ahead" objtype="xbody" objname="base"/>')
    result = run(route, xml, stack={"environment.set": {"slope": 10, "start": 5, "stop": 15}})
    assert sensed(route, result, xml)[[3, 10, 20], 2] == pytest.approx([0, math.sin(math.radians(10)), 0], abs=2e-3)


def test_a_first_reading_behind_a_wrapper_shows_the_changed_model():
    xml = sled(sensors='<e_potential name="energy"/>')

    def doubled():
        return gymnasium.wrappers.TransformObservation(Held(xml), lambda reading: 2 * reading, None)

    result = run("gymnasium", xml, world={"entry": doubled}, arms={"heavy": {"body.scale.mass": 3}}, horizon=1)
    assert column(result, "measured", "heavy")[0, -1] == pytest.approx(3 * 2 * G * (5 * 0.05 + 2 * 0.25))


@on_both_routes
def test_an_accelerometer_feels_a_push_for_as_long_as_it_lasts(route):
    xml = sled('gravity="0 0 0"', '<framelinacc name="felt" objtype="body" objname="base"/>', height=5)
    xml = xml.replace('mass="2"', 'mass="1e-6"')
    result = run(route, xml, stack={"environment.push": {"force": [50, 0, 0], "start": 5, "stop": 9}}, horizon=12)
    assert sensed(route, result, xml)[:, 0] == pytest.approx([0] * 6 + [10] * 4 + [0] * 2, abs=1e-3)


def arm(joint="", sensors=""):
    return f"""
    <mujoco><worldbody><body name="link" gravcomp="1">
      <joint name="elbow" axis="0 1 0" damping="0.5" {joint}/><site name="tip"/>
      <geom type="capsule" fromto="0 0 0 0.5 0 0" size="0.02" mass="2"/>
    </body></worldbody><actuator><position joint="elbow" kp="50" kv="2"/></actuator>
    <sensor>{sensors}</sensor></mujoco>"""


@on_both_routes
@pytest.mark.parametrize("joint", ["", 'actuatorgravcomp="true" actuatorfrcrange="-20 20"'])
def test_gravity_compensation_knows_only_the_nominal_arm(route, joint):
    faults = {  # with what they make of the weight and of its direction
        "heavy": ({"body.scale.mass": 2}, 2, 0),
        "moon": ({"environment.scale.gravity": 0.2}, 0.2, 0),
        "weightless": ({"environment.set.gravity": 0}, 0, 0),
        "tilted": ({"environment.set.slope": 40}, 1, 40),
        "all": ({"environment.set.slope": -30, "body.scale": {"mass": 2, "gravity": 1.5}}, 3, -30),
        "told": ({"body.scale": {"mass": 2, "gravcomp": 2}}, 1, 0),
        "nominal": ({"sensor.noise.std": 1}, 1, 0),
    }
    xml = arm(joint)
    result = run(route, xml, arms={name: fault[0] for name, fault in faults.items()}, horizon=120)
    for name, (_, weight, slope) in faults.items():

        def net_torque(angle, weight=weight, slope=slope):
            return 0.5 * G * (weight * math.cos(angle - math.radians(slope)) - math.cos(angle)) - 50 * angle

        assert states(result, xml, name)[-1, 0] == pytest.approx(brentq(net_torque, -1, 1), abs=1e-4), name


BALLOON = sled(sensors='<subtreelinvel name="drift" body="base"/>', height=5).replace(
    'name="base"', 'name="base" gravcomp="1.4"'
)


@on_both_routes
def test_a_payload_is_not_compensated(route):
    result = run(route, BALLOON, stack={"body.set.payload": 1}, horizon=2)
    assert sensed(route, result, BALLOON)[1, 2] == pytest.approx(-0.02 * G / 8, rel=1e-3)


@on_both_routes
@pytest.mark.parametrize(
    ("xml", "stack", "words"),
    [
        (BALLOON, {"body.set.com_x": 0.1}, "gravcomp"),
        (arm(sensors='<accelerometer name="felt" site="tip"/>'), {"environment.set.slope": 5}, "felt.*gravcomp"),
    ],
    ids=["centre", "slope"],
)
def test_a_fault_that_compensation_would_cancel_is_refused(route, xml, stack, words):
    with pytest.raises(situated.InputError, match=words):
        run(route, xml, stack=stack)


def crowded(memory):
    """Many boxes land at once, after a fifth of a second."""
    boxes = "".join(f'<geom type="box" size=".04 .04 .05" pos="{place / 10} 0 0" mass=".1"/>' for place in range(60))
    return sled(height=0.3).replace("<freejoint/>", f"<freejoint/>{boxes}").replace("<option", f"{memory}<option")


@on_both_routes
@pytest.mark.parametrize("memory", ["30K", "100K", "260K"])
def test_a_full_buffer_ends_the_episode_as_diverged(route, memory):
    result = run(route, crowded(f'<size memory="{memory}"/>'))
    assert result.episodes["end"].item() == "diverged"
    assert run(route, crowded("")).episodes["end"].item() == "horizon"


@on_both_routes
def test_a_blow_up_leaves_no_log_and_no_noise(route, capfd):
    study = study_of(route, sled(), stack={"environment.push.force": [1e15, 0, 0]}, seeds=3)
    assert situated.run(study, workers=0).episodes["end"].to_list() == ["diverged"] * 3
    assert not Path("MUJOCO_LOG.TXT").exists()
    assert "QACC" not in capfd.readouterr().err
    assert mujoco.get_mju_user_warning() is None


@pytest.mark.slow
def test_no_log_is_left_where_users_code_imports_mujoco_late_in_workers(write):
    write(
        "late.py",
        """
        import gymnasium

        def make():
            import mujoco
            model = mujoco.MjModel.from_xml_string("<mujoco><worldbody><body><joint/><geom size='1'/></body></worldbody></mujoco>")
            data = mujoco.MjData(model)
            data.qvel[0] = 1e20
            mujoco.mj_step(model, data)
            return gymnasium.make("CartPole-v1")

        def act(reading):
            return 0
        """,  # noqa: E501
    )
    write(
        "study.toml",
        """
        seeds = 8
        success = "survive"
        world = { kind = "gymnasium", entry = "late.py:make" }
        controller = { kind = "python", entry = "late.py:act" }
        """,
    )
    command = [sys.executable, "-m", "situated", "run", "study.toml", "-o", "out", "--workers", "2", "--no-report"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not list(Path().rglob("MUJOCO_LOG.TXT"))
    assert "QVEL" not in done.stderr

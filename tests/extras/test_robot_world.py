"""The world `mujoco`, against a plain loop on a model that was edited by hand."""

import math
from collections import deque
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from robots import (
    ARM,
    KD,
    KP,
    POSE,
    QUADRUPED,
    arm,
    plain_loop,
    quadruped,
    quadruped_study,
    rows,
    sensed,
    trot,
    with_servos,
)
from support import mentions, stored_facts

import situated

SCENE = QUADRUPED / "scene.xml"


def gap(result, model=None, control=None, before=lambda step, data: None, **which):
    states, model = rows(result, "next_state", **which), model or with_servos(SCENE, KP, KD)
    _, plain = plain_loop(model, rows(result, "state", **which)[0], len(states), control or trot(), before)
    return np.abs(states - plain).max()


def trunk(spec, payload=0.0, shift=(0, 0, 0)):
    own, body = mujoco.MjModel.from_xml_path(str(SCENE)).body("trunk"), spec.body("trunk")
    body.explicitinertial, body.mass, body.ipos = True, own.mass[0] + payload, own.ipos + shift
    body.inertia, body.iquat = own.inertia, own.iquat


def each(parts, **values):
    for part in parts:
        for name, value in values.items():
            setattr(part, name, value)


def uphill(spec):
    spec.option.gravity = -9.81 * np.array([math.sin(math.radians(8)), 0, math.cos(math.radians(8))])


@pytest.mark.parametrize(
    ("changes", "kp", "kd", "edit"),
    [
        ({"body.set.payload": 2}, 1, 1, lambda spec: trunk(spec, payload=2)),
        ({"body.set.com_x": 0.03, "body.set.com_z": -0.01}, 1, 1, lambda spec: trunk(spec, shift=(0.03, 0, -0.01))),
        ({"body.scale.strength": 0.4}, 0.4, 0.4, lambda spec: each(spec.actuators, forcerange=[-3.2, 3.2])),
        ({"body.scale.kp": 0.7, "body.scale.kd": 1.5}, 0.7, 1.5, lambda spec: None),
        ({"body.scale.armature": 3}, 1, 1, lambda spec: each(spec.joints[1:], armature=0.015)),
        ({"body.set.frictionloss": 0.3}, 1, 1, lambda spec: each(spec.joints[1:], frictionloss=0.3)),
        ({"environment.set.slope": 8}, 1, 1, uphill),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_parameter_gives_the_episode_of_a_model_that_was_built_with_it(changes, kp, kd, edit):
    """The commands are replayed, so that only the physics is compared."""
    result = quadruped(arms={"changed": changes})
    commands = rows(result, "command", arm="changed")
    assert gap(result, with_servos(SCENE, kp * KP, kd * KD, edit), lambda step, _: commands[step], arm="changed") < 1e-7
    assert gap(result, arm="reference") < 1e-4 < 1e-2 < gap(result, arm="changed")


def test_friction_reaches_feet_that_outrank_the_floor():
    Path("ranked.xml").write_text(SCENE.read_text().replace('type="sphere"', 'type="sphere" priority="1"'))
    result = quadruped({"model": "ranked.xml"}, stack={"environment.set.friction": 0.1})
    slippery = [0.1, 0.005, 0.0001]
    assert gap(result, with_servos("ranked.xml", KP, KD, lambda spec: each(spec.geoms, friction=slippery))) < 1e-4
    assert gap(result, with_servos("ranked.xml", KP, KD, lambda spec: each(spec.geoms[:1], friction=slippery))) > 0.1


def test_a_sensor_delay_spares_the_last_action_the_clock_and_the_goal():
    target = {"times": [0, 0.2], "values": [[0.5, 0, 0], [0.2, 0, 0.3]]}
    result = quadruped({"target": target}, stack={"sensor.delay.steps": 2})
    goal, readings = [0.5, 0, 0], []
    control = trot(goal)

    def late(step, now):
        goal[:] = target["values"][step >= 10]
        readings.append(now)
        return control(step, dict(readings[max(0, step - 2)]))

    assert gap(result, control=late) < 1e-4


@pytest.mark.parametrize("ms", [15, 40, 85])
def test_a_delay_holds_the_pose_and_may_end_inside_a_step(ms):
    result = quadruped(stack={"actuator.delay.ms": ms})
    model, control, queue = with_servos(SCENE, KP, KD), trot(), deque([POSE] * (ms // 5))
    data, start = mujoco.MjData(model), rows(result, "state")[0]
    data.qpos[:], data.qvel[:] = start[:19], start[19:]
    for step, state in enumerate(rows(result, "next_state")):
        queue.extend([control(step, sensed(data))] * 4)
        for _ in range(4):
            data.ctrl[:] = queue.popleft()
            mujoco.mj_step(model, data)
        assert data.qpos == pytest.approx(state[:19], abs=1e-5)


def test_a_lost_command_and_a_neutral_operator_hold_the_pose():
    lossy = quadruped(stack={"actuator.dropout": {"rate": 0.5, "fill": "zero"}})
    applied = rows(lossy, "applied")
    lost = (applied != rows(lossy, "command")).any(axis=1)
    assert lost.sum() > 5
    assert (applied[lost] == POSE).all()
    helped = quadruped(
        stack={
            "monitor": {"kind": "python", "entry": lambda *_: np.ones((1, 1)), "threshold": 0.5},
            "operator.kind": "neutral",
        }
    )
    assert (rows(helped, "applied")[helped.steps()["intervened"].to_numpy()] == POSE).all()
    assert helped.episodes["interventions"].item() > 0


def test_a_repeated_push_acts_along_its_direction_until_it_stops():
    push = {"force": 50, "direction": [0, 3, 4], "start": 5, "duration": 2, "every": "200 ms", "stop": 26}

    def shove(step, data):
        data.xfrc_applied[1, :3] = np.array([0, 30, 40]) * (step in (5, 6, 15, 16, 25))

    assert gap(quadruped(stack={"environment.push": push}), before=shove) < 1e-4


def test_random_pushes_are_level_and_differ_by_push_and_seed_but_not_by_arm(write):
    write(
        "puck.xml",
        """<mujoco><option gravity="0 0 0"/><worldbody><body><freejoint/><geom size="0.1" mass="2"/>
        <body><joint name="j"/><geom size="0.01" mass="1e-6"/></body></body></worldbody></mujoco>""",
    )
    push = {"force": 100, "direction": "random", "every": 2}
    result = arm(
        {"model": "puck.xml", "servo": {"kp": 0, "kd": 0}},
        controller=lambda reading: [0],
        seeds=20,
        stack={"environment.push": push},
        arms={"harder": {"environment.push.force": 200}},
    )
    kicks, harder = (
        (rows(result, "next_state", arm=name) - rows(result, "state", arm=name))[::2, 8:11]
        for name in ("reference", "harder")
    )
    assert np.linalg.norm(kicks, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.abs(kicks[:, 2]).max() < 1e-9
    assert harder == pytest.approx(2 * kicks, abs=1e-6)
    assert len(np.unique(kicks[:, 0].round(6))) == 300
    assert np.abs(kicks.mean(axis=0)).max() < 0.15


def test_signals_and_the_fall_are_those_of_the_recorded_states():
    names = ("tilt", "height", "torque", "saturation")
    result = quadruped(
        {"fall": {"tilt": 40}},
        horizon=100,
        metrics={name: {"kind": "max", "of": name} for name in names},
        stack={"environment.push": {"torque": [30, 0, 0], "start": 10, "duration": 20}},
    )
    states, episode = rows(result, "next_state"), result.episodes.row(0, named=True)
    tilts = np.degrees(np.arccos(1 - 2 * (states[:, 4] ** 2 + states[:, 5] ** 2)))
    assert episode["end"] == "terminated"
    assert tilts[:-1].max() <= 40 < tilts[-1]
    assert [episode["metrics.tilt"], episode["metrics.height"]] == pytest.approx([tilts.max(), states[:, 2].max()])
    assert episode["metrics.torque"] <= 8
    assert (episode["metrics.saturation"] > 0) == (episode["metrics.torque"] == 8)


def test_starts_are_spread_and_turned_as_declared():
    starts = rows(quadruped(seeds=200, horizon=1), "state")
    assert np.abs(starts[:, 7:19] - POSE).max() == pytest.approx(0.05, abs=1e-3)
    assert np.histogram(2 * np.arctan2(starts[:, 6], starts[:, 3]), 4, (0, 2 * np.pi))[0].min() > 30


def test_a_fixed_base_takes_its_own_controls_and_reads_fresh_sensors():
    seen = []

    def control(reading):
        seen.append(reading["hand"].copy())
        return 2 * (reading["goal"] - reading["joint_pos"])

    result = arm({"servo": None, "target": [0.5, -0.3]}, controller=control)
    model = mujoco.MjModel.from_xml_string(ARM)
    data = mujoco.MjData(model)
    for state, measured in zip(rows(result, "next_state"), rows(result, "measured"), strict=True):
        mujoco.mj_forward(model, data)
        assert measured[4:7] == pytest.approx(data.sensordata, abs=1e-9)
        data.ctrl[:] = 2 * ([0.5, -0.3] - data.qpos)
        mujoco.mj_step(model, data, 4)
        assert state[:2] == pytest.approx(data.qpos, abs=1e-9)
    assert result.episodes["final_error"].item() == pytest.approx(np.abs(data.qpos - [0.5, -0.3]).max())


def test_a_servo_keeps_the_limit_of_a_geared_motor():
    result = arm(controller=lambda reading: [3, 0], metrics={"most": {"kind": "max", "of": "torque"}})
    assert result.episodes["metrics.most"].item() == pytest.approx(6)


@pytest.mark.parametrize("stack", [{"body.scale.gear_FL_hip": 0.5}, {"actuator.gain.factor": 0.5}])
def test_what_only_seems_to_weaken_a_servo_points_to_strength(stack):
    assert mentions(quadruped(stack=stack, horizon=2), "strength")


def test_the_gear_of_all_servos_is_refused_for_strength():
    with pytest.raises(situated.InputError, match="change strength"):
        quadruped(stack={"body.scale.gear": 0.5})


class Wrapped(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(gymnasium.make("Hopper-v5"))


@pytest.mark.parametrize("world", ["Hopper-v5", Wrapped])
def test_gymnasiums_tasks_take_the_same_parameters_and_pushes(world):
    stack = {"body.set.payload": 2, "body.scale.strength": 0.5, "environment.set.slope": 8}
    stack["environment.push"] = {"force": 20, "direction": [1, 0, 0], "every": 3}
    study = situated.Study(
        world=world, controller=lambda _: [0.2] * 3, success="survive", seeds=1, horizon=8, stack=stack
    )
    env = gymnasium.make("Hopper-v5").unwrapped
    env.model.body_mass[1] += 2
    env.model.actuator_gainprm[:, 0] *= 0.5
    env.model.opt.gravity[:] = -9.81 * np.array([math.sin(math.radians(8)), 0, math.cos(math.radians(8))])
    mujoco.mj_setConst(env.model, env.data)
    env.reset(seed=0)
    for step, state in enumerate(rows(situated.run(study), "next_state")):
        env.data.xfrc_applied[1, 0] = 20 * (step % 3 == 0)
        env.step(np.float32([0.2] * 3))
        assert state == pytest.approx(env.state_vector(), abs=1e-9)


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"dt": 0.012}, "Use dt = 0.01 or 0.015, or keep it and set timestep = 0.004"),
        ({"joints": ["FL_hipp"]}, "FL_hip.*Use the model"),
        ({"model": "meshed.xml"}, "shell.stl.*Copy the model's meshes"),
        ({"pose": [0, 1]}, "pose"),
        ({"pose": [0, 40, -80] * 4}, "outside the range of FL_thigh.*in radians"),
        ({"fall": {"height": 0.3}}, "already fallen"),
        ({"target": 0.5}, r"as in \[0.5, 0, 0\]"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(world, words):
    Path("meshed.xml").write_text(
        SCENE.read_text().replace("<worldbody>", '<asset><mesh file="shell.stl"/></asset><worldbody>')
    )
    with pytest.raises(situated.InputError, match=words):
        quadruped(world)


def test_meshes_and_included_files_travel_and_are_fingerprinted(dask, write, cli):
    corners = "".join(f"v {x} {y} {z}\n" for x in (-0.17, 0.17) for y in (-0.06, 0.06) for z in (-0.035, 0.035))
    faces = ["1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4"]
    mesh = write("robot/assets/shell.obj", corners + "".join(f"f {face}\n" for face in faces))
    body = SCENE.read_text().replace('type="box" size="0.17 0.06 0.035"', 'type="mesh" mesh="shell"')
    write("robot/parts/body.xml", body.replace("<worldbody>", '<asset><mesh file="shell.obj"/></asset><worldbody>'))
    write("robot/scene.xml", '<mujoco><compiler meshdir="assets"/><include file="parts/body.xml"/></mujoco>')
    push = {"force": 60, "direction": "random", "every": 7}
    study = quadruped_study(
        {"model": "robot/scene.xml"},
        seeds=12,
        lanes=5,
        stack={"environment.push": push},
        sweep={"body.set.payload": [1, 2]},
    )
    here = situated.run(study, "here", workers=0)
    assert stored_facts(situated.run(study, workers=2)).equals(stored_facts(here))
    assert stored_facts(situated.run(study, cluster=dask.address)).equals(stored_facts(here))
    mesh.write_text(mesh.read_text().replace("0.17", "0.18"))
    with pytest.raises(situated.InputError, match="overwrite"):
        situated.run(study, "here")


def test_the_bundled_quadruped_trots_unless_it_is_weak():
    arms = situated.run("quadruped", set={"seeds": 3}).arms
    successes = dict(arms.select("arm", "autonomous").rows())
    assert [successes[arm] for arm in ("reference", "late", "noisy-gyro", "weak")] == [3, 3, 3, 0]


def test_a_loose_object_takes_neither_the_payload_nor_the_push():
    ball = '<body pos="0 5 0.1"><freejoint/><geom type="sphere" size="0.1"/></body>'
    Path("ball.xml").write_text(SCENE.read_text().replace('<body name="trunk"', f'{ball}<body name="trunk"'))
    stack = {"body.set": {"payload": 3, "com_x": 0.02}, "environment.push": {"force": [0, 80, 0], "start": 5}}
    alone, beside = (rows(quadruped(world, stack=stack), "next_state") for world in ({}, {"model": "ball.xml"}))
    assert beside[:, 7:26] == pytest.approx(alone[:, :19], abs=1e-4)


def test_a_keyframe_also_sets_activations_and_mocap_bodies(write):
    file = write(
        "keyed.xml",
        """<mujoco><worldbody><body name="hook" mocap="true"/>
        <body name="load"><joint name="j" type="slide" damping="5"/><geom size="0.1"/></body></worldbody>
        <equality><connect body1="load" body2="hook" anchor="0 0 0" solref="0.3 1"/></equality>
        <actuator><intvelocity joint="j" kp="300" actrange="-1 1"/></actuator>
        <keyframe><key name="k" act="0.4" mpos="0 0 -0.2"/></keyframe></mujoco>""",
    )
    result = arm({"model": "keyed.xml", "keyframe": "k", "servo": None}, controller=lambda reading: [0.0])
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path(str(file)))
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 300)
    assert rows(result, "next_state")[-1, 0] == pytest.approx(data.qpos[0], abs=1e-9)


def test_power_counts_a_thruster_that_drives_no_joint(write):
    write(
        "drone.xml",
        """<mujoco><worldbody><body><freejoint/><geom size="0.1" mass="1"/><site name="s"/></body>
        </worldbody><actuator><motor site="s" gear="0 0 1 0 0 0"/></actuator></mujoco>""",
    )
    keys = {"world": {"model": "drone.xml", "servo": None}, "controller": lambda reading: [20.0]}
    result = arm(**keys, metrics={"most": {"kind": "max", "of": "power"}})
    assert result.episodes["metrics.most"].item() == pytest.approx(20 * (20 - 9.81) * 0.6)
    with pytest.raises(situated.InputError, match="torque"):
        arm(**keys, metrics={"most": {"kind": "max", "of": "torque"}})


def test_what_is_unlikely_to_be_meant_is_warned_of():
    tendon = '<tendon><fixed name="t"><joint joint="elbow" coef="1"/></fixed></tendon><actuator>'
    Path("tendon.xml").write_text(
        ARM.replace('motor joint="elbow"', 'motor name="rope" tendon="t"').replace("<actuator>", tendon)
    )
    held = {"controller": lambda reading: [0.5, 0], "horizon": 2}
    assert mentions(arm({"model": "tendon.xml", "joints": ["shoulder", "elbow"]}, **held), "do not replace rope")
    assert quadruped(stack={"actuator.delay.steps": 1}).warnings == []


@pytest.mark.parametrize("stage", ["delay", "inference"])
def test_a_late_command_is_waited_for_in_the_tasks_own_start(stage):
    tasks = {"straight": {}, "bent": {"start": [0.5, -0.2]}}
    result = arm(controller=lambda reading: [1, 1], horizon=2, tasks=tasks, stack={f"actuator.{stage}.steps": 1})
    assert rows(result, "applied").tolist() == [[0, 0], [1, 1], [0.5, -0.2], [1, 1]]


def test_faults_that_share_a_batch_leave_no_trace_on_one_another():
    changes = {
        "body.set.payload": 2,
        "body.set.com_x": 0.02,
        "body.scale.kp": 0.8,
        "body.scale.strength": 0.7,
        "environment.set.slope": 4,
        "environment.scale.friction": 0.5,
        "environment.push": {"force": 30, "direction": "random", "start": 5},
        "sensor.noise.std": 0.01,
    }
    study = quadruped_study(arms={path: {path: value} for path, value in changes.items()}, seeds=2, horizon=40)
    mixed, apart = (situated.run(study, set={"stop_early": stops}) for stops in (True, False))
    assert len(list(mixed.folder.glob("episodes/*"))) == 1
    assert stored_facts(mixed).equals(stored_facts(apart))

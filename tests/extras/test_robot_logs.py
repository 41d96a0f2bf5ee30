"""A MuJoCo world's parameters, fitted to logs that a plain loop made."""

import mujoco
import numpy as np
import polars as pl
import pytest
from robots import KD, KP, POSE, QUADRUPED, plain_loop, trot, with_servos

import situated

PENDULUM = """<mujoco><option timestep="0.002"/>
<worldbody><body name="link" pos="0 0 1"><joint name="pivot" axis="0 1 0"/>
<geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.02" mass="{}"/></body></worldbody>
<actuator><position joint="pivot" kp="{}" kv="0.1"/></actuator></mujoco>"""
LOG = {"time": "t", "command": "u", "state": "y"}


def test_a_servos_gain_load_and_delay(write):
    model, draw = mujoco.MjModel.from_xml_string(PENDULUM.format(0.7, 3)), np.random.default_rng(0)
    data, commands, rows = mujoco.MjData(model), np.repeat(draw.normal(0, 0.7, 8), 25), []
    for tick, arrived in enumerate([*[commands[0]] * 17, *np.repeat(commands, 10)[:-17]]):
        if tick % 10 == 0:
            rows.append((tick * 0.002, commands[tick // 10], data.qpos[0] + draw.normal(0, 0.002)))
        data.ctrl = arrived
        mujoco.mj_step(model, data)
    world = {"kind": "mujoco", "model": str(write("arm.xml", PENDULUM.format(0.5, 4))), "dt": 0.02}
    paths = {"actuator.delay.ms": 34, "body.scale.kp": 0.75, "body.scale.mass": 1.4}
    log = pl.DataFrame(rows, schema=list(LOG.values()), orient="row")
    found = situated.identify(log, {"log": LOG, "world": world}, fit=list(paths))["fitted"]
    assert {path: own["value"] for path, own in found.items()} == pytest.approx(paths, rel=0.02)


def test_a_walking_robots_delay_and_stiffness():
    model, policy, sent = with_servos(QUADRUPED / "scene.xml", 0.8 * KP, KD), trot(), []

    def late(*given):
        sent.append(np.array(policy(*given)))
        return sent[-2] if sent[1:] else POSE

    start = np.concatenate([model.key_qpos[0] if model.nkey else model.qpos0, np.zeros(model.nv)])
    start[7:19] = POSE
    _, states = plain_loop(model, start, 100, late)
    noisy = np.vstack([start, states[:-1]]) + np.random.default_rng(0).normal(0, 3e-4, states.shape)
    log = pl.DataFrame({"t": 0.02 * np.arange(100), "u": np.array(sent), "y": noisy})
    world = {
        "kind": "mujoco",
        "model": str(QUADRUPED / "scene.xml"),
        "dt": 0.02,
        "pose": list(POSE),
        "servo": {"kp": KP, "kd": KD},
    }
    found = situated.identify(log, {"log": LOG, "world": world}, fit=["actuator.delay.ms", "body.scale.kp"])["fitted"]
    assert [own["value"] for own in found.values()] == pytest.approx([20, 0.8], rel=0.03)

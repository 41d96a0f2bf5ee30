"""Robots and policies for the tests, and a plain MuJoCo loop that owes nothing to the product."""

import shutil
import tomllib
from pathlib import Path

import mujoco
import numpy as np
import onnx
import onnxruntime
import yaml

import situated
from situated.study.files import BUNDLED

QUADRUPED = BUNDLED / "quadruped"
PUBLISHED = Path(__file__).parents[2] / "shared/data/robots"
JOINTS = [f"{leg}_{part}" for leg in ("FL", "FR", "RL", "RR") for part in ("hip", "thigh", "calf")]
POSE, KP, KD = np.tile([0, 0.7, -1.4], 4), np.tile([20.0, 30, 25], 4), np.tile([0.5, 0.6, 0.5], 4)
ARM = """
<mujoco>
  <option timestep="0.005"/>
  <default><joint axis="0 1 0" damping="0.1" armature="0.02"/><geom type="capsule" size="0.02" contype="0"/></default>
  <worldbody>
    <body name="upper" pos="0 0 1"><joint name="shoulder"/><geom fromto="0 0 0 0 0 -0.3"/>
      <body name="lower" pos="0 0 -0.3"><joint name="elbow"/><geom fromto="0 0 0 0 0 -0.3"/>
        <site name="hand" pos="0 0 -0.3"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="shoulder" gear="2" ctrlrange="-3 3"/><motor joint="elbow" ctrlrange="-3 3"/></actuator>
  <sensor><framepos name="hand" objtype="site" objname="hand"/></sensor>
</mujoco>
"""


def quadruped_study(world=(), **keys):
    """The bundled study without its arms and with one command, on a copy of its files."""
    if not Path("quadruped").exists():
        shutil.copytree(QUADRUPED, "quadruped")
    study = tomllib.loads((BUNDLED / "quadruped.toml").read_text())
    short = {"seeds": 1, "horizon": 40, "success": "survive", "record": "steps"}
    world = study["world"] | {"target": [0.5, 0, 0]} | dict(world)
    return situated.Study(**short | {"world": world, "controller": study["controller"]} | keys)


def quadruped(world=(), folder=None, **keys):
    return situated.run(quadruped_study(world, **keys), folder)


ANYWHERE = {"kind": "final", "tolerance": 1e9}
"""For tests that look at the motion, and not at the outcome."""


def arm(world=(), **keys):
    Path("arm.xml").write_text(ARM)
    world = {"kind": "mujoco", "model": "arm.xml", "dt": 0.02, "servo": {"kp": 20, "kd": 1}} | dict(world)
    given = {key: value for key, value in world.items() if value is not None}
    return situated.run(situated.Study(**{"world": given, "horizon": 30, "success": ANYWHERE} | keys))


def rows(result, signal, **which):
    return np.array(result.steps(**which)[signal].to_list())


def deploy_yaml():
    return yaml.safe_load((QUADRUPED / "deploy.yaml").read_text())


def random_policy(inputs, outputs=12, metadata=(), path="policy.onnx"):
    """Every input matters to it, and some of its outputs go beyond 1."""
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 18]>
        policy (float[1, {inputs}] obs) => (float[1, {outputs}] actions) {{
            h = MatMul(obs, w) t = Tanh(h) actions = Add(t, t)
        }}""")
    weights = np.random.default_rng(0).normal(0, 0.8 / np.sqrt(inputs), (inputs, outputs))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(weights), "w"))
    onnx.helper.set_model_props(model, dict(metadata))
    onnx.save(model, path)
    return network(path)


def network(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    return lambda inputs: np.float64(session.run(None, {"obs": np.float32(inputs)[None]})[0][0])


def with_servos(path, kp, kd, edit=lambda spec: None):
    """Position actuators in the joints' order, with the limits of the motors that they replace."""
    spec = mujoco.MjSpec.from_file(str(path))
    limits = {motor.target: motor.ctrlrange.copy() for motor in spec.actuators}
    for motor in list(spec.actuators):
        spec.delete(motor)
    for joint, stiffness, damping in zip(spec.joints[1:], kp, kd, strict=True):
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=stiffness, kv=damping)
        servo.forcerange = limits.get(joint.name, [0, 0])
    edit(spec)
    return spec.compile()


def sensed(data):
    turn = np.empty(9)
    mujoco.mju_quat2Mat(turn, data.qpos[3:7])
    turn = turn.reshape(3, 3)
    return {"turn": turn, "lin": turn.T @ data.qvel[:3], "ang": data.qvel[3:6].copy(), "down": -turn[2]} | {
        "q": data.qpos[7:].copy(),
        "dq": data.qvel[6:].copy(),
    }


def plain_loop(model, start, steps, control, before=lambda step, data: None):
    """`control(step, sensed)` gives the joints' targets for 20 ms. Returns those, and the state after each step."""
    data, targets, states = mujoco.MjData(model), [], []
    data.qpos[:], data.qvel[:] = start[: model.nq], start[model.nq :]
    for step in range(steps):
        data.ctrl[:] = control(step, sensed(data))
        before(step, data)
        mujoco.mj_step(model, data, round(0.02 / model.opt.timestep))
        targets.append(data.ctrl.copy())
        states.append(np.concatenate([data.qpos, data.qvel]))
    return np.array(targets), np.array(states)


def onboard(policy, terms, order, pose, scale, frames=1, trap=None):
    """A robot's runtime. `terms(step, sensed, last action)` gives the scaled terms, and `order` the policy's joints."""
    history, last = [], np.zeros(len(order))

    def control(step, now):
        nonlocal last
        if trap == "gyro in world axes":
            now["ang"] = now["turn"] @ now["ang"]
        if trap == "linear velocity in world axes":
            now["lin"] = now["turn"] @ now["lin"]
        now |= {"q": (now["q"] - pose)[order], "dq": now["dq"][order]}
        frame = terms(step, now, last * scale if trap == "scaled last action" else last)
        first = [0 * np.array(term) for term in frame] if trap == "history filled with zeros" else frame
        history[:] = [*(history or [first] * frames)[1:], frame]
        ordered = history[::-1] if trap == "newest first" else history
        parts = ordered if trap == "frame by frame" else zip(*ordered, strict=True)
        last = policy(np.concatenate([np.concatenate(part) for part in parts]))
        targets = np.array(pose, float)
        targets[order] += scale * (np.clip(last, -1, 1) if trap == "clipped actions" else last)
        return targets

    return control


def trot_terms(goal):
    def terms(step, now, last):
        phase = 2 * np.pi * (step + 2) * 0.02 / 0.36
        clock = [np.sin(phase), np.cos(phase)]
        return [now["lin"], 0.25 * now["ang"], now["down"], goal, now["q"], 0.05 * now["dq"], last, clock]

    return terms


def trot(goal=(0.5, 0, 0)):
    order = deploy_yaml()["joint_ids_map"]
    return onboard(network(QUADRUPED / "policy.onnx"), trot_terms(goal), order, POSE, 0.25)

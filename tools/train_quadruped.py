"""Tunes the bundled quadruped's trot by the cross-entropy method, and exports it as policy.onnx. It takes minutes.

The policy is x A + (x B) cos(phase) + (x C) |sin(phase)| + (x D) sin(phase), for its input x with a 1 appended.
A few gains fill those matrices, alike for the four legs.
"""

from itertools import product
from pathlib import Path

import mujoco
import numpy as np
import onnx
import yaml
from mujoco.batch import Batch
from scipy.spatial.transform import Rotation

FOLDER = Path(__file__).parents[1] / "src/situated/study/bundled/quadruped"
WIRING = yaml.safe_load((FOLDER / "deploy.yaml").read_text())
VELOCITY, SPIN, GRAVITY, GOAL, POSITION, SPEED, LAST, SINE, COSINE, ONE = 0, 3, 6, 9, 12, 24, 36, 48, 49, 50
COMMANDS = np.array(
    [[0.5, 0, 0], [0.7, 0, 0], [0.3, 0, 0.6], [0.2, -0.2, 0], [-0.3, 0, 0], [0, 0.2, -0.6], [0.5, 0, 0]]
)
FIRST_GAINS = {
    **{"stride": 1.4, "side_stride": 1.4, "turn": 0.25, "turn_side": 0.25, "lift": 0.8, "lift_knee": 1.6},
    **dict.fromkeys(("catch_up", "catch_turn", "place", "side_place", "lead", "lean", "splay", "smooth"), 0.0),
    **dict.fromkeys(("roll", "pitch", "roll_rate", "pitch_rate", "hip_level", "thigh_level", "yield", "brake"), 0.0),
}


def matrices(gains):
    g = dict(zip(FIRST_GAINS, gains, strict=True))
    steady, sweep, _, _ = weights = np.zeros((4, ONE + 1, 12))
    for hip, (front, left) in enumerate(product((1, -1), repeat=2)):
        thigh, calf, pair = hip + 4, hip + 8, front * left
        for column, axis, stride, turn in [
            (thigh, 0, g["stride"], -left * g["turn"]),
            (hip, 1, -g["side_stride"], -front * g["turn_side"]),
        ]:
            sweep[[GOAL + axis, VELOCITY + axis], column] = (
                pair * stride * np.array([1 + g["catch_up"], -g["catch_up"]])
            )
            sweep[[GOAL + 2, SPIN + 2], column] = pair * turn * np.array([1 + g["catch_turn"], -4 * g["catch_turn"]])
        for column, lift in [(thigh, g["lift"]), (calf, -g["lift_knee"])]:
            weights[2:, ONE, column] = lift / 2, pair * lift / 2
        steady[[VELOCITY, GOAL, GRAVITY, ONE], thigh] = -g["place"], g["lead"], 4 * g["thigh_level"], g["lean"]
        steady[[VELOCITY + 1, GRAVITY + 1, ONE], hip] = g["side_place"], 4 * g["hip_level"], left * g["splay"]
        longer = [4 * front * g["pitch"], 4 * left * g["roll"], front * g["pitch_rate"], -left * g["roll_rate"]]
        steady[np.ix_([GRAVITY, GRAVITY + 1, SPIN + 1, SPIN], [thigh, calf])] += np.outer(longer, [-1, 2])
    for first, gain in [(POSITION, g["yield"]), (SPEED, -g["brake"]), (LAST, 0.5 * np.tanh(g["smooth"]))]:
        steady[first : first + 12] += gain * np.eye(12)
    return weights


def robot():
    model = mujoco.MjModel.from_xml_path(str(FOLDER / "scene.xml"))
    model.actuator_gainprm[:, 0], model.actuator_biastype[:] = WIRING["stiffness"], mujoco.mjtBias.mjBIAS_AFFINE
    model.actuator_biasprm[:, 1:3] = -np.transpose([WIRING["stiffness"], WIRING["damping"]])
    model.actuator_forcerange[:], model.actuator_forcelimited[:] = model.actuator_ctrlrange, 1
    model.actuator_ctrllimited[:] = 0
    return model


def costs(candidates, draw, steps=150):
    """Every candidate meets the same commands, starts and kicks. The last command comes with a step of delay."""
    shape, motors = (len(candidates), len(COMMANDS)), np.array(WIRING["joint_ids_map"])
    batch, pose = Batch(robot(), int(np.prod(shape)), nthread=1), np.array(WIRING["default_joint_pos"])
    qpos, qvel, ctrl = (batch.bind(name).reshape(*shape, -1) for name in ("qpos", "qvel", "ctrl"))
    qpos[..., 7 + motors] = pose + draw.uniform(-0.05, 0.05, (shape[1], 12))
    weights, action, total = np.array(list(map(matrices, candidates))), np.zeros((*shape, 12)), np.zeros(shape)
    goals, error, period = (
        np.broadcast_to(COMMANDS, (*shape, 3)),
        0,
        WIRING["observations"]["gait_phase"]["params"]["period"],
    )
    for step in range(steps):
        to_base = Rotation.from_quat(qpos[..., 3:7].reshape(-1, 4), scalar_first=True).inv()
        velocity, down = (to_base.apply(v).reshape(*shape, 3) for v in (qvel[..., :3].reshape(-1, 3), [0, 0, -1.0]))
        phase = 2 * np.pi * (step + 2) * WIRING["step_dt"] / period
        clock = np.broadcast_to([np.sin(phase), np.cos(phase), 1], (*shape, 3))
        joints = qpos[..., 7 + motors] - pose, 0.05 * qvel[..., 6 + motors]
        x = np.concatenate([velocity, 0.25 * qvel[..., 3:6], down, goals, *joints, action, clock], axis=-1)
        mixed = np.einsum("k,ckij->cij", [1, np.cos(phase), abs(np.sin(phase)), np.sin(phase)], weights)
        earlier, action = action, np.clip(x @ mixed, -20, 20)
        ctrl[..., motors] = pose + 0.25 * np.concatenate([action[:, :-1], earlier[:, -1:]], axis=1)
        if step == 50:
            qvel[..., :2] += draw.uniform(-0.5, 0.5, (shape[1], 2))
        batch.step(np.arange(len(batch.bind("qpos"))), 4)
        miss = np.concatenate([velocity[..., :2], qvel[..., 5:6]], axis=-1) - goals
        error += miss * (step >= 78) / (steps - 78)
        total += np.minimum(1, 0.3 * np.square(miss).sum(-1) + 3 * np.square(down[..., :2]).sum(-1)) + (
            down[..., 2] > -0.5
        )
    return (total / steps + np.abs(error).sum(-1)).mean(axis=1)


def export(gains):
    graph = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 18]>
        trot (float[batch, {ONE}] obs) => (float[batch, 12] actions) {{
            sine = MatMul(obs, pick_sine)
            cosine = MatMul(obs, pick_cosine)
            rectified = Abs(sine)
            a = Gemm(obs, A, A0)
            b = Gemm(obs, B, B0)
            sweep = Mul(b, cosine)
            both = Mul(rectified, C0)
            pair = Mul(sine, D0)
            stance = Add(a, sweep)
            lift = Add(both, pair)
            actions = Add(stance, lift)
        }}""")
    a, b, c, d = matrices(gains)
    tensors = {"A": a[:ONE], "A0": a[ONE], "B": b[:ONE], "B0": b[ONE], "C0": c[ONE], "D0": d[ONE]}
    tensors |= {"pick_sine": np.eye(ONE)[:, [SINE]], "pick_cosine": np.eye(ONE)[:, [COSINE]]}
    graph.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(v), name) for name, v in tensors.items())
    onnx.save(graph, FOLDER / "policy.onnx")


def main():
    draw, mean, width = np.random.default_rng(0), np.array(list(FIRST_GAINS.values())), 0.25
    for generation in range(40):
        candidates = mean + width * draw.standard_normal((48, len(mean)))
        cost = costs(candidates, draw)
        best = candidates[np.argsort(cost)[:10]]
        mean, width = best.mean(axis=0), 0.7 * width + 0.3 * np.sqrt(np.square(best - mean).mean(axis=0))
        print(f"generation {generation}: median cost {np.median(cost):.3f}", flush=True)
    export(mean)


if __name__ == "__main__":
    main()

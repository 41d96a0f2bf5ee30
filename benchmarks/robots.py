"""Walking robots beside a plain loop and beside the limit, on one core, and the memory of a humanoid with meshes.

The argument is a folder with anymal-c-mjlab and g1-unitree-rl-lab. Without it, only the bundled quadruped is timed.
"""

import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import deque
from pathlib import Path
from statistics import median

import work  # noqa: F401

# isort: split
import mujoco
import numpy as np
import onnx
import onnxruntime
from machine import machine
from mujoco.batch import Batch

import situated
from situated.study.files import BUNDLED

ROUNDS, STEPS = 3, 500
AS_THE_PLAIN_LOOP = {
    "world.target": [0.5, 0, 0],
    "metrics.speed": {"kind": "mean", "of": "output", "channels": ["forward"], "start": 100},
    "require": [],
}


def timed(function, *arguments):
    started = time.process_time()
    answer = function(*arguments)
    return time.process_time() - started, answer


def session_of(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


class Robot:
    """The study that `init` writes, and the same robot without `situated`."""

    def __init__(self, folder, scratch):
        self.policy, config = folder / "policy.onnx", next(folder.glob("*.yaml"), None)
        (self.study,) = situated.init(scratch, model=folder / "scene.xml", policy=self.policy, config=config)
        keys = tomllib.loads(self.study.read_text())
        world, self.wiring = keys["world"], keys["controller"]["wiring"]
        spec = mujoco.MjSpec.from_file(str(folder / "scene.xml"))
        names, limits = (
            [joint.name for joint in spec.joints[1:]],
            {m.target: m.ctrlrange.copy() for m in spec.actuators},
        )
        for part in [*spec.sensors, *spec.actuators]:
            spec.delete(part)
        for name, kp, kd in np.broadcast(names, world["servo"]["kp"], world["servo"]["kd"]):
            servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=kp, kv=kd)
            servo.forcerange = limits.get(name, [0, 0])
        self.model, self.pose = spec.compile(), np.array(world["pose"])
        self.order, self.substeps = (
            list(map(names.index, self.wiring.get("joints", names))),
            round(0.02 / spec.option.timestep),
        )

    def ours(self, seeds):
        with tempfile.TemporaryDirectory() as folder:
            result = situated.run(self.study, Path(folder, "out"), set=AS_THE_PLAIN_LOOP | {"seeds": seeds}, workers=0)
            return result.arms["metrics.speed"][0]

    def episode(self, session, seed):
        """As one would write it. Returns the start, the controls, the network's inputs and the mean speed."""
        data, turn, terms, order = mujoco.MjData(self.model), np.empty(9), self.wiring["terms"], np.array(self.order)
        data.qpos[7:] = self.pose + np.random.default_rng(seed).uniform(-0.05, 0.05, len(self.pose))
        histories, action = [deque(maxlen=term.get("history", 1)) for term in terms], np.zeros(len(order))
        start, controls, inputs, speeds = data.qpos.copy(), [], [], []
        for step in range(STEPS):
            mujoco.mju_quat2Mat(turn, data.qpos[3:7])
            now = {
                "base_lin_vel": data.qvel[:3] @ turn.reshape(3, 3),
                "base_ang_vel": data.qvel[3:6],
                "gravity": -turn[6:],
                "joint_pos": (data.qpos[7:] - self.pose)[order],
                "joint_vel": data.qvel[6:][order],
                "last_action": action,
                "goal": np.array([0.5, 0, 0]),
            }
            for term, history in zip(terms, histories, strict=True):
                if term["of"] == "clock":
                    angle = 2 * np.pi * (0.02 * step / term["period"] + term["phase"])
                    now["clock"] = np.array([np.sin(angle), np.cos(angle)])
                history.extend([now[term["of"]] * term.get("scale", 1)] * (1 if history else history.maxlen))
            inputs.append(np.concatenate([frame for history in histories for frame in history], dtype=np.float32))
            action = session.run(None, {"obs": inputs[-1][None]})[0][0]
            data.ctrl[order] = self.pose[order] + self.wiring["action_scale"] * action
            mujoco.mj_step(self.model, data, self.substeps)
            controls.append(data.ctrl.copy())
            speeds.append(now["base_lin_vel"][0])
        return start, controls, inputs, np.mean(speeds[100:])

    def plain(self, seeds):
        session = session_of(onnx.load(self.policy))
        return [self.episode(session, seed) for seed in range(seeds)]

    def limit(self, episodes, seeds):
        """Seconds an episode: the physics under recorded controls, and the network on whole batches."""
        starts, controls, inputs, _ = map(np.array, zip(*episodes, strict=True))
        batch, graph = Batch(self.model, len(starts), nthread=1), onnx.load(self.policy)
        for port in (*graph.graph.input, *graph.graph.output):
            port.type.tensor_type.shape.dim[0].dim_param = "batch"
        del graph.graph.value_info[:]
        batch.bind("qpos")[:], ctrl, session = starts, batch.bind("ctrl"), session_of(graph)
        lanes, feed = np.arange(len(starts)), {"obs": np.resize(inputs[0], (seeds, inputs.shape[-1]))}

        def physics():
            for step in range(STEPS):
                ctrl[:] = controls[:, step]
                batch.step(lanes, self.substeps)

        seconds = timed(physics)[0] / len(starts)
        assert (batch.bind("qpos")[:, 0] > 3).all(), "the replay has left its episodes"
        return seconds + timed(lambda: [session.run(None, feed) for _ in range(STEPS)])[0] / seeds


def compare(name, robot, seeds):
    robot.ours(2)  # which loads the kernels
    rounds = []
    for _ in range(ROUNDS):
        (plain, episodes), (ours, speed) = timed(robot.plain, 16), timed(robot.ours, seeds)
        if abs(speed - np.mean([episode[-1] for episode in episodes])) > 0.005:
            raise SystemExit(f"On the {name}, the plain loop does other work.")
        rounds.append((ours / seeds, plain / 16, robot.limit(episodes, seeds)))
    ours, plain, limit = np.array(rounds).T
    print(
        f"{name}, {seeds} episodes: {1000 * median(ours):.0f} ms each, {median(plain / ours):.2f}x a plain loop"
        f" ({1000 * median(plain):.0f} ms) and {median(limit / ours):.0%} of the limit ({1000 * median(limit):.0f} "
        "ms).",
        flush=True,
    )


def memory(robot, scene, scratch):
    """Each link gets a mesh of its own, about as fine as those that makers publish."""
    spec = mujoco.MjSpec.from_file(str(scene))
    for body in spec.bodies[1:]:
        spec.add_mesh(name=body.name).make_supersphere(resolution=100, e=1, n=1)
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=body.name, contype=0, conaffinity=0, density=0)
    size = spec.compile().nbuffer
    (scratch / "meshed.xml").write_text(spec.to_xml())
    keys = [f"world.model={scratch / 'meshed.xml'}", "seeds=500", "sweep.body.set.payload=[1]"]
    command = [sys.executable, "-m", "situated", "run", robot.study, "-o", scratch / "out", "--workers", "0"]
    process = subprocess.Popen([*command, *(f"--set={key}" for key in keys)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(
        f"1,000 episodes of the G1, whose model takes {size / 1e6:.0f} MB with meshes: {usage.ru_maxrss / 1e6:.2f} GB"
    )


def main(published=None):
    print(f"{machine()}. CPU time for episodes of 10 s, as medians of {ROUNDS} rounds.\n")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        compare("quadruped", Robot(BUNDLED / "quadruped", scratch / "own"), 512)
        if published:
            anymal, g1 = (Path(published, name).resolve() for name in ("anymal-c-mjlab", "g1-unitree-rl-lab"))
            compare("ANYmal (target: 2x a plain loop)", Robot(anymal, scratch / "anymal"), 512)
            compare("G1 (target: 80% of the limit)", humanoid := Robot(g1, scratch / "g1"), 256)
            memory(humanoid, g1 / "scene.xml", scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])

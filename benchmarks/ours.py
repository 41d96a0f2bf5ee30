"""situated as users call it: validation, its checks, digests, evidence and scoring are all timed."""

import tempfile
from pathlib import Path

import work

# isort: split
import onnx
from onnx import TensorProto, helper, numpy_helper

import situated

CARTPOLE = {
    "world": "CartPole-v1",
    "success": "survive",
    "stack": {"sensor.noise.std": work.NOISE, "sensor.delay.steps": work.DELAYS[0]},
    "sweep": {"sensor.delay.steps": work.DELAYS[1:]},
}


def export(folder):
    for task in ("cartpole", "hopper"):
        nodes, tensors, last = [], [], "reading"
        for number, weights in enumerate(work.layers(task)):
            tensors += [
                numpy_helper.from_array(weights, f"w{number}"),
                numpy_helper.from_array(0 * weights[0], f"b{number}"),
            ]
            nodes.append(helper.make_node("Gemm", [last, f"w{number}", f"b{number}"], [last := f"sum{number}"]))
            if number < 2:
                nodes.append(helper.make_node("Tanh", [last], [last := f"layer{number}"]))
        if is_discrete := task == "cartpole":
            nodes.append(helper.make_node("ArgMax", [last], [last := "choice"], axis=1, keepdims=0))
        reading = helper.make_tensor_value_info("reading", TensorProto.FLOAT, ["n", len(work.layers(task)[0])])
        action = helper.make_tensor_value_info(last, TensorProto.INT64 if is_discrete else TensorProto.FLOAT, None)
        graph = helper.make_graph(nodes, task, [reading], [action], tensors)
        onnx.save(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), f"{folder}/{task}.onnx"
        )
    return 0, 0


def run(**keys):
    with tempfile.TemporaryDirectory() as folder:
        result = situated.run(situated.Study(**keys), Path(folder, "evidence"), workers=0)
        arms = result.arms
        if keys["world"] == "CartPole-v1":  # its reward is 1 a step
            return round((arms["mean_return"] * arms["episodes"]).sum()), arms["episodes"].sum()
        return result.episodes["steps"].sum(), arms["episodes"].sum()


def batched(readings):
    return work.linear(*readings.T)


def cartpole(model, seeds):
    python = {"kind": "python", "entry": batched, "batched": True}
    return run(**CARTPOLE, controller={"kind": "onnx", "path": model} if model else python, seeds=seeds)


def hopper(model, seeds, compiled=True):
    world = {"kind": "gymnasium", "id": "Hopper-v5", "compiled": compiled}
    return run(
        world=world, controller={"kind": "onnx", "path": model, "action": "clip"}, success="survive", seeds=seeds
    )


def car(_, seeds):
    stack = {"sensor.noise.std": work.CAR_NOISE, "sensor.delay.steps": work.CAR_DELAY}
    return run(world="MountainCar-v0", controller=work.pump, success="terminate", stack=stack, seeds=seeds)


OWN = {"sensor.noise.std": work.NOISE, "sensor.delay.steps": work.OWN_DELAY}


def own(_, seeds):
    return run(world=work.own_environment, controller=work.balance, success="survive", stack=OWN, seeds=seeds)


def wrapped(_, seeds):
    env = situated.wrap(work.own_environment(), OWN)
    return sum(work.episode(env, seed, work.balance) for seed in range(seeds)), seeds


if __name__ == "__main__":
    work.serve({each.__name__: each for each in (export, cartpole, hopper, car, own, wrapped)})

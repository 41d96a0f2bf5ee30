"""Small graphs, run by the real ONNX Runtime, against a plain loop that calls it one reading at a time."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from support import Clock, cartpole, channel, clock, mentions, tracker

import situated

WEIGHTS = np.random.default_rng(0).normal(size=(3, 600)).astype(np.float32)


def save(text, *, sidecar=False, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> policy {text}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    onnx.save(model, "policy.onnx", save_as_external_data=sidecar, location="policy.onnx.data")
    return {"kind": "onnx", "path": "policy.onnx"}


def actor(**options):
    text = """(float[1, 3] x) => (float[1, 1] value, float[1, 1] torque) {
        sums = MatMul(x, w)
        hidden = Tanh(sums)
        mean = MatMul(hidden, v)
        torque = Tanh(mean)
        value = Neg(mean)
    }"""
    return save(text, w=WEIGHTS, v=WEIGHTS[:1].T / 200, **options)


@pytest.mark.parametrize("sidecar", [False, True])
@pytest.mark.parametrize(("output", "action"), [("torque", "unscale"), (0, "clip"), (0, "raw")])
def test_episodes_equal_a_plain_loops(sidecar, output, action):
    statistics = {"mean": [0.1, 0, -1], "var": [0.5, 0.01, 9], "epsilon": 1e-8, "clip_obs": 5}
    Path("statistics.json").write_text(json.dumps(statistics), encoding="utf-8-sig")
    controller = actor(sidecar=sidecar) | {"output": output, "action": action, "normalize": "statistics.json"}
    result = clock(world="Pendulum-v1", controller=controller, seeds=4, horizon=40)
    session, env, commands = onnxruntime.InferenceSession("policy.onnx"), gymnasium.make("Pendulum-v1"), []
    for seed in range(4):
        reading, _ = env.reset(seed=seed)
        for _ in range(40):
            x = np.clip((reading - statistics["mean"]) / np.sqrt(np.add(statistics["var"], 1e-8)), -5, 5)
            value, torque = (each[0] for each in session.run(None, {"x": x[None].astype(np.float32)}))
            command = {"raw": value, "clip": value.clip(-2, 2), "unscale": -2 + 0.5 * (torque + 1) * 4}[action]
            commands.append(command.item())
            reading = env.step(command)[0]
    assert channel(result.steps(), "command") == commands
    assert (max(map(abs, commands)) > 2) == (action == "raw")
    fingerprint = json.loads((result.folder / "manifest.json").read_text())["controllers"]["controller"]["fingerprint"]
    assert set(fingerprint) == {"policy.onnx", "statistics.json", *(["policy.onnx.data"] if sidecar else [])}


def test_a_graph_exported_for_one_reading_runs_on_batches_if_that_gives_the_same_actions(monkeypatch):
    text = """(float[1, 4] x) => (int64[1] side) {
        scores = MatMul(x, w)
        side = ArgMax<axis = 1, keepdims = 0>(scores)
    }"""
    controller, sizes = save(text, w=np.float32([[0, 0.05], [0, 0.25], [0, 3], [0, 0.6]])), []
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession,
        "run",
        lambda self, names, feed: sizes.append(len(feed["x"])) or run(self, names, feed),
    )
    keys = {"seeds": 20, "stack": {"sensor.delay.steps": 5}}
    assert cartpole(controller=controller, **keys).episodes.equals(cartpole(**keys).episodes)
    assert 20 in sizes


@pytest.mark.parametrize(
    "text",
    [
        "(float[1, 1] x) => (float[1, 1] u) { total = ReduceSum(x) \n u = Mul(total, gain) }",
        "(float[1] x) => (float[1] u) { u = Mul(x, gain) }",
    ],
    ids=["mixes-a-batch", "no-batch-axis"],
)
def test_a_graph_that_cannot_take_a_batch_runs_row_by_row(text):
    keys = {"stack": {"sensor.noise.std": 0.1}, "seeds": 5, "horizon": 4}
    result = tracker(controller=save(text, gain=np.float32(-0.55)) | {"action": "raw"}, **keys)
    assert channel(result.steps(), "command") == pytest.approx(channel(tracker(**keys).steps(), "command"), abs=1e-6)
    assert result.warnings == []


RECURRENT = """(float[1, 3] x, float[1, 1, 1] h) => (float[1, 1, 1] h_out, float[1, 1, 1] count) {
    h_out = Add(h, one)
    count = Identity(h_out)
}"""


def test_recurrent_state_is_carried_within_an_episode_and_never_across():
    controller = save(RECURRENT, one=np.float32(1)) | {"action": "raw", "state": {"h": "h_out"}}
    assert channel(clock(controller=controller, seeds=5, lanes=2, horizon=3).steps(), "command") == [1, 2, 3] * 5


def test_the_inputs_of_a_dict_reading_go_by_name():
    class Split(Clock):
        observation_space = gymnasium.spaces.Dict(a=Clock.action_space, b=Clock.action_space)

        def reset(self, *, seed=None, options=None):
            return {"a": np.array([1.0]), "b": np.array([5.0])}, {}

        def step(self, action):
            return self.reset()[0], 0.0, False, False, {}

    controller = save("(float[1, 1] b, double[1, 1] a) => (float[1, 1] u) { c = Cast<to = 1>(a) \n u = Sub(b, c) }")
    assert channel(clock(world=Split, controller=controller | {"action": "raw"}, horizon=1).steps(), "command") == [4]


def test_a_nan_reading_is_an_error_and_not_action_0():
    controller = save(
        "(float[1, 4] x) => (int64[1] side) { y = Mul(x, zero) \n side = ArgMax<axis = 1, keepdims = 0>(y) }",
        zero=np.float32(0),
    )
    stack = {"sensor.gain": {"factor": 1e308, "start": 2}, "sensor.more": {"kind": "gain", "factor": 1e308, "start": 2}}
    stack["sensor.none"] = {"kind": "gain", "factor": 0, "start": 2}
    result = cartpole(controller=controller, stack=stack)
    assert result.episodes.select("outcome", "steps").unique().rows() == [("error", 2)]


def test_a_graph_that_samples_is_reported():
    controller = save("(float[1, 1] x) => (float[1, 1] u) { u = RandomNormalLike(x) }") | {"action": "raw"}
    assert mentions(tracker(controller=controller, seeds=2, horizon=2), "not repeatable")


@pytest.mark.parametrize(
    ("world", "keys", "words"),
    [
        ("Pendulum-v1", {"action": "raw"}, 'output is missing.*1 \\("torque"\\)'),
        ("Pendulum-v1", {"output": 1}, "unscale"),
        ("Pendulum-v1", {"output": 2, "action": "raw"}, "from 0 to 1"),
        ("Pendulum-v1", {"output": "torqe", "action": "raw"}, 'Did you mean "torque"'),
        ("Pendulum-v1", {"output": 1, "action": "raw", "normalize": "absent.json"}, "no file"),
        ("Pendulum-v1", {"output": 1, "action": "raw", "normalize": "policy.onnx"}, "not JSON"),
        ("Pendulum-v1", {"output": 1, "action": "raw", "state": {"h": "value"}}, 'unknown input "h"'),
        ("CartPole-v1", {"output": 1}, "has the shape"),
        (Clock, {"output": 1, "action": "unscale"}, "bounded"),
    ],
)
def test_wiring_is_never_guessed(world, keys, words):
    with pytest.raises(situated.InputError, match=words):
        clock(world=world, controller=actor() | keys)


def test_logits_undeclared_state_and_broken_files_are_named_before_the_run(monkeypatch):
    with pytest.raises(situated.InputError, match="logits"):
        cartpole(
            controller=save("(float[1, 4] x) => (float[1, 2] y) { y = MatMul(x, w) }", w=np.ones((4, 2), np.float32))
        )
    with pytest.raises(situated.InputError, match="under state"):
        clock(controller=save(RECURRENT, one=np.float32(1)) | {"action": "raw", "output": 1})
    controller = actor(sidecar=True)
    Path("policy.onnx.data").unlink()
    with pytest.raises(situated.InputError, match=r"policy\.onnx\.data, which is missing"):
        clock(controller=controller)
    Path("policy.onnx").write_text("version https://git-lfs")
    with pytest.raises(situated.InputError, match="not a readable ONNX model"):
        clock(controller=controller)
    for name in ("situated.controllers.onnx_policy", "situated.controllers.onnx_graph"):
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(situated.InputError, match=r"pip install '\.\[onnx\]'"):
        clock(controller=controller)

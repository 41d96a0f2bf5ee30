"""A graph runs on batches only if its rows cannot affect each other, and is never fed a type that loses a reading."""

from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from support import Clock, channel, clock

import situated
from situated.controllers.onnx_graph import open_for_batches

CONSTANTS = {
    "w": np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32),
    "far": np.float32(1e6),
    **{name: np.int64(values) for name, values in {"a0": [0], "a1": [1], "a2": [2], "back": [-1]}.items()},
    **{name: np.int64(values) for name, values in {"zero": 0, "one": 1, "least": [-99], "most": [2**62]}.items()},
    **{name: np.int64(values) for name, values in {"rows": [-1, 4], "squares": [-1, 2, 2], "columns": [4, -1]}.items()},
}
APART = [
    "y = Tanh(x)",
    "y = MatMul(x, w)",
    "y = Gemm<transB = 1>(x, w)",
    "y = Softmax(x)",
    "y = CumSum(x, one)",
    "y = Slice(x, back, least, a1, back)",
    "t = ReduceMax(x, a1) \n y = Sub(x, t)",
    "t = Transpose(x) \n u = MatMul(w, t) \n y = Transpose(u)",
    "t = Reshape(x, squares) \n u = Transpose<perm = [0, 2, 1]>(t) \n y = Flatten(u)",
    "t, u = Split<axis = 1, num_outputs = 2>(x) \n y = Concat<axis = 1>(u, t)",
    "t = Shape(x) \n u = Slice(t, a0, a1) \n v = Concat<axis = 0>(u, back) \n y = Reshape(x, v)",
    "t = Unsqueeze(x, a1) \n y = Squeeze(t, a1)",
]
MIXING = [
    "y = Softmax<axis = 0>(x)",
    "y = CumSum(x, zero)",
    "y = Slice(x, back, least, a0, back)",
    "t = ReduceMean(x, a0) \n y = Add(x, t)",
    "t = ReduceMax(x) \n u = Greater(t, far) \n v = Neg(x) \n y = Where(u, v, x)",  # only for readings never tried
    "t = Transpose(x) \n u = MatMul(t, x) \n y = MatMul(x, u)",
    "t = Transpose(x) \n y = Reshape(t, rows)",
    "t = Reshape(x, columns) \n y = Transpose(t)",
    "t = Gather(x, a0) \n y = Add(x, t)",
    "t = Shape<end = 1>(x) \n u = Cast<to = 1>(t) \n y = Div(x, u)",
    "t = Size(x) \n u = Cast<to = 1>(t) \n y = Div(x, u)",
    "y = LpNormalization<axis = 0>(x)",
]


def save(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> policy {text}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    onnx.save(model, "policy.onnx")
    return {"kind": "onnx", "path": "policy.onnx", "action": "raw"}


def chain(layers):
    """Each layer takes its `x` from the `y` of the one before."""
    lines = []
    for place, layer in enumerate(layers):
        names = {"x": f"y{place - 1}" if place else "x"} | {name: f"{name}{place}" for name in "tuvy"}
        spaced = layer.replace("(", " ( ").replace(")", " ) ").replace(",", " , ")
        lines.append(" ".join(names.get(word, word) for word in spaced.split(" ")))
    save(f"(float[1, 4] x) => (float[1, 4] y{len(layers) - 1}) {{ {chr(10).join(lines)} }}", **CONSTANTS)
    return open_for_batches(Path("policy.onnx"), {"x": np.ones((1, 4), np.float32)}, f"y{len(layers) - 1}")


@pytest.mark.parametrize("seed", range(40))
def test_layers_that_keep_rows_apart_are_batched_and_give_each_rows_own_answer(seed):
    rng = np.random.default_rng(seed)
    batched = chain([APART[seed % len(APART)], *rng.choice(APART, 3)])
    alone, readings = onnxruntime.InferenceSession("policy.onnx"), rng.normal(size=(7, 4)).astype(np.float32)
    expected = np.concatenate([alone.run(None, {"x": row[None]})[0] for row in readings])
    assert batched.run(None, {"x": readings})[0] == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("layer", MIXING)
def test_one_layer_that_mixes_rows_keeps_a_graph_from_batches(layer):
    rng = np.random.default_rng(0)
    for place in range(3):
        layers = [*rng.choice(APART, 2)]
        assert chain([*layers[:place], layer, *layers[place:]]) is None
        assert onnxruntime.InferenceSession("policy.onnx").run(None, {"x": np.ones((1, 4), np.float32)})[0].size == 4


def reading_as(dtype, high):
    space = gymnasium.spaces.Box(0, high, (3,), dtype)
    return lambda: gymnasium.wrappers.TransformObservation(Clock(), lambda reading: reading.astype(dtype), space)


def summing(element):
    return save(f"({element}[1, 3] x) => (float[1, 1] u) {{ c = Cast<to = 1>(x) \n u = ReduceSum(c, a1) }}", a1=[1])


@pytest.mark.parametrize(
    ("element", "dtype", "high", "words"),
    [
        ("int64", np.float32, 300, "lose the fractions"),
        ("uint8", np.int64, 300, "holds 0 to 255"),
        ("bool", np.uint8, 255, "holds 0 to 1"),
        ("float16", np.int64, 5000, "holds -2048 to 2048"),
    ],
)
def test_a_type_that_would_lose_the_reading_is_refused(element, dtype, high, words):
    with pytest.raises(situated.InputError, match=words):
        clock(world=reading_as(dtype, high), controller=summing(element))


def test_a_type_that_holds_the_reading_gets_it_whole():
    result = clock(world=reading_as(np.uint8, 255), controller=summing("int64"), horizon=3)
    assert channel(result.steps(), "command") == [300, 303, 306]


def test_a_reading_that_a_stage_takes_beyond_the_type_is_an_error():
    stack = {"sensor.bias": {"offset": 1e5, "start": 2}}
    result = clock(world=reading_as(np.float32, 300), controller=summing("float16"), stack=stack)
    assert result.episodes.select("outcome", "steps").rows() == [("error", 2)]

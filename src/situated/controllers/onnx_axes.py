"""Where each ONNX operator puts the axes of its inputs. An operator that is not listed here may do anything."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Route = list[int | None]
"""For each axis of an input, the output's axis that it becomes. None if entries along it are combined or moved."""

_TO_THE_END = 2**31 - 1


@dataclass(frozen=True)
class Call:
    """A node, with the values that it took and gave for one reading."""

    operator: str
    opset: int
    attributes: dict[str, Any]
    inputs: list[NDArray[Any] | None]
    output: NDArray[Any]

    def shape(self, place: int = 0) -> tuple[int, ...]:
        return np.shape(self.inputs[place])  # type: ignore[arg-type]

    @property
    def rank(self) -> int:
        return len(self.shape())

    def numbers(self, name: str, place: int) -> list[int]:
        """A setting that older opsets give as an attribute, and newer ones as an input."""
        given = self.inputs[place] if place < len(self.inputs) else None
        return [int(value) for value in np.ravel(self.attributes.get(name, []) if given is None else given)]

    def axis(self, default: int) -> int:
        return int(self.attributes.get("axis", default)) % self.rank


def aligned(rank: int, output_rank: int) -> Route:
    """As broadcasting lines axes up."""
    return list(range(output_rank - rank, output_rank))


def _broadcast(call: Call) -> list[Route]:
    return [aligned(len(call.shape(place)), call.output.ndim) for place in range(len(call.inputs))]


def _along(call: Call, axes: Collection[int]) -> list[Route]:
    """The first input is worked on along `axes`, which stay in the output or all leave it."""
    used = {axis % call.rank for axis in axes}
    kept = [axis for axis in range(call.rank) if axis not in used or call.output.ndim == call.rank]
    return [[None if axis in used else kept.index(axis) for axis in range(call.rank)]]


def _reduce(call: Call) -> list[Route]:
    return _along(call, call.numbers("axes", 1) or range(call.rank))


def _softmax(call: Call) -> list[Route]:
    return _along(call, [call.axis(-1)] if call.opset >= 13 else range(call.axis(1), call.rank))


def _layer_norm(call: Call) -> list[Route]:
    return [*_along(call, range(call.axis(-1), call.rank)), *_broadcast(call)[1:]]


def _per_sample(call: Call) -> list[Route]:
    return _along(call, range(1, call.rank))


def _slice(call: Call) -> list[Route]:
    starts, ends = call.numbers("starts", 1), call.numbers("ends", 2)
    axes, steps = call.numbers("axes", 3) or range(len(starts)), call.numbers("steps", 4) or [1] * len(starts)
    cuts = zip(axes, starts, ends, steps, strict=True)
    return _along(call, [axis for axis, start, end, step in cuts if (start, step) != (0, 1) or end < _TO_THE_END])


def _pad(call: Call) -> list[Route]:
    axes, pads = call.numbers("axes", 3) or range(call.rank), np.reshape(call.numbers("pads", 1), (2, -1))
    return _along(call, [axis for axis, ends in zip(axes, pads.T, strict=True) if ends.any()])


def _inserting(call: Call, axes: Collection[int]) -> list[Route]:
    new = {axis % call.output.ndim for axis in axes}
    return [[axis for axis in range(call.output.ndim) if axis not in new]]


def _transpose(call: Call) -> list[Route]:
    order = list(call.attributes.get("perm", reversed(range(call.rank))))
    return [[order.index(axis) for axis in range(call.rank)]]


def _gather(call: Call) -> list[Route]:
    axis = call.axis(0)
    after = axis + len(call.shape(1))
    return [[*range(axis), None, *range(after, call.output.ndim)], list(range(axis, after))]


def _gemm(call: Call) -> list[Route]:
    left: Route = [None, 0] if call.attributes.get("transA") else [0, None]
    right: Route = [1, None] if call.attributes.get("transB") else [None, 1]
    return [left, right, *_broadcast(call)[2:]]


def _matmul(call: Call) -> list[Route]:
    left, right = call.rank, len(call.shape(1))
    stacked = max(left, right, 2) - 2
    return [
        [*aligned(left - 2, stacked), stacked, None] if left > 1 else [None],
        [*aligned(right - 2, stacked), None, call.output.ndim - 1] if right > 1 else [None],
    ]


def _quantise(call: Call) -> list[Route]:
    return _along(call, [call.axis(1)] if np.prod(call.shape(1)) > 1 or call.attributes.get("block_size") else [])


_ELEMENTWISE = """
    Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast Ceil Celu Clip
    Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN
    LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu Shrink
    Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor
"""
_REDUCTIONS = """
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
"""
_PER_SAMPLE = """
    AveragePool Conv ConvTranspose DepthToSpace GlobalAveragePool GlobalLpPool GlobalMaxPool GroupNormalization
    InstanceNormalization LpPool LRN MaxPool SpaceToDepth
"""
_GROUPS: dict[str, Callable[[Call], list[Route]]] = {
    _ELEMENTWISE: _broadcast,
    _REDUCTIONS: _reduce,
    _PER_SAMPLE: _per_sample,
    "ArgMax ArgMin Split": lambda call: _along(call, [call.axis(0)]),
    "BatchNormalization": lambda call: [] if call.attributes.get("training_mode") else _per_sample(call),
    "Concat": lambda call: _along(call, [call.axis(0)]) * len(call.inputs),
    "CumSum": lambda call: _along(call, call.numbers("axis", 1)),
    "Gather": _gather,
    "GatherElements": lambda call: _along(call, [call.axis(0)]) * 2,
    "Gemm": _gemm,
    "Hardmax LogSoftmax Softmax": _softmax,
    "LayerNormalization RMSNormalization": _layer_norm,
    "LpNormalization TopK": lambda call: _along(call, [call.axis(-1)]),
    "MatMul": _matmul,
    "OneHot": lambda call: _inserting(call, [call.attributes.get("axis", -1)]),
    "Pad": _pad,
    "QuantizeLinear DequantizeLinear": _quantise,
    "Slice": _slice,
    "Squeeze": _reduce,
    "Tile": lambda call: _along(call, [axis for axis, times in enumerate(call.numbers("repeats", 1)) if times != 1]),
    "Transpose": _transpose,
    "Unsqueeze": lambda call: _inserting(call, call.numbers("axes", 1)),
}
ROUTES = {operator: routes for operators, routes in _GROUPS.items() for operator in operators.split()}
"""Each operator's routes, one for each of its leading inputs. Any further inputs are its settings or weights."""

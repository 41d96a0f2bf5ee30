"""Where each ONNX operator puts the axes of its inputs. An operator that is not listed here may do anything."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Route = list[int | None]
"""For each axis of an input, the output's axis that it becomes. None if entries along it are combined or moved."""

_TO_THE_END = 2**31 - 1
"""A slice that ends here or later takes all of its axis, however large the batch."""
_SOFTMAX_ON_ONE_AXIS = 13
"""The opset from which a softmax works along its axis alone, and not along all from there on."""


@dataclass(frozen=True)
class Call:
    """A node, with the values that it took and gave for one reading."""

    operator: str
    opset: int
    attributes: dict[str, Any]
    inputs: list[NDArray[Any] | None]
    output: NDArray[Any]

    def shape(self, place: int = 0) -> tuple[int, ...]:
        """Give the shape of one of its inputs."""
        return np.shape(self.inputs[place])  # type: ignore[arg-type]

    @property
    def rank(self) -> int:
        """How many axes its first input has."""
        return len(self.shape())

    def numbers(self, name: str, place: int) -> list[int]:
        """Read a setting that older opsets give as the attribute `name`, and newer ones as the input at `place`."""
        setting: Any = self.attributes.get(name, [])
        if place < len(self.inputs) and self.inputs[place] is not None:
            setting = self.inputs[place]
        return [int(value) for value in np.ravel(setting)]

    def axis(self, default: int) -> int:
        """Read its `axis` attribute, counted from the front."""
        return int(self.attributes.get("axis", default)) % self.rank

    def axes(self, place: int, count: int) -> list[int]:
        """Read its `axes` setting, which defaults to the first `count` axes."""
        axes = self.numbers("axes", place)
        if axes:
            return axes
        return list(range(count))


def align_axes(rank: int, output_rank: int) -> Route:
    """Line an input's axes up with the output's last ones, as broadcasting does."""
    return list(range(output_rank - rank, output_rank))


def _broadcast(call: Call) -> list[Route]:
    return [align_axes(len(call.shape(place)), call.output.ndim) for place in range(len(call.inputs))]


def _along(call: Call, axes: Collection[int]) -> list[Route]:
    """Route an operator that works on its first input along `axes`, which all stay in the output or all leave it."""
    worked_on = {axis % call.rank for axis in axes}
    keeps_all_axes = call.output.ndim == call.rank
    remaining = [axis for axis in range(call.rank) if keeps_all_axes or axis not in worked_on]
    route: Route = [None] * call.rank
    for output_axis, axis in enumerate(remaining):
        if axis not in worked_on:
            route[axis] = output_axis
    return [route]


def _reduce(call: Call) -> list[Route]:
    return _along(call, call.axes(1, call.rank))


def _softmax(call: Call) -> list[Route]:
    if call.opset >= _SOFTMAX_ON_ONE_AXIS:
        return _along(call, [call.axis(-1)])
    return _along(call, range(call.axis(1), call.rank))


def _layer_norm(call: Call) -> list[Route]:
    _, *scale_and_bias = _broadcast(call)
    return [*_along(call, range(call.axis(-1), call.rank)), *scale_and_bias]


def _per_sample(call: Call) -> list[Route]:
    """Route an operator that works on all axes but the first."""
    return _along(call, range(1, call.rank))


def _batch_norm(call: Call) -> list[Route]:
    if call.attributes.get("training_mode"):  # It takes its statistics over the batch.
        return []
    return _per_sample(call)


def _slice(call: Call) -> list[Route]:
    starts = call.numbers("starts", 1)
    ends = call.numbers("ends", 2)
    steps = call.numbers("steps", 4)
    if not steps:
        steps = [1] * len(starts)
    cut_axes = []
    for axis, start, end, step in zip(call.axes(3, len(starts)), starts, ends, steps, strict=True):
        if start != 0 or step != 1 or end < _TO_THE_END:
            cut_axes.append(axis)
    return _along(call, cut_axes)


def _pad(call: Call) -> list[Route]:
    pads_by_axis = np.reshape(call.numbers("pads", 1), (2, -1)).T
    padded = [axis for axis, pads in zip(call.axes(3, call.rank), pads_by_axis, strict=True) if pads.any()]
    return _along(call, padded)


def _tile(call: Call) -> list[Route]:
    repeated = [axis for axis, count in enumerate(call.numbers("repeats", 1)) if count != 1]
    return _along(call, repeated)


def _inserting(call: Call, axes: Collection[int]) -> list[Route]:
    """Route an operator whose output has new `axes` among those of its first input."""
    new_axes = {axis % call.output.ndim for axis in axes}
    return [[axis for axis in range(call.output.ndim) if axis not in new_axes]]


def _transpose(call: Call) -> list[Route]:
    order = list(call.attributes.get("perm", reversed(range(call.rank))))
    return [[order.index(axis) for axis in range(call.rank)]]


def _gather(call: Call) -> list[Route]:
    """Route the data and the indices. The axes of the indices take the place of the data's gathered axis."""
    axis = call.axis(0)
    after = axis + len(call.shape(1))
    data: Route = [*range(axis), None, *range(after, call.output.ndim)]
    indices: Route = list(range(axis, after))
    return [data, indices]


def _gemm(call: Call) -> list[Route]:
    left: Route = [None, 0] if call.attributes.get("transA") else [0, None]
    right: Route = [1, None] if call.attributes.get("transB") else [None, 1]
    bias = _broadcast(call)[2:]
    return [left, right, *bias]


def _matmul(call: Call) -> list[Route]:
    """Route both factors. All but a factor's last two axes are a stack of matrices, and a vector is summed away."""
    left_rank = call.rank
    right_rank = len(call.shape(1))
    stack_rank = max(left_rank, right_rank, 2) - 2
    left: Route = [None]
    if left_rank > 1:
        left = [*align_axes(left_rank - 2, stack_rank), stack_rank, None]
    right: Route = [None]
    if right_rank > 1:
        right = [*align_axes(right_rank - 2, stack_rank), None, call.output.ndim - 1]
    return [left, right]


def _quantise(call: Call) -> list[Route]:
    has_several_scales = np.prod(call.shape(1)) > 1 or call.attributes.get("block_size")
    if has_several_scales:
        return _along(call, [call.axis(1)])
    return _along(call, [])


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
    "BatchNormalization": _batch_norm,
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
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": lambda call: _inserting(call, call.numbers("axes", 1)),
}
ROUTES = {operator: routes for operators, routes in _GROUPS.items() for operator in operators.split()}
"""Each operator's routes, one for each of its leading inputs. Any further inputs are its settings or weights."""

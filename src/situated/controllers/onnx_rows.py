"""Showing from a graph's structure that the rows of a batch cannot affect each other.

Each tensor is judged by how its value for a batch relates to its values for each reading alone. One that fits none of
the three kinds below is None, and so is all that is computed from it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from situated.controllers.onnx_axes import ROUTES, Call, Route, align_axes
from situated.core.arrays import Mask


class _Fixed:
    """A tensor that is the same whatever the readings are, and however many."""


@dataclass(frozen=True)
class _Rows:
    """A tensor that is the values for each reading alone, joined along one axis."""

    axis: int


@dataclass(frozen=True)
class _Sizes:
    """A tensor of axis sizes. The marked ones are multiplied by the number of readings, and the others are fixed."""

    marked: Mask


_Kind = _Fixed | _Rows | _Sizes | None
_FIXED = _Fixed()


class _Operand(NamedTuple):
    """One input of a node, with its shape for one reading and the way of its axes to the output."""

    kind: _Kind
    shape: Sequence[int]
    route: Route


_RANDOM = {
    "Bernoulli",
    "Dropout",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
_KEEP_THE_ORDER = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
"""The operators that change at most a tensor's shape."""
_NEVER_BROADCAST = {"Concat", "GatherElements"}
_OUTPUTS_ALIKE = {"Split", "TopK"}
"""The operators whose further outputs are of the first's kind. Others' can count over the batch, as MaxPool's do."""
_STANDARD_DOMAINS = ("", "ai.onnx")


def keeps_rows_apart(model: Any, fed: Collection[str], output: str, values: Mapping[str, Any]) -> bool:
    """Whether a batch's `output`, flattened, is each reading's own answer in turn.

    Args:
        model: The ONNX model.
        fed: The inputs that take the readings, along their first axis.
        output: The output that is the action.
        values: Every tensor's value for one reading, by name.
    """
    kinds = _judge_tensors(model, fed, values)
    # Reshaping at the very end does not change the flattened order, whatever it does to the axes.
    # Nodes are in topological order, so going backwards steps over a whole chain of reshapes.
    for node in reversed(model.graph.node):
        if output in node.output and node.op_type in _KEEP_THE_ORDER and node.domain in _STANDARD_DOMAINS:
            output = node.input[0]
    kind = kinds.get(output)
    return isinstance(kind, _Rows) and math.prod(values[output].shape[: kind.axis]) == 1


def _judge_tensors(model: Any, fed: Collection[str], values: Mapping[str, Any]) -> dict[str, _Kind]:
    """Work through the graph, and give the kind of each tensor that can be judged."""
    opset = next(opset.version for opset in model.opset_import if opset.domain in _STANDARD_DOMAINS)
    weights = [tensor.name for tensor in model.graph.initializer]
    kinds: dict[str, _Kind] = dict.fromkeys(["", *weights], _FIXED)  # An input that is left out has no name.
    kinds |= dict.fromkeys(fed, _Rows(0))
    for node in model.graph.node:
        input_kinds = [kinds.get(name) for name in node.input]
        if None in input_kinds or not _is_plain(node):
            continue
        if all(kind is _FIXED for kind in input_kinds):
            kinds |= dict.fromkeys(node.output, _FIXED)
        elif all(isinstance(values[name], np.ndarray) for name in (*node.input, *node.output) if name):
            kind = _judge_output(_call_of(node, opset, values), input_kinds)
            outputs = node.output if node.op_type in _OUTPUTS_ALIKE else node.output[:1]
            kinds |= {name: kind for name in outputs if name and values[name].size}
    return kinds


def _is_plain(node: Any) -> bool:
    """Whether a node's outputs follow from its listed inputs. A branch or a loop can read any tensor of the graph."""
    has_body = any(attribute.type in (attribute.GRAPH, attribute.GRAPHS) for attribute in node.attribute)
    trains = node.op_type == "BatchNormalization" and len(node.output) > 1
    return node.domain in _STANDARD_DOMAINS and node.op_type not in _RANDOM and not has_body and not trains


def _call_of(node: Any, opset: int, values: Mapping[str, Any]) -> Call:
    return Call(
        operator=node.op_type,
        opset=opset,
        attributes={attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute},
        inputs=[values.get(name) for name in node.input],
        output=values[node.output[0]],
    )


def _judge_output(call: Call, input_kinds: list[_Kind]) -> _Kind:
    """Give the kind of a node's first output, from those of its inputs, of which at least one is not fixed."""
    first = input_kinds[0]
    if call.operator == "Shape":
        return _judge_shape(call, first)
    if call.operator in ("Expand", "ConstantOfShape"):
        return _judge_expansion(call, input_kinds)
    if not any(isinstance(kind, _Rows) for kind in input_kinds):
        return _judge_computed_sizes(call, input_kinds)
    if call.operator in ("Reshape", "Flatten"):
        return _judge_reshape(call, first, input_kinds[-1])
    if call.operator not in ROUTES:
        return None
    routes = ROUTES[call.operator](call)
    setting_kinds = input_kinds[len(routes) :]
    if any(kind is not _FIXED for kind in setting_kinds):
        return None
    if call.operator in _NEVER_BROADCAST and _FIXED in input_kinds:
        return None
    return _judge_join([_Operand(input_kinds[place], call.shape(place), route) for place, route in enumerate(routes)])


def _judge_shape(call: Call, kind: _Kind) -> _Kind:
    marked = np.zeros(call.rank, np.bool_)
    if isinstance(kind, _Rows):
        marked = np.arange(call.rank) == kind.axis
    return _sizes(marked[call.attributes.get("start", 0) : call.attributes.get("end")])


def _judge_join(operands: list[_Operand]) -> _Kind:
    """Give rows if all rows arrive on one axis of the output, and whatever is fixed is the same all along it."""
    arrivals = {(route[kind.axis], shape[kind.axis]) for kind, shape, route in operands if isinstance(kind, _Rows)}
    if len(arrivals) != 1:
        return None
    axis, _ = arrivals.pop()
    if axis is None:
        return None
    for kind, shape, route in operands:
        if isinstance(kind, _Rows):
            continue
        if kind is not _FIXED or (axis in route and shape[route.index(axis)] != 1):
            return None
    return _Rows(axis)


def _judge_expansion(call: Call, input_kinds: list[_Kind]) -> _Kind:
    """Judge a node whose last input is a shape, which acts as a tensor of that shape would in a sum."""
    *data_kinds, target_kind = input_kinds
    if isinstance(target_kind, _Sizes) and target_kind.marked.sum() == 1:
        target_kind = _Rows(int(target_kind.marked.argmax()))
    elif target_kind is not _FIXED:
        return None
    target_shape = call.numbers("shape", len(data_kinds))
    operands = [_Operand(kind, call.shape(), align_axes(call.rank, call.output.ndim)) for kind in data_kinds]
    operands.append(_Operand(target_kind, target_shape, align_axes(len(target_shape), call.output.ndim)))
    return _judge_join(operands)


def _judge_reshape(call: Call, data_kind: _Kind, target_kind: _Kind) -> _Kind:
    """Give rows if one axis of the output grows with the batch, and has as many entries before it as the rows' had."""
    if not isinstance(data_kind, _Rows):
        return None
    if call.operator == "Flatten":
        growing = [_axis_after_flatten(call, data_kind.axis)]
    elif isinstance(target_kind, _Rows):
        return None
    else:
        growing = _growing_axes(call, data_kind.axis, target_kind)
    if len(growing) != 1:
        return None
    (axis,) = growing
    if math.prod(call.shape()[: data_kind.axis]) != math.prod(call.output.shape[:axis]):
        return None
    return _Rows(axis)


def _axis_after_flatten(call: Call, axis: int) -> int:
    """Give which of a Flatten's two output axes an axis of its input goes into."""
    cut = call.attributes.get("axis", 1)
    if cut < 0:
        cut += call.rank
    return int(axis >= cut)


def _growing_axes(call: Call, rows_axis: int, target_kind: _Kind) -> list[int]:
    """List the axes of a Reshape's output that grow with the batch."""
    sizes = call.numbers("shape", 1)
    growing: list[int] = []
    if isinstance(target_kind, _Sizes):
        growing += np.flatnonzero(target_kind.marked).tolist()
    if rows_axis < len(sizes) and sizes[rows_axis] == 0:  # A zero copies the input's size.
        growing.append(rows_axis)
    if growing:
        return growing
    return [axis for axis, size in enumerate(sizes) if size == -1]  # A -1 takes up whatever is left.


def _sizes(marked: NDArray[Any]) -> _Kind:
    """Give the kind of a tensor of sizes, which is fixed if none of them is marked."""
    if marked.any():
        return _Sizes(np.asarray(marked))
    return _FIXED


def _marks_of(kind: _Kind, shape: tuple[int, ...]) -> Mask:
    if isinstance(kind, _Sizes):
        return kind.marked
    return np.zeros(shape, np.bool_)


def _judge_computed_sizes(call: Call, input_kinds: list[_Kind]) -> _Kind:
    """Follow the few ways in which exporters take a shape apart and put another together."""
    marks = [_marks_of(kind, call.shape(place)) for place, kind in enumerate(input_kinds)]
    if call.operator == "Concat":
        return _sizes(np.concatenate(marks, call.axis(0)))
    if call.operator == "Where":
        return _sizes(np.where(np.asarray(call.inputs[0]), marks[1], marks[2]))

    first_marks, *other_marks = marks
    if any(marked.any() for marked in other_marks):
        return None
    is_lossless_cast = call.operator == "Cast" and call.output.dtype == np.int64
    if is_lossless_cast or call.operator in _KEEP_THE_ORDER:
        return _sizes(first_marks.reshape(call.output.shape))
    if call.operator == "Gather":
        return _sizes(first_marks.take(np.asarray(call.inputs[1]), call.axis(0)))
    if call.operator == "Slice" and call.rank == 1 and call.numbers("steps", 4) in ([], [1]):
        start = call.numbers("starts", 1)[0]
        end = call.numbers("ends", 2)[0]
        return _sizes(first_marks[start:end])
    if call.operator == "Equal" and (np.asarray(call.inputs[1]) < 0).all():  # No size is negative.
        return _FIXED
    return None

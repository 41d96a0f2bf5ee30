"""Showing from a graph's structure that the rows of a batch cannot affect each other.

Each tensor is judged by how its value for a batch relates to its values for each reading alone. One that fits none of
the three kinds below is None, and so is all that is computed from it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from situated.controllers.onnx_axes import ROUTES, Call, Route, aligned
from situated.core.arrays import Mask


class _Fixed:
    """The same whatever the readings are, and however many."""


@dataclass(frozen=True)
class _Rows:
    """The values for each reading alone, joined along one axis."""

    axis: int


@dataclass(frozen=True)
class _Sizes:
    """Sizes of tensors. The marked ones are multiplied by the number of readings, and the others are fixed."""

    marked: Mask


_Kind = _Fixed | _Rows | _Sizes | None
_FIXED = _Fixed()

_RANDOM = {"Bernoulli", "Dropout", "Multinomial", "RandomNormal", "RandomNormalLike"}
_RANDOM |= {"RandomUniform", "RandomUniformLike"}
_KEEP_THE_ORDER = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
_NEVER_BROADCAST = {"Concat", "GatherElements"}
_STANDARD = ("", "ai.onnx")


def keeps_rows_apart(model: Any, fed: Collection[str], output: str, values: Mapping[str, Any]) -> bool:
    """Whether `output`, flattened, is each reading's own answer in turn. `values` are all tensors for one reading."""
    opset = next(opset.version for opset in model.opset_import if opset.domain in _STANDARD)
    kinds: dict[str, _Kind] = dict.fromkeys(["", *(tensor.name for tensor in model.graph.initializer)], _FIXED)
    kinds |= dict.fromkeys(fed, _Rows(0))
    for node in model.graph.node:
        given = [kinds.get(name) for name in node.input]
        if None in given or not _is_plain(node):
            continue
        if all(kind is _FIXED for kind in given):
            kinds |= dict.fromkeys(node.output, _FIXED)
        elif all(isinstance(values[name], np.ndarray) for name in (*node.input, *node.output) if name):
            attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
            inputs = [values[name] if name else None for name in node.input]
            kind = _kind_of(Call(node.op_type, opset, attributes, inputs, values[node.output[0]]), given)
            # Further outputs can count over the batch, as MaxPool's indices do.
            alike = node.output if node.op_type in ("Split", "TopK") else node.output[:1]
            kinds |= {name: kind for name in alike if name and values[name].size}
    for node in reversed(model.graph.node):
        if output in node.output and node.op_type in _KEEP_THE_ORDER and node.domain in _STANDARD:
            output = node.input[0]
    kind = kinds.get(output)
    return isinstance(kind, _Rows) and math.prod(values[output].shape[: kind.axis]) == 1


def _is_plain(node: Any) -> bool:
    """Whether its outputs follow from its listed inputs. A branch or a loop can read any tensor of the graph."""
    has_body = any(attribute.type in (attribute.GRAPH, attribute.GRAPHS) for attribute in node.attribute)
    trains = node.op_type == "BatchNormalization" and len(node.output) > 1
    return node.domain in _STANDARD and node.op_type not in _RANDOM and not has_body and not trains


def _kind_of(call: Call, given: list[_Kind]) -> _Kind:
    first = given[0]
    if call.operator == "Shape":
        marked = np.arange(call.rank) == (first.axis if isinstance(first, _Rows) else -1)
        return _sizes(marked[call.attributes.get("start", 0) : call.attributes.get("end")])
    if call.operator in ("Expand", "ConstantOfShape"):
        return _expanded(call, given)
    if not any(isinstance(kind, _Rows) for kind in given):
        return _computed_sizes(call, given)
    if call.operator in ("Reshape", "Flatten"):
        return _reshaped(call, first, given[-1]) if isinstance(first, _Rows) else None
    routes = ROUTES[call.operator](call) if call.operator in ROUTES else []
    if any(kind is not _FIXED for kind in given[len(routes) :]):
        return None
    if call.operator in _NEVER_BROADCAST and _FIXED in given:
        return None
    return _joined(given, [call.shape(place) for place in range(len(routes))], routes)


def _joined(given: Sequence[_Kind], shapes: Sequence[Sequence[int]], routes: Sequence[Route]) -> _Kind:
    """All rows must arrive on one axis of the output, and whatever is fixed must be the same all along it."""
    operands = list(zip(given, shapes, routes, strict=False))
    arrivals = {(route[kind.axis], shape[kind.axis]) for kind, shape, route in operands if isinstance(kind, _Rows)}
    if len(arrivals) != 1 or (axis := arrivals.pop()[0]) is None:
        return None
    others = [(kind, shape, route) for kind, shape, route in operands if not isinstance(kind, _Rows)]
    spreads = all(
        kind is _FIXED and (axis not in route or shape[route.index(axis)] == 1) for kind, shape, route in others
    )
    return _Rows(axis) if spreads else None


def _expanded(call: Call, given: list[_Kind]) -> _Kind:
    """Its last input is a shape, which acts as a tensor of that shape would in a sum."""
    *data, target = given
    if isinstance(target, _Sizes) and target.marked.sum() == 1:
        target = _Rows(int(target.marked.argmax()))
    elif target is not _FIXED:
        return None
    shapes = [*(call.shape() for _ in data), call.numbers("shape", len(data))]
    return _joined([*data, target], shapes, [aligned(len(shape), call.output.ndim) for shape in shapes])


def _reshaped(call: Call, rows: _Rows, target: _Kind) -> _Kind:
    """One axis of the output must grow with the batch, and have as many entries before it as the rows' axis had."""
    if call.operator == "Flatten":
        cut = call.attributes.get("axis", 1)
        growing = [int(rows.axis >= (cut + call.rank if cut < 0 else cut))]
    elif isinstance(target, _Rows):
        return None
    else:
        sizes = call.numbers("shape", 1)
        growing = np.flatnonzero(target.marked).tolist() if isinstance(target, _Sizes) else []
        if sizes[rows.axis : rows.axis + 1] == [0]:  # which copies the input's size
            growing.append(rows.axis)
        growing = growing or [axis for axis, size in enumerate(sizes) if size == -1]
    if len(growing) != 1 or math.prod(call.shape()[: rows.axis]) != math.prod(call.output.shape[: growing[0]]):
        return None
    return _Rows(growing[0])


def _sizes(marked: NDArray[Any]) -> _Kind:
    return _Sizes(np.asarray(marked)) if marked.any() else _FIXED


def _computed_sizes(call: Call, given: list[_Kind]) -> _Kind:
    """The few ways in which exporters take a shape apart and put another together."""
    marks = [
        kind.marked if isinstance(kind, _Sizes) else np.zeros(call.shape(place), bool)
        for place, kind in enumerate(given)
    ]
    only_first = not any(mark.any() for mark in marks[1:])
    stays_wide = call.operator == "Cast" and call.output.dtype == np.int64
    if only_first and (stays_wide or call.operator in _KEEP_THE_ORDER):
        return _sizes(marks[0].reshape(call.output.shape))
    if call.operator == "Concat":
        return _sizes(np.concatenate(marks, call.axis(0)))
    if call.operator == "Gather" and only_first:
        return _sizes(marks[0].take(np.asarray(call.inputs[1]), call.axis(0)))
    if call.operator == "Slice" and only_first and call.rank == 1 and call.numbers("steps", 4) in ([], [1]):
        return _sizes(marks[0][call.numbers("starts", 1)[0] : call.numbers("ends", 2)[0]])
    if call.operator == "Where":
        return _sizes(np.where(np.asarray(call.inputs[0]), marks[1], marks[2]))
    if call.operator == "Equal" and only_first and (np.asarray(call.inputs[1]) < 0).all():  # no size is negative
        return _FIXED
    return None

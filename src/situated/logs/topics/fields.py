"""The fields of a decoded message, by paths such as `pose.position.x`, `q[0]` or `position[elbow]`.

A message is a tree, whose nodes are JSON's dicts, Protobuf's messages or ROS's dataclasses, lists, and single values.
This code runs for every message of a recording.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from situated.core.errors import InputError, format_list, unknown_name_error
from situated.core.limits import DEEPEST_NESTING, MOST_LOG_CHANNELS
from situated.logs.columns import MOST_CHOICES_LISTED
from situated.logs.joints import Names

_SCALARS = (int, float, str, bytes, np.generic, type(None))
_PATH_PART = re.compile(r"\[([^\]]+)\]|\.?([^.\[]+)")
"""Either a list's entry in brackets, or a field's name."""
_SECONDS_KEYS = ("sec", "secs", "seconds")
_NANOSECONDS_KEYS = ("nanosec", "nsec", "nsecs", "nanos")
_MOST_ENTRIES_LISTED = 64
_DEEPEST_UNSET_FIELD = 4
"""A Protobuf type may contain itself, so fields that are not set are followed only to this depth."""
_WHOLE_LIST = -1
"""Stands for the end of a path, among the depths at which a `Field` has met labels."""


class Absent(LookupError):
    """This message does not have the field, though another may."""


def _field_names(node: Any) -> list[str] | None:
    """List the fields of a message or an object. None for a list or a single value."""
    if isinstance(node, dict):
        return list(node)
    if hasattr(node, "DESCRIPTOR"):
        return list(node.DESCRIPTOR.fields_by_name)
    if hasattr(node, "__dataclass_fields__"):  # ROS writes constants in capitals
        return [name for name in node.__dataclass_fields__ if not name.startswith("__") and not name.isupper()]
    if isinstance(node, Mapping):
        return list(node)
    return None


def _child(node: Any, key: str) -> Any:
    if isinstance(node, Mapping):
        return node.get(key)
    return getattr(node, key, None)


def _first_whole_number(node: Any, keys: tuple[str, ...]) -> int | None:
    for key in keys:
        value = _child(node, key)
        if isinstance(value, int):
            return value
    return None


def _as_nanoseconds(node: Any) -> int | None:
    """Give the nanoseconds of a node that holds a time as seconds and nanoseconds, and None for any other node."""
    if node is None:
        return None
    seconds = _first_whole_number(node, _SECONDS_KEYS)
    if seconds is None:
        return None
    nanoseconds = _first_whole_number(node, _NANOSECONDS_KEYS)
    if nanoseconds is None:
        return None
    return seconds * 10**9 + nanoseconds


def stamp_of(node: Any) -> int | None:
    """Give the stamp in a message's header, or else its `timestamp`, in nanoseconds."""
    header = _child(node, "header")
    if header is None:
        return _as_nanoseconds(_child(node, "timestamp"))
    return _as_nanoseconds(_child(header, "stamp"))


def signature_of(message: Any) -> tuple[str | int | None, ...]:
    """Give what one publisher keeps the same in all of its messages: their frames, and their joint lists' lengths."""
    frame = _child(_child(message, "header"), "frame_id")
    signature: list[str | int | None] = [str(frame), str(_child(message, "child_frame_id"))]
    for key in ("name", "position", "velocity", "effort"):
        items = _child(message, key)
        length = len(items) if isinstance(items, list | np.ndarray) else None
        signature.append(length)
    return tuple(signature)


def _are_names_of(names: Any, items: Any) -> bool:
    return not isinstance(names, _SCALARS) and names is not items and len(names) == len(items)


def _entry_labels(items: Any, parent: Any, message: Any = None) -> Names:
    """Find what a list's entries are called, if the message says."""
    for key in ("name", "joint_names", "names"):  # beside the list, as in a JointState
        names = _child(parent, key)
        if _are_names_of(names, items):
            return tuple(map(str, names))
    if not len(items):
        return ()
    if isinstance(items[0], _SCALARS):  # at the top of the message, as in a JointTrajectory
        names = _child(message, "joint_names")
        if _are_names_of(names, items):
            return tuple(map(str, names))
        return ()
    for key in ("child_frame_id", "name", "key"):  # inside each entry, as among transforms
        if isinstance(_child(items[0], key), str):
            return tuple(_child(item, key) for item in items)
    return ()


def walk_leaves(node: Any, path: str = "", parent: Any = None) -> Iterator[tuple[str, Any]]:
    """Give each value and each short list of values in a message, under its path. A time is one value, in seconds."""
    if isinstance(node, _SCALARS):
        if not isinstance(node, bytes):
            yield path, node
        return

    nanoseconds = _as_nanoseconds(node)
    if nanoseconds is not None:
        yield path, nanoseconds / 1e9
        return

    keys = _field_names(node)
    if keys is not None:
        depth = path.count(".")
        is_unset = depth > _DEEPEST_UNSET_FIELD and hasattr(node, "DESCRIPTOR") and not node.ByteSize()
        if depth < DEEPEST_NESTING and not is_unset:
            for key in keys:
                yield from walk_leaves(_child(node, key), f"{path}.{key}".lstrip("."), node)
        return

    if not 0 < len(node) <= MOST_LOG_CHANNELS:
        return
    if isinstance(node[0], _SCALARS):
        yield path, list(node)
        return
    labels = _entry_labels(node, parent) or range(len(node))
    for label, item in zip(labels, list(node)[:_MOST_ENTRIES_LISTED], strict=False):
        yield from walk_leaves(item, f"{path}[{label}]")


def _flatten_values(node: Any) -> list[Any]:
    values = []
    for _, leaf in walk_leaves(node):
        if isinstance(leaf, list):
            values += leaf
        else:
            values.append(leaf)
    return values


class Field:
    """Reads one path from each of a topic's messages, and checks that its lists keep their order."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._parts: list[tuple[str, str]] = _PATH_PART.findall(path)
        """Each has either the label of a list's entry, or the name of a field."""
        self.picks = tuple(label for label, _ in self._parts if label and not label.isdecimal())
        """The names by which it picks entries of lists. Messages that lack those are not its own."""
        self.stamp: int | None = None
        """The stamp of the entry that it last picked, if that has its own."""
        self._first_labels: dict[int, Names] = {}
        """By depth in the path, what the entries that it read were called in the first message."""
        self._choices: dict[str, None] = {}
        """What it could have named instead, in order."""

    @property
    def labels(self) -> Names:
        """What the entries of its list are called, if the messages say."""
        return self._first_labels.get(_WHOLE_LIST, ())

    def read(self, message: Any) -> Any:
        """Give the field's value, or its list of values, in one message.

        Raises:
            Absent: If the message lacks the field.
            InputError: If the path does not suit the message, or a list's entries have changed their order.
        """
        node = message
        parent = None
        for depth, (label, key) in enumerate(self._parts):
            child = self._pick_entry(node, label, depth, parent, message) if label else _child(node, key)
            if child is None or callable(child):
                if not self._choices:
                    self._choices = dict.fromkeys(path for path, _ in walk_leaves(message))
                raise Absent
            parent = node
            node = child

        if isinstance(node, _SCALARS):
            if isinstance(node, np.generic):
                return node.item()
            return node
        nanoseconds = _as_nanoseconds(node)
        if nanoseconds is not None:
            return nanoseconds / 1e9
        if _field_names(node) is not None:
            return _flatten_values(node)
        if len(node) > MOST_LOG_CHANNELS or (len(node) and not isinstance(node[0], _SCALARS)):
            raise InputError(f"{self.path} is no list of at most {MOST_LOG_CHANNELS:,} numbers. Name a part of it.")
        self._check_order(_WHOLE_LIST, _entry_labels(node, parent, message))
        if isinstance(node, np.ndarray):
            return node.tolist()
        return list(node)

    def unknown_error(self) -> InputError:
        """Make the error for a field that no message had."""
        return unknown_name_error("field", self.path, self._choices, most=MOST_CHOICES_LISTED)

    def _pick_entry(self, items: Any, label: str, depth: int, parent: Any, message: Any) -> Any:
        """Pick an entry of a list, by its index or by its name."""
        if isinstance(items, _SCALARS) or _field_names(items) is not None:
            raise InputError(f"{self.path}: [{label}] follows something that is no list. Leave it out.")
        labels = _entry_labels(items, parent, message)
        place = None
        if label.isdecimal():
            place = int(label)
            self._check_order(depth, labels[place : place + 1])
        elif label in labels:
            place = labels.index(label)
        if place is None or place >= len(items):
            indices = map(str, range(min(_MOST_ENTRIES_LISTED, len(items))))
            self._choices |= dict.fromkeys(labels or indices)
            raise Absent
        entry = items[place]
        self.stamp = None if isinstance(entry, _SCALARS) else stamp_of(entry)
        return entry

    def _check_order(self, depth: int, labels: Names) -> None:
        """Refuse entries that are read by their place, and are called otherwise than in the first message."""
        first = self._first_labels.setdefault(depth, labels)
        if first and labels and first != labels:
            raise InputError(
                f"{self.path} is of {format_list(first, 4)} in one message, and of {format_list(labels, 4)} in "
                f"another. Pick each entry by its name, as in [{first[0]}]."
            )

"""The fields of a decoded message, by paths such as `pose.position.x`, `q[0]` or `position[elbow]`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from situated.core.errors import InputError, listing, unknown
from situated.core.limits import DEEPEST_NESTING, MOST_LOG_CHANNELS

_SCALARS = (int, float, str, bytes, np.generic, type(None))
_PART = re.compile(r"\[([^\]]+)\]|\.?([^.\[]+)")
_SECONDS, _NANOSECONDS = ("sec", "secs", "seconds"), ("nanosec", "nsec", "nsecs", "nanos")


class Absent(LookupError):
    """This message does not have it, though another may."""


def _keys(node: Any) -> list[str] | None:
    """None unless it is a message or an object."""
    if isinstance(node, dict):
        return list(node)
    if hasattr(node, "DESCRIPTOR"):
        return list(node.DESCRIPTOR.fields_by_name)
    if hasattr(node, "__dataclass_fields__"):  # ROS writes constants in capitals
        return [name for name in node.__dataclass_fields__ if not name.startswith("__") and not name.isupper()]
    return list(node) if isinstance(node, Mapping) else None


def _child(node: Any, key: str) -> Any:
    return node.get(key) if isinstance(node, Mapping) else getattr(node, key, None)


def nanoseconds(time: Any) -> int | None:
    """Those of a time that is given as seconds and nanoseconds."""
    for whole in _SECONDS if time is not None else ():
        if isinstance(seconds := _child(time, whole), int):
            rest = next((own for key in _NANOSECONDS if isinstance(own := _child(time, key), int)), None)
            return None if rest is None else seconds * 10**9 + rest
    return None


def stamp_of(node: Any) -> int | None:
    header = _child(node, "header")
    return nanoseconds(_child(node, "timestamp") if header is None else _child(header, "stamp"))


def shape_of(message: Any) -> tuple[Any, ...]:
    """What one node keeps the same in all of its messages: their frames, and which of a joint's lists it fills."""
    frames = (_child(_child(message, "header"), "frame_id"), _child(message, "child_frame_id"))
    lists = (_child(message, key) for key in ("name", "position", "velocity", "effort"))
    return *map(str, frames), *(len(items) if isinstance(items, list | np.ndarray) else None for items in lists)


def _labels(parent: Any, items: Any, message: Any = None) -> tuple[str, ...]:
    """What a list's entries are called, as in a JointState, deep in a JointTrajectory, or among transforms."""
    is_of_numbers = len(items) and isinstance(items[0], _SCALARS)
    for owner, key in (*((parent, key) for key in ("name", "joint_names", "names")), (message, "joint_names")):
        names = _child(owner, key) if owner is parent or is_of_numbers else None
        if not isinstance(names, _SCALARS) and names is not items and len(names) == len(items):
            return tuple(map(str, names))
    for key in ("child_frame_id", "name", "key") if len(items) and not isinstance(items[0], _SCALARS) else ():
        if isinstance(_child(items[0], key), str):
            return tuple(_child(item, key) for item in items)
    return ()


def leaves(node: Any, name: str = "", parent: Any = None) -> Iterator[tuple[str, Any]]:
    """Each value and each short list of numbers, under its path."""
    if isinstance(node, _SCALARS):
        yield from [] if isinstance(node, bytes) else [(name, node)]
    elif (time := nanoseconds(node)) is not None:
        yield name, time / 1e9
    elif (keys := _keys(node)) is not None:
        for key in keys if name.count(".") < DEEPEST_NESTING else ():
            is_unset = hasattr(node, "DESCRIPTOR") and name.count(".") > 4 and not node.ByteSize()  # it may recur
            yield from () if is_unset else leaves(_child(node, key), f"{name}.{key}".lstrip("."), node)
    elif 0 < len(node) <= MOST_LOG_CHANNELS:
        if isinstance(node[0], _SCALARS):
            yield name, list(node)
        else:
            for label, item in zip(_labels(parent, node) or range(len(node)), list(node)[:64], strict=False):
                yield from leaves(item, f"{name}[{label}]")


class Field:
    def __init__(self, path: str) -> None:
        self.path = path
        self._parts: list[tuple[str, str]] = _PART.findall(path)
        self.picks = tuple(label for label, _ in self._parts if label and not label.isdecimal())
        """The names by which it picks entries of lists. Messages that lack those are not its own."""
        self._seen: dict[int, tuple[str, ...]] = {}
        self._choices: dict[str, None] = {}
        self.stamp: int | None = None
        """That of the entry that it last picked, if that has its own."""

    @property
    def labels(self) -> tuple[str, ...]:
        """What the numbers of its list are called, if the messages say."""
        return self._seen.get(-1, ())

    def _hold_order(self, depth: int, labels: tuple[str, ...]) -> None:
        if (first := self._seen.setdefault(depth, labels)) != labels and labels and first:
            raise InputError(
                f"{self.path} is of {listing(first, 4)} in one message, and of {listing(labels, 4)} in another. Pick "
                f"each entry by its name, as in [{first[0]}]."
            )

    def _entry(self, message: Any, parent: Any, items: Any, label: str, depth: int) -> Any:
        if isinstance(items, _SCALARS) or _keys(items) is not None:
            raise InputError(f"{self.path}: [{label}] follows something that is no list. Leave it out.")
        labels = _labels(parent, items, message)
        if label.isdecimal():
            self._hold_order(depth, labels[int(label) :][:1])
        place = int(label) if label.isdecimal() else labels.index(label) if label in labels else len(items)
        if place >= len(items):
            self._choices |= dict.fromkeys(labels or map(str, range(min(64, len(items)))))
            raise Absent
        self.stamp = None if isinstance(items[place], _SCALARS) else stamp_of(items[place])
        return items[place]

    def of(self, message: Any) -> Any:
        """A value, or a list of numbers."""
        node, parent = message, None
        for depth, (label, key) in enumerate(self._parts):
            node, parent = self._entry(message, parent, node, label, depth) if label else _child(node, key), node
            if node is None or callable(node):
                self._choices |= {} if self._choices else dict(leaves(message))
                raise Absent
        if isinstance(node, _SCALARS):
            return node.item() if isinstance(node, np.generic) else node
        if (time := nanoseconds(node)) is not None:
            return time / 1e9
        if _keys(node) is not None:
            return [part for _, own in leaves(node) for part in (own if isinstance(own, list) else [own])]
        if len(node) > MOST_LOG_CHANNELS or (len(node) and not isinstance(node[0], _SCALARS)):
            raise InputError(f"{self.path} is no list of at most {MOST_LOG_CHANNELS:,} numbers. Name a part of it.")
        self._hold_order(-1, _labels(parent, node, message))
        return node.tolist() if isinstance(node, np.ndarray) else list(node)

    def never_found(self) -> InputError:
        return unknown("field", self.path, self._choices, most=24)


def nearest_first(name: str, names: Sequence[str]) -> list[str]:
    return sorted(names, key=lambda other: -SequenceMatcher(None, name, other).ratio())

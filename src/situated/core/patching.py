"""Monkey-patching an attribute of someone else's object, to see or steer what its code does."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def patch_attribute(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute in `owner`'s own dict for the length of the block, and then put back what was there."""
    attributes = vars(owner)
    was_set = name in attributes
    original = attributes.get(name)
    attributes[name] = value
    try:
        yield
    finally:
        del attributes[name]
        if was_set:
            attributes[name] = original

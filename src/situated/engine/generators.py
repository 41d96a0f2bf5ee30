"""The process-wide random generators that user code may draw from: Python's, NumPy's and, if loaded, torch's."""

import pickle
import random
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Ints
from situated.core.keyed import stream_keys


class _GeneratorStates(NamedTuple):
    """Each generator's state, in its library's own form. `torch` is None unless torch is loaded."""

    python: Any
    numpy: Any
    torch: Any


def _read_states() -> _GeneratorStates:
    torch_state = None
    if torch := sys.modules.get("torch"):
        torch_state = torch.get_rng_state()
    return _GeneratorStates(random.getstate(), np.random.get_state(), torch_state)


def seed_generators(seeds: Ints, tasks: Ints) -> None:
    """Seed the generators from the first episode's key, away from the stream that `reset(seed=seed)` uses."""
    key = int(stream_keys("global generators", seeds[:1], tasks[:1])[0])
    random.seed(key)
    np.random.seed([key >> 32, key & 0xFFFFFFFF, 1])  # NumPy takes words of 32 bits.
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(key)


def generators_position() -> Hashable:
    """Give a value that differs once any of the generators has been drawn from."""
    states = _read_states()
    torch_bytes = None
    if states.torch is not None:
        torch_bytes = states.torch.numpy().tobytes()
    return states.python, pickle.dumps(states.numpy), torch_bytes


@contextmanager
def restoring_generators() -> Iterator[None]:
    """Leave the caller's own random streams as they were before the block."""
    states = _read_states()
    try:
        yield
    finally:
        random.setstate(states.python)
        np.random.set_state(states.numpy)
        if states.torch is not None:
            sys.modules["torch"].set_rng_state(states.torch)

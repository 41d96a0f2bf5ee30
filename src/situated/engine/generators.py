"""The process-wide random generators that user code may draw from: Python's, NumPy's and, if loaded, torch's."""

import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from situated.core.arrays import Ints
from situated.core.keyed import stream_keys


def seed_generators(seeds: Ints, tasks: Ints) -> None:
    """Seed them from the first episode's key, away from the stream that `reset(seed=seed)` uses."""
    key = int(stream_keys("global generators", seeds[:1], tasks[:1])[0])
    random.seed(key)
    np.random.seed([key >> 32, key & 0xFFFFFFFF, 1])
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(key)


def _states() -> tuple[Any, Any, Any]:
    torch = sys.modules.get("torch")
    return random.getstate(), np.random.get_state(), torch.get_rng_state() if torch else None


def position() -> tuple[Any, ...]:
    """A value that differs once any of them has been drawn from."""
    python, numpy, torch = _states()
    return python, pickle.dumps(numpy), None if torch is None else torch.numpy().tobytes()


@contextmanager
def generators_restored() -> Iterator[None]:
    """Leave the caller's own random streams as they were."""
    python, numpy, torch = _states()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        if torch is not None:
            sys.modules["torch"].set_rng_state(torch)

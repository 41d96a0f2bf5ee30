"""Measuring the memory and the time that one more environment takes."""

import time

from situated.core.signals import Signal
from situated.worlds.abilities import Footprint
from situated.worlds.gymnasium.making import reset
from situated.worlds.gymnasium.pool import Pool
from situated.worlds.gymnasium.spaces import make_idle_action

# A figure between these may be noise from the allocator, so it is measured twice.
_LIGHT_BYTES = 2**17
_HEAVY_BYTES = 2**24


def measure_footprint(pool: Pool, command: Signal) -> Footprint:
    """Measure one or two new environments, and give the smaller footprint. They stay in the pool unless heavy."""
    reset(pool.take_for_trial(), pool.trial_seed)  # The first environment pays for the imports.
    footprints: list[Footprint] = []
    for place in (1, 2):
        if footprints and not _LIGHT_BYTES < footprints[0].bytes < _HEAVY_BYTES:
            break
        if place not in pool.envs:
            footprints.append(_measure_new_environment(pool, place, command))
    smallest = min(footprints)
    if smallest.bytes > _HEAVY_BYTES:
        pool.discard(1)
    return smallest


def _measure_new_environment(pool: Pool, place: int, command: Signal) -> Footprint:
    """Make, reset and step an environment at an empty place."""
    bytes_before = _measure_resident_bytes()
    env = pool.take(place)
    reset(env, pool.trial_seed)
    start_time = time.perf_counter()
    env.step(make_idle_action(command))
    return Footprint(bytes=_measure_resident_bytes() - bytes_before, seconds=time.perf_counter() - start_time)


def _measure_resident_bytes() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)

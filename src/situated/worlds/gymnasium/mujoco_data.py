"""Finding the `MjData` that an environment steps, wherever it keeps it."""

import sys
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

Route = tuple[Any, ...]
"""The attributes, keys and indices that lead from the unwrapped environment to an `MjData`."""

_DEEPEST = 6
_MOST_OBJECTS = 5000
_LONGEST_COLLECTION = 64
_CONTAINERS = (dict, list, tuple)


def _members(value: Any) -> Iterator[tuple[Any, Any]]:
    if type(value) in _CONTAINERS:
        if len(value) <= _LONGEST_COLLECTION:
            yield from value.items() if isinstance(value, dict) else enumerate(value)
    elif not isinstance(value, type | ModuleType | FunctionType | MethodType):
        # The attribute that is simply called data is the likeliest to be the world, and not a planner's copy.
        yield from sorted(getattr(value, "__dict__", {}).items(), key=lambda member: member[0] != "data")


def find_routes(env: Any) -> list[Route]:
    """To each `MjData` that the environment holds, the nearest first."""
    kind = getattr(sys.modules.get("mujoco"), "MjData", None)
    routes: list[Route] = []
    waiting, seen = deque[tuple[Route, Any]]([((), env.unwrapped)]), {id(env.unwrapped)}
    while kind and waiting and len(seen) < _MOST_OBJECTS:
        route, value = waiting.popleft()
        if isinstance(value, kind):
            routes.append(route)
        elif len(route) < _DEEPEST:
            for key, member in _members(value):
                if id(member) not in seen:
                    seen.add(id(member))
                    waiting.append(((*route, key), member))
    return routes


def data_at(env: Any, route: Route) -> Any:
    """It is looked up each time, since some environments build a new model for each episode."""
    value = env.unwrapped
    for key in route:
        value = value[key] if type(value) in _CONTAINERS else getattr(value, key)
    return value

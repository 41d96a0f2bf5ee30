"""Finding the `MjData` that an environment steps, wherever it keeps it. This module does not import MuJoCo."""

import sys
from collections import deque
from collections.abc import Iterable
from types import FunctionType, MethodType, ModuleType
from typing import Any

Route = tuple[Any, ...]
"""The attributes, keys and indices that lead from the unwrapped environment to an `MjData`."""

# Bounds on the search, since an environment may refer to any number of other objects.
_LONGEST_ROUTE = 6
_MOST_OBJECTS = 5000
_LONGEST_CONTAINER = 64

_CONTAINERS = (dict, list, tuple)


def find_routes(env: Any) -> list[Route]:
    """Find the route to each `MjData` that an environment holds, the nearest first."""
    data_class = getattr(sys.modules.get("mujoco"), "MjData", None)
    if data_class is None:
        return []
    routes: list[Route] = []
    queue: deque[tuple[Route, Any]] = deque([((), env.unwrapped)])
    visited_ids = {id(env.unwrapped)}
    while queue and len(visited_ids) < _MOST_OBJECTS:
        route, value = queue.popleft()
        if isinstance(value, data_class):
            routes.append(route)
        elif len(route) < _LONGEST_ROUTE:
            for key, member in _list_members(value):
                if id(member) not in visited_ids:
                    visited_ids.add(id(member))
                    queue.append(((*route, key), member))
    return routes


def _list_members(value: Any) -> Iterable[tuple[Any, Any]]:
    """Give what is worth searching within a value, each with its key, index or attribute name."""
    if type(value) in _CONTAINERS:
        if len(value) > _LONGEST_CONTAINER:
            return ()
        return value.items() if isinstance(value, dict) else enumerate(value)
    if isinstance(value, type | ModuleType | FunctionType | MethodType):
        return ()
    # The attribute that is simply called data is the likeliest to be the world, and not a planner's copy.
    attributes = getattr(value, "__dict__", {})
    return sorted(attributes.items(), key=lambda attribute: attribute[0] != "data")


def follow_route(env: Any, route: Route) -> Any:
    """Give the `MjData` at the end of a route. Do not keep it: some environments build a new one for each episode."""
    value = env.unwrapped
    for key in route:
        value = value[key] if type(value) in _CONTAINERS else getattr(value, key)
    return value

"""A python-control or SciPy system as the keys of a `linear` world."""

from typing import Any

import numpy as np

from situated.core.errors import InputError


def is_system(value: Any) -> bool:
    return hasattr(value, "to_ss") or all(hasattr(value, name) for name in "ABCD")


def keys_of(system: Any, given: dict[str, Any]) -> dict[str, Any]:
    """`given` with the system's matrices and time base. Evidence then holds plain numbers."""
    if not is_system(system):
        raise InputError("it must be a python-control or SciPy system, passed from Python. In a file, give a, b and c.")
    try:
        system = system if hasattr(system, "A") else system.to_ss()
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"it could not be put in state-space form ({error}). Give a proper state-space system."
        ) from None
    if np.any(system.D):
        raise InputError("its D is not zero, and a reading cannot depend on the command that it leads to. Make D zero.")
    keys: dict[str, Any] = {name: np.asarray(getattr(system, name.upper())).tolist() for name in "abc"}
    # python-control marks continuous time with 0 and leaves None open. SciPy marks it with None.
    if system.dt is not None or type(system).__module__.startswith("scipy."):
        keys["continuous"] = not system.dt
    if system.dt and system.dt is not True:
        keys["dt"] = float(system.dt)
    for key in keys.keys() & given.keys():
        if given[key] != keys[key]:
            raise InputError(f"the system has its own {key}, which differs from the one given. Leave {key} out.")
    return given | keys

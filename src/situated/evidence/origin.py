"""When, where and with what evidence is made."""

import platform
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

EDITION = 2
"""The edition of the rules by which episodes are run and judged. It rises when one of them is corrected."""

_LIBRARIES = ("situated", "numpy", "numba", "polars", "scipy", "gymnasium")
_OPTIONAL = ("mujoco", "onnxruntime", "torch")


@cache
def _version(name: str) -> str | None:
    try:
        return version(name)
    except ModuleNotFoundError:
        return None


@cache
def _processor() -> str:
    """Its instruction sets decide which code NumPy and the C library run, and so the last bits."""
    info = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"(?m)^(model name|flags|Features)\s*: (.*)$", info.read_text())) if info.exists() else {}
    sets = set(facts.get("flags", facts.get("Features", "")).split()) & {"fma", "avx2", "avx512f", "sve"}
    return " ".join([facts.get("model name", platform.machine()), *sorted(sets)])


def environment() -> dict[str, Any]:
    """All that may change an episode's last bits."""
    libraries = {name: found for name in (*_LIBRARIES, *_OPTIONAL) if (found := _version(name))}
    return {
        "platform": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "libraries": {"python": platform.python_version(), **libraries},
    }


def differences(there: Mapping[str, Any]) -> list[str]:
    """Between another `environment` and this one."""
    theirs, ours = (
        {**machine["libraries"], "platform": machine["platform"], "processor": machine["processor"]}
        for machine in (there, environment())
    )
    return [
        f"{name} {value} there and {ours[name]} here"
        for name, value in theirs.items()
        if ours.get(name, value) != value
    ]


def origin() -> dict[str, Any]:
    return {"created": datetime.now(UTC).isoformat(timespec="seconds"), "edition": EDITION, **environment()}

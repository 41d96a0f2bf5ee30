"""When, where and with what evidence is made."""

import platform
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

EDITION = 2
"""The edition of the rules by which episodes are run and judged. It rises when one of them is corrected."""

_LIBRARIES = ("situated", "numpy", "numba", "polars", "scipy", "gymnasium")
_OPTIONAL_LIBRARIES = ("mujoco", "onnxruntime", "torch")
_INSTRUCTION_SETS = {"fma", "avx2", "avx512f", "sve"}
"""The instruction sets that decide which code NumPy and the C library run, and so a result's last bits."""


class Environment(TypedDict):
    """All of a machine that may change an episode's last bits, under the manifest's keys."""

    platform: str
    processor: str
    libraries: dict[str, str]
    """The version of Python, and of each library that is installed."""


class Origin(Environment):
    """The manifest's keys that say when, where and by which rules its evidence was made."""

    created: str
    edition: int


@cache
def _version(name: str) -> str | None:
    try:
        return version(name)
    except ModuleNotFoundError:
        return None


@cache
def _processor() -> str:
    """Name the processor's model, followed by those of the `_INSTRUCTION_SETS` that it has."""
    cpuinfo = Path("/proc/cpuinfo")
    facts: dict[str, str] = {}
    if cpuinfo.exists():
        facts.update(re.findall(r"(?m)^(model name|flags|Features)\s*: (.*)$", cpuinfo.read_text()))
    model = facts.get("model name", platform.machine())
    features = facts.get("flags", facts.get("Features", "")).split()
    return " ".join([model, *sorted(_INSTRUCTION_SETS.intersection(features))])


def describe_environment() -> Environment:
    """Describe this machine."""
    libraries = {"python": platform.python_version()}
    for name in (*_LIBRARIES, *_OPTIONAL_LIBRARIES):
        if installed := _version(name):
            libraries[name] = installed
    return Environment(
        platform=f"{platform.system()} {platform.machine()}", processor=_processor(), libraries=libraries
    )


def list_environment_differences(there: Mapping[str, Any]) -> list[str]:
    """Describe how another `Environment` differs from this one. A library that only one has is no difference."""
    here = _flatten(describe_environment())
    return [
        f"{name} {value} there and {here[name]} here"
        for name, value in _flatten(there).items()
        if name in here and here[name] != value
    ]


def _flatten(machine: Mapping[str, Any]) -> dict[str, str]:
    return {**machine["libraries"], "platform": machine["platform"], "processor": machine["processor"]}


def describe_origin() -> Origin:
    """Describe the origin of evidence that is made here and now."""
    machine: Environment = describe_environment()
    return {"created": datetime.now(UTC).isoformat(timespec="seconds"), "edition": EDITION, **machine}

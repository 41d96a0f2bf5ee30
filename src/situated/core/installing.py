"""How to get the packages of an extra, without changing any that the user's training depends on."""

import re
import shlex
from importlib.metadata import PackageNotFoundError, requires, version
from typing import NamedTuple

_AT_RISK = {
    "sb3": ("stable-baselines3", "torch", "gymnasium", "numpy"),
    "onnx": ("protobuf", "numpy"),
    "logs": ("protobuf", "numpy"),
    "mujoco": ("gymnasium", "numpy"),
    "video": ("gymnasium", "numpy"),
    "learn": ("scipy", "numpy"),
}
"""By extra, the packages that pip might otherwise replace to suit the newest release of another."""


class _Requirement(NamedTuple):
    """One package that an extra needs."""

    text: str
    """The requirement as pip takes it, such as "mujoco>=3.2"."""
    name: str
    least_version: str


def describe_outdated_package(extra: str) -> str | None:
    """Word the cause and the remedy, if a package of the extra is installed in an older release than it needs.

    Gives None if no package is too old.
    """
    for requirement in _requirements_of(extra):
        installed = _installed_version(requirement.name)
        if installed and _parse_version(installed) < _parse_version(requirement.least_version):
            return (
                f"this needs {requirement.name} {requirement.least_version} or later, and this environment has "
                f"{installed}. Leave that as it is, since a training framework may depend on it. Make a separate "
                f"virtual environment for situated and its extra {extra}, and give it your exported files"
            )
    return None


def format_install_advice(extra: str) -> str:
    """Word the remedy for a missing package of an extra, with no full stop.

    The command names the packages themselves, so that it works however `situated` was installed.
    """
    if remedy := describe_outdated_package(extra):
        return remedy[0].upper() + remedy[1:]
    pins = []
    for name in _AT_RISK.get(extra, ()):
        if installed := _installed_version(name):
            pins.append(f"{name}=={installed}")
    packages = [requirement.text for requirement in _requirements_of(extra)]
    in_a_clone = shlex.join([f".[{extra}]", *pins])
    return f"Run: pip install {shlex.join([*packages, *pins])} (or, in a clone, pip install {in_a_clone})"


def _requirements_of(extra: str) -> list[_Requirement]:
    """Read an extra's requirements from this package's own metadata."""
    requirements = []
    for line in requires("situated") or ():
        text, _, marker = (part.strip() for part in line.partition(";"))
        if marker.replace('"', "'").endswith(f"'{extra}'"):
            package, _, least_version = text.partition(">=")
            name = package.partition("[")[0]
            requirements.append(_Requirement(text, name, least_version))
    return requirements


def _installed_version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def _parse_version(text: str) -> list[int]:
    """Give the runs of digits in a version, as a key by which to compare it."""
    return [int(number) for number in re.findall(r"\d+", text)]

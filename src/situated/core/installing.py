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
    text: str
    name: str
    least: str


def _requirements(extra: str) -> list[_Requirement]:
    requirements = []
    for line in requires("situated") or ():
        text, _, marker = (part.strip() for part in line.partition(";"))
        if marker.replace('"', "'").endswith(f"'{extra}'"):
            package, _, least = text.partition(">=")
            requirements.append(_Requirement(text, package.partition("[")[0], least))
    return requirements


def _installed(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def _release(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def too_old(extra: str) -> str | None:
    """The cause and the remedy, if a package of the extra is installed in an older release than it needs."""
    for _, name, least in _requirements(extra):
        if (installed := _installed(name)) and _release(installed) < _release(least):
            return (
                f"this needs {name} {least} or later, and this environment has {installed}. Leave that as it is, since "
                f"a training framework may depend on it. Make a separate virtual environment for situated and its "
                f"extra {extra}, and give it your exported files"
            )
    return None


def installing(extra: str) -> str:
    """The remedy for a missing package. Packages are named themselves, so it works however `situated` was installed."""
    if remedy := too_old(extra):
        return remedy[0].upper() + remedy[1:]
    pins = [f"{name}=={installed}" for name in _AT_RISK.get(extra, ()) if (installed := _installed(name))]
    packages = [requirement.text for requirement in _requirements(extra)]
    in_a_clone = shlex.join([f".[{extra}]", *pins])
    return f"Run: pip install {shlex.join([*packages, *pins])} (or, in a clone, pip install {in_a_clone})"

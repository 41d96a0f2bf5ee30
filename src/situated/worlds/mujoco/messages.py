"""Keeping MuJoCo from writing MUJOCO_LOG.TXT, and from printing a message for every episode.

Users' code may import MuJoCo at any time, or never, so this module does not import it.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from situated.core.notices import send_warning

_ENDS_THE_EPISODE = re.compile(r"simulation is unstable|Too many contacts|Insufficient arena memory")
"""Warnings that are not logged, because the episode's record has them as its cause."""


@contextmanager
def _warnings_logged_once(mujoco: ModuleType) -> Iterator[None]:
    """Give MuJoCo a handler of warnings, in place of both its file and the console. A user's own handler stays."""
    logged_kinds: set[str] = set()

    def log_once(message: str) -> None:
        kind = re.sub(r"\d+", "", message)  # Messages that differ only in their numbers are of one kind.
        if kind not in logged_kinds and not _ENDS_THE_EPISODE.search(message):
            logged_kinds.add(kind)
            send_warning(f"MuJoCo says: {message}")

    if mujoco.get_mju_user_warning() is None:
        mujoco.set_mju_user_warning(log_once)
    try:
        yield
    finally:
        if mujoco.get_mju_user_warning() is log_once:
            mujoco.set_mju_user_warning(None)


class _ImportWatch(MetaPathFinder):
    """An import hook that calls a function with the `mujoco` module, as soon as that has been imported."""

    def __init__(self, on_import: Callable[[ModuleType], object]) -> None:
        self._on_import = on_import

    def find_spec(self, fullname: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if fullname != "mujoco":
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec is None or spec.origin is None or spec.loader is None:
            return None
        loader = spec.loader
        execute = loader.exec_module

        def execute_and_notify(module: ModuleType) -> None:
            del vars(loader)["exec_module"]
            execute(module)
            self._on_import(module)

        vars(loader)["exec_module"] = execute_and_notify
        return spec


@contextmanager
def quiet_mujoco() -> Iterator[None]:
    """Send each kind of MuJoCo's warnings once to the `situated` logger, and nowhere else, within the block."""
    with ExitStack() as cleanup:

        def quieten(mujoco: ModuleType) -> None:
            if hasattr(mujoco, "set_mju_user_warning"):  # A user's module of that name would not have it.
                cleanup.enter_context(_warnings_logged_once(mujoco))

        if module := sys.modules.get("mujoco"):
            quieten(module)
        else:
            watch = _ImportWatch(quieten)
            sys.meta_path.insert(0, watch)
            cleanup.callback(sys.meta_path.remove, watch)
        yield

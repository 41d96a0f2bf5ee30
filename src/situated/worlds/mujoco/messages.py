"""Keeping MuJoCo from writing MUJOCO_LOG.TXT, and from printing a message for every episode.

Users' code may import MuJoCo at any time, or never, so this module does not import it.
"""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_ENDS_THE_EPISODE = re.compile(r"simulation is unstable|Too many contacts|Insufficient arena memory")
"""The episode's record has these as its cause."""


@contextmanager
def _warnings_logged_once(mujoco: ModuleType) -> Iterator[None]:
    """A handler takes the place of both the file and the console. One of the user's is left as it is."""
    seen: set[str] = set()

    def log_once(message: str) -> None:
        kind = re.sub(r"\d+", "", message)
        if kind not in seen and not _ENDS_THE_EPISODE.search(message):
            seen.add(kind)
            logging.getLogger("situated").warning("MuJoCo says: %s", message)

    if mujoco.get_mju_user_warning() is None:
        mujoco.set_mju_user_warning(log_once)
    try:
        yield
    finally:
        if mujoco.get_mju_user_warning() is log_once:
            mujoco.set_mju_user_warning(None)


class _ImportWatch(MetaPathFinder):
    """Calls a function with MuJoCo as soon as that has been imported."""

    def __init__(self, imported: Callable[[ModuleType], object]) -> None:
        self._imported = imported

    def find_spec(self, fullname: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname, path) if fullname == "mujoco" else None
        if spec is None or spec.origin is None or spec.loader is None:
            return None
        loader, execute = spec.loader, spec.loader.exec_module

        def execute_and_tell(module: ModuleType) -> None:
            del vars(loader)["exec_module"]
            execute(module)
            self._imported(module)

        vars(loader)["exec_module"] = execute_and_tell
        return spec


@contextmanager
def quiet_mujoco() -> Iterator[None]:
    """Within it, each kind of MuJoCo's warnings goes once to the `situated` logger, and nowhere else."""
    with ExitStack() as cleanup:

        def quieten(mujoco: ModuleType) -> None:
            if hasattr(mujoco, "set_mju_user_warning"):  # and so not a user's module of that name
                cleanup.enter_context(_warnings_logged_once(mujoco))

        if imported := sys.modules.get("mujoco"):
            quieten(imported)
        else:
            watch = _ImportWatch(quieten)
            sys.meta_path.insert(0, watch)
            cleanup.callback(sys.meta_path.remove, watch)
        yield

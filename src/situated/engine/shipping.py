"""A study on its way to another process, or with its files to another machine."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from situated.core.errors import InputError
from situated.core.imports import users_source
from situated.core.usercode import USER_FAULTS, describe
from situated.engine.plan import Plan, planning
from situated.study.model import Declaration

Opener = Callable[[], AbstractContextManager[Plan]]
"""Gives a worker process its plan."""


def planning_anew(sources: tuple[dict[str, Any], str | None, Path]) -> AbstractContextManager[Plan]:
    return planning(Declaration(*sources))


def pickled(value: Any, *, with_modules: bool = False) -> bytes:
    """`with_modules`, what comes from the user's own modules goes whole, and not by name."""
    import cloudpickle

    with ExitStack() as cleanup:
        for name, module in list(sys.modules.items()) if with_modules else ():
            if users_source(module) and name not in cloudpickle.list_registry_pickle_by_value():
                with suppress(ValueError):  # it is known by another name
                    cloudpickle.register_pickle_by_value(module)
                    cleanup.callback(_forget, module)
        try:
            return bytes(cloudpickle.dumps(value))
        except USER_FAULTS as error:
            raise InputError(
                f"the study's objects cannot be sent to workers: {describe(error)}. Name them in a file, or leave "
                "workers out."
            ) from error


def _forget(module: Any) -> None:
    import cloudpickle

    with suppress(ValueError):
        cloudpickle.unregister_pickle_by_value(module)


def _rootless(path: Path) -> str:
    return "/".join(path.absolute().parts[1:])


@dataclass(frozen=True)
class Parcel:
    """Paths have lost their root, and keep their places beside one another under a new one."""

    keys: bytes
    file: str | None
    folder: str
    directory: str
    contents: dict[str, bytes]
    named: dict[str, str]
    roots: list[str]

    @classmethod
    def of(cls, plan: Plan) -> "Parcel":
        (keys, file, folder), code = plan.study.sources, plan.code
        return cls(
            pickled(keys, with_modules=True),
            file,
            _rootless(folder.resolve()),
            _rootless(Path.cwd()),
            {_rootless(path.resolve()): path.read_bytes() for path in {*code.found.values(), *code.needed}},
            {name: _rootless(path) for name, path in code.found.items()},
            [_rootless(root.resolve()) for root in code.roots],
        )

    def unpack(self, root: Path) -> Opener:
        for name, data in self.contents.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        for name in (self.folder, self.directory):
            (root / name).mkdir(parents=True, exist_ok=True)
        return partial(replace(self, contents={})._planning, root)

    def _planning(self, root: Path) -> AbstractContextManager[Plan]:
        os.chdir(root / self.directory)
        sys.path[:0] = [str(root / name) for name in self.roots]
        study = Declaration(pickle.loads(self.keys), self.file, root / self.folder)
        return planning(study, moved={name: root / path for name, path in self.named.items()})

"""A study on its way to another process, or with its files to another machine."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from situated.core.errors import InputError, listing
from situated.engine.loop.batch import Hooks
from situated.engine.plan.plan import Plan, planning
from situated.study.declaration import Declaration
from situated.usercode.faults import describe, user_faults
from situated.usercode.imports import users_source

Opener = Callable[[Hooks], AbstractContextManager[Plan]]
"""Gives a worker process its plan."""


@contextmanager
def _planning_alike(
    study: Declaration, stood_for: Mapping[str, str], moved: Mapping[str, Path] | None, hooks: Hooks
) -> Iterator[Plan]:
    with planning(study, hooks, moved) as plan:
        if changed := [name for name, value in stood_for.items() if plan.stood_for.get(name, value) != value]:
            raise InputError(
                f"{listing(changed)} is not what it was where the run began. Leave files alone during a run, and "
                'register an environment in a module that its id names, as in "module:Name-v0".'
            )
        yield plan


def _planning_anew(
    declared: tuple[Any, ...], stood_for: Mapping[str, str], directory: Path, hooks: Hooks
) -> AbstractContextManager[Plan]:
    os.chdir(directory)  # the code may have left it when it was imported there, and will do so again here
    return _planning_alike(Declaration(*declared), stood_for, None, hooks)


def opener_here(plan: Plan) -> bytes:
    """For a worker on this machine."""
    return pickled(partial(_planning_anew, plan.study.sources, plan.stood_for, plan.code.directory), with_modules=True)


def pickled(value: Any, *, with_modules: bool = False) -> bytes:
    """`with_modules`, what comes from the user's own modules goes as it is now. Importing it again might differ."""
    import cloudpickle

    with ExitStack() as cleanup:
        if with_modules:
            for name, module in list(sys.modules.items()):
                if users_source(module) and name not in cloudpickle.list_registry_pickle_by_value():
                    with suppress(ValueError):  # it is known by another name
                        cloudpickle.register_pickle_by_value(module)
                        cleanup.callback(_forget, module)
        try:
            return bytes(cloudpickle.dumps(value))
        except user_faults() as error:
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
class StudyBundle:
    """Paths have lost their root, and keep their places beside one another under a new one."""

    keys: bytes
    file: str | None
    folder: str
    directory: str
    contents: dict[str, bytes]
    named: dict[str, str]
    roots: list[str]
    stood_for: dict[str, str]

    @classmethod
    def of(cls, plan: Plan) -> "StudyBundle":
        keys, file, folder, provenance = plan.study.sources
        code = plan.code
        return cls(
            pickled((keys, provenance), with_modules=True),
            file,
            _rootless(folder.resolve()),
            _rootless(code.directory),
            {_rootless(path.resolve()): path.read_bytes() for path in {*code.found.values(), *code.needed}},
            {name: _rootless(path) for name, path in code.found.items()},
            [_rootless(root.resolve()) for root in code.roots],
            plan.stood_for,
        )

    def unpack(self, root: Path) -> Opener:
        for name, data in self.contents.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        for name in (self.folder, self.directory):
            (root / name).mkdir(parents=True, exist_ok=True)
        return partial(replace(self, contents={})._planning, root)

    def _planning(self, root: Path, hooks: Hooks) -> AbstractContextManager[Plan]:
        os.chdir(root / self.directory)
        sys.path[:0] = [str(root / name) for name in self.roots]
        keys, provenance = pickle.loads(self.keys)
        study = Declaration(keys, self.file, root / self.folder, provenance)
        return _planning_alike(study, self.stood_for, {name: root / path for name, path in self.named.items()}, hooks)

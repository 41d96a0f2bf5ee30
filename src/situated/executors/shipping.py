"""Sending a study to another process, or with its files to another machine."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from situated.core.errors import InputError, format_list
from situated.engine.loop.batch import Hooks
from situated.engine.plan.plan import Plan, planning
from situated.study.declaration import Declaration
from situated.usercode.faults import describe_error, user_faults
from situated.usercode.imports import users_source

Opener = Callable[[Hooks], AbstractContextManager[Plan]]
"""A function that gives a worker process its plan."""


@contextmanager
def _planning_the_same(
    study: Declaration, stood_for: Mapping[str, str], moved: Mapping[str, Path] | None, hooks: Hooks
) -> Iterator[Plan]:
    """Plan a study again, and refuse it if the code or files that it names differ from the hashes in `stood_for`."""
    with planning(study, hooks, moved) as plan:
        if changed := [name for name, value in stood_for.items() if plan.stood_for.get(name, value) != value]:
            raise InputError(
                f"{format_list(changed)} is not what it was where the run began. Leave files alone during a run, and "
                'register an environment in a module that its id names, as in "module:Name-v0".'
            )
        yield plan


def _planning_locally(
    sources: tuple[Any, ...], stood_for: Mapping[str, str], directory: Path, hooks: Hooks
) -> AbstractContextManager[Plan]:
    """Plan a study from the `sources` of its declaration, in the working directory that its owner began in."""
    os.chdir(directory)  # The code may have left it when it was imported there, and will do so again here.
    return _planning_the_same(Declaration(*sources), stood_for, None, hooks)


def pickle_local_opener(plan: Plan) -> bytes:
    """Pickle an `Opener` of the same plan, for a worker on this machine."""
    opener = partial(_planning_locally, plan.study.arguments, plan.stood_for, plan.code.working_directory)
    return pickle_for_workers(opener, with_modules=True)


def pickle_for_workers(value: Any, *, with_modules: bool = False) -> bytes:
    """Pickle a value that may hold the user's objects.

    Args:
        value: What is to be sent.
        with_modules: Whether what comes from the user's own modules goes as it is at present. Importing those again
            might give something else.

    Raises:
        InputError: If the value cannot be pickled.
    """
    import cloudpickle

    with ExitStack() as cleanup:
        if with_modules:
            _pickle_user_modules_by_value(cleanup)
        try:
            return bytes(cloudpickle.dumps(value))
        except user_faults() as error:
            raise InputError(
                f"the study's objects cannot be sent to workers: {describe_error(error)}. Name them in a file, or "
                "leave workers out."
            ) from error


def _pickle_user_modules_by_value(cleanup: ExitStack) -> None:
    """Have cloudpickle copy what comes from the user's modules, and not refer to it, until `cleanup` is closed."""
    import cloudpickle

    def unregister(module: Any) -> None:
        with suppress(ValueError):
            cloudpickle.unregister_pickle_by_value(module)

    for name, module in list(sys.modules.items()):
        if users_source(module) and name not in cloudpickle.list_registry_pickle_by_value():
            with suppress(ValueError):  # The module is known by another name.
                cloudpickle.register_pickle_by_value(module)
                cleanup.callback(unregister, module)


def _without_root(path: Path) -> str:
    _, *names = path.absolute().parts
    return "/".join(names)


@dataclass(frozen=True)
class StudyBundle:
    """A study with all of its files, for another machine.

    Its paths have lost their root, and keep their places beside one another under a new one.
    """

    pickled_keys: bytes
    """The study's keys and their provenance."""
    file: str | None
    """The study's file, as messages name it."""
    folder: str
    """The folder that the study's own paths start from."""
    directory: str
    """The working directory."""
    contents: dict[str, bytes]
    """The bytes of each file, by its path."""
    named: dict[str, str]
    """The path of each file that the study names, by that name."""
    roots: list[str]
    """The folders that the user's modules are imported from."""
    stood_for: dict[str, str]
    """The hashes of the code and files that the study names, as they were where the run began."""

    @classmethod
    def of(cls, plan: Plan) -> "StudyBundle":
        """Bundle a plan's study with every file that planning it has used."""
        keys, file, folder, provenance = plan.study.arguments
        code = plan.code
        paths = {*code.named_files.values(), *code.needed_files}
        return cls(
            pickled_keys=pickle_for_workers((keys, provenance), with_modules=True),
            file=file,
            folder=_without_root(folder.resolve()),
            directory=_without_root(code.working_directory),
            contents={_without_root(path.resolve()): path.read_bytes() for path in paths},
            named={name: _without_root(path) for name, path in code.named_files.items()},
            roots=[_without_root(root.resolve()) for root in code.roots],
            stood_for=plan.stood_for,
        )

    def unpack(self, root: Path) -> Opener:
        """Write the files under a new root, and give an opener that plans the study there."""
        for name, data in self.contents.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        for name in (self.folder, self.directory):
            (root / name).mkdir(parents=True, exist_ok=True)
        without_contents = replace(self, contents={})
        return partial(without_contents._planning, root)

    def _planning(self, root: Path, hooks: Hooks) -> AbstractContextManager[Plan]:
        os.chdir(root / self.directory)
        sys.path[:0] = [str(root / name) for name in self.roots]
        keys, provenance = pickle.loads(self.pickled_keys)
        study = Declaration(keys, self.file, root / self.folder, provenance)
        moved = {name: root / path for name, path in self.named.items()}
        return _planning_the_same(study, self.stood_for, moved, hooks)

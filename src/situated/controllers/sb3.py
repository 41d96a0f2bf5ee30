"""The keys of the Stable-Baselines3 controller. That library is imported only when one is opened."""

from contextlib import redirect_stderr, suppress
from importlib import import_module
from io import StringIO
from typing import Annotated, Any, Literal

from situated.controllers.base import Controller, Plant, Policy
from situated.core.errors import needs_extra
from situated.core.fields import FieldCheck
from situated.usercode.loading import UserCode

_NORMALIZE = "a file's name, or false"


def _check_file_or_false(value: Any) -> Any:
    if value is not False and not isinstance(value, str):
        raise ValueError(f"must be {_NORMALIZE}")
    return value


FileOrFalse = Annotated[
    str | Literal[False], FieldCheck(_check_file_or_false, _NORMALIZE, {"type": ["string", "boolean"]})
]


class Sb3(Controller):
    """A Stable-Baselines3 or sb3-contrib zip, acting deterministically. Loading one runs the code pickled in it."""

    kind: Literal["sb3"] = "sb3"
    path: str
    """The zip that `model.save()` wrote."""
    normalize: FileOrFalse | None = None
    """Its VecNormalize file, whose statistics are frozen. False states that its readings were not normalised."""

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        names = [self.path]
        if self.normalize:
            names.append(self.normalize)
        return code.file_hashes(names)

    def open(self, world: Plant, code: UserCode) -> Policy:
        path = code.file(self.path)
        statistics = code.file(self.normalize) if self.normalize else None
        # Stable-Baselines3 imports gym, which only old zips need and which prints a notice in every process.
        with suppress(ImportError), redirect_stderr(StringIO()):
            import_module("gym")
        with needs_extra("sb3", "stable_baselines3", "torch"):
            from situated.controllers.sb3_policy import open_policy
        code.enter_folder()  # A pickled feature extractor may live beside the study.
        return open_policy(path, statistics, world, is_declared_raw=self.normalize is False)

"""Components that may name the user's code and files."""

from collections.abc import Hashable
from typing import Any

from pydantic import Field

from situated.core.component import Component, as_table
from situated.core.fields import Entry, FileNames
from situated.core.fingerprint import object_hash
from situated.usercode.loading import UserCode


class Part(Component):
    """A component that may name the user's code and files."""

    kind: str

    def names_code(self) -> bool:
        """Whether using it imports or contacts something that the study names."""
        return False

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        """Hash what its keys point to."""
        return {}


class OwnCode(Part):
    """A stage or monitor that is the user's own. Keys that it does not have are passed on, as `kwargs` are."""

    entry: Entry
    """Where the code is, as "file.py:name" or "package.module:name"."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Passed to a class when it is made, or to a function on every call."""
    files: FileNames = ()
    """Weights and other files that it loads, for the fingerprint."""

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """Move the keys that it does not have into `kwargs`."""
        known = {key: value for key, value in table.items() if key in cls.study_keys()}
        passed_on = {key: value for key, value in table.items() if key not in known}
        kwargs = as_table(known.get("kwargs", {}), f"{path}.kwargs") | passed_on
        return known | {"kwargs": kwargs}

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.fingerprint(self.entry, self.files)

    def identity(self) -> Hashable:
        """Give a value that is equal for two parts that run the same code with the same `kwargs`."""
        entry = self.entry if isinstance(self.entry, str) else id(self.entry)
        return entry, object_hash(self.kwargs)

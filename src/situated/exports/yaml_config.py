"""Loading an export's YAML without running any code in it."""

from pathlib import Path
from typing import Any

import yaml

from situated.core.errors import InputError
from situated.core.limits import MOST_STUDY_BYTES
from situated.core.text import truncate


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    """A loader that builds plain values, and of Python's objects only the tuples and slices that exporters leave in."""


def _construct_tuple(loader: _Loader, node: Any) -> Any:
    return loader.construct_sequence(node, deep=True)


def _construct_slice(loader: _Loader, node: Any) -> slice:
    return slice(*loader.construct_sequence(node))


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _construct_tuple)
_Loader.add_constructor("tag:yaml.org,2002:python/object/apply:builtins.slice", _construct_slice)


def load_yaml(path: Path) -> Any:
    """Load a YAML file's value, which need not be a table."""
    if path.stat().st_size > MOST_STUDY_BYTES:
        raise InputError(f"it is larger than {MOST_STUDY_BYTES >> 20} MB, the limit. Name the export's YAML.")
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except (yaml.YAMLError, RecursionError, TypeError) as error:
        raise InputError(
            f"it is not plain YAML: {truncate(str(error), 200)}. Name the file as it was exported."
        ) from None

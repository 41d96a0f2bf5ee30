"""Hold a controller fixed, change the stack around it, and score only what was recorded.

The names in `__init__.pyi` are public. Nothing else is. Each is imported on first use, so that `--help` is quick.
"""

from importlib import import_module

import lazy_loader

_load_public_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("situated")
    return _load_public_name(name)

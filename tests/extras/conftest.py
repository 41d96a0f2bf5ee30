from pathlib import Path

import pytest

EXTRAS = Path(__file__).parent


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """Mark every test in this folder as slow, so that `-m slow` selects all that `make test` leaves out."""
    for item in items:
        if item.path.is_relative_to(EXTRAS):
            item.add_marker("slow")

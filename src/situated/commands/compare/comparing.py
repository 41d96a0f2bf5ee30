"""`compare`, for a result or a folder."""

from pathlib import Path
from typing import Any

from situated.commands.compare.answer import Comparison
from situated.commands.result import Result, as_result


def compare(
    evidence: Result | str | Path, first: str | None = None, second: str | None = None, **options: Any
) -> Comparison:
    """See `Result.compare`, which takes the same options."""
    return as_result(evidence).compare(first, second, **options)

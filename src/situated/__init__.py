"""Hold a controller fixed, change the stack around it, and score only what was recorded.

The names in `__all__` are public. Nothing else is.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from situated.answers import Blame, Calibration, Check, Comparison, Margin, Prediction, Transfer, Verification
    from situated.api import check, compare, export, init, load, replay, report, run, show
    from situated.core.batchcode import Batch
    from situated.core.errors import InputError
    from situated.demonstration import demo
    from situated.questions import blame, calibrate, margin, predict, transfer
    from situated.records import score, verify
    from situated.results import Replay, Result
    from situated.study.model import Study
    from situated.wrapping import wrap

__all__ = [
    "Batch",
    "Blame",
    "Calibration",
    "Check",
    "Comparison",
    "InputError",
    "Margin",
    "Prediction",
    "Replay",
    "Result",
    "Study",
    "Transfer",
    "Verification",
    "blame",
    "calibrate",
    "check",
    "compare",
    "demo",
    "export",
    "init",
    "load",
    "margin",
    "predict",
    "replay",
    "report",
    "run",
    "score",
    "show",
    "transfer",
    "verify",
    "wrap",
]

_HOMES = {
    "Batch": "core.batchcode",
    "Blame": "answers",
    "Calibration": "answers",
    "Check": "answers",
    "Comparison": "answers",
    "Margin": "answers",
    "InputError": "core.errors",
    "Replay": "results",
    "Result": "results",
    "Study": "study.model",
    "Verification": "answers",
    "score": "records",
    "verify": "records",
    "Prediction": "answers",
    "Transfer": "answers",
    "predict": "questions",
    "transfer": "questions",
    "blame": "questions",
    "calibrate": "questions",
    "margin": "questions",
    "demo": "demonstration",
    "wrap": "wrapping",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import a name on first use, so that `situated --help` does not wait for NumPy and Polars."""
        if name == "__version__":
            return import_module("importlib.metadata").version("situated")
        if name == "testing":
            return import_module("situated.testing")
        if name not in __all__:
            raise AttributeError(f"module 'situated' has no attribute {name!r}")
        return getattr(import_module(f"situated.{_HOMES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return __all__

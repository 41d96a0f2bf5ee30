"""Hold a controller fixed, change the stack around it, and score only what was recorded.

The names in `__all__` are public. Nothing else is.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from situated.commands.answers import (
        Blame,
        Calibration,
        Check,
        Comparison,
        Margin,
        Prediction,
        Transfer,
        Verification,
    )
    from situated.commands.arguments import check, compare, export, init, load, replay, report, run, show
    from situated.commands.demo import demo
    from situated.commands.questions import blame, calibrate, margin, predict, transfer
    from situated.commands.result import Replay, Result
    from situated.commands.score.scoring import score, verify
    from situated.commands.wrap import wrap
    from situated.core.errors import InputError
    from situated.study.model import Study
    from situated.usercode.batched import Batch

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
    "Batch": "usercode.batched",
    "Blame": "commands.answers",
    "Calibration": "commands.answers",
    "Check": "commands.answers",
    "Comparison": "commands.answers",
    "Margin": "commands.answers",
    "InputError": "core.errors",
    "Replay": "commands.result",
    "Result": "commands.result",
    "Study": "study.model",
    "Verification": "commands.answers",
    "score": "commands.score.scoring",
    "verify": "commands.score.scoring",
    "Prediction": "commands.answers",
    "Transfer": "commands.answers",
    "predict": "commands.questions",
    "transfer": "commands.questions",
    "blame": "commands.questions",
    "calibrate": "commands.questions",
    "margin": "commands.questions",
    "demo": "commands.demo",
    "wrap": "commands.wrap",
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
        return getattr(import_module(f"situated.{_HOMES.get(name, 'commands.arguments')}"), name)

    def __dir__() -> list[str]:
        return __all__

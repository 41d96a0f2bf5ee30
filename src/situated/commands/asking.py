"""What the commands that run an experiment of their own have in common."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, TypeVar

from situated.analysis.requirements import Share
from situated.core.component import Component
from situated.core.fields import numeric
from situated.core.notices import warn
from situated.core.paths import resolve_user_path
from situated.core.writing import scratch_folder
from situated.evidence.clearing import check_room
from situated.evidence.folders import hold_folder
from situated.reporting.answer import StoredAnswer
from situated.runs.rounds import Rounds
from situated.runs.running import RunOptions

A = TypeVar("A", bound=StoredAnswer)


class Asked(Component):
    at_least: Share
    assisted: bool
    confidence: Annotated[float, numeric(least=0.5, most=0.999999999)] = 0.95
    orders: Annotated[int, numeric(whole=True, least=4, most=4096)] = 128

    def requirement(self) -> dict[str, Any]:
        return {"success_at_least": self.at_least, "assisted": self.assisted, "confidence": self.confidence}


def ask(
    kind: type[A], find: Callable[[Rounds], dict[str, Any]], folder: str | Path | None,
    running: AbstractContextManager[RunOptions],
) -> A:  # fmt: skip
    """Without a folder, the evidence is thrown away and the answer names no file."""
    with scratch_folder() as scratch:
        place = Path(scratch) if folder is None else resolve_user_path(folder)
        with hold_folder(place), running as options:
            check_room(place, kind.question.command)
            rounds = Rounds(place, options, kind.question)
            answer = kind(find(rounds)).of(rounds.evidence, rounds.side_evidence())
    warn(answer["warnings"])
    if folder is None:
        return answer.with_keys(dict.fromkeys(answer.keys() & {"folder", "file"}))
    return answer

"""What the commands that run an experiment of their own have in common.

An experiment, such as a scan, chooses its own arms and runs them into one folder in rounds.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, TypeVar

from situated.analysis.requirements import Share
from situated.core.component import Component, Table
from situated.core.fields import numeric
from situated.core.notices import warn
from situated.core.paths import resolve_user_path
from situated.core.records import Json
from situated.core.writing import scratch_folder
from situated.evidence.clearing import check_room
from situated.evidence.folders import hold_folder
from situated.reporting.answer import StoredAnswer
from situated.runs.rounds import Rounds
from situated.runs.running import RunOptions

A = TypeVar("A", bound=StoredAnswer)

_KEYS_OF_PATHS = ("folder", "file", "service_file")
"""The keys under which an answer's JSON may name what it wrote."""


class Asked(Component):
    """The arguments that say what an experiment is to require, once validated."""

    at_least: Share
    """The success rate that is required."""
    assisted: bool
    """Whether assisted successes count too."""
    confidence: Annotated[float, numeric(least=0.5, most=0.999999999)] = 0.95
    orders: Annotated[int, numeric(whole=True, least=4, most=4096)] = 128
    """For `blame`, how many orders of the changes to sample when there are too many to try them all."""

    def requirement(self) -> Table:
        """Give the keys of a study's `[[require]]` table that ask for this."""
        return {"success_at_least": self.at_least, "assisted": self.assisted, "confidence": self.confidence}


def ask(
    kind: type[A],
    find: Callable[[Rounds], Json],
    folder: str | Path | None,
    running: AbstractContextManager[RunOptions],
) -> A:
    """Run an experiment into a folder, send its warnings and give its answer.

    Args:
        kind: The class of the answer.
        find: The experiment. It runs its rounds, and returns what `Rounds.keep` gives.
        folder: Where to keep the evidence. Without one, the evidence is thrown away and the answer names no file.
        running: What `run_options` gives. It is entered once the folder is held.
    """
    with scratch_folder() as scratch:
        place = Path(scratch) if folder is None else resolve_user_path(folder)
        with hold_folder(place), running as options:
            check_room(place, kind.question.command)
            rounds = Rounds(place, options, kind.question)
            keys = find(rounds)
            answer = kind(keys).attach_evidence(rounds.evidence, rounds.side_evidence())
    warn(answer.warnings)
    if folder is None:
        return answer.with_keys({key: None for key in _KEYS_OF_PATHS if key in answer})
    return answer

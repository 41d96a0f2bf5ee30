"""`replay`: one episode with its steps."""

from pathlib import Path

from situated.commands.arguments import declared_study
from situated.commands.replay.answer import Replay
from situated.commands.result import Result, as_result
from situated.core.paths import resolve_user_path
from situated.runs.declaring import declaration_in
from situated.runs.rerun import Selection, steps_of
from situated.runs.video import film
from situated.study.model import Study


def replay(
    evidence: Result | str | Path,
    arm: str | None = None,
    seed: int | None = None,
    *,
    task: int | str | None = None,
    controller: str | None = None,
    study: Study | str | Path | None = None,
    video: str | Path | None = None,
) -> Replay:
    """One episode with its steps. If they are not stored it is run again, which imports the study's code.

    Give `study` if it has moved, or if it was built from Python objects. `video` is an .mp4 or .gif to draw it into.
    """
    result = as_result(evidence)
    declaration = result._study if study is None else declaration_in(result._evidence, declared_study(study))
    selection = Selection(*result._evidence.resolve_episode(controller, arm, task, seed))
    episode, steps, was_rerun = steps_of(result._evidence, selection, declaration, may_import=True)
    if video is not None:
        film(result._evidence, episode, declaration, resolve_user_path(video))
    return Replay(result._evidence, episode, steps, was_rerun)

"""The signature of `replay`. Its methods are in `runs/rerun.py` and `runs/video.py`."""

from pathlib import Path

from situated.analysis.replays import StepSource
from situated.commands.arguments import resolve_study
from situated.commands.replay.answer import Replay
from situated.commands.result import Result, as_result
from situated.core.paths import resolve_user_path
from situated.reporting.answer import StoredAnswer
from situated.runs.declaring import declare_stored_study
from situated.runs.rerun import Selection, read_episodes_with_steps
from situated.runs.video import film
from situated.study.model import Study


def replay(
    evidence: Result | StoredAnswer | str | Path,
    arm: str | None = None,
    seed: int | None = None,
    *,
    task: int | str | None = None,
    controller: str | None = None,
    study: Study | str | Path | None = None,
    video: str | Path | None = None,
) -> Replay:
    """Give one episode with its steps.

    For a video, or if its steps are not stored, the episode is run again, which imports the study's code. Give `study`
    if the study has moved, or was built from Python objects.

    Args:
        evidence: A `Result`, an evidence folder or an answer that has one.
        arm: The episode's arm. By default it is the reference.
        seed: The episode's seed. By default it is the first.
        task: The number or name of the episode's task. By default it is the first.
        controller: Which controller to use, if the study has several.
        study: A `Study`, a study's file or a bundled study's name.
        video: An .mp4 or .gif file to draw the episode into, in real time. It needs the `video` extra.

    Returns:
        A `Replay`. Steps that were run again are given only if the episode came out as it was recorded.

    Raises:
        InputError: If there is no such episode, or it cannot be run again as it was recorded.

    Example:
        >>> import situated
        >>> result = situated.run("tracker", set={"record": "episodes"})
        >>> replay = situated.replay(result, "three-steps-late", seed=7)
        >>> replay.source, replay.steps.height == replay.episode["steps"]
        ('rerun', True)
    """
    result = as_result(evidence)
    stored = result._evidence
    declaration = result._study
    if study is not None:
        declaration = declare_stored_study(stored, resolve_study(study))
    selection = Selection(*stored.resolve_episode(controller, arm, task, seed))
    episode, steps, was_rerun = read_episodes_with_steps(stored, selection, declaration, may_import=True)
    if video is not None:
        film(stored, episode, declaration, resolve_user_path(video))
    source: StepSource = "rerun" if was_rerun else "stored"
    return Replay(stored, episode, steps, source)

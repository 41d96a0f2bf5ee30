"""A video of one episode, which is run again in a world that draws itself."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.core.errors import InputError, needs_extra
from situated.engine.loop.batch import Hooks
from situated.evidence.outputs import drafting_output
from situated.evidence.own_files import VIDEO_COMMENT, VIDEO_FILE
from situated.evidence.reader import Evidence
from situated.runs.declaring import declare_stored_study
from situated.runs.rerun import replay_episodes
from situated.study.declaration import Declaration
from situated.usercode.faults import describe_error, user_faults
from situated.worlds.abilities import Renderable

_ENDINGS = (".mp4", ".gif")
_DEFAULT_PERIOD = 1 / 30
"""The seconds for which a step is shown, if the world has no period."""
_SHORTEST_FRAME = 0.02
"""The fewest seconds for which a frame is shown. Viewers slow down a GIF that goes faster."""
_ROUNDING = 1e-9
"""The slack by which a ratio of periods still counts as whole."""

WriterOptions = dict[str, Any]
"""The keywords of `imageio.get_writer`."""


def film(evidence: Evidence, episode: pl.DataFrame, study: Declaration | None, path: Path) -> None:
    """Run an episode again, and draw it into a video that plays in real time.

    The video is kept only if the episode came out as recorded.

    Args:
        evidence: The evidence.
        episode: The episode's row.
        study: The study that was run. Without it, the one in the evidence is used.
        path: The .mp4 or .gif file to write.
    """
    ending = path.suffix.lower()
    if ending not in _ENDINGS:
        raise InputError(f"{path.name} must end in .mp4 or .gif.")
    if evidence.log:
        raise InputError("a log holds no pictures, and cannot be run again. Leave --video out to see the steps.")
    with needs_extra("video", "imageio", "imageio_ffmpeg"):
        import imageio.v2 as imageio
        import imageio_ffmpeg
    steps = episode["steps"].item()
    if not steps:
        raise InputError("that episode ended before its first step, so there is nothing to draw.")

    period = evidence.world.dt if evidence.world.dt else _DEFAULT_PERIOD
    steps_per_frame = math.ceil(_SHORTEST_FRAME / period - _ROUNDING)
    options = _choose_writer_options(ending, period, steps_per_frame)
    with drafting_output(path, VIDEO_FILE) as draft:
        with imageio.get_writer(draft, mode="I", **options) as video:
            camera = _Camera(video, path, steps, steps_per_frame)
            if study is None:
                study = declare_stored_study(evidence)
            replay_episodes(evidence, episode, study, Hooks(camera=camera.see_state))
        if ending == ".mp4":  # imageio does not ask how ffmpeg ended.
            try:
                frames_written, _ = imageio_ffmpeg.count_frames_and_secs(draft)
            except RuntimeError:
                raise _cut_short_error(path) from None
            if frames_written != camera.frames:
                raise _cut_short_error(path)


def _choose_writer_options(ending: str, period: float, steps_per_frame: int) -> WriterOptions:
    """Give the options for a video in real time, with a comment by which it is known as ours. `period` is in s."""
    if ending == ".gif":
        return {"duration": 1000 * period * steps_per_frame, "loop": 0, "comment": VIDEO_COMMENT}
    return {
        "fps": 1 / (period * steps_per_frame),
        "macro_block_size": 2,
        "ffmpeg_log_level": "quiet",
        "output_params": ["-metadata", f"comment={VIDEO_COMMENT}"],
    }


class _Camera:
    """Adds a frame to a video at every `steps_per_frame`-th state of an episode, and at its last.

    Args:
        video: An open writer of imageio's.
        path: Where the video is to be kept, for errors.
        steps: How many steps the episode took.
        steps_per_frame: How many steps lie between frames.
    """

    def __init__(self, video: Any, path: Path, steps: int, steps_per_frame: int) -> None:
        self._video = video
        self._path = path
        self._last_state = steps
        self._steps_per_frame = steps_per_frame
        self._state = 0
        self.frames = 0

    def see_state(self, world: Renderable) -> None:
        """Take in the episode's next state."""
        is_due = self._state % self._steps_per_frame == 0 or self._state == self._last_state
        if is_due and self._state <= self._last_state:
            picture = _render(world)
            try:
                self._video.append_data(picture)
            except OSError:
                raise _cut_short_error(self._path) from None
            self.frames += 1
        self._state += 1


def _render(world: Renderable) -> NDArray[np.uint8]:
    """Have the world draw itself, as an array of shape (height, width, colours)."""
    try:
        picture = np.asarray(world.render())
    except user_faults() as error:
        raise InputError(
            f"the environment could not draw itself: {describe_error(error)}. Without a screen, MuJoCo needs "
            "MUJOCO_GL=osmesa or MUJOCO_GL=egl, and that library installed."
        ) from error
    if picture.ndim != 3 or picture.dtype != np.uint8:
        raise InputError("the environment's render() must give a uint8 array of (height, width, colours).")
    return picture


def _cut_short_error(path: Path) -> InputError:
    return InputError(f"cannot write {path}: ffmpeg stopped before the end. Make room, or write to another disk.")

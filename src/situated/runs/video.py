"""`replay --video`: one episode, run again in an environment that draws itself."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.core.errors import InputError, needs_extra
from situated.engine.loop.batch import Hooks
from situated.evidence.outputs import drafting_output
from situated.evidence.own_files import VIDEO_COMMENT, VIDEO_FILE
from situated.evidence.reader import Evidence
from situated.runs.declaring import declaration_in
from situated.runs.rerun import replayed
from situated.study.declaration import Declaration
from situated.usercode.faults import describe_error, user_faults
from situated.worlds.abilities import Renderable

_ENDINGS = (".mp4", ".gif")
_DEFAULT_PERIOD = 1 / 30
_SHORTEST_FRAME = 0.02  # viewers slow down a GIF that goes faster


def film(evidence: Evidence, episode: pl.DataFrame, study: Declaration | None, path: Path) -> None:
    """The video plays in real time, and is kept only if the episode came out as recorded."""
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(f"{path.name} must end in .mp4 or .gif.")
    if evidence.log:
        raise InputError("a log holds no pictures, and cannot be run again. Leave --video out to see the steps.")
    with needs_extra("video", "imageio", "imageio_ffmpeg"):
        import imageio.v2 as imageio
        import imageio_ffmpeg

    period = evidence.world.dt or _DEFAULT_PERIOD
    every = int(np.ceil(_SHORTEST_FRAME / period - 1e-9))
    last, states, frames = episode["steps"].item(), 0, 0
    is_gif = path.suffix.lower() == ".gif"
    options: dict[str, Any] = (
        {"duration": 1000 * period * every, "loop": 0, "comment": VIDEO_COMMENT}
        if is_gif
        else {
            "fps": 1 / (period * every),
            "macro_block_size": 2,
            "ffmpeg_log_level": "quiet",
            "output_params": ["-metadata", f"comment={VIDEO_COMMENT}"],
        }
    )

    def camera(world: Renderable) -> None:
        nonlocal states, frames
        if states <= last and (states % every == 0 or states == last):
            picture = _picture(world)
            try:
                video.append_data(picture)
            except OSError:
                raise _cut_short(path) from None
            frames += 1
        states += 1

    if not last:
        raise InputError("that episode ended before its first step, so there is nothing to draw.")
    with drafting_output(path, VIDEO_FILE) as draft:
        with imageio.get_writer(draft, mode="I", **options) as video:
            replayed(evidence, episode, study or declaration_in(evidence), Hooks(camera=camera))
        try:  # imageio does not ask how ffmpeg ended
            is_whole = is_gif or imageio_ffmpeg.count_frames_and_secs(draft)[0] == frames
        except RuntimeError:
            is_whole = False
        if not is_whole:
            raise _cut_short(path)


def _cut_short(path: Path) -> InputError:
    return InputError(f"cannot write {path}: ffmpeg stopped before the end. Make room, or write to another disk.")


def _picture(world: Renderable) -> Any:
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

"""The command line of this process, which an unfinished answer's report gives back."""

import shlex
from pathlib import Path

from situated.core.privacy import Privacy
from situated.core.private_paths import home_folder

words: list[str] = []
"""Empty unless the process is the `situated` command."""


def to_repeat(privacy: Privacy) -> str | None:
    """The command without `--overwrite`, and with nothing private. Paths below the working directory are relative."""
    here = f"{Path.cwd()}/"
    typed = (word for word in words if word != "--overwrite")
    relative = (word if Path.cwd() in home_folder().parents else word.removeprefix(here) for word in typed)
    return shlex.join(map(privacy.public_text, relative)) or None

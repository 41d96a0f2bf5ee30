"""The command line of this process, which an unfinished answer's report gives back."""

import shlex
from pathlib import Path

from situated.core.paths import shown
from situated.core.privacy import Privacy

words: list[str] = []
"""Empty unless the process is the `situated` command."""


def to_repeat(privacy: Privacy) -> str | None:
    """The command without `--overwrite`, and with nothing private. Paths below the working directory are relative."""
    typed = (shown(Path(word)) if word.startswith("/") else word for word in words if word != "--overwrite")
    return shlex.join(map(privacy.public_text, typed)) or None

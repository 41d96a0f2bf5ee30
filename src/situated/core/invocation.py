"""The command line of this process, which an unfinished answer's report gives back."""

import shlex
from pathlib import Path

from situated.core.paths import format_path
from situated.core.privacy import Privacy

command_line: list[str] = []
"""The command line, word by word. It is empty unless the process is the `situated` command."""


def format_resume_command(privacy: Privacy) -> str | None:
    """Give the command that resumes this one, or None if there was no command line.

    It has no `--overwrite` and nothing private. Paths below the working directory are relative.
    """
    public_words = []
    for word in command_line:
        if word == "--overwrite":
            continue
        if word.startswith("/"):
            word = format_path(Path(word))
        public_words.append(privacy.hide_in_text(word))
    if not public_words:
        return None
    return shlex.join(public_words)

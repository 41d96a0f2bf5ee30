"""The command line of this process, which an unfinished answer's report gives back."""

import shlex

words: list[str] = []
"""Empty unless the process is the `situated` command."""


def to_repeat() -> str | None:
    return shlex.join(word for word in words if word != "--overwrite") or None

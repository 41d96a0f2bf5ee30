"""The stacks that a scan writes for studies and training to use: service.toml and budget.toml."""

import tomlkit

from situated.core.component import StackChanges
from situated.core.privacy import Privacy
from situated.evidence.format import encode, holds_objects
from situated.study.changes import Parts, apply_changes
from situated.worlds.base import World

_WRAP_KEYWORDS = ("dt", "not_sensors")
"""The keys of a world that `wrap` must be given too, for the stack to mean the same there."""


def format_stack_file(
    multiple: float, changes: StackChanges, reference: Parts, world: World, privacy: Privacy
) -> str | None:
    """Give the text of a file with the whole stack: the `reference`'s own stages, and the faults that are drawn.

    `multiple` is that of the service ranges. The text is None if the stack has a Python object, which has no name.
    """
    parts = privacy.hide(apply_changes(reference, list(changes.items())))
    if holds_objects(encode(parts)):
        return None

    ranges = "its service range"
    if multiple != 1:
        ranges = f"{multiple:g} times its service range, in whole steps if it has any"
    keywords = "".join(f", {key}={value!r}" for key, value in world.to_table().items() if key in _WRAP_KEYWORDS)
    document = tomlkit.document()
    for comment in (
        f"Every fault together, each drawn for each episode from {ranges}.",
        'In a study of the same [world], use it as stack = "PATH" or arms.NAME = "PATH".',
        f'To train against it, use situated.wrap(env, "PATH"{keywords}).',
    ):
        document.add(tomlkit.comment(comment))

    stack = tomlkit.table(is_super_table=False)  # Or tomlkit 0.13 leaves out the header above a single part.
    for part, keys in parts.items():
        parameters = tomlkit.inline_table()
        parameters.update(keys)
        if "." in part:
            stack.append(tomlkit.key(part.split(".")), parameters)
        else:  # tomlkit 0.13 cannot add a dotted key of one part.
            stack.append(part, parameters)
    document.append("stack", stack)
    stack.trivia.indent = ""  # Appending a table puts a blank line above it.
    return tomlkit.dumps(document)

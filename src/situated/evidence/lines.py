"""The keys of the ledger's lines. They stay plain dicts, since a line is sealed exactly as it was written.

A part is what one line commits, such as a chunk or an answer. A seal is a chained checksum: that of a ledger's line
covers the line and all before it.
"""

from typing import Any, Required, TypedDict

MANIFEST_PART = "manifest"
"""The part of the first line, and of each line that replaces the manifest."""


class Holds(TypedDict):
    """Which episodes a chunk holds, on some arms of one block."""

    block: int
    controller: str
    arms: list[int]
    """The indices of the chunk's arms among those of the block."""
    episodes: list[int]
    """The first episode, and one past the last. A block's episodes are numbered by task and then seed.

    Where each arm has seeds of its own, the numbers run on from one of the chunk's arms to the next.
    """


class LedgerLine(TypedDict, total=False):
    """One line of the ledger, which commits one part. Most keys belong to only one kind of part."""

    part: Required[str]
    """The part's name. A later line of the same name replaces this one."""
    files: Required[dict[str, str]]
    """The checksum of each of its files, by the path within the folder."""
    episodes: int
    """How many episodes it adds."""
    seal: str

    # The manifest's line.
    public: bool
    """Whether private values were kept out of the evidence as it was written."""
    replaces: list[str]
    """The commands whose answers the folder held before."""

    # A chunk's line.
    holds: Holds

    # The closing line.
    warnings: list[str]
    habits: dict[str, dict[str, Any]]
    """The fields of each controller's `Repeatability`."""
    acted: list[list[str]]
    """Each controller and arm whose records equal the reference's, but which differs in a signal that is not stored."""
    idle: dict[str, dict[str, str]]
    """By controller and arm, why a fault never acted."""

    # A question's line, and an answer's.
    command: str
    typed: str | None
    """The command line, if there was one."""
    answer: dict[str, Any]
    beside: dict[str, str]
    """The seal of each side folder and file on which the answer rests."""

    # The line of `transfer`'s probes, which says what they were made for.
    controller: str
    stacks: int
    seeds: int

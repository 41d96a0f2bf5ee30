"""The margins that `scan` or `margin` found, and the study in which they were found."""

from typing import NamedTuple

from situated.analysis.stacks import StageTable
from situated.core.component import Table
from situated.identification.against.edges import WayEdges
from situated.study.changes import Parts


def kind_of(part: str, keys: StageTable) -> str:
    """Give the kind of a stack's part: the one that its keys state, or else its name."""
    return str(keys.get("kind", part.rpartition(".")[2]))


class MarginSide(NamedTuple):
    """One side of the margin in one path."""

    path: str
    other_keys: StageTable
    """The other keys that the path's stage had while the path was varied."""
    way: WayEdges

    @property
    def kind(self) -> str:
        """The kind of the path's stage."""
        return kind_of(self.path.rpartition(".")[0], self.other_keys)


class MarginStudy(NamedTuple):
    """The study in which margins were found, as its evidence declares it."""

    world: Table
    stack: Parts
    """The stack of its reference arm."""
    dt: float | None
    """The world's step, in seconds."""

    @property
    def step_ms(self) -> float:
        """The world's step in milliseconds, or 0 if it has no period."""
        if self.dt is None:
            return 0.0
        return 1000 * self.dt

    def find_scale(self, side: MarginSide) -> float | list[float] | None:
        """Give the `scale` of a margin's stage, by which its values were multiplied on each channel, if it has one."""
        part = side.path.rpartition(".")[0]
        keys = {**self.stack.get(part, {}), **side.other_keys}
        if kind_of(part, keys) not in ("noise", "bias"):
            return None
        return keys.get("scale")


class Margins(NamedTuple):
    """All that a log can be set against."""

    sides: list[MarginSide]
    study: MarginStudy
    is_path_chosen: bool
    """Whether the user named the path, as for `margin`. A scan picks its own."""

"""The parts of an arm whose values are drawn, and the variant of such a part that each lane gets.

A variant is an ordinary bound part, with one episode's values. So an episode goes just as it would on an arm that had
those values written out. Where drawn numbers go into a stage's parameters unchanged, as most do, its lanes share one
variant and the numbers are written over it, which is far quicker.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from situated.core.arrays import Floats, Ints, State, assign_to_lanes
from situated.core.draws import Draw

T = TypeVar("T")


class Copy(NamedTuple):
    """The entries of one of a stage's parameters that are a drawn number itself."""

    draw: Draw
    parameter: str
    entries: Ints
    """Their indices in the flattened parameter."""


class _Overwrite(NamedTuple):
    """The numbers that some lanes have drawn for a `Copy`."""

    copy: Copy
    lanes: list[int]
    values: Floats


@dataclass(frozen=True, eq=False)
class Drawing(Generic[T]):
    """How each episode gets its own variant of a bound stage or monitor."""

    draws: tuple[Draw, ...]
    bind: Callable[[Mapping[str, Any]], T]
    """Makes the variant that has some values, which are by path."""
    trials: tuple[T, ...]
    """The variants that were checked: a few ordinary ones, and then the extreme ones."""
    runs_alone: bool
    """Whether its variants differ in more than arrays, as the user's code does in its arguments, and share no batch."""
    copies: tuple[Copy, ...] = ()
    """If there are any, they are all that sets any variant apart from the first of the `trials`."""

    @property
    def varies(self) -> bool:
        """Whether two episodes can get different variants."""
        return any(draw.varies for draw in self.draws)


class Drawable(Protocol):
    @property
    def drawing(self) -> Drawing[Self] | None: ...


D = TypeVar("D", bound=Drawable)


@dataclass(frozen=True)
class Variants(Generic[T]):
    """One part of a batch's stacks, as each lane has it."""

    parts: Sequence[T]
    part_of_lane: Ints
    """Each lane's index into `parts`."""
    overwrites: Sequence[_Overwrite] = ()

    def values(self, value_of: Callable[[T], Any]) -> Any:
        """Turn one value, or one tuple or vector of them, for each variant into an array with the lane last."""
        return np.array([value_of(part) for part in self.parts]).T.take(self.part_of_lane, axis=-1)

    def parameters(self, by_part: Sequence[State]) -> State:
        """Give each lane its own parameters, from those of each of the `parts`."""
        state = assign_to_lanes(by_part, self.part_of_lane)
        for copy, lanes, values in self.overwrites:
            by_entry = state[copy.parameter].reshape(-1, len(self.part_of_lane))  # This is a view.
            by_entry[copy.entries[:, None], lanes] = values
        return state


def draw_variants(by_arm: Sequence[D], arm_of_lane: Ints, seeds: Ints, tasks: Ints) -> Variants[D]:
    """Give each lane its variant of one part.

    Args:
        by_arm: The part as each arm has it.
        arm_of_lane: Each lane's index into `by_arm`.
        seeds: The seed that keys each lane's draws.
        tasks: Each lane's task.
    """
    if not any(part.drawing for part in by_arm):
        return Variants(by_arm, arm_of_lane)

    # Paired arms that share a part share its variants too.
    lanes_by_part: dict[D, list[int]] = {}
    for lane, arm in enumerate(arm_of_lane.tolist()):
        lanes_by_part.setdefault(by_arm[arm], []).append(lane)

    variants: list[D] = []
    variant_of_lane = np.empty_like(arm_of_lane)
    overwrites = []
    for part, lanes in lanes_by_part.items():
        if part.drawing is None:
            drawn = Variants([part], np.zeros(len(lanes), np.int64))
        elif part.drawing.copies:
            drawn = Variants(part.drawing.trials[:1], np.zeros(len(lanes), np.int64))
            for copy in part.drawing.copies:
                overwrites.append(_Overwrite(copy, lanes, np.array(copy.draw.values(seeds[lanes], tasks[lanes]))))
        else:
            drawn = _bind_each_draw(part.drawing, seeds[lanes], tasks[lanes])
        variant_of_lane[lanes] = len(variants) + drawn.part_of_lane
        variants += drawn.parts
    return Variants(variants, variant_of_lane, overwrites)


def _bind_each_draw(drawing: Drawing[T], seeds: Ints, tasks: Ints) -> Variants[T]:
    """Draw each episode's values, and bind each distinct set of them once."""
    paths = [draw.path for draw in drawing.draws]
    variants: list[T] = []
    places: dict[str, int] = {}
    place_of_episode = []
    for values in zip(*(draw.values(seeds, tasks) for draw in drawing.draws), strict=True):
        key = repr(values)  # A choice may be among lists, which have no hash.
        if key not in places:
            places[key] = len(variants)
            variants.append(drawing.bind(dict(zip(paths, values, strict=True))))
        place_of_episode.append(places[key])
    return Variants(variants, np.array(place_of_episode))

"""What the faults of a camera share: they see whole pictures, whatever the layout in which the world keeps them."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.pictures import as_pictures, may_be_a_picture
from situated.core.structure import Leaf
from situated.stages.base import SignalStage, Site


class ImageStage(SignalStage):
    """It acts on each image among its channels, and passes the others on. What it gives stays in the image's range."""

    ZERO_IS_BLACK: ClassVar[bool] = False

    @abstractmethod
    def values(self) -> dict[str, Any]:
        """Its parameters. `change` finds each in the state, with the lane as its last axis."""

    @abstractmethod
    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        """The faulty image. Both have the shape (height, width, colours, lanes)."""

    def parameters(self, site: Site) -> State:
        if not list(_images(site)):
            raise InputError("there is no whole image among its channels. Name one, or remove the stage.")
        return {name: np.array(value) for name, value in self.values().items()}

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        if self.ZERO_IS_BLACK and any(-np.inf < np.min(leaf.low) < 0 for _, leaf in _images(site)):
            yield (
                f"{site.path} takes 0 for black, but this image's range goes below 0, so it fades to grey instead. "
                "Let the environment give the camera's own values, and rescale them in the controller."
            )

    def stays_in_range(self) -> bool:
        return True

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        out = x.copy()
        for rows, leaf in _images(site):
            view = as_pictures(out[rows], leaf.shape)
            image = view.reshape(*view.shape[:2], -1, x.shape[1])
            # A world may itself go beyond the range that it declares.
            low, high = (
                np.minimum(np.min(leaf.low), x[rows].min(axis=0)),
                np.maximum(np.max(leaf.high), x[rows].max(axis=0)),
            )
            view[...] = self.change(state, image, site, lanes).clip(low, high).reshape(view.shape)
        return out


def _images(site: Site) -> Iterator[tuple[slice, Leaf]]:
    """Where each lies among the stage's channels. If none is plainly an image, any array with two axes is one."""
    whole = []
    for _, leaf, span in site.signal.parts:
        first = int(np.argmax(site.channels == span.start))
        if len(leaf.shape) > 1 and np.array_equal(site.channels[first : first + leaf.size], np.r_[span]):
            whole.append((slice(first, first + leaf.size), leaf))
    yield from [own for own in whole if may_be_a_picture(own[1])] or whole

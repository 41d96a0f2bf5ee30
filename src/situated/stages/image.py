"""What the faults of a camera share: they see whole pictures, whatever the layout in which the world keeps them."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site

_MOST_COLOURS = 4


class ImageStage(SignalStage):
    """It acts on each image among its channels, and passes the others on. Its parameters are one value a lane."""

    @abstractmethod
    def values(self) -> dict[str, float]:
        """Its parameters. `change` finds each in the state, with the shape (lanes,)."""

    @abstractmethod
    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        """The faulty image. Both have the shape (height, width, colours, lanes)."""

    def parameters(self, site: Site) -> State:
        if not list(_images(site)):
            raise InputError("there is no whole image among its channels. Name one, or remove the stage.")
        return {name: np.array(value) for name, value in self.values().items()}

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        out = x.copy()
        for rows, shape in _images(site):
            colour_axis = 0 if shape[0] <= _MOST_COLOURS < shape[2] else 2
            image = np.moveaxis(x[rows].reshape(*shape, -1), colour_axis, 2)
            out[rows] = np.moveaxis(self.change(state, image, site, lanes), 2, colour_axis).reshape(-1, x.shape[1])
        return out


def _images(site: Site) -> Iterator[tuple[slice, tuple[int, ...]]]:
    """Where each image lies among the stage's channels, and its shape with a colour axis."""
    for _, leaf, span in site.signal.parts:
        first = int(np.argmax(site.channels == span.start))
        rows = slice(first, first + leaf.size)
        if leaf.is_image and len(leaf.shape) < 4 and np.array_equal(site.channels[rows], np.r_[span]):
            yield rows, (*leaf.shape, 1)[:3]

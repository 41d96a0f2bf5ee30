"""What the faults of a camera share: they see whole pictures, whatever the layout in which the world keeps them."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import Number
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.pictures import as_pictures, may_be_a_picture
from situated.core.structure import Leaf
from situated.stages.base import SignalStage, Site, in_window

_CENTRED_RANGES = ((-1, 1), (-0.5, 0.5), (-128, 127))
"""Those to which a camera's values are commonly moved, so that black is their bottom."""


class ImageStage(SignalStage):
    """It acts on each image among its channels, and passes the others on. What it gives stays in the image's range."""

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
            view[...] = self._changed(state, image, leaf, site, lanes).clip(low, high).reshape(view.shape)
        return out

    def _changed(self, state: State, image: Floats, leaf: Leaf, site: Site, lanes: Lanes) -> Floats:
        return self.change(state, image, site, lanes)


class LightStage(ImageStage):
    """An image stage that must know which value is black. `change` is handed images in which that is 0."""

    black: Number | None = None
    """The value of a black pixel. Default: 0, or the bottom of a range that is centred on 0, such as -1 to 1."""

    def parameters(self, site: Site) -> State:
        for _, leaf in _images(site):
            low, high = np.min(leaf.low), np.max(leaf.high)
            if self.black is None and -np.inf < low < 0 and (low, high) not in _CENTRED_RANGES:
                raise InputError(
                    f"black is missing. This image runs from {low:g} to {high:g}, which does not show the value of a "
                    "black pixel. Give it, or let the controller rescale the camera's own values."
                )
        return super().parameters(site)

    def structure(self, parameters: State) -> Hashable:
        return self.black

    def _changed(self, state: State, image: Floats, leaf: Leaf, site: Site, lanes: Lanes) -> Floats:
        low = float(np.min(leaf.low))
        if self.black is None and low == -np.inf:
            for lane in np.flatnonzero((image < 0).any(axis=(0, 1, 2)) & in_window(state, lanes) & lanes.live):
                lanes.fail(int(lane), f"{site.path} met an image with values below 0. Give it the value of black")
        black = self.black
        if black is None:
            black = low if -np.inf < low < 0 else 0.0
        if not black:
            return self.change(state, image, site, lanes)
        return self.change(state, image - black, site, lanes) + black


def _images(site: Site) -> Iterator[tuple[slice, Leaf]]:
    """Where each lies among the stage's channels. If none is plainly an image, any array with two axes is one."""
    whole = []
    for _, leaf, span in site.signal.parts:
        first = int(np.argmax(site.channels == span.start))
        if len(leaf.shape) > 1 and np.array_equal(site.channels[first : first + leaf.size], np.r_[span]):
            whole.append((slice(first, first + leaf.size), leaf))
    yield from [own for own in whole if may_be_a_picture(own[1])] or whole

"""What the faults of a camera share: they see whole pictures, whatever the layout in which the world keeps them."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.fields import Number
from situated.core.lanes import Lanes
from situated.core.pictures import as_pictures, may_be_a_picture
from situated.core.structure import Leaf
from situated.stages.base import SignalStage, in_window
from situated.stages.site import Site

_CENTRED_RANGES = ((-1, 1), (-0.5, 0.5), (-128, 127))
"""The ranges to which a camera's values are commonly moved, so that black is their bottom."""


class ImageStage(SignalStage):
    """A stage that acts on each image among its channels, and passes the others on.

    What it gives stays in the image's range.
    """

    @abstractmethod
    def values(self) -> dict[str, Any]:
        """Give its parameters by name. `change` finds each in the state, with the lane as its last axis."""

    @abstractmethod
    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        """Give the faulty image. Both images have the shape (height, width, colours, lanes)."""

    def parameters(self, site: Site) -> State:
        if not _find_images(site):
            raise InputError("there is no whole image among its channels. Name one, or remove the stage.")
        return {name: np.array(value) for name, value in self.values().items()}

    def stays_in_range(self) -> bool:
        return True

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        output = x.copy()
        for rows, leaf in _find_images(site):
            # Writing into this view changes `output`. Stacked frames count as further colours.
            view = as_pictures(output[rows], leaf.shape)
            height, width = view.shape[:2]
            image = view.reshape(height, width, -1, x.shape[1])
            # A world may itself go beyond the range that it declares.
            low = np.minimum(np.min(leaf.low), x[rows].min(axis=0))
            high = np.maximum(np.max(leaf.high), x[rows].max(axis=0))
            changed = self._change_image(state, image, leaf, site, lanes)
            view[...] = changed.clip(low, high).reshape(view.shape)
        return output

    def _change_image(self, state: State, image: Floats, leaf: Leaf, site: Site, lanes: Lanes) -> Floats:
        """Call `change`. A subclass that needs the image's declared range, which `leaf` has, overrides this."""
        return self.change(state, image, site, lanes)


class LightStage(ImageStage):
    """An image stage that must know which value is black. `change` is handed images in which that is 0."""

    black: Number | None = None
    """The value of a black pixel. Default: 0, or the bottom of a range that is centred on 0, such as -1 to 1."""

    def parameters(self, site: Site) -> State:
        for _, leaf in _find_images(site):
            low = np.min(leaf.low)
            high = np.max(leaf.high)
            if self.black is None and -np.inf < low < 0 and (low, high) not in _CENTRED_RANGES:
                raise InputError(
                    f"black is missing. This image runs from {low:g} to {high:g}, which does not show the value of a "
                    "black pixel. Give it, or let the controller rescale the camera's own values."
                )
        return super().parameters(site)

    def structure(self, parameters: State) -> Hashable:
        return self.black

    def _change_image(self, state: State, image: Floats, leaf: Leaf, site: Site, lanes: Lanes) -> Floats:
        low = float(np.min(leaf.low))
        if self.black is not None:
            black = self.black
        elif low == -np.inf:
            # An unbounded image is taken to have black at 0, until its values show otherwise.
            black = 0.0
            has_negative_values = (image < 0).any(axis=(0, 1, 2))
            for lane in np.flatnonzero(has_negative_values & in_window(state, lanes) & lanes.live):
                lanes.fail(int(lane), f"{site.path} met an image with values below 0. Give it the value of black")
        else:
            black = min(0.0, low)

        if not black:
            return self.change(state, image, site, lanes)
        return self.change(state, image - black, site, lanes) + black


def _find_images(site: Site) -> list[tuple[slice, Leaf]]:
    """Find each whole image among a stage's channels, as its rows of the stage's input and its leaf of the signal.

    If no array is plainly an image, any with two or more axes is taken for one.
    """
    whole_arrays = []
    for _, leaf, span in site.signal.parts:
        first = int(np.argmax(site.channels == span.start))
        rows = slice(first, first + leaf.size)
        if len(leaf.shape) > 1 and np.array_equal(site.channels[rows], np.arange(span.start, span.stop)):
            whole_arrays.append((rows, leaf))
    if pictures := [(rows, leaf) for rows, leaf in whole_arrays if may_be_a_picture(leaf)]:
        return pictures
    return whole_arrays

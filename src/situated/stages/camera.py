"""The faults of a camera."""

from typing import Annotated, Any, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import FieldCheck, NonNegative, is_number, numeric, one_or_more
from situated.core.keyed import uniforms
from situated.core.lanes import Lanes
from situated.stages.base import Site
from situated.stages.image import ImageStage, LightStage

_MOST_PIXELS = 10_000


class Brightness(LightStage):
    """Multiplies each image, up to the top of its range."""

    kind: Literal["brightness"] = "brightness"
    factor: NonNegative

    def values(self) -> dict[str, Any]:
        return {"factor": float(self.factor)}

    def has_zero_strength(self, parameters: State) -> bool:
        return self.factor == 1

    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        return np.asarray(image * state["factor"])


class Blur(ImageStage):
    """A Gaussian blur. Beyond its edge, an image is taken to go on as it ends."""

    kind: Literal["blur"] = "blur"
    sigma: Annotated[float, numeric(least=0, most=100)]
    """In pixels."""

    def values(self) -> dict[str, Any]:
        return {"sigma": float(self.sigma)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not self.sigma

    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        from scipy.ndimage import gaussian_filter

        out = image.copy()
        for sigma in set(state["sigma"].tolist()) - {0}:
            own = state["sigma"] == sigma
            out[..., own] = gaussian_filter(image[..., own], sigma, mode="nearest", axes=(0, 1))
        return out


def _pixels(value: Any) -> int | tuple[int, int]:
    numbers = value if isinstance(value, list) and len(value) == 2 else [value]
    if not all(is_number(number) and abs(number) <= _MOST_PIXELS and number % 1 == 0 for number in numbers):
        raise ValueError("must be a whole number of pixels to the right, or [right, down]")
    return (int(numbers[0]), int(numbers[1])) if numbers[1:] else int(value)


class Shift(ImageStage):
    """Moves each image, as if the camera had been knocked. The edge is repeated into what that uncovers."""

    kind: Literal["shift"] = "shift"
    pixels: Annotated[int | tuple[int, int], FieldCheck(_pixels, "a whole number, or two", one_or_more("integer"))]
    """To the right, or [right, down]."""

    def values(self) -> dict[str, Any]:
        return {"pixels": self.pixels if isinstance(self.pixels, tuple) else (self.pixels, 0)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["pixels"].any()

    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        out, (height, width) = image.copy(), image.shape[:2]
        for right, down in set(map(tuple, state["pixels"].T.tolist())) - {(0, 0)}:
            own = (state["pixels"][0] == right) & (state["pixels"][1] == down)
            moved = image[..., own].take(np.arange(height) - down, axis=0, mode="clip")
            out[..., own] = moved.take(np.arange(width) - right, axis=1, mode="clip")
        return out


class Occlude(LightStage):
    """Blacks out a patch with the image's own proportions. Its place is drawn for each episode."""

    kind: Literal["occlude"] = "occlude"
    share: Annotated[float, numeric(least=0, most=1)]
    """Of the image's area."""

    def values(self) -> dict[str, Any]:
        return {"share": float(self.share)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not self.share

    def is_random(self, parameters: State) -> bool:
        return self.share < 1

    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        (keys, key_of_lane), (height, width), covered = lanes.keys(site.path), image.shape[:2], []
        rows = np.ceil(height * np.sqrt(state["share"]) - 0.5).clip(1)
        for axis, size in enumerate((rows, np.rint(state["share"] * height * width / rows).clip(0, width))):
            first = np.floor(uniforms(keys, 0, axis)[key_of_lane] * (image.shape[axis] - size + 1))
            places = np.arange(image.shape[axis])[:, None]
            covered.append((first <= places) & (places < first + size))
        return np.where(covered[0][:, None, None] & covered[1][None, :, None], 0.0, image)

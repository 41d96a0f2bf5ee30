"""The faults of a camera: the `brightness`, `blur`, `shift` and `occlude` stages."""

from typing import Annotated, Any, Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.fields import FieldCheck, NonNegative, is_number, numeric, schema_of_one_or_more
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes
from situated.stages.image import ImageStage, LightStage
from situated.stages.site import Site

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
    """The Gaussian's standard deviation, in pixels."""

    def values(self) -> dict[str, Any]:
        return {"sigma": float(self.sigma)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not self.sigma

    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        from scipy.ndimage import gaussian_filter

        blurred = image.copy()
        for sigma in set(state["sigma"].tolist()) - {0}:
            has_sigma = state["sigma"] == sigma
            blurred[..., has_sigma] = gaussian_filter(image[..., has_sigma], sigma, mode="nearest", axes=(0, 1))
        return blurred


def _is_pixel_count(value: Any) -> bool:
    return is_number(value) and abs(value) <= _MOST_PIXELS and value % 1 == 0


def _parse_pixels(value: Any) -> int | tuple[int, int]:
    if _is_pixel_count(value):
        return int(value)
    if isinstance(value, list) and len(value) == 2 and all(map(_is_pixel_count, value)):
        return int(value[0]), int(value[1])
    raise ValueError("must be a whole number of pixels to the right, or [right, down]")


_Pixels = Annotated[
    int | tuple[int, int], FieldCheck(_parse_pixels, "a whole number, or two", schema_of_one_or_more("integer"))
]


class Shift(ImageStage):
    """Moves each image, as if the camera had been knocked. The edge is repeated into what that uncovers."""

    kind: Literal["shift"] = "shift"
    pixels: _Pixels
    """How far it moves: to the right, or [right, down]."""

    def values(self) -> dict[str, Any]:
        if isinstance(self.pixels, tuple):
            return {"pixels": self.pixels}
        return {"pixels": (self.pixels, 0)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["pixels"].any()

    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        height, width = image.shape[:2]
        pixels = state["pixels"]
        distinct_shifts = {(right, down) for right, down in pixels.T.tolist()}
        shifted = image.copy()
        for right, down in distinct_shifts - {(0, 0)}:
            has_shift = (pixels[0] == right) & (pixels[1] == down)
            moved_down = image[..., has_shift].take(np.arange(height) - down, axis=0, mode="clip")
            shifted[..., has_shift] = moved_down.take(np.arange(width) - right, axis=1, mode="clip")
        return shifted


class Occlude(LightStage):
    """Blacks out a patch with the image's own proportions. Its place is drawn for each episode."""

    kind: Literal["occlude"] = "occlude"
    share: Annotated[float, numeric(least=0, most=1)]
    """The share of the image's area that is covered."""

    def values(self) -> dict[str, Any]:
        return {"share": float(self.share)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not self.share

    def is_random(self, parameters: State) -> bool:
        return self.share < 1

    def change(self, state: State, image: Floats, site: Site, lanes: Lanes) -> Floats:
        height, width = image.shape[:2]
        share = state["share"]
        # The patch's height is rounded first, and its width then brings its area as near to the share as it can.
        patch_height = np.ceil(height * np.sqrt(share) - 0.5).clip(1)
        patch_width = np.rint(share * height * width / patch_height).clip(0, width)

        keys, key_of_lane = lanes.random_keys(site.path)
        covered_rows = _place_patch(height, patch_height, draw_uniforms(keys, 0, 0)[key_of_lane])
        covered_columns = _place_patch(width, patch_width, draw_uniforms(keys, 0, 1)[key_of_lane])
        is_covered = covered_rows[:, None, None] & covered_columns[None, :, None]
        return np.where(is_covered, 0.0, image)


def _place_patch(image_size: int, patch_sizes: Floats, draws: Floats) -> Mask:
    """Place each lane's patch along one axis by a uniform draw, and mark the pixels that it covers: (pixels, lanes)."""
    first = np.floor(draws * (image_size - patch_sizes + 1))
    pixels = np.arange(image_size)[:, None]
    is_covered: Mask = (first <= pixels) & (pixels < first + patch_sizes)
    return is_covered

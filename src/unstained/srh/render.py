"""SRH as pictures (the paper's Figure 1), on one colour scale across a whole mosaic."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError
from unstained.formats.image_file import RGB
from unstained.imaging.threads import in_order
from unstained.specimen import Image
from unstained.srh.contrast import (
    Floats,
    Levels,
    as_floats,
    blur,
    bright_enough,
    coarse,
    lipid_and_protein,
    nuclear_channel,
)
from unstained.srh.stain import REACH_UM, stain

VIEWS = ("he", "lipid", "protein", "difference", "composite")

_USUAL_PIXEL_UM = 0.5
"""Only sets how much is smoothed, so a picture needs no pixel size."""
_WINDOW_PX = 384
_WINDOWS_A_SIDE = 6
_FAINTEST_NUCLEI = 0.25
_PIECE_PX = 512
"""Larger pieces spend as long on getting fresh memory as on drawing."""


class HasChannels(Protocol):
    @property
    def channels(self) -> tuple[str, ...]:
        """Lipid, then protein."""


@dataclass(frozen=True)
class Scale:
    """One image's colour scale."""

    levels: Levels
    nucleus: float
    """The nuclear channel in a typical nucleus."""
    glass: float
    """The balanced channels' level where there is no tissue."""
    pixel_size_um: float


def render(image: Image, recipe: HasChannels, view: str | None = None) -> Image:
    """A lazy 8-bit picture. `he` and `composite` are in colour, and the other views grey."""
    view = view or VIEWS[0]
    if view not in VIEWS:
        raise InputError(f"SRH has no view {view!r}. It has {', '.join(VIEWS)}.")
    channels = lipid_and_protein(image, recipe.channels)
    source = _Rendered(image, channels, _fit_scale(image, channels), view)
    return Image(
        source,
        image.pixel_size_um,
        channel_names=RGB if source.shape[1] == 3 else (view,),
        depths_um=image.depths_um,
        phantom=image.phantom,
    )


def _fit_scale(image: Image, channels: list[int]) -> Scale:
    pixel_size_um = max(image.pixel_size_um or _USUAL_PIXEL_UM, 0.1)
    windows = [np.stack([coarse(channel) for channel in window]) for window in _windows(image, channels)]
    pixels = np.concatenate([window.reshape(2, -1) for window in windows], axis=1)
    tissue = bright_enough(pixels)
    levels = Levels.of(pixels, tissue)
    nuclear = [nuclear_channel(*levels.balance(window), 4 * pixel_size_um) for window in windows]
    rise = np.concatenate([(one - blur(one, 4 / pixel_size_um)).ravel() for one in nuclear])[tissue]
    rise = rise[rise > 0].astype(np.float64)
    # Weighting each peak by its cube lets a handful of nuclei outweigh a whole field of faint texture.
    nucleus = float(np.quantile(rise, 0.7, weights=rise**3, method="inverted_cdf")) if rise.size else 0
    # Exact zeros are the fill round a mosaic, which is darker than its glass.
    brightness = np.mean(levels.balance(pixels), axis=0)
    empty = brightness[~tissue & (brightness != 0)]
    glass = float(np.percentile(empty, 5)) if empty.size > 0.01 * brightness.size else 0.05
    return Scale(levels, max(nucleus, _FAINTEST_NUCLEI), glass, pixel_size_um)


def _windows(image: Image, channels: list[int]) -> Iterator[Floats]:
    """Windows spread evenly over the image. They cover all of a small one."""
    planes = np.unique(np.linspace(0, image.planes - 1, 3, dtype=int)).tolist()
    spans = []
    for length in (image.height, image.width):
        count = min(math.ceil(length / _WINDOW_PX), _WINDOWS_A_SIDE)
        size = min(length // count, _WINDOW_PX)
        spans.append(
            [slice(start, start + size) for start in np.linspace(0, length - size, count, dtype=int)]
        )
    for plane, rows, columns in product(planes, *spans):
        yield as_floats(image.read(plane, channels, rows, columns))


@dataclass(frozen=True, eq=False)
class _Rendered:
    image: Image
    channels: list[int]
    scale: Scale
    view: str
    dtype = np.dtype(np.uint8)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return (
            self.image.planes,
            3 if self.view in ("he", "composite") else 1,
            self.image.height,
            self.image.width,
        )

    def read(self, plane: int, channels: Sequence[int], rows: slice, columns: slice) -> NDArray[np.uint8]:
        # The smoothing must see past the region's edge, or separately read regions would show seams.
        margin = math.ceil(REACH_UM / self.scale.pixel_size_um) + 1
        near_rows, near_columns = _widened(rows, margin), _widened(columns, margin)
        pixels = self.image.read(plane, self.channels, near_rows, near_columns)

        def drawn(piece: tuple[slice, slice]) -> NDArray[np.uint8]:
            down, along = (_widened(span, margin) for span in piece)
            region = pixels[:, _within(down, near_rows), _within(along, near_columns)]
            inner = self._draw(as_floats(region))[:, _within(piece[0], down), _within(piece[1], along)]
            return inner[list(channels)]

        picture = np.empty((len(channels), rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        pieces = list(product(_pieces(rows), _pieces(columns)))
        for (down, along), piece in zip(pieces, in_order(drawn, pieces), strict=True):
            picture[:, _within(down, rows), _within(along, columns)] = piece
        return picture

    def _draw(self, pixels: Floats) -> NDArray[np.uint8]:
        lipid, protein = self.scale.levels.balance(pixels)
        if self.view in ("lipid", "protein"):
            return _bytes((lipid if self.view == "lipid" else protein) / 2.2)[None]
        nuclear = nuclear_channel(lipid, protein, self.scale.pixel_size_um) / np.float32(self.scale.nucleus)
        if self.view == "he":
            return stain(lipid, protein, nuclear, self.scale.glass, self.scale.pixel_size_um)
        difference = _bytes(0.12 + 0.8 * nuclear)
        if self.view == "difference":
            return difference[None]
        return np.stack([np.zeros_like(difference), _bytes(lipid / 2.2), difference])


def _pieces(span: slice) -> list[slice]:
    count = max(1, round((span.stop - span.start) / _PIECE_PX))
    return [
        slice(*ends) for ends in pairwise(np.linspace(span.start, span.stop, count + 1, dtype=int).tolist())
    ]


def _widened(span: slice, margin: int) -> slice:
    return slice(max(span.start - margin, 0), span.stop + margin)


def _within(span: slice, outer: slice) -> slice:
    return slice(span.start - outer.start, span.stop - outer.start)


def _bytes(shares: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(cv2.convertScaleAbs(np.maximum(shares, 0), alpha=255), np.uint8)

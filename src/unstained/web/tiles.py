"""Cuts any lazy picture into the tiles of a deep zoom, as they are asked for."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError
from unstained.formats.shrink import bands, shrink
from unstained.imaging.threads import keep_to_one_core
from unstained.specimen import Image

TILE_PX = 512
_DIRECT_PX = 2048
"""A picture up to this size needs no overview."""
_LARGEST_OVERVIEW_PX = 6000
_OVERVIEWS_KEPT = 3
_DRAFTS_HEAD_START_S = 0.7
"""The first view is drawn sooner if the overview is not competing with it."""
_PATIENCE_S = 0.2

Pixels = NDArray[np.uint8]

# One at a time, so that overviews never take more than one core from a diagnosis.
_builder = ThreadPoolExecutor(1, "overview", keep_to_one_core)


@dataclass(frozen=True, eq=False)
class Tile:
    """Grey, RGB or RGBA pixels as YXS, or None for nothing. The viewer asks again for a provisional tile."""

    pixels: Pixels | None
    provisional: bool = False

    def encoded(self) -> tuple[bytes, str]:
        """The bytes and their media type. Neither carries any metadata."""
        if self.pixels is None:
            return b"", "image/png"
        samples = self.pixels.shape[2]
        if samples == 4:
            return cv2.imencode(".png", self.pixels[..., [2, 1, 0, 3]])[1].tobytes(), "image/png"
        options = [
            *(cv2.IMWRITE_JPEG_QUALITY, 92),
            *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
        ]
        pixels = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2BGR) if samples == 3 else self.pixels
        return cv2.imencode(".jpg", pixels, options)[1].tobytes(), "image/jpeg"


class TileSource(Protocol):
    def tile(self, plane: int, rows: slice, columns: slice, factor: int) -> Tile:
        """A region of the image, given in its own pixels, reduced by a power of two and rounded up."""


def coarsest_level(height: int, width: int) -> int:
    """How many halvings make the image fit one tile."""
    return ((max(height, width) - 1) // TILE_PX).bit_length()


def centres(span: slice, factor: int) -> NDArray[np.int64]:
    """The image's pixel under the middle of each of a tile's pixels, along one axis."""
    return np.asarray(np.minimum(np.arange(span.start, span.stop, factor) + factor // 2, span.stop - 1))


class Pyramid:
    """An 8-bit grey or RGB picture. Close views are read from it, and far ones from an overview.

    The overview takes one pass over the picture. `draft`, a small copy of it, stands in until that is done.
    """

    def __init__(self, picture: Image, draft: Image | None = None) -> None:
        if picture.source.dtype != np.uint8 or picture.channels not in (1, 3):
            raise InputError("The viewer shows 8-bit grey or colour pictures. Render this image first.")
        self.picture, self._draft = picture, draft
        longest = max(picture.height, picture.width)
        self._factor = max(4, 2 ** ((longest - 1) // _LARGEST_OVERVIEW_PX).bit_length())
        self._needs_overview = longest > _DIRECT_PX
        self._overviews: dict[int, Future[dict[int, Pixels]]] = {}
        self._lock = threading.Lock()

    def tile(self, plane: int, rows: slice, columns: slice, factor: int) -> Tile:
        if factor < self._factor or not self._needs_overview:
            return Tile(shrink(_interleaved(self.picture.read(plane, None, rows, columns)), factor))
        overview = self.prepare(plane)
        if wait([overview], 0 if self._draft else _PATIENCE_S).done and not overview.cancelled():
            if overview.exception():  # A share may have gone for a moment, so the next request tries again.
                self._overviews.pop(plane, None)
            down, along = (slice(span.start // factor, -(-span.stop // factor)) for span in (rows, columns))
            return Tile(overview.result()[factor][down, along])
        if self._draft is None:
            return Tile(None, provisional=True)
        down_px = centres(rows, factor) * self._draft.height // self.picture.height
        along_px = centres(columns, factor) * self._draft.width // self.picture.width
        small = self._draft.read(
            plane, None, slice(down_px[0], down_px[-1] + 1), slice(along_px[0], along_px[-1] + 1)
        )
        size = len(along_px), len(down_px)
        resized = cv2.resize(_interleaved(small), size, interpolation=cv2.INTER_AREA)
        return Tile(np.asarray(np.atleast_3d(resized), np.uint8), provisional=True)

    def prepare(self, plane: int = 0) -> Future[dict[int, Pixels]]:
        """Start on a plane's overview, if that has not been done."""
        with self._lock:
            if plane not in self._overviews:
                if len(self._overviews) == _OVERVIEWS_KEPT:
                    self._overviews.pop(next(iter(self._overviews))).cancel()
                self._overviews[plane] = _builder.submit(self._levels, plane)
            return self._overviews[plane]

    def _levels(self, plane: int) -> dict[int, Pixels]:
        picture, factor = self.picture, self._factor
        time.sleep(_DRAFTS_HEAD_START_S if self._draft else 0)
        levels = {factor: np.concatenate(list(bands(picture, plane, range(picture.channels), 1024, factor)))}
        while factor < 2 ** coarsest_level(picture.height, picture.width):
            levels[2 * factor] = shrink(levels[factor], 2)
            factor *= 2
        return levels


def _interleaved(planar: Pixels) -> Pixels:
    return np.asarray(np.atleast_3d(cv2.merge(list(planar))), np.uint8)

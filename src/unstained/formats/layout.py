"""Where the tiles of a mosaic are said to lie."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError
from unstained.formats.image_file import ImageFile, require_alike
from unstained.formats.limits import check_size, check_tiles

# Tiles that overlap by more than this in both directions show one place, and blending would lose all but one.
SAME_PLACE_OVERLAP = 0.9
_FARTHEST_PX = 1e15


@dataclass(frozen=True, eq=False)
class TileLayout:
    """Tiles of one size and type, each in a place of its own."""

    name: str
    tiles: Sequence[ImageFile]
    corners_px: NDArray[np.float64]
    """The top and left of each tile."""
    grid: NDArray[np.int64] | None = None
    """Each tile's row and column, if the corners come from a stage, which may be mirrored or mis-scaled."""
    strips: bool = False
    """The tiles were swept out line by line, so their shading varies only across them."""
    finished: bool = False
    """The tiles were cut from a finished picture and need no correction."""

    def __post_init__(self) -> None:
        check_tiles(self.name, len(self.tiles))
        require_alike(self.tiles, "tiles")
        size = np.array(self.tiles[0].source.shape[2:])
        if not (np.abs(self.corners_px) < _FARTHEST_PX).all():
            raise InputError(f"{self.name} gives a tile a position that cannot be true.")
        check_size(self.name, *(int(length) for length in np.ptp(self.corners_px, axis=0) + size))
        if pair := coinciding(self.corners_px, size):
            first, second = (self.tiles[number].path for number in pair)
            raise InputError(f"{self.name} puts {first} and {second} in the same place.")


def coinciding(corners_px: NDArray[np.float64], size_px: NDArray[np.int64]) -> tuple[int, int] | None:
    """The first two tiles that show the same place, if any do."""
    for number, corner in enumerate(corners_px):
        close = (np.abs(corners_px[:number] - corner) < (1 - SAME_PLACE_OVERLAP) * size_px).all(axis=1)
        if close.any():
            return int(close.argmax()), number
    return None

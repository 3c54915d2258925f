"""Counts local patterns, cell by cell: spots, line ends, edges and flat ground, in any orientation.

A pattern says which of a pixel's eight neighbours are clearly brighter than it, which are clearly darker
(local ternary patterns), and which are brighter at all (local binary patterns). "Clearly" is relative to the
contrast nearby, so neither gain nor offset nor shading changes the counts.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from unstained.imaging.glass import nearby_mean

SHAPES = 10
"""An unbroken arc of 0 to 8 neighbours, or anything else."""
PATTERNS = 3 * SHAPES

_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
_BITS = (1 << np.arange(len(_RING))).astype(np.uint8)[:, None, None]
_CLEAR_SHARE = 0.8
_NEARBY_CELLS = 2.5
_CONTRAST_FLOOR = 0.1
"""Of the field's mean contrast. It keeps the faint noise of a cavity from counting as structure."""


def _shape_of(code: int) -> int:
    turned = (code << 1 | code >> 7) & 255
    return code.bit_count() if (code ^ turned).bit_count() <= 2 else SHAPES - 1


_SHAPE_OF = np.array([_shape_of(code) for code in range(256)], dtype=np.uint8)


def pattern_shares(
    pixels: NDArray[np.float32], tissue: NDArray[np.bool_], samples: int, *, staggered: bool = True
) -> NDArray[np.float32]:
    """The share of each pattern in each cell: rows x columns x `PATTERNS`.

    `pixels` is made of the cells of the mask `tissue`, of which the outermost ring only gives context. At
    most `samples` pixels along each side of a cell are looked at. If those are `staggered`, they meet every
    phase of a pattern that repeats with the pixels, as compression blocks and interlaced scans do.
    """
    cell_px, inside = len(pixels) // len(tissue), tissue[1:-1, 1:-1]
    rows, columns = inside.shape
    samples = min(samples, cell_px)
    step, nth = cell_px // samples, np.arange(samples)
    within = nth * step + staggered * (nth * step // samples)
    down, along = (np.add.outer(cell_px * np.arange(1, cells + 1), within).ravel() for cells in inside.shape)
    codes = _codes(*_neighbours(pixels, down, along), inside)
    bins = _first_bins(rows, columns, samples) + cv2.LUT(codes.reshape(-1, len(along)), _SHAPE_OF)
    counts = np.bincount(bins.ravel(), minlength=rows * columns * PATTERNS).astype(np.float32)
    return counts.reshape(rows, columns, PATTERNS) / np.float32(samples**2)


def _codes(
    centre: NDArray[np.float32], ring: NDArray[np.float32], inside: NDArray[np.bool_]
) -> NDArray[np.uint8]:
    """For each of the three kinds of pattern, a bit for each neighbour.

    The steps are few and large, since each hands the interpreter's lock to another thread.
    """
    contrast = abs(ring - centre).sum(axis=0)
    by_cell = cv2.resize(contrast, inside.shape[::-1], interpolation=cv2.INTER_AREA)
    nearby = nearby_mean(by_cell, inside, _NEARBY_CELLS)
    clear = (nearby + _CONTRAST_FLOOR * nearby[inside].mean()) * np.float32(_CLEAR_SHARE / len(_RING))
    margin = cv2.resize(clear, centre.shape[::-1], contrast)
    passes = np.empty((3, *ring.shape), dtype=bool)
    np.greater(ring, centre + margin, out=passes[0])
    np.less(ring, centre - margin, out=passes[1])
    np.greater(ring, centre, out=passes[2])
    bits = passes.view(np.uint8)
    return np.asarray(np.bitwise_or.reduce(np.multiply(bits, _BITS, out=bits), axis=1))


def _neighbours(
    pixels: NDArray[np.float32], down: NDArray[np.intp], along: NDArray[np.intp]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The pixels in these rows and columns, and a stack of their neighbours round the ring."""
    lines = pixels.take(np.add.outer([-1, 0, 1], along), axis=1, mode="wrap").reshape(-1, len(along))
    shifts = [3 * row + column + 1 for row, column in ((0, 0), *_RING)]
    planes = lines.take(np.add.outer(shifts, 3 * down), axis=0, mode="wrap")
    return planes[0], planes[1:]


@lru_cache(maxsize=16)
def _first_bins(rows: int, columns: int, samples: int) -> NDArray[np.intp]:
    """Where the counts begin for each sampled pixel, with the three kinds of pattern one below another."""
    cells = np.arange(rows * columns).reshape(rows, columns) * PATTERNS
    bins = cells.repeat(samples, axis=0).repeat(samples, axis=1)
    return np.vstack([bins + first for first in range(0, PATTERNS, SHAPES)])

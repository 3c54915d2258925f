"""Counts local patterns, cell by cell: spots, line ends, edges and flat ground, in any orientation.

A pattern says which of a pixel's eight neighbours are clearly brighter than it, which are clearly darker
(local ternary patterns), and which are brighter at all (local binary patterns). "Clearly" is relative to the
contrast nearby, so neither gain nor offset nor shading changes the counts.
"""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unstained.imaging.glass import nearby_mean

SHAPES = 10
"""An unbroken arc of 0 to 8 neighbours, or anything else."""
PATTERNS = 3 * SHAPES

_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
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
    centre, *ring = _neighbours(pixels, down, along)
    contrast, scratch = np.zeros((2, *centre.shape), dtype=np.float32)
    for neighbour in ring:
        contrast += cv2.absdiff(neighbour, centre, scratch)
    by_cell = cv2.resize(contrast, (columns, rows), interpolation=cv2.INTER_AREA)
    nearby = nearby_mean(by_cell, inside, _NEARBY_CELLS)
    clear = (nearby + _CONTRAST_FLOOR * nearby[inside].mean()) * np.float32(_CLEAR_SHARE / len(_RING))
    margin = cv2.resize(clear, centre.shape[::-1], contrast)
    codes = (
        _codes(ring, cv2.CMP_GT, cv2.add(centre, margin, scratch)),
        _codes(ring, cv2.CMP_LT, cv2.subtract(centre, margin, scratch)),
        _codes(ring, cv2.CMP_GT, centre),
    )
    counts = np.concatenate([_count(cv2.LUT(code, _SHAPE_OF), rows, columns) for code in codes], axis=2)
    return counts / np.float32(samples**2)


def _codes(ring: list[NDArray[np.float32]], comparison: int, threshold: NDArray[Any]) -> NDArray[np.uint8]:
    """A bit for each neighbour that passes the comparison."""
    codes, passes = np.zeros((2, *threshold.shape), dtype=np.uint8)
    for place, neighbour in enumerate(ring):
        cv2.compare(neighbour, threshold, comparison, passes)
        passes &= 1 << place
        codes |= passes
    return np.asarray(codes)


def _count(shapes: NDArray[Any], rows: int, columns: int) -> NDArray[np.float32]:
    """How often each shape occurs in each cell."""
    bins = _first_bins(rows, columns, len(shapes) // rows) + shapes
    counts = np.bincount(bins.ravel(), minlength=rows * columns * SHAPES)
    return counts.reshape(rows, columns, SHAPES).astype(np.float32)


def _neighbours(
    pixels: NDArray[np.float32], down: NDArray[np.intp], along: NDArray[np.intp]
) -> list[NDArray[np.float32]]:
    """The pixels in these rows and columns, and then each of their neighbours round the ring."""
    columns = {shift: pixels.take(along + shift, axis=1, mode="wrap") for shift in (-1, 0, 1)}
    return [columns[across].take(down + shift, axis=0, mode="wrap") for shift, across in ((0, 0), *_RING)]


@lru_cache(maxsize=16)
def _first_bins(rows: int, columns: int, samples: int) -> NDArray[np.intp]:
    """For each sampled pixel, where its cell's counts begin."""
    cells = np.arange(rows * columns).reshape(rows, columns) * SHAPES
    return cells.repeat(samples, axis=0).repeat(samples, axis=1)

"""The lean network's input: locally normalised pixels, and the texture of each cell.

An encoded field is 8-bit, at half the model's resolution, with a margin of one cell all round. Its first
planes are the channels' pixels. In as many more, each cell's square holds that cell's numbers in place of
pixels: the pattern shares of every scale, then zeros, and last whether the cell holds tissue.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from unstained.imaging.glass import nearby_mean
from unstained.imaging.texture import PATTERNS, pattern_shares

CELL_PX = 32
"""The side of one cell of the logit map, in the model's pixels."""
BLOCK = CELL_PX // 2
"""The same in an encoded field."""
SMALLEST_CELLS = 3
SAMPLES = (16, 8, 8, 4, 2)
"""For each scale, finest first, how many pixels along a cell's side have their pattern counted."""
SCALES = len(SAMPLES)
TISSUE_SLOT = BLOCK**2 - 1
GREY, LEVELS_PER_UNIT = 128.0, 32.0
"""A stored pixel is `GREY` plus this many levels for each unit of local contrast."""

_SURROUND_SHRINK = 8
_SURROUND_SIGMA = 3.0
_CONTRAST_FLOOR = 0.1


def encode(
    pixels: NDArray[np.float32], tissue: NDArray[np.bool_] | None = None, *, staggered: bool = True
) -> NDArray[np.uint8]:
    """Encode CYX pixels that hold whole cells and the margin. `tissue` says which of those cells count."""
    channels, rows, columns = len(pixels), *(px // CELL_PX for px in pixels.shape[1:])
    tissue = np.ones((rows, columns), dtype=bool) if tissue is None else tissue
    encoded = np.empty((2, channels, rows * BLOCK, columns * BLOCK), dtype=np.uint8)
    slots = np.zeros((channels, rows, columns, BLOCK**2), dtype=np.uint8)
    for channel, level in enumerate(pixels):
        for scale, samples in enumerate(SAMPLES):
            if scale:
                level = cv2.pyrDown(level)
            if scale == 1:
                encoded[0, channel] = _locally_normalised(level, tissue)
            shares = pattern_shares(level, tissue, samples, staggered=staggered)
            slots[channel, 1:-1, 1:-1, scale * PATTERNS :][..., :PATTERNS] = np.minimum(shares * 256, 255)
    slots[..., TISSUE_SLOT] = tissue
    blocks = slots.reshape(channels, rows, columns, BLOCK, BLOCK).swapaxes(2, 3)
    encoded[1] = blocks.reshape(encoded.shape[1:])
    return encoded.reshape(2 * channels, *encoded.shape[2:])


def pixel_planes(encoded: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return encoded[: len(encoded) // 2]


def tissue_mask(encoded: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which cells inside the margin hold tissue."""
    return np.asarray(encoded[-1, BLOCK - 1 :: BLOCK, BLOCK - 1 :: BLOCK][1:-1, 1:-1] > 0)


def textures(encoded: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Each cell's stored pattern shares: rows x columns x scales x channels x patterns."""
    planes = encoded[len(encoded) // 2 :, BLOCK:-BLOCK, BLOCK:-BLOCK]
    channels, rows, columns = len(planes), *(px // BLOCK for px in planes.shape[1:])
    slots = planes.reshape(channels, rows, BLOCK, columns, BLOCK).transpose(1, 3, 0, 2, 4)
    shares = slots.reshape(rows, columns, channels, -1)[..., : SCALES * PATTERNS]
    return shares.reshape(rows, columns, channels, SCALES, PATTERNS).swapaxes(2, 3).astype(np.float64)


def _locally_normalised(pixels: NDArray[np.float32], tissue: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Contrast against the surroundings. Unlike a stretch of the whole field, it leaves no seam."""
    size = pixels.shape[::-1]
    detail = pixels - cv2.resize(_surround(pixels, tissue), size)
    spread = _surround(np.abs(detail), tissue)
    typical = spread[:: BLOCK // _SURROUND_SHRINK, :: BLOCK // _SURROUND_SHRINK][tissue].mean()
    # For Gaussian detail, the deviation is 1.25 times the mean magnitude.
    unit = 1.25 * (spread + _CONTRAST_FLOOR * typical) + np.finfo(np.float32).tiny * 256
    detail *= cv2.resize(LEVELS_PER_UNIT / unit, size)
    detail += GREY + 0.5
    return np.asarray(detail.clip(0, 255, out=detail), dtype=np.uint8)


def _surround(pixels: NDArray[np.float32], tissue: NDArray[np.bool_]) -> NDArray[np.float32]:
    size = [px // _SURROUND_SHRINK for px in pixels.shape[::-1]]
    shrunk = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return nearby_mean(shrunk, tissue, _SURROUND_SIGMA)

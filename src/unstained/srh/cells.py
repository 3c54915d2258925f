"""Finds the nuclei and macrophages in each field of a two-channel image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from unstained.imaging.quality import SPARSE, assess, tissue_cells
from unstained.imaging.threads import in_order
from unstained.imaging.tiling import Tile, Tiling
from unstained.specimen import Image
from unstained.srh import identify
from unstained.srh.contrast import (
    COARSE,
    Floats,
    Levels,
    as_floats,
    blur,
    bright_enough,
    coarse,
    enlarged,
    nuclear_channel,
)
from unstained.srh.nuclei import Outlines
from unstained.srh.shapes import LENGTH_POWERS, Columns, measure_objects

PIXEL_SIZE_UM = 0.5
"""Every image is brought to this pixel size, so that instruments compare."""
_MARGIN_PX = 28
_MACROPHAGE_UM = 18.0
_LEAST_TISSUE = 0.1


@dataclass(frozen=True, eq=False)
class Objects:
    """Cells whose centres lie in one field: their outlines, and their shapes in working pixels."""

    outlines: Outlines
    shapes: Columns

    @classmethod
    def none(cls) -> "Objects":
        return cls(Outlines.none(), {name: np.empty(0) for name in ("row", "column", *LENGTH_POWERS)})

    def __len__(self) -> int:
        return len(self.outlines)


@dataclass(frozen=True, eq=False)
class Cells:
    """One field and a margin round it, at the working pixel size. `inner` is the field itself."""

    lipid: Floats
    protein: Floats
    nuclear: Floats
    inner: tuple[slice, slice]
    tissue: NDArray[np.bool_]
    """A coarse mask over the whole of the arrays."""
    nuclei: Objects
    macrophages: Objects


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """A field, with its cells unless it was rejected."""

    place: tuple[int, int, int, int, int, int]
    area_um2: float
    tissue_um2: float
    rejected: str
    cells: Cells | None = None
    region: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The top, left, height and width of the image's pixels that the arrays of `cells` cover."""

    def in_image(self, points: NDArray[np.floating]) -> Floats:
        """Turn (row, column) pairs in the arrays of `cells` into the image's own pixels."""
        return np.asarray((points + 0.5) * self._zoom - 0.5 + self.region[:2], np.float32)

    @property
    def working_pixel_um(self) -> float:
        """It is only near `PIXEL_SIZE_UM`, as an image within a few percent of that is not resampled."""
        return math.sqrt(self._zoom.prod() * self.area_um2 / math.prod(self.place[4:]))

    @property
    def _zoom(self) -> NDArray[np.float64]:
        assert self.cells is not None
        return np.asarray(np.divide(self.region[2:], self.cells.lipid.shape))


def survey(
    image: Image, channels: list[int], field_um: float, nucleus_um: float, part: int = 0
) -> Iterator[FieldOfView]:
    """Every field of an image. Each is balanced alone, so that its counts do not depend on the others."""
    tiling = Tiling(PIXEL_SIZE_UM, field_um, smallest_um=60, coarsest_um=1.5, margin_px=_MARGIN_PX)
    return in_order(partial(_field_of_view, nucleus_um), tiling.cut(image, channels, part))


def _field_of_view(nucleus_um: float, tile: Tile) -> FieldOfView:
    field = FieldOfView(tile.place, tile.area_um2, tile.area_um2, tile.rejected)
    if not field.rejected:
        quality = assess(tile.raw)
        field = replace(field, tissue_um2=tile.area_um2 * quality.tissue, rejected=quality.rejected)
    return field if field.rejected else _examined(field, tile, nucleus_um)


def _examined(field: FieldOfView, tile: Tile, nucleus_um: float) -> FieldOfView:
    pixels, inner = _resampled(tile)
    blocks = np.stack([coarse(channel) for channel in pixels])
    small = np.stack([blur(channel, 2.0) for channel in blocks])
    # Where no tile lies, a mosaic is exactly 0.
    tissue = bright_enough(small) & blocks.any(axis=0)
    if field.tissue_um2 < field.area_um2:
        # Glass can be nearly as bright as tissue where the detector has an offset, but it has no structure.
        structured = tissue_cells(tile.region if np.isfinite(tile.region).all() else tile.raw)
        tissue &= enlarged(structured.astype(np.float32), tissue.shape) > 0.25
    share = float(tissue[coarse_window(inner)].mean())
    if share < _LEAST_TISSUE:
        return replace(field, rejected=SPARSE)
    lipid, protein = Levels.of(blocks, tissue).balance(pixels)
    nuclear = nuclear_channel(lipid, protein, PIXEL_SIZE_UM)
    nuclei = identify.nuclei(lipid, protein, nuclear, tissue, nucleus_um / PIXEL_SIZE_UM)
    macrophages = identify.macrophages(lipid, nuclear, _MACROPHAGE_UM / PIXEL_SIZE_UM)
    found = (_measured(outlines, inner, lipid.shape) for outlines in (nuclei, macrophages))
    cells = Cells(lipid, protein, nuclear, inner, tissue, *found)
    top, left = (start - span.start for start, span in zip(tile.place[2:4], tile.inner, strict=True))
    region = (top, left, tile.region.shape[1], tile.region.shape[2])
    return replace(field, tissue_um2=field.area_um2 * share, cells=cells, region=region)


def coarse_window(inner: tuple[slice, slice]) -> tuple[slice, ...]:
    return tuple(slice(span.start // COARSE, span.stop // COARSE) for span in inner)


def _resampled(tile: Tile) -> tuple[Floats, tuple[slice, slice]]:
    """The field with its real margins only: a cell at the image's edge would fuse with a mirrored one."""
    size, inner = [], []
    for span, extent, length in zip(tile.inner, tile.region.shape[1:], tile.shape, strict=True):
        before, after = (
            round(px * length / (span.stop - span.start)) for px in (span.start, extent - span.stop)
        )
        size.append(before + length + after)
        inner.append(slice(before, before + length))
    pixels = as_floats(tile.region)
    # Averaging over areas costs eight times as much, and a slight shrinking skips no pixel without it.
    method = cv2.INTER_AREA if pixels.shape[1] > 1.5 * size[0] else cv2.INTER_LINEAR
    resized = np.stack([cv2.resize(one, size[::-1], interpolation=method) for one in pixels])
    return resized, (inner[0], inner[1])


def _measured(outlines: Outlines, inner: tuple[slice, slice], shape: tuple[int, ...]) -> Objects:
    """Keep this field's own. A cell across a border is measured whole and counted once."""
    if not len(outlines):
        return Objects.none()
    labels, painted = outlines.paint(shape)
    shapes = measure_objects(labels)
    outlines = outlines[painted[shapes["label"].astype(np.intp) - 1]]
    centres = np.clip(np.round(outlines.centres), 0, np.subtract(shape, 1)).astype(np.intp)
    starts, stops = zip(*((span.start, span.stop) for span in inner), strict=True)
    ours = ((centres >= starts) & (centres < stops)).all(axis=1) & (shapes["perimeter"] > 0)
    return Objects(outlines[ours], {name: values[ours] for name, values in shapes.items()})

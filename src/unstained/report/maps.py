"""A specimen's tumour maps: panels for its report, a preview, and OME-TIFFs of the probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pictures

from unstained.diagnosis import PHANTOM_NOTICE, RESEARCH_USE, Diagnosis, TumourMap
from unstained.formats.atomic import atomic_path
from unstained.formats.tiff_writer import write_tiff
from unstained.imaging.contact_sheet import contact_sheet, with_legend
from unstained.imaging.overlay import KEY, KEY_PROBABILITIES, Overlay, draw_overlay, tint
from unstained.imaging.stretch import Stretched
from unstained.imaging.tiling import pixel_size_of
from unstained.model.maps import maps_of
from unstained.panels import Panel, Picture
from unstained.recipe import Recipe
from unstained.specimen import Image, Specimen

PREVIEW = "tumour-map.png"
_FULL_SIZE_PX = 2048
_MOST_REDUCTION = 8
_EVIDENCE_ONLY = "The map shows the evidence. The finding is what to act on."


class MapPictures:
    """Draws the maps once for both the report and the files, since each drawing reads the whole specimen."""

    def __init__(self, specimen: Specimen, diagnosis: Diagnosis, recipe: Recipe) -> None:
        self._specimen, self._diagnosis, self._recipe = specimen, diagnosis, recipe
        self._maps = maps_of(specimen, diagnosis, recipe)

    @cached_property
    def _overlay(self) -> Overlay:
        return draw_overlay(self._specimen.images, self._maps, self._recipe.backdrop)

    def panels(self) -> list[Panel]:
        if not self._maps:
            return []
        overlay = self._overlay
        return [
            Picture("Tumour map", overlay.tinted, KEY, caption=f"{_EVIDENCE_ONLY} {overlay.note}".strip()),
            Picture("Tissue", overlay.tissue),
        ]

    def write(self, folder: Path) -> list[Path]:
        """The preview, then an OME-TIFF for each image: 32-bit probabilities, NaN where not assessed."""
        if not self._maps:
            return []
        paths = [folder / PREVIEW]
        with atomic_path(paths[0]) as draft:
            Pictures.fromarray(self._preview()).save(draft, compress_level=1)
        images = self._specimen.images
        for part, image in enumerate(images):
            number = f"-{part + 1:0{len(str(len(images)))}}" if len(images) > 1 else ""
            paths.append(folder / f"tumour-map{number}.ome.tif")
            planes = [one for one in self._maps if one.part == part]
            write_tiff(paths[-1], self._probabilities(image, planes), pyramid=True, compress=True)
        return paths

    def _preview(self) -> NDArray[np.uint8]:
        overlay, diagnosis = self._overlay, self._diagnosis
        notices = [overlay.note, PHANTOM_NOTICE * diagnosis.phantom_model, RESEARCH_USE]
        finding = f"{diagnosis.specimen}: {diagnosis.finding.value.upper()}. {diagnosis.reason}"
        return beside_its_map(overlay, [finding, " ".join(filter(None, notices))])

    def _probabilities(self, source: Image, planes: Sequence[TumourMap]) -> Image:
        height, width = _map_size(source.height, source.width)
        return Image(
            _Planes([Stretched(Image(one.probability), height, width) for one in planes]),
            pixel_size_of(source) * max(source.height, source.width) / max(height, width),
            channel_names=("tumour probability",),
            depths_um=source.depths_um,
            phantom=source.phantom or self._diagnosis.phantom_model,
        )


def map_panels(specimen: Specimen, diagnosis: Diagnosis, recipe: Recipe) -> list[Panel]:
    return MapPictures(specimen, diagnosis, recipe).panels()


def beside_its_map(overlay: Overlay, lines: Sequence[str]) -> NDArray[np.uint8]:
    """The tissue and its map, over the key and some lines of text."""
    height, width = overlay.tinted.shape[:2]
    pair = contact_sheet([overlay.tissue, overlay.tinted], ["", ""], 1 if width > 2 * height else 2)
    plain = np.full((20, 32, 3), 170, dtype=np.uint8)
    swatches = {
        name: tint(plain, np.full(plain.shape[:2], probability, dtype=np.float32))
        for name, probability in zip(KEY, KEY_PROBABILITIES, strict=True)
    }
    return with_legend(pair, swatches, lines)


def _map_size(height: int, width: int) -> tuple[int, int]:
    """The source's size or, if it is large, fewer square pixels that span it to within half of its own."""
    short, long = sorted((height, width))
    lengths = np.arange(min(long, max(_FULL_SIZE_PX, -(-long // _MOST_REDUCTION))), long + 1)
    breadths = np.rint(lengths * short / long)
    first = np.argmax(np.abs(breadths * long / lengths - short) < 0.5)
    length, breadth = int(lengths[first]), int(breadths[first])
    return (length, breadth) if height >= width else (breadth, length)


@dataclass(frozen=True, eq=False)
class _Planes:
    planes: Sequence[Stretched]
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self.planes), *self.planes[0].shape[1:]

    def read(self, plane: int, channels: Sequence[int], rows: slice, columns: slice) -> NDArray[np.float32]:
        return self.planes[plane].read(0, channels, rows, columns)

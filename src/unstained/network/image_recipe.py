"""What every network recipe shares: fields, the quality gate, shortcuts and the tumour map."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from unstained.diagnosis import Diagnosis, TumourMap
from unstained.errors import InputError
from unstained.fields import PLACE, Fields
from unstained.imaging.channels import distinct_channels
from unstained.imaging.quality_context import in_context
from unstained.imaging.sliding_map import sliding_maps
from unstained.imaging.threads import in_order
from unstained.imaging.tiling import Tile, Tiling
from unstained.imaging.traits import image_traits
from unstained.recipe import Recipe
from unstained.specimen import Image, Specimen

FIELD_RANGE_UM = (128.0, 384.0)
_BATCH_BYTES = 2**19
_Row = tuple[tuple[int, ...], str, float]
"""A field's place, the reason for rejecting it, and its amount of tissue."""


@dataclass(frozen=True)
class ImageRecipe(Recipe):
    scores_add_up: ClassVar[bool] = True
    cell_px: ClassVar[int]
    """The stride of the network's logit map."""

    channels: tuple[str, ...] = ()
    field_um: float | None = None
    """The size that mosaics are cut to. By default, that of the cohort's smaller frames."""
    window_um: float = 160.0
    """The side of the sliding window."""

    def __post_init__(self) -> None:
        self.require_within("field_um", 32, 2000)
        self.require_within("window_um", 8, 2000)

    @property
    @abstractmethod
    def tiling(self) -> Tiling:
        """How images become fields."""

    @abstractmethod
    def assess(self, raw: NDArray[Any], image: Image, plane: int) -> tuple[str, float]:
        """Why these CYX pixels cannot be scored ("" if they can), and the share of them that is tissue."""

    @abstractmethod
    def encode(self, tile: Tile, tissue_share: float) -> NDArray[np.uint8]:
        """The scorer's input for one usable field."""

    @property
    def window_cells(self) -> int:
        return max(1, round(self.window_um / self.tiling.pixel_size_um / self.cell_px))

    def check_trainable(self) -> None:
        if find_spec("torch") is None:
            raise InputError(
                "Training a network needs PyTorch. Install it with: pip install 'unstained[networks]'"
            )

    def channel_indices(self, image: Image) -> list[int]:
        """With no `channels` set, the image must have only one with data of its own."""
        if image.channels == 1 and len(self.channels) <= 1:
            return [0]
        if self.channels:
            return image.channel_indices(self.channels)
        distinct = distinct_channels(image)
        if len(distinct) > 1:
            names = f" ({', '.join(image.channel_names)})" if image.channel_names else ""
            raise InputError(f"This image has {image.channels} channels{names}: choose with --channels.")
        return distinct

    def adapted_to(self, specimens: Sequence[Specimen]) -> Self:
        images = images_of(specimens)
        if images:
            max(images, key=lambda image: image.channels).channel_indices(self.channels)
        sides_um = [
            math.sqrt(image.height * image.width) * image.pixel_size_um
            for image in images
            if image.pixel_size_um
            for _ in range(image.planes)
        ]
        if self.field_um is not None or not sides_um:
            return self
        # Verdicts are calibrated on the training fields, so a mosaic should be cut into fields like them.
        return replace(self, field_um=round(float(np.clip(np.quantile(sides_um, 0.25), *FIELD_RANGE_UM)), 1))

    def prepare(self, specimen: Specimen) -> Iterator[Fields]:
        images = specimen.images
        batches = (batch for part, image in enumerate(images) for batch in self._batches(image, part))
        return in_context(batches, images)

    def shortcuts(self, specimen: Specimen) -> Mapping[str, Sequence[float] | None]:
        return image_traits([(image, self.channel_indices(image)) for image in specimen.images])

    def tumour_maps(self, specimen: Specimen, diagnosis: Diagnosis) -> Iterable[TumourMap]:
        if not diagnosis.classes.detects:
            return ()
        return sliding_maps(diagnosis.evidence, diagnosis.classes, self.window_cells)

    def _batches(self, image: Image, part: int) -> Iterator[Fields]:
        values: list[NDArray[np.uint8]] = []
        rows: list[_Row] = []
        tiles = self.tiling.cut(image, self.channel_indices(image), part)
        for row, encoded in in_order(partial(self._field, image), tiles):
            rows.append(row)
            if encoded is not None:
                values.append(encoded)
                if len(values) * encoded.nbytes >= _BATCH_BYTES:
                    yield _batch(values, rows)
                    values, rows = [], []
        if rows:
            yield _batch(values, rows)

    def _field(self, image: Image, tile: Tile) -> tuple[_Row, NDArray[np.uint8] | None]:
        reason, share = (tile.rejected, 1.0) if tile.rejected else self.assess(tile.raw, image, tile.place[1])
        return (tile.place, reason, share * tile.area_um2), None if reason else self.encode(tile, share)


def images_of(specimens: Sequence[Specimen]) -> list[Image]:
    """Parts of another kind are left for `prepare` to refuse, specimen by specimen."""
    return [part for specimen in specimens for part in specimen.parts if isinstance(part, Image)]


def _batch(values: list[NDArray[np.uint8]], rows: list[_Row]) -> Fields:
    places, rejected, tissue = zip(*rows, strict=True)
    return Fields(np.array(values, dtype=np.uint8), np.array(list(places), PLACE), rejected, np.array(tissue))

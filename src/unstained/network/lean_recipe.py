"""The lean network as a recipe, for any image modality to subclass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from unstained.fields import TrainingSet
from unstained.imaging.glass import solid_cells
from unstained.imaging.tiling import Tile, Tiling
from unstained.network.encoding import CELL_PX, SCALES, SMALLEST_CELLS, encode
from unstained.network.image_recipe import FIELD_RANGE_UM, ImageRecipe, images_of
from unstained.network.panels import expert_shares, loss_curves, set_aside
from unstained.panels import Panel
from unstained.recipe import Fit, FitContext
from unstained.specimen import Specimen

FINEST_UM = 0.5
_COARSEST = 1.6
"""Times the model's pixel size. Beyond this, the finest scales that it reads are not in the image."""


@dataclass(frozen=True)
class LeanRecipe(ImageRecipe):
    cell_px: ClassVar[int] = CELL_PX

    pixel_size_um: float | None = None
    """By default the cohort's own, so that nothing is resampled, but no finer than `FINEST_UM`."""
    steps: int | None = None
    """Training steps. By default they grow with the amount of tissue."""
    multiple_instance: bool = True
    """Set aside the fields of tumour patients that look normal, rather than learn them as tumour."""
    finest_texture: bool = True
    """Read patterns between neighbouring pixels too, where noise and resampling also leave their mark."""
    staggered: bool = True
    """Count patterns on odd and even pixels alike, so that a shift by one pixel does not change a score."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_within("pixel_size_um", 0.05, 20)
        self.require_within("steps", 1, 10**7)

    @property
    def tiling(self) -> Tiling:
        pixel_um = self.pixel_size_um or FINEST_UM
        return Tiling(
            pixel_um,
            max(self.field_um or FIELD_RANGE_UM[1], 2 * SMALLEST_CELLS * CELL_PX * pixel_um),
            smallest_um=SMALLEST_CELLS * CELL_PX * pixel_um,
            coarsest_um=_COARSEST * pixel_um,
            margin_px=CELL_PX,
            multiple_px=CELL_PX,
        )

    def adapted_to(self, specimens: Sequence[Specimen]) -> Self:
        adapted = super().adapted_to(specimens)
        sizes_um = sorted(image.pixel_size_um for image in images_of(specimens) if image.pixel_size_um)
        if self.pixel_size_um is not None or not sizes_um:
            return adapted
        return replace(adapted, pixel_size_um=max(FINEST_UM, sizes_um[len(sizes_um) // 2]))

    def encode(self, tile: Tile, tissue_share: float) -> NDArray[np.uint8]:
        pixels = tile.resampled()
        # Dim tissue is flat too, so glass is only looked for where the gate found noise alone.
        tissue = solid_cells(pixels.sum(axis=0), CELL_PX) if tissue_share < 1 else None
        return encode(pixels, tissue, staggered=self.staggered)

    def fit(self, training: TrainingSet, context: FitContext) -> Fit:
        self.check_trainable()
        from unstained.network.lean_fit import LeanSettings, fit_lean

        settings = LeanSettings(self.steps, self.multiple_instance, self.finest_texture, self.window_cells)
        return fit_lean(training, settings, context)

    def explain(self, training: TrainingSet, final: Fit, splits: Sequence[Fit]) -> list[Panel]:
        scales_um = [self.tiling.pixel_size_um * 2**scale for scale in range(SCALES)]
        panels: list[Panel] = [
            loss_curves("Training loss", "loss", "Step", final, splits),
            expert_shares(scales_um, final, splits),
        ]
        if self.multiple_instance and training.classes.detects:
            panels.append(set_aside(training, final))
        return panels

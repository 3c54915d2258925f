"""The THG recipes: the paper's (Blokker et al. 2022), and a faster one that copes with weak labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from unstained.fields import TrainingSet
from unstained.imaging import quality
from unstained.imaging.quality_spectrum import MAX_KURTOSIS, TOP_SHARE, kurtosis_rejection
from unstained.imaging.tiling import Tile, Tiling
from unstained.network.image_recipe import FIELD_RANGE_UM, ImageRecipe
from unstained.network.lean_recipe import LeanRecipe
from unstained.network.panels import loss_curves
from unstained.panels import Panel
from unstained.recipe import Demo, Fit, FitContext, Recipe
from unstained.specimen import Image

Gate = Literal["snr", "kurtosis", "both", "none"]


@dataclass(frozen=True)
class ThgRecipe(ImageRecipe):
    """The channel and the quality gate, which both recipes and `measure` share."""

    modality: ClassVar[str] = "thg"

    gate: Gate = "snr"
    min_snr_db: float = quality.MIN_SNR_DB
    top_share: float = TOP_SHARE
    """The share of the highest frequencies that the kurtosis rule looks at."""
    max_kurtosis: float = MAX_KURTOSIS

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_within("min_snr_db", -60, 60)
        self.require_within("top_share", 0.001, 1)
        self.require_within("max_kurtosis", 1, 10**6)

    def channel_indices(self, image: Image) -> list[int]:
        named = [index for index, name in enumerate(image.channel_names) if name.casefold() == "thg"]
        return named[:1] if named and not self.channels else super().channel_indices(image)

    def assess(self, raw: NDArray[Any], image: Image, plane: int) -> tuple[str, float]:
        reason, tissue = "", 1.0
        if self.gate in ("snr", "both"):
            found = quality.assess(raw, self.min_snr_db)
            reason, tissue = found.rejected, found.tissue
        if not reason and self.gate in ("kurtosis", "both"):
            reason = kurtosis_rejection(raw[0], self.top_share, self.max_kurtosis)
        return reason, tissue

    def backdrop(self, image: Image) -> Image:
        from unstained.thg.render import render

        return render(image, self, "grey")


@dataclass(frozen=True)
class DefaultRecipe(ThgRecipe, LeanRecipe):
    name: ClassVar[str] = "default"


@dataclass(frozen=True)
class PaperRecipe(ThgRecipe):
    name: ClassVar[str] = "paper"
    splits: ClassVar[int | None] = 10
    cell_px: ClassVar[int] = 16

    gate: Gate = "both"
    epochs: int = 300
    """A cap: training stops earlier once the validation loss does not improve."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_within("epochs", 1, 10**5)

    @property
    def tiling(self) -> Tiling:
        return Tiling(0.5, self.field_um or FIELD_RANGE_UM[1], smallest_um=32, coarsest_um=1.5)

    def encode(self, tile: Tile, tissue_share: float) -> NDArray[np.uint8]:
        return percentile_normalised(tile.resampled())

    def fit(self, training: TrainingSet, context: FitContext) -> Fit:
        self.check_trainable()
        from unstained.network.paper_training import fit_paper

        return fit_paper(training, self.epochs, context)

    def explain(self, training: TrainingSet, final: Fit, splits: Sequence[Fit]) -> list[Panel]:
        return [
            loss_curves("Training loss, with L2", "loss", "Epoch", final, splits),
            loss_curves("Validation loss, with L2", "validation_loss", "Epoch", final, splits),
        ]


def percentile_normalised(pixels: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Each channel's 1st to 99th percentile, spread over 8 bits."""
    low, high = np.percentile(pixels, (1, 99), axis=(1, 2), keepdims=True).astype(np.float32)
    # In a mostly black image the two coincide, and its brightest pixel must stand in.
    span = np.where(high > low, high, pixels.max(axis=(1, 2), keepdims=True)) - low
    return np.asarray(
        np.rint(255 * ((pixels - low) / np.where(span > 0, span, 1)).clip(0, 1)), dtype=np.uint8
    )


RECIPES: dict[str, type[Recipe]] = {"default": DefaultRecipe, "paper": PaperRecipe}
DEMO = Demo(patients=20, folds=3, settings=("steps=100",))

"""The cells of a field as tables and exports give them: placed in the image, and sized in microns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unstained.specimen import Image
from unstained.srh.cells import FieldOfView, survey
from unstained.srh.contrast import Floats
from unstained.srh.features import in_microns
from unstained.srh.recipes import DefaultRecipe, ForestRecipe, SrhRecipe
from unstained.srh.shapes import LENGTH_POWERS

SHAPE_COLUMNS = [
    name + ("_deg" if name == "orientation" else ("", "_um", "_um2")[power])
    for name, power in LENGTH_POWERS.items()
]


@dataclass(frozen=True, eq=False)
class Listed:
    """One field's cells of one kind. Points are (row, column) in the image's own pixels."""

    kind: str
    plane: int
    corners: Floats
    centres: Floats
    shapes: NDArray[np.float64]
    """A row of `SHAPE_COLUMNS` for each cell."""


def cells_in(field: FieldOfView) -> Iterator[Listed]:
    """The nuclei and then the macrophages, unless the field was rejected."""
    if field.cells is None:
        return
    for kind, objects in (("nucleus", field.cells.nuclei), ("macrophage", field.cells.macrophages)):
        yield Listed(
            kind,
            field.place[1],
            field.in_image(objects.outlines.corners),
            field.in_image(np.column_stack([objects.shapes["row"], objects.shapes["column"]])),
            np.column_stack(list(in_microns(objects, field.working_pixel_um).values())),
        )


def cells_of(image: Image, recipe: SrhRecipe) -> Iterator[Listed]:
    """Those that the recipe finds or, if it looks for none, those that `default` would."""
    finder = recipe if isinstance(recipe, ForestRecipe) else DefaultRecipe(recipe.channels)
    for field in survey(image, finder.channel_indices(image), finder.field_um, finder.nucleus_um):
        yield from cells_in(field)

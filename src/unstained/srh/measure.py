"""Cell measurements that need no model: a table of cells, a table of fields, and outlines over the H&E."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from unstained.errors import InputError
from unstained.imaging.preview import LONGEST_PNG_PX, add_scale_bar, preview, write_picture
from unstained.imaging.tiling import pixel_size_of
from unstained.panels import Panel, Picture, Table
from unstained.recipe import Measurements, Recipe, Sample
from unstained.specimen import Image
from unstained.srh.cells import FieldOfView, survey
from unstained.srh.comparison import MACROPHAGES, NUCLEI, compare
from unstained.srh.contrast import Floats
from unstained.srh.features import PAPER_FIELD_UM
from unstained.srh.inventory import SHAPE_COLUMNS, Listed, cells_in
from unstained.srh.outline_picture import COLOURS, outlined
from unstained.srh.recipes import ForestRecipe
from unstained.srh.render import render

_WHERE = ["patient", "label", "specimen", "image", "plane", "field"]
_MEASURES = [
    NUCLEI,
    MACROPHAGES,
    "nuclei_per_mm2",
    "macrophages_per_mm2",
    *(f"mean_{name}" for name in SHAPE_COLUMNS),
]
CELL_COLUMNS = [*_WHERE, "kind", "x_um", "y_um", *SHAPE_COLUMNS]
FIELD_COLUMNS = [
    *_WHERE,
    "x_um",
    "y_um",
    "width_um",
    "height_um",
    "rejected",
    "tissue_um2",
    "nuclei",
    "macrophages",
    *_MEASURES,
]
_EXAMPLES = 6
_EXAMPLE_PX = 640


@dataclass
class _Results:
    cells: list[list[Any]] = field(default_factory=list)
    fields: list[list[Any]] = field(default_factory=list)
    examples: dict[str, Picture] = field(default_factory=dict)
    """One for each label, or for each specimen where there are no labels."""


def measure(samples: Sequence[Sample], recipe: Recipe, out: Path) -> Measurements:
    """Writes each image's outlines under `out`, and returns the tables and the report's panels."""
    if not isinstance(recipe, ForestRecipe):
        raise InputError(f"The `{recipe.name}` recipe finds no cells. Measure with `default` or `paper`.")
    _check(samples, recipe)
    results = _Results()
    for number, sample in enumerate(samples, start=1):
        name = re.sub(r"[^\w-]+", "-", Path(sample.specimen.name).name.split(".")[0])[:60]
        for part in range(len(sample.specimen.images)):
            _measure_image(sample, part, recipe, out / "outlines" / f"{number:03}-{name}-{part + 1}", results)
    tables = {
        "cells": Table("Cells", CELL_COLUMNS, results.cells),
        "fields": Table("Fields", FIELD_COLUMNS, results.fields),
    }
    column = dict(zip(FIELD_COLUMNS, np.array(results.fields, dtype=object).T, strict=True))
    panels: list[Panel] = [*results.examples.values()]
    compared = (column["rejected"] == "") & column["label"].astype(bool)
    if len(set(column["label"][compared])) > 1:
        measures = {name: column[name][compared].astype(np.float64) for name in _MEASURES}
        tests, figures = compare(measures, column["patient"][compared], column["label"][compared])
        tables |= tests
        panels += figures
    return Measurements(tables, [*panels, _summary(results.fields)])


def _check(samples: Sequence[Sample], recipe: ForestRecipe) -> None:
    problems = []
    for sample in samples:
        for image in sample.specimen.images:
            try:
                pixel_size_of(image)
            except InputError as error:
                problems.append(f"{sample.specimen.name}: {error}")
    if problems:
        raise InputError.listing("These cannot be measured:", list(dict.fromkeys(problems))[:10])


def _measure_image(sample: Sample, part: int, recipe: ForestRecipe, stem: Path, results: _Results) -> None:
    image = sample.specimen.images[part]
    pixel_um = pixel_size_of(image)
    polygons: dict[tuple[int, str], list[Floats]] = defaultdict(list)
    usable = []
    for number, one in enumerate(
        survey(image, recipe.channel_indices(image), PAPER_FIELD_UM, recipe.nucleus_um)
    ):
        _, plane, top, left, height, width = one.place
        where = [sample.patient, sample.label, sample.specimen.name, part + 1, plane + 1, number + 1]
        box_um = [px * pixel_um for px in (left, top, width, height)]
        found = list(cells_in(one))
        results.fields.append([*where, *box_um, one.rejected, one.tissue_um2, *_field_measures(one, found)])
        if found:
            usable.append((one.tissue_um2, one.place))
        for cells in found:
            polygons[plane, cells.kind].append(cells.corners)
            numbers = np.column_stack([(cells.centres[:, ::-1] + 0.5) * pixel_um, cells.shapes])
            results.cells += [[*where, cells.kind, *row] for row in numbers.tolist()]
    picture = outlined(render(image, recipe), {key: np.concatenate(some) for key, some in polygons.items()})
    fits_png = image.planes == 1 and max(image.height, image.width) <= LONGEST_PNG_PX
    write_picture(stem.with_name(stem.name + (".png" if fits_png else ".ome.tif")), picture)
    group = sample.label or sample.specimen.name
    if usable and group not in results.examples and len(results.examples) < _EXAMPLES:
        results.examples[group] = _example(picture, max(usable)[1], sample)


def _field_measures(one: FieldOfView, found: Sequence[Listed]) -> list[Any]:
    if not found:
        return [None] * (2 + len(_MEASURES))
    counts = [len(cells.shapes) for cells in found]
    return [
        *counts,
        *(count * PAPER_FIELD_UM**2 / one.area_um2 for count in counts),
        *(count * 1e6 / one.tissue_um2 for count in counts),
        *(values.mean() if len(values) else math.nan for values in found[0].shapes.T),
    ]


def _example(picture: Image, place: tuple[int, ...], sample: Sample) -> Picture:
    _, plane, top, left, height, width = place
    top, left = top + max(height - _EXAMPLE_PX, 0) // 2, left + max(width - _EXAMPLE_PX, 0) // 2
    region = picture.read(plane, None, slice(top, top + _EXAMPLE_PX), slice(left, left + _EXAMPLE_PX))
    return Picture(
        Path(sample.specimen.name).name + (f" ({sample.label})" if sample.label else ""),
        add_scale_bar(preview(Image(region, channel_names=picture.channel_names)), picture.pixel_size_um),
        COLOURS,
        caption="The folder `outlines` has every image whole.",
    )


def _summary(fields: Sequence[Sequence[Any]]) -> Table:
    totals: dict[tuple[Any, ...], Any] = defaultdict(lambda: np.zeros(5))
    for values in fields:
        row = dict(zip(FIELD_COLUMNS, values, strict=True))
        counted = (
            (0, 1, 0, 0, 0)
            if row["rejected"]
            else (1, 0, row["tissue_um2"] / 1e6, row["nuclei"], row["macrophages"])
        )
        totals[row["patient"], row["label"], row["specimen"]] += counted
    rows = [
        [
            specimen,
            label,
            int(used),
            int(rejected),
            mm2,
            int(nuclei),
            int(macrophages),
            nuclei / mm2 if mm2 else None,
        ]
        for (_, label, specimen), (used, rejected, mm2, nuclei, macrophages) in totals.items()
    ]
    columns = [
        "Specimen",
        "Label",
        "Fields",
        "Rejected",
        "Tissue (mm²)",
        "Nuclei",
        "Macrophages",
        "Nuclei per mm²",
    ]
    return Table(
        "Specimens", columns, rows, caption="`fields.csv` says why any field was rejected.", wide=True
    )

"""What the forests are told about a field."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from unstained.srh.cells import PIXEL_SIZE_UM, Cells, Objects
from unstained.srh.shapes import LENGTH_POWERS, Columns
from unstained.srh.texture import grain, texture

PAPER_FIELD_UM = 400.0
PAPER_SHAPES = tuple(name for name in LENGTH_POWERS if name != "compactness")
"""The paper's eleven. Its compactness is our `moment_compactness`."""

# A typical nucleus: each shape's mean and deviation.
_USUAL = {
    "area": (50, 14),
    "max_feret": (9.3, 1.7),
    "max_radius": (3.3, 0.55),
    "eccentricity": (0.62, 0.15),
    "solidity": (0.95, 0.015),
    "moment_compactness": (1.06, 0.06),
}
_FOUR_TYPICAL = np.array([-1.0, -0.5, 0.5, 1.0])


def in_microns(objects: Objects, pixel_size_um: float = PIXEL_SIZE_UM) -> Columns:
    return {name: objects.shapes[name] * pixel_size_um**power for name, power in LENGTH_POWERS.items()}


def paper_features(cells: Cells, area_um2: float) -> dict[str, float]:
    """Counts per 400 um field, however much of it is tissue, and mean shapes (0 without nuclei)."""
    fields = area_um2 / PAPER_FIELD_UM**2
    shapes = in_microns(cells.nuclei)
    means = {f"mean {_words(name)}": shapes[name].sum() / max(len(cells.nuclei), 1) for name in PAPER_SHAPES}
    return {"nuclei": len(cells.nuclei) / fields, "macrophages": len(cells.macrophages) / fields} | means


def cell_features(cells: Cells, tissue_um2: float) -> dict[str, float]:
    """Densities in the tissue, on a log scale, and the mean and spread of the nuclei's shapes."""
    fields = tissue_um2 / PAPER_FIELD_UM**2
    shapes = in_microns(cells.nuclei)
    features = {
        "nuclear density": math.log(10 + len(cells.nuclei) / fields),
        "share of tissue in nuclei": math.log(0.003 + shapes["area"].sum() / tissue_um2),
        "macrophage density": math.log(5 + len(cells.macrophages) / fields),
    }
    for name, (usual, deviation) in _USUAL.items():
        # Adding four typical nuclei and trimming the extremes keeps one or two odd cells from saying much.
        values = np.sort(np.append(shapes[name], usual + deviation * _FOUR_TYPICAL))
        trim = 1 + len(values) // 50
        values = values[trim:-trim]
        mean = float(values.mean())
        spread = np.abs(values - mean).mean() + 0.2 * deviation
        features |= {f"typical {_words(name)}": mean, f"spread of {_words(name)}": math.log(spread)}
    return features


def feature_groups(cells: Cells, area_um2: float, tissue_um2: float) -> Mapping[str, Mapping[str, float]]:
    return {
        "paper": paper_features(cells, area_um2),
        "cells": cell_features(cells, tissue_um2),
        "texture": texture(cells),
        "grain": grain(cells),
    }


def feature_row(cells: Cells, area_um2: float, tissue_um2: float) -> list[float]:
    return [
        value for group in feature_groups(cells, area_um2, tissue_um2).values() for value in group.values()
    ]


@cache
def columns() -> tuple[tuple[str, str], ...]:
    """The group and name of each value in a row, read off an empty field so that they cannot drift apart."""
    blank = np.ones((64, 64), np.float32)
    nothing = Objects.none()
    cells = Cells(blank, blank, blank, (slice(0, 64),) * 2, np.ones((16, 16), bool), nothing, nothing)
    return tuple((group, name) for group, values in feature_groups(cells, 1, 1).items() for name in values)


def columns_of(*groups: str) -> list[int]:
    return [index for index, (group, _) in enumerate(columns()) if group in groups]


def _words(shape: str) -> str:
    return shape.replace("_", " ").replace("feret", "Feret diameter")

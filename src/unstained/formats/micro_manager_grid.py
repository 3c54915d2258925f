"""Finds Micro-Manager's grids among files, by positions named `Pos_<column>_<row>`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unstained.errors import InputError
from unstained.formats.frames import Stack, layers
from unstained.formats.image_file import ImageFile
from unstained.formats.layout import TileLayout, coinciding
from unstained.formats.limits import check_tiles
from unstained.formats.micro_manager import with_sidecar
from unstained.formats.stored_file import decoding, some_of

# Version 1.4 writes 1-Pos_000_001, and version 2 also Pos-1-000_001, for the first of several grids.
_LABEL = re.compile(
    r"(?P<grid>(?:\d+-)?Pos(?:-\d+-|_|-)?)(?P<column>\d{1,4})_(?P<row>\d{1,4})(?!\d)", re.IGNORECASE
)

Cell = tuple[int, int]


def find_grids(
    files: Sequence[ImageFile], named: Collection[Path], pixel_size_um: float | None
) -> list[ImageFile | TileLayout]:
    """Replace the tiles of each grid by its layout. A lone tile stays one only if it is among `named`."""
    others: list[ImageFile | TileLayout] = []
    grids: dict[tuple[Path, str, str], list[tuple[Cell, ImageFile]]] = {}
    for file in files:
        for tile in _split(file):
            own = _LABEL.search(tile.path.name)
            label = (_LABEL.search(tile.positions[0].label) if tile.positions else None) or own
            if label is None:
                others.append(tile)
                continue
            acquisition = tile.path.name[: own.start()] if own else tile.path.name
            with decoding(tile.path):
                entry = _cell(label), with_sidecar(tile)
            grids.setdefault((tile.path.parent, acquisition, label["grid"]), []).append(entry)
    for (folder, acquisition, grid), members in grids.items():
        if len(members) == 1 and members[0][1].path in named:
            others.append(members[0][1])
        else:
            others.append(_layout(f"The grid {folder / (acquisition + grid)}*", grid, members, pixel_size_um))
    return others


def is_grid_tile(path: Path) -> bool:
    return bool(_LABEL.search(path.name))


def _cell(label: re.Match[str]) -> Cell:
    return int(label["row"]), int(label["column"])


def _split(file: ImageFile) -> list[ImageFile]:
    """One file may hold a whole grid."""
    if len(file.positions) < 2 or not any(_LABEL.search(position.label) for position in file.positions):
        return [file]
    return [
        replace(
            file,
            source=Stack([layers(file.source, plane) for plane in position.planes]),
            depths_um=file.depths_um and [file.depths_um[plane] for plane in position.planes],
            positions=[position],
        )
        for position in file.positions
    ]


def _layout(
    name: str, grid: str, members: Sequence[tuple[Cell, ImageFile]], pixel_size_um: float | None
) -> TileLayout:
    cells, tiles = np.array([cell for cell, _ in members]), [tile for _, tile in members]
    labels = (_LABEL.search(label) for label in tiles[0].planned_positions)
    # A plan may leave out cells that hold no tissue. Without one, the grid must fill its rectangle.
    planned = {_cell(label) for label in labels if label and label["grid"] == grid}
    first = int((cells.min(axis=0) == 1).all())  # Tiles that were renamed by hand may count from 1.
    rows, columns = (range(first, last + 1) for last in cells.max(axis=0))
    check_tiles(name, len(planned) or len(rows) * len(columns))
    expected = planned or set(product(rows, columns))
    if missing := sorted(expected - {cell for cell, _ in members}):
        names = [f"{grid}{column:03}_{row:03}" for row, column in missing]
        raise InputError(f"{name} lacks {len(missing)} of its {len(expected)} tiles: {some_of(names)}.")
    return TileLayout(
        name, tiles, _corners_px(tiles, cells, pixel_size_um or tiles[0].pixel_size_um), grid=cells
    )


def _corners_px(
    tiles: Sequence[ImageFile], cells: NDArray[np.int64], pixel_size_um: float | None
) -> NDArray[np.float64]:
    """By the stage if it can be believed. Otherwise edge to edge, until registration finds an overlap."""
    size = np.array(tiles[0].source.shape[2:])
    edge_to_edge = np.asarray(cells * size, np.float64)
    stage_um = [tile.positions[0].stage_um if tile.positions else None for tile in tiles]
    if not pixel_size_um or None in stage_um:
        return edge_to_edge
    with np.errstate(over="ignore"):
        corners = np.array(stage_um, np.float64) / pixel_size_um
    return edge_to_edge if not np.isfinite(corners).all() or coinciding(corners, size) else corners

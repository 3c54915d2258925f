"""Valid polygons from maps and cell outlines, as (x, y) from the top left corner of the image."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

_GRID_PX = 0.01


def regions(
    cells: NDArray[np.bool_], values: NDArray[np.float32], height: int, width: int
) -> Iterator[tuple[shapely.Polygon, float]]:
    """Each connected patch of a map's cells, along the cells' own edges, with the mean of its values."""
    steps = np.diff(cells.astype(np.int8), axis=1, prepend=0, append=0)
    (rows, starts), stops = np.nonzero(steps > 0), np.nonzero(steps < 0)[1]
    _, labels = cv2.connectedComponents(cells.astype(np.uint8), connectivity=4)
    sizes, sums = (np.bincount(labels.ravel(), weights) for weights in (None, values.ravel()))
    scale = np.array([width, height]) / cells.shape[::-1]
    for patch in shapely.get_parts(shapely.union_all(shapely.box(starts, rows, stops, rows + 1))):
        inside = patch.point_on_surface()
        label = labels[int(inside.y), int(inside.x)]
        polygon = shapely.transform(patch.simplify(0), lambda points: (points * scale).round(2))
        yield shapely.orient_polygons(polygon), float(sums[label] / sizes[label])


def outlines(points: NDArray[np.floating], height: int, width: int) -> Iterator[dict[str, Any]]:
    """The GeoJSON geometry of each ring of (row, column) points. It may have no coordinates.

    Outlines are cut at the image's edge, where they may fold; the largest piece of such a one is kept.
    """
    corners = (points[..., ::-1].astype(np.float64) + 0.5).clip(0, (width, height)).round(2)
    rings = np.concatenate([corners, corners[:, :1]], axis=1)
    polygons = shapely.polygons(rings)
    clockwise = ~shapely.is_ccw(shapely.get_exterior_ring(polygons))
    rings[clockwise] = rings[clockwise, ::-1]
    for ring, polygon, is_valid in zip(rings.tolist(), polygons, shapely.is_valid(polygons), strict=True):
        if is_valid:
            yield {"type": "Polygon", "coordinates": [ring]}
        else:
            mended = shapely.make_valid(polygon, method="structure", keep_collapsed=False)
            pieces = shapely.get_parts(shapely.set_precision(mended, _GRID_PX))
            largest = max(pieces, key=shapely.area, default=shapely.Polygon())
            yield shapely.orient_polygons(largest).__geo_interface__

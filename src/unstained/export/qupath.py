"""A diagnosis as GeoJSON for QuPath: fields, tumour regions and cells, in the image's own pixels.

The origin is the top left corner of the first pixel, as in QuPath.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from unstained.diagnosis import Finding
from unstained.errors import InputError
from unstained.export.destination import staged
from unstained.export.polygons import outlines, regions
from unstained.export.statement import Statement
from unstained.formats.atomic import atomic_path, refuse_to_replace
from unstained.formats.listing import visible
from unstained.formats.tiff_writer import write_tiff
from unstained.imaging.overlay import KEY
from unstained.imaging.tiling import pixel_size_of
from unstained.report.record import Record, read_record
from unstained.specimen import Image

NORMAL, DOUBT, TUMOUR, UNASSESSED = KEY
_COLOURS = KEY | {"nucleus": "#00c8a0", "macrophage": "#ffd000"}
_DOUBT_FROM, _TUMOUR_FROM = 0.25, 0.5
Feature = dict[str, Any]


def export_qupath(
    diagnosis: Path, out: Path, *, moved_to: Sequence[Path] = (), overwrite: bool = False
) -> list[Path]:
    """`out` is a `.geojson` file, or a folder, which also gets each image as a picture for QuPath to open."""
    record = read_record(diagnosis).verified(moved_to)
    images = record.images()
    if not images:
        raise InputError(f"{record.folder} is a diagnosis of spectra, which have no picture for QuPath.")
    if out.suffix.lower() in (".geojson", ".json"):
        if len(images) > 1:
            raise InputError(
                f"This specimen has {len(images)} images, each with its own file: name a folder."
            )
        refuse_to_replace([out], overwrite=overwrite)
        _write(out, _Objects(record, 0, images[0]).features())
        return [out]
    with staged(record, out, ["image-*.geojson", "image-*.ome.tif"], overwrite=overwrite) as draft:
        for part, image in enumerate(images):
            _write(draft / f"image-{part + 1}.geojson", _Objects(record, part, image).features())
            picture = record.recipe.backdrop(image)
            write_tiff(draft / f"image-{part + 1}.ome.tif", picture, pyramid=True, compress=True)
        return [out / path.name for path in visible(draft)]


def _write(path: Path, features: Iterable[Feature]) -> None:
    """One feature at a time, since a mosaic can hold millions of nuclei."""
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for index, feature in enumerate(features):
            file.write(",\n"[not index :] + json.dumps(feature, allow_nan=False, separators=(",", ":")))
        file.write("\n]}\n")


@dataclass(frozen=True, eq=False)
class _Objects:
    record: Record
    part: int
    image: Image

    @property
    def statement(self) -> Statement:
        return Statement(self.record.summary, self.record.phantom_specimen)

    def features(self) -> Iterator[Feature]:
        return chain(self._findings(), self._regions(), self._fields(), self._cells())

    def _findings(self) -> Iterator[Feature]:
        """A frame round each plane, named with the finding, which QuPath draws on the image."""
        statement, frame = self.statement, shapely.box(0, 0, self.image.width, self.image.height)
        for plane in range(self.image.planes):
            feature = _feature("annotation", frame.__geo_interface__, plane, {})
            feature["properties"] |= {
                "name": f"{statement.headline} (research use)",
                "metadata": {"ANNOTATION_DESCRIPTION": str(statement), "finding": statement.finding.value},
            }
            yield feature

    def _regions(self) -> Iterator[Feature]:
        for one in (one for one in self.record.maps if one.part == self.part):
            for name, cells in (
                (TUMOUR, one.probability >= _TUMOUR_FROM),
                (UNASSESSED, np.isnan(one.probability)),
            ):
                for polygon, probability in regions(
                    cells, one.probability, self.image.height, self.image.width
                ):
                    measurements = {
                        "area_um2": polygon.area * pixel_size_of(self.image) ** 2,
                        "mean_p_tumour": probability,
                    }
                    yield self._classed(
                        "annotation", name, polygon.__geo_interface__, one.plane, measurements
                    )

    def _fields(self) -> Iterator[Feature]:
        """Scores of rejected fields, or of a non-diagnostic specimen, mean nothing and stay out."""
        evidence, classes = self.record.evidence, self.record.classes
        counted = evidence.used & (self.statement.finding is not Finding.NON_DIAGNOSTIC)
        for index in np.flatnonzero(evidence.places["part"] == self.part).tolist():
            _, plane, top, left, height, width = evidence.places[index].tolist()
            name, measurements = UNASSESSED, {"novelty": evidence.novelty[index]}
            if counted[index]:
                scores = evidence.scores[index]
                measurements |= {f"p_{one}": p for one, p in zip(classes.names, scores, strict=True)}
                name = classes.names[classes.choose(scores)]
                if classes.detects:
                    tumour = float(classes.tumour_probability(scores))
                    name = NORMAL if tumour < _DOUBT_FROM else DOUBT if tumour < _TUMOUR_FROM else TUMOUR
            box = shapely.box(left, top, left + width, top + height).__geo_interface__
            feature = self._classed("tile", name, box, plane, measurements)
            feature["properties"]["name"] = f"field {index} {evidence.rejected[index]}".strip()
            yield feature

    def _cells(self) -> Iterator[Feature]:
        """Only SRH shows cells."""
        if self.record.recipe.modality != "srh":
            return
        from unstained.srh.inventory import SHAPE_COLUMNS, cells_of
        from unstained.srh.recipes import SrhRecipe

        assert isinstance(self.record.recipe, SrhRecipe)
        for cells in cells_of(self.image, self.record.recipe):
            geometries = outlines(cells.corners, self.image.height, self.image.width)
            for geometry, shape in zip(geometries, cells.shapes.tolist(), strict=True):
                if geometry["coordinates"]:
                    measurements = dict(zip(SHAPE_COLUMNS, shape, strict=True))
                    yield self._classed("detection", cells.kind, geometry, cells.plane, measurements)

    def _classed(
        self, kind: str, name: str, geometry: Mapping[str, Any], plane: int, measurements: Mapping[str, float]
    ) -> Feature:
        """The caution is part of the class, so it follows the object into any table made from it."""
        feature, caution = _feature(kind, geometry, plane, measurements), self.statement.caution
        feature["properties"]["classification"] = {
            "name": f"{name} ({caution})" if caution else name,
            "color": list(bytes.fromhex(_COLOURS.get(name, KEY[TUMOUR])[1:])),
        }
        return feature


def _feature(
    kind: str, geometry: Mapping[str, Any], plane: int, measurements: Mapping[str, float]
) -> Feature:
    known = {name: round(float(value), 4) for name, value in measurements.items() if math.isfinite(value)}
    return {
        "type": "Feature",
        "geometry": {**geometry, "plane": {"c": -1, "z": plane, "t": 0}} if plane else geometry,
        "properties": {"objectType": kind, "isLocked": True, "measurements": known},
    }

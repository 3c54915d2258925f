"""A finished scan, opened again to be looked at. Its methods are slow, so pages call them in a thread."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from unstained.diagnosis import Diagnosis
from unstained.errors import InputError
from unstained.formats.tiff_writer import is_colour
from unstained.model.maps import maps_of
from unstained.model.model import Model
from unstained.model.registry import make_recipe, modality_module
from unstained.panels import Curves, Panel, Series, Table
from unstained.recipe import Recipe
from unstained.report.figures import class_colours, data_uri
from unstained.report.maps import map_panels
from unstained.report.specimen import specimen_page
from unstained.specimen import Image
from unstained.srh.recipes import DefaultRecipe, ForestRecipe
from unstained.web.console.drafts import unpack_draft
from unstained.web.console.evidence import unpack_diagnosis
from unstained.web.console.examination import open_scan
from unstained.web.console.intake import Intake
from unstained.web.console.layers import MapLayer, NucleiLayer
from unstained.web.console.layout import Key
from unstained.web.console.scans import Scan, Stage
from unstained.web.tiles import Pyramid

_SPECTRA_SHOWN = 12
_drawing = threading.Lock()
"""Matplotlib's settings belong to the whole process."""

Drawn = tuple[Panel, str]
"""A panel and its picture's address, which is empty for a table."""


class Exhibit:
    def __init__(self, intake: Intake, scan: Scan) -> None:
        if scan.sighting is None or scan.id is None or not intake.is_unchanged(scan.sighting):
            raise InputError("Its files have changed, or are no longer in the watched folder.")
        self.scan, self.scan_id, self.sighting = scan, scan.id, scan.sighting
        self.specimen = open_scan(scan.sighting, scan.result.flags if scan.result else intake.flags)
        self.judged: tuple[Model, Diagnosis] | None = None
        if scan.result is not None:
            model = intake.models.recorded(scan.result.model_sha256)
            packed = intake.record.evidence(scan.result.id)
            self.judged = model, unpack_diagnosis(packed, scan.result.summary, model.classes)
            self.specimen = model.recipe.arrange(self.specimen)
        self.images = [part for part in self.specimen.parts if isinstance(part, Image)]
        self._drafts = intake.record.drafts(scan.id)
        self.pyramid = lru_cache(maxsize=3)(self._pyramid)
        self.nuclei = lru_cache(maxsize=3)(self._nuclei)

    def views(self, part: int) -> dict[str, Callable[[Image], Image]]:
        """The ways to picture an image, the best first."""
        image = self.images[part]
        if self.judged is not None:
            views = _views_of(self.judged[0].recipe)
            # The map's colours are truest over grey.
            return dict(sorted(views.items(), key=lambda view: view[0] != "grey"))
        if is_colour(image):
            return {"colour": lambda image: image}
        greys = {
            f"channel {channel}": _views_of(make_recipe("thg", settings={"channels": str(channel)}))["grey"]
            for channel in range(image.channels)
        }
        stains = _views_of(DefaultRecipe()) if image.channels == 2 else {}
        # Any two channels can be coloured like H&E, but only SRH should open that way.
        is_srh = self.scan.key.instrument == "srh" or "lipid" in image.channel_names
        return stains | greys if is_srh else greys | stains

    def _pyramid(self, part: int, view: str) -> Pyramid:
        image, render = self.images[part], self.views(part)[view]
        draft = unpack_draft(self._drafts, part, image)
        return Pyramid(render(image), draft and render(draft))

    @cached_property
    def maps(self) -> dict[int, dict[int, NDArray[np.float32]]]:
        """By part and plane."""
        maps: dict[int, dict[int, NDArray[np.float32]]] = {}
        if self.judged is not None:
            for one in maps_of(self.specimen, self.judged[1], self.judged[0].recipe):
                maps.setdefault(one.part, {})[one.plane] = one.probability
        return maps

    def first_look(self) -> tuple[int, int]:
        """The part and plane with the most tumour, so that a stack does not open on its one clean slice."""
        shares = {
            (part, plane): (np.mean(cells >= 0.5), np.mean(cells >= 0))
            for part, planes in self.maps.items()
            for plane, cells in planes.items()
        }
        return max(shares, key=shares.__getitem__, default=(0, 0))

    def map_layer(self, part: int, threshold: float) -> MapLayer:
        return MapLayer(self.maps[part], self.images[part].height, self.images[part].width, threshold)

    def _nuclei(self, part: int) -> NucleiLayer | None:
        image, recipe = self.images[part], self.judged and self.judged[0].recipe
        if not image.pixel_size_um or (recipe.modality != "srh" if recipe else image.channels != 2):
            return None
        if not isinstance(recipe, ForestRecipe):
            recipe = DefaultRecipe(channels=getattr(recipe, "channels", ()))
        return NucleiLayer(image, recipe)

    def field_at(self, part: int, plane: int, x: float, y: float) -> int | None:
        if self.judged is None:
            return None
        places = self.judged[1].evidence.places
        across, down = x - places["left"], y - places["top"]
        inside = (across >= 0) & (across <= places["width"]) & (down >= 0) & (down <= places["height"])
        found = np.flatnonzero(inside & (places["part"] == part) & (places["plane"] == plane))
        return int(found[0]) if len(found) else None

    def figures(self) -> list[Drawn]:
        if self.judged is not None:
            model, diagnosis = self.judged
            return self._drawn(model.recipe.explain_specimen(self.specimen, diagnosis, model.reference))
        rows = [(part, row) for part in self.specimen.spectra for row in range(len(part))]
        shown = [rows[at] for at in np.unique(np.linspace(0, len(rows) - 1, _SPECTRA_SHOWN).astype(int))]
        series = [Series("", part.shift_cm1, part.intensities[row]) for part, row in shown]
        caption = f"{len(shown)} of {len(rows)}, as measured."
        return self._drawn(
            [Curves("Spectra", "Raman shift (cm⁻¹)", "Intensity", series, caption=caption, wide=True)]
        )

    def field_figures(self, field: int) -> list[Drawn]:
        assert self.judged is not None
        model, diagnosis = self.judged
        return self._drawn(model.recipe.explain_field(self.specimen, field, diagnosis, model.reference))

    def _drawn(self, panels: Sequence[Panel]) -> list[Drawn]:
        colours = class_colours(self.judged and self.judged[0].classes)
        with _drawing:
            return [(one, "" if isinstance(one, Table) else data_uri(one, colours)) for one in panels]

    @cached_property
    def report(self) -> str:
        assert self.judged is not None
        assert self.scan.result is not None
        (model, diagnosis), result = self.judged, self.scan.result
        maps = map_panels(self.specimen, diagnosis, model.recipe) if self.images else []
        subtitle = (
            f"{self.scan.instrument}, diagnosed "
            f"{datetime.fromtimestamp(result.diagnosed_at).astimezone():%Y-%m-%d %H:%M:%S %Z} with the model "
            f"{result.model_name}. SHA-256 of the input: {result.input_sha256}; "
            f"of the model: {result.model_sha256}."
        )
        page = specimen_page(model, self.specimen, diagnosis, maps)
        title = f"Case {self.scan.key.case}, specimen {self.scan.key.specimen}"
        with _drawing:
            return replace(page, title=title, subtitle=subtitle).html()


def _views_of(recipe: Recipe) -> dict[str, Callable[[Image], Image]]:
    module = modality_module(recipe.modality, "render")
    return {view: partial(module.render, recipe=recipe, view=view) for view in module.VIEWS}


def exhibit_of(intake: Intake, key: Key) -> Exhibit:
    """The last few stay open, for a mosaic is stitched and its overview made only once."""
    scan = intake.state.scans.get(key)
    if scan is None or scan.stage not in (Stage.DIAGNOSED, Stage.NO_MODEL):
        raise InputError("There is nothing to show of this specimen now.")
    return _opened(intake, key, (scan.signature, scan.result and scan.result.id, scan.sighting is None))


@lru_cache(maxsize=3)
def _opened(intake: Intake, key: Key, version: object) -> Exhibit:
    return Exhibit(intake, intake.state.scans[key])

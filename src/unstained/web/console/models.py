"""The console's models: kept beside the record, warmed, and matched to each scan."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from unstained.errors import InputError
from unstained.formats.atomic import atomic_path
from unstained.model.file import load_model
from unstained.model.intake import as_specimen
from unstained.model.model import Model
from unstained.model.registry import modality_module, with_settings
from unstained.report.sources import sha256 as checksum
from unstained.specimen import Image, Specimen
from unstained.web.console.files import text_of

_UNTELLING_NAMES = ("model", "trained")


@dataclass(frozen=True, eq=False)
class NamedModel:
    name: str
    sha256: str
    model: Model


class Models:
    """Each is copied under its checksum, so that old verdicts can still be shown after retraining."""

    def __init__(self, paths: Sequence[Path], folder: Path) -> None:
        self._folder = folder
        self._loaded: dict[str, Model] = {}
        self.serving: list[NamedModel] = []
        for path in paths:
            model, sha256 = load_model(path), checksum(path)
            if sha256 in self._loaded:
                continue
            if not self._copy(sha256).exists():
                with atomic_path(self._copy(sha256)) as draft:
                    shutil.copyfile(path, draft)
            self._loaded[sha256] = model
            self.serving.append(NamedModel(self._name(path, sha256), sha256, model))
            _warm(model)

    def _name(self, path: Path, sha256: str) -> str:
        """`train` calls every model the same, so the name is in its folder's."""
        names = [path.stem, *(parent.name for parent in path.absolute().parents)]
        name = text_of(next(name for name in names if name not in _UNTELLING_NAMES))
        return f"{name} {sha256[:6]}" if name in ("", *(one.name for one in self.serving)) else name

    def _copy(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.unstained"

    def recorded(self, sha256: str) -> Model:
        if sha256 not in self._loaded:
            self._loaded[sha256] = load_model(self._copy(sha256))
        return self._loaded[sha256]

    def choose(self, specimen: Specimen, instrument: str, wanted: str | None = None) -> NamedModel:
        """The one model that fits. `wanted` is the checksum of the operator's choice."""
        if not self.serving:
            raise InputError("No model is loaded.")
        offered = [one for one in self.serving if wanted in (None, one.sha256)]
        misfits = {one: _misfit(one.model, specimen, "" if wanted else instrument) for one in offered}
        fitting = [one for one, misfit in misfits.items() if not misfit]
        if len(fitting) > 1:
            names = ", ".join(one.name for one in fitting)
            raise InputError(f"Several models fit ({names}). Choose one on the specimen's page.")
        if not fitting:
            reasons = " ".join(f"{one.name}: {misfit}" for one, misfit in misfits.items())
            raise InputError(f"No model fits. {reasons}")
        return fitting[0]


def _misfit(model: Model, specimen: Specimen, instrument: str) -> str:
    recipe = model.recipe
    if instrument not in ("", recipe.modality):
        return f"It is not for {instrument}."
    try:
        recipe.check_readable(recipe.arrange(specimen))
        return recipe.out_of_range(specimen)
    except InputError as error:
        return str(error)


def _warm(model: Model) -> None:
    """Diagnose a phantom from a file, which imports the readers, compiles kernels and starts the runtime."""
    phantom = modality_module(model.recipe.modality, "phantom")
    with tempfile.TemporaryDirectory() as scratch:
        path = phantom.write_specimen(Path(scratch, "warm"), "normal", np.random.default_rng(0))["path"]
        specimen = as_specimen(path)
        if wanted := getattr(model.recipe, "channels", ()):
            # The phantom's channels are seldom those of the lab's instrument.
            image, count = specimen.images[0], len(wanted)
            pixels = image.read(channels=[channel % image.channels for channel in range(count)])
            specimen = as_specimen(Image(pixels, image.pixel_size_um))
            model = replace(model, recipe=with_settings(model.recipe, {"channels": range(count)}))
        model.diagnose(specimen)
